"""Telling whether a row is like those that a model was trained on."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.search import centroids
from cbptool.kernels.search.nearest import Prototypes, assign, nearest, rank


@dataclass(frozen=True, eq=False)
class Familiarity:
    """A row is unfamiliar if it is much farther from every unit's rows than training rows were.

    Training pushes centres away from their rows, so a unit is represented by the mean of the rows
    nearest to it. Each feature counts by how little rows stray from those means in it.
    """

    kind: ClassVar[str] = "familiarity"

    means: Array  # (clusters, features), times `scale`
    scale: Array  # (features,)
    reach: float  # The squared distance above which a row is unfamiliar.

    @classmethod
    def of(cls, x: Array, units: Prototypes) -> "Familiarity":
        own = np.unique(assign(x, units), return_inverse=True)[1]
        sums = centroids.cluster_sums(x, own, np.ones(len(x)), int(own.max()) + 1)
        means, sizes, strays = centroids.means(sums, sums[:, :-1]), sums[:, -1], x[:2048]
        variances = np.square(strays - means[own[:2048]]).mean(0) + 0.01 * strays.var(0)
        scale = np.float32(1) / np.sqrt(variances + 0.05 * (variances.mean() or np.float32(1)))
        near, squares = rank(x * scale, means * scale, 2)
        # A row pulls its own mean towards itself, so it is measured as if it had been left out.
        mates = np.maximum(sizes[near[:, 0]] - 1, 1e-9)
        left_out = np.minimum((squares[:, 0] + 1e-9) * (1 + 1 / mates) ** 2, squares[:, 1])
        usual = max(float(np.quantile(left_out, 0.99)), 1.0)
        return cls(means * scale, scale, usual * (1.1 + 60 / len(x)))

    @cached_property
    def _prototypes(self) -> Prototypes:
        return Prototypes.of(self.means)

    def is_unfamiliar(self, x: Array) -> Array:
        return np.asarray(nearest(x * self.scale.astype(np.float32), self._prototypes)[1] > self.reach)
