"""What every kind of predictor does."""

from dataclasses import dataclass
from typing import ClassVar, Protocol

from cbptool.arrays import Array


@dataclass(frozen=True)
class Units:
    """The units of any predictor, in the space of its features."""

    centres: Array  # (units, columns)
    classes: Array  # (units,): the class that each speaks for, or -1
    strengths: Array  # (units,): a prototype's reliability, a unit's vote, a node's mass
    widths: Array | None = None  # (units, columns): half-axes of each unit's outline
    axes: Array | None = None  # (units, 2, 2): the half-axes' directions by row, where they can be drawn
    boxes: bool = False  # The outlines are rectangles, not ellipses.
    forms: Array | None = None  # (units,): "sphere", "inverted" or "hyperplane"


class Predictor(Protocol):
    """A codebook or a network: a frozen dataclass of arrays and settings. `x` is (rows, features)."""

    kind: ClassVar[str]

    def __len__(self) -> int:
        """The number of units."""

    @property
    def calibrated(self) -> bool:
        """Whether it predicts a target. A codebook may only tell its nearest prototype."""

    def outputs_of(self, x: Array) -> Array:
        """The scores, (rows, outputs): one for each class, or one for a number."""

    def decide(self, x: Array) -> Array:
        """The class of each row."""

    def classify(self, x: Array) -> tuple[Array, Array]:
        """The class of each row, and the probabilities (rows, classes)."""

    def contributions(self, row: Array) -> tuple[Array, Array]:
        """What each unit adds to each class's score (units, classes), and what none does."""

    def describe(self) -> Units:
        """The units, as people look at them."""
