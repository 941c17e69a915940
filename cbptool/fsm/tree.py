"""Clusters by Paper B's decision tree: runs of filled histogram bins, chained over the columns."""

import numpy as np

from cbptool.arrays import Array


def _runs(values: Array, labels: Array, classes: int, bins: int) -> Array | None:
    """Each row's run of adjacent filled bins within its class; None if no class has two runs."""
    low, high = float(values.min()), float(values.max())
    if low == high:
        return None
    places = labels * bins + np.minimum(((values - low) * (bins / (high - low))).astype(np.intp), bins - 1)
    filled = np.bincount(places, minlength=classes * bins).reshape(classes, bins) > 0
    runs = np.cumsum(np.diff(filled.astype(int), prepend=0) > 0, axis=1)
    return runs.ravel()[places] if runs.max() > 1 else None


def leaves(x: Array, labels: Array, columns: Array, budget: int, noise: float) -> tuple[Array, int]:
    """Each row's leaf, and the number of bins reached. `columns` has the most discriminating first.

    The resolution doubles down to `noise`, and no further once a column has to be passed over
    because its runs would exceed the budget.
    """
    labels = np.unique(labels, return_inverse=True)[1]
    found, bins, full = labels, 2, False
    while not full and 2 * bins * noise <= 1:
        bins *= 2
        for column in columns:
            runs = _runs(np.ascontiguousarray(x[:, column]), labels, int(labels.max()) + 1, bins)
            if runs is not None:
                chained = found * (runs.max() + 1) + runs
                present = np.bincount(chained) > 0
                if present.sum() <= budget:
                    found = (np.cumsum(present) - 1)[chained]
                full |= present.sum() > budget
    return found, bins


def on_bin_edges(x: Array, low: Array, high: Array, bins: int) -> tuple[Array, Array]:
    """Equation (5): a cuboid that starts at bin i and takes l bins has C = min + s(i + l/2) and σ = ls/2."""
    start = x.min(0).astype(np.float64)
    size = np.where(x.max(0) > start, x.max(0) - start, 1e-30) / bins
    first, last = (np.minimum(np.floor((edge - start) / size + 1e-5), bins - 1) for edge in (low, high))
    return start + size * (first + last + 1) / 2, size * (last - first + 1) / 2
