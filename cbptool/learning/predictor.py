"""What the three kinds of classifier have in common."""

from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from cbptool.arrays import Array


@dataclass(frozen=True)
class Units:
    """The units of any classifier, in the space of its features."""

    centres: Array  # (units, columns)
    classes: Array  # (units,): the class that each speaks for, or -1
    strengths: Array  # (units,): a prototype's reliability, a unit's vote, a node's mass
    widths: Array | None = None  # (units, columns): half-axes of each unit's outline
    axes: Array | None = None  # (units, 2, 2): the half-axes' directions by row, where they can be drawn
    boxes: bool = False  # The outlines are rectangles, not ellipses.
    forms: Array | None = None  # (units,): "sphere", "inverted" or "hyperplane"


class Classifier(Protocol):
    """A codebook, a CBP network or an FSM network. `x` is (rows, columns) float32 features."""

    kind: ClassVar[str]

    def __len__(self) -> int:
        """The number of units."""

    def decide(self, x: Array) -> Array:
        """The class of each row."""

    def classify(self, x: Array) -> tuple[Array, Array]:
        """The class of each row, and the probabilities (rows, classes)."""

    def contributions(self, row: Array) -> tuple[Array, Array]:
        """What each unit adds to each class's score (units, classes), and what none does."""

    def describe(self) -> Units:
        """The units, as people look at them."""


def softmax(scores: Array, temperature: float = 1.0) -> Array:
    """Float64 probabilities that sum to 1 in each row."""
    # NumPy reduces along a short last axis slowly, so the classes go first.
    powers = np.array(scores.T, np.float64, order="C")
    powers -= powers.max(0)
    powers /= temperature
    np.exp(powers, out=powers)
    powers /= powers.cumsum(0)[-1]  # `sum` would add a single row in another order than many.
    return np.ascontiguousarray(powers.T)


def fit_temperature(scores: Array, labels: Array, weights: Array) -> float:
    """The temperature at which a softmax of `scores` has the least log loss.

    Targets are Platt's, just short of 1, so that rows which are all right still give a finite one.
    """
    gaps = np.maximum(scores - scores.max(1, keepdims=True), -1e6).astype(np.float64)
    doubt = 1 / (len(labels) + 2)
    own = (1 - doubt) * gaps[np.arange(len(labels)), labels] + doubt * np.median(gaps, axis=1)
    low, high = -8.0, 12.0
    for _ in range(14):  # The loss is convex in the inverse temperature: bisect on its slope.
        middle = (low + high) / 2
        expected = (softmax(gaps, np.exp(middle)) * gaps).sum(1)
        low, high = (middle, high) if weights @ (expected - own) > 0 else (low, middle)
    return float(np.exp((low + high) / 2))
