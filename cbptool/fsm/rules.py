"""Short if-then rules from the nodes of an unrotated network.

A node gives a rule: intervals round its centre, each widened as far as accuracy allows, and only
for the few columns that matter. The first rule that holds decides, and the last always holds.
"""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.nodes.cuts import BINS, Binned, grow

MOST_CONDITIONS = 4
MOST_NODES = 40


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
    picks = np.unique(np.linspace(0, len(values) - 1, min(len(values), BINS - 1)).astype(int))
    return np.concatenate([values[picks], np.full(BINS - len(picks), np.inf)])


def _binned(x: Array, labels: Array, weights: Array) -> Binned:
    edges = np.array([_edges(column) for column in x.T])
    bins = np.where(np.isnan(x), BINS, np.transpose([np.searchsorted(*both) for both in zip(edges, x.T, strict=True)]))
    return Binned(
        np.array(x, order="C"), np.array(bins, np.uint8, order="C"), edges, labels.astype(np.int64), weights.copy()
    )


def _covering(data: Binned, centres: Array, owners: Array, masses: Array) -> list[Rule]:
    """Again and again, the rule of the node that is worth most on the rows that no rule has taken."""
    waiting, rules = dict.fromkeys(np.argsort(-masses, kind="stable")[:MOST_NODES].tolist(), math.inf), list[Rule]()
    open_, drafts = np.arange(len(data.x)), dict[int, Array]()
    while waiting:
        # A node's worth mostly falls as rows are taken, so only the best one is worked out again.
        node = max(waiting, key=waiting.__getitem__)
        label = int(owners[node])
        if node not in drafts:
            drafts[node], taken = grow(data, open_, label, centres[node], MOST_CONDITIONS)
            waiting[node] = float(data.weights[taken] @ np.where(data.labels[taken] == label, 1, -3)) - 2 * len(
                drafts[node]
            )
            continue
        cuts, drafts = drafts[node].tolist(), {}
        del waiting[node]
        if cuts:
            rules.append(Rule(tuple(Condition(int(c), bool(up), short_bound(*gap)) for c, up, *gap in cuts), label))
            open_ = open_[~rules[-1].holds(data.x[open_])]
    return rules


def _left_over(data: Binned, said: Array) -> Array:
    """By class, the weight of the rows that no rule decides. Of equals, the larger class leads."""
    return np.bincount(data.labels, data.weights * ((said < 0) + 1e-9))


def _pruned(data: Binned, rules: list[Rule]) -> tuple[list[Rule], Array]:
    """From the last rule to the first, drop it or a condition if that saves less than it costs.

    Also returns the class that each row is then given, or -1.
    """
    price = 1 + 0.002 * data.weights.sum()  # The mistakes that a condition must save.
    holds = {condition: condition.holds(data.x) for rule in rules for condition in rule.conditions}
    said, kept = np.full(len(data.x), -1), list[Rule]()

    def all_of(conditions: tuple[Condition, ...]) -> Array:
        return reduce(np.logical_and, map(holds.__getitem__, conditions)) if conditions else np.zeros(len(said), bool)

    first = np.argmax([*(all_of(rule.conditions) for rule in rules), np.ones(len(said), bool)], axis=0)
    for place, (whole, label) in reversed(list(enumerate(rules))):
        reached = data._replace(weights=data.weights * (first >= place))
        trials = [whole, *(whole[:gone] + whole[gone + 1 :] for gone in range(len(whole))), ()]
        answers = [np.where(all_of(conditions), label, said) for conditions in trials]
        rights = [reached.weights @ (own == data.labels) + _left_over(reached, own).max() for own in answers]
        best = len(trials) - 1 - int(np.argmax([r - price * len(c) for r, c in zip(rights, trials, strict=True)][::-1]))
        said, kept = answers[best], [Rule(trials[best], label)] * bool(trials[best]) + kept
    return kept, said


def extract(x: Array, labels: Array, weights: Array, centres: Array, owners: Array, masses: Array) -> list[Rule]:
    """Rules for these rows. `x` and `centres` are in the data's own units."""
    data = _binned(x, labels, weights)
    rules = _covering(data, centres, owners, masses)
    for _ in range(3):
        before, (rules, said) = rules, _pruned(data, rules)
        if rules == before:
            break
    return [*rules, Rule((), int(_left_over(data, said).argmax()))]
