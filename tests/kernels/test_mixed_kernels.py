"""The mixed network's kernels against plain NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cbptool.kernels.mixed import cells, curves, leaves, losses, prototypes, splits, trees
from cbptool.kernels.simd.layout import buffer, floats
from cbptool.learning.losses import CrossEntropy, SquaredError
from cbptool.mixed.prepared import Truth

ROWS = 256
PLAIN = splits.Growth(rate=1, ridge=0, least_mass=0.5, least_gain=0, level_cost=0, softness=0, noise=0, stride=1)


def plain_losses(classes, scores, y):
    """Each row's loss, for scores (scores, rows). The squared error is halved."""
    if not classes:
        return SquaredError().values(scores.T, y)
    return CrossEntropy().values(np.vstack([0 * scores, scores]).T if classes == 2 else scores.T, y)


def problem(classes, rng):
    y = rng.integers(classes, size=ROWS) if classes else rng.normal(size=ROWS)
    weights, scores = rng.uniform(0.5, 2, ROWS), floats(rng.normal(size=(classes if classes > 2 else 1, ROWS)))
    return Truth.of(y, weights, classes), y, weights, scores


@pytest.mark.parametrize("classes", [0, 2, 5])
def test_gradients_and_hessians_match_differences(classes):
    truth, y, weights, scores = problem(classes, np.random.default_rng(0))
    slopes, here = buffer(2, *scores.shape), plain_losses(classes, scores.astype(float), y)
    assert truth.differentiate(scores, slopes) == pytest.approx(np.average(here, weights=weights) * (1 + (not classes)))
    for k, step in enumerate(1e-3 * np.eye(len(scores))[:, :, None]):
        up, down = (plain_losses(classes, scores + way * step, y) for way in (1, -1))
        np.testing.assert_allclose(slopes[0, k], weights * (down - up) / 2e-3, atol=1e-4)
        np.testing.assert_allclose(slopes[1, k], weights * (up - 2 * here + down) / 1e-6, atol=1e-4)


@given(st.integers(1, 70), st.integers(0, 99))
def test_positions_match_interpolation(size, seed):
    rng = np.random.default_rng(seed)
    knots = np.sort(rng.normal(size=size))
    values = np.r_[rng.normal(size=300) * 2, knots, -1e308, 1e308, np.nan]
    slots, parts = cells.positions(values, knots)
    np.testing.assert_allclose((slots + parts)[:-1], np.interp(values[:-1], knots, np.arange(size)), atol=1e-6)
    assert (slots[-1], parts[-1]) == (size, 0)


@pytest.mark.parametrize("ordered", [0, 1])
def test_a_sweep_solves_the_penalised_least_squares(ordered):
    rng, size, spread = np.random.default_rng(0), 9, 0.05
    knots, places = rng.integers(size, size=ROWS), np.sort(rng.normal(size=size))
    truth = Truth.of(np.sin(knots) + rng.normal(size=ROWS), np.ones(ROWS), 0)
    found = curves.Curves(np.zeros((1, size)), np.zeros((1, size)), np.full((1, 1), spread))
    grid, scores = curves.Grid(np.array([0, size]), places, ordered, floats(knots[None])), buffer(1, ROWS)
    how = curves.Smoothing(dispersion=1.0, step=1.0, jump_evidence=1e9)
    state = scores, truth.y, truth.weights, buffer(2, 1, ROWS)
    curves.backfit(grid, found, how, losses.SQUARED, state, curves.workspace(size))
    rises = np.diff(np.eye(size), axis=0) / np.sqrt(np.diff(places))[:, None] if ordered else np.eye(size) - 1 / size
    centred = places - places[knots].mean()
    moment, square = centred[knots] @ truth.y, centred[knots] @ centred[knots]
    line = ordered * centred * moment / square * moment**2 / (moment**2 + square)
    rest = np.bincount(knots, truth.y - line[knots])
    expected = line + np.linalg.solve(np.diag(np.bincount(knots)) + rises.T @ rises / spread, rest)
    np.testing.assert_allclose(found.values[0], expected, atol=1e-4)
    np.testing.assert_allclose(scores[0], expected[knots], atol=1e-4)


def grown(bins, sizes, gradients, most):
    """A tree on bins whose places are their numbers."""
    width, slopes, tree = bins.shape[1], floats(np.stack([gradients, np.ones(ROWS)])[:, None]), np.zeros((most, 6))
    places, ordered = np.tile(np.arange(32.0), (width, 1)), np.count_nonzero(sizes)
    data = trees.Binned(bins.astype(np.uint8), places, bins.max(0) + 1, np.arange(width), int(ordered))
    rows, offer, space = (
        np.arange(ROWS, dtype="u4"),
        np.arange(width, dtype="u4"),
        trees.workspace(ROWS, most + 1, 32, width),
    )
    return tree[: trees.grow(tuple(data), rows, offer, slopes, 0, tuple(map(float, PLAIN)), 0, tuple(space), tree)]


def memberships(bins, tree):
    members = [np.ones(ROWS)]
    for node, feature, mask, zero, one, _ in tree:
        own = bins[:, int(feature)]
        held = int(mask) >> own & 1 if mask else np.clip((own - zero) / (one - zero), 0, 1)
        members += [members[int(node)] * (1 - held), members[int(node)] * held]
    return np.array(members)


@given(st.integers(0, 99))
def test_the_first_split_is_the_best_threshold(seed):
    rng = np.random.default_rng(seed)
    bins, gradients = rng.integers(20, size=(ROWS, 19)), rng.normal(size=ROWS)
    above = bins[:, :, None] > np.arange(19)
    gains = np.einsum("r,rfc->fc", gradients - gradients.mean(), above) ** 2 / (ROWS * above.var(0))
    [(_, feature, _, zero, one, gain)] = grown(bins, [20] * 19, gradients, 1)
    best, cut = np.unravel_index(gains.argmax(), gains.shape)
    assert feature == best and min(zero, one) <= cut < max(zero, one)
    assert gain == pytest.approx(gains.max() / np.mean(gradients**2), rel=1e-4)


def test_a_step_gets_a_hard_edge_a_slope_a_soft_one_and_levels_a_set():
    bins = np.arange(ROWS)[:, None] % 16
    assert sorted(grown(bins, [16], bins[:, 0] > 4, 1)[0, 3:5]) == [4, 5]
    assert sorted(grown(bins, [16], bins[:, 0] / 4, 1)[0, 3:5]) == [0, 15]
    assert grown(bins, [0], np.isin(bins[:, 0], [1, 7, 8]), 1)[0, 2] == 0b110000010


def test_leaves_take_a_newton_step_on_at_most_four_columns():
    rng = np.random.default_rng(0)
    bins, (truth, _, _, scores) = rng.integers(8, size=(ROWS, 9)), problem(3, rng)
    tree, slopes = grown(bins, [8] * 6 + [0] * 3, rng.normal(size=ROWS), 40), buffer(2, 3, ROWS)
    paths = [set()]
    for node, feature in tree[:, :2].astype(int):
        paths += [paths[node] | {feature}] * 2
    assert len(tree) == 40 and max(map(len, paths)) == 4
    truth.differentiate(scores, slopes)
    members, before, effects = memberships(bins, tree), scores.copy(), buffer(41, 3)
    ends = np.delete(members, tree[:, 0].astype(int), 0)
    expected = (slopes[0] @ ends.T / (slopes[1] @ ends.T + 2)) @ ends
    state, how = (scores, truth.y, truth.weights, slopes), tuple(map(float, PLAIN._replace(ridge=2)))
    leaves.add_tree(floats(bins.T), tree, how, truth.loss, 0, state, leaves.workspace(41, 3), effects)
    np.testing.assert_allclose(scores - before, expected, atol=1e-4)
    np.testing.assert_allclose(effects.T @ members[::2], expected, atol=1e-4)


@pytest.mark.parametrize("classes", [0, 3])
def test_backpropagation_matches_differences(classes):
    rng, units = np.random.default_rng(0), 16
    truth, y, weights, offsets = problem(classes, rng)
    at = prototypes.Layout(*np.cumsum([2, 2, 1, 5, 1, len(offsets), 1, 1]).tolist())
    places, owners = floats(rng.normal(size=(ROWS, 2))), np.array([2, 2, 3, 3, 3])
    groups = (at.costs + rng.integers([0, 2], [2, 5], (ROWS, 2))).astype(np.int32)
    state, space = buffer(4, at.end, units), prototypes.workspace(at, units, ROWS, 2)
    state[0] = values = rng.normal(size=(at.end, units)) / 3

    def loss(v):
        scales = np.exp(v[at.scales : at.extents] + v[at.gains] + v[at.metric, :2, None])
        costs = (v[groups] * np.exp(v[at.metric, 2:4, None])).sum(1)
        active = np.exp(v[at.extents] - (scales * (places[:, :, None] - v[:2]) ** 2).sum(1) - costs)
        scores = offsets + v[at.votes : at.metric] @ active.T + v[at.biases, : len(offsets), None]
        return np.mean(weights * plain_losses(classes, scores, y))

    data, rates = (places, groups, offsets, truth.y, truth.weights, owners), floats([[0.01, 0, -9, 9]] * at.end)
    pace, picks = (1.0, 1.0, 0.0, 1.0), np.arange(ROWS, dtype="u4")
    prototypes.run(data, picks, state, tuple(at), rates, pace, (truth.loss, 0, 0), tuple(space), buffer(0, 0))
    steps = 1e-5 * np.eye(values.size).reshape(-1, *values.shape)
    expected = np.reshape([loss(values - step) - loss(values + step) for step in steps], values.shape) / 2e-5
    np.testing.assert_allclose(space.gradient, expected, atol=2e-5)
    clear = np.abs(expected) > 1e-4  # Adam's first step is the rate, downhill.
    np.testing.assert_allclose((state[0] - values)[clear], 0.01 * np.sign(expected[clear]), atol=1e-4)
