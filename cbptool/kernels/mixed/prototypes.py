"""Elliptical units on places and groups: the forward pass, backpropagation and Adam.

Vectors run across the units. A unit's stimulus is a product with [z, z², 1] for the places z, plus
one looked-up row for each group. `layer` holds those rows in that order.
"""

from typing import NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.mixed.losses import differentiate
from cbptool.kernels.simd.jit import helper, inline, kernel, spliced
from cbptool.kernels.simd.layout import LANES, buffers, padded
from cbptool.kernels.simd.maths import exp
from cbptool.kernels.simd.operations import (
    fma,
    if_less,
    load,
    load_first,
    maximum,
    minimum,
    prefetch,
    reduce_sum,
    splat,
    sqrt,
    store,
    store_first,
    uniform,
)
from cbptool.kernels.simd.product import columns_of, matrix, multiply, rows_of

_BETAS = 0.9, 0.99


class Data(NamedTuple):
    places: Array  # (rows, ordered)
    groups: Array  # (rows, grouped): rows of the layer
    offsets: Array  # (scores, rows): what the units add to
    y: Array
    weights: Array
    owners: Array  # (groups,): each group's feature


class Layout(NamedTuple):
    """Where each kind of parameter begins among the rows of (rows, units). The centres come first."""

    scales: int
    extents: int
    costs: int
    gains: int
    votes: int
    metric: int  # One number for each feature, and then for each score, running on from row to row.
    biases: int
    end: int


class Pace(NamedTuple):
    first_rate: float
    last_rate: float
    dropout: float
    averaging: float


class Space(NamedTuple):
    layer: Array
    layer_slopes: Array
    inputs: Array  # (batch, 2 * ordered + 1)
    activations: Array  # (batch, units)
    deltas: Array  # (batch, units)
    scores: Array  # (scores, batch)
    slopes: Array  # (2, scores, batch)
    y: Array
    weights: Array
    gradient: Array
    groups: Array  # (batch, grouped)


def workspace(layout: Layout, units: int, batch: int, grouped: int) -> Space:
    layer, scores, active = (layout.gains, units), layout.metric - layout.votes, (batch, units)
    shapes = [layer, layer, (batch, padded(layout.costs)), active, active, (scores, batch), (2, scores, batch)]
    return Space._make(
        [*buffers(*shapes, (batch,), (batch,), (layout.end, units)), np.zeros((batch, grouped), np.int32)]
    )


@helper
def activate(inputs: Array, groups: Array, rows: int, layer: Array, depth: int, activations: Array) -> None:
    units = layer.shape[1]
    multiply(matrix(activations, 0), rows_of(inputs, 0), matrix(layer, 0), rows, depth, units // LANES)
    for row in range(rows):
        for unit in range(0, units, LANES):
            stimulus = load(activations, (row, unit))
            for feature in range(groups.shape[1]):
                stimulus += load(layer, (groups[np.uint64(row), np.uint64(feature)], unit))
            store(activations, (row, unit), exp(stimulus))


@helper
def vote(activations: Array, rows: int, votes: Array, scores: Array) -> None:
    """Add the units' votes (scores, units) to the scores."""
    for row in range(rows):
        for k in range(len(scores)):
            total = splat(0.0)
            for unit in range(0, votes.shape[1], LANES):
                total = fma(load(activations, (row, unit)), load(votes, (k, unit)), total)
            scores[k, row] += reduce_sum(total)


@inline
def _at(array: Array, row: int, number: int) -> tuple[int, int]:
    """The index of an entry among those that run on from this row."""
    return (row, number) if number < array.shape[1] else (row + number // array.shape[1], number % array.shape[1])


@spliced
def _make_layer(values: Array, at: Layout, owners: Array, layer: Array) -> None:
    units = values.shape[1]
    for unit in range(0, units, LANES):
        constant, gain = load(values, (at.extents, unit)), load(values, (at.gains, unit))
        for j in range(at.scales):
            weight = exp(load(values, (at.scales + j, unit)) + gain + values[_at(values, at.metric, j)])
            centre = load(values, (j, unit))
            store(layer, (j, unit), 2.0 * weight * centre)
            store(layer, (at.scales + j, unit), 0.0 - weight)
            constant -= weight * centre * centre
        store(layer, (at.extents, unit), constant)
    for group in range(len(owners)):
        factor = 0.0 - exp(splat(values[_at(values, at.metric, owners[group])]))
        for unit in range(0, units, LANES):
            store(layer, (at.costs + group, unit), factor * load(values, (at.costs + group, unit)))


@spliced
def _gather(data: Data, picks: Array, values: Array, at: Layout, space: Space) -> None:
    ordered = at.scales
    for i in range(len(space.y)):
        row = picks[min(i, len(picks) - 1)]
        prefetch(data.places, (picks[min(i + 8, len(picks) - 1)], 0))
        for j in range(0, ordered, LANES):
            z = load_first(data.places, (row, j), ordered - j)
            store_first(space.inputs, (i, j), z, ordered - j)
            store_first(space.inputs, (i, ordered + j), z * z, ordered - j)
        space.inputs[i, at.extents] = 1
        for j in range(data.groups.shape[1]):
            space.groups[i, j] = data.groups[row, j]
        for k in range(len(space.scores)):
            space.scores[k, i] = data.offsets[k, row]
        space.y[i], space.weights[i] = data.y[row], data.weights[row] / len(space.y) * (i < len(picks))
    for k in range(len(space.scores)):
        for i in range(0, len(space.y), LANES):
            store(space.scores, (k, i), load(space.scores, (k, i)) + values[_at(values, at.biases, k)])


@spliced
def _backward(values: Array, at: Layout, space: Space) -> None:
    """The downhill gradient of the votes, the biases and the layer."""
    batch, units = space.activations.shape
    errors, scores, panels = space.slopes[0], len(space.scores), units // LANES
    votes, layer = matrix(values[at.votes :], 0), space.layer_slopes
    multiply(
        matrix(space.gradient[at.votes :], 0), rows_of(errors, 0), matrix(space.activations, 0), scores, batch, panels
    )
    multiply(matrix(space.deltas, 0), columns_of(errors), votes, batch, scores, panels)
    for k in range(scores):
        total = splat(0.0)
        for row in range(0, batch, LANES):
            total += load(errors, (k, row))
        space.gradient[_at(values, at.biases, k)] = reduce_sum(total)
    for group in range(at.costs, at.gains):
        for unit in range(0, units, LANES):
            store(layer, (group, unit), 0.0)
    for row in range(batch):
        for unit in range(0, units, LANES):
            delta = load(space.deltas, (row, unit)) * load(space.activations, (row, unit))
            store(space.deltas, (row, unit), delta)
            for feature in range(space.groups.shape[1]):
                group = space.groups[np.uint64(row), np.uint64(feature)]
                store(layer, (group, unit), load(layer, (group, unit)) + delta)
    multiply(matrix(layer, 0), columns_of(space.inputs), matrix(space.deltas, 0), at.costs, batch, panels)


@spliced
def _chain(values: Array, at: Layout, owners: Array, space: Space) -> None:
    """From the layer's gradient to that of the centres, scales, costs, gains and metric."""
    layer, slopes, gradient, units = space.layer, space.layer_slopes, space.gradient, values.shape[1]
    for unit in range(0, units, LANES):
        store(gradient, (at.extents, unit), load(slopes, (at.extents, unit)))
        store(gradient, (at.gains, unit), 0.0)
    for j in range(at.scales):
        total = splat(0.0)
        for unit in range(0, units, LANES):
            weight, centre = 0.0 - load(layer, (at.scales + j, unit)), load(values, (j, unit))
            linear, moved = load(slopes, (j, unit)), centre * load(slopes, (at.extents, unit))
            scale = weight * (centre * (2.0 * linear - moved) - load(slopes, (at.scales + j, unit)))
            store(gradient, (j, unit), 2.0 * weight * (linear - moved))
            store(gradient, (at.scales + j, unit), scale)
            store(gradient, (at.gains, unit), load(gradient, (at.gains, unit)) + scale)
            total += scale
        gradient[_at(values, at.metric, j)] = reduce_sum(total)
    for group in range(len(owners)):
        gradient[_at(values, at.metric, owners[group])] = 0
    for group in range(len(owners)):
        total, factor = splat(0.0), 0.0 - exp(splat(values[_at(values, at.metric, owners[group])]))
        for unit in range(0, units, LANES):
            slope = load(slopes, (at.costs + group, unit))
            store(gradient, (at.costs + group, unit), factor * slope)
            total = fma(slope, load(layer, (at.costs + group, unit)), total)
        gradient[_at(values, at.metric, owners[group])] += reduce_sum(total)


@spliced
def _adam(state: Array, gradient: Array, rates: Array, rate: float, step: int, averaging: float) -> None:
    """`state` is the values, two moments and the running average. `rates` has each row's rate, decay and limits."""
    rate *= np.sqrt(1 - _BETAS[1] ** float(step)) / (1 - _BETAS[0] ** float(step))
    for row in range(len(gradient)):
        low, high = rates[row, 2], rates[row, 3]
        for unit in range(0, gradient.shape[1], LANES):
            value = load(state, (0, row, unit))
            slope = load(gradient, (row, unit)) - value * rates[row, 1] + 1e-15  # Keeps clear of denormals.
            mean = fma(load(state, (1, row, unit)) - slope, _BETAS[0], slope)
            square = fma(load(state, (2, row, unit)) - slope * slope, _BETAS[1], slope * slope)
            value = minimum(maximum(value + mean * (rate * rates[row, 0]) / (sqrt(square) + 1e-8), low), high)
            average = load(state, (3, row, unit))
            store(state, (0, row, unit), value)
            store(state, (1, row, unit), mean)
            store(state, (2, row, unit), square)
            store(state, (3, row, unit), fma(value - average, max(averaging, 1 / step), average))


@kernel
def run(
    rows: tuple[Array, ...],
    picks: Array,
    state: Array,
    layout: tuple[int, ...],
    rates: Array,
    pacing: tuple[float, ...],
    counters: tuple[int, int, int],
    arrays: tuple[Array, ...],
    out: Array,
) -> None:
    """Train on these rows in batches; or, if `out` (scores, picks) has room, fill it by the running average.

    The counters are the loss, the steps so far, and a seed.
    """
    data, at, pace, space = Data(*rows), Layout(*layout), Pace(*pacing), Space(*arrays)
    loss, step, seed = counters
    learning, batch = out.size == 0, len(space.y)
    values = state[0 if learning else 3]
    for first in range(0, len(picks), batch):
        step, seed = step + 1, seed + 1_000_003
        if learning or not first:
            _make_layer(values, at, data.owners, space.layer)
        _gather(data, picks[first:], values, at, space)
        activate(space.inputs, space.groups, batch, space.layer, at.costs, space.activations)
        if learning and pace.dropout:
            for i in range(0, space.activations.size, LANES):
                kept = if_less(uniform(i // LANES - seed), 2 * pace.dropout - 1, 0.0, 1 / (1 - pace.dropout))
                store(space.activations, (0, i), load(space.activations, (0, i)) * kept)
        vote(space.activations, batch, values[at.votes :], space.scores)
        if learning:
            differentiate(loss, space.scores, space.y, space.weights, space.slopes, False)
            _backward(values, at, space)
            _chain(values, at, data.owners, space)
            rate = pace.first_rate + (pace.last_rate - pace.first_rate) * first / len(picks)
            _adam(state, space.gradient, rates, rate, step, pace.averaging)
        else:
            for k in range(len(out)):
                for i in range(min(batch, len(picks) - first)):
                    out[k, first + i] = space.scores[k, i]
