"""Elementary functions on vectors, and small operations on rows. Numba's own are scalar."""

from cbptool.arrays import Array
from cbptool.kernels.simd.jit import inline
from cbptool.kernels.simd.layout import LANES
from cbptool.kernels.simd.operations import (
    exponent,
    fma,
    if_less,
    load,
    load_first,
    maximum,
    minimum,
    prefetch,
    reduce_sum,
    shift_up,
    splat,
    store_first,
)
from cbptool.kernels.simd.vectors import Vector

REACH = 30.0
"""exp is 0 below -REACH and constant above REACH, which keeps products clear of denormals."""

_ROUNDER = 1.5 * 2**23 + 127  # Adding it leaves a rounded, biased exponent in the lowest bits.
_LN2 = 0.6931471805599453


@inline
def exp(x: Vector) -> Vector:
    held = minimum(REACH, maximum(-REACH, x))
    rounded = fma(held, 1 / _LN2, _ROUNDER)
    r = fma(rounded - _ROUNDER, -_LN2, held)
    series = fma(fma(fma(fma(r, 1 / 720, 1 / 120), r, 1 / 24), r, 1 / 6), r, 1 / 2)
    return if_less(x, -REACH, 0.0, fma(fma(series, r, 1.0), r, 1.0) * shift_up(rounded, 23))


@inline
def log(x: Vector) -> Vector:
    """For positive x: the series of 2 atanh on a mantissa near 1."""
    power = exponent(x * 2**0.5)
    mantissa = x * shift_up(_ROUNDER - power, 23)
    t = (mantissa - 1.0) / (mantissa + 1.0)
    u = t * t
    return fma(power, _LN2, t * fma(fma(fma(u, 2 / 7, 2 / 5), u, 2 / 3), u, 2.0))


@inline
def sigmoid(x: Vector) -> Vector:
    e = exp(x)
    return e / (e + 1.0)


@inline
def absolute(x: Vector) -> Vector:
    return maximum(x, 0.0 - x)


@inline
def fetch_row(x: Array, row: int) -> None:
    """Start a row on its way from memory. The row may lie past the end."""
    for column in range(0, min(x.shape[1], 256), LANES):
        prefetch(x, (row, column))


@inline
def distance(x: Array, row: int, centres: Array, unit: int) -> float:
    """The squared distance by direct subtraction, which does not cancel."""
    whole = x.shape[1] // LANES * LANES
    sums = splat(0.0)
    for column in range(0, whole, LANES):
        gap = load(x, (row, column)) - load(centres, (unit, column))
        sums = fma(gap, gap, sums)
    rest = x.shape[1] - whole
    gap = load_first(x, (row, whole), rest) - load_first(centres, (unit, whole), rest)
    squared: float = reduce_sum(fma(gap, gap, sums))
    return squared


@inline
def slack(columns: int, length: float, squared: float) -> float:
    """A bound on the error of ‖x‖² - 2 x·c + ‖c‖² in floats, for a row of this squared length and distance."""
    return (columns + 8) * 2.0**-22 * (length + abs(squared)) + 1e-36


@inline
def norm(x: Array, row: int) -> float:
    """The squared length of a row."""
    sums = splat(0.0)
    for column in range(0, x.shape[1], LANES):
        value = load_first(x, (row, column), x.shape[1] - column)
        sums = fma(value, value, sums)
    squared: float = reduce_sum(sums)
    return squared


@inline
def draw(centres: Array, unit: int, x: Array, row: int, share: float) -> None:
    """Move a centre this share of the way to a row; a negative share pushes it away."""
    for column in range(0, x.shape[1], LANES):
        rest = x.shape[1] - column
        centre = load_first(centres, (unit, column), rest)
        gap = load_first(x, (row, column), rest) - centre
        store_first(centres, (unit, column), fma(gap, share, centre), rest)
