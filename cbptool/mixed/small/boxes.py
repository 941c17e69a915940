"""Short rules, and the search for those that most lower a quadratic loss."""

from typing import NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.mixed.histograms import histograms
from cbptool.mixed.small.binning import BINS, GAP, Binned
from cbptool.mixed.small.objective import RIDGE

MOST_COLUMNS, _MOST_CONDITIONS = 4, 5
_RULE_LENGTH, _LIST_LENGTH = 125, 44  # Characters, of a rule and of the levels that one condition lists.
_JOINING_LENGTH = 9  # What a condition takes beside its column's name and its value: " and " and an operator.


class Condition(NamedTuple):
    column: int
    bins: tuple[int, ...]  # Those that it holds for.
    length: float  # In characters.
    items: int  # The levels that it lists, or 1.
    cut: int = -1  # For a threshold, its knot. It holds above it, unless it holds for the bin 0.
    softness: float = 0.0  # For a threshold: half the width of its ramp, in knots.

    def edges(self) -> tuple[float, float]:
        """The places at which a threshold's ramp is 0 and 1. A hard one rises just past its knot."""
        low, high = self.cut - self.softness, self.cut + max(self.softness, 2.0**-8)
        return (low, high) if self.bins[0] else (high, low)

    def holds(self, table: Binned) -> Array:
        inside = np.zeros(BINS, bool)
        inside[list(self.bins)] = True
        return inside.take(table.columns[self.column].bins)

    def degrees(self, table: Binned) -> Array:
        if not self.softness:
            return self.holds(table)
        column, (zero, one) = table.columns[self.column], self.edges()
        return np.asarray(np.clip((column.places - zero) / (one - zero), 0, 1) * (column.bins != GAP))


class Box(NamedTuple):
    conditions: tuple[Condition, ...] = ()

    @property
    def items(self) -> int:
        return sum(condition.items for condition in self.conditions)

    def holds(self, table: Binned) -> Array:
        inside = np.ones(len(table.bins), bool)
        for condition in self.conditions:
            inside &= condition.holds(table)
        return inside

    def activations(self, table: Binned) -> Array:
        return np.asarray(
            np.prod([condition.degrees(table) for condition in self.conditions], axis=0, dtype=np.float64)
        )

    def without(self, place: int) -> "Box":
        return Box(self.conditions[:place] + self.conditions[place + 1 :])


class Search:
    """Looks for boxes whose rows' scores should move one way, and the other rows' the other."""

    def __init__(self, table: Binned, gradient: Array, curvature: Array, price: float) -> None:
        """A box's gain is what it saves, less the `price` for each of its items."""
        self._price = price
        self._table, self._statistics = table, np.stack([gradient, curvature], axis=2).reshape(len(gradient), -1)
        self._totals = self._statistics.sum(0)
        self._names = np.array([column.words.name + _JOINING_LENGTH for column in table.columns])
        self.whole = self._histograms(Box())

    def _histograms(self, box: Box) -> Array:
        return histograms(self._table.bins, np.flatnonzero(box.holds(self._table)), self._statistics, BINS)

    def _gains(self, sums: Array) -> Array:
        rest, totals = self._totals - sums, self._totals
        inside, outside, whole = (own[..., ::2] ** 2 / (np.abs(own[..., 1::2]) + RIDGE) for own in (sums, rest, totals))
        return np.asarray(((inside + outside).sum(-1) - whole.sum()) / 2)

    def _orders(self, sums: Array) -> Array:
        """(2, columns, BINS): the bins from either end. Levels go by their step in the score that they move most."""
        table = self._table
        means = sums.sum(1, keepdims=True)
        deviations = sums[..., ::2] - sums[..., 1::2] * means[..., ::2] / (means[..., 1::2] + RIDGE)
        steps = deviations / (sums[..., 1::2] + 0.01 * means[..., 1::2] + RIDGE)
        keys = steps[np.arange(len(sums)), :, (steps * deviations).sum(1).argmax(1)]
        keys = np.where(table.numbers[:, None], np.arange(BINS), keys)
        unnamed = np.isinf(table.lengths) | (np.arange(BINS) == GAP) | (~table.numbers[:, None] & (sums[..., 1] <= 0))
        return np.argsort(np.where(unnamed, np.inf, [keys, -keys]), axis=2, kind="stable")

    def _options(self, box: Box, sums: Array) -> tuple[Array, Array, Array]:
        """The gain (way, columns, BINS) of each further condition, the orders of the bins, and each one's length.

        A condition has one of six ways. 0 and 1 hold for a run of bins from the start of either order; 2 and 3 for
        all levels but such a run; 4 for a number's gaps, and 5 for all but those.
        """
        table, orders, columns = self._table, self._orders(sums), np.arange(len(sums))[:, None]
        runs, lengths = sums[columns, orders].cumsum(2), table.lengths[columns, orders]
        listed = (lengths + 2).cumsum(2)
        listed = np.where((listed <= _LIST_LENGTH) | (np.arange(BINS) == 0), listed, np.inf)
        is_inner = np.arange(BINS) < np.isfinite(table.lengths[:, :GAP]).sum(1, keepdims=True) - 1
        numbers, whole = table.numbers[:, None], sums[0].sum(0)
        gains = np.full((6, len(sums), BINS), -np.inf)
        lengths = np.r_[
            np.where(numbers, np.where(is_inner, lengths, np.inf), listed), np.where(numbers, np.inf, listed)
        ]
        lengths = np.r_[lengths, np.full((2, len(sums), BINS), np.inf)]
        lengths[4:, :, 0] = table.lengths[:, GAP]
        lengths += self._names[:, None]
        used = {condition.column for condition in box.conditions}
        allowed = lengths <= (_RULE_LENGTH - sum(c.length for c in box.conditions) if used else 1e9)
        # Only a number may have a second condition, which bounds it from the other side.
        allowed &= np.where(np.isin(columns, list(used)), numbers, len(used) < MOST_COLUMNS)
        ways = (*runs, *(whole - runs), sums[:, GAP:], whole - sums[:, GAP:])
        for way, (inside, own) in enumerate(zip(ways, allowed, strict=True)):
            own = own[:, : inside.shape[1]]
            gains[way, :, : inside.shape[1]][own] = self._gains(inside[own])
        return gains - self._price * (box.items + np.where(numbers, 1, np.arange(BINS) + 1)), orders, lengths

    def _condition(self, option: tuple[int, int, int], orders: Array, lengths: Array) -> Condition:
        way, column, last = option
        run = [GAP] if way >= 4 else orders[way % 2, column, : last + 1].tolist()
        bins = sorted(set(range(BINS)) - set(run) if way in (2, 3, 5) else run)
        cut = (min(run) - 1 if way else max(run)) if way < 2 and self._table.numbers[column] else -1
        return Condition(
            column, tuple(bins), float(lengths[option]), 1 if self._table.numbers[column] else len(run), cut
        )

    def _extended(self, box: Box) -> tuple[Box, float]:
        gains, orders, lengths = self._options(box, self._histograms(box) if box.conditions else self.whole)
        way, column, last = map(int, np.unravel_index(gains.argmax(), gains.shape))
        found = self._condition((way, column, last), orders, lengths) if np.isfinite(gains.max()) else None
        return Box((*box.conditions, found)) if found else box, float(gains.max())

    def gain(self, box: Box) -> float:
        return float(self._gains(box.holds(self._table) @ self._statistics)) - self._price * box.items

    def grown(self, box: Box) -> Box:
        """With more conditions, for as long as each gains more than it costs."""
        gain = self.gain(box)
        while len(box.conditions) < _MOST_CONDITIONS:
            longer, more = self._extended(box)
            if more <= gain:
                break
            box, gain = longer, more
        return box

    def polished(self, box: Box) -> Box:
        """With each condition in turn replaced by the best there is, or dropped."""
        gain = self.gain(box)
        for place in reversed(range(len(box.conditions))):
            shorter = box.without(place)
            other, more = self._extended(shorter)
            if shorter.conditions and (less := self.gain(shorter)) >= max(gain, more):
                box, gain = shorter, less
            elif more > gain + 1e-6:
                box, gain = other, more
        return self.grown(box)

    def starts(self, number: int) -> list[Box]:
        """The best single conditions, from both sides, of the columns that tell most."""
        gains, orders, lengths = self._options(Box(), self.whole)
        boxes = []
        for column in np.argsort(-gains.max((0, 2)), kind="stable")[:number].tolist():
            own = gains[:, column].max(1)
            for way in np.argsort(-own, kind="stable")[:2].tolist():
                if np.isfinite(own[way]):
                    option = way, column, int(gains[way, column].argmax())
                    boxes.append(Box((self._condition(option, orders, lengths),)))
        return boxes
