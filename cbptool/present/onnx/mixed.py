"""A mixed network's scores as a graph. Inside it the rows run along the last axis, which makes look-ups quick."""

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.mixed.lanes import GROUPS
from cbptool.mixed.network import MixedNetwork
from cbptool.present.onnx.graph import Graph

_RULES = 512  # Worked out at a time, so that many rows need little memory.


def _column(values: Array, kind: type = np.float64) -> Array:
    return np.asarray(values, kind)[:, None]


def _slots(g: Graph, x: str, network: MixedNetwork) -> tuple[str, str]:
    """Each cell's slot and its fraction of the way to the next, by a binary search in all columns at once."""
    first, last = _column(network.starts[:-1], np.int64), _column(network.starts[1:] - 2, np.int64)
    # Values and knots are halved, so that the difference of any two is finite.
    knots, gaps = network.knots.astype(np.float64) / 2, g("IsNaN", x)
    halves = g("Max", g("Min", g("Where", gaps, 0.0, g("Div", x, 2.0)), knots[last]), knots[first])
    slots = g("Expand", first, g("Shape", x))
    for power in reversed(range(int((last - first).max()).bit_length())):
        further = g("Min", g("Add", slots, 1 << power), last)
        slots = g("Where", g("LessOrEqual", g("Gather", knots, further), halves), further, slots)
    widths = np.diff(knots, append=knots[-1])
    widths[last] = 1
    fractions = g("Div", g("Sub", halves, g("Gather", knots, slots)), g("Gather", widths, slots))
    return g("Where", gaps, last + 1, slots), g("Where", gaps, 0.0, fractions)


def _interpolated(g: Graph, table: Array, slots: str, fractions: str) -> str:
    table = table.astype(np.float64)
    rises = np.diff(table, axis=0, append=table[-1:])
    return g("Add", g("Gather", table, slots), g("Mul", g("Gather", rises, slots), fractions))


def _rules(g: Graph, network: MixedNetwork, own: slice, places: str, groups: str) -> str:
    used, paths = np.unique(network.rules[own], return_inverse=True)
    masks, columns = network.condition_masks[used] * (used >= 0), network.condition_columns[used].astype(np.int64)
    zero, one = network.condition_edges[used].astype(np.float64).T
    # Each condition is a ramp plus a look-up, of which one is always 0. The filler -1 looks up a 1.
    slopes = ((masks == 0) & (used >= 0)) / (one - zero)
    values = g("Clip", g("Mul", g("Sub", g("Gather", places, columns), _column(zero)), _column(slopes)), 0.0, 1.0)
    table = (masks[:, None] >> np.arange(GROUPS) & 1).astype(bool) | (used < 0)[:, None]
    values = g("Add", values, g.cast(g("GatherElements", table, g("Gather", groups, columns), axis=1), np.float64))
    first, *others = (
        g("Gather", values, path) for path in paths.reshape(-1, network.rules.shape[1]).T.astype(np.int64)
    )
    for other in others:
        first = g("Mul", first, other)
    return g("MatMul", network.effects[own].T.astype(np.float64), first)


def _prototypes(g: Graph, network: MixedNetwork, places: str, groups: str) -> str:
    weights, centres = network.weights.astype(np.float64), network.centres
    squares = g("MatMul", weights, g("Mul", places, places))
    stimuli = g("Sub", g("MatMul", 2 * weights * centres, places), squares)
    stimuli = g("Add", stimuli, _column(network.extents - (weights * centres * centres).sum(1)))
    for column, costs in enumerate(np.split(network.costs.astype(np.float64), network.group_starts[1:-1], axis=1)):
        if costs.any():
            stimuli = g("Sub", stimuli, g("Gather", costs, g("Gather", groups, column), axis=1))
    return g("MatMul", network.votes.T.astype(np.float64), g("Exp", stimuli))


def scores(g: Graph, x: str, network: MixedNetwork) -> str:
    """From compact rows to the outputs, (rows, outputs) doubles."""
    slots, fractions = _slots(g, g("Transpose", x), network)
    places = _interpolated(g, network.places, slots, fractions)
    groups = g("Gather", network.groups.astype(np.int64), slots)
    curves = g("ReduceSum", _interpolated(g, network.curves, slots, g("Unsqueeze", fractions, [2])), [0], keepdims=0)
    total = g("Add", g("Transpose", curves), _column(network.bias))
    for first in range(0, len(network.rules), _RULES):
        total = g("Add", total, _rules(g, network, slice(first, first + _RULES), places, groups))
    if len(network.votes):
        total = g("Add", total, _prototypes(g, network, places, groups))
    return g("Mul", g("Transpose", total), network.as_outputs(np.ones(1)))
