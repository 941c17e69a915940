"""The codebook of Paper A, and its calibration."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.search.nearest import Prototypes, assign, nearest
from cbptool.learning.predictor import Units


@dataclass(frozen=True, eq=False)
class Codebook:
    """Equation (2): a row has the class of its nearest prototype."""

    kind: ClassVar[str] = "codebook"

    centres: Array  # (units, columns)
    masses: Array  # (units,): the weight of the rows in each cluster
    owners: Array | None = None  # (units,): each prototype's class
    shares: Array | None = None  # (units, classes): the paper's α, once calibrated
    radii: Array | None = None  # (units,): from kMER, or read out of a network
    gains: Array | None = None  # (units,): read out of a network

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
    def calibrated(self) -> bool:
        return self.shares is not None

    def outputs_of(self, x: Array) -> Array:
        return np.asarray(self.probabilities[assign(x, self.prototypes)])

    def decide(self, x: Array) -> Array:
        clusters = assign(x, self.prototypes)
        return clusters if self.shares is None or self.owners is None else self.owners[clusters]

    def classify(self, x: Array) -> tuple[Array, Array]:
        assert self.owners is not None
        clusters = assign(x, self.prototypes)
        return self.owners[clusters], self.probabilities[clusters]

    def contributions(self, row: Array) -> tuple[Array, Array]:
        parts = np.zeros_like(self.probabilities)
        winner = assign(row[None], self.prototypes)[0]
        parts[winner] = self.probabilities[winner]
        return parts, np.zeros(parts.shape[1])

    def describe(self) -> Units:
        owners = np.full(len(self), -1) if self.owners is None else self.owners
        widths = None if self.radii is None else self.radii[:, None] * np.ones(self.centres.shape)
        return Units(self.centres, owners, self.masses if self.shares is None else self.shares.max(1), widths)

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
