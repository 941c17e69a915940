"""Reassigning rows after centres moved, while skipping what cannot have changed (Yinyang k-means).

Prototypes form up to 16 groups of neighbours. A row keeps an upper bound on the distance to its own
prototype, and one vector of lower bounds on the distance to the rest of each group. The result is
that of the full search.
"""

import math
from typing import NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.simd import pool
from cbptool.kernels.simd.jit import inline, kernel
from cbptool.kernels.simd.layout import LANES, buffer, floats, pad, padded, to_panels
from cbptool.kernels.simd.maths import distance, fetch_row, norm, slack
from cbptool.kernels.simd.operations import lanes_below, load, lowest_bit, minimum, reduce_min, splat, store
from cbptool.kernels.simd.product import matrix, multiply, picked

_BLOCK = 768
_MARGIN = 1.000002  # Keeps a bound on its side of float32's rounding.


class Bounds(NamedTuple):
    clusters: Array  # (rows,)
    upper: Array  # (rows,)
    lower: Array  # (rows, LANES)
    lengths: Array  # (rows,) squared; negative until the first pass

    @classmethod
    def unknown(cls, rows: int) -> "Bounds":
        return cls(
            np.zeros(rows, np.int32),
            np.full(rows, np.inf, np.float32),
            buffer(rows, LANES),
            np.full(rows, -1, np.float32),
        )


def group_size(units: int) -> int:
    return padded(-(-units // LANES))


@inline
def _shortlist(
    x: Array, first: int, centres: Array, moves: tuple[Array, Array], bounds: Bounds, scratch: tuple[Array, ...]
) -> None:
    """List, for each group, the rows of a block whose bound no longer rules it out."""
    clusters, upper, lower, lengths = bounds
    lists, sizes, best = scratch[0], scratch[1], scratch[2]
    groups, doubtful = lists.shape[0] - 1, 0
    for row in range(first, min(first + _BLOCK, len(x))):
        floor = load(lower, row) - load(moves[1], 0)
        store(lower, row, floor)
        upper[row] += moves[0][clusters[row]]
        lists[groups, doubtful] = row
        doubtful += lanes_below(floor, upper[row]) != 0
    for group in range(groups):
        sizes[group] = 0
    for i in range(doubtful):
        fetch_row(x, lists[groups, min(i + 6, doubtful - 1)])
        row = lists[groups, i]
        if lengths[row] < 0:
            lengths[row] = norm(x, row)
        best[row - first] = distance(x, row, centres, clusters[row])
        upper[row] = math.sqrt(best[row - first]) * _MARGIN + 1e-20
        lanes = lanes_below(load(lower, row), upper[row])
        for group in range(groups):
            lists[group, sizes[group]] = row
            sizes[group] += lanes >> group & 1


@inline
def _lowest(values: Array, r: int, wide: int) -> float:
    lows = splat(np.inf)
    for at in range(0, wide, LANES):
        lows = minimum(lows, load(values, (r, at)))
    low: float = reduce_min(lows)
    return low


@inline
def _challenge(
    x: Array, row: int, centres: Array, found: tuple[Array, int, int, int], limit: float, best: tuple[int, float]
) -> tuple[int, float]:
    """The best prototype and its squared distance, after measuring those whose product is below the limit."""
    values, r, start, wide = found
    winner, squared = best
    for at in range(0, wide, LANES):
        lanes = lanes_below(load(values, (r, at)), limit)
        while lanes:
            unit = start + at + lowest_bit(lanes)
            lanes &= lanes - 1
            exact = squared if unit == winner else distance(x, row, centres, unit)
            if exact < squared or (exact == squared and unit < winner):
                winner, squared = unit, exact
    return winner, squared


@inline
def _settle(
    x: Array, row: int, centres: Array, found: tuple[Array, int, int, int], squared: float, bounds: Bounds
) -> float:
    """Bring a row's cluster and bounds up to date with one group; return its new squared distance."""
    values, r, start, wide = found
    own, length, size = bounds.clusters[row], bounds.lengths[row], values.shape[1]
    low, error = _lowest(values, r, wide), slack(x.shape[1], length, squared)
    if low + length <= squared + error:
        before, limit = squared, min(squared - length, low + error) + error
        winner, squared = _challenge(x, row, centres, found, limit, (own, squared))
        if winner != own:
            bounds.lower[row, own // size] = min(bounds.lower[row, own // size], math.sqrt(before) / _MARGIN)
            bounds.clusters[row], bounds.upper[row] = winner, math.sqrt(squared) * _MARGIN + 1e-20
        if start <= winner < start + wide:
            values[r, winner - start] = np.inf
            low = _lowest(values, r, wide)
    floor = min(low, 1e37) + length
    bounds.lower[row, start // size] = math.sqrt(max(floor - slack(x.shape[1], length, floor), 0.0))
    return squared


@kernel
def _reassign(
    x: Array, prototypes: tuple[Array, ...], moves: tuple[Array, Array], bounds: Bounds, scratch: tuple[Array, ...]
) -> None:
    centres, panels, norms = prototypes
    lists, sizes, best, values = scratch
    for first in range(0, len(x), _BLOCK):
        _shortlist(x, first, centres, moves, bounds, scratch)
        for group in range(len(sizes)):
            start = group * values.shape[1]
            wide = min(values.shape[1], len(norms) - start)
            for done in range(0, sizes[group], len(values)):
                rows, left = min(len(values), sizes[group] - done), picked(x, lists[group, done:])
                multiply(matrix(values, 0), left, matrix(panels, start // LANES), rows, x.shape[1], wide // LANES)
                for r in range(rows):
                    for at in range(0, wide, LANES):
                        store(values, (r, at), load(values, (r, at)) + load(norms, start + at))
                    row = lists[group, done + r]
                    best[row - first] = _settle(x, row, centres, (values, r, start, wide), best[row - first], bounds)


def reassign(x: Array, centres: Array, drift: Array, bounds: Bounds) -> None:
    """Bring `bounds` up to date, given how far each centre has moved since."""
    x, centres, size = floats(x), floats(centres), group_size(len(centres))
    prototypes = (centres, to_panels(-2 * centres), pad(np.einsum("ij,ij->i", centres, centres), np.inf))
    starts = np.arange(0, len(centres), size)
    drift = floats(drift * _MARGIN)
    moves = (drift, pad(np.maximum.reduceat(drift, starts), -np.inf))

    def update(s: slice) -> None:
        lists, sizes = np.empty((len(starts) + 1, _BLOCK + 1), np.int32), np.empty(len(starts), np.int64)
        scratch = (lists, sizes, np.empty(_BLOCK, np.float32), buffer(48, size))
        _reassign(x[s], prototypes, moves, Bounds(*(array[s] for array in bounds)), scratch)

    pool.over_rows(update, len(x), centres.size // 4 + 1000)
