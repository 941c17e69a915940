"""Telling whether a row is like those that a model was trained on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from cbptool.arrays import Array
from cbptool.drift.ordered import LARGEST
from cbptool.drift.sample import spread
from cbptool.kernels.search import centroids
from cbptool.kernels.search.nearest import Prototypes, assign, nearest, rank

_STRAY_ROWS = 2048  # Enough for a variance.
_CLUSTERS, _LEVELS = 32, 12  # For compact rows: the means, and the most categories of a column that are told apart.


def _embedded(x: Array, sources: Array, embedding: Array) -> Array:
    """Compact rows as points: a number with its tails drawn in, a gap in the middle, and indicators of categories."""
    values, (centres, scales, indicators) = x[:, sources], embedding
    points, numeric = (values == centres).astype(np.float32), indicators == 0
    standard = (values[:, numeric].clip(-LARGEST, LARGEST) - centres[numeric]) * scales[numeric]
    points[:, numeric] = np.nan_to_num(np.arcsinh(standard.clip(-1e30, 1e30).astype(np.float32)))
    return np.ascontiguousarray(points)


def _embedding_of(x: Array, sizes: Array) -> tuple[Array, Array]:
    entries: list[tuple[float, ...]] = []
    for source, column in enumerate(x.T.clip(-LARGEST, LARGEST)):
        known = np.sort(column[~np.isnan(column)]) if not np.isnan(column).all() else np.zeros(1)
        if sizes[source] > 1:
            counts = np.bincount(known.astype(np.intp))
            entries += [(source, level, 0, 1) for level in np.argsort(-counts, kind="stable")[:_LEVELS]]
        else:
            low, median, high = known[[len(known) // 20, len(known) // 2, -1 - len(known) // 20]]
            entries.append((source, median, 1 / max((high - low) / 3 or known[-1] - known[0] or 1, 1e-300), 0))
    sources, *embedding = np.array(entries, np.float64).T
    return sources.astype(np.intp), np.array(embedding)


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
    # Compact rows are no points, so they are embedded first. Then `means` and `scale` are for the embedding.
    sources: Array | None = None  # (coordinates,): the feature behind each
    embedding: Array | None = None  # (3, coordinates): a centre or a category, a scale, and 1 for a category

    @classmethod
    def of(cls, x: Array, units: Prototypes) -> "Familiarity":
        own = np.unique(assign(x, units), return_inverse=True)[1]
        sums = centroids.cluster_sums(x, own, np.ones(len(x)), int(own.max()) + 1)
        means, sizes, some = centroids.means(sums, sums[:, :-1]), sums[:, -1], spread(len(x), _STRAY_ROWS)
        variances = np.square(x[some] - means[own[some]]).mean(0) + 0.01 * x[some].var(0)
        scale = np.float32(1) / np.sqrt(variances + 0.05 * (variances.mean() or np.float32(1)))
        near, squares = rank(x * scale, means * scale, 2)
        # A row pulls its own mean towards itself, so it is measured as if it had been left out.
        mates = np.maximum(sizes[near[:, 0]] - 1, 1e-9)
        left_out = np.minimum((squares[:, 0] + 1e-9) * (1 + 1 / mates) ** 2, squares[:, 1])
        usual = max(float(np.quantile(left_out, 0.99)), 1.0)
        return cls(means * scale, scale, usual * (1.1 + 60 / len(x)))

    @classmethod
    def of_compact(cls, x: Array, sizes: Array) -> "Familiarity":
        """For numbers in their own units and the codes of categories, where `sizes` are the encoding's."""
        x = x[spread(len(x), _STRAY_ROWS)]
        sources, embedding = _embedding_of(x, sizes)
        points = _embedded(x, sources, embedding)
        seeds = points[spread(len(x), min(_CLUSTERS, 1 + len(x) // 16))]
        return replace(cls.of(points, Prototypes.of(seeds)), sources=sources, embedding=embedding)

    @cached_property
    def _prototypes(self) -> Prototypes:
        return Prototypes.of(self.means)

    def _points(self, x: Array) -> Array:
        points = x if self.sources is None or self.embedding is None else _embedded(x, self.sources, self.embedding)
        return np.asarray(points * self.scale.astype(np.float32))

    def is_unfamiliar(self, x: Array) -> Array:
        return np.asarray(nearest(self._points(x), self._prototypes)[1] > self.reach)

    def offsets(self, x: Array) -> Array:
        """From the nearest mean to each row, (rows, features). Beyond a length of 1 a row is unfamiliar."""
        points = self._points(x)
        offsets = (points - self.means[assign(points, self._prototypes)]) / self.reach**0.5
        if self.sources is None:
            return np.asarray(offsets)
        squares = np.zeros(x.shape)
        np.add.at(squares.T, self.sources, np.square(offsets).T)
        return np.sqrt(squares)
