"""The outputs of a network at the gain of Paper A's theorems, where float32 says nothing.

Stimuli run to millions, so every activation underflows. Dividing a row's activations by the
largest changes no decision, and leaves a few units that matter. The product finds those, and
their stimuli are computed again in float64.
"""

import math
from typing import NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.simd import pool
from cbptool.kernels.simd.jit import inline, kernel
from cbptool.kernels.simd.layout import LANES, floats, padded, to_panels
from cbptool.kernels.simd.maths import REACH
from cbptool.kernels.simd.operations import lanes_below, load, lowest_bit, maximum, reduce_max, splat
from cbptool.kernels.simd.product import product


class Units(NamedTuple):
    """Float64 parameters of equation (1)."""

    centres: Array  # (units, columns)
    weights: Array  # (units, columns): the gain, times the unit's scale for each column
    extents: Array  # (units,)
    outputs: Array  # (units, classes)
    sigmoid: bool


@inline
def _log_activation(x: Array, row: int, units: Units, unit: int) -> float:
    even = odd = 0.0  # Two sums halve the wait for the adder.
    for column in range(x.shape[1]):
        gap = x[row, column] - units.centres[unit, column]
        even, odd = odd, even + units.weights[unit, column] * gap * gap
    stimulus: float = units.extents[unit] - (even + odd)
    if units.sigmoid:
        return min(stimulus, 0.0) - math.log1p(math.exp(-abs(stimulus)))
    return stimulus


@kernel
def _score(x: Array, rough: Array, errors: Array, units: Units, out: Array) -> None:
    count = len(units.extents)
    for row in range(len(x)):
        highs = splat(-np.inf)
        for unit in range(0, rough.shape[1], LANES):
            highs = maximum(highs, load(rough, (row, unit)))
        best = min(reduce_max(highs), 0.0) if units.sigmoid else reduce_max(highs)
        floor = best - REACH - errors[row] - 1e-5 * abs(best)
        peak = -np.inf
        for first in range(0, count, LANES):
            # "Not below" also admits what overflowed to NaN in the product.
            lanes = ~lanes_below(load(rough, (row, first)), floor)
            lanes &= (1 << min(LANES, count - first)) - 1
            while lanes:
                unit = first + lowest_bit(lanes)
                lanes &= lanes - 1
                level = _log_activation(x, row, units, unit)
                top = max(peak, level)
                old, new = math.exp(peak - top), math.exp(level - top)
                for c in range(out.shape[1]):
                    out[row, c] = out[row, c] * old + new * units.outputs[unit, c]
                peak = top


def scores(x: Array, units: Units, hidden: Array) -> Array:
    """Σⱼ vₖⱼ fⱼ / maxⱼ fⱼ for each row, (rows, classes). `hidden` has the units as a perceptron's weights."""
    x, spherical = floats(x), hidden.shape[1] == x.shape[1] + 2
    lengths = units.extents - hidden[:, -1]
    padding = np.r_[np.zeros(hidden.shape[1] - 1), -np.inf]
    panels = to_panels(hidden, padding)
    out = np.zeros((len(x), units.outputs.shape[1]))

    def score(s: slice) -> None:
        for first in range(s.start, s.stop, 512):
            rows = x[first : min(first + 512, s.stop)]
            length = np.einsum("ij,ij->i", rows, rows)
            squares = [length] if spherical else [rows * rows, 0 * length]
            inputs = np.column_stack([rows, *squares, np.ones_like(length)])
            rough = product(inputs, panels, padded(len(hidden)))
            errors = hidden.shape[1] * 2.0**-21 * (units.weights.max() * length.astype(float) + lengths.max())
            _score(rows, rough, errors, units, out[first : first + len(rows)])

    pool.over_rows(score, len(x), 2 * panels.size)
    return out
