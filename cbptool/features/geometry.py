"""Quick looks at labelled features, from which the default settings follow."""

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.search import centroids
from cbptool.kernels.search.nearest import rank, squared_distances
from cbptool.kernels.simd.layout import to_panels
from cbptool.kernels.simd.product import gram, product

ROWS = 1500
"""Enough rows for any of these estimates."""

_NEIGHBOURS = 8
_WHITENED_COLUMNS = 200


def _class_means(x: Array, labels: Array) -> tuple[Array, Array]:
    sums = centroids.cluster_sums(x, labels, np.ones(len(x)), int(labels.max()) + 1)
    return centroids.means(sums, np.zeros_like(sums[:, :-1])), sums[:, -1]


def relevance(x: Array, labels: Array) -> Array:
    """η², the share of each column's variance that lies between classes, plus what chance would give."""
    centred = x - x.mean(0)
    means, sizes = _class_means(centred, labels)
    total = np.einsum("ij,ij->j", centred, centred)
    between = np.einsum("c,cj,cj->j", sizes, means, means)
    return np.asarray(between / np.where(total > 0, total, 1) + max(1, int(np.count_nonzero(sizes)) - 1) / len(labels))


def _class_separation(x: Array, labels: Array) -> Array:
    """How far each standardised column sets any one class apart, beyond chance. A rare class adds little to η²."""
    means, sizes = _class_means(x - x.mean(0), labels)
    shifts = np.maximum(np.square(means) - 12 / np.maximum(sizes, 1)[:, None], 0).max(0)
    return np.asarray(shifts / (shifts + 4) / max(2, int(np.count_nonzero(sizes))))


def emphasis(x: Array, labels: Array) -> Array:
    """A factor for each standardised column, by how much the classes differ in its mean or its spread."""
    telling = np.maximum(relevance(x, labels) + relevance(np.abs(x), labels), _class_separation(x, labels))
    # The floor spares columns that tell only in company, the more so the less any tells alone.
    telling += 0.003 + 0.05 * max(0, 1 - 2.5 * telling.max())
    # Mild among the columns that tell something, and steep towards those that tell nothing.
    return np.asarray(telling**0.25 * np.sqrt(telling / (telling + 0.03)))


def _disagreement(x: Array, labels: Array, neighbours: int) -> Array:
    """For each row, the share of its nearest other rows that have another class."""
    near = rank(x, x, min(neighbours + 1, len(x)))[0]
    return np.asarray(np.count_nonzero(labels[near] != labels[:, None], axis=1) / max(1, near.shape[1] - 1))


def _mistakes_of_means(x: Array, labels: Array) -> int:
    """Those of the nearest class mean, with as much favour to large classes as serves best."""
    means, sizes = _class_means(x, labels)
    squares = squared_distances(x, means)
    favour = squares[np.arange(len(x)), labels].mean() / x.shape[1] * np.log(sizes + 1e-9)
    return min(int(((squares - share * favour).argmin(1) != labels).sum()) for share in (0, 2, 6, 20))


def smoothness(x: Array, labels: Array) -> float:
    """0 where the nearest row is a far better guide than the nearest class mean, 1 where it is no better.

    The first kind of data has fine structure to learn; the second has noise to ignore. But where the
    means are no better than chance, fine structure is the only hope, though noise columns may hide it.
    """
    by_means = _mistakes_of_means(x, labels)
    ratio = (_disagreement(x, labels, 1).sum() + 2) / (by_means + 2)
    by_chance = len(labels) - np.square(np.bincount(labels)).sum() / len(labels)
    skill = 1 - by_means / max(by_chance, 1)
    return float(np.clip((ratio - 0.6) / 0.5, 0, 1) * np.clip(6 * skill - 0.2, 0.4, 1))


def whitening(x: Array, labels: Array) -> Array | None:
    """A power of the covariance within classes, if that clearly brings rows of one class together."""
    rows, columns = x.shape
    if not 1 < columns <= min(_WHITENED_COLUMNS, rows / 2):
        return None
    variances, axes = np.linalg.eigh(gram(x - _class_means(x, labels)[0][labels]).astype(np.float64))
    if variances.mean() <= 0:
        return None
    best, least = None, _disagreement(x, labels, _NEIGHBOURS) ** 2
    for power in (0.25, 0.5):
        matrix = (axes * (variances / variances.mean() + 0.03) ** -power) @ axes.T
        mapped = product(x, to_panels(matrix), columns)
        losses = _disagreement(mapped, labels, _NEIGHBOURS) ** 2
        if np.mean(least - losses) <= 0.5 * np.std(least - losses) / rows**0.5:
            break
        best, least = matrix * np.sqrt(np.mean(x * x) / np.mean(mapped * mapped)), losses
    return best
