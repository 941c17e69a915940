"""How well a probability orders the rows of one class against the rest, and how true it is."""

from typing import NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.metrics.sketch import Sketch

_CALIBRATION_BINS = 10


class Curve(NamedTuple):
    """What is flagged at rising thresholds: the rows with at least that probability."""

    thresholds: Array
    hits: Array  # True positives.
    false_alarms: Array  # False positives.


class Ranking:
    """The probabilities that a class was given, in its own rows and in the others."""

    def __init__(self, size: int) -> None:
        self.positives, self.negatives = Sketch(size), Sketch(size)

    def add(self, probabilities: Array, is_positive: Array) -> None:
        self.positives.add(probabilities[is_positive])
        self.negatives.add(probabilities[~is_positive])

    @property
    def has_both(self) -> bool:
        """Without rows of both sides there is no order to judge."""
        return bool(self.positives.total and self.negatives.total)

    def curve(self, thresholds: Array | None = None) -> Curve:
        """By default, at every probability that occurs."""
        if thresholds is None:
            thresholds = np.union1d(self.positives.values, self.negatives.values)
        hits, false_alarms = (side.total - side.below(thresholds) for side in (self.positives, self.negatives))
        return Curve(thresholds, hits, false_alarms)

    def auc(self) -> float:
        """The chance that a positive row outranks a negative one."""
        return float(np.average(self.negatives.share_below(self.positives.values), weights=self.positives.counts))

    def average_precision(self) -> float:
        _, hits, false_alarms = self.curve(self.positives.values)
        return float(np.average(hits / (hits + false_alarms), weights=self.positives.counts))

    def influences(self, probabilities: Array, is_positive: Array) -> Array:
        """What each of these rows adds to the AUC's sampling error; their squares sum to DeLong's variance."""
        auc, influences = self.auc(), np.empty(len(probabilities))
        influences[is_positive] = self.negatives.share_below(probabilities[is_positive]) - auc
        influences[~is_positive] = 1 - self.positives.share_below(probabilities[~is_positive]) - auc
        rows = np.where(is_positive, float(self.positives.total), float(self.negatives.total))
        return np.asarray(influences / np.sqrt(rows * np.maximum(rows - 1, 1)))

    def calibration_error(self) -> float:
        """The mean gap between probability and frequency, in bins of equally many rows.

        Rows of one probability that straddle an edge are shared out, so their order does not matter.
        """
        values, hits, false_alarms = self.curve()
        rows = -np.diff(hits + false_alarms, append=0)
        ends = np.concatenate([[0], np.cumsum(rows)])
        surplus = np.concatenate([[0], np.cumsum(-np.diff(hits, append=0) - values * rows)])
        at_edges = np.interp(np.linspace(0, ends[-1], _CALIBRATION_BINS + 1), ends, surplus)
        return float(np.abs(np.diff(at_edges)).sum() / ends[-1])
