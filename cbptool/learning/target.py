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

_CLEARLY_RARER = 0.45  # Above this share the later class is positive, so that chance does not flip it between runs.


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

    @property
    def positive_index(self) -> int | None:
        """The place of the positive class, if there are two: as named, else 1, true or yes, else the rarer."""
        if len(self.names) != 2:
            return None
        if self.positive:
            return self.names.index(self.positive)
        affirming = [name.casefold() in ("true", "yes") or cells.number(name) == 1 for name in self.names]
        if sum(affirming) == 1:
            return affirming.index(True)
        return 0 if self.shares and self.shares[0] < _CLEARLY_RARER else 1

    def with_positive(self, name: str | None) -> "Classes":
        """With this class as the positive one, if any is named. A threshold keeps dividing the rows as it did."""
        if name is None:
            return self
        [place] = cells.match([cells.tidy(name)], self.names)
        if place < 0:
            raise UsageError(f"--positive: there is no class {quote(name)}; there are {listing(self.names, 10)}")
        if len(self.names) > 2:
            raise UsageError(f"--positive names one class of two, and there are {len(self.names):,}; leave it out")
        if self.threshold is not None and place != self.positive_index:
            return replace(self, positive=self.names[place], threshold=1 - self.threshold)
        return replace(self, positive=self.names[place])

    def answer(self, predictor: Predictor, x: Array, proba: bool) -> tuple[Array, Array | None]:
        """Each row's class number and, if asked, its probabilities."""
        if self.threshold is None or (positive := self.positive_index) is None:
            return predictor.classify(x) if proba else (predictor.decide(x), None)
        probabilities = predictor.classify(x)[1]
        said = np.where(probabilities[:, positive] >= self.threshold, positive, 1 - positive)
        return said, probabilities if proba else None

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
