import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cbptool.kernels.search import bounds, centroids, lvq, seeding
from cbptool.kernels.search.nearest import RIVAL, SAME, assign, nearest, rank
from cbptool.kernels.simd import pool
from cbptool.kernels.simd.layout import to_panels
from cbptool.kernels.simd.product import gram, product
from cbptool.learning.rows import Rows
from cbptool.vq import gas, lloyd, supervised
from cbptool.vq.seeds import means

shapes = st.tuples(st.integers(1, 130), st.integers(1, 70), st.integers(1, 90), st.integers(0, 999))


def points(rows, columns, units, seed):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(rows, columns)).astype("f4"), rng.normal(size=(units, columns)).astype("f4")


def weighted(x, seed=0):
    rng = np.random.default_rng(seed)
    return Rows(x, weights=rng.uniform(0.5, 2, len(x)), y=rng.integers(3, size=len(x), dtype=np.int32))


@given(shapes)
def test_products_match_numpy(shape):
    x, other = points(*shape)
    np.testing.assert_allclose(product(x, to_panels(other), len(other)), x @ other.T, atol=1e-4)
    np.testing.assert_allclose(gram(x), x.T @ x, atol=1e-3)


@given(shapes, st.integers(1, 8))
def test_ranks_match_numpy(shape, top):
    x, centres = points(*shape)
    top, exact = min(top, len(centres)), naive.squared_distances(x, centres)
    units, squares = rank(x, centres, top)
    np.testing.assert_allclose(squares, np.sort(exact, 1)[:, :top], rtol=1e-5)
    np.testing.assert_allclose(squares, np.take_along_axis(exact, units, 1), rtol=1e-5)
    assert (assign(x, centres) == units[:, 0]).all()


@pytest.mark.parametrize("columns", [20, 50])
@pytest.mark.parametrize("offset", [3, 30, 300, 1e4])
def test_nearest_is_exact_where_the_expanded_distance_cancels(columns, offset):
    x, centres = (array + np.float32(offset) for array in points(500, columns, 40, 0))
    expected = naive.squared_distances(x, centres).argmin(1)
    assert (nearest(x, centres)[0] == expected).all() and (assign(x, centres) == expected).all()


def test_ties_go_to_the_lower_index():
    x, centres = (np.round(array) for array in points(400, 3, 60, 1))
    assert (rank(x, centres, 3)[0] == naive.squared_distances(x, centres).argsort(1, kind="stable")[:, :3]).all()


@pytest.mark.parametrize("columns", [2, 40])
@pytest.mark.parametrize("top", [1, 6])
def test_thousands_of_prototypes_with_many_copies_are_ranked_exactly(columns, top):
    x, centres = (np.round(array) for array in points(70, columns, 300, 2))
    centres = centres[np.random.default_rng(0).integers(300, size=2500)]
    assert (rank(x, centres, top)[0] == naive.squared_distances(x, centres).argsort(1, kind="stable")[:, :top]).all()


def test_a_search_with_no_prototype_allowed_gives_infinity():
    x, centres = points(20, 3, 5, 2)
    assert np.isinf(rank(x, centres, 1, (np.zeros(20), np.zeros(5), RIVAL))[1]).all()


@pytest.mark.parametrize("side", [SAME, RIVAL])
def test_a_search_can_keep_to_a_class_or_avoid_it(side):
    x, centres = points(200, 9, 37, 2)
    labels, owners = np.arange(200) % 4, np.arange(37) % 4
    allowed = (owners == labels[:, None]) == (side == SAME)
    expected = np.where(allowed, naive.squared_distances(x, centres), np.inf).argmin(1)
    assert (rank(x, centres, 1, (labels, owners, side))[0][:, 0] == expected).all()


@given(st.integers(1, 40), st.sampled_from([1, 5, 16, 70, 300, 520]), st.integers(0, 99))
def test_bounds_skip_nothing_that_changes(columns, units, seed):
    x, centres = points(900, columns, units, seed)
    rng, known, drift = np.random.default_rng(seed), bounds.Bounds.unknown(len(x)), np.zeros(units)
    for size in (0.3, 0.01, 0.1, 0.001, 0.05):
        bounds.reassign(x, centres, drift, known)
        assert (known.clusters == nearest(x, centres)[0]).all()
        moved = (centres + rng.normal(size=centres.shape) * size * (rng.random((units, 1)) < 0.5)).astype("f4")
        centres, drift = moved, np.linalg.norm(moved - centres, axis=1)


@pytest.mark.parametrize("columns", [5, 70])
def test_lloyd_matches_numpy(columns):
    rows = weighted(points(3000, columns, 1, 3)[0])
    expected = rows.x[:40]
    for _ in range(6):
        expected = naive.lloyd_step(rows.x, rows.weights, expected)
    np.testing.assert_allclose(lloyd.lloyd(rows, rows.x[:40], 6), expected, atol=1e-5)


def test_a_gas_epoch_matches_numpy_up_to_the_ranks_that_it_drops():
    rows = weighted(points(500, 6, 1, 4)[0])
    np.testing.assert_allclose(
        gas.gas_epoch(rows, rows.x[:20], 0.5), naive.gas_epoch(rows.x, rows.weights, rows.x[:20], 0.5), atol=0.02
    )
    np.testing.assert_allclose(
        gas.gas_epoch(rows, rows.x[:6], 1.2), naive.gas_epoch(rows.x, rows.weights, rows.x[:6], 1.2), atol=1e-5
    )


def test_bisecting_finds_two_clusters_and_the_error_that_it_saves():
    x = points(200, 4, 1, 5)[0] + np.repeat([[0], [10]], 100, axis=0).astype("f4")
    halves, gains = centroids.bisect(x, np.ones(200), np.zeros(200, np.int32), x.mean(0)[None])
    np.testing.assert_allclose(np.sort(halves[0], 0), [x[:100].mean(0), x[100:].mean(0)], atol=1e-4)
    assert gains[0] == pytest.approx(x.var(0).sum() * 200 - (x[:100].var(0) + x[100:].var(0)).sum() * 100, rel=1e-4)


def test_hartigan_moves_lower_the_error_and_keep_centres_at_their_means():
    rows = weighted(points(300, 8, 1, 6)[0])
    centres = lloyd.lloyd(rows, rows.x[:50], 100)
    units, squares = rank(rows.x, centres, 3)
    own = units[:, 0].copy()
    assert (
        centroids.exchange(rows.x, rows.weights, np.arange(300), units, own, centres, np.bincount(own, rows.weights))
        > 0
    )
    np.testing.assert_allclose(centres, means(rows, own, centres), atol=1e-5)
    assert rows.mean(((rows.x - centres[own]) ** 2).sum(1)) < rows.mean(squares[:, 0])


def test_seeding_takes_each_distinct_row_once_and_then_stops():
    distinct = points(7, 5, 1, 7)[0] + np.float32(100)
    x = np.repeat(distinct, 9, axis=0)
    chosen = seeding.seed(x, np.ones(len(x)), 20, np.random.default_rng(0))
    assert sorted(chosen // 9) == list(range(7))


@pytest.mark.parametrize("pairs", [False, True])
def test_kohonen_rules_match_numpy(pairs):
    x, centres = points(300, 5, 6, 8)
    labels, owners, rates = weighted(x).y, np.arange(6, dtype=np.int32) % 3, np.full(300, 0.02)
    expected = naive.kohonen(x, labels, rates, centres, owners, pairs)
    lvq.kohonen(x, labels, rates, rank(x, centres, 6)[0], centres, owners, pairs)
    np.testing.assert_allclose(centres, expected, atol=1e-4)


def test_the_glvq_gradient_matches_finite_differences():
    x, centres = points(200, 4, 9, 9)
    rows, owners = Rows(x, weighted(x).y, np.ones(200)), np.arange(9) % 3
    step = np.random.default_rng(0).normal(size=centres.shape) * 1e-6
    ahead, behind = (naive.glvq_loss(x, rows.y, centres + sign * step, owners) for sign in (1, -1))
    assert (supervised.glvq_gradient(rows, centres, owners) * step).sum() == pytest.approx(
        (ahead - behind) / 2, rel=1e-3
    )


@pytest.mark.parametrize("method", [gas.neural_gas, lloyd.kmeans, lloyd.lbg])
def test_any_number_of_threads_gives_the_same_bits(method):
    rows, results = weighted(points(12_000, 40, 1, 10)[0]), []
    for threads in (1, 5):
        with pool.budget(threads):
            results.append(method(rows, 70, None, 8, np.random.default_rng(0)))
    assert (results[0] == results[1]).all()


def test_lloyd_among_small_clusters_matches_numpy_until_it_rests():
    rows = weighted(points(3000, 16, 1, 4)[0])
    expected = rows.x[:300]
    for _ in range(15):
        expected = naive.lloyd_step(rows.x, rows.weights, expected)
    np.testing.assert_allclose(lloyd.lloyd(rows, rows.x[:300], 15), expected, atol=1e-5)
