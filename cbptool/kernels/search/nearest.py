"""The nearest prototypes of each row, exactly.

The product gives ‖x‖² - 2 x·c + ‖c‖², which cancels in float32. It only shortlists: whatever lies within
its rounding error of the best is measured again by direct subtraction. So it may as well run on
16-bit integers, where those are twice as fast. Ties go to the lower index.

Vectors run across rows here. An estimate carries its prototype's number in its last bits, so that
minima alone find the nearest of 16 rows at once.
"""

from typing import NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.simd import pool, rounding
from cbptool.kernels.simd.jit import inline, kernel, spliced
from cbptool.kernels.simd.layout import LANES, buffers, floats, padded, to_panels
from cbptool.kernels.simd.maths import absolute, distance, fetch_row, norm, slack
from cbptool.kernels.simd.operations import (
    TAGS,
    fma,
    from_integers,
    if_less,
    load,
    load_first,
    maximum_positive,
    minimum_positive,
    splat,
    store,
    tag_of,
    tagged,
    transpose,
)
from cbptool.kernels.simd.product import below, matrix, multiply, multiply_pairs, product, rows_of
from cbptool.kernels.simd.rounding import LENGTH, coarseness, panel_norms, round_panel, round_row
from cbptool.kernels.simd.vectors import Vector

ANY, SAME, RIVAL = 0, 1, -1
"""Which prototypes a search may return, by their class and the row's."""

Among = tuple[Array, Array, int]
"""The rows' classes, the prototypes' classes, and ANY, SAME or RIVAL."""

ROUNDED_COLUMNS = 16
"""Fewer than training needs, since a search rounds its prototypes only once."""

_BLOCK = 3 * LANES
_KEPT = 4  # Estimates that one pass over a section keeps.
_PIECE = 72  # Prototypes whose products stay in the nearest cache: a multiple of any tile.
_BARRED = 1e38
_LENGTH, _STEP = 0, 1


class Prototypes(NamedTuple):
    """Centres, with what the product needs of them."""

    centres: Array  # (units, columns)
    shorts: Array  # The centres, rounded; without rows where that does not pay.
    sizes: Array  # (2, units): ‖c‖², and what 1 stands for in the product

    @classmethod
    def of(cls, centres: Array) -> "Prototypes":
        centres, (units, columns) = floats(centres), centres.shape
        shorts = rounding.short_rows(units * rounding.pays(columns, units, ROUNDED_COLUMNS), columns)
        made = cls(centres, shorts, np.empty((2, units), np.float32))
        _measure(*made)
        return made


class _Scratch(NamedTuple):
    block: Array  # (3, padded columns, LANES): a block of rows, transposed
    sizes: Array  # (2, _BLOCK): as those of the prototypes
    estimates: Array  # (3, units of a section, LANES)
    lowest: Array  # (3, a multiple of _KEPT, LANES): in rising order


class _Found(NamedTuple):
    units: Array  # (rows, top)
    squares: Array  # (rows, top)
    measured: bool  # If not, a row whose nearest prototype is beyond doubt gets only a bound on its distance.


@kernel
def _measure(centres: Array, shorts: Array, sizes: Array) -> None:
    for unit in range(len(centres)):
        sizes[_LENGTH, unit], sizes[_STEP, unit] = norm(centres, unit), 1.0
        if len(shorts):
            sizes[_STEP, unit] = round_row(centres, unit, centres.shape[1], sizes[_LENGTH, unit], LENGTH, shorts, unit)


@inline
def _fill_panel(x: Array, first: int, rounded: bool, scratch: _Scratch, p: int) -> None:
    """Transpose 16 rows, and measure them."""
    block, columns = scratch.block, x.shape[1]
    for column in range(0, columns, LANES):
        transpose(x, (first, column), columns, len(x) - first, columns - column, block, (p, column))
    lengths = panel_norms(block, p, 0, columns)
    steps = round_panel(block, p, 0, columns, lengths, LENGTH, block) if rounded else splat(1.0)
    store(scratch.sizes, (_LENGTH, p * LANES), lengths)
    store(scratch.sizes, (_STEP, p * LANES), steps * -2.0)


@inline
def _barred() -> tuple[Vector, ...]:
    return splat(_BARRED), splat(_BARRED), splat(_BARRED), splat(_BARRED)


@inline
def _kept(value: Vector, lowest: tuple[Vector, ...]) -> tuple[Vector, ...]:
    """The four lowest of these four, which are in order, and a new value."""
    a, b, c, d = lowest
    d, c = minimum_positive(d, maximum_positive(c, value)), minimum_positive(c, maximum_positive(b, value))
    return minimum_positive(a, value), minimum_positive(b, maximum_positive(a, value)), c, d


@inline
def _estimate(
    prototypes: Prototypes, start: int, tags: range, among: Among, first: int, scratch: _Scratch, p: int
) -> None:
    """Turn a panel's products with a piece of a section into tagged squared distances, and keep the lowest so far."""
    (labels, owners, side), estimates, sizes, lowest = among, scratch.estimates, prototypes.sizes, scratch.lowest
    lengths, steps = load(scratch.sizes, (_LENGTH, p * LANES)), load(scratch.sizes, (_STEP, p * LANES))
    classes, kept = load_first(labels, first, len(labels) - first), _barred()
    if tags.start:
        kept = load(lowest, (p, 0)), load(lowest, (p, 1)), load(lowest, (p, 2)), load(lowest, (p, 3))
    for tag in tags:
        value, unit = load(estimates, (p, tag)), np.uint64(start + tag)
        if len(prototypes.shorts):
            value = from_integers(value) * sizes[_STEP, unit]
        value = maximum_positive(fma(value, steps, lengths + sizes[_LENGTH, unit]), 1e-37)
        if side != ANY:
            value = if_less((absolute(classes - owners[unit]) - 0.5) * side, 0.0, value, _BARRED)
        value = tagged(value, tag)
        store(estimates, (p, tag), value)
        kept = _kept(value, kept)
    for place, value in enumerate(kept):
        store(lowest, (p, place), value)


@inline
def _select_more(estimates: Array, p: int, count: int, lowest: Array) -> None:
    """Each further pass finds the lowest estimates above those that are known."""
    for place in range(_KEPT, lowest.shape[1], _KEPT):
        kept, known = _barred(), load(lowest, (p, place - 1))
        for tag in range(count):
            value = load(estimates, (p, tag))
            kept = _kept(if_less(known, value, value, _BARRED), kept)
        for step, value in enumerate(kept):
            store(lowest, (p, place + step), value)


@inline
def _insert(units: Array, squares: Array, row: int, unit: int, squared: float) -> None:
    place = units.shape[1]
    while place > 0 and (squared, unit) < (squares[row, place - 1], units[row, place - 1]):
        place -= 1
        if place + 1 < units.shape[1]:
            units[row, place + 1], squares[row, place + 1] = units[row, place], squares[row, place]
        units[row, place], squares[row, place] = unit, squared


@spliced
def _verify(
    x: Array, first: int, prototypes: Prototypes, section: range, scratch: _Scratch, p: int, found: _Found
) -> None:
    """Measure each row's prototypes in the order of their estimates, for as long as one may be among the nearest."""
    (units, squares, measured), lowest, last = found, scratch.lowest[p], found.units.shape[1] - 1
    # ‖x‖‖c‖ ≤ 1.5 ‖x‖² + 0.5 ‖x - c‖², and the product counts twice.
    blur = coarseness(x.shape[1]) if len(prototypes.shorts) else 0.0
    share = slack(x.shape[1], 1.0, 0.0)
    stretch, spread = np.float32(1 + share + blur + TAGS * 2.0**-22), np.float32(share + 3 * blur)
    for r in range(min(LANES, len(x) - first)):
        row, error = first + r, spread * scratch.sizes[_LENGTH, p * LANES + r] + np.float32(1e-35)
        fetch_row(x, row + _BLOCK)
        if not section.start and not last and lowest[1, r] < _BARRED / 2:  # The usual case needs no list.
            unit, squared = tag_of(lowest[0, r]), (lowest[0, r] + error) * stretch * stretch
            if measured or len(section) < len(prototypes.centres):
                squared = distance(x, row, prototypes.centres, unit)
            if stretch * squared + error < lowest[1, r]:
                units[row, 0], squares[row, 0] = unit, squared
                continue
        for place in range(len(lowest) + len(section)):
            listed = place < len(lowest)  # After the list come all the others, which happens only among near ties.
            estimate = lowest[place, r] if listed else scratch.estimates[p, place - len(lowest), r]
            if estimate > min(stretch * squares[row, last] + error, np.float32(_BARRED / 2)):
                if listed:
                    break
            elif listed or estimate > lowest[-1, r]:
                unit = section.start + tag_of(estimate)
                _insert(units, squares, row, unit, distance(x, row, prototypes.centres, unit))


@kernel
def _rank(x: Array, prototypes: Prototypes, among: Among, scratch: _Scratch, found: _Found) -> None:
    count, columns, rounded = len(prototypes.centres), x.shape[1], len(prototypes.shorts) > 0
    block, pairs = matrix(scratch.block, 0), (columns + 1) // 2
    for first in range(0, len(x), _BLOCK):
        panels = (min(_BLOCK, len(x) - first) + LANES - 1) // LANES
        for p in range(panels):
            _fill_panel(x, first + p * LANES, rounded, scratch, p)
        for start in range(0, count, TAGS):
            section = range(start, min(start + TAGS, count))
            for done in range(0, len(section), _PIECE):
                tags, out = range(done, min(done + _PIECE, len(section))), below(matrix(scratch.estimates, 0), done)
                if rounded:
                    multiply_pairs(out, rows_of(prototypes.shorts, start + done), block, len(tags), pairs, panels)
                else:
                    multiply(out, rows_of(prototypes.centres, start + done), block, len(tags), columns, panels)
                for p in range(panels):
                    _estimate(prototypes, start, tags, among, first + p * LANES, scratch, p)
            for p in range(panels):
                _select_more(scratch.estimates, p, len(section), scratch.lowest)
                _verify(x, first + p * LANES, prototypes, section, scratch, p, found)


_ANY = (np.zeros(0, np.float32), np.zeros(0, np.float32), ANY)


def _search(
    x: Array, prototypes: Prototypes | Array, top: int, among: Among | None, measured: bool
) -> tuple[Array, Array]:
    x = floats(x)
    known = prototypes if isinstance(prototypes, Prototypes) else Prototypes.of(prototypes)
    labels, owners, side = (floats(among[0]), floats(among[1]), among[2]) if among else _ANY
    units, squares = np.zeros((len(x), top), np.int32), np.full((len(x), top), np.inf, np.float32)
    count, columns = known.centres.shape
    shapes = (
        (3, padded(columns), LANES),
        (2, _BLOCK),
        (3, min(count, TAGS), LANES),
        (3, (top // _KEPT + 1) * _KEPT, LANES),
    )

    def search(s: slice) -> None:
        scratch = _Scratch(*buffers(*shapes, zeroed=False))
        _rank(x[s], known, (labels[s], owners, side), scratch, _Found(units[s], squares[s], measured))

    pool.over_rows(search, len(x), count * (columns + 16) + 1000 * top)
    return units, squares


def rank(x: Array, prototypes: Prototypes | Array, top: int = 1, among: Among | None = None) -> tuple[Array, Array]:
    """The `top` nearest prototypes of each row and their squared distances, both (rows, top).

    Where too few prototypes qualify, the distance is infinite.
    """
    return _search(x, prototypes, top, among, measured=True)


def assign(x: Array, prototypes: Prototypes | Array) -> Array:
    """Each row's nearest prototype, which is found sooner without its distance."""
    return _search(x, prototypes, 1, None, measured=False)[0][:, 0]


def nearest(x: Array, prototypes: Prototypes | Array) -> tuple[Array, Array]:
    """Equation (2) of Paper A: each row's nearest prototype and squared distance, both (rows,)."""
    units, squares = rank(x, prototypes)
    return units[:, 0], squares[:, 0]


def squared_distances(x: Array, centres: Array) -> Array:
    """The whole (rows, units) matrix, to the product's accuracy."""
    squares = product(x, to_panels(-2 * centres), len(centres))
    squares += np.einsum("ij,ij->i", centres, centres)
    squares += np.einsum("ij,ij->i", x, x)[:, None]
    return np.maximum(squares, 0, out=squares)
