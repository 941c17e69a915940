"""Growing a rule on histograms: the cut of greatest information gain, again and again."""

import math
from typing import NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.simd.jit import inline, kernel

BINS = 128
"""A column's values fall into so many bins; a gap has one more."""


class Binned(NamedTuple):
    x: Array  # (rows, columns) float64
    bins: Array  # (rows, columns) uint8
    edges: Array  # (columns, BINS): the top of each bin, infinite where no cut is left
    labels: Array  # (rows,) int64
    weights: Array  # (rows,)


@inline
def _count(data: Binned, rows: Array, size: int, label: int, sums: Array) -> float:
    """The weight in each bin, of the other classes and of this one. Returns this one's share."""
    for column in range(len(sums)):
        for place in range(BINS + 1):
            sums[column, place, 0] = sums[column, place, 1] = 0
    total = right = 1e-9
    for row in rows[:size]:
        own, weight = int(data.labels[row] == label), data.weights[row]
        total, right = total + weight, right + own * weight
        for column in range(len(sums)):
            sums[column, data.bins[row, column], own] += weight
    return right / total


@inline
def _best_cut(edges: Array, sums: Array, centre: Array, share: float) -> tuple[int, int]:
    """A column and a bin, or -1. The side that holds the centre is kept, and a gap is on neither."""
    best, found = 1e-6, (-1, -1)
    for column in range(len(sums)):
        all_wrong = all_right = wrong = right = 0.0
        for place in range(BINS):
            all_wrong, all_right = all_wrong + sums[column, place, 0], all_right + sums[column, place, 1]
        for place in range(BINS):
            wrong, right = wrong + sums[column, place, 0], right + sums[column, place, 1]
            above = edges[column, place] < centre[column]
            hits, covered = (
                (all_right - right, all_right + all_wrong - right - wrong) if above else (right, right + wrong)
            )
            ratio = (hits + 1e-9) / (covered + 1e-9) / share
            parts = 1e-9 < right + wrong < all_right + all_wrong - 1e-9
            # log(r) is at most r - 1, which rules most cuts out cheaply.
            if parts and hits * (ratio - 1) > best and hits * math.log(ratio) > best:
                best, found = hits * math.log(ratio), (column, place)
    return found


@inline
def _narrow(data: Binned, rows: Array, size: int, column: int, edge: float, cut: Array) -> int:
    """Keep the rows on the cut's side at the front, and note the nearest values on both sides."""
    kept, low, high = 0, -math.inf, math.inf
    for row in rows[:size]:
        value = data.x[row, column]
        low, high = max(low, value) if value <= edge else low, min(high, value) if value > edge else high
        if value > edge if cut[1] else value <= edge:
            rows[kept], kept = row, kept + 1
    cut[2], cut[3] = low, high
    return kept


@kernel
def _grow(data: Binned, rows: Array, label: int, centre: Array, sums: Array, cuts: Array) -> tuple[int, int]:
    size, made = len(rows), 0
    for _ in range(2 * len(cuts)):  # A bound may be drawn tighter later.
        if made == len(cuts):
            break
        column, place = _best_cut(data.edges, sums, centre, _count(data, rows, size, label, sums))
        if column < 0:
            break
        above, slot = data.edges[column, place] < centre[column], made
        for earlier in range(made):
            slot = earlier if cuts[earlier, 0] == column and cuts[earlier, 1] == above else slot
        cuts[slot, 0], cuts[slot, 1], made = column, above, max(made, slot + 1)
        size = _narrow(data, rows, size, column, data.edges[column, place], cuts[slot])
    return made, size


def grow(data: Binned, rows: Array, label: int, centre: Array, most: int) -> tuple[Array, Array]:
    """Up to `most` cuts round a centre, and which of these rows they keep.

    A cut is its column, 1 if it keeps the values above it, and the nearest values below and above.
    """
    rows, cuts, sums = rows.copy(), np.zeros((most, 4)), np.empty((len(centre), BINS + 1, 2))
    made, size = _grow(data, rows, label, np.array(centre, np.float64), sums, cuts)
    return cuts[:made], rows[:size]
