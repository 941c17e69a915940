"""Quick looks at labelled features, from which the default settings follow."""

import numpy as np

from cbptool.arrays import Array
from cbptool.features import constants
from cbptool.kernels.search import centroids
from cbptool.kernels.search.nearest import rank, squared_distances

ROWS = 1500
"""Enough rows for any of these estimates."""

_CHANCE_SQUARE = 12  # One class mean in 2,000 lies so many squared standard errors out by chance.


def class_means(x: Array, labels: Array) -> tuple[Array, Array]:
    """And the classes' sizes."""
    sums = centroids.cluster_sums(x, labels, np.ones(len(x)), int(labels.max()) + 1)
    return centroids.means(sums, np.zeros_like(sums[:, :-1])), sums[:, -1]


def relevance(x: Array, labels: Array) -> Array:
    """η², the share of each column's variance that lies between classes."""
    centred = x - x.mean(0)
    means, sizes = class_means(centred, labels)
    total = np.einsum("ij,ij->j", centred, centred)
    return np.asarray(np.einsum("c,cj,cj->j", sizes, means, means) / np.where(total > 0, total, 1))


def _class_separation(x: Array, labels: Array) -> Array:
    """How far each standardised column sets any one class apart, beyond chance. A rare class adds little to η²."""
    means, sizes = class_means(x - x.mean(0), labels)
    shifts = np.maximum(np.square(means) - _CHANCE_SQUARE / np.maximum(sizes, 1)[:, None], 0).max(0)
    return np.asarray(shifts / (shifts + 4) / max(2, int(np.count_nonzero(sizes))))


def emphasis(x: Array, labels: Array) -> Array:
    """A factor for each standardised column, by how much the classes differ in its mean or its spread.

    What chance gives counts for nothing. Rows that are held out later have their labels in this, and would reward it.
    """
    degrees = 2 * max(1, len(np.unique(labels)) - 1)  # Of the χ² that chance gives the two shares.
    shares, many = relevance(x, labels) + relevance(np.abs(x), labels), np.log(x.shape[1]) + 1
    # The best of many columns stands out by chance, but seldom past this bound of Laurent and Massart.
    if shares.max() * len(labels) < degrees + 2 * (degrees * many) ** 0.5 + 2 * many:
        return np.ones(x.shape[1])
    chance = (degrees + constants.CHANCE_DEVIATIONS * (2 * degrees) ** 0.5) / len(labels)
    shares = np.maximum(shares, chance) + degrees / len(labels)
    telling = np.maximum(shares, _class_separation(x, labels))
    unclear = max(0, 1 - telling.max() / constants.CLEAR_RELEVANCE)
    telling += constants.RELEVANCE_FLOOR + constants.COMPANY_FLOOR * unclear
    return np.asarray(telling**constants.EMPHASIS_POWER * np.sqrt(telling / (telling + constants.FAINT_RELEVANCE)))


def mistakes_of_neighbours(x: Array, labels: Array) -> int:
    return int(np.count_nonzero(labels[rank(x, x, min(2, len(x)))[0]] != labels[:, None]))


def _mistakes_of_means(x: Array, labels: Array) -> int:
    """Those of the nearest class mean, with as much favour to large classes as serves best."""
    means, sizes = class_means(x, labels)
    squares = squared_distances(x, means)
    favour = squares[np.arange(len(x)), labels].mean() / x.shape[1] * np.log(sizes + 1e-9)
    return min(int(((squares - share * favour).argmin(1) != labels).sum()) for share in (0, 2, 6, 20))


def smoothness(x: Array, labels: Array) -> float:
    """0 where the nearest row is a far better guide than the nearest class mean, 1 where it is no better.

    The first kind of data has fine structure to learn; the second has noise to ignore. But where the
    means are no better than chance, fine structure is the only hope, though noise columns may hide it.
    """
    by_means = _mistakes_of_means(x, labels)
    ratio = (mistakes_of_neighbours(x, labels) + 2) / (by_means + 2)
    by_chance = len(labels) - np.square(np.bincount(labels)).sum() / len(labels)
    skill = 1 - by_means / max(by_chance, 1)
    smooth = np.interp(ratio, [constants.FINE_RATIO, constants.SMOOTH_RATIO], [0, 1])
    return float(smooth * np.clip(6 * skill - 0.2, 0.4, 1))
