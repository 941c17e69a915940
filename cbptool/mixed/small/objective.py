"""The loss against a teacher's answers, and the effects that minimise it for given activations."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.learning.losses import softmax

RIDGE = 0.3
"""On the summed loss, so that a part whose rows all agree has a finite effect."""

_LEAST_PRICE, _PRICE_PER_ROW = 0.3, 4e-5
_FULL_NEWTON = 320  # Effects in all. With more, each class takes its step by itself.


class Solution(NamedTuple):
    effects: Array  # (1 + parts, scores): the bias first
    scores: Array  # (rows, scores)
    loss: float  # Summed over the rows.
    costs: Array  # (parts,): about what the loss would rise by without each part


@dataclass(frozen=True, eq=False)
class Objective:
    """Cross-entropy against probabilities or, with no `classes`, squared error in units of the usual error."""

    goals: Array  # (rows, scores)
    weights: Array
    classes: int

    @classmethod
    def of(cls, teacher: Array, weights: Array, classes: int) -> "Objective":
        return cls(cls(teacher, weights, classes).answers(teacher), weights, classes)

    @cached_property
    def price(self) -> float:
        """What a condition, a level or a curve's point must save of the summed loss to be worth reading."""
        return _LEAST_PRICE + _PRICE_PER_ROW * float(self.weights.sum())

    def answers(self, scores: Array) -> Array:
        if self.classes > 2:
            return softmax(scores)
        return np.asarray(0.5 + 0.5 * np.tanh(scores / 2) if self.classes else scores)

    def loss(self, scores: Array) -> float:
        if not self.classes:
            return float(self.weights @ np.square(scores - self.goals)[:, 0] / 2)
        if self.classes == 2:
            totals = np.maximum(scores[:, 0], 0) + np.log1p(np.exp(-np.abs(scores[:, 0])))
        else:
            by_class = np.ascontiguousarray(scores.T)
            totals = by_class.max(0) + np.log(np.exp(by_class - by_class.max(0)).sum(0))
        return float(self.weights @ (totals - np.einsum("ij,ij->i", scores, self.goals)))

    def derivatives(self, scores: Array) -> tuple[Array, Array]:
        """Each row's gradient by its scores, and the diagonal of its Hessian."""
        answers, weights = self.answers(scores), self.weights[:, None]
        curvature = answers * (1 - answers) + 1e-6 if self.classes else np.ones_like(answers)
        return weights * (answers - self.goals), weights * curvature

    def _hessian(self, design: Array, scores: Array, curvature: Array) -> Array:
        """(scores, parts, parts) by class or, where that is affordable, one matrix for all."""
        size, outputs = len(design), scores.shape[1]
        if outputs == 1 or size * outputs > _FULL_NEWTON:
            return np.array([(design * own) @ design.T + RIDGE * np.eye(size) for own in curvature.T])
        answers = np.ascontiguousarray(self.answers(scores).T, np.float32)
        rooted = (design * np.sqrt(self.weights)).astype(np.float32)
        products = (answers[:, None] * rooted).reshape(outputs * size, -1)
        hessian = (RIDGE * np.eye(outputs * size) - products @ products.T).reshape(outputs, size, outputs, size)
        hessian[np.arange(outputs), :, np.arange(outputs)] += (products @ rooted.T).reshape(outputs, size, size)
        return np.asarray(hessian.reshape(1, outputs * size, -1))

    def solve(self, design: Array, effects: Array, steps: int) -> Solution:
        """Newton's method from these effects. `design` is (1 + parts, rows), and its first row is all 1."""
        scores, blocks = design.T @ effects, np.zeros(0)
        loss = self.loss(scores) + RIDGE * float(np.square(effects[1:]).sum()) / 2
        for _ in range(steps if self.classes else 1):
            gradient, curvature = self.derivatives(scores)
            inverse = np.linalg.inv(self._hessian(design, scores, curvature))
            slopes = (design @ gradient + RIDGE * effects * (np.arange(len(design)) > 0)[:, None]).T
            step, before = (inverse @ slopes.reshape(len(inverse), -1, 1)).reshape(slopes.shape).T, loss
            blocks = inverse
            for rate in (1, 0.4, 0.1):
                tried = effects - rate * step
                tried_scores = design.T @ tried
                if (tried_loss := self.loss(tried_scores) + RIDGE * float(np.square(tried[1:]).sum()) / 2) < loss:
                    effects, scores, loss = tried, tried_scores, tried_loss
                    break
            if before - loss < 1e-4 * len(scores):
                break
        return Solution(effects, scores, loss, _removal_costs(effects, blocks))


def _removal_costs(effects: Array, inverse: Array) -> Array:
    """Half of Wald's statistic for each part."""
    size, outputs = effects.shape
    if inverse.shape[1] == size:
        return np.asarray((effects**2 / np.einsum("cii->ic", inverse)).sum(1)[1:] / 2)
    own = np.einsum("aibi->iab", inverse.reshape(outputs, size, outputs, size))
    return np.asarray(np.einsum("ia,ia->i", effects, np.linalg.solve(own, effects[:, :, None])[:, :, 0])[1:] / 2)
