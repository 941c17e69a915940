"""Sums of some rows' statistics by bin, for every column at once."""

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.simd.jit import kernel


@kernel
def _histograms(bins: Array, rows: Array, statistics: Array, out: Array) -> None:
    for row in rows:
        for k in range(0, statistics.shape[1], 2):
            first, second = statistics[row, k], statistics[row, k + 1]
            for column in range(bins.shape[1]):
                out[column, bins[row, column], k] += first
                out[column, bins[row, column], k + 1] += second


def histograms(bins: Array, rows: Array, statistics: Array, size: int) -> Array:
    """(columns, size, statistics), from uint8 `bins` (rows, columns) and an even number of float64 statistics a row."""
    out = np.zeros((bins.shape[1], size, statistics.shape[1]))
    _histograms(bins, rows, statistics, out)
    return out
