"""The losses of a training step. Each turns a row's outputs into the gradient of its loss, in place.

A row's loss is log(TOTAL) + REST of its notes, so that the logarithms are taken a vector at a time.
"""

import math

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.simd.jit import inline
from cbptool.kernels.simd.layout import LANES
from cbptool.kernels.simd.maths import absolute, exp, log
from cbptool.kernels.simd.operations import (
    fma,
    if_less,
    lane_numbers,
    load,
    load_first,
    maximum,
    reduce_max,
    reduce_sum,
    splat,
    store,
)
from cbptool.kernels.training.state import REST, TOTAL, WEIGHT, Batches, Buffers


@inline
def _softmax(batches: Batches, biases: Array, work: Buffers, start: int, first: int, last: int) -> int:
    """Replace outputs by their exponentials, note what the loss needs, and count the mistakes.

    Each pass goes through all rows, so that the processor overlaps their long chains of results.
    """
    errors, notes, boost, mistakes = work.errors, work.notes, 1 / (1 - batches.dropout), 0
    for r in range(first, last):
        highs, expected = splat(-math.inf), splat(0.0)
        for c in range(0, errors.shape[1], LANES):
            score = fma(load(errors, (r, c)), boost, load(biases, (0, c)))
            store(errors, (r, c), score)
            highs, expected = maximum(highs, score), fma(score, load(batches.targets, c), expected)
        notes[TOTAL, r], notes[REST, r] = reduce_max(highs), reduce_sum(expected) if batches.certainty < 1 else 0
    for r in range(first, last):
        row, peak, sums = batches.order[start + r], notes[TOTAL, r], splat(0.0)
        own = errors[r, int(batches.y[row])]
        mistakes += own < peak
        for c in range(0, errors.shape[1], LANES):
            power = exp(load(errors, (r, c)) - peak)
            store(errors, (r, c), power)
            sums += power
        notes[TOTAL, r], notes[WEIGHT, r] = reduce_sum(sums), batches.weights[row]
        notes[REST, r] = peak - batches.certainty * own - notes[REST, r]
    return mistakes


@inline
def _differentiate(batches: Batches, work: Buffers, start: int, first: int, last: int) -> None:
    """From those exponentials to the gradient of the cross-entropy."""
    errors, notes, boost = work.errors, work.notes, 1 / (1 - batches.dropout)
    for r in range(first, last):
        row, step = batches.order[start + r], np.float32(boost / batches.size) * notes[WEIGHT, r]
        label = int(batches.y[row])
        batches.residuals[row] = abs(batches.certainty + batches.targets[label] - errors[r, label] / notes[TOTAL, r])
        for c in range(0, errors.shape[1], LANES):
            target = load(batches.targets, c) + if_less(absolute(lane_numbers(c - label)), 0.5, batches.certainty, 0.0)
            store(errors, (r, c), fma(load(errors, (r, c)), step / notes[TOTAL, r], target * -step))


@inline
def cross_entropy(batches: Batches, biases: Array, work: Buffers, start: int, first: int, last: int) -> int:
    """Of the softmax of the outputs. Returns the mistakes."""
    mistakes = _softmax(batches, biases, work, start, first, last)
    _differentiate(batches, work, start, first, last)
    return mistakes


@inline
def squared_error(batches: Batches, biases: Array, work: Buffers, start: int, first: int, last: int) -> None:
    """Half the squared difference between the one output and the row's number."""
    errors, notes, boost = work.errors, work.notes, np.float32(1 / (1 - batches.dropout))
    for r in range(first, last):
        row = batches.order[start + r]
        gap, weight = errors[r, 0] * boost + biases[0, 0] - batches.y[row], batches.weights[row]
        notes[TOTAL, r], notes[REST, r], notes[WEIGHT, r] = 1, gap * gap / 2, weight
        batches.residuals[row] = abs(gap)
        store(errors, (r, 0), if_less(lane_numbers(0), 0.5, gap * weight * boost / batches.size, 0.0))


@inline
def summed_loss(notes: Array, first: int, last: int) -> float:
    sums = splat(0.0)
    for r in range(first, last, LANES):
        losses = log(maximum(1.0, load_first(notes, (TOTAL, r), last - r))) + load_first(notes, (REST, r), last - r)
        # A total that is NaN must show, since that is how divergence is found.
        sums += fma(losses, load_first(notes, (WEIGHT, r), last - r), load_first(notes, (TOTAL, r), last - r) * 0.0)
    loss: float = reduce_sum(sums)
    return loss
