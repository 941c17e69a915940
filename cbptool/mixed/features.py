"""What the learners see of a column: a place on a line, a group, or both.

A number's place rises with its value, and its groups are "given" and "a gap". A category's
commonest levels are groups of their own, and if it has many, the others' mean targets are their places.
"""

from dataclasses import dataclass

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.mixed.cells import positions
from cbptool.kernels.mixed.lanes import GROUPS
from cbptool.learning.rows import Rows
from cbptool.mixed.settings import Settings

_SORTED_ROWS = 100_000
_MOST_KNOTS = 512
_FEWEST_ROWS, _COMMON_ROWS = 4, 30  # Of a level that is a group of its own, among few levels and among many.


@dataclass(frozen=True)
class Feature:
    """A column's places or its groups, as positions along the feature's own knots."""

    column: int
    places: Array  # (knots,): rising; for groups, their numbers
    rows: list[Array]  # Each training row's position, until it is taken out.
    slots: Array  # (the column's slots,): each slot's position

    def at_slots(self, values: Array) -> Array:
        """Values at the knots (knots, ...), read off at the column's slots."""
        below = self.slots.astype(np.intp)
        above, part = np.minimum(below + 1, len(values) - 1), self.slots - below
        return np.asarray(values[below] + ((values[above] - values[below]).T * part).T)


@dataclass(frozen=True)
class Column:
    """A slot is a knot or a level, and the last one is for a gap."""

    knots: Array  # (slots,)
    shares: Array  # (slots,): of the training rows
    ordered: Feature | None
    grouped: Feature | None


def _knots(values: Array, most: int) -> Array:
    """Quantiles, closer in the tails. A value that many rows share does not use up the others' knots."""
    some = values[:: 1 + len(values) // _SORTED_ROWS]
    distinct, counts = np.unique(np.r_[some, values.min(), values.max()], return_counts=True)
    if len(distinct) <= most:
        return np.asarray(distinct)
    reached = np.minimum(counts, 2 * len(some) / most).cumsum()
    tail = 3 ** np.arange(max(1, int(np.log(reached[-1] / most) / np.log(3)) + 1))
    picks = np.r_[0, np.searchsorted(reached, np.linspace(0, reached[-1], most)), tail, len(distinct) - 1 - tail]
    return np.asarray(distinct[np.unique(picks.clip(0, len(distinct) - 1))])


def _standardised(values: Array, shares: Array) -> Array:
    values = values - (shares * values).sum()
    return np.asarray(values / np.sqrt((shares * values**2).sum() + 1e-300))


def _places(knots: Array, shares: Array, rank_share: float) -> Array:
    """Between the values, with their tails drawn in, and the ranks."""
    shares = (shares + 1e-4 / len(shares)) / (shares.sum() + 1e-4)
    reached = shares.cumsum()
    low, middle, high = knots[np.searchsorted(reached, [0.1, 0.5, 0.9])] / 4
    gaps = knots / 4 - middle
    reach = high - low or np.median(np.abs(gaps[gaps != 0])) if gaps.any() else 1.0
    with np.errstate(over="ignore"):
        values = np.arcsinh(np.clip(gaps / reach, -50, 50))
    ranks = _standardised(reached - shares / 2, shares)
    places = _standardised(rank_share * ranks + (1 - rank_share) * _standardised(values, shares), shares)
    # A rare flag would lie a hundred deviations out. Places must also rise in float32.
    return np.asarray(places / max(1, np.ptp(places) / 8) + 1e-5 * np.arange(len(knots)), np.float32)


def _line(values: Array, settings: Settings) -> tuple[Array, Array, Array, Array]:
    """Knots, their places, each row's position, and the slots' shares. A gap lies at the median."""
    gaps = np.isnan(values)
    given = values[~gaps] if gaps.any() else values
    most = int(np.clip(len(given) // settings.rows_per_knot, 16, _MOST_KNOTS))
    knots = _knots(np.nan_to_num(given), most) if len(given) else np.zeros(1)
    slots, parts = positions(values, knots)
    shares = np.bincount(slots + (parts > 0.5), minlength=len(knots) + 1) / len(values)
    rows = np.add(slots, parts, dtype=np.float32)
    rows[gaps] = _median(shares[:-1])
    return knots, _places(knots, shares[:-1], settings.rank_share), rows, shares


def _median(shares: Array) -> int:
    return int(np.searchsorted(shares.cumsum(), shares.sum() / 2))


def number(column: int, values: Array, settings: Settings) -> Column:
    knots, places, rows, shares = _line(values, settings)
    ordered = Feature(column, places, [rows], np.r_[: len(knots), _median(shares[:-1])])
    grouped = None
    if 0 < shares[-1] < 1:
        grouped = Feature(column, np.arange(2.0), [np.isnan(values)], np.r_[np.zeros(len(knots)), 1])
    return Column(np.r_[knots, 0.0], shares, ordered if len(knots) > 1 else None, grouped)


def _principal(codes: Array, size: int, y: Array, weights: Array, classes: int) -> Array:
    """Each row's class as a number, along the direction in which the levels' classes differ most."""
    members = np.bincount(y, weights, classes)
    along = np.cos(np.arange(classes))
    for _ in range(6):
        along -= (along * members).sum() / members.sum()
        means = np.bincount(codes, weights * along[y], size) / (np.bincount(codes, weights, size) + 10)
        along = np.bincount(y, weights * means[codes], classes) / (members + 1e-30)
        along /= np.abs(along).max() or 1
    return np.asarray(along[y])


def _mean_targets(codes: Array, size: int, target: Array, weights: Array, folds: Array) -> tuple[Array, Array]:
    """Each level's shrunken mean, and each row's from the other folds. The levels' spread sets the shrinkage."""
    target = target - np.average(target, weights=weights)
    cells, shape = folds.astype(np.intp) * size + codes, (folds.max() + 1, size)
    sums, masses = (np.bincount(cells, w, shape[0] * size).reshape(shape) for w in (weights * target, weights))
    total, mass, variance = sums.sum(0), masses.sum(0), np.average(target**2, weights=weights) + 1e-30
    between = ((total**2 / (mass + 1e-30)).sum() - variance * np.count_nonzero(mass)) / mass.sum()
    prior = np.clip(variance / max(between, 1e-30) - 1, 1, 100)
    return total / (mass + prior), ((total - sums) / (mass - masses + prior)).ravel()[cells]


def category(column: int, rows: Rows, levels: int, folds: Array, settings: Settings) -> Column:
    y, weights, classes = rows.y, rows.weights, len(rows.classes)
    codes = np.fmin(rows.x[:, column], np.float64(levels)).astype(np.intp)
    counts = np.bincount(codes, minlength=levels + 1)
    many = np.count_nonzero(counts) >= GROUPS
    fewest = max(_COMMON_ROWS, len(codes) // 100) if many else _FEWEST_ROWS
    commonest = np.argsort(-counts, kind="stable")[: min(GROUPS - 1, np.count_nonzero(counts >= fewest))]
    groups = np.full(levels + 1, len(commonest))
    groups[commonest] = np.arange(len(commonest))
    ordered = grouped = None
    if np.ptp(groups[counts > 0]):
        grouped = Feature(column, np.arange(groups.max() + 1.0), [groups.astype(np.uint8)[codes]], groups)
    if many:
        target = _principal(codes, levels + 1, y, weights, classes) if classes > 2 else y
        means, unseen = _mean_targets(codes, levels + 1, target, weights, folds)
        # A group and a mean of its other folds would between them give away a row's own target.
        means[commonest] = unseen[groups[codes] < len(commonest)] = 0
        knots, places, own, _ = _line(unseen, settings)
        ordered = Feature(column, places, [own], np.add(*positions(means, knots))) if len(knots) > 1 else None
    return Column(np.r_[:levels, 0.0], counts / len(codes), ordered, grouped)
