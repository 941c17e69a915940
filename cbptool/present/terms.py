"""A mixed network as plain data in the table's own terms: all that is needed to work out its answers by hand."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cbptool.arrays import Array
from cbptool.features.encoding import Encoding
from cbptool.learning.target import Classes, Target
from cbptool.mixed import parts
from cbptool.mixed.network import MixedNetwork
from cbptool.model.model import Model

Term = dict[str, Any]

_HARD = 0.01  # A ramp narrower than this, in places, is a step at its lower edge.


@dataclass(frozen=True)
class _Terms:
    network: MixedNetwork
    encoding: Encoding
    target: Target

    def points(self, scores: Array) -> Any:
        """Along the last axis: the positive class's log-odds, a number in its own units, or a list for each class."""
        if not isinstance(self.target, Classes):
            return (scores[..., 0].astype(np.float64) * self.target.deviation).tolist()
        if self.target.positive_index is None:
            return scores.tolist()
        return (scores[..., 0].astype(np.float64) * (2 * self.target.positive_index - 1)).tolist()

    def by_slot(self, column: int, key: str, values: list[Any]) -> Term:
        """A table of a column's slots: its knots or levels with their values, and apart that of a gap."""
        network, name = self.network, self.encoding.names[column]
        if network.levels[column]:
            where = {"levels": list(self.encoding.levels[name])}
        else:
            where = {"knots": network.knots[network.slots_of(column)][:-1].tolist()}
        return {"column": name, **where, key: values[:-1], "gap": values[-1]}

    def curve(self, column: int) -> Term:
        own = self.network.slots_of(column)
        curve, shares = self.network.curves[own], self.network.shares[own]
        size = float(np.sqrt(shares @ np.square(curve).sum(1)))
        return self.by_slot(column, "effects", self.points(curve)) | {"has_gaps": bool(shares[-1]), "size": size}

    def scale(self, column: int) -> Term:
        network, own = self.network, self.network.slots_of(column)
        groups = network.groups[own].tolist()
        return self.by_slot(column, "places", network.places[own].tolist()) | {"groups": groups}

    def _set(self, column: int, mask: int) -> Term:
        met = (np.int64(mask) >> self.network.groups[self.network.slots_of(column)] & 1).astype(bool)
        if not self.network.levels[column]:
            return {"operator": "is not missing" if met[0] else "is missing", "value": None}
        # The shorter way to say it. A level that training never saw goes with the gaps.
        negated, levels = bool(2 * met[:-1].sum() > len(met) - 1), self.encoding.levels[self.encoding.names[column]]
        named = [levels[level] for level in np.flatnonzero(met[:-1] != negated).tolist()]
        if len(named) == 1:
            return {"operator": "!=" if negated else "==", "value": named[0]}
        return {"operator": "not in" if negated else "in", "value": named}

    def _threshold(self, column: int, zero: float, one: float) -> Term:
        middle = min(zero, one) if abs(one - zero) < _HARD else (zero + one) / 2
        if self.network.levels[column]:
            return {"operator": "ranks above" if one > zero else "ranks below", "value": middle}
        value = float(parts.value_at(self.network, column, np.array(middle)))
        return {"operator": ">" if one > zero else "<=", "value": value}

    def condition(self, number: int) -> Term:
        network = self.network
        column, mask = int(network.condition_columns[number]), int(network.condition_masks[number])
        if mask:
            groups = [group for group in range(32) if mask >> group & 1]
            return {"column": self.encoding.names[column], **self._set(column, mask), "groups": groups}
        edges = network.condition_edges[number].tolist()
        return {"column": self.encoding.names[column], **self._threshold(column, *edges), "ramp": edges}

    def _coverage(self, condition: int) -> float:
        """The share of rows that it holds for."""
        network, own = self.network, self.network.slots_of(self.network.condition_columns[condition])
        degrees = parts.condition_values(network, np.array(condition), network.places[own], network.groups[own])
        return float(network.shares[own] @ degrees)

    def rules(self) -> list[Term]:
        network, numbers = self.network, range(len(self.network.condition_columns))
        conditions = [self.condition(number) for number in numbers]
        shares = np.array([*map(self._coverage, numbers), 1.0])[network.rules].prod(1).clip(0, 1)
        sizes = np.linalg.norm(network.effects, axis=1) * np.sqrt(shares * (1 - shares))
        return [
            {"conditions": _merged([conditions[n] for n in own if n >= 0]), "effect": effect, "size": size}
            for own, effect, size in zip(
                network.rules.tolist(), self.points(network.effects), sizes.tolist(), strict=True
            )
        ]

    def _prototype(self, unit: int, row: Term, factors: Array) -> Term:
        """`factors` has each column's mean factor: the lower, the more the column matters to the prototype."""
        network, inputs = self.network, self.encoding.schema.inputs
        peak = network.votes[unit].astype(np.float64) * np.exp(network.extents[unit], dtype=np.float64)
        return {
            "row": row,
            "columns": list(dict.fromkeys(inputs[c].name for c in self.encoding.sources[factors.argsort()])),
            "effect": self.points(peak),
            "size": float(np.linalg.norm(peak) * factors.prod()),
            "centres": network.centres[unit].tolist(),
            "weights": network.weights[unit].tolist(),
            "costs": [own.tolist() for own in np.split(network.costs[unit], network.group_starts[1:-1])],
        }

    def prototypes(self) -> list[Term]:
        network, slots = self.network, [self.network.slots_of(column) for column in range(len(self.network.levels))]
        factors = [
            network.shares[own] @ np.exp(-parts.prototype_costs(network, c, network.places[own], network.groups[own]))
            for c, own in enumerate(slots)
        ]
        rows = self.encoding.decode(parts.centres(network)) if len(network.votes) else []
        return [self._prototype(unit, *both) for unit, both in enumerate(zip(rows, np.transpose(factors), strict=True))]


def _merged(conditions: list[Term]) -> list[Term]:
    """A threshold on a number takes in the condition that the number is no gap."""
    present = {c["column"]: {"groups": c["groups"]} for c in conditions if c["operator"] == "is not missing"}
    ramps = {c["column"] for c in conditions if "ramp" in c}
    kept = (c for c in conditions if c["operator"] != "is not missing" or c["column"] not in ramps)
    return [c | present.get(c["column"], {}) if "ramp" in c else c for c in kept]


def terms_of(model: Model) -> Term:
    """What `rules --json` prints for a mixed network. docs/one-page.md says how the terms add up."""
    network, target = model.classifier, model.require_target()
    assert isinstance(network, MixedNetwork)
    terms, stored = _Terms(network, model.preprocessing.encoding, target), model.rules or {}
    positive = target.positive_index if isinstance(target, Classes) else None
    bias, rules = terms.points(network.bias), terms.rules()
    return {
        "label": model.schema.name_of("label"),
        "classes": list(target.names),
        "positive": None if positive is None else target.names[positive],
        "threshold": target.threshold if isinstance(target, Classes) else None,
        "bias": bias if isinstance(target, Classes) else bias + target.mean,
        "curves": [terms.curve(column) for column in network.curved.tolist()],
        "rules": [rule | seen for rule, seen in zip(rules, stored.get("rules", [{}] * len(rules)), strict=True)],
        "prototypes": terms.prototypes(),
        "scales": [terms.scale(column) for column in range(len(network.levels))],
        "rows": stored.get("rows"),
    }
