"""Which columns differ from their profile by more than chance, and by enough to matter.

Every comparison is of one share, then and now: of gaps, of a category, or of the values up to a quantile.
"""

from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.drift import words
from cbptool.drift.ordered import Ordered
from cbptool.drift.profile import RARE, Profile, gaps_in
from cbptool.errors import listing, quote
from cbptool.features.values import GAP, UNSEEN, Values

FALSE_ALARMS = 0.002  # The chance that any share of a run is beyond chance, if nothing has changed.
LEAST_EFFECT = 0.1  # In Cohen's h: 5 points at a share of a half, and less towards the ends.
LEAST_DIFFERENCE = 0.01  # Between the two shares.
_TRUSTED_ROWS = 300  # Up to so many rows, each counts as evidence even if it is a copy of another.
_MEDIAN_DRIFT = 0.1  # From this change in a share, a note may speak of the median.

# For `plain_faults`: the share of gaps in an emptied column, now and in training;
_EMPTY_NOW, _EMPTY_THEN = 0.95, 0.5
# and the factor on a column's typical size that means another unit, with the values that it takes to tell.
_UNIT_FACTOR, _UNIT_VALUES = 8, 20


class Change(NamedTuple):
    """The largest difference among some shares; of those that count, if any does."""

    drift: float
    drifted: bool
    place: int
    then: float
    now: float


class Judge(NamedTuple):
    """The likelihood-ratio test of two shares, with Bonferroni's allowance for all the shares of a run."""

    rows_then: float
    rows_now: float
    tests: int

    def among(self, gaps_then: float, gaps_now: float) -> "Judge":
        """For shares of the rows without a gap."""
        return Judge(self.rows_then * (1 - gaps_then), self.rows_now * (1 - gaps_now), self.tests)

    def change(self, then: Array, now: Array, least: float = LEAST_EFFECT) -> Change:
        if not (self.rows_then and self.rows_now and len(then)):
            return Change(0.0, False, 0, 0.0, 0.0)
        p, q = (np.clip(shares, 1e-12, 1 - 1e-12) for shares in (then, now))
        pooled = (self.rows_then * p + self.rows_now * q) / (self.rows_then + self.rows_now)
        ratio = 2 * (self.rows_then * _divergence(p, pooled) + self.rows_now * _divergence(q, pooled))
        differences, effects = np.abs(then - now), 2 * np.abs(np.arcsin(p**0.5) - np.arcsin(q**0.5))
        beyond_chance = ratio > NormalDist().inv_cdf(FALSE_ALARMS / 2 / self.tests) ** 2
        significant = beyond_chance & (effects >= least) & (differences >= LEAST_DIFFERENCE)
        place = int((differences + significant).argmax())
        return Change(float(differences[place]), bool(significant[place]), place, float(then[place]), float(now[place]))

    def rise(self, expected: float, now: float) -> Change:
        """For a share that may be lower than expected."""
        return self.change(np.array([min(expected, now)]), np.array([now]))


def _divergence(p: Array, q: Array) -> Array:
    """Kullback-Leibler, of two Bernoulli distributions."""
    return np.asarray(p * np.log(p / q) + (1 - p) * np.log((1 - p) / (1 - q)))


def judge_for(profile: Profile, values: Values) -> Judge:
    """Rows that were sent twice are no more evidence than once. A feed that is stuck on one row is still noticed."""
    # Distinct rows are counted by a hash: the sum of their cells' bits, each times an odd multiplier.
    bits = np.column_stack([values.numbers, values.codes]).view(np.uint64)
    odd = np.random.default_rng(0).integers(2**62, size=bits.shape[1], dtype=np.uint64) | np.uint64(1)
    distinct = len(np.unique(((bits ^ bits >> np.uint64(32)) * odd).sum(1)))
    tests = profile.gaps.size + profile.shares.size + profile.levels.size + profile.novelty.size + profile.outputs.size
    return Judge(profile.rows, max(distinct, min(len(bits), _TRUSTED_ROWS)), tests)


def finding(*noted: tuple[Change, str]) -> dict[str, Any]:
    """One verdict from several changes, each with its sentence."""
    drifted = sorted((pair for pair in noted if pair[0].drifted), key=lambda pair: -pair[0].drift)
    return {
        "drift": max(change.drift for change, _ in drifted or noted),
        "drifted": bool(drifted),
        "note": "; ".join(note for _, note in drifted),
    }


def number_note(change: Change, knots: Array, median: float, constant: bool) -> str:
    """How a column of numbers changed: by its median if that moved, else by the share that changed most."""
    usual = knots[len(knots) // 2]
    then, now = words.amounts(usual, median)
    if constant or (then != now and change.drift > _MEDIAN_DRIFT and abs(median - usual) > _least_move(knots)):
        return f"median {then} then, {'always ' * constant}{now} now"
    up_to, knot = divmod(change.place, len(knots))
    if change.then > 0.5:
        side = "above" if up_to else "at least"
        return f"{side} {words.amount(knots[knot])} in {words.then_and_now(1 - change.then, 1 - change.now)}"
    return f"{'at most' if up_to else 'below'} {words.amount(knots[knot])} in {words.then_and_now(*change[3:])}"


def _least_move(knots: Array) -> float:
    """A median that has moved less than this does not tell what happened: the spread has changed."""
    return float(knots[len(knots) // 2 + 1] - knots[len(knots) // 2 - 1]) / 8


def _numbers(profile: Profile, numbers: Array, judges: Sequence[Judge]) -> list[list[tuple[Change, str]]]:
    ordered, found = Ordered(numbers), []
    shares, medians, constant = ordered.shares(profile.knots), ordered.medians, np.equal(*ordered.ends)
    for place, knots in enumerate(profile.knots):
        change = judges[place].change(profile.shares[place], shares[place])
        found.append([(change, number_note(change, knots, medians[place], bool(constant[place])))])
    return found


def _category(
    profile: Profile, place: int, codes: Array, judge: Judge, names: tuple[Sequence[str], Sequence[str]]
) -> list[tuple[Change, str]]:
    """`names` are the levels of training, and some of the new ones."""
    listed = (profile.levels[place] >= 0) & (profile.levels[place] < len(names[0]))
    levels, known = profile.levels[place, listed], int((codes != GAP).sum()) or 1
    shares, then = np.bincount(codes[codes >= 0], minlength=len(names[0])) / known, profile.level_shares[place, listed]
    # Of the categories that have no share in the profile, only the commonest now is tried, at the most it can have had.
    riser = int(np.where(np.isin(np.arange(len(shares)), levels), -1, shares).argmax())
    ceiling = min(then.min(initial=1), 1 - then.sum()) if len(then) else RARE / max(judge.rows_then, RARE)
    if not np.isin(riser, levels) and shares[riser] > ceiling:
        levels, then = np.r_[levels, riser], np.r_[then, ceiling]
    change = judge.change(then, shares[levels])
    name = quote(names[0][levels[change.place]]) if len(levels) else ""
    bound = "at most " * bool(change.place >= listed.sum())
    new = judge.rise(profile.novelty[place], np.count_nonzero(codes == UNSEEN) / known)
    return [
        (new, f"new in {words.share(new.now)} of rows: {listing(names[1][:3])}{', ...' * (len(names[1]) > 3)}"),
        (change, f"{name} in {bound}{words.then_and_now(change.then, change.now)}"),
    ]


def _tells_gaps(values: Values, place: int) -> bool:
    """A column of numbers and words is in both parts, and among its numbers a word looks like a gap."""
    return place >= len(values.numeric) or values.numeric[place] not in values.categorical


def by_column(
    profile: Profile,
    values: Values,
    judge: Judge,
    levels: Mapping[str, Sequence[str]],
    new: Mapping[str, Sequence[str]],
) -> list[dict[str, Any]]:
    """Each column's `name`, `drift`, `drifted` and `note`, the most changed first."""
    profile.require_fit(values)
    gaps, first = gaps_in(values), len(values.numeric)
    judges = [judge.among(then, now) for then, now in zip(profile.gaps, gaps, strict=True)]
    found = _numbers(profile, values.numbers, judges) + [
        _category(profile, place, values.codes[:, place], judges[first + place], (levels[name], new.get(name, ())))
        for place, name in enumerate(values.categorical)
    ]
    noted: dict[str, list[tuple[Change, str]]] = {}
    for place, name in enumerate([*values.numeric, *values.categorical]):
        empty = judge.change(profile.gaps[place : place + 1], gaps[place : place + 1])
        if _tells_gaps(values, place):
            found[place].append((empty, f"empty in {words.then_and_now(*empty[3:])}"))
        noted.setdefault(name, []).extend(found[place])
    columns = [{"name": name} | finding(*own) for name, own in noted.items()]
    return sorted(columns, key=lambda column: (not column["drifted"], -column["drift"]))


def plain_faults(profile: Profile, values: Values, sizes: Ordered) -> list[str]:
    """Columns that have gone empty or changed their unit, so plainly that no test is needed."""
    profile.require_fit(values)
    names, gaps = [*values.numeric, *values.categorical], gaps_in(values)
    (low, then, high), now = profile.sizes.T, sizes.medians
    is_emptied = (gaps >= _EMPTY_NOW) & (profile.gaps <= _EMPTY_THEN)
    emptied = [place for place in np.flatnonzero(is_emptied).tolist() if _tells_gaps(values, place)]
    is_far = (now < np.minimum(low, then / _UNIT_FACTOR)) | (now > np.maximum(high, then * _UNIT_FACTOR))
    rescaled = (then > 0) & (sizes.known >= _UNIT_VALUES) & is_far
    return [
        f"{quote(names[place])} seems to have another unit"
        f" (typically {words.amount(then[place])} in training, {words.amount(now[place])} now)"
        for place in np.flatnonzero(rescaled)
    ] + [f"{quote(names[place])} is empty in {words.share(gaps[place])} of the rows" for place in emptied]
