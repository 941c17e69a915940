"""A column of many categories, as a few features: indicators for the commonest, a count and the mean target."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from cbptool.arrays import Array
from cbptool.features import constants
from cbptool.features.encoders.base import Blocks, Inputs, require_all
from cbptool.features.encoders.categories import Categories

_MOST_MEANS = 16
_DIGITS = 6


def _targets(y: Array) -> list[Array]:
    """A number itself; else whether a row is of each of the commonest classes, or of the second of two."""
    if y.dtype.kind == "f":
        return [y]
    sizes = np.bincount(y)
    classes = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_MEANS]) if len(sizes) > 2 else [1]
    return [y == label for label in classes]


def _shrunk(sums: Array, counts: Array, prior: float) -> Array:
    return np.asarray((sums + constants.PRIOR_ROWS * prior) / (counts + constants.PRIOR_ROWS))


@dataclass(frozen=True)
class ManyLevels(Categories):
    """A row of no known level has no indicator, a count of 0 and the overall mean."""

    kind: ClassVar[str] = "many-levels"

    counts: Sequence[int] = ()  # The training rows of each level.
    indicated: Sequence[int] = ()  # The places of the levels with an indicator.
    means: Sequence[Sequence[float]] = ()  # For each target: each level's mean, and last the overall one.

    def fit(self, inputs: Inputs) -> Self:
        codes = self.codes(inputs)
        counts = np.bincount(codes[codes >= 0], minlength=len(self.levels))
        commonest = np.argsort(-counts, kind="stable")[: constants.INDICATORS]
        least = max(constants.INDICATOR_ROWS, constants.INDICATOR_SHARE * len(codes) if inputs.labels else 0)
        indicated = np.sort(commonest[counts[commonest] >= least])
        means = self._means(codes, inputs.labels.y).tolist() if inputs.labels else []
        return replace(self, counts=counts.tolist(), indicated=indicated.tolist(), means=means)

    def _means(self, codes: Array, y: Array) -> Array:
        size, means = len(self.levels) + 1, []
        own = codes % size
        for target in _targets(y):
            prior = float(target.mean(dtype=np.float64))
            means.append([*_shrunk(np.bincount(own, target, size), np.bincount(own, None, size), prior)[:-1], prior])
        return np.round(means, _DIGITS)

    def _out_of_fold(self, codes: Array, y: Array, folds: Array) -> Array:
        """Each row's means, from the rows of the other folds alone. With its own label in them, they would leak it."""
        shape = (len(self.levels) + 1, constants.FOLDS)
        cells = codes % shape[0] * shape[1] + folds

        def of_other_folds(weights: Array | None) -> Array:
            sums = np.bincount(cells, weights, shape[0] * shape[1]).reshape(shape)
            sums[-1] = 0
            return np.asarray(sums.sum(1, keepdims=True) - sums).ravel()

        counts, out = of_other_folds(None), np.empty((len(y), len(self.means)), np.float32)
        for place, target in enumerate(_targets(y)):
            out[:, place] = _shrunk(of_other_folds(target), counts, self.means[place][-1])[cells]
        return out

    def _was_fitted_on(self, codes: Array, y: Array) -> bool:
        if not np.array_equal(np.bincount(codes[codes >= 0], minlength=len(self.levels)), self.counts):
            return False
        means = self._means(codes, y)
        return means.shape == np.shape(self.means) and np.allclose(
            means, self.means, rtol=0, atol=10.0 ** (1 - _DIGITS)
        )

    @cached_property
    def table(self) -> Array:
        indicators = np.equal.outer(np.arange(len(self.levels) + 1), np.array(self.indicated, int))
        return np.column_stack([indicators, np.log1p([*self.counts, 0]), *self.means])

    @property
    def names(self) -> Sequence[str]:
        means = [f"mean{place + 1}" for place in range(len(self.means))] if len(self.means) != 1 else ["mean"]
        indicators = [f"{self.column}={self.levels[place]}" for place in self.indicated]
        return [*indicators, *(f"{self.column}.{part}" for part in ("log_count", *means))]

    @property
    def sizes(self) -> Sequence[int]:
        return [1] * len(self.indicated) + [0] * (1 + len(self.means))

    def check(self) -> None:
        super().check()
        require_all([count >= 0 or None for count in self.counts], bool, len(self.levels))
        require_all([range(len(self.levels)).index(place) for place in self.indicated], int)
        for means in self.means:
            require_all(means, int | float, len(self.levels) + 1)

    def encode(self, inputs: Inputs) -> Blocks:
        codes, labels = self.codes(inputs), inputs.labels
        if not (self.means and labels and self._was_fitted_on(codes, labels.y)):
            return lambda rows: self.table.take(codes[rows], axis=0)
        means = self._out_of_fold(codes, labels.y, labels.folds())

        def block(rows: slice) -> Array:
            features = self.table.take(codes[rows], axis=0)
            features[:, -len(self.means) :] = means[rows]
            return features

        return block

    def decode(self, features: Array) -> dict[str, list[Any]]:
        """The strongest level, unless those without an indicator are stronger together."""
        shares = features[:, : len(self.indicated)]
        strongest = np.column_stack([shares, 1 - shares.sum(1)]).argmax(1)
        return self.decoded(np.array([*self.indicated, -1])[strongest])

    def condition(self, feature: int, above: bool, bound: float) -> dict[str, Any]:
        if feature < len(self.indicated):
            return self.is_level(self.indicated[feature], above)
        return {"column": self.names[feature], "operator": ">" if above else "<=", "value": bound}
