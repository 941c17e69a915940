"""The mixed network: a bias, plus a curve for each column, plus soft rules, plus prototypes.

docs/mixed.md gives the formula. Rows are compact: a number in the data's own units, a category's
level by its number, and NaN for a gap.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.mixed import scores as kernels
from cbptool.kernels.simd.layout import floats, pad
from cbptool.learning.losses import softmax
from cbptool.learning.predictor import Units
from cbptool.mixed import parts
from cbptool.mixed.runs import runs_of

_HALVES = np.array([-0.5, 0.5], np.float32)


def group_starts(groups: Array, starts: Array) -> Array:
    return np.append(0, np.cumsum(np.maximum.reduceat(groups, starts[:-1]) + 1))


@dataclass(frozen=True, eq=False)
class MixedNetwork:
    """A column's *slots* are its knots or its levels, and then one for a gap.

    Each slot has a value of the curve, a *place* on the column's own scale, and a *group*. Between two
    knots, the curve and the place run straight. Two classes have one score: the second's log-odds.
    """

    kind: ClassVar[str] = "mixed"
    calibrated: ClassVar[bool] = True

    classes: int  # 0 for a number.
    bias: Array  # (scores,)

    levels: Array  # (columns,): 0 for a number
    starts: Array  # (columns + 1,): of each column's slots
    knots: Array  # (slots,): a number in the data's units, or a level's number; 0 for a gap
    shares: Array  # (slots,): of the training rows, by the nearest knot
    places: Array  # (slots,)
    groups: Array  # (slots,): below 32
    curves: Array  # (slots, scores): their mean over `shares` is 0

    # A condition is 1 for the groups in its mask; with a mask of 0, it is a ramp between two places.
    condition_columns: Array  # (conditions,)
    condition_masks: Array  # (conditions,)
    condition_edges: Array  # (conditions, 2): the places at which it is 0 and 1
    rules: Array  # (rules, depth): the conditions that each multiplies, and then -1
    effects: Array  # (rules, scores)

    # A prototype's activation is exp(extent - Σ weight (place - centre)² - Σ cost of the group).
    centres: Array  # (prototypes, columns): places
    weights: Array  # (prototypes, columns)
    costs: Array  # (prototypes, groups): each column's groups, from `group_starts` on
    extents: Array  # (prototypes,)
    votes: Array  # (prototypes, scores)

    def __len__(self) -> int:
        return sum(self.counts.values())

    @property
    def counts(self) -> dict[str, int]:
        return {"curves": len(self.curved), "rules": len(self.rules), "prototypes": len(self.votes)}

    @cached_property
    def curved(self) -> Array:
        """The columns that have a curve."""
        return np.flatnonzero(np.logical_or.reduceat(self.curves.any(1), self.starts[:-1]))

    @cached_property
    def group_starts(self) -> Array:
        """(columns + 1,): where each column's groups begin in `costs`."""
        return group_starts(self.groups, self.starts)

    def slots_of(self, column: int) -> slice:
        return slice(self.starts[column], self.starts[column + 1])

    @cached_property
    def _scorer(self) -> kernels.Scorer:
        return kernels.Scorer(self._tables())

    def _tables(self) -> kernels.Tables:
        sizes, ordered, runs = np.diff(self.starts), self.weights.any(0), runs_of(self)
        grouped = np.logical_or.reduceat(self.costs.any(0), self.group_starts[:-1])
        weights, centres = self.weights[:, ordered].astype(np.float64), self.centres[:, ordered]
        constants = self.extents - (weights * centres * centres).sum(1)
        layer = np.vstack([2 * (weights * centres).T, -weights.T, constants, -self.costs.T])
        layer_rows = 2 * ordered.sum() + 1 + np.repeat(self.group_starts[:-1], sizes) + self.groups
        numbered = [np.where(used, used.cumsum() - 1, -1) for used in (ordered, grouped)]
        return kernels.Tables(
            floats(self.bias),
            np.column_stack([self.starts[:-1], sizes, self.levels, *numbered]).astype(np.int64),
            np.array(self.knots, np.float64),
            floats(np.pad(np.column_stack([self.places, self.groups, layer_rows, self.curves]), ((0, 1), (0, 0)))),
            *runs,
            floats(self.effects),
            pad(layer),
            pad(self.votes.T),
            int(ordered.sum()),
            int(grouped.sum()),
            2 * int(np.diff(runs.starts).max(initial=0)) + 1,
        )

    def scores(self, x: Array) -> Array:
        """The sum of the bias and all parts, (rows, scores)."""
        return self._scorer(x)

    def as_outputs(self, scores: Array) -> Array:
        """One output for each class, along the last axis: two classes share their log-odds out evenly."""
        return scores * _HALVES if self.classes == 2 else scores

    def outputs_of(self, x: Array) -> Array:
        return self.as_outputs(self.scores(x))

    def decide(self, x: Array) -> Array:
        return np.asarray(self.outputs_of(x).argmax(1))

    def classify(self, x: Array) -> tuple[Array, Array]:
        outputs = self.outputs_of(x)
        return outputs.argmax(1), softmax(outputs)

    def contributions(self, row: Array) -> tuple[Array, Array]:
        """For the curves, the rules and the prototypes, in that order."""
        return self.as_outputs(parts.contributions(self, row[None])[0]), self.as_outputs(self.bias)

    def distances(self, x: Array) -> Array:
        """The squared distance from each row to the nearest prototype, in that prototype's own scales."""
        return parts.distances(self, x)

    def describe(self) -> Units:
        """The prototypes, as compact rows."""
        votes = self.as_outputs(self.votes)
        votes = votes - votes.mean(1, keepdims=True) if self.classes else np.abs(votes)
        owners = votes.argmax(1) if self.classes else np.full(len(votes), -1)
        return Units(parts.centres(self), owners, votes.max(1) * np.exp(self.extents))
