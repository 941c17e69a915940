"""Histograms of gradients, and the best soft split of one.

A histogram is (bins, 2 * lanes): a gradient and a Hessian for each of a tree's features, so that
one vector tries a threshold in 16 features at once.
"""

from typing import NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.mixed.lanes import evens, odds
from cbptool.kernels.simd.jit import inline
from cbptool.kernels.simd.layout import LANES
from cbptool.kernels.simd.operations import if_less, load, maximum, minimum, splat
from cbptool.kernels.simd.vectors import Vector


class Growth(NamedTuple):
    """How trees grow. Gains are in units of the gradients' own variance, like a χ²."""

    rate: float
    ridge: float
    least_mass: float
    least_gain: float
    level_cost: float  # What each level beyond two takes from the gain of a set.
    softness: float  # The gain that a wider edge may give up.
    noise: float
    stride: float  # The mean step between the rows that a tree sees.


@inline
def _gain(pull: Vector, mass: Vector, whole: float, how: Growth) -> Vector:
    rest = whole - mass
    gain = pull * pull * (whole + 2 * how.ridge) / ((mass + how.ridge) * (rest + how.ridge))
    return if_less(minimum(mass, rest), how.least_mass, 0.0, gain)


@inline
def scan(histogram: Array, lane: int, bins: int, mean: float, whole: float, how: Growth) -> tuple[Vector, Vector]:
    """The best gain of a threshold in each of 16 lanes, and the last bin below it."""
    pull = mass = best = where = at = splat(0.0)
    for b in range(bins - 1):
        low, high = load(histogram, (b, 2 * lane)), load(histogram, (b, 2 * lane + LANES))
        pull, mass = pull + evens(low, high), mass + odds(low, high)
        gain = _gain(pull - mass * mean, mass, whole, how)
        where, best, at = if_less(best, gain, at, where), maximum(gain, best), at + 1.0
    return best, where


@inline
def scan_groups(
    histogram: Array, lane: int, groups: int, node: tuple[float, float, float], how: Growth
) -> tuple[Vector, Vector]:
    """The same for categories, split into one group and the rest, or into those above and below the mean: -1."""
    mean, whole, unit = node
    pull = mass = best = where = present = at = splat(0.0)
    for b in range(groups):
        low, high = load(histogram, (b, 2 * lane)), load(histogram, (b, 2 * lane + LANES))
        own = odds(low, high)
        excess = evens(low, high) - own * mean
        gain = _gain(excess, own, whole, how)
        where, best, at = if_less(best, gain, at, where), maximum(gain, best), at + 1.0
        pull, mass = pull + maximum(excess, 0.0), mass + if_less(0.0, excess, own, 0.0)
        present += if_less(own, 1e-4 * whole, 0.0, 1.0)
    gain = _gain(pull, mass, whole, how) - maximum(present - 2.0, 0.0) * (how.level_cost * unit)
    return maximum(gain, best), if_less(best, gain, -1.0, where)


@inline
def level_set(histogram: Array, lane: int, group: int, size: int, mean: float, whole: float) -> int:
    """The mask of a category's split. Groups that the node has not seen go with its larger side."""
    if group >= 0:
        return 1 << group
    above = below = 0
    mass = 0.0
    for b in range(size):
        own = histogram[b, 2 * lane + 1]
        if own > 1e-6 * whole:
            if histogram[b, 2 * lane] > mean * own:
                above, mass = above | 1 << b, mass + own
            else:
                below |= 1 << b
    return above if 2 * mass < whole else below


@inline
def widest_edge(
    histogram: Array, lane: int, cut: int, places: Array, size: int, node: tuple[float, float, float], how: Growth
) -> tuple[int, int]:
    """The bins at which an edge round `cut` begins and ends: the widest that fits about as well as any."""
    mean, whole, unit = node
    pull_above = mass_above = 0.0
    for b in range(cut + 1, size):
        pull_above, mass_above = pull_above + histogram[b, 2 * lane], mass_above + histogram[b, 2 * lane + 1]
    best, reach, edge = 0.0, 0, (cut, cut + 1)
    while True:
        low, high = max(cut - reach, 0), min(cut + 1 + reach, size - 1)
        pull, mass, square = pull_above, mass_above, mass_above
        slope = 1 / (places[high] - places[low])
        for b in range(low + 1, high):
            share, hard = (places[b] - places[low]) * slope, np.float64(b > cut)
            pull += (share - hard) * histogram[b, 2 * lane]
            mass += (share - hard) * histogram[b, 2 * lane + 1]
            square += (share * share - hard) * histogram[b, 2 * lane + 1]
        gain = (pull - mean * mass) ** 2 / (max(square - mass * mass / whole, 0.0) + 1e-6 * whole)
        best = max(best, gain)
        if gain < best - how.softness * unit:
            return edge
        edge, reach = (low, high), 2 * reach + 1
        if low == 0 and high == size - 1:
            return edge
