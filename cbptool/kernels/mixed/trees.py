"""Growing one tree on histograms, best leaf first, with at most four columns on any path.

Split s makes nodes 2s + 1, where its condition fails, and 2s + 2, where it holds: the smaller side.
"""

from typing import Any, NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.mixed.lanes import add_pair, zipped
from cbptool.kernels.mixed.splits import Growth, level_set, scan, scan_groups, widest_edge
from cbptool.kernels.simd.jit import inline, kernel
from cbptool.kernels.simd.layout import LANES, buffer, padded
from cbptool.kernels.simd.maths import absolute
from cbptool.kernels.simd.operations import (
    if_less,
    lanes_below,
    load,
    lowest_bit,
    minimum,
    reduce_max,
    splat,
    sqrt,
    store,
    uniform,
)
from cbptool.kernels.simd.vectors import Vector

MOST_COLUMNS = 4
DEEPEST = 2 * MOST_COLUMNS

_RUN = 64
_FIRST, _END, _SLOT, _DEPTH, _USED, _LANE, _CUT, _COLUMNS = range(8)
_GAIN, _MEAN, _MASS = range(3)


class Binned(NamedTuple):
    bins: Array  # (rows, features) uint8
    places: Array  # (features, bins): of each bin's middle knot
    sizes: Array  # (features,): its bins or groups
    columns: Array  # (features,)
    ordered: int  # So many features come first and have places.


class Space(NamedTuple):
    histograms: Array  # (leaves, bins, 2 * lanes)
    rows: Array  # (2, rows): those of each node lie together
    nodes: Array  # (nodes, _COLUMNS + MOST_COLUMNS)
    sums: Array  # (nodes, 3)
    found: Array  # (4, lanes): features, columns, and one vector's gains and cuts
    extents: Array  # (2, vectors)


def workspace(rows: int, leaves: int, bins: int, features: int) -> Space:
    lanes, nodes = padded(features), 2 * leaves
    return Space(
        buffer(leaves, bins, 2 * lanes),
        np.empty((2, rows + 1), np.uint32),
        np.zeros((nodes, _COLUMNS + MOST_COLUMNS), np.int64),
        np.zeros((nodes, 3)),
        buffer(4, lanes),
        np.zeros((2, lanes // LANES), np.int64),
    )


@inline
def _draw(train: Array, stride: float, seed: int, slopes: Array, k: int, rows: Array) -> tuple[int, float]:
    """Rows at random steps apart. Gives their number, and the variance of their gradients.

    Of very many rows it takes runs, which come from memory far more quickly.
    """
    state, at, count, squares, mass = np.uint64(seed), 0.0, 0, 0.0, 1e-30
    run = 1 if stride < 2 else _RUN
    while True:
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        at += 1 + np.int64(state >> np.uint64(40)) * (stride - 1) * 2.0**-23
        if (int(at) - 1) * run >= len(train):
            return count, squares / mass
        for i in range((int(at) - 1) * run, min(int(at) * run, len(train))):
            row = rows[0, count] = train[i]
            count, squares, mass = count + 1, squares + slopes[0, k, row] ** 2, mass + slopes[1, k, row]


@inline
def _row(rows: Array, i: int, end: int, pulls: Array, masses: Array) -> tuple[Vector, int]:
    row, counts = rows[0, np.uint64(min(i, end - 1))], np.float32(i < end)
    return zipped(counts * pulls[row], counts * masses[row]), row


@inline
def _count(bins: Array, features: Array, slopes: Array, k: int, space: Space, node: int, most: int) -> None:
    histogram = space.histograms[space.nodes[node, _SLOT]]
    for at in range(0, most * histogram.shape[1], LANES):
        store(histogram, (0, at), 0.0)
    first, end, pulls, masses = space.nodes[node, _FIRST], space.nodes[node, _END], slopes[0, k], slopes[1, k]
    # Four rows at a time share the look-up of each lane's feature. Those past the end add nothing.
    for i in range(first, end, 4):
        (a, at_a), (b, at_b) = _row(space.rows, i, end, pulls, masses), _row(space.rows, i + 1, end, pulls, masses)
        (c, at_c), (d, at_d) = _row(space.rows, i + 2, end, pulls, masses), _row(space.rows, i + 3, end, pulls, masses)
        for lane in range(len(features)):
            feature = features[np.uint64(lane)]
            add_pair(histogram, (bins[at_a, feature], 2 * lane), a)
            add_pair(histogram, (bins[at_b, feature], 2 * lane), b)
            add_pair(histogram, (bins[at_c, feature], 2 * lane), c)
            add_pair(histogram, (bins[at_d, feature], 2 * lane), d)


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
    pull, mass, best = 0.0, 1e-30, 0.0
    for b in range(data.sizes[features[0]]):
        pull, mass = pull + histogram[b, 0], mass + histogram[b, 1]
    space.sums[node, _GAIN], space.sums[node, _MEAN], space.sums[node, _MASS] = 0.0, pull / mass, mass
    if nodes[node, _DEPTH] == DEEPEST or mass < 2 * how.least_mass:
        return
    # Where the curves leave only interactions, the first splits gain nothing by themselves.
    least = how.least_gain * min(1.0, nodes[node, _DEPTH] / 3)
    for first in range(0, len(features), LANES):
        bins, groups = space.extents[0, first // LANES], space.extents[1, first // LANES]
        gain, where = scan(histogram, first, bins, pull / mass, mass, how)
        other, group = scan_groups(histogram, first, groups, (pull / mass, mass, unit), how)
        feature = load(found, (0, first))
        gain = if_less(feature, data.ordered, gain, other) * (1 / unit)
        merit = sqrt(gain) + (uniform(seed + 64 * node + first // LANES) + 1.0) * how.noise
        if nodes[node, _USED] == MOST_COLUMNS:
            apart = splat(1.0)
            for i in range(_COLUMNS, _COLUMNS + MOST_COLUMNS):
                apart = minimum(apart, absolute(load(found, (1, first)) - nodes[node, i]))
            merit *= 1.0 - apart
        merit = if_less(least, gain, merit, 0.0)
        if reduce_max(merit) > best:
            best = reduce_max(merit)
            lane = lowest_bit(~lanes_below(merit, best))
            store(found, (2, 0), gain)
            store(found, (3, 0), if_less(feature, data.ordered, where, group))
            space.sums[node, _GAIN], nodes[node, _LANE], nodes[node, _CUT] = (
                found[2, lane],
                first + lane,
                found[3, lane],
            )


@inline
def _offer(data: Binned, features: Array, space: Space) -> int:
    """Note each lane's feature and column, and each vector's most bins and groups. Gives the most of all."""
    most = 0
    for vector in range(space.extents.shape[1]):
        space.extents[0, vector] = space.extents[1, vector] = 0
    for lane in range(len(features)):
        feature = features[lane]
        space.found[0, lane], space.found[1, lane] = feature, data.columns[feature]
        at = np.int64(feature >= data.ordered), lane // LANES
        space.extents[at], most = max(space.extents[at], data.sizes[feature]), max(most, data.sizes[feature])
    return most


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
    feature, mean, mass = int(features[lane]), space.sums[node, _MEAN], space.sums[node, _MASS]
    mask, zero, one, first, end = 0, 0.0, 1.0, nodes[node, _FIRST], nodes[node, _END]
    size = data.sizes[feature]
    if feature < data.ordered:
        cut = min(cut, size - 2)
        low, high = widest_edge(histogram, lane, cut, data.places[feature], size, (mean, mass, unit), how)
        zero, one = data.places[feature, low], data.places[feature, high]
    else:
        mask = level_set(histogram, lane, cut, size, mean, mass) or 1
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
    data: tuple[Any, ...],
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
    nodes, histograms, most = space.nodes, space.histograms, _offer(binned, features, space)
    nodes[0, _END], unit = _draw(train, how.stride, seed, slopes, k, space.rows)
    for split in range(len(tree)):
        newest, best = 2 * split, 0
        _count(binned.bins, features, slopes, k, space, newest, most)
        if split:
            slot = nodes[newest - 1, _SLOT]
            for at in range(0, most * histograms.shape[2], LANES):
                store(histograms, (slot, 0, at), load(histograms, (slot, 0, at)) - load(histograms, (split, 0, at)))
        for node in range(max(newest - 1, 0), newest + 1):
            _choose(binned, features, how, unit + 1e-30, seed, space, node)
        for node in range(newest + 1):
            best = node if space.sums[node, _GAIN] > space.sums[best, _GAIN] else best
        if not space.sums[best, _GAIN] > 0:
            return split
        _split(binned, features, how, unit, space, best, split, tree)
    return len(tree)
