"""The forward pass of a CBP network, equation (1) of Paper A, as a perceptron on a longer input.

A stimulus φ - g‖x - c‖² is a·x + q‖x‖² + b. So each row becomes [x, ‖x‖², 1], or [x, x², 0, 1] for
elliptical units, and one product with the hidden weights gives every stimulus.
"""

from typing import NamedTuple

import numpy as np

from cbptool.kernels import pool
from cbptool.kernels.jit import inline, kernel
from cbptool.kernels.layout import LANES, Array, buffer, floats
from cbptool.kernels.maths import exp, fetch_row, sigmoid
from cbptool.kernels.product import below, block_rows, matrix, multiply, rows_of
from cbptool.kernels.simd import fma, from_integers, load, load_first, splat, store, store_first, total
from cbptool.kernels.vectors import Vector

SILENT = -1e4
"""The stimulus of a padding unit, and the score of a padding class."""


class Layers(NamedTuple):
    """A network as the kernels take it."""

    hidden: Array  # (panels, depth, LANES): a, then q for each column if elliptical, then q and b
    outputs: Array  # (class panels, padded units, LANES)
    biases: Array  # (padded classes,)
    sigmoid: bool


@inline
def activate(stimulus: Vector, is_sigmoid: bool) -> Vector:
    return sigmoid(stimulus) if is_sigmoid else exp(stimulus)


@inline
def unround(products: Vector, step: float, squared: float, pairs: Array, hidden: Array, p: int) -> Vector:
    """A panel's stimuli from a rounded row's products with a. The weights q and b stay floats."""
    rest = fma(load(hidden, (p, hidden.shape[1] - 2)), squared, load(hidden, (p, hidden.shape[1] - 1)))
    return fma(from_integers(products), load(pairs, (p, pairs.shape[1] - 1)) * step, rest)


@inline
def lengthen(inputs: Array, row: int, columns: int, depth: int, length: float) -> None:
    """Complete a row of `inputs` that holds x, given its squared length."""
    if depth > columns + 2:
        length = 0.0
        for column in range(0, columns, LANES):
            value = load(inputs, (row, column))
            store_first(inputs, (row, columns + column), value * value, columns - column)
    inputs[row, depth - 2], inputs[row, depth - 1] = length, 1.0


@kernel
def _score(x: Array, layers: Layers, inputs: Array, active: Array, out: Array) -> None:
    hidden, outputs, biases, is_sigmoid = layers
    columns, depth = x.shape[1], hidden.shape[1]
    for first in range(0, len(x), len(inputs)):
        rows = min(len(inputs), len(x) - first)
        for r in range(rows):
            sums = splat(0.0)
            for column in range(0, columns, LANES):
                value = load_first(x, (first + r, column), columns - column)
                store(inputs, (r, column), value)
                sums = fma(value, value, sums)
            lengthen(inputs, r, columns, depth, total(sums))
        multiply(matrix(active, 0), rows_of(inputs, 0), matrix(hidden, 0), rows, depth, len(hidden))
        for r in range(rows):
            fetch_row(x, first + r + len(inputs))
            for unit in range(0, outputs.shape[1], LANES):
                store(active, (r, unit), activate(load(active, (r, unit)), is_sigmoid))
        scores, width = below(matrix(out, 0), first), len(biases) // LANES
        multiply(scores, rows_of(active, 0), matrix(outputs, 0), rows, outputs.shape[1], width)
        for row in range(first, first + rows):
            for column in range(0, len(biases), LANES):
                store(out, (row, column), load(out, (row, column)) + load(biases, column))


def scores(x: Array, layers: Layers) -> Array:
    """The outputs o of equation (1), (rows, padded classes)."""
    x = floats(x)
    out = np.empty((len(x), len(layers.biases)), np.float32)

    def score(s: slice) -> None:
        rows = min(block_rows(layers.outputs.shape[1]), max(1, s.stop - s.start))
        inputs = buffer(rows, layers.hidden.shape[1] + LANES)
        _score(x[s], layers, inputs, buffer(rows, layers.outputs.shape[1]), out[s])

    pool.over_rows(score, len(x), layers.hidden.size + 3 * layers.outputs.size)
    return out
