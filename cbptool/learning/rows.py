"""Training rows as every stage and learner takes them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cbptool import arrays
from cbptool.arrays import Array
from cbptool.errors import UsageError
from cbptool.features import geometry
from cbptool.learning.predictor import Predictor
from cbptool.learning.target import Number, Target
from cbptool.tables.table import Table


class Origin(NamedTuple):
    """Where rows came from."""

    table: Table  # The same rows, as they were read.
    record: dict[str, Any]  # The file's name, its rows and its fingerprint, for the history.


@dataclass(frozen=True, eq=False)
class Rows:
    x: Array  # (rows, features) float32
    y: Array  # (rows,): int32 class numbers, or a number in standard units as float32; 0 without a target
    weights: Array  # (rows,) float64, all positive
    target: Target | None = None
    groups: Array | None = None  # (rows,): rows of one group are held out together.
    origin: Origin | None = None  # A part of the rows has none.

    def __len__(self) -> int:
        return len(self.x)

    @property
    def classes(self) -> Sequence[str]:
        return self.target.names if self.target else ()

    @property
    def numeric(self) -> bool:
        """Whether the target is a number."""
        return self.y.dtype.kind == "f"

    @property
    def outputs(self) -> int:
        return self.target.outputs if self.target else 0

    @property
    def unit(self) -> float:
        """What a number's standard unit is worth in its own."""
        return self.target.deviation if isinstance(self.target, Number) else 1.0

    @property
    def record(self) -> dict[str, Any]:
        return self.origin.record if self.origin else {}

    @cached_property
    def members(self) -> list[Array]:
        """The rows of each class."""
        return arrays.members(self.y, len(self.classes))

    @cached_property
    def bounds(self) -> Array:
        """(2, features): the least and the greatest value of each."""
        return np.array([self.x.min(0), self.x.max(0)])

    @cached_property
    def smoothness(self) -> float:
        """As `geometry.smoothness` has it; halfway without classes."""
        some = self.thinned(geometry.ROWS)
        return geometry.smoothness(some.x, some.y) if self.classes else 0.5

    def require_classes(self, job: str) -> None:
        if self.numeric:
            raise UsageError(f"{job} needs classes, and the label is a number; --task classes overrides that")

    def balanced(self, balance: bool) -> "Rows":
        """With the same total weight for every class, if asked."""
        if balance:
            self.require_classes("--balance")
        return replace(self, weights=balanced_weights(self.y, self.weights)) if balance else self

    def take(self, picks: Array) -> "Rows":
        groups = None if self.groups is None else self.groups[picks]
        return Rows(self.x.take(picks, axis=0), self.y[picks], self.weights[picks], self.target, groups)

    def _drawn(self, size: int, rng: np.random.Generator) -> "Rows":
        return self.take(np.sort(rng.choice(len(self), size, replace=False)))

    def thinned(self, size: int) -> "Rows":
        """At most so many rows from all over, always the same ones, where an estimate will do."""
        return self if len(self) <= size else self._drawn(size, np.random.default_rng(0))

    def sample(self, size: int, rng: np.random.Generator) -> "Rows":
        """About `size` rows; all of them if that would save little."""
        return self if len(self) < 1.5 * size else self._drawn(size, rng)

    def mean(self, values: Array) -> float:
        """Of one value for each row, by the rows' weights."""
        return float(np.einsum("i,i->", self.weights, values) / self.weights.sum())

    def answers(self, predictor: Predictor, x: Array) -> Array:
        """What a predictor says of these features, in the form that `y` has."""
        return predictor.outputs_of(x)[:, 0] if self.numeric else predictor.decide(x)

    def error(self, answers: Array) -> float:
        """The share of these answers that are wrong or, for a number, their RMSE in its own units."""
        if self.numeric:
            return self.unit * float(np.sqrt(np.square(answers - self.y, dtype=np.float64).mean()))
        return float(np.mean(answers != self.y))

    def each_row(self, function: Callable[[Array], Array]) -> Array:
        """One value for each row of features, worked out in parts so that nothing in between grows large."""
        size = max(1024, 2**21 // (self.x.shape[1] + 4 * len(self.classes)))
        return np.concatenate([function(self.x[first : first + size]) for first in range(0, len(self), size)])


def balanced_weights(labels: Array, weights: Array) -> Array:
    shares = weights / np.bincount(labels, weights)[labels]
    return np.asarray(shares / shares.mean())
