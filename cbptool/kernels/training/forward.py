"""The forward pass of a CBP network, equation (1) of Paper A, as a perceptron on a longer input.

A stimulus φ - g‖x - c‖² is a·x + q‖x‖² + b. So each row becomes [x, ‖x‖², 1], or [x, x², 0, 1] for
elliptical units, and one product with the hidden weights gives every stimulus.
"""

import math
from typing import NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.simd import pool
from cbptool.kernels.simd.jit import inline, kernel
from cbptool.kernels.simd.layout import LANES, buffer, buffers, floats
from cbptool.kernels.simd.maths import exp, fetch_row, norm, sigmoid
from cbptool.kernels.simd.operations import fma, from_integers, load, load_first, store, store_first
from cbptool.kernels.simd.product import below, block_rows, matrix, multiply, multiply_pairs, rows_of
from cbptool.kernels.simd.rounding import LENGTH, panel_norms, round_panel, round_row, short_rows
from cbptool.kernels.simd.vectors import Vector

SILENT = -1e4
"""The stimulus of a padding unit."""


class Layers(NamedTuple):
    """A network as the kernels take it."""

    hidden: Array  # (panels, depth, LANES): a, then q for each column if elliptical, then q and b
    outputs: Array  # (class panels, padded units, LANES)
    biases: Array  # (padded classes,)
    sigmoid: bool
    pairs: Array = buffer(0, 0, LANES)  # a, rounded, as `with_pairs` makes it
    longest: float = 0.0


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


@inline
def multiply_hidden(inputs: Array, shorts: Array, rows: range, hidden: Array, pairs: Array, out: Array) -> None:
    """These rows times the hidden weights: as floats or, if there are `pairs`, as integers for `unround`."""
    first, target = rows.start, below(matrix(out, 0), rows.start)
    if len(pairs):
        multiply_pairs(target, rows_of(shorts, first), matrix(pairs, 0), len(rows), pairs.shape[1] - 1, len(pairs))
    else:
        multiply(target, rows_of(inputs, first), matrix(hidden, 0), len(rows), hidden.shape[1], len(hidden))


def blank_pairs(panels: int, columns: int) -> Array:
    """Room for `round_weights`."""
    return buffer(panels, (columns + 1) // 2 + 1, LANES)


@inline
def round_weights(hidden: Array, p: int, pairs: Array) -> None:
    """A panel's weights a as pairs, and last their steps."""
    columns = hidden.shape[1] - 2
    steps = round_panel(hidden, p, 0, columns, panel_norms(hidden, p, 0, columns), LENGTH, pairs)
    store(pairs, (p, pairs.shape[1] - 1), steps)


@kernel
def _round_all(hidden: Array, pairs: Array) -> None:
    for p in range(len(hidden)):
        round_weights(hidden, p, pairs)


def with_pairs(layers: Layers, longest: float) -> Layers:
    """Spherical units with the large product on 16-bit integers.

    The last output is then for a bound on the error: `scores` multiplies it by ‖x‖, and makes it
    infinite past the `longest` row for which it holds.
    """
    pairs = blank_pairs(len(layers.hidden), layers.hidden.shape[1] - 2)
    _round_all(layers.hidden, pairs)
    return layers._replace(pairs=pairs, longest=float(longest))


@inline
def _stimulate(x: Array, first: int, rows: int, layers: Layers, scratch: tuple[Array, ...]) -> None:
    inputs, shorts, active, squares = scratch
    hidden, pairs, columns = layers.hidden, layers.pairs, x.shape[1]
    for r in range(rows):
        squares[r] = norm(x, first + r)
        if len(pairs):
            round_row(x, first + r, columns, squares[r], LENGTH, shorts, r)
            continue
        for column in range(0, columns, LANES):
            store(inputs, (r, column), load_first(x, (first + r, column), columns - column))
        lengthen(inputs, r, columns, hidden.shape[1], squares[r])
    multiply_hidden(inputs, shorts, range(rows), hidden, pairs, active)


@kernel
def _score(x: Array, layers: Layers, scratch: tuple[Array, ...], out: Array) -> None:
    hidden, outputs, biases, is_sigmoid, pairs, longest = layers
    _, _, active, squares = scratch
    for first in range(0, len(x), len(active)):
        rows = min(len(active), len(x) - first)
        _stimulate(x, first, rows, layers, scratch)
        for r in range(rows):
            fetch_row(x, first + r + len(active))
            step = math.sqrt(squares[r]) / LENGTH if len(pairs) else 0.0
            for p in range(len(hidden)):
                value = load(active, (r, p * LANES))
                if len(pairs):
                    value = unround(value, step, squares[r], pairs, hidden, p)
                store(active, (r, p * LANES), activate(value, is_sigmoid))
        scores, width = below(matrix(out, 0), first), len(biases) // LANES
        multiply(scores, rows_of(active, 0), matrix(outputs, 0), rows, outputs.shape[1], width)
        for r in range(rows):
            for column in range(0, len(biases), LANES):
                store(out, (first + r, column), load(out, (first + r, column)) + load(biases, column))
            if len(pairs):
                size = math.sqrt(squares[r])
                out[first + r, -1] = out[first + r, -1] * size if size < longest else np.inf


def scores(x: Array, layers: Layers) -> Array:
    """The outputs o of equation (1), (rows, padded classes)."""
    x, units = floats(x), layers.outputs.shape[1]
    out = np.empty((len(x), len(layers.biases)), np.float32)

    def score(s: slice) -> None:
        rows, rounded = min(block_rows(units), max(1, s.stop - s.start)), len(layers.pairs) > 0
        inputs, active, squares = buffers(
            (rows * (not rounded), layers.hidden.shape[1] + LANES), (rows, units), (rows,)
        )
        _score(x[s], layers, (inputs, short_rows(rows * rounded, x.shape[1]), active, squares), out[s])

    pool.over_rows(score, len(x), layers.hidden.size + 3 * layers.outputs.size)
    return out


@kernel
def _lead(scores: Array, classes: int, winners: Array, leads: Array) -> None:
    for row in range(len(scores)):
        winner, best, second = 0, scores[row, 0], np.float32(-np.inf)
        for c in range(1, classes):
            winner = c if scores[row, c] > best else winner
            best, second = max(best, scores[row, c]), max(second, min(best, scores[row, c]))
        winners[row], leads[row] = winner, best - second


def leaders(scores: Array, classes: int) -> tuple[Array, Array]:
    """Each row's highest class, the first of equals, and by how much it leads."""
    winners, leads = np.empty(len(scores), np.intp), np.empty(len(scores), np.float32)
    _lead(scores, classes, winners, leads)
    return winners, leads
