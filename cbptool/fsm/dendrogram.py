"""Clusters by dendrograms, within each class and under one budget."""

import numpy as np

from cbptool.arrays import Array


def partition(pairs: Array, merges: int) -> Array:
    """Each row's cluster, numbered from 0, after the first so many merges."""
    rows = len(pairs) + 1
    parents = np.arange(rows + merges)
    parents[pairs[:merges]] = rows + np.arange(merges)[:, None]
    while not np.array_equal(further := parents[parents], parents):
        parents = further
    return np.asarray(np.unique(parents[:rows], return_inverse=True)[1])


def merge_counts(heights: list[Array], budget: int, distance: float | None) -> Array:
    """How many merges each class makes: the lowest of all classes first, until few enough clusters are left.

    Merges at less than `distance`, and those of equal rows, are made in any case. Centroid linkage
    can merge lower after higher, so a merge counts as high as the highest before it.
    """
    levels = np.concatenate([np.maximum.accumulate(own) for own in heights])
    classes = np.repeat(np.arange(len(heights)), [len(own) for own in heights])
    forced = np.count_nonzero((levels < (distance or 0)) | (levels == 0))
    merges = max(len(levels) + len(heights) - budget, forced)
    return np.bincount(classes[np.argsort(levels, kind="stable")[:merges]], minlength=len(heights))
