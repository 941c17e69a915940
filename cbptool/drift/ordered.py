"""Columns of numbers in order, from which quantiles and shares are read for all columns at once."""

from collections.abc import Sequence

import numpy as np

from cbptool.arrays import Array

LARGEST = 1e150  # Numbers are held within this, so that their differences and squares are finite.
_ENDS = 3  # So many values at each end give no quantile, which would be one person's value.


class Ordered:
    def __init__(self, numbers: Array) -> None:
        """`numbers` is (rows, columns), with NaN for a gap."""
        self.values = np.array(numbers.T, np.float64, order="C").clip(-LARGEST, LARGEST)
        self.values.sort(axis=1)
        self.known = np.count_nonzero(self.values == self.values, axis=1)

    def at(self, places: Array) -> Array:
        """The values at these places in each column's order, (columns, places); 0 for an empty column."""
        found: Array = np.take_along_axis(self.values, np.clip(places, 0, self.values.shape[1] - 1), axis=1)
        return np.where(np.isnan(found), 0.0, found)

    @property
    def ends(self) -> tuple[Array, Array]:
        return self.at(0 * self.known[:, None])[:, 0], self.at(self.known[:, None] - 1)[:, 0]

    @property
    def medians(self) -> Array:
        return np.asarray((self.at((self.known[:, None] - [1, 0]) // 2) / 2).sum(1))

    def quantiles(self, shares: Sequence[float]) -> Array:
        """Each lies halfway between two values, and so is a value itself only where several rows have it."""
        last = self.known[:, None] - 1
        margin = np.minimum(_ENDS, last // 2)
        places = np.clip(np.round(last * np.array(shares)).astype(np.intp), margin, last - margin)
        return np.asarray(self.at(places - 1) / 2 + self.at(np.minimum(places + 1, last)) / 2)

    def shares(self, knots: Array) -> Array:
        """Of each column's known values, those below each knot and then those up to it: (columns, 2 * knots)."""
        # A number that has been through float32 still counts as at its knot.
        slack = np.minimum(2.0**-22 * np.abs(knots), 1e-3 * (knots[:, -1:] - knots[:, :1]) + 2.0**-22)
        edges = np.hstack([knots - slack, np.nextafter(knots + slack, np.inf)])
        counts = [column.searchsorted(own) for column, own in zip(self.values, edges, strict=True)]
        return np.asarray(np.reshape(counts, edges.shape) / np.maximum(self.known, 1)[:, None])


def magnitudes(numbers: Array) -> Ordered:
    """The sizes of the numbers other than 0, which is 0 in every unit."""
    return Ordered(np.where(numbers == 0, np.nan, np.abs(numbers)))
