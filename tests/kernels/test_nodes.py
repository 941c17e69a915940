import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster import hierarchy

from cbptool.fsm import dendrogram, rotation
from cbptool.fsm.network import TRANSFERS, FsmNetwork
from cbptool.kernels.nodes import nodes
from cbptool.kernels.search.linkage import linkage


def network_of(columns, size, transfer, turning, rng):
    angles = rng.uniform(-3, 3, (size, columns - 1)) if turning == "axis" else None
    axes = np.linalg.qr(rng.normal(size=(size, columns, columns)))[0] if turning == "full" else None
    centres, widths = rng.normal(size=(size, columns)), rng.uniform(1, 4, (size, columns))
    return FsmNetwork(
        centres, widths, np.arange(size) % 3, np.ones(size), rng.normal(size=size), 3, transfer, angles, axes
    )


def same_partition(first, second):
    return len(set(zip(first, second, strict=True))) == len(set(first)) == len(set(second))


@pytest.mark.parametrize("turning", ["none", "axis", "full"])
@pytest.mark.parametrize("transfer", TRANSFERS)
@pytest.mark.parametrize("columns", [2, 70])
def test_scores_match_numpy(columns, transfer, turning):
    rng = np.random.default_rng(0)
    network, x = network_of(columns, 7, transfer, turning, rng), rng.normal(size=(101, columns)).astype("f4")
    expected = naive.node_levels(network, x)
    levels, winners = network.scores(x)
    np.testing.assert_allclose(levels, np.transpose([expected[:, c::3].max(1) for c in range(3)]), rtol=1e-4, atol=1e-4)
    np.testing.assert_allclose(levels, np.take_along_axis(expected, winners, 1), rtol=1e-4, atol=1e-4)


def test_spreads_match_numpy():
    rng = np.random.default_rng(1)
    network, x = network_of(5, 4, "gaussian", "axis", rng), rng.normal(size=(300, 5)).astype("f4")
    owners, weights = rng.integers(4, size=300), rng.normal(size=300)
    found = nodes.spreads(x, np.arange(300), owners, weights, network.frames)
    for node in range(4):
        z = naive.local(network, x[owners == node], node)
        np.testing.assert_allclose(found[:, node], [weights[owners == node] @ z**2, z.min(0), z.max(0)], atol=1e-3)


@given(st.integers(2, 30), st.integers(0, 99))
def test_the_angles_take_the_main_axis_to_the_first_in_any_dimension(columns, seed):
    rng = np.random.default_rng(seed)
    axis = rng.normal(size=columns)
    axis /= np.linalg.norm(axis)
    angles = rotation.angles_of(rotation.main_axis(np.outer(rng.normal(size=50), axis)))
    assert abs(rotation.turned_back(np.eye(columns)[0], angles) @ axis) == pytest.approx(1)


@given(st.integers(2, 400), st.integers(1, 20), st.sampled_from(["ward", "centroid"]), st.integers(0, 99))
def test_linkage_gives_the_partitions_of_scipy(rows, columns, method, seed):
    x = np.random.default_rng(seed).normal(size=(rows, columns)).astype("f4")
    expected = hierarchy.linkage(x.astype(float), method)
    pairs, heights = linkage(x, np.ones(rows), method == "ward")
    np.testing.assert_allclose(np.sort(heights), np.sort(expected[:, 2]), rtol=1e-3, atol=1e-5)
    for clusters in {min(rows, size) for size in (1, 2, 5, 20)}:
        assert same_partition(*(dendrogram.partition(p, rows - clusters) for p in (pairs, expected[:, :2].astype(int))))


@pytest.mark.parametrize("ward", [True, False])
def test_a_weight_counts_as_repeated_rows(ward):
    rng = np.random.default_rng(2)
    x, weights = rng.normal(size=(60, 3)).astype("f4"), rng.integers(1, 6, 60)
    expected = hierarchy.linkage(np.repeat(x, weights, axis=0).astype(float), "ward" if ward else "centroid")
    np.testing.assert_allclose(linkage(x, weights.astype(float), ward)[1], expected[-59:, 2], rtol=1e-4)
