"""A mixed network part by part: what each adds to rows' scores, and what it says in the data's own units."""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.mixed.cells import positions

if TYPE_CHECKING:
    from cbptool.mixed.network import MixedNetwork


class Cells(NamedTuple):
    """Where each cell lies among the network's slots; both are (rows, columns)."""

    slots: Array
    fractions: Array  # Of the way to the next slot.

    def of(self, table: Array) -> Array:
        """A table of slots, such as the curves or the places, read off at every cell."""
        low, high = table[self.slots], table[self.slots + (self.fractions > 0)]
        return np.asarray(low + ((high - low).T * self.fractions.T).T)


def cells_of(network: "MixedNetwork", x: Array) -> Cells:
    slots, fractions = np.empty(x.shape, np.intp), np.zeros(x.shape)
    for column, levels in enumerate(network.levels):
        own = x[:, column]
        if levels:
            slots[:, column] = np.where((own >= 0) & (own < levels), own, levels)
        else:
            slots[:, column], fractions[:, column] = positions(own, network.knots[network.slots_of(column)][:-1])
    return Cells(slots + network.starts[:-1], fractions)


def condition_values(network: "MixedNetwork", conditions: Array, places: Array, groups: Array) -> Array:
    """How far conditions hold, from 0 to 1, at places and groups of their own columns. All three broadcast."""
    masks, edges = network.condition_masks[conditions], network.condition_edges[conditions].astype(np.float64)
    ramps = np.clip((places - edges[..., 0]) / (edges[..., 1] - edges[..., 0]), 0, 1)
    return np.where(masks, masks >> groups & 1, ramps)


def rule_activations(network: "MixedNetwork", cells: Cells) -> Array:
    """(rows, rules)"""
    columns, places, groups = network.condition_columns, cells.of(network.places), network.groups[cells.slots]
    values = condition_values(network, np.arange(len(columns)), places[:, columns], groups[:, columns])
    values, activations = np.column_stack([values, np.ones(len(values))]), np.ones((len(values), len(network.rules)))
    for conditions in network.rules.T:
        activations *= values[:, conditions]
    return activations


def prototype_costs(network: "MixedNetwork", column: int, places: Array, groups: Array) -> Array:
    """What one column takes from each prototype's stimulus, (values, prototypes): its factor is exp(-cost)."""
    gaps = places[:, None].astype(np.float64) - network.centres[:, column]
    return np.asarray(network.weights[:, column] * gaps**2 + network.costs.T[network.group_starts[column] + groups])


def prototype_activations(network: "MixedNetwork", cells: Cells) -> Array:
    """(rows, prototypes)"""
    places, groups = cells.of(network.places).T, network.groups[cells.slots].T
    costs = sum(prototype_costs(network, c, places[c], groups[c]) for c in range(len(places)))
    return np.asarray(np.exp(network.extents - costs))


def distances(network: "MixedNetwork", x: Array) -> Array:
    """To the nearest prototype or, without any, to the mean place. Places run on beyond the outer knots."""
    cells = cells_of(network, x)
    places, groups = cells.of(network.places).T, network.groups[cells.slots].T
    for c in np.flatnonzero((network.levels == 0) & (np.diff(network.starts) > 2)):
        ends = network.starts[c : c + 2] - [0, 2]
        low, high = network.knots[ends] / 2
        with np.errstate(over="ignore"):
            beyond = np.nan_to_num((x[:, c] / 2 - np.clip(x[:, c] / 2, low, high)) / (high - low)).clip(-1e15, 1e15)
        places[c] += beyond * np.ptp(network.places[ends])
    if not len(network.votes):
        return np.asarray(np.square(places).sum(0))
    return np.asarray(np.min(sum(prototype_costs(network, c, places[c], groups[c]) for c in range(len(places))), 1))


def contributions(network: "MixedNetwork", x: Array) -> Array:
    """(rows, parts, scores): the curves, the rules and the prototypes. With the bias, they add up to the scores."""
    cells = cells_of(network, x)
    rules = rule_activations(network, cells)[:, :, None] * network.effects
    prototypes = prototype_activations(network, cells)[:, :, None] * network.votes
    return np.concatenate([cells.of(network.curves)[:, network.curved], rules, prototypes], axis=1)


def value_at(network: "MixedNetwork", column: int, places: Array) -> Array:
    """The numbers, in the data's own units, that have these places: the ends of a ramp, or a centre."""
    own = network.slots_of(column)
    return np.asarray(2 * np.interp(places, network.places[own][:-1], network.knots[own][:-1] / 2))


def rule_factors(network: "MixedNetwork", rule: int) -> dict[int, Array]:
    """For each of a rule's columns, how far each of its slots meets the rule: a category's levels, and a gap."""
    factors: dict[int, Array] = {}
    for condition in network.rules[rule][network.rules[rule] >= 0]:
        column = int(network.condition_columns[condition])
        own = network.slots_of(column)
        met = condition_values(network, condition, network.places[own], network.groups[own])
        factors[column] = factors.get(column, 1.0) * met
    return factors


def slot_shares(network: "MixedNetwork", column: int) -> Array:
    """(prototypes, slots): how the rows that a prototype answers to share out over a column's levels or knots."""
    own = network.slots_of(column)
    costs = prototype_costs(network, column, network.places[own], network.groups[own]).T
    shares = np.exp(costs.min(1, keepdims=True) - costs) * (network.shares[own] + 1e-12)
    return np.asarray(shares / shares.sum(1, keepdims=True))


def centres(network: "MixedNetwork") -> Array:
    """The prototypes as compact rows: numbers within the data's range, and each category's likeliest level."""
    rows = np.empty(network.centres.shape)
    for c, levels in enumerate(network.levels):
        rows[:, c] = (
            slot_shares(network, c)[:, :-1].argmax(1) if levels else value_at(network, c, network.centres[:, c])
        )
    return rows


def subset(network: "MixedNetwork", curves: Array, rules: Array, prototypes: Array) -> "MixedNetwork":
    """With only the curves of these columns, and the rules and prototypes of these numbers. The bias stays."""
    curved = np.isin(np.arange(len(network.levels)), curves).repeat(np.diff(network.starts))
    paths = network.rules[rules]
    used = np.unique(paths[paths >= 0])
    conditions = {name: getattr(network, name)[used] for name in vars(network) if name.startswith("condition_")}
    units = {name: getattr(network, name)[prototypes] for name in ("centres", "weights", "costs", "extents", "votes")}
    return replace(
        network,
        curves=network.curves * curved[:, None],
        rules=np.where(paths < 0, -1, np.searchsorted(used, paths)),
        effects=network.effects[rules],
        **conditions,
        **units,
    )
