"""A trained mixed network's scores, a block of rows at a time."""

from typing import Any, NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.mixed.cells import locate
from cbptool.kernels.mixed.lanes import BLOCK, divide
from cbptool.kernels.mixed.prototypes import activate, vote
from cbptool.kernels.simd import pool
from cbptool.kernels.simd.jit import helper, inline, kernel
from cbptool.kernels.simd.layout import LANES, buffers
from cbptool.kernels.simd.operations import fma, load, splat, store

RUN = 32
"""So many rules are worked out together, as one tree of splits."""


class Tables(NamedTuple):
    bias: Array
    columns: Array  # (columns, 5): first slot, slots, whether a category, place among the inputs, among the groups
    knots: Array
    slots: Array  # (slots + 1, 3 + scores): the place, the group, its row of the layer, and the curve
    runs: Array  # (runs + 1,): where the splits of each RUN rules begin
    splits: Array  # (splits, 3) uint32: the node of its run that it divides, its feature and its mask
    ramps: Array  # (splits, 2): where its ramp is 0, and the ramp's slope
    nodes: Array  # (rules,) uint32: the node of its run that is each rule
    effects: Array
    layer: Array
    votes: Array
    ordered: int
    grouped: int
    most_nodes: int


class _Space(NamedTuple):
    features: Array  # (2 * columns, BLOCK): each column's places, and then its groups
    members: Array  # (nodes, BLOCK): how far each row belongs to each node of a run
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
def _add_effects(nodes: Array, effects: Array, first: int, vectors: int, space: _Space) -> None:
    """Of one run, to one vector of rows, or to four at once so that no sum waits for its last step."""
    members, scores = space.members, space.scores
    for k in range(len(scores)):
        a = b = c = d = splat(0.0)
        for rule in range(len(nodes)):
            node, effect = nodes[np.uint64(rule)], effects[np.uint64(rule), np.uint64(k)]
            a = fma(load(members, (node, first)), effect, a)
            if vectors > 1:
                b = fma(load(members, (node, first + LANES)), effect, b)
                c = fma(load(members, (node, first + 2 * LANES)), effect, c)
                d = fma(load(members, (node, first + 3 * LANES)), effect, d)
        for i in range(vectors):
            store(scores, (k, first + i * LANES), load(scores, (k, first + i * LANES)) + a)
            a, b, c = b, c, d


@inline
def _apply_rules(rows: int, net: Tables, space: _Space) -> None:
    """A run of rules at a time, so that the members of its nodes stay in the nearest cache."""
    for run in range(len(net.runs) - 1):
        splits, ramps = net.splits[net.runs[run] : net.runs[run + 1]], net.ramps[net.runs[run] :]
        for split in range(len(splits)):
            condition = splits[split, 2], ramps[split, 0], ramps[split, 1]
            divide(space.features, (splits[split, 1], 0), condition, space.members, splits[split, 0], split, rows)
        nodes, effects = net.nodes[run * RUN : (run + 1) * RUN], net.effects[run * RUN :]
        for first in range(0, rows, 4 * LANES):
            _add_effects(nodes, effects, first, min(4, rows // LANES), space)


@helper
def _apply_to_block(net: Tables, space: _Space) -> None:
    """Compiled apart, so that its loops have the registers to themselves."""
    _apply_rules(BLOCK, net, space)


@kernel
def _scores(x: Array, tables: tuple[Any, ...], arrays: tuple[Array, ...], out: Array) -> None:
    net, space = Tables(*tables), _Space(*arrays)
    for first in range(0, len(x), BLOCK):
        count = min(BLOCK, len(x) - first)
        for i in range(count):
            space.members[0, i] = space.inputs[i, 2 * net.ordered] = 1
            for k in range(len(net.bias)):
                space.scores[k, i] = net.bias[k]
        for column in range(len(net.columns)):
            _read(x[first:], count, column, net, space)
        if count > LANES:
            _apply_to_block(net, space)
        else:
            _apply_rules(LANES, net, space)
        if net.layer.size:
            activate(space.inputs, space.groups, count, net.layer, 2 * net.ordered + 1, space.activations)
            vote(space.activations, count, net.votes, space.scores)
        for i in range(count):
            for k in range(len(net.bias)):
                out[first + i, k] = space.scores[k, i]


class Scorer:
    """Keeps the workspaces of its calls, since making one takes as long as scoring a row."""

    def __init__(self, net: Tables) -> None:
        self._net, self._plain, self._spare = net, tuple(net), list[tuple[Array, ...]]()
        self._cost = 400 * len(net.columns) + 8 * net.effects.size + net.layer.size

    def _workspace(self) -> tuple[Array, ...]:
        net = self._net
        planes = [(2 * len(net.columns), BLOCK), (net.most_nodes, BLOCK), (len(net.bias), BLOCK)]
        floats = buffers(*planes, (BLOCK, 2 * net.ordered + 1), (BLOCK, net.layer.shape[1]), (BLOCK,))
        return *floats, np.empty(BLOCK), np.empty(BLOCK, np.int32), np.empty((BLOCK, net.grouped), np.int32)

    def _fill(self, x: Array, out: Array) -> None:
        try:
            space = self._spare.pop()
        except IndexError:  # Asking first would be a race between threads.
            space = self._workspace()
        _scores(x, self._plain, space, out)
        self._spare.append(space)

    def __call__(self, x: Array) -> Array:
        """(rows, scores) for compact rows."""
        x, out = np.ascontiguousarray(x, np.float64), np.empty((len(x), len(self._net.bias)), np.float32)
        x = x if x.flags.carray else x.copy()
        pool.over_rows(lambda rows: self._fill(x[rows], out[rows]), len(x), self._cost)
        return out
