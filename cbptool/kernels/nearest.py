"""The nearest prototypes of each row, exactly.

The product gives ‖c‖² - 2 x·c, which cancels in float32. It only shortlists: whatever lies within
its rounding error of the best is measured again by direct subtraction. So it may as well run on
16-bit integers, where those are twice as fast. Ties go to the lower index.
"""

import math
from typing import NamedTuple

import numpy as np

from cbptool.kernels import pool, rounding
from cbptool.kernels.jit import inline, kernel, spliced
from cbptool.kernels.layout import LANES, Array, buffer, floats, pad, to_panels
from cbptool.kernels.maths import absolute, distance, fetch_row, norm
from cbptool.kernels.product import block_rows, matrix, multiply, multiply_pairs, product, rows_of
from cbptool.kernels.rounding import LENGTH, TINY, coarseness, round_row
from cbptool.kernels.simd import from_integers, if_less, lanes_below, least, load, lowest_bit, minimum, splat, store

Scratch = tuple[Array, Array, Array, Array]

ANY, SAME, RIVAL = 0, 1, -1
"""Which prototypes a search may return, by their class and the row's."""


class Prototypes(NamedTuple):
    """Centres, with what the product needs of them."""

    centres: Array  # (units, columns)
    panels: Array  # -2c: as floats, or as pairs of integers
    norms: Array  # ‖c‖², and infinity in the padding
    steps: Array  # What 1 stands for in each centre's integers; empty for floats.

    @classmethod
    def of(cls, centres: Array, rounded: bool = True) -> "Prototypes":
        centres = floats(centres)
        norms = np.einsum("ij,ij->i", centres, centres)
        if not (rounded and rounding.pays(centres.shape[1], len(centres))):
            return cls(centres, to_panels(-2 * centres), pad(norms, np.inf), norms[:0])
        panels, steps = rounding.to_pairs(centres)
        return cls(centres, panels, pad(norms, np.inf), -2 * steps)


@inline
def slack(columns: int, length: float, squared: float) -> float:
    """A bound on the product's error, for a row of this squared length and distance."""
    return (columns + 8) * 2.0**-22 * (length + abs(squared)) + 1e-36


@inline
def _insert(units: Array, squares: Array, row: int, unit: int, squared: float) -> None:
    place = units.shape[1]
    while place > 0 and squared < squares[row, place - 1]:
        place -= 1
        if place + 1 < units.shape[1]:
            units[row, place + 1], squares[row, place + 1] = units[row, place], squares[row, place]
        units[row, place], squares[row, place] = unit, squared


@spliced
def _products(x: Array, first: int, rows: int, prototypes: Prototypes, scratch: Scratch) -> None:
    """The product for a block of rows, and their squared lengths."""
    values, _, lengths, shorts = scratch
    panels, columns = prototypes.panels, x.shape[1]
    for r in range(rows):
        lengths[r] = norm(x, first + r)
    if not len(prototypes.steps):
        multiply(matrix(values, 0), rows_of(x, first), matrix(panels, 0), rows, columns, len(panels))
        return
    for r in range(rows):
        round_row(x, first + r, columns, lengths[r], LENGTH, shorts, r)
    multiply_pairs(matrix(values, 0), rows_of(shorts, 0), matrix(panels, 0), rows, panels.shape[1], len(panels))


@inline
def _cutoff(
    values: Array, r: int, prototypes: Prototypes, step: float, classes: tuple[float, Array, int], top: int
) -> float:
    """Complete a row of the product, and return a value that `top` of its entries do not exceed."""
    _, _, norms, steps = prototypes
    label, owners, side = classes
    lows = splat(np.inf)
    for unit in range(0, len(norms), LANES):
        value = load(values, (r, unit))
        if len(steps):
            value = from_integers(value) * (load(steps, unit) * step)
        value += load(norms, unit)
        if side != ANY:
            value = if_less((absolute(load(owners, unit) - label) - 0.5) * side, 0.0, value, np.inf)
        store(values, (r, unit), value)
        lows = minimum(lows, value)
    for _ in range(top - 1):
        lows = if_less(least(lows), lows, lows, np.inf)
    cutoff: float = least(lows)
    return cutoff


@inline
def _shortlist(values: Array, r: int, limit: float, hits: Array) -> int:
    """List the panels with an entry below the limit, each with its lanes, without a branch to mispredict."""
    found = 0
    for unit in range(0, values.shape[1], LANES):
        lanes = lanes_below(load(values, (r, unit)), limit)
        hits[found] = unit << LANES | lanes
        found += lanes != 0
    return found


@kernel
def _rank(
    x: Array, prototypes: Prototypes, classes: tuple[Array, Array, int], scratch: Scratch, units: Array, squares: Array
) -> None:
    labels, owners, side = classes
    values, hits, lengths, _ = scratch
    blur = 4 * coarseness(x.shape[1]) if len(prototypes.steps) else 0.0  # Each of two values has -2 x·c in it.
    for first in range(0, len(x), len(values)):
        rows = min(len(values), len(x) - first)
        _products(x, first, rows, prototypes, scratch)
        for r in range(rows):
            row, length = first + r, lengths[r]
            fetch_row(x, row + len(values))
            wanted, size = ((labels[row] if side != ANY else 0, owners, side), math.sqrt(length + TINY))
            cutoff = _cutoff(values, r, prototypes, size / LENGTH, wanted, units.shape[1])
            longest = 1.2 * size + math.sqrt(abs(cutoff + length))  # Of the centres that matter.
            limit = cutoff + slack(x.shape[1], length, cutoff + length) + (blur * size * longest if blur else 0.0)
            for place in range(units.shape[1]):
                units[row, place], squares[row, place] = 0, np.inf
            for hit in range(_shortlist(values, r, limit, hits)):
                lanes = hits[hit] & (1 << LANES) - 1
                while lanes:
                    unit = (hits[hit] >> LANES) + lowest_bit(lanes)
                    lanes &= lanes - 1
                    _insert(units, squares, row, unit, distance(x, row, prototypes.centres, unit))


_NO_CLASSES = (np.zeros(0, np.int32), np.zeros(0, np.float32), ANY)


def rank(
    x: Array, prototypes: Prototypes | Array, top: int = 1, among: tuple[Array, Array, int] | None = None
) -> tuple[Array, Array]:
    """The `top` nearest prototypes of each row and their squared distances, both (rows, top).

    `among` is (the rows' classes, the prototypes' classes, SAME or RIVAL). Where too few
    prototypes qualify, the distance is infinite.
    """
    x = floats(x)
    known = prototypes if isinstance(prototypes, Prototypes) else Prototypes.of(prototypes)
    labels, owners, side = (np.array(among[0], np.int32), pad(among[1]), among[2]) if among else _NO_CLASSES
    units, squares = np.empty((len(x), top), np.int32), np.empty((len(x), top), np.float32)
    width = len(known.norms)

    def search(s: slice) -> None:
        values = buffer(min(block_rows(width), max(1, s.stop - s.start)), width)
        shorts = rounding.short_rows(len(values), x.shape[1])
        scratch = (values, np.empty(width // LANES + 1, np.int64), np.empty(len(values), np.float32), shorts)
        _rank(x[s], known, (labels[s], owners, side), scratch, units[s], squares[s])

    pool.over_rows(search, len(x), known.panels.size + 2000 * top)
    return units, squares


def nearest(x: Array, prototypes: Prototypes | Array) -> tuple[Array, Array]:
    """Equation (2) of Paper A: each row's nearest prototype and squared distance, both (rows,)."""
    units, squares = rank(x, prototypes)
    return units[:, 0], squares[:, 0]


def squared_distances(x: Array, centres: Array) -> Array:
    """The whole (rows, units) matrix, to the product's accuracy."""
    known = Prototypes.of(centres, rounded=False)
    squares = product(x, known.panels, len(centres))
    squares += known.norms[: len(centres)]
    squares += np.einsum("ij,ij->i", x, x)[:, None]
    return np.maximum(squares, 0, out=squares)
