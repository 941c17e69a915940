"""Choosing the best few parts: add more than are wanted, polish them, drop the weakest, and repeat."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cbptool.arrays import Array
from cbptool.mixed.small.binning import Binned
from cbptool.mixed.small.boxes import Box, Search
from cbptool.mixed.small.lines import Curve, curve_for
from cbptool.mixed.small.objective import RIDGE, Objective, Solution

Part = Box | Curve

_BOX_STARTS, _CURVE_STARTS = 3, 4  # The columns that are tried for the next rule, and for the next curve.
_SPARE_PARTS, _ROUNDS = 3, 2  # The parts that an exchange adds and then drops, and the further exchanges.
_PAGE_PARTS = 24  # With more, single parts matter too little to be worth exchanging.


@dataclass(frozen=True, eq=False)
class Selection:
    """Parts with their best effects."""

    table: Binned
    objective: Objective
    parts: list[Part]
    design: Array  # (1 + parts, rows): all 1, and then each part's activations
    fit: Solution

    @classmethod
    def empty(cls, table: Binned, objective: Objective) -> "Selection":
        design = np.ones((1, len(table.bins)))
        return cls(table, objective, [], design, objective.solve(design, np.zeros((1, objective.goals.shape[1])), 9))

    @property
    def cost(self) -> float:
        """The loss, and a price for everything that a reader has to take in."""
        return self.fit.loss + self.objective.price * sum(part.items for part in self.parts)

    def refitted(self, parts: list[Part], design: Array, effects: Array, steps: int = 3) -> "Selection":
        return Selection(self.table, self.objective, parts, design, self.objective.solve(design, effects, steps))

    def without(self, place: int) -> "Selection":
        design, effects = (np.delete(array, place + 1, axis=0) for array in (self.design, self.fit.effects))
        effects[0] += self.fit.effects[place + 1] * self.design[place + 1].mean()
        return self.refitted(self.parts[:place] + self.parts[place + 1 :], design, effects)

    def replaced(self, place: int, part: Part, effects: Array | None = None) -> "Selection":
        design, start = self.design.copy(), self.fit.effects.copy()
        design[place + 1] = part.activations(self.table)
        start[place + 1] = start[place + 1] if effects is None else effects
        start[0] += self.fit.effects[place + 1] * self.design[place + 1].mean()
        start[0] -= start[place + 1] * design[place + 1].mean()
        return self.refitted([*self.parts[:place], part, *self.parts[place + 1 :]], design, start, 2)

    def _candidates(self, search: Search, with_boxes: bool) -> list[Part]:
        boxes = [search.grown(start) for start in search.starts(_BOX_STARTS)] if with_boxes else []
        sums, curved = search.whole, [part.column for part in self.parts if isinstance(part, Curve)]
        gains = (sums[..., ::2] ** 2 / (sums[..., 1::2] + RIDGE)).sum((1, 2))
        gains[curved] *= sums.shape[2] > 2  # A second curve of a column could serve only other classes.
        columns = [c for c in np.argsort(-gains, kind="stable")[:_CURVE_STARTS].tolist() if gains[c]]
        curves = (curve_for(self.table, column, sums[column], self.objective.price) for column in columns)
        return [*boxes, *(found[0] for found in curves if found)]

    def with_best(self, with_boxes: bool) -> "Selection":
        """With the part that adds most to the others, once their effects have made room for it."""
        gradient, curvature = self.objective.derivatives(self.fit.scores)
        candidates = self._candidates(Search(self.table, gradient, curvature, self.objective.price), with_boxes)
        if not candidates:
            return self
        activations, gains = np.array([part.activations(self.table) for part in candidates]), 0.0
        # A candidate's Newton gain counts only the curvature that the present parts cannot account for.
        for slopes, masses in zip(gradient.T, curvature.T, strict=True):
            weighted = self.design * masses
            overlaps, normal = weighted @ activations.T, weighted @ self.design.T + RIDGE * np.eye(len(weighted))
            own = activations**2 @ masses - (overlaps * np.linalg.solve(normal, overlaps)).sum(0)
            gains += (activations @ slopes) ** 2 / (np.maximum(own, 0) + RIDGE)
        best = int(np.argmax(gains / 2 - self.objective.price * np.array([part.items for part in candidates])))
        design, effects = np.vstack([self.design, activations[best]]), np.pad(self.fit.effects, ((0, 1), (0, 0)))
        larger = self.refitted([*self.parts, candidates[best]], design, effects, 4)
        return larger if larger.cost < self.cost else self

    def polished(self, place: int) -> "Selection":
        """With one part fitted anew to what the others leave."""
        gradient, curvature = self.objective.derivatives(self.fit.scores)
        own = np.outer(self.design[place + 1], self.fit.effects[place + 1])
        if gradient.shape[1] > 1:  # A softmax ignores what all scores share.
            own -= (own * self.objective.answers(self.fit.scores)).sum(1, keepdims=True)
            gradient = gradient - own * self.objective.answers(self.fit.scores) * self.objective.weights[:, None]
        else:
            gradient = gradient - curvature * own
        search, part = Search(self.table, gradient, curvature, self.objective.price), self.parts[place]
        if isinstance(part, Box):
            box = search.polished(part)
            other = self if set(box.conditions) == set(part.conditions) else self.replaced(place, box)
        else:
            found = curve_for(self.table, part.column, search.whole[part.column], self.objective.price)
            other = self.replaced(place, *found) if found else self
        return other if other.cost <= self.cost else self

    def all_polished(self, is_late: Callable[[], bool]) -> "Selection":
        for place in range(len(self.parts)):
            self = self if is_late() else self.polished(place)
        return self


def _grown(now: Selection, size: int, with_boxes: bool, is_late: Callable[[], bool]) -> Selection:
    while len(now.parts) < size and not (now.parts and is_late()):
        now, before = now.with_best(with_boxes), now
        if now is before:
            break
    return now.all_polished(is_late)


def _exchanged(now: Selection, most: int, is_late: Callable[[], bool]) -> Selection:
    now = _grown(now, most + _SPARE_PARTS, True, is_late)
    while len(now.parts) > most:
        now = min((now.without(int(place)) for place in now.fit.costs.argsort()[:2]), key=lambda s: s.cost)
    return now.all_polished(is_late)


def selected(table: Binned, objective: Objective, most: int, is_late: Callable[[], bool]) -> Selection:
    """At most so many parts. Once it is late, those so far.

    One rule mostly gains more than one curve, though curves may do better together. So a second start has curves alone.
    """
    empty = Selection.empty(table, objective)
    starts = empty, _grown(empty, 2 * most // 3, False, is_late)
    best = min((_exchanged(start, most, is_late) for start in starts), key=lambda s: s.cost)
    for _ in range(_ROUNDS if most <= _PAGE_PARTS else 0):
        if (other := _exchanged(best, most, is_late)).cost >= best.cost:
            break
        best = other
    return best
