"""Scores by rank, which make a column's spread even whatever its tails."""

from dataclasses import replace
from statistics import NormalDist

import numpy as np

from cbptool.arrays import Array
from cbptool.features import constants
from cbptool.features.steps import Rank

_KNOTS = 17


def _standardised(step: Rank, sample: Array) -> tuple[Rank, Array]:
    """The step with scores of mean 0 and deviation 1, and their correlation with each standardised column."""
    scores = step.apply(np.array(sample, order="C"))
    mean, spread = scores.mean(0, dtype=np.float64), scores.std(0, dtype=np.float64)
    spread[spread == 0] = 1
    covariance = np.mean(scores * sample, 0, np.float64) - mean * sample.mean(0, dtype=np.float64)
    return replace(step, values=(step.values - mean) / spread), covariance / spread


def rank_scores(sample: Array, flatten: float = 0.0) -> Rank:
    """Through a few quantiles of each column to the normal deviates of their mid-ranks.

    A column that is far from normal goes `flatten` of the way to the mid-ranks themselves, which give its tails no
    more room than its middle. One that is nearly normal must stay straight, or a linear map could not unmix it.
    """
    ordered, rows = np.sort(sample.T, axis=1), len(sample)
    normal = NormalDist()
    reach = min(normal.inv_cdf(1 - 0.5 / max(rows, 2)), 3.0)
    shares = [0.0, *(normal.cdf(z) for z in np.linspace(-reach, reach, _KNOTS)[1:-1]), 1.0]
    knots = ordered[:, np.round(np.array(shares) * (rows - 1)).astype(int)]
    places = [np.searchsorted(c, k) + np.searchsorted(c, k, "right") for c, k in zip(ordered, knots, strict=True)]
    ranks, deviates = np.transpose(places) / (2 * rows), np.linspace(-5, 5, 401)
    values = np.interp(ranks, [normal.cdf(z) for z in deviates], deviates)
    step, straightness = _standardised(Rank(knots.T.astype(np.float64), values, np.ones(sample.shape[1])), sample)
    if not flatten:
        return step
    share = flatten * np.clip((1 - straightness / np.maximum(sample.std(0), 1e-30)) / constants.CROOKED, 0, 1)
    return _standardised(replace(step, values=values + share * ((ranks - 0.5) * 12**0.5 - values)), sample)[0]


def rank_transform(sample: Array, chosen: Array, flatten: float) -> Rank:
    """Rank scores for the chosen columns; the others pass unchanged."""
    scores, size = rank_scores(sample[:, chosen], flatten), sample.shape[1]
    knots, values = np.zeros((_KNOTS, size)), np.zeros((_KNOTS, size))
    knots[:, chosen], values[:, chosen] = scores.knots, scores.values
    return Rank(knots, values, np.ones(size))
