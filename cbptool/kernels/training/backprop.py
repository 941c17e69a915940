"""Backpropagation over a run of batches, on all threads at once.

A step has phases: expand the units, pass the rows, update the units, update what they share.
Where a gradient is smaller than the rows behind it, it is first summed by halves of the batch, so
that little has to pass between the cores.
Sums are split by the shapes alone and added in order, so any number of threads gives the same bits.
"""

from typing import NamedTuple

from cbptool.arrays import Array
from cbptool.kernels.simd.jit import helper, inline, kernel, spliced
from cbptool.kernels.simd.layout import LANES
from cbptool.kernels.simd.maths import exp
from cbptool.kernels.simd.operations import load, maximum, minimum, splat, store
from cbptool.kernels.simd.product import below, matrix, multiply, rows_of
from cbptool.kernels.simd.team import finish, next_task
from cbptool.kernels.training.adam import Adam, update
from cbptool.kernels.training.rows import pass_rows
from cbptool.kernels.training.state import CHUNK, DIAGONAL, FULL, NO_METRIC, Batches, Buffers, Parameters, Shape
from cbptool.kernels.training.units import differentiate, expand, gather_gradient

ADAM, SUM, MEASURE = 0, 1, 2
"""What a step does with its gradient: descend, add it to `mean`, or not compute it at all."""

_METRIC, _EXPAND, _ROWS, _HALVES, _UNITS, _SHARED = range(6)


class Optimizer(NamedTuple):
    mode: int
    adam: Adam
    schedule: Array  # (steps,): the factor on all rates, with Adam's bias correction
    bounds: Array  # (2, columns): the least and the most that a centre may be; (2, 0) if it is free


class Workload(NamedTuple):
    batches: Batches
    shape: Shape
    values: Parameters
    grads: Parameters
    work: Buffers
    optimizer: Optimizer
    row_tasks: int
    unit_tasks: int


@inline
def _update(optimizer: Optimizer, values: Array, grads: Array, first: int, last: int, step: int) -> None:
    if optimizer.mode == SUM:
        for i in range(first, last):
            store(optimizer.adam.mean, i, load(optimizer.adam.mean, i) + load(grads, i))
    else:
        update(optimizer.adam, values, grads, first, last, optimizer.schedule[step])


@inline
def _confine(units: Array, bounds: Array, p: int) -> None:
    for i in range(bounds.shape[1]):
        store(units, (p, i), minimum(bounds[1, i], maximum(bounds[0, i], load(units, (p, i)))))


@helper
def _prepare_metric(shape: Shape, shared: Array, metric: Array) -> None:
    """m² from its logarithm, or M = LᵀL."""
    if shape.metric == DIAGONAL:
        for column in range(0, shape.columns, LANES):
            store(metric, (0, column), exp(load(shared, (1, column))))
    elif shape.metric == FULL:
        address, step, _, _ = rows_of(shared, 1)
        right, panels = below(matrix(shared, 0), 1), metric.shape[1] // LANES
        multiply(matrix(metric, 0), (address, 4, step, 0), right, shape.columns, shape.columns, panels)


@inline
def _shared_gradient(shape: Shape, shared: Array, grads: Array, work: Buffers, rows: int, keep: float) -> None:
    for c in range(0, work.errors.shape[1], LANES):
        sums = splat(0.0)
        for r in range(rows):
            sums += load(work.errors, (r, c))
        store(grads, (0, c), sums * keep)
    shares, columns = work.shares, shape.columns
    for i in range(shares.shape[1]):
        for column in range(0, columns, LANES):
            sums = splat(0.0)
            for part in range(len(shares)):
                sums += load(shares, (part, i, column))
            store(shares, (0, i, column), sums)
            store(grads, (1 + i, column), sums * load(work.metric, (0, column)))
    if shape.metric == FULL:
        for i in range(columns):
            for j in range(i + 1):
                shares[0, i, j] = shares[0, j, i] = shares[0, i, j] + shares[0, j, i]
        of_metric = (matrix(shares, 0)[0], 4 * LANES, matrix(shares, 0)[2])
        panels = shares.shape[2] // LANES
        multiply(below(matrix(grads, 0), 1), rows_of(shared, 1), of_metric, columns, columns, panels)


@inline
def _part(task: int, tasks: int, size: int) -> range:
    return range(task * size // tasks, (task + 1) * size // tasks)


@spliced
def _do(phase: int, task: int, step: int, workload: Workload) -> None:
    batches, shape, values, grads, work, optimizer, row_tasks, unit_tasks = workload
    start, (panels, stride, _) = step * batches.size, values.units.shape
    rows, own = min(batches.size, len(batches.order) - start), _part(task % unit_tasks, unit_tasks, panels)
    if phase == _ROWS:
        pass_rows(batches, shape, values, work, start, _part(task, row_tasks, len(work.tallies)))
    elif phase == _HALVES:
        half, middle = task // unit_tasks, min(rows, len(work.tallies) // 2 * CHUNK)
        gather_gradient(shape, work, work.halves[half * panels :], own, half * middle, rows if half else middle)
    elif phase in (_METRIC, _SHARED):
        if phase == _SHARED:
            _shared_gradient(shape, values.shared, grads.shared, work, rows, 1 - batches.dropout)
            _update(optimizer, values.flat, grads.flat, panels * stride, len(values.flat), step)
        _prepare_metric(shape, values.shared, work.metric)
    else:
        if phase == _UNITS and not len(work.halves):
            gather_gradient(shape, work, grads.units, own, 0, rows)
        for p in own:
            if phase == _UNITS:
                differentiate(shape, values, grads.units, work, p)
                _update(optimizer, values.flat, grads.flat, p * stride, (p + 1) * stride, step)
                _confine(values.units, optimizer.bounds, p)
            # Without a metric to wait for, a panel is expanded while it is still in the cache.
            if phase == _EXPAND or shape.metric == NO_METRIC:
                expand(shape, values, work, p)


@kernel
def descend(workload: Workload, board: Array, worker: int, workers: int) -> None:
    """One thread's part in a run of batches."""
    halves, measuring = 2 * workload.unit_tasks if len(workload.work.halves) else 0, workload.optimizer.mode == MEASURE
    tasks = (1, workload.unit_tasks, workload.row_tasks, halves, workload.unit_tasks, 1)
    again = _ROWS if measuring or workload.shape.metric == NO_METRIC else _EXPAND
    ticket = goal = 0
    for step in range(len(workload.optimizer.schedule)):
        for phase in range(again if step else _METRIC, (_ROWS if measuring else _SHARED) + 1):
            ticket, goal, done = ticket + 1, goal + tasks[phase], 0
            # Each thread starts on the same tasks every time, whose data its cache still has.
            home = worker * tasks[phase] // workers
            task, way = next_task(board, ticket, tasks[phase], home, home - 1, 1)
            while way:
                _do(phase, task, step, workload)
                done += 1
                task, way = next_task(board, ticket, tasks[phase], home, task, way)
            finish(board, done, goal)
