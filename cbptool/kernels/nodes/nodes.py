"""The nodes of an FSM network: a row's coordinates in a node's own frame, and its transfer function.

Vectors run across rows here, so a network of three nodes wastes no lanes.
"""

from typing import NamedTuple

import numpy as np

from cbptool.arrays import Array, by_group
from cbptool.kernels.simd import pool
from cbptool.kernels.simd.jit import helper, inline, kernel
from cbptool.kernels.simd.layout import LANES, buffer, floats
from cbptool.kernels.simd.maths import absolute, exp, log
from cbptool.kernels.simd.operations import (
    fma,
    if_less,
    load,
    load_first,
    maximum,
    reduce_max,
    reduce_min,
    reduce_sum,
    splat,
    store,
)
from cbptool.kernels.simd.product import matrix, multiply, rows_of
from cbptool.kernels.simd.vectors import Vector

GAUSSIAN, BIRADIAL, RECTANGULAR = 0, 1, 2
SLOPE = 4.0
"""A biradial node's slope s, in units of 1 / σ."""

NOTHING = -1e37
"""The score of a class without a node."""

_PANELS = 3
_BLOCK = _PANELS * LANES


class Frames(NamedTuple):
    """Where the nodes are and how they are turned, in float32. What a network lacks has length 0."""

    centres: Array  # (nodes, columns)
    turns: Array  # (nodes, columns - 1, 2): the cosine and sine of each angle
    axes: Array  # (nodes * columns, columns): full rotations, an axis a row


@inline
def _transpose(x: Array, rows: Array, block: Array) -> None:
    for r in range(_BLOCK):
        row = rows[min(r, len(rows) - 1)]
        for column in range(x.shape[1]):
            block[column, r] = x[row, column]


@helper
def _localise(block: Array, frames: Frames, node: int, gaps: Array, z: Array) -> None:
    """z = the rotated x - c. Equation (7) of Paper B turns one plane after another, in O(N)."""
    centres, turns, axes = frames
    columns = len(block)
    for at in range(0, _BLOCK, LANES):
        main = load(block, (0, at)) - centres[node, 0]
        out = gaps if len(axes) else z
        for i in range(1, columns):
            gap = load(block, (i, at)) - centres[node, i]
            if len(turns):
                cos, sin = turns[node, i - 1, 0], turns[node, i - 1, 1]
                main, gap = fma(main, cos, gap * sin), fma(main, -sin, gap * cos)
            store(out, (i, at), gap)
        store(out, (0, at), main)
    if len(axes):
        multiply(matrix(z, 0), rows_of(axes, node * columns), matrix(gaps, 0), columns, columns, _PANELS)


@inline
def _gaussian(z: Array, at: int, inverse: Array, node: int) -> Vector:
    """log exp(-Σ (z / σ)²)."""
    even = odd = splat(0.0)
    for i in range(len(z)):
        t = load(z, (i, at)) * inverse[node, i]
        even, odd = odd, fma(t, t, even)
    return 0.0 - (even + odd)


@inline
def _biradial(z: Array, at: int, inverse: Array, node: int) -> Vector:
    """log Π sigmoid(s(z + σ)) (1 - sigmoid(s(z - σ))); the small factors share one logarithm."""
    level, factors = splat(0.0), splat(1.0)
    for i in range(len(z)):
        t = absolute(load(z, (i, at))) * (SLOPE * inverse[node, i])
        level -= maximum(t - SLOPE, 0.0)
        factors *= (exp(-SLOPE - t) + 1.0) * (exp(0.0 - absolute(t - SLOPE)) + 1.0)
        if i % 32 == 31:
            level, factors = level - log(factors), splat(1.0)
    return level - log(factors)


@inline
def _rectangular(z: Array, at: int, inverse: Array, node: int) -> Vector:
    """From 0 to -1 inside the box, by depth; outside, lower still by how far the row sticks out."""
    squares = excess = splat(0.0)
    for i in range(len(z)):
        t = absolute(load(z, (i, at))) * inverse[node, i]
        squares, excess = fma(t, t, squares), excess + maximum(t - 1.0, 0.0)
    return squares * (-1 / len(z)) - if_less(0.0, excess, excess + 1.0, 0.0)


@kernel
def _score(
    x: Array,
    rows: Array,
    frames: Frames,
    nodes: tuple[Array, Array, Array, int],
    scratch: tuple[Array, ...],
    out: tuple[Array, Array],
) -> None:
    inverse, heights, owners, transfer = nodes
    block, gaps, z, best, winners = scratch
    for first in range(0, len(x), _BLOCK):
        _transpose(x, rows[first:], block)
        for label in range(len(best)):
            for at in range(0, _BLOCK, LANES):
                store(best, (label, at), NOTHING)
                store(winners, (label, at), -1.0)
        for node in range(len(owners)):
            _localise(block, frames, node, gaps, z)
            for at in range(0, min(_BLOCK, len(x) - first), LANES):
                if transfer == GAUSSIAN:
                    level = _gaussian(z, at, inverse, node)
                elif transfer == BIRADIAL:
                    level = _biradial(z, at, inverse, node)
                else:
                    level = _rectangular(z, at, inverse, node)
                level, place = maximum(level + heights[node], NOTHING / 10), (owners[node], at)
                store(winners, place, if_less(load(best, place), level, node, load(winners, place)))
                store(best, place, maximum(level, load(best, place)))
        for r in range(min(_BLOCK, len(x) - first)):
            for label in range(len(best)):
                out[0][first + r, label], out[1][first + r, label] = best[label, r], winners[label, r]


def scores(x: Array, frames: Frames, nodes: tuple[Array, Array, Array, int], classes: int) -> tuple[Array, Array]:
    """Each class's highest log-activation and the node that has it, both (rows, classes).

    `nodes` holds 1 / σ, the heights, the classes and the transfer function.
    """
    x, columns = floats(x), x.shape[1]
    levels, winners = np.empty((len(x), classes), np.float32), np.empty((len(x), classes), np.int32)

    def score(s: slice) -> None:
        scratch = tuple(buffer(size, _BLOCK) for size in (columns, columns, columns, classes, classes))
        _score(x[s], np.arange(s.stop - s.start), frames, nodes, scratch, (levels[s], winners[s]))

    pool.over_rows(score, len(x), 6 * frames.centres.size + frames.axes.size)
    return levels, winners


@kernel
def _spread(
    x: Array, order: Array, weights: Array, starts: Array, frames: Frames, scratch: tuple[Array, ...], out: Array
) -> None:
    block, gaps, z = scratch
    for node in range(len(starts) - 1):
        for first in range(starts[node], starts[node + 1], _BLOCK):
            size = min(_BLOCK, starts[node + 1] - first)
            _transpose(x, order[first : first + size], block)
            _localise(block, frames, node, gaps, z)
            for at in range(0, size, LANES):
                weight = load_first(weights, first + at, size - at)
                for i in range(len(z)):
                    value = load(z, (i, at))
                    out[0, node, i] += reduce_sum(value * value * weight)
                    out[1, node, i] = min(out[1, node, i], reduce_min(value))
                    out[2, node, i] = max(out[2, node, i], reduce_max(value))


def spreads(x: Array, rows: Array, nodes: Array, weights: Array, frames: Frames) -> Array:
    """Over the rows that are paired with each node: Σ w z², the least z and the greatest, (3, nodes, columns)."""
    order, starts = by_group(nodes, len(frames.centres))
    out = np.zeros((3, *frames.centres.shape))
    out[1], out[2] = np.inf, -np.inf
    scratch = tuple(buffer(x.shape[1], _BLOCK) for _ in range(3))
    _spread(floats(x), rows[order].astype(np.int64), floats(weights[order]), starts, frames, scratch, out)
    return out
