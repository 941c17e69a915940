"""A quantile sketch: any number of scores, kept as a bounded number of weighted points."""

from functools import lru_cache

import numpy as np

from cbptool.arrays import Array


def _distinct(values: Array, counts: Array) -> tuple[Array, Array]:
    """Values in rising order without their repeats, and the summed counts of each."""
    firsts = np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1]]))
    return values[firsts], np.add.reduceat(counts, firsts)


@lru_cache(4)
def _cuts(bits: int, bins: int) -> Array:
    """Rising shares of the rows, from 0 to 1, that bound about so many bins among up to 2 ** bits rows.

    Half are evenly spaced, which is what AUC needs. The others crowd towards the highest score, where a few rows
    decide the precision for a rare class.
    """
    steps = np.linspace(0, 1, bins // 2)
    return np.sort(np.concatenate([steps, 1 - 2.0 ** (-bits * steps)]))


def _rising(places: Array) -> Array:
    """Without repeats, which would bound empty bins."""
    return np.asarray(places[np.concatenate([[True], places[1:] != places[:-1]])])


def _medians(counts: Array) -> Array:
    """The middle rank in each bin. Of two, the lower and the upper take turns, or all scores would drift one way."""
    return np.asarray((2 * counts.cumsum() - counts - (np.arange(len(counts)) & 1)) >> 1)


class Sketch:
    """Exact up to twice `size` scores. Beyond that, neighbours in rank merge into their median, down to `size`.

    Only the order of the scores matters, so those near 0 or crowded round one value are told apart as well as any,
    and a score that many rows share stays a tie.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self.values: Array = np.zeros(0)  # Distinct, and rising.
        self.counts: Array = np.zeros(0, np.int64)

    def add(self, scores: Array) -> None:
        if not len(scores):
            return
        scores = np.sort(scores)
        if len(scores) > 2 * self.size:  # Merging is the costly step, and a sorted batch is quickly thinned.
            cuts = _rising(self._ranks(len(scores)).round().astype(np.int64))
            counts = cuts[1:] - cuts[:-1]
            scores = scores[_medians(counts)]
        else:
            counts = np.ones(len(scores), np.int64)
        values, counts = np.concatenate([self.values, scores]), np.concatenate([self.counts, counts])
        order = np.argsort(values, kind="stable")
        self.values, self.counts = _distinct(values[order], counts[order])
        if len(self.values) > 2 * self.size:
            self._compress()

    def _ranks(self, total: int) -> Array:
        return total * _cuts(total.bit_length(), self.size)

    def _compress(self) -> None:
        ends = self.counts.cumsum()
        # A point goes whole to the bin that holds its middle.
        firsts = _rising((ends - self.counts / 2).searchsorted(self._ranks(int(ends[-1]))))[:-1]
        counts = np.add.reduceat(self.counts, firsts)
        self.values, self.counts = self.values[ends.searchsorted(_medians(counts), "right")], counts

    @property
    def total(self) -> int:
        return int(self.counts.sum())

    def below(self, scores: Array, inclusive: bool = False) -> Array:
        """How many of the sketch's scores are less than each of these, or no greater."""
        places = np.searchsorted(self.values, scores, "right" if inclusive else "left")
        return np.asarray(np.concatenate([[0], np.cumsum(self.counts)])[places])

    def share_below(self, scores: Array) -> Array:
        """With a tie counted as half."""
        return np.asarray((self.below(scores) + self.below(scores, inclusive=True)) / (2 * self.total))
