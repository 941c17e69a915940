"""The phase of a training step that is split by rows: forward to the loss, and back to the stimuli."""

import math

import numpy as np

from cbptool.kernels.forward import activate, lengthen
from cbptool.kernels.jit import helper, inline
from cbptool.kernels.layout import LANES, Array
from cbptool.kernels.maths import absolute, exp, fetch_row, log
from cbptool.kernels.product import below, matrix, multiply, rows_of
from cbptool.kernels.simd import (
    fma,
    greatest,
    if_less,
    lane_numbers,
    load,
    load_first,
    maximum,
    prefetch,
    splat,
    store,
    total,
    uniform,
)
from cbptool.kernels.state import DIAGONAL, FULL, NO_METRIC, Batches, Buffers, Parameters, Shape


@inline
def _gather(batches: Batches, shape: Shape, work: Buffers, start: int, first: int, last: int) -> None:
    """Copy rows into the batch, with noise, and lengthen them under the metric."""
    x, inputs, columns = batches.x, work.inputs, shape.columns
    noisy = batches.noise[-1] > 0
    for r in range(first, last):
        row, counter = batches.order[start + r], batches.key + (start + r) * (columns // LANES + 1)
        for column in range(0, columns, LANES):
            value = load_first(x, (row, column), columns - column)
            if noisy:
                value = fma(uniform(counter + column // LANES), load(batches.noise, column), value)
            store(inputs, (r, column), value)
    if shape.metric == FULL:
        out, panels = below(matrix(work.mapped, 0), first), work.mapped.shape[1] // LANES
        multiply(out, rows_of(inputs, first), matrix(work.metric, 0), last - first, columns, panels)
    for r in range(first, last):
        sums = splat(0.0)
        for column in range(0, columns, LANES):
            value = load(inputs, (r, column))
            if shape.metric == FULL:
                sums = fma(value, load(work.mapped, (r, column)), sums)
            else:
                sums = fma(value * value, load(work.metric, (0, column)), sums)
        lengthen(inputs, r, columns, shape.depth, total(sums))


@inline
def _activate(batches: Batches, shape: Shape, active: Array, start: int, first: int, last: int) -> None:
    threshold, panels = 2 * batches.dropout - 1, active.shape[1] // LANES
    for r in range(first, last):
        if start + r + batches.size < len(batches.order):
            coming = batches.order[start + r + batches.size]
            fetch_row(batches.x, coming)
            prefetch(batches.labels, coming)
            prefetch(batches.weights, coming)
            prefetch(batches.doubts, coming)
        counter = -1 - batches.key - (start + r) * panels
        for p in range(panels):
            value = activate(load(active, (r, p * LANES)), shape.sigmoid)
            if batches.dropout > 0:
                value = if_less(uniform(counter - p), threshold, 0.0, value)
            store(active, (r, p * LANES), value)


@inline
def _softmax(batches: Batches, biases: Array, work: Buffers, start: int, first: int, last: int) -> int:
    """Replace outputs by the gradient of the cross-entropy, and count the mistakes.

    Each pass goes through all rows, so that the processor overlaps their long chains of results.
    """
    errors, notes, boost, mistakes = work.errors, work.notes, 1 / (1 - batches.dropout), 0
    for r in range(first, last):
        highs, expected = splat(-math.inf), splat(0.0)
        for c in range(0, errors.shape[1], LANES):
            score = fma(load(errors, (r, c)), boost, load(biases, (0, c)))
            store(errors, (r, c), score)
            highs, expected = maximum(highs, score), fma(score, load(batches.targets, c), expected)
        notes[0, r], notes[1, r] = greatest(highs), total(expected) if batches.certainty < 1 else 0
    for r in range(first, last):
        row, peak, sums = batches.order[start + r], notes[0, r], splat(0.0)
        own = errors[r, batches.labels[row]]
        mistakes += own < peak
        for c in range(0, errors.shape[1], LANES):
            power = exp(load(errors, (r, c)) - peak)
            store(errors, (r, c), power)
            sums += power
        notes[0, r], notes[2, r] = total(sums), batches.weights[row]
        notes[1, r] = peak - batches.certainty * own - notes[1, r]
    for r in range(first, last):
        row, step = batches.order[start + r], np.float32(boost / batches.size) * notes[2, r]
        label = batches.labels[row]
        batches.doubts[row] = 1 - errors[r, label] / notes[0, r]
        for c in range(0, errors.shape[1], LANES):
            target = load(batches.targets, c) + if_less(absolute(lane_numbers(c - label)), 0.5, batches.certainty, 0.0)
            store(errors, (r, c), fma(load(errors, (r, c)), step / notes[0, r], target * -step))
    return mistakes


@inline
def _loss(notes: Array, first: int, last: int) -> float:
    sums = splat(0.0)
    for r in range(first, last, LANES):
        losses = log(maximum(1.0, load_first(notes, (0, r), last - r))) + load_first(notes, (1, r), last - r)
        # A total that is NaN must show, since that is how divergence is found.
        sums += fma(losses, load_first(notes, (2, r), last - r), load_first(notes, (0, r), last - r) * 0.0)
    loss: float = total(sums)
    return loss


@inline
def _back(shape: Shape, work: Buffers, first: int, last: int) -> None:
    """From activations back to stimuli."""
    for p in range(len(work.hidden)):
        for r in range(first, last):
            active = load(work.active, (r, p * LANES))
            slope = fma(active, 0.0 - active, active) if shape.sigmoid else active
            store(work.deltas, (p, r), load(work.deltas, (p, r)) * slope)


@inline
def _metric_share(shape: Shape, work: Buffers, task: int, first: int, last: int) -> None:
    """The rows' part of the metric's gradient: Σ w xxᵀ, for the gradient w of a row's squared length."""
    shares, columns = work.shares, shape.columns
    for r in range(first, last):
        sums = splat(0.0)
        for p in range(len(work.hidden)):
            sums = fma(load(work.deltas, (p, r)), load(work.hidden, (p, columns)), sums)
        work.notes[0, r] = total(sums)
    for i in range(shares.shape[1]):
        for column in range(0, columns, LANES):
            sums = splat(0.0)
            for r in range(first, last):
                value = load(work.inputs, (r, column))
                other = value if shape.metric == DIAGONAL else splat(work.inputs[r, i])
                sums = fma(value * work.notes[0, r], other, sums)
            store(shares, (task, i, column), if_less(lane_numbers(column), columns, sums, 0.0))


@inline
def _copy_across(source: Array, width: int, across: Array, panel: int, first: int, last: int) -> None:
    for column in range(0, width, LANES):
        for r in range(first, last):
            store(across, (panel + column // LANES, r), load(source, (r, column)))


@helper
def pass_rows(batches: Batches, shape: Shape, values: Parameters, work: Buffers, start: int, task: int) -> None:
    """One task's rows of the batch that begins at `start`."""
    size = min(batches.size, len(batches.order) - start)
    first = min(task * batches.task_rows, size)
    last = min(first + batches.task_rows, size)
    rows, panels, width = last - first, len(work.hidden), len(work.outputs)
    _gather(batches, shape, work, start, first, last)
    active, errors = below(matrix(work.active, 0), first), below(matrix(work.errors, 0), first)
    multiply(active, rows_of(work.inputs, first), matrix(work.hidden, 0), rows, shape.depth, panels)
    _activate(batches, shape, work.active, start, first, last)
    multiply(errors, rows_of(work.active, first), matrix(work.outputs, 0), rows, panels * LANES, width)
    work.tallies[task, 1] += _softmax(batches, values.shared, work, start, first, last)
    work.tallies[task, 0] += _loss(work.notes, first, last)
    outputs = below(matrix(values.units, 0), shape.depth)
    multiply(below(matrix(work.deltas, 0), first), rows_of(work.errors, first), outputs, rows, shape.classes, panels)
    _back(shape, work, first, last)
    _copy_across(work.inputs, shape.depth, work.across, 0, first, last)
    _copy_across(work.errors, shape.classes, work.across, len(work.across) - width, first, last)
    if shape.metric != NO_METRIC:  # Elliptical units take all of that gradient themselves.
        _metric_share(shape, work, task, first, last if shape.depth == shape.columns + 2 else first)
