"""What a model remembers of its training columns: quantiles and shares, but no row."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from cbptool.arrays import Array
from cbptool.drift.ordered import Ordered, magnitudes
from cbptool.errors import ModelError
from cbptool.features.values import GAP, Values

_WIDE = 64  # Columns. Beyond, they are pixels or words more likely than not, and each gets fewer knots.
_KNOTS = (0, 0.005, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.98, 0.995, 1)
_FEW_KNOTS = (0.01, 0.1, 0.5, 0.9, 0.99)
_LEVELS, RARE = 24, 5  # The most categories of a column that have a share, and the rows that each needs.
_SIZED_VALUES = 30  # The values other than 0 that a column needs to have a typical size.
NO_LEVEL = -9


@dataclass(frozen=True, eq=False)
class Profile:
    """Numeric and categorical columns are in the order of `Values`."""

    kind: ClassVar[str] = "profile"

    rows: int  # In the sample that it was made from.
    gaps: Array  # (numeric + categorical,): shares of the rows

    knots: Array  # (numeric, knots): quantiles, with the median in the middle
    shares: Array  # (numeric, 2 * knots): as `Ordered.shares` gives them
    fences: Array  # (numeric, 2): a value outside them is far from any in training
    sizes: Array  # (numeric, 3): the 5%, 50% and 95% quantiles of `magnitudes`, or 0 where there are too few

    levels: Array  # (categorical, levels): the codes of the commonest, and then NO_LEVEL
    level_shares: Array  # (categorical, levels): of the rows without a gap
    novelty: Array  # (categorical,): the share of rows in which a new category is to be expected

    # The mean probability of each class, each prototype's share, or the shares at the knots of a predicted number.
    outputs: Array
    output_knots: Array
    commonest: Array  # (units, columns of many levels): the code that most of a unit's rows have, or NO_LEVEL

    @classmethod
    def of(cls, values: Values) -> "Profile":
        """Without what depends on the predictor."""
        numbers, sizes = Ordered(values.numbers), magnitudes(values.numbers)
        knots = numbers.quantiles(_KNOTS if len(values.numeric) <= _WIDE else _FEW_KNOTS)
        return cls(
            len(values.numbers),
            gaps_in(values),
            knots,
            numbers.shares(knots),
            _fences(numbers),
            sizes.quantiles([0.05, 0.5, 0.95]) * (sizes.known[:, None] >= _SIZED_VALUES),
            *_categories(values.codes),
            np.zeros(0),
            np.zeros(0),
            np.zeros((0, 0), int),
        )

    def require_fit(self, values: Values) -> None:
        if (len(self.knots), len(self.levels)) != (len(values.numeric), len(values.categorical)):
            raise ModelError("the model's profile is for other columns; train it again")

    def beyond(self, values: Values) -> Array:
        """Which numbers are far outside their column's training range, (rows, numeric)."""
        self.require_fit(values)
        return np.asarray((values.numbers < self.fences[:, 0]) | (values.numbers > self.fences[:, 1]))


def gaps_in(values: Values) -> Array:
    return np.concatenate([np.isnan(values.numbers).mean(0), (values.codes == GAP).mean(0)])


def _categories(codes: Array) -> tuple[Array, Array, Array]:
    levels, shares = np.full((codes.shape[1], _LEVELS), NO_LEVEL), np.zeros((codes.shape[1], _LEVELS))
    novelty = np.zeros(codes.shape[1])
    for place, column in enumerate(codes.T):
        counts, known = np.bincount(column[column >= 0]), int((column != GAP).sum()) or 1
        common = np.argsort(-counts, kind="stable")[: min(_LEVELS, np.count_nonzero(counts >= RARE))]
        levels[place, : len(common)], shares[place, : len(common)] = common, counts[common] / known
        # Good and Turing's estimate: a category that one row has would have been new without that row.
        novelty[place] = (known - counts[counts > 1].sum()) / known
    used = (levels != NO_LEVEL).any(0)
    return levels[:, used], shares[:, used], novelty


def _fences(numbers: Ordered) -> Array:
    """The bounds outside which a number is far, (columns, 2).

    Each lies beyond its end of the range by as much as that end lies from the middle, and by more if rows are few.
    Amounts are bounded by 0, so the side towards 0 grows by a ratio instead, or a value in thousands would pass.
    """
    (low, high), values = numbers.ends, numbers.values
    # The middle of the distinct values, since most rows of a column may be 0.
    ranks = np.cumsum(values > np.c_[values[:, :1], values[:, :-1]], axis=1, dtype=np.int32)
    middle = numbers.at(np.count_nonzero(ranks < ranks[:, -1:] // 2, axis=1, keepdims=True))[:, 0]
    stretch = 1 + 50 / np.maximum(numbers.known, 5)
    whole = ~(values > np.floor(values)).any(1)
    # A margin is at least the mean step between distinct values, and lets the next whole number in.
    least = np.maximum(np.where(low < high, (high - low) / ranks[:, -1].clip(1), np.abs(low)), 1.5 * whole)
    margins = []
    for end, sign in ((low, 1), (high, -1)):
        margin, inward = np.maximum(stretch * np.abs(end - middle), least), sign * end > 0
        ratio = np.minimum(np.divide(end, middle, out=np.ones(len(end)), where=inward) ** (stretch / 2), 0.5)
        margins.append(np.where(inward, np.minimum(margin, np.maximum(np.abs(end) * (1 - ratio), 1.5 * whole)), margin))
    fences = np.column_stack([_rounded(low - margins[0], margins[0]), _rounded(high + margins[1], margins[1])])
    if len(fences) > _WIDE:  # A pixel that is seldom lit has not shown its range, so it takes that of all.
        seldom = np.ptp(numbers.quantiles([0.1, 0.9]), axis=1) == 0
        fences[seldom] = fences[:, 0].min(), fences[:, 1].max()
    return fences


def _rounded(fences: Array, margins: Array) -> Array:
    """Coarsely, so that the extreme value cannot be worked out again."""
    grain = np.ldexp(1.0, np.frexp(np.minimum(margins, np.abs(fences)))[1] - 4)
    return np.asarray(np.round(fences / grain) * grain)
