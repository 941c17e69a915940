"""A trained mixed network's scores, a block of rows at a time."""

from typing import Any, NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.mixed.cells import locate
from cbptool.kernels.mixed.lanes import BLOCK, in_set, ramp
from cbptool.kernels.mixed.prototypes import activate, vote
from cbptool.kernels.simd import pool
from cbptool.kernels.simd.jit import helper, inline, kernel
from cbptool.kernels.simd.layout import LANES, buffers
from cbptool.kernels.simd.operations import fma, load, splat, store
from cbptool.kernels.simd.vectors import Vector

RULE_ROWS = 4 * LANES
_B, _C, _D = (np.uint64(vectors * LANES) for vectors in (1, 2, 3))


class Tables(NamedTuple):
    bias: Array
    columns: Array  # (columns, 5): first slot, slots, whether a category, place among the inputs, among the groups
    knots: Array
    slots: Array  # (slots + 1, 3 + scores): the place, the group, its row of the layer, and the curve
    steps: Array  # (steps, 4) int32: where its members and its feature begin, its mask, and its rule or -1
    factors: Array  # (steps, 3): where its ramp is 0, the ramp's slope, and its effect on the first score
    effects: Array
    layer: Array
    votes: Array
    ordered: int
    grouped: int
    depth: int


class _Space(NamedTuple):
    features: Array  # (2 * columns, BLOCK): each column's places, and then its groups
    members: Array  # (depth + 1, RULE_ROWS): of the conditions so far
    scores: Array  # (scores, BLOCK)
    inputs: Array
    activations: Array
    parts: Array
    values: Array
    slots: Array
    groups: Array


@inline
def _read(x: Array, count: int, column: int, net: Tables, space: _Space) -> None:
    """One column's places and groups, and its curve."""
    first, size = net.columns[column, 0], net.columns[column, 1] - 1
    if net.columns[column, 2]:
        for i in range(count):
            level = x[i, column]
            space.slots[i], space.parts[i] = first + (int(level) if 0 <= level < size else size), 0
    else:
        for i in range(count):
            space.values[i] = x[i, column]
        locate(space.values, count, net.knots, first, size, space.slots, space.parts)
    place, group = net.columns[column, 3], net.columns[column, 4]
    for i in range(count):
        slot, part = np.uint32(space.slots[i]), space.parts[i]
        z = net.slots[slot, 0] + part * (net.slots[slot + np.uint32(1), 0] - net.slots[slot, 0])
        space.features[np.uint64(2 * column), i], space.features[np.uint64(2 * column + 1), i] = z, net.slots[slot, 1]
        if place >= 0:
            space.inputs[i, place], space.inputs[i, np.uint64(net.ordered + place)] = z, z * z
        if group >= 0:
            space.groups[i, group] = net.slots[slot, 2]
    for k in range(len(net.bias)):
        for i in range(count):
            slot = np.uint32(space.slots[i])
            low, high = net.slots[slot, 3 + k], net.slots[slot + np.uint32(1), 3 + k]
            space.scores[k, i] += low + space.parts[i] * (high - low)


@inline
def _extend(members: Array, at: np.uint64, met: Vector, effect: float, total: Vector) -> Vector:
    member = load(members, (0, at)) * met
    store(members, (1, at), member)
    return fma(member, effect, total)


@helper
def _apply_rules(first: int, steps: Array, factors: Array, effects: Array, space: _Space) -> None:
    """To four vectors of rows, one after another, so that their first scores can stay in registers.

    Rules that begin alike follow each other, so each step multiplies in one more condition.
    """
    cells, members, scores = space.features, space.members, space.scores
    a = b = c = d = splat(0.0)
    for step in range(len(steps)):
        at, source, mask = np.uint64(steps[step, 0]), np.uint64(steps[step, 1] + first), steps[step, 2]
        zero, slope, effect = factors[step, 0], factors[step, 1], factors[step, 2]
        if mask:
            a = _extend(members, at, in_set(load(cells, (0, source)), mask), effect, a)
            b = _extend(members, at + _B, in_set(load(cells, (0, source + _B)), mask), effect, b)
            c = _extend(members, at + _C, in_set(load(cells, (0, source + _C)), mask), effect, c)
            d = _extend(members, at + _D, in_set(load(cells, (0, source + _D)), mask), effect, d)
        else:
            a = _extend(members, at, ramp(load(cells, (0, source)), zero, slope), effect, a)
            b = _extend(members, at + _B, ramp(load(cells, (0, source + _B)), zero, slope), effect, b)
            c = _extend(members, at + _C, ramp(load(cells, (0, source + _C)), zero, slope), effect, c)
            d = _extend(members, at + _D, ramp(load(cells, (0, source + _D)), zero, slope), effect, d)
        if len(scores) > 1 and steps[step, 3] >= 0:
            for k in range(1, len(scores)):
                effect = effects[np.uint64(steps[step, 3]), k]
                for row in range(0, RULE_ROWS, LANES):
                    member = load(members, (1, steps[step, 0] + row))
                    store(scores, (k, first + row), fma(member, effect, load(scores, (k, first + row))))
    for i, total in enumerate((a, b, c, d)):
        store(scores, (0, first + i * LANES), load(scores, (0, first + i * LANES)) + total)


@kernel
def _scores(x: Array, tables: tuple[Any, ...], arrays: tuple[Array, ...], out: Array) -> None:
    net, space = Tables(*tables), _Space(*arrays)
    for first in range(0, len(x), BLOCK):
        count = min(BLOCK, len(x) - first)
        for i in range(count):
            space.members[0, i % RULE_ROWS] = space.inputs[i, 2 * net.ordered] = 1
            for k in range(len(net.bias)):
                space.scores[k, i] = net.bias[k]
        for column in range(len(net.columns)):
            _read(x[first:], count, column, net, space)
        for row in range(0, count, RULE_ROWS):
            _apply_rules(row, net.steps, net.factors, net.effects, space)
        if net.layer.size:
            activate(space.inputs, space.groups, count, net.layer, 2 * net.ordered + 1, space.activations)
            vote(space.activations, count, net.votes, space.scores)
        for i in range(count):
            for k in range(len(net.bias)):
                out[first + i, k] = space.scores[k, i]


def scores(x: Array, net: Tables) -> Array:
    """(rows, scores) for compact rows."""
    out = np.empty((len(x), len(net.bias)), np.float32)

    def run(rows: slice) -> None:
        block = min(BLOCK, len(x))
        planes = [(2 * len(net.columns), BLOCK), (net.depth + 1, RULE_ROWS), (len(net.bias), BLOCK)]
        floats = buffers(*planes, (block, 2 * net.ordered + 1), (block, net.layer.shape[1]), (BLOCK,))
        rest = np.empty(BLOCK), np.empty(BLOCK, np.int32), np.empty((block, net.grouped), np.int32)
        _scores(np.require(x[rows], np.float64, ["C", "A", "W"]), tuple(net), (*floats, *rest), out[rows])

    pool.over_rows(run, len(x), 400 * len(net.columns) + 8 * net.effects.size + net.layer.size)
    return out
