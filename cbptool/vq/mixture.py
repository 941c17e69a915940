"""Finding segments as a latent class model: within one, numbers are normal and categories have shares of their own.

Unlike a distance, a likelihood needs no scale for a column, and gains nothing from a column of noise.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.search.nearest import assign
from cbptool.learning.losses import softmax
from cbptool.learning.rows import Rows
from cbptool.vq.lloyd import lloyd
from cbptool.vq.seeds import Generator, seeds

_LEVELS = 24  # Of a column; the rarer ones count as one.
_PRIOR_ROWS = 20  # A segment's variance starts from so many rows of the pooled one.
_CORRELATED = 48  # Up to so many columns of numbers, their correlation within segments is allowed for.
# What a further segment must gain, in nats: for each row, and in all, since a search finds some gain by chance.
_ROW_PRICE, _PRICE = 0.01, 12
_SCREENED, _BINS, _DEPENDENT = 128, 8, 4.5  # The most columns, the bins of each, and a normal deviate.
_STEPS, _SPARE = 12, 4


class Partition(NamedTuple):
    segments: Array  # (rows,): each row's, from 0
    clarity: float  # The log-likelihood gained for each row over a single segment, less the price of the parameters.


def indicators(codes: Array, size: int) -> Array:
    return np.asarray(codes[:, None] == np.arange(size), np.float32)


def _commonest(codes: Array, most: int = _LEVELS) -> Array:
    """Indicators of a column's common categories, and one for the rest."""
    _, own, counts = np.unique(codes, return_inverse=True, return_counts=True)
    ranks = np.minimum(np.argsort(np.argsort(-counts, kind="stable")), most)
    return indicators(ranks[own], int(ranks.max()) + 1)


def _binned(column: Array, bins: int) -> Array:
    edges = np.sort(column)[np.arange(1, bins) * np.count_nonzero(~np.isnan(column)) // bins]
    return np.where(np.isnan(column), -1, np.searchsorted(edges, column))


def dependent(numbers: Array, codes: Array) -> Array:
    """Which columns go with some other, by Pearson's test of independence; all, if none does.

    Segments show in several columns at once. A column that is lumpy by itself would only cut each of them up.
    """
    columns, bins = numbers.shape[1] + codes.shape[1], int(np.clip((len(codes) / 10) ** 0.5, 2, _BINS))
    if columns > _SCREENED:
        return np.ones(columns, bool)
    blocks = [_commonest(own, bins) for own in (*(_binned(column, bins) for column in numbers.T), *codes.T)]
    cells, sizes = np.hstack(blocks), np.array([block.shape[1] for block in blocks])
    expected, owners = np.outer(cells.sum(0), cells.mean(0)), np.repeat(np.eye(columns), sizes, axis=0)
    # The 1 keeps two rare categories that meet by chance from counting for much.
    statistics = owners.T @ (np.square(cells.T @ cells - expected) / (expected + 1)) @ owners
    freedom = np.maximum(np.outer(sizes - 1, sizes - 1), 1)
    deviates = (np.cbrt(statistics / freedom) - 1 + 2 / (9 * freedom)) * np.sqrt(4.5 * freedom)  # Wilson and Hilferty.
    np.fill_diagonal(deviates, 0)
    found = (deviates > _DEPENDENT).any(1)
    return np.asarray(found if found.any() else ~found)


def _blur(column: Array) -> Array:
    """A rounded value stands for the whole step round it, or each small count would be a tight segment."""
    values, own, counts = np.unique(column, return_inverse=True, return_counts=True)
    gaps = np.diff(values, prepend=np.nan, append=np.nan)
    return np.asarray(np.nan_to_num(np.fmin(gaps[:-1], gaps[1:]) ** 2 / 6 * (counts > 1))[own])


class Mixture:
    """Rows as their sufficient statistics: for each number 1, z and z², or zeros for a gap; then indicators."""

    def __init__(self, numbers: Array, codes: Array, weights: Array) -> None:
        kinds = np.array([len(np.unique(column[~np.isnan(column)])) for column in numbers.T], int)
        z = numbers[:, kinds > 2] - np.nanmean(numbers[:, kinds > 2], axis=0)
        z /= np.nanmax(np.abs(z), axis=0)  # The squares of very small numbers would vanish.
        z /= np.nanstd(z, axis=0)
        self.z, self.known = np.nan_to_num(z), ~np.isnan(z)
        squares = self.z**2 + np.reshape([_blur(column) for column in z.T], z.T.shape).T
        blocks = [_commonest(column) for column in (*codes.T, *numbers.T[kinds == 2])]
        self.statistics = np.column_stack([self.known, self.z, squares, *blocks, np.ones(len(z))]).astype(np.float32)
        self.weights, self.levels = weights / weights.mean(), np.array([block.shape[1] for block in blocks], int)
        self.owners = np.repeat(np.eye(len(blocks)), self.levels, axis=0)  # (indicators, categorical columns)
        self.whole = self._sums(np.ones((len(z), 1), np.float32))

    def _sums(self, memberships: Array) -> Array:
        return np.asarray((memberships * self.weights[:, None].astype(np.float32)).T @ self.statistics, np.float64)

    def _parts(self, sums: Array) -> list[Array]:
        """Counts, sums and squares of numbers; counts of categories; rows."""
        return np.split(sums, [*(self.z.shape[1] * np.arange(1, 4)), sums.shape[-1] - 1], axis=-1)

    def _moments(self, sums: Array) -> tuple[Array, Array, Array]:
        """Each segment's counts, means and sums of squared residuals."""
        counts, first, second = self._parts(sums)[:3]
        means = first / (counts + 1e-9)
        return counts, means, np.maximum(second - first * means, 0)

    def _pooled(self, sums: Array) -> Array:
        counts, _, residuals = self._moments(sums)
        return np.asarray(np.maximum(residuals.sum(0) / counts.sum(0), 1e-4))

    def _variances(self, sums: Array, pooled: Array) -> Array:
        """A floor keeps a value that many rows share, such as 0, from being a segment by itself."""
        counts, _, residuals = self._moments(sums)
        variances = (residuals + _PRIOR_ROWS * pooled) / (counts + _PRIOR_ROWS)
        return np.asarray(np.maximum(variances, pooled / 4))

    def _log_shares(self, sums: Array) -> Array:
        *_, counts, rows = self._parts(sums)
        return np.asarray(np.log((counts + self._parts(self.whole)[3] / len(self.z) + 1e-9) / (rows + 1)))

    def _log_densities(self, sums: Array) -> Array:
        """Of each row in each segment, with the segment's share."""
        means, variances = self._moments(sums)[1], self._variances(sums, self._pooled(sums))
        numbers = [-(means**2 / variances + np.log(variances)) / 2, means / variances, -0.5 / variances]
        terms = np.column_stack([*numbers, self._log_shares(sums), np.log(sums[:, -1] + 1e-9)])
        return np.asarray(self.statistics @ terms.T.astype(np.float32))

    def refined(self, segments: Array) -> Array:
        """After some steps of expectation and maximisation. A segment may lose all its rows, and is then dropped."""
        memberships = indicators(segments, int(segments.max()) + 1)
        for _ in range(_STEPS):
            densities = self._log_densities(self._sums(memberships))
            memberships = softmax(np.maximum(densities - densities.max(1, keepdims=True), -30))
            segments, before = densities.argmax(1), segments
            if np.mean(segments != before) < 0.002:
                break
        return np.asarray(np.unique(segments, return_inverse=True)[1])

    def _likelihoods(self, sums: Array, pooled: Array) -> Array:
        """The log-likelihood of each segment's rows by column, and lastly that of being in the segment."""
        (counts, _, residuals), variances, rows = self._moments(sums), self._variances(sums, pooled), sums[..., -1:]
        numbers = -(residuals / variances + counts * np.log(variances)) / 2
        categories = (self._parts(sums)[3] * self._log_shares(sums)) @ self.owners
        return np.concatenate([numbers, categories, rows * np.log(rows / len(self.z))], axis=-1)

    def merged(self, segments: Array) -> Array:
        """With those two segments made one that lose least by it."""
        sums = self._sums(indicators(segments, int(segments.max()) + 1))
        pooled = self._pooled(sums)
        own, losses = self._likelihoods(sums, pooled).sum(1), np.full((len(sums), len(sums)), np.inf)
        for first in range(1, len(sums)):
            losses[first, :first] = (
                own[first] + own[:first] - self._likelihoods(sums[first] + sums[:first], pooled).sum(1)
            )
        gone, kept = divmod(int(losses.argmin()), len(sums))
        return np.where(segments == gone, kept, segments - (segments > gone))

    def _correlation_gain(self, segments: Array, sums: Array) -> float:
        """Columns that go together within a segment would otherwise pay for cutting it into slices."""
        if not 1 < self.z.shape[1] <= min(_CORRELATED, len(self.z) // 10):
            return 0.0
        deviations = np.sqrt(self._variances(sums, self._pooled(sums)))
        residuals = (self.z - self._moments(sums)[1][segments]) / deviations[segments] * self.known
        products = residuals.T @ residuals / len(residuals)
        np.fill_diagonal(products, np.maximum(products.diagonal(), 1) * 1.001)
        return float(np.log(products.diagonal()).sum() - np.linalg.slogdet(products)[1]) / 2

    def judged(self, segments: Array) -> Partition:
        """A column pays for its parameters out of its own gain, or else is the same in all segments."""
        size, rows = int(segments.max()) + 1, len(segments)
        sums = self._sums(indicators(segments, size))
        gains = self._likelihoods(sums, self._pooled(sums)).sum(0)
        gains -= self._likelihoods(self.whole, self._pooled(self.whole))[0]
        parameters = np.r_[np.full(self.z.shape[1], 2), self.levels - 1] * (size - 1)
        gain = np.maximum(gains[:-1] - parameters * max(1, np.log(rows / size) / 4), 0).sum() + gains[-1]
        correlation = self._correlation_gain(segments, sums) - self._correlation_gain(0 * segments, self.whole)
        return Partition(segments, float(gain / rows + correlation - (_ROW_PRICE + _PRICE / rows) * (size - 1)))

    def points(self, segments: Array | None) -> Array:
        """The rows in a space for seeding, where a column counts by how much it tells of these segments."""
        points = np.column_stack([self.z, self._parts(self.statistics)[3], np.zeros(len(self.z))]).astype(np.float32)
        if segments is None:
            return points
        memberships = indicators(segments, int(segments.max()) + 1)
        within = (points - (memberships.T @ points / memberships.sum(0)[:, None])[segments]).var(0)
        between = np.maximum(points.var(0) - within, 0)
        return np.asarray(points * np.sqrt(between / (points.var(0) + 1e-9) / (within + 0.05)), np.float32)

    def descent(self, points: Array, sizes: range, rng: Generator) -> Iterator[Partition]:
        """From more segments than are wanted, seeded among the points, down to the fewest by merging."""
        rows = Rows(points, np.zeros(len(points), np.int32), self.weights)
        centres = lloyd(rows, seeds(rows, min(sizes[-1] + _SPARE, len(points)), rng), 5)
        start = np.unique(assign(points, centres), return_inverse=True)[1]
        while True:
            segments = self.refined(start)
            # Every size gets its turn, even if the model has no use for so many segments.
            segments = segments if segments.max() == start.max() or segments.max() >= sizes[-1] else start
            if segments.max() < sizes[-1]:
                yield self.judged(segments)
            if segments.max() < sizes[0]:
                return
            start = self.merged(segments)
