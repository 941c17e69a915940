"""Choices that use labels. Each is judged on rows that it was not fitted on, by their nearest neighbours."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.features import constants, geometry
from cbptool.kernels.search.nearest import rank
from cbptool.kernels.simd.layout import to_panels
from cbptool.kernels.simd.product import gram, product

_FOLDS = 4
_BEYOND_CHANCE = 2  # Standard errors. More would also stop it on tables with a weak signal.
_WHITENED_COLUMNS = 200


class Jury(NamedTuple):
    """Some rows of a sample, in folds."""

    rows: Array
    labels: Array
    folds: Array

    @classmethod
    def of(cls, labels: Array, groups: Array | None, size: int = geometry.ROWS) -> "Jury":
        rng = np.random.default_rng(0)
        rows = rng.permutation(len(labels))[:size]
        own = np.arange(len(rows)) if groups is None else np.unique(groups[rows], return_inverse=True)[1]
        return cls(rows, labels[rows], rng.permutation(own.max() + 1)[own] % _FOLDS)

    def splits(self) -> list[Array]:
        """For each fold, which rows it holds out. There are no folds where too few would be left."""
        held = [self.folds == fold for fold in range(_FOLDS)]
        return held if all(0 < own.sum() <= len(own) - constants.NEIGHBOURS for own in held) else []

    def losses(self, x: Array, held: Array) -> Array:
        """For each held row, the squared share of its nearest other rows that have another class."""
        near = rank(x[held], x[~held], constants.NEIGHBOURS)[0]
        return np.asarray(np.mean(self.labels[~held][near] != self.labels[held, None], axis=1) ** 2)

    def prefers(self, challenger: Array, holder: Array) -> bool:
        """Whether the first of two ways to make these rows' features clearly brings rows of one class together."""
        gains = [self.losses(holder, held) - self.losses(challenger, held) for held in self.splits()]
        return _is_clear(gains, constants.CLEAR_GAIN)

    def beats_chance(self, x: Array, losses: Sequence[Array]) -> bool:
        """Whether these losses are clearly below those of labels that are noise, among which any choice is luck."""
        blind = self._replace(labels=np.roll(self.labels, 1))
        gains = [blind.losses(x, held) - own for held, own in zip(self.splits(), losses, strict=True)]
        return _is_clear(gains, _BEYOND_CHANCE)


def _is_clear(gains: Sequence[Array], errors: float) -> bool:
    joined = np.concatenate([*gains, np.zeros(1)])
    return bool(joined.mean() > errors * joined.std() / len(joined) ** 0.5)


def _mapped(x: Array, matrix: Array) -> Array:
    return product(x, to_panels(matrix), len(matrix))


def _within_classes(x: Array, labels: Array) -> tuple[Array, Array]:
    """The variances, with a mean of about 1, and their axes."""
    variances, axes = np.linalg.eigh(gram(x - geometry.class_means(x, labels)[0][labels]).astype(np.float64))
    return np.maximum(variances, 0) / max(variances.mean(), 1e-300) + constants.WHITENING_RIDGE, axes


def _whitener(variances: Array, axes: Array, power: float) -> Array:
    return np.asarray((axes * variances**-power) @ axes.T)


def whitening(x: Array, jury: Jury) -> Array | None:
    """A power of the covariance within classes, if that clearly brings new rows near those of their class."""
    splits = jury.splits()
    if not splits or not 1 < x.shape[1] <= min(_WHITENED_COLUMNS, len(x) / 2):
        return None
    fits = [_within_classes(x[~held], jury.labels[~held]) for held in splits]
    best, least = 0.0, [jury.losses(x, held) for held in splits]
    for power in constants.WHITENING_POWERS:
        losses = [jury.losses(_mapped(x, _whitener(*fit, power)), held) for fit, held in zip(fits, splits, strict=True)]
        if not _is_clear([before - after for before, after in zip(least, losses, strict=True)], constants.CLEAR_GAIN):
            break
        best, least = power, losses
    if not best or not jury.beats_chance(x, least):
        return None
    matrix = _whitener(*_within_classes(x, jury.labels), best)
    return np.asarray(matrix * np.sqrt(np.mean(x * x) / np.mean(np.square(_mapped(x, matrix)))))
