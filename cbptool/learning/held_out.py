"""Which rows training keeps back to check itself on.

They follow from the seed and the rows alone, so every stage of a pipe finds the same ones.
"""

import numpy as np

from cbptool.arrays import Array

CLEAR = 3.0
"""A gain of so many standard errors is no luck."""

_NUMBER_STRATA = 10


def strata_of(y: Array) -> Array:
    """Classes are their own strata, and a number's are its deciles."""
    if y.dtype.kind != "f":
        return y
    return np.searchsorted(np.quantile(y, np.arange(1, _NUMBER_STRATA) / _NUMBER_STRATA), y)


def _order(y: Array, groups: Array | None, seed: int) -> tuple[Array, Array, Array]:
    """Each row's place in a shuffled queue of groups by stratum; and that queue's strata and sizes."""
    strata, own = strata_of(y), np.arange(len(y))
    if groups is not None:
        _, firsts, own = np.unique(groups, return_index=True, return_inverse=True)
        strata = strata[firsts]
    queue = np.random.default_rng([seed, len(strata)]).permutation(len(strata))
    queue = queue[np.argsort(strata[queue].astype(np.uint16), kind="stable")]
    places = np.empty_like(queue)
    places[queue] = np.arange(len(queue))
    return places[own], strata[queue], np.bincount(own)[queue]


def folds(y: Array, groups: Array | None, number: int, seed: int) -> Array:
    """Each row's fold. Every stratum is spread evenly, and a group stays together."""
    return np.asarray(_order(y, groups, seed)[0] % number)


def held_out(y: Array, groups: Array | None, share: float, seed: int) -> Array:
    """Whether each row is kept back: about this share of every stratum, but never all of one."""
    places, strata, sizes = _order(y, groups, seed)
    totals, ends = np.bincount(strata, sizes), np.cumsum(sizes)
    within = ends - (np.cumsum(totals) - totals)[strata]
    return np.asarray(((within - sizes / 2 < share * totals[strata]) & (within < totals[strata]))[places])


def standard_gain(gains: Array) -> float:
    """The mean of what each row gains from a change, in standard errors if there were truly no gain.

    It is at most the square root of the rows, so a few rows never make a clear case.
    """
    return float(gains.sum() / (np.sqrt(np.square(gains).sum()) + 1e-30))
