"""What a model predicts: classes or a number. A target knows its loss, its baseline, and how scores become answers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import UsageError, listing, quote
from cbptool.learning.losses import CrossEntropy, Loss, SquaredError
from cbptool.learning.predictor import Predictor
from cbptool.tables import cells


@dataclass(frozen=True)
class Classes:
    """Rows carry the number of their class, and a network has a score for each class."""

    kind: ClassVar[str] = "classes"
    loss: ClassVar[Loss] = CrossEntropy()

    names: Sequence[str]
    label_type: str = "text"  # Or "int", "float" or "bool", if the labels were typed.
    shares: Sequence[float] = ()  # Of the training rows: the baseline. A version 1 model has none.
    positive: str = ""  # The class of interest among two, if one was named.
    threshold: float | None = None  # The probability from which the positive class is predicted.

    @property
    def outputs(self) -> int:
        return len(self.names)

    def with_positive(self, name: str | None) -> "Classes":
        """With this class as the positive one, if any is named."""
        if name is None:
            return self
        [place] = cells.match([cells.tidy(name)], self.names)
        if place < 0:
            raise UsageError(f"--positive: there is no class {quote(name)}; there are {listing(self.names, 10)}")
        return replace(self, positive=self.names[place])

    def answer(self, predictor: Predictor, x: Array, proba: bool) -> tuple[Array, Array | None]:
        """Each row's class number and, if asked, its probabilities."""
        return predictor.classify(x) if proba else (predictor.decide(x), None)

    def labels(self) -> Array:
        """The classes in the type that they had in training."""
        names = np.array(self.names)
        if self.label_type == "bool":
            return np.asarray(names == "True")
        return names.astype(self.label_type) if self.label_type in ("int", "float") else names


@dataclass(frozen=True)
class Number:
    """Rows carry their value in standard units, and so does a network's one score."""

    kind: ClassVar[str] = "number"
    loss: ClassVar[Loss] = SquaredError()
    names: ClassVar[Sequence[str]] = ()
    outputs: ClassVar[int] = 1

    mean: float  # Of the training rows: the baseline.
    deviation: float  # 0 for a constant.

    def standardised(self, values: Array) -> Array:
        return np.asarray((values - self.mean) / (self.deviation or 1), np.float32)

    def values(self, scores: Array) -> Array:
        return np.asarray(self.mean + self.deviation * scores.astype(np.float64))

    def answer(self, predictor: Predictor, x: Array, proba: bool) -> tuple[Array, Array | None]:
        """Each row's value in the target's own units."""
        return self.values(predictor.outputs_of(x)[:, 0]), None


Target = Classes | Number
