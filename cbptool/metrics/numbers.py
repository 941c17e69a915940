"""The tally of predicted numbers. It keeps root mean squares and never squares, so no size overflows or vanishes."""

import math
from typing import Any

import numpy as np

from cbptool.arrays import Array
from cbptool.learning.target import Number


def root_mean_square(values: Array) -> float:
    size = float(np.abs(values).max())
    return size and size * math.sqrt(np.square(values / size).mean())


class NumberTally:
    def __init__(self, target: Number) -> None:
        self.target, self.rows = target, 0
        self._rmse = self._mae = 0.0
        self._mean = self._deviation = 0.0  # Of the true values.

    def add(self, truth: Array, said: Array, probabilities: Array | None = None) -> None:
        if not len(truth):
            return
        self.rows += len(truth)
        new = len(truth) / self.rows

        def pooled(before: float, values: Array) -> float:
            return math.hypot(before * math.sqrt(1 - new), root_mean_square(values) * math.sqrt(new))

        self._rmse = pooled(self._rmse, said - truth)
        self._mae += float((np.abs(said - truth) / self.rows).sum()) - new * self._mae
        mean = float(truth[0] + ((truth - truth[0]) / len(truth)).sum())
        shift = mean - self._mean
        self._deviation = math.hypot(pooled(self._deviation, truth - mean), shift * math.sqrt(new * (1 - new)))
        self._mean += new * shift

    def result(self) -> dict[str, Any]:
        unexplained = self._rmse / self._deviation if self._deviation else math.inf
        r2 = 1 - unexplained * unexplained
        return {
            "rows": self.rows,
            "rmse": self._rmse,
            "mae": self._mae,
            "r2": r2 if math.isfinite(r2) else None,
            "baseline": {"rmse": math.hypot(self._deviation, self._mean - self.target.mean)},
        }
