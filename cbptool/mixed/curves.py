"""The first family: a curve for each column, which the other two start from."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.mixed import curves as kernels
from cbptool.kernels.mixed import losses
from cbptool.kernels.simd import pool
from cbptool.kernels.simd.layout import buffer
from cbptool.mixed.prepared import Prepared
from cbptool.mixed.settings import Settings

_FIRST_SPREAD = 0.02


@dataclass(frozen=True)
class Curves:
    bias: Array  # (scores,): the best constant
    starts: Array  # (features + 1,): of each feature's knots
    values: Array  # (bags, scores, knots)
    scores: Array  # (bags, scores, padded rows): without the bias

    def offsets(self, share: float) -> Array:
        """Scores for another family to start from."""
        out = buffer(*self.scores.shape)
        out[:] = self.scores * np.float32(share) + self.bias[:, None]
        return out


def best_constant(rows: Prepared) -> Array:
    y, weights = rows.truth.y, rows.truth.weights.astype(np.float64)
    if rows.truth.loss == losses.SQUARED:
        return np.array([np.average(y, weights=weights)], np.float32)
    logs = np.log(np.bincount(y.astype(np.intp), weights, max(2, rows.scores)) + 0.5)
    return np.asarray(np.diff(logs) if rows.scores == 1 else logs - logs.mean(), np.float32)


def fit_curves(rows: Prepared, settings: Settings, clock: Callable[[], float]) -> Curves:
    """Sweep for as long as the held-out rows gain."""
    sizes, bias, bags = [len(feature.places) for feature in rows.features], best_constant(rows), len(rows.bags)
    places = np.concatenate([np.zeros(0), *(feature.places for feature in rows.features)])
    grid = kernels.Grid(np.cumsum([0, *sizes]), places, rows.ordered, rows.positions)
    values, jumps = np.zeros((2, bags, rows.scores, len(places)))
    spreads = np.full((bags, rows.scores, len(sizes)), _FIRST_SPREAD)
    scores = buffer(bags, rows.scores, len(rows.truth.y))
    scores += bias[:, None]

    def sweep(bag: int) -> None:
        weights = rows.bags[bag].weights
        errors = rows.truth.y - scores[bag, 0] if rows.truth.loss == losses.SQUARED else 1
        dispersion = float(np.square(weights * errors).sum() / weights.sum()) + 1e-6
        how = kernels.Smoothing(dispersion, settings.curve_step, settings.jump_evidence)
        own, space = kernels.Curves(values[bag], jumps[bag], spreads[bag]), kernels.workspace(max(sizes, default=1))
        state = scores[bag], rows.truth.y, weights, buffer(2, *scores[bag].shape)
        kernels.backfit(grid, own, how, rows.truth.loss, state, space)

    least = np.inf
    for _ in range(settings.sweeps):
        pool.each(sweep, range(bags))
        if not (loss := rows.held.mean_loss(rows.gather(scores))) < least and np.isfinite(least):
            break
        least, best = loss, Curves(bias, grid.starts, values.copy(), scores - bias[:, None])
        if clock() >= 1:
            break
    return best
