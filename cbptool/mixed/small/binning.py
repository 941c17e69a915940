"""Columns cut at round numbers, or into their commonest levels: all that a short part can name."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cbptool.arrays import Array

BINS = 64
REST = 31
"""The bin of a category's rare and unseen levels."""

GAP = BINS - 1
"""The bin of a number's gaps, where training had any."""

_QUANTILES = np.r_[0.001, 0.004, 0.01, np.arange(1, 48) / 48, 0.99, 0.996, 0.999]


class Words(NamedTuple):
    """How many characters a column's name takes on the page, and each of its levels. A number has no levels."""

    name: int
    levels: Sequence[int] = ()


def _rounded_up(value: float, room: float) -> float:
    """The number with the fewest digits from `value` to `value + room`."""
    for digits in range(-math.floor(math.log10(max(abs(value), room))) - 1, 300):
        for near in (round(value, digits), round(value + 10.0**-digits / 2, digits)):
            if value <= near <= value + room:
                return near + 0.0
    return value


def _knots(values: Array) -> Array:
    """Round numbers near the quantiles. One value, such as 0, may fill most rows, and must not take most knots."""
    levels, counts = np.unique(np.clip(values, -1e300, 1e300), return_counts=True)
    if len(levels) > len(_QUANTILES):
        weights = np.minimum(counts, len(values) / 24).cumsum()
        levels = np.unique(levels[np.searchsorted(weights, _QUANTILES * weights[-1])])
    if len(levels) < 2:
        return levels if len(levels) else np.zeros(1)
    # Each knot may move up by its room to reach a round number. Those that have two decimals or fewer are round
    # already, and move only if they were picked from many values, by whole steps.
    rooms = 0.6 * np.r_[np.diff(levels), levels[-1] - levels[-2]] * (np.round(levels, 2) != levels).any()
    rooms = np.maximum(rooms, np.r_[np.floor(np.diff(levels) / 2), 0] * (len(counts) > len(_QUANTILES)))
    return np.unique([_rounded_up(v, room) if room else v for v, room in zip(levels.tolist(), rooms, strict=True)])


@dataclass(frozen=True, eq=False)
class Column:
    """A number's place counts its knots, and its bin b holds the places above b - 1 up to b."""

    words: Words
    knots: Array  # A number's; a category has none.
    slot_bins: Array  # The bin of each knot or level, and last that of a gap or an unseen level.
    values: Array  # (rows,): a number within its outer knots. A gap is at `fill`.
    places: Array  # (rows,)
    bins: Array  # (rows,)
    fill: float = 0.0

    @classmethod
    def of_numbers(cls, x: Array, words: Words) -> "Column":
        gaps = np.isnan(x)
        knots = _knots(x[~gaps])
        fill = knots[0] if gaps.any() else knots[min(np.searchsorted(knots, np.median(x)), len(knots) - 1)]
        values = np.clip(np.where(gaps, fill, x), knots[0], knots[-1])
        bins, numbers = np.where(gaps, GAP, np.searchsorted(knots, values)), np.arange(len(knots))
        slot_bins = np.r_[numbers, GAP if gaps.any() else np.searchsorted(knots, fill)]
        return cls(words, knots, slot_bins, values, np.interp(values, knots, numbers), bins, float(fill))

    @classmethod
    def of_levels(cls, x: Array, words: Words) -> "Column":
        slots = np.where(np.isnan(x), len(words.levels), x).astype(np.intp)
        commonest = np.argsort(-np.bincount(slots, minlength=len(words.levels) + 1)[:-1], kind="stable")[:REST]
        slot_bins = np.full(len(words.levels) + 1, REST)
        slot_bins[commonest] = np.arange(len(commonest))
        return cls(words, np.zeros(0), slot_bins, slots, slots, slot_bins[slots])

    @property
    def is_number(self) -> bool:
        return len(self.knots) > 0

    @property
    def has_gaps(self) -> bool:
        return bool(self.slot_bins[-1] == GAP)

    def lengths(self) -> Array:
        """(BINS,): the characters that naming each bin takes; infinite where it has no name."""
        lengths = np.full(BINS, np.inf)
        if self.is_number:
            lengths[: len(self.knots)] = [len(f"{knot:.10g}") for knot in self.knots]
            lengths[GAP] = len("missing") if self.has_gaps else np.inf
        else:
            lengths[self.slot_bins[:-1]] = self.words.levels
            lengths[REST] = np.inf
        return lengths


class Binned:
    """Compact rows, column by column and as one matrix of bins."""

    def __init__(self, x: Array, words: Sequence[Words]) -> None:
        self.columns = [
            (Column.of_levels if own.levels else Column.of_numbers)(values.astype(np.float64), own)
            for values, own in zip(x.T, words, strict=True)
        ]
        self.bins = np.array(np.transpose([column.bins for column in self.columns]), np.uint8, order="C")
        self.lengths = np.array([column.lengths() for column in self.columns])
        self.numbers = np.array([column.is_number for column in self.columns])
