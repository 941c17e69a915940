"""A quantile sketch: any number of scores, kept as a bounded number of weighted points."""

import numpy as np

from cbptool.arrays import Array


def _distinct(values: Array, counts: Array) -> tuple[Array, Array]:
    """Of values in rising order."""
    firsts = np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1]]))
    return values[firsts], np.add.reduceat(counts, firsts)


def _cuts(total: int, cells: int) -> Array:
    """Rising ranks from 0 to `total` that bound about so many cells.

    Half are evenly spaced, which is what AUC needs. The others crowd towards the highest score, where a few rows
    decide the precision for a rare class.
    """
    steps = np.linspace(0, 1, cells // 2)
    ranks = np.sort(np.concatenate([total * steps, total + 1 - (total + 1.0) ** steps]).round().astype(np.int64))
    return np.asarray(ranks[np.diff(ranks, prepend=-1) > 0])


class Sketch:
    """Exact up to `size` distinct scores. Beyond that, neighbours in rank merge into their median.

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
            cuts = _cuts(len(scores), self.size)
            scores, counts = scores[(cuts[:-1] + cuts[1:]) // 2], np.diff(cuts)
        else:
            counts = np.ones(len(scores), np.int64)
        values, counts = np.concatenate([self.values, scores]), np.concatenate([self.counts, counts])
        order = np.argsort(values, kind="stable")
        self.values, self.counts = _distinct(values[order], counts[order])
        if len(self.values) > self.size:
            self._compress()

    def _compress(self) -> None:
        ends = np.cumsum(self.counts)
        # A point goes whole to the cell that holds its middle.
        firsts = np.searchsorted(ends - self.counts / 2, _cuts(int(ends[-1]), self.size))
        firsts = firsts[:-1][np.diff(firsts) > 0]
        counts = np.add.reduceat(self.counts, firsts)
        self.values, self.counts = self.values[np.searchsorted(ends, np.cumsum(counts) - counts / 2)], counts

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
