"""Operands as pairs of 16-bit integers, on which x86 multiplies up to twice as fast as on floats.

A vector is scaled to a fixed length before it is rounded, so that a product of two fits 32 bits.
Its step is what a 1 then stands for.
"""

import math

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.simd.jit import inline
from cbptool.kernels.simd.layout import LANES
from cbptool.kernels.simd.operations import fma, load, load_first, pair, splat, sqrt, store, store_shorts
from cbptool.kernels.simd.product import CPU_FEATURES
from cbptool.kernels.simd.vectors import Vector

LENGTH = 32_000.0
TINY = 1e-36  # Keeps a step above zero, and a sum of squares clear of denormals.


def pays(columns: int, units: int, least_columns: int = 32) -> bool:
    """With fewer columns or units, rounding a row costs more than it saves."""
    return "+avx2" in CPU_FEATURES and columns >= least_columns and units > LANES


@inline
def coarseness(columns: int) -> float:
    """A bound on the error of a product, as a share of the two lengths.

    Rounding moves each vector by at most √columns / 2 steps; the margin covers float32's own errors.
    """
    return 1.05 * math.sqrt(columns) / LENGTH


@inline
def round_row(x: Array, row: int, columns: int, squared: float, length: float, shorts: Array, r: int) -> float:
    """A row of this squared length as a left operand. Returns its step."""
    size = np.sqrt(np.float32(squared + TINY))
    scale = splat(np.float32(length) / size)
    for column in range(0, columns, LANES):
        store_shorts(shorts, (r, column), load_first(x, (row, column), columns - column) * scale)
    return float(size) * (1 / length)


@inline
def panel_norms(panels: Array, p: int, first: int, last: int) -> Vector:
    """Each lane's squared length over these rows."""
    even, odd = splat(TINY), splat(TINY)
    for row in range(first, last):
        value = load(panels, (p, row))
        even, odd = odd, fma(value, value, even)
    return even + odd


@inline
def round_panel(panels: Array, p: int, first: int, last: int, norms: Vector, length: float, out: Array) -> Vector:
    """Rows of a panel as a right operand, which starts at `first` too and may overwrite them. Returns its steps."""
    scale = length / sqrt(norms)
    for row in range(first, last, 2):
        second = load(panels, (p, row + 1)) if row + 1 < last else splat(0.0)
        store(out, (p, (first + row) // 2), pair(load(panels, (p, row)) * scale, second * scale))
    return 1.0 / scale


def short_rows(rows: int, columns: int) -> Array:
    """Room for `round_row`."""
    return np.empty((rows, columns // LANES * LANES + LANES), np.int16)
