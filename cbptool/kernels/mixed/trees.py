"""Growing one tree on histograms, best leaf first, with at most four columns on any path.

Split s makes nodes 2s + 1, where its condition fails, and 2s + 2, where it holds: the smaller side.
"""

from typing import NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.mixed.lanes import add_pair, zipped
from cbptool.kernels.mixed.splits import Growth, level_set, scan, widest_edge
from cbptool.kernels.simd.jit import inline, kernel
from cbptool.kernels.simd.layout import LANES, buffer, padded
from cbptool.kernels.simd.operations import load, store, uniform

MOST_COLUMNS = 4
DEEPEST = 2 * MOST_COLUMNS

_FIRST, _END, _SLOT, _DEPTH, _USED, _LANE, _CUT, _COLUMNS = range(8)
_GAIN, _MEAN, _MASS = range(3)


class Binned(NamedTuple):
    bins: Array  # (rows, features) uint8
    places: Array  # (features, bins): of each bin's middle knot
    sizes: Array  # (features,): a number's bins; 0 for groups
    columns: Array  # (features,)


class Space(NamedTuple):
    histograms: Array  # (leaves, bins, 2 * lanes)
    rows: Array  # (2, rows): those of each node lie together
    nodes: Array  # (nodes, _COLUMNS + MOST_COLUMNS)
    sums: Array  # (nodes, 3)
    found: Array  # (5, lanes)


def workspace(rows: int, leaves: int, bins: int, features: int) -> Space:
    lanes, nodes = padded(features), 2 * leaves
    return Space(
        buffer(leaves, bins, 2 * lanes),
        np.empty((2, rows + 1), np.uint32),
        np.zeros((nodes, _COLUMNS + MOST_COLUMNS), np.int64),
        np.zeros((nodes, 3)),
        buffer(5, lanes),
    )


@inline
def _draw(train: Array, stride: float, seed: int, slopes: Array, k: int, rows: Array) -> tuple[int, float]:
    """Rows at random steps apart. Gives their number, and the variance of their gradients."""
    state, at, count, squares, mass = np.uint64(seed), 0.0, 0, 0.0, 1e-30
    while True:
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        at += 1 + np.int64(state >> np.uint64(40)) * (stride - 1) * 2.0**-23
        if at >= len(train) + 1:
            return count, squares / mass
        row = train[int(at) - 1]
        rows[0, count] = row
        count, squares, mass = count + 1, squares + slopes[0, k, row] ** 2, mass + slopes[1, k, row]


@inline
def _count(bins: Array, features: Array, slopes: Array, k: int, space: Space, node: int) -> None:
    histogram = space.histograms[space.nodes[node, _SLOT]]
    for b in range(len(histogram)):
        for lane in range(0, histogram.shape[1], LANES):
            store(histogram, (b, lane), 0.0)
    for i in range(space.nodes[node, _FIRST], space.nodes[node, _END]):
        row = space.rows[0, np.uint64(i)]
        pair = zipped(slopes[0, np.uint64(k), row], slopes[1, np.uint64(k), row])
        for lane in range(len(features)):
            add_pair(histogram, (bins[row, features[np.uint64(lane)]], 2 * lane), pair)


@inline
def _has(nodes: Array, node: int, column: int) -> bool:
    held = False
    for i in range(nodes[node, _USED]):
        held |= nodes[node, _COLUMNS + i] == column
    return held


@inline
def _choose(data: Binned, features: Array, how: Growth, unit: float, seed: int, space: Space, node: int) -> None:
    """Note a node's best split. Noise in the choice makes the trees differ."""
    nodes, found, histogram = space.nodes, space.found, space.histograms[space.nodes[node, _SLOT]]
    pull, mass, best = 0.0, 1e-30, -np.inf
    for b in range(len(histogram)):
        pull, mass = pull + histogram[b, 0], mass + histogram[b, 1]
    space.sums[node, _GAIN], space.sums[node, _MEAN], space.sums[node, _MASS] = 0.0, pull / mass, mass
    if nodes[node, _DEPTH] == DEEPEST or mass < 2 * how.least_mass:
        return
    scan(histogram, pull / mass, mass, how, unit, found)
    for lane in range(0, len(features), LANES):
        store(found, (4, lane), uniform(seed + 64 * node + lane // LANES))
    # Where the curves leave only interactions, the first splits gain nothing by themselves.
    least = how.least_gain * min(1.0, nodes[node, _DEPTH] / 3)
    free = nodes[node, _USED] < MOST_COLUMNS
    for lane in range(len(features)):
        kind = 0 if data.sizes[features[lane]] else 2
        gain = found[kind, lane] / unit
        merit = np.sqrt(gain) + how.noise * found[4, lane]
        if gain > least and merit > best and (free or _has(nodes, node, data.columns[features[lane]])):
            best, space.sums[node, _GAIN] = merit, gain
            nodes[node, _LANE], nodes[node, _CUT] = lane, found[kind + 1, lane]


@inline
def _partition(bins: Array, feature: int, cut: int, mask: int, rows: Array, first: int, end: int) -> int:
    """Put the rows above the cut, or in the mask, last, and give where they begin."""
    kept, moved = np.uint64(first), np.uint64(0)
    for i in range(first, end):
        row = rows[0, np.uint64(i)]
        b = bins[row, np.uint64(feature)]
        goes = np.uint64(mask >> b & 1 if mask else b > cut)
        rows[0, kept] = rows[1, moved] = row
        kept, moved = kept + np.uint64(1) - goes, moved + goes
    for j in range(moved):
        rows[0, kept + np.uint64(j)] = rows[1, np.uint64(j)]
    return int(np.int64(kept))


@inline
def _split(
    data: Binned, features: Array, how: Growth, unit: float, space: Space, node: int, split: int, tree: Array
) -> None:
    """Write a split's condition into the tree, and share the node's rows between its two children."""
    nodes, fails, holds = space.nodes, 2 * split + 1, 2 * split + 2
    histogram, lane, cut = space.histograms[nodes[node, _SLOT]], nodes[node, _LANE], nodes[node, _CUT]
    feature, mean, mass = np.int64(features[lane]), space.sums[node, _MEAN], space.sums[node, _MASS]
    mask, zero, one, first, end = 0, 0.0, 1.0, nodes[node, _FIRST], nodes[node, _END]
    size = data.sizes[feature]
    if size:
        cut = min(cut, size - 2)
        low, high = widest_edge(histogram, lane, cut, data.places[feature], size, (mean, mass, unit), how)
        zero, one = data.places[feature, low], data.places[feature, high]
    else:
        mask = level_set(histogram, lane, cut, mean, mass) or 1
    middle = _partition(data.bins, feature, cut, mask, space.rows, first, end)
    for i in range(nodes.shape[1]):
        nodes[fails, i] = nodes[holds, i] = nodes[node, i]
    lower, upper = fails, holds
    if end - middle > middle - first:
        lower, upper, zero, one, mask = holds, fails, one, zero, mask and ~mask & 0xFFFFFFFF
    nodes[lower, _END] = nodes[upper, _FIRST] = middle
    nodes[holds, _SLOT] = split + 1
    for child in range(fails, holds + 1):
        nodes[child, _DEPTH] += 1
        if not _has(nodes, child, data.columns[feature]):
            nodes[child, _COLUMNS + nodes[child, _USED]] = data.columns[feature]
            nodes[child, _USED] += 1
    tree[split, 0], tree[split, 1], tree[split, 2] = node, feature, mask
    tree[split, 3], tree[split, 4], tree[split, 5] = zero, one, space.sums[node, _GAIN]
    space.sums[node, _GAIN] = 0.0


@kernel
def grow(
    data: tuple[Array, ...],
    train: Array,
    features: Array,
    slopes: Array,
    k: int,
    growth: tuple[float, ...],
    seed: int,
    arrays: tuple[Array, ...],
    tree: Array,
) -> int:
    """Grow a tree on score k's gradients, and give the number of its splits.

    Each is a row of `tree`: its node, feature, mask, the places where its edge is 0 and 1, and its gain.
    Named tuples come as plain ones, which Numba takes far more quickly.
    """
    binned, how, space = Binned(*data), Growth(*growth), Space(*arrays)
    nodes, histograms = space.nodes, space.histograms
    nodes[0, _END], unit = _draw(train, how.stride, seed, slopes, k, space.rows)
    for split in range(len(tree)):
        newest, best = 2 * split, 0
        _count(binned.bins, features, slopes, k, space, newest)
        if split:
            slot = nodes[newest - 1, _SLOT]
            for b in range(histograms.shape[1]):
                for lane in range(0, histograms.shape[2], LANES):
                    rest = load(histograms, (slot, b, lane)) - load(histograms, (split, b, lane))
                    store(histograms, (slot, b, lane), rest)
        for node in range(max(newest - 1, 0), newest + 1):
            _choose(binned, features, how, unit + 1e-30, seed, space, node)
        for node in range(newest + 1):
            best = node if space.sums[node, _GAIN] > space.sums[best, _GAIN] else best
        if not space.sums[best, _GAIN] > 0:
            return split
        _split(binned, features, how, unit, space, best, split, tree)
    return len(tree)
