"""The background: made-up rows that stand in for the training rows when a column's value is taken away."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from cbptool.arrays import Array
from cbptool.features.encoding import Encoding

_LEAST_GROUP = 4  # A point stands for at least so many rows, and so is none of them.


@dataclass(frozen=True, eq=False)
class Background:
    """Each column holds its own quantiles, dealt out to the points so that columns vary together as in the data.

    Prototypes would have too little spread. Columns dealt out at random would lose their dependence,
    and on real tables that changes the top reason of up to half of the rows.
    """

    kind: ClassVar[str] = "background"

    values: Array  # (points, encoded features), 0 in a gap
    gaps: Array  # The same shape: 1 where the encoding has NaN

    @property
    def points(self) -> Array:
        return np.where(self.gaps, np.nan, self.values)

    @classmethod
    def of(cls, encoded: Array, encoding: Encoding, most: int) -> "Background":
        """At most so many points, a power of two, for a sample of encoded rows in random order."""
        size = 1 << (max(1, min(most, len(encoded) // _LEAST_GROUP)).bit_length() - 1)
        encoded, sources = encoded[: len(encoded) // size * size], encoding.sources
        continuous = (encoding.sizes == 0) & (np.bincount(sources)[sources] == 1)
        # Similar rows are grouped, a group for each point, and each group has a typical rank in every column.
        order, ranks = _ranked(_keys(encoded, sources))
        groups = ranks[_halved(ranks, size)]
        # The mean rank of several categories would be that of some other one.
        typical = np.where(np.bincount(sources, continuous) > 0, groups.mean(1), groups[:, 0])
        # Each column is cut into as many equal bins. The group with the lowest rank gets the lowest bin's value.
        bins = np.take_along_axis(encoded, order[:, sources], 0).reshape(size, -1, len(sources))
        means, middles = (bins / bins.shape[1]).sum(1), bins[:, bins.shape[1] // 2]
        quantiles = np.where(continuous & ~np.isnan(means) & (bins[:, 0] != bins[:, -1]), means, middles)
        points = np.take_along_axis(quantiles, typical.argsort(0, kind="stable").argsort(0)[:, sources], 0)
        return cls(np.nan_to_num(points), np.isnan(points).astype(np.int64))


def _keys(encoded: Array, sources: Array) -> Array:
    """One number for each cell, (rows, columns), which tells apart the values of a column with several features."""
    by_column = np.argsort(sources, kind="stable")
    starts = np.searchsorted(sources[by_column], np.arange(sources.max() + 1))
    weights = 1 / (1 + np.arange(len(sources)) - starts[sources[by_column]])
    return np.add.reduceat(np.nan_to_num(encoded[:, by_column], nan=np.inf) / len(sources) * weights, starts, axis=1)


def _ranked(keys: Array) -> tuple[Array, Array]:
    """Each column's order, and its ranks with a deviation of 1. Equal values have one rank."""
    order, ranks = keys.argsort(0, kind="stable"), np.empty(keys.shape)
    rising = np.take_along_axis(keys, order, 0)
    firsts = np.where(rising != np.roll(rising, 1, 0), np.arange(len(keys))[:, None], 0)
    np.put_along_axis(ranks, order, np.maximum.accumulate(firsts), 0)
    return order, ranks / (ranks.std(0) + 1e-9)


def _halved(ranks: Array, size: int) -> Array:
    """So many equal groups of similar rows, (size, rows of a group): each is cut across its longest direction."""
    groups = np.arange(len(ranks))[None]
    while len(groups) < size:
        centred = ranks[groups] - ranks[groups].mean(1, keepdims=True)
        along = centred.sum(2) + centred[:, :, 0]
        for _ in range(3):  # Power iteration towards the first principal axis.
            along = np.einsum("grc,gc->gr", centred, np.einsum("grc,gr->gc", centred, along))
        groups = np.take_along_axis(groups, along.argsort(1, kind="stable"), 1).reshape(2 * len(groups), -1)
    return np.sort(groups, 1)
