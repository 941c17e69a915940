"""The phase of a training step that is split by rows: forward to the loss, and back to the stimuli."""

from cbptool.arrays import Array
from cbptool.kernels.simd.jit import helper, inline
from cbptool.kernels.simd.layout import LANES
from cbptool.kernels.simd.maths import fetch_row
from cbptool.kernels.simd.operations import (
    fma,
    if_less,
    lane_numbers,
    load,
    load_first,
    pair,
    prefetch,
    reduce_sum,
    splat,
    store,
    uniform,
)
from cbptool.kernels.simd.product import below, matrix, multiply, rows_of
from cbptool.kernels.simd.rounding import round_row
from cbptool.kernels.training.forward import activate, lengthen, multiply_hidden, unround
from cbptool.kernels.training.losses import cross_entropy, squared_error, summed_loss
from cbptool.kernels.training.state import (
    CHUNK,
    DIAGONAL,
    FULL,
    NO_METRIC,
    PULL,
    ROW_LENGTH,
    SQUARED,
    STEP,
    Batches,
    Buffers,
    Parameters,
    Shape,
)


@inline
def _gather(batches: Batches, shape: Shape, work: Buffers, start: int, first: int, last: int) -> None:
    """Copy rows into the batch, with noise."""
    x, inputs, columns = batches.x, work.inputs, shape.columns
    for r in range(first, last):
        row, counter = batches.order[start + r], batches.key + (start + r) * (columns // LANES + 1)
        for column in range(0, columns, LANES):
            value = load_first(x, (row, column), columns - column)
            if batches.noise:
                reach = if_less(lane_numbers(column), columns, batches.noise, 0.0)
                value = fma(uniform(counter + column // LANES), reach, value)
            store(inputs, (r, column), value)


@inline
def _lengthen(shape: Shape, work: Buffers, first: int, last: int) -> None:
    """Complete the inputs with their squared lengths under the metric, and round them."""
    inputs, columns = work.inputs, shape.columns
    if shape.metric == FULL:
        out, panels = below(matrix(work.mapped, 0), first), work.mapped.shape[1] // LANES
        multiply(out, rows_of(inputs, first), matrix(work.metric, 0), last - first, columns, panels)
    for r in range(first, last):
        sums = plain = splat(0.0)
        for column in range(0, columns, LANES):
            value = load(inputs, (r, column))
            plain = fma(value, value, plain)
            if shape.metric == FULL:
                sums = fma(value, load(work.mapped, (r, column)), sums)
            else:
                sums = fma(value * value, load(work.metric, (0, column)), sums)
        squared = reduce_sum(sums)
        if shape.rounded:
            work.notes[SQUARED, r] = squared
            work.notes[STEP, r] = round_row(inputs, r, columns, reduce_sum(plain), ROW_LENGTH, work.shorts, r)
        lengthen(inputs, r, columns, shape.depth, squared)


@inline
def _activate(batches: Batches, shape: Shape, work: Buffers, start: int, first: int, last: int) -> None:
    threshold, active, panels = 2 * batches.dropout - 1, work.active, len(work.hidden)
    for r in range(first, last):
        if start + r + batches.size < len(batches.order):
            coming = batches.order[start + r + batches.size]
            fetch_row(batches.x, coming)
            prefetch(batches.y, coming)
            prefetch(batches.weights, coming)
            prefetch(batches.residuals, coming)
        counter = -1 - batches.key - (start + r) * panels
        step, squared = work.notes[STEP, r], work.notes[SQUARED, r]
        for p in range(panels):
            value = load(active, (r, p * LANES))
            if shape.rounded:
                value = unround(value, step, squared, work.pairs, work.hidden, p)
            value = activate(value, shape.sigmoid)
            if batches.dropout > 0:
                value = if_less(uniform(counter - p), threshold, 0.0, value)
            store(active, (r, p * LANES), value)


@inline
def _back(shape: Shape, work: Buffers, first: int, last: int) -> None:
    """From activations back to stimuli."""
    for p in range(len(work.hidden)):
        for r in range(first, last):
            active = load(work.active, (r, p * LANES))
            slope = fma(active, 0.0 - active, active) if shape.sigmoid else active
            store(work.deltas, (p, r), load(work.deltas, (p, r)) * slope)


@inline
def _metric_share(shape: Shape, work: Buffers, chunk: int, first: int, last: int) -> None:
    """The rows' part of the metric's gradient: Σ w xxᵀ, for the gradient w of a row's squared length."""
    shares, columns = work.shares, shape.columns
    for r in range(first, last):
        sums = splat(0.0)
        for p in range(len(work.hidden)):
            sums = fma(load(work.deltas, (p, r)), load(work.hidden, (p, columns)), sums)
        work.notes[PULL, r] = reduce_sum(sums)
    for i in range(shares.shape[1]):
        for column in range(0, columns, LANES):
            sums = splat(0.0)
            for r in range(first, last):
                value = load(work.inputs, (r, column))
                other = value if shape.metric == DIAGONAL else splat(work.inputs[r, i])
                sums = fma(value * work.notes[PULL, r], other, sums)
            store(shares, (chunk, i, column), if_less(lane_numbers(column), columns, sums, 0.0))


@inline
def _copy_across(source: Array, width: int, across: Array, panel: int, first: int, last: int) -> None:
    for column in range(0, width, LANES):
        for r in range(first, last):
            store(across, (panel + column // LANES, r), load(source, (r, column)))


@inline
def _pair_across(shape: Shape, work: Buffers, first: int, last: int) -> None:
    """The rounded inputs again, with two rows in each lane. Past the last row, the other operand is 0."""
    for r in range(first, last, 2):
        low, high = splat(1 / work.notes[STEP, r]), splat(1 / work.notes[STEP, r + 1])
        for column in range(0, shape.columns, LANES):
            both = pair(load(work.inputs, (r, column)) * low, load(work.inputs, (r + 1, column)) * high)
            store(work.across, (column // LANES, r // 2), both)


@helper
def pass_rows(batches: Batches, shape: Shape, values: Parameters, work: Buffers, start: int, chunks: range) -> None:
    """Some chunks of the batch that begins at `start`."""
    size = min(batches.size, len(batches.order) - start)
    first, last = min(chunks.start * CHUNK, size), min(chunks.stop * CHUNK, size)
    rows, panels, width = last - first, len(work.hidden), len(work.outputs)
    _gather(batches, shape, work, start, first, last)
    _lengthen(shape, work, first, last)
    multiply_hidden(work.inputs, work.shorts, range(first, last), work.hidden, work.pairs, work.active)
    _activate(batches, shape, work, start, first, last)
    errors, outputs = below(matrix(work.errors, 0), first), below(matrix(values.units, 0), shape.depth)
    multiply(errors, rows_of(work.active, first), matrix(work.outputs, 0), rows, panels * LANES, width)
    if shape.number:
        squared_error(batches, values.shared, work, start, first, last)
    else:
        work.tallies[chunks.start, 1] += cross_entropy(batches, values.shared, work, start, first, last)
    multiply(below(matrix(work.deltas, 0), first), rows_of(work.errors, first), outputs, rows, shape.classes, panels)
    _back(shape, work, first, last)
    if shape.rounded:
        _pair_across(shape, work, first, last)
    else:
        _copy_across(work.inputs, shape.depth, work.across, 0, first, last)
    _copy_across(work.errors, shape.classes, work.across, len(work.across) - width, first, last)
    for chunk in chunks:
        top, bottom = min(chunk * CHUNK, size), min(chunk * CHUNK + CHUNK, size)
        work.tallies[chunk, 0] += summed_loss(work.notes, top, bottom)
        if shape.metric != NO_METRIC:  # Elliptical units take all of that gradient themselves.
            _metric_share(shape, work, chunk, top, bottom if shape.depth == shape.columns + 2 else top)
