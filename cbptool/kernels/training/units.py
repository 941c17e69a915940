"""The phases of a training step that are split by panels of units.

`expand` turns centres c, gains g, extents φ and the metric M into the perceptron's weights:
a = 2gMc, q = -g and b = φ - g cᵀMc. `differentiate` takes their gradient back the same way.
"""

import math

from cbptool.arrays import Array
from cbptool.kernels.simd.jit import helper, inline
from cbptool.kernels.simd.layout import LANES
from cbptool.kernels.simd.maths import exp
from cbptool.kernels.simd.operations import fma, from_integers, load, reduce_sum, splat, store, transpose
from cbptool.kernels.simd.product import below, matrix, multiply, multiply_pairs, panel_columns, rows_of
from cbptool.kernels.simd.rounding import LENGTH, panel_norms, round_panel
from cbptool.kernels.training.forward import round_weights
from cbptool.kernels.training.state import DIAGONAL, FULL, SQUARED, STEP, Buffers, Parameters, Shape


@inline
def _expand_centred(shape: Shape, units: Array, work: Buffers, p: int) -> None:
    columns, depth, hidden = shape.columns, shape.depth, work.hidden
    gain, offset = exp(load(units, (p, depth - 2))), splat(0.0)
    if shape.metric == FULL:
        multiply(matrix(hidden, p), rows_of(work.metric, 0), matrix(units, p), columns, columns, 1)
    for i in range(columns):
        centre = load(units, (p, i))
        if shape.metric == FULL:
            pull = gain * load(hidden, (p, i))
        else:
            weight = gain * work.metric[0, i]
            if depth > columns + 2:
                weight *= exp(load(units, (p, columns + i)))
                store(hidden, (p, columns + i), 0.0 - weight)
            pull = weight * centre
        store(hidden, (p, i), pull + pull)
        offset = fma(pull, centre, offset)
    store(hidden, (p, depth - 2), 0.0 - gain)
    store(hidden, (p, depth - 1), load(units, (p, depth - 1)) - offset)


@helper
def expand(shape: Shape, values: Parameters, work: Buffers, p: int) -> None:
    units = values.units
    if shape.direct:
        for i in range(shape.depth):
            store(work.hidden, (p, i), load(units, (p, i)))
    else:
        _expand_centred(shape, units, work, p)
    if shape.rounded:
        round_weights(work.hidden, p, work.pairs)
    for c in range(0, shape.classes, LANES):  # A padding class copies the last one's weights, and its bias silences it.
        transpose(units, (p, shape.depth + c), LANES, shape.classes - c, LANES, work.outputs, (c // LANES, p * LANES))


@inline
def _chain_spherical(shape: Shape, units: Array, grads: Array, work: Buffers, p: int, slot: int) -> None:
    columns, hidden, pulls = shape.columns, work.hidden, work.pulls
    of_b, minus_gain = load(grads, (p, columns + 1)), load(hidden, (p, columns))
    gain = 0.0 - minus_gain
    of_gain = minus_gain * load(grads, (p, columns))
    of_gain = fma(load(hidden, (p, columns + 1)) - load(units, (p, columns + 1)), of_b, of_gain)
    for i in range(columns):
        centre, of_a = load(units, (p, i)), load(grads, (p, i))
        of_gain = fma(load(hidden, (p, i)), of_a, of_gain)
        towards = gain * (of_a - of_b * centre)  # g Σ δ (x - c)
        both = fma(gain, of_a, towards)
        if shape.metric == FULL:
            store(pulls, (p, i), towards + towards)
            store(pulls, (p, columns + i), both)
            continue
        store(grads, (p, i), towards * (2 * work.metric[0, i]))
        if shape.metric == DIAGONAL:
            work.shares[slot, 0, i] = reduce_sum(centre * both)
    store(grads, (p, columns), of_gain)
    if shape.metric == FULL:
        multiply(matrix(grads, p), rows_of(work.metric, 0), matrix(pulls, p), columns, columns, 1)
        for i in range(columns):
            for j in range(columns):
                work.shares[slot, i, j] = reduce_sum(load(units, (p, i)) * load(pulls, (p, columns + j)))


@inline
def _chain_elliptical(shape: Shape, units: Array, grads: Array, work: Buffers, p: int, slot: int) -> None:
    columns = shape.columns
    of_b, of_gain = load(grads, (p, shape.depth - 1)), splat(0.0)
    for i in range(columns):
        centre, minus_weight = load(units, (p, i)), load(work.hidden, (p, columns + i))
        of_a = load(grads, (p, i))
        towards = of_a - of_b * centre
        of_scale = minus_weight * (load(grads, (p, columns + i)) - centre * (of_a + towards))
        store(grads, (p, i), minus_weight * towards * -2.0)
        store(grads, (p, columns + i), of_scale)
        of_gain += of_scale
        if shape.metric == DIAGONAL:
            work.shares[slot, 0, i] = reduce_sum(of_scale) / work.metric[0, i]
    store(grads, (p, shape.depth - 2), of_gain)


@inline
def _round_deltas(shape: Shape, work: Buffers, out: Array, p: int, first: int, last: int) -> None:
    """The gradient of q and b; and the deltas as pairs, whose steps wait in the row of `out` for the first vote."""
    of_q = of_b = splat(0.0)
    for r in range(first, last):
        delta = load(work.deltas, (p, r))
        of_q, of_b = fma(delta, work.notes[SQUARED, r], of_q), of_b + delta
        store(work.deltas, (p, r), delta * work.notes[STEP, r])
    norms, length = panel_norms(work.deltas, p, first, last), LENGTH / math.sqrt(max(1.0, (last - first) / 256))
    store(out, (p, shape.columns), of_q)
    store(out, (p, shape.columns + 1), of_b)
    store(out, (p, shape.depth), round_panel(work.deltas, p, first, last, norms, length, work.deltas))


@helper
def gather_gradient(shape: Shape, work: Buffers, out: Array, panels: range, first: int, last: int) -> None:
    """The gradient of some panels' weights (a, q, b) and v, over some rows of the batch."""
    start, rows, width = panels.start, last - first, len(panels)
    hidden, deltas = matrix(out, start), below(matrix(work.deltas, start), first)
    if shape.rounded:
        for p in panels:
            _round_deltas(shape, work, out, p, first, last)
        inputs = panel_columns(work.across, work.places, first // 2)
        multiply_pairs(hidden, inputs, deltas, shape.columns, (rows + 1) // 2, width)
        for p in panels:
            steps = load(out, (p, shape.depth))
            for i in range(shape.columns):
                store(out, (p, i), from_integers(load(out, (p, i))) * steps)
    else:
        multiply(hidden, panel_columns(work.across, work.places, first), deltas, shape.depth, rows, width)
    errors, active = panel_columns(work.across, work.places[shape.depth :], first), matrix(work.active, start)
    multiply(below(hidden, shape.depth), errors, below(active, first), shape.classes, rows, width)


@helper
def differentiate(shape: Shape, values: Parameters, grads: Array, work: Buffers, p: int) -> None:
    """From the gradient of a panel's weights to that of its parameters, in place."""
    if len(work.halves):
        for i in range(grads.shape[1]):
            store(grads, (p, i), load(work.halves, (p, i)) + load(work.halves, (len(grads) + p, i)))
    if shape.direct:
        return
    if shape.depth > shape.columns + 2:
        _chain_elliptical(shape, values.units, grads, work, p, len(work.tallies) + p)
    else:
        _chain_spherical(shape, values.units, grads, work, p, len(work.tallies) + p)
