"""Short if-then rules from the nodes of an unrotated network.

A node gives a rule: intervals round its centre, each widened as far as accuracy allows, and only
for the few columns that matter. The first rule that holds decides, and the last always holds.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cbptool.arrays import Array

MOST_CONDITIONS = 4
MOST_NODES = 40
_BINS = 128


class Condition(NamedTuple):
    column: int
    above: bool
    bound: float

    def holds(self, x: Array) -> Array:
        """A gap is NaN, so no condition holds for it."""
        values = x[:, self.column].astype(np.float64)
        return values > self.bound if self.above else values <= self.bound


class Rule(NamedTuple):
    conditions: tuple[Condition, ...]
    label: int

    def holds(self, x: Array) -> Array:
        return np.asarray(np.logical_and.reduce([np.ones(len(x), bool), *(c.holds(x) for c in self.conditions)]))


def first_rule(rules: list[Rule], x: Array) -> Array:
    return np.asarray(np.argmax([rule.holds(x) for rule in rules], axis=0))


def short_bound(low: float, high: float) -> float:
    """The number with the fewest digits near the middle of [low, high)."""
    middle, slack = (low + high) / 2, (high - low) / 4
    for digits in range(-math.floor(math.log10(max(abs(low), abs(high)))) - 1, 330):
        if abs(round(middle, digits) - middle) <= slack and round(middle, digits) < high:
            return round(middle, digits)
    return low


def _edges(column: Array) -> Array:
    """Where a column may be cut: after each distinct value or, if they are many, at quantiles."""
    values = np.unique(column[~np.isnan(column)])[:-1]
    picks = np.unique(np.linspace(0, len(values) - 1, min(len(values), _BINS - 1)).astype(int))
    return np.concatenate([values[picks], np.full(_BINS - len(picks), np.inf)])


@dataclass
class _Search:
    x: Array  # (rows, columns), in the data's own units
    labels: Array
    weights: Array

    def __post_init__(self) -> None:
        self.price = 1 + 0.002 * self.weights.sum()  # The mistakes that a condition must save.
        self.edges = np.array([_edges(column) for column in self.x.T])
        # A gap, which is above every edge, gets a bin of its own.
        bins = [
            np.searchsorted(edges, column) + np.isnan(column) * _BINS
            for edges, column in zip(self.edges, self.x.T, strict=True)
        ]
        self.bins = np.minimum(np.transpose(bins), _BINS) + (_BINS + 1) * np.arange(len(bins))

    def _below(self, rows: Array) -> Array:
        """The weight of these rows up to each edge, (columns, bins)."""
        columns = len(self.edges)
        sums = np.bincount(self.bins[rows].ravel(), np.repeat(self.weights[rows], columns), columns * (_BINS + 1))
        return sums.reshape(columns, -1)[:, :-1].cumsum(1)

    def best_condition(self, open_: Array, label: int, centre: Array) -> Condition | None:
        """The one of greatest information gain among those that keep the node's centre."""
        own = open_ & (self.labels == label)
        above = self.edges < centre[:, None]
        covered, right = (np.where(above, sums[:, -1:] - sums, sums) for sums in map(self._below, (open_, own)))
        before = (self.weights @ own + 1e-9) / (self.weights @ open_ + 1e-9)
        gains = right * np.log((right + 1e-9) / (covered + 1e-9) / before) * np.isfinite(self.edges)
        column, place = np.unravel_index(gains.argmax(), gains.shape)
        values, cut = self.x[open_, column], self.edges[column, place]
        low, high = np.max(values[values <= cut], initial=-np.inf), np.min(values[values > cut], initial=np.inf)
        if gains[column, place] < 1e-6 or not np.isfinite(high - low):
            return None
        return Condition(int(column), bool(above[column, place]), short_bound(float(low), float(high)))

    def grow(self, open_: Array, label: int, centre: Array) -> tuple[Condition, ...]:
        conditions: list[Condition] = []
        for _ in range(2 * MOST_CONDITIONS):  # A bound may be drawn tighter later.
            if len(conditions) == MOST_CONDITIONS or not (found := self.best_condition(open_, label, centre)):
                break
            conditions = [c for c in conditions if c[:2] != found[:2]] + [found]
            open_ = open_ & found.holds(self.x)
        return tuple(conditions)

    def finished(self, rules: list[Rule], masks: dict[Rule, Array]) -> tuple[list[Rule], float]:
        """With the best last rule; and the cost in mistakes and conditions."""
        open_, cost = np.ones(len(self.x), bool), 0.0
        for rule in rules:
            if rule not in masks:
                masks[rule] = rule.holds(self.x)
            holds = masks[rule]
            cost += self.weights @ (open_ & holds & (self.labels != rule.label)) + self.price * len(rule.conditions)
            open_ &= ~holds
        left = np.bincount(self.labels, self.weights * (open_ + 1e-9))
        return [*rules, Rule((), int(left.argmax()))], cost + left.sum() - left.max()

    def simplified(self, rules: list[Rule]) -> list[Rule]:
        """Drop rules and conditions for as long as they save less than they cost."""
        masks: dict[Rule, Array] = {}
        best = self.finished(rules, masks)[1]
        for _ in range(3):
            for place in reversed(range(len(rules))):
                rule, before, after = rules[place], rules[:place], rules[place + 1 :]
                shorter = [
                    rule._replace(conditions=tuple(c for c in rule.conditions if c != gone)) for gone in rule.conditions
                ]
                for trial in [[*before, r, *after] for r in shorter if r.conditions] + [before + after]:
                    if (cost := self.finished(trial, masks)[1]) <= best:
                        rules, best = trial, cost
        return self.finished(rules, masks)[0]


def extract(x: Array, labels: Array, weights: Array, centres: Array, owners: Array, masses: Array) -> list[Rule]:
    """Rules for these rows. `x` and `centres` are in the data's own units."""
    search, open_ = _Search(x, labels, weights), np.ones(len(x), bool)
    waiting, rules = dict.fromkeys(np.argsort(-masses, kind="stable")[:MOST_NODES].tolist(), math.inf), list[Rule]()
    drafts: dict[int, Rule] = {}
    while waiting and len(x) > 1:
        # A node's worth mostly falls as rows are taken, so only the best one is worked out again.
        node = max(waiting, key=waiting.__getitem__)
        if node not in drafts:
            drafts[node] = Rule(search.grow(open_, owners[node], centres[node]), int(owners[node]))
            taken = weights * (open_ & drafts[node].holds(x))
            waiting[node] = float(taken @ np.where(labels == owners[node], 1, -3)) - 2 * len(drafts[node].conditions)
            continue
        rule, drafts = drafts[node], {}
        del waiting[node]
        if rule.conditions:
            rules.append(rule)
            open_ = open_ & ~rule.holds(x)
    return search.simplified(rules)
