"""Agglomerative clustering on centroids, in memory that grows only with the rows.

Every cluster remembers its nearest neighbour. A merge leaves some of those stale, but still a lower
bound, so one is searched again only when it comes up as the least. This holds for centroid linkage
too, whose merge heights can fall.
"""

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.search.nearest import rank
from cbptool.kernels.simd.jit import inline, kernel
from cbptool.kernels.simd.layout import LANES, buffer, floats, to_panels
from cbptool.kernels.simd.operations import fma, lanes_below, load, lowest_bit, minimum, reduce_min, splat, store
from cbptool.kernels.simd.vectors import Vector

_SPAN = 4 * LANES  # Four panels at a time keep the adders busy.
_STRIDE = 24
_RUN_CELLS = 2**31  # Work between two looks at signals.


@inline
def _argmin(values: Array, size: int) -> int:
    lows = splat(np.inf)
    for at in range(0, size, LANES):
        lows = minimum(lows, load(values, at))
    low = reduce_min(lows)
    for at in range(0, size, LANES):
        lanes: int = lanes_below(low, load(values, at)) ^ (1 << LANES) - 1
        if lanes:
            return at + int(lowest_bit(lanes))
    return 0


@inline
def _add_square(sums: Vector, panels: Array, p: int, column: int, value: float) -> Vector:
    gap = load(panels, (p, column)) - value
    return fma(gap, gap, sums)


@inline
def _search(panels: Array, masses: Array, slot: int, size: int, ward: bool, costs: Array) -> int:
    """The cheapest partner of the cluster in `slot`, whose cost is left in `costs`.

    A span is given up as soon as its first columns alone cost more than the best so far.
    """
    best, columns = np.inf, panels.shape[1]
    for at in range(0, size, _SPAN):
        p = at // LANES
        a = b = c = d = splat(0.0)
        for first in range(0, columns, _STRIDE):
            for column in range(first, min(first + _STRIDE, columns)):
                value = panels[slot // LANES, column, slot % LANES]
                a, b = _add_square(a, panels, p, column, value), _add_square(b, panels, p + 1, column, value)
                c, d = _add_square(c, panels, p + 2, column, value), _add_square(d, panels, p + 3, column, value)
            lows = splat(np.inf)
            for step, squares in enumerate((a, b, c, d)):
                others = load(masses, at + step * LANES)
                cost = squares * others * (2 * masses[slot]) / (others + masses[slot]) if ward else squares
                store(costs, at + step * LANES, cost)
                lows = minimum(lows, cost)
            if not lanes_below(lows, best * 1.000001 + 1e-37):
                break
        else:
            if at + _SPAN <= size and not at <= slot < at + _SPAN:
                best = min(best, reduce_min(lows))
    store(costs, size, np.inf)
    costs[slot] = np.inf
    return _argmin(costs, size)


@kernel
def _merge(
    live: tuple[Array, ...], names: tuple[Array, ...], ward: bool, span: tuple[int, int], pairs: Array, heights: Array
) -> None:
    """Live clusters fill the first slots. They are named as SciPy names them: merge i makes rows + i."""
    panels, masses, bounds, costs = live
    name_in, slot_of, partner = names
    rows, step = len(pairs) + 1, span[0]
    while step < span[1]:
        size = rows - step
        slot = _argmin(bounds, size)
        if partner[slot] >= 0 and slot_of[partner[slot]] >= 0:
            other = slot_of[partner[slot]]
            pairs[step, 0], pairs[step, 1], heights[step] = name_in[slot], name_in[other], bounds[slot]
            slot, other, size = min(slot, other), max(slot, other), size - 1
            slot_of[name_in[size]] = other
            slot_of[name_in[slot]] = slot_of[name_in[other]] = -1
            share = masses[other] / (masses[slot] + masses[other])
            for column in range(panels.shape[1]):
                kept, gone = (slot // LANES, column, slot % LANES), (other // LANES, column, other % LANES)
                panels[kept] += share * (panels[gone] - panels[kept])
                panels[gone] = panels[size // LANES, column, size % LANES]
            masses[slot] += masses[other]
            name_in[slot], slot_of[rows + step] = rows + step, slot
            masses[other], bounds[other] = masses[size], bounds[size]
            name_in[other], partner[other], bounds[size] = name_in[size], partner[size], np.inf
            step += 1
        other = _search(panels, masses, slot, size, ward, costs)
        partner[slot], bounds[slot] = name_in[other], costs[other]


def linkage(x: Array, weights: Array, ward: bool) -> tuple[Array, Array]:
    """All merges in order: the two clusters (rows - 1, 2), and their distance as SciPy measures it."""
    x, rows = floats((x - x.mean(0))[:, np.argsort(-x.var(0), kind="stable")]), len(x)
    pairs, heights = np.zeros((rows - 1, 2), np.int64), np.zeros(rows - 1)
    if rows < 2:
        return pairs, heights
    near, squares = rank(x, x, 2)
    partner = np.where(near[:, 1] == np.arange(rows), near[:, 0], near[:, 1]).astype(np.int64)
    room = -(-rows // _SPAN) * _SPAN + LANES
    masses, bounds = buffer(room) + 1, buffer(room) + np.inf
    masses[:rows], bounds[:rows] = weights, squares[:, 1]
    if ward:  # No partner can be nearer or lighter than this, so it is a lower bound.
        bounds[:rows] *= 2 * weights * weights.min() / (weights + weights.min())
        partner[weights[partner] > weights.min()] = -1
    live = (to_panels(np.vstack([x, np.zeros((room - rows, x.shape[1]), np.float32)])), masses, bounds, buffer(room))
    names = (np.arange(rows), np.arange(2 * rows), partner)
    stride = max(1, _RUN_CELLS // x.size)
    for first in range(0, rows - 1, stride):
        _merge(live, names, ward, (first, min(first + stride, rows - 1)), pairs, heights)
    return pairs, np.sqrt(heights)
