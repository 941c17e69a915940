"""A trained mixed network's scores, a block of rows at a time."""

from typing import NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.mixed.cells import locate
from cbptool.kernels.mixed.lanes import BLOCK, in_set, ramp
from cbptool.kernels.mixed.prototypes import activate, vote
from cbptool.kernels.simd import pool
from cbptool.kernels.simd.jit import inline, kernel
from cbptool.kernels.simd.layout import LANES, buffers
from cbptool.kernels.simd.operations import fma, load, store


class Tables(NamedTuple):
    bias: Array
    columns: Array  # (columns, 5): first slot, slots, whether a category, place among the inputs, among the groups
    knots: Array
    slots: Array  # (slots + 1, 3 + scores): the place, the group, its row of the layer, and the curve
    steps: Array  # (steps, 4) int32: the depth, the feature, the mask, and the rule that ends here or -1
    edges: Array  # (steps, 2): where a ramp is 0, and its slope
    effects: Array
    layer: Array
    votes: Array
    ordered: int
    grouped: int
    depth: int


class _Space(NamedTuple):
    features: Array  # (2 * columns, BLOCK): each column's places, and then its groups
    members: Array  # (depth + 1, BLOCK): of the conditions so far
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
def _apply_rules(count: int, net: Tables, space: _Space) -> None:
    """Rules that begin alike follow each other, so each step multiplies in one more condition."""
    for step in range(len(net.steps)):
        depth, feature, mask = np.uint64(net.steps[step, 0]), np.uint64(net.steps[step, 1]), net.steps[step, 2]
        zero, slope, rule = net.edges[step, 0], net.edges[step, 1], net.steps[step, 3]
        for row in range(0, count, LANES):
            value = load(space.features, (feature, row))
            member = load(space.members, (depth, row)) * (in_set(value, mask) if mask else ramp(value, zero, slope))
            store(space.members, (depth + np.uint64(1), row), member)
        for k in range(len(net.bias) if rule >= 0 else 0):
            effect = net.effects[np.uint64(rule), k]
            for row in range(0, count, LANES):
                member = load(space.members, (depth + np.uint64(1), row))
                store(space.scores, (k, row), fma(member, effect, load(space.scores, (k, row))))


@kernel
def _scores(x: Array, tables: tuple[Array, ...], arrays: tuple[Array, ...], out: Array) -> None:
    net, space = Tables(*tables), _Space(*arrays)
    for first in range(0, len(x), BLOCK):
        count = min(BLOCK, len(x) - first)
        for i in range(count):
            space.members[0, i] = space.inputs[i, 2 * net.ordered] = 1
            for k in range(len(net.bias)):
                space.scores[k, i] = net.bias[k]
        for column in range(len(net.columns)):
            _read(x[first:], count, column, net, space)
        _apply_rules(count, net, space)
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
        planes = [(2 * len(net.columns), BLOCK), (net.depth + 1, BLOCK), (len(net.bias), BLOCK)]
        floats = buffers(*planes, (block, 2 * net.ordered + 1), (block, net.layer.shape[1]), (BLOCK,))
        rest = np.empty(BLOCK), np.empty(BLOCK, np.int32), np.empty((block, net.grouped), np.int32)
        _scores(np.require(x[rows], np.float64, "CAW"), tuple(net), (*floats, *rest), out[rows])

    pool.over_rows(run, len(x), 400 * len(net.columns) + 8 * net.effects.size + net.layer.size)
    return out
