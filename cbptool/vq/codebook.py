"""The codebook of Paper A, and its calibration."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.search.nearest import Prototypes, assign, nearest, rank
from cbptool.learning.predictor import Units


@dataclass(frozen=True, eq=False)
class Codebook:
    """Equation (2): a row has the class, or the mean, of its nearest prototype."""

    kind: ClassVar[str] = "codebook"

    centres: Array  # (units, columns)
    masses: Array  # (units,): the weight of the rows in each cluster
    owners: Array | None = None  # (units,): each prototype's class
    shares: Array | None = None  # (units, classes): the paper's α, once calibrated
    radii: Array | None = None  # (units,): from kMER, or read out of a network
    gains: Array | None = None  # (units,): read out of a network
    means: Array | None = None  # (units,): of a number in each cluster, in standard units
    spreads: Array | None = None  # (units,): the deviation round each of those means

    def __len__(self) -> int:
        return len(self.centres)

    @cached_property
    def prototypes(self) -> Prototypes:
        return Prototypes.of(self.centres)

    @cached_property
    def probabilities(self) -> Array:
        """Each cluster's shares, smoothed by half a row that is spread over the classes."""
        assert self.shares is not None
        masses = np.maximum(self.masses, 1)[:, None]
        return np.asarray((self.shares * masses + 0.5 / self.shares.shape[1]) / (masses + 0.5))

    @property
    def _scores(self) -> Array:
        return self.probabilities if self.means is None else self.means[:, None]

    @property
    def calibrated(self) -> bool:
        return self.shares is not None or self.means is not None

    def outputs_of(self, x: Array) -> Array:
        return np.asarray(self._scores[assign(x, self.prototypes)])

    def decide(self, x: Array) -> Array:
        clusters = assign(x, self.prototypes)
        return clusters if self.shares is None or self.owners is None else self.owners[clusters]

    def classify(self, x: Array) -> tuple[Array, Array]:
        assert self.owners is not None
        clusters = assign(x, self.prototypes)
        return self.owners[clusters], self.probabilities[clusters]

    def contributions(self, row: Array) -> tuple[Array, Array]:
        parts = np.zeros_like(self._scores)
        winner = assign(row[None], self.prototypes)[0]
        parts[winner] = self._scores[winner]
        return parts, np.zeros(parts.shape[1])

    def describe(self) -> Units:
        owners = np.full(len(self), -1) if self.owners is None else self.owners
        widths = None if self.radii is None else self.radii[:, None] * np.ones(self.centres.shape)
        strengths = self.masses if self.shares is None else self.shares.max(1)
        return Units(self.centres, owners, strengths if self.means is None else self.means, widths)

    def calibrate(self, x: Array, labels: Array, weights: Array, classes: int) -> tuple["Codebook", Array, Array]:
        """Step 2 of the paper: with the class shares of these rows; also their clusters and distances.

        An empty cluster keeps its class, or takes that of the nearest row. Of tied classes, the
        prototype's own wins, and then the first.
        """
        clusters, squares = nearest(x, self.prototypes)
        counts = np.bincount(clusters.astype(np.intp) * classes + labels, weights, len(self) * classes).reshape(
            -1, classes
        )
        masses = counts.sum(1)
        empty, units = np.flatnonzero(masses == 0), np.arange(len(self))
        if len(empty):
            counts[empty, labels[assign(self.centres[empty], x)] if self.owners is None else self.owners[empty]] = 1
        owners = counts.argmax(1)
        if self.owners is not None:
            owners = np.where(counts[units, self.owners] == counts[units, owners], self.owners, owners)
        return (
            replace(self, masses=masses, owners=owners, shares=counts / counts.sum(1, keepdims=True)),
            clusters,
            squares,
        )

    def calibrate_number(self, x: Array, y: Array, weights: Array) -> tuple["Codebook", Array, Array]:
        """With the mean and the spread of `y` in each cluster. An empty one takes the value of the nearest row."""
        clusters, squares = nearest(x, self.prototypes)
        masses, sums = (np.bincount(clusters, values, len(self)) for values in (weights, weights * y))
        sizes = np.where(masses > 0, masses, 1)
        means = sums / sizes
        if len(empty := np.flatnonzero(masses == 0)):
            means[empty] = y[assign(self.centres[empty], x)]
        spreads = np.sqrt(np.bincount(clusters, weights * np.square(y - means[clusters]), len(self)) / sizes)
        return replace(self, masses=masses, owners=None, means=means, spreads=spreads), clusters, squares

    def left_out(self, x: Array, y: Array, weights: Array) -> Array:
        """What each of the calibrating rows would be given without its own value; if alone, its next cluster's mean."""
        assert self.means is not None
        near = rank(x, self.prototypes, min(2, len(self)))[0]
        masses, means = self.masses[near[:, 0]], self.means[near]
        others = masses - weights
        sums = means[:, 0] * masses - weights * y
        return np.asarray(np.divide(sums, others, out=means[:, -1].copy(), where=others > 1e-6))
