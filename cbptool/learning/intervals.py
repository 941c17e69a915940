"""Prediction intervals for a number, set on rows that the model did not learn from.

A row's spread is a product of a few step functions: of the prediction, and of the features that tell most about
the size of the errors. Quantiles of the errors over their spreads then give the bounds (split conformal prediction).
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from cbptool.arrays import Array

_BINS, _MOST_FACTORS = 8, 5
_BIN_ROWS = 30  # The least that a bin's mean error rests on.
_PRIOR_ROWS = 10  # How far a bin's factor is drawn towards 1.
_MOST_ROWS, _MOST_FEATURES, _QUANTILES = 50_000, 200, 2001


def _edges(values: Array) -> Array:
    bins = int(np.clip(len(values) // _BIN_ROWS, 1, _BINS))
    known = np.sort(values[~np.isnan(values)]) if not np.isnan(values).all() else np.zeros(1)
    even = np.minimum(np.arange(1, _BINS), bins - 1) / bins
    shares = even / 2 + (1 - np.cos(np.pi * even)) / 4  # The outer bins are narrower: errors often grow in the tails.
    return np.asarray(known[(shares * (len(known) - 1)).astype(int)])


def _bins(values: Array, edges: Array) -> Array:
    """A gap has a bin of its own, the last."""
    return np.asarray(np.searchsorted(edges, values) + np.isnan(values))


def _factors(bins: Array, sizes: Array) -> tuple[Array, Array, float]:
    """A factor for each bin; each row's, as if it had been left out; and what those gain in Laplace likelihood."""
    sums, counts = (np.bincount(bins, weights, _BINS + 1) + _PRIOR_ROWS for weights in (sizes, None))
    others = (sums[bins] - sizes) / (counts[bins] - 1)
    return sums / counts, others, float(np.sum(sizes - sizes / others - np.log(others)))


@dataclass(frozen=True, eq=False)
class Intervals:
    """All in the target's standard units."""

    kind: ClassVar[str] = "intervals"

    sources: Array  # (factors,): 0 for the prediction, else the number of a feature from 1
    edges: Array  # (factors, bins - 1)
    factors: Array  # (factors, bins + 1)
    quantiles: Array  # Of errors over spreads, in order and at equal steps of rank.
    rows: int  # Those that the quantiles come from.

    @classmethod
    def fit(cls, x: Array, predicted: Array, y: Array) -> "Intervals | None":
        """From held-out rows, if there are any: their features, the predictions for them, and their true values."""
        if not len(y):
            return None
        some = slice(None, None, -(-len(y) // _MOST_ROWS))
        errors = y[some].astype(np.float64) - predicted[some]
        columns = [predicted[some], *x[some, :_MOST_FEATURES].T]
        edges = np.array([_edges(column.astype(np.float64)) for column in columns])
        bins = [_bins(*both) for both in zip(columns, edges, strict=True)]
        usual = float(np.abs(errors).mean()) or 1.0
        sources, factors, spreads = list[int](), list[Array](), np.ones(len(errors))
        for _ in range(_MOST_FACTORS if errors.any() else 0):
            sizes = np.abs(errors) / (usual * spreads)
            gains = [_factors(own, sizes / (sizes.mean() or 1))[2] for own in bins]
            # The best of many columns gains a little by chance.
            if max(gains) < 2 + np.log(len(columns)):
                break
            sources.append(int(np.argmax(gains)))
            table, others, _ = _factors(bins[sources[-1]], sizes / sizes.mean())
            factors.append(table)
            spreads *= others
        quantiles = np.quantile(errors / spreads, np.linspace(0, 1, min(len(errors), _QUANTILES)))
        return cls(np.array(sources, int), edges[sources], np.reshape(factors, (-1, _BINS + 1)), quantiles, len(errors))

    def bounds(self, x: Array, predicted: Array, share: float) -> Array:
        """(rows, 2): between these lies this share of new rows' true values. They always hold the prediction."""
        spreads = np.ones(len(x))
        for source, edges, factors in zip(self.sources.tolist(), self.edges, self.factors, strict=True):
            spreads *= factors[_bins(x[:, source - 1] if source else predicted, edges)]
        # A new error falls below the one of rank r among n with a chance of r / (n + 1).
        ranks = (1 + np.array([-share, share])) / 2 * (self.rows + 1)
        low, high = np.interp(ranks, np.linspace(1, self.rows, len(self.quantiles)), self.quantiles)
        return np.asarray(predicted[:, None] + np.outer(spreads, [min(low, 0), max(high, 0)]))
