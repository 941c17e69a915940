"""Columns of numbers that are ids or clocks. They follow the order in which rows were made, and so leak the labels."""

import re

import numpy as np

from cbptool.arrays import Array

ENOUGH_ROWS = 20
"""Below this, a pattern in a column may be chance."""

_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|uuid|index|idx|key|no|nr|row|rownames?)|__index_level_\d__)|.*[a-z]I[dD]")
_TIME_NAME = re.compile(r"(.*[\W_])?(time|timestamp|date|datetime|day|epoch|ts|t|created|at)([\W_].*)?", re.I)
_AMOUNT_NAME = re.compile(r"price|cost|amount|salary|income|revenue|sales|balance|population", re.I)
_FIRST_ROWS = 64
_DENSE = 3  # Ids fill at least a third of their range. Prices with no two alike fill far less.
_LARGE_CLOCK = 1e7  # From this size a column may be a clock whatever its name, as the date 20240131 is.
_SECONDS = (6e8, 4e9)  # Since 1970: the years 1989 to 2096.


def allowed_exceptions(rows: int) -> int:
    """How many gaps, repeats or slips do not disguise a pattern."""
    return 0 if rows < ENOUGH_ROWS else max(2, rows // 50)


def _reversals(steps: Array) -> int:
    """How many steps go the other way than most."""
    return min(int(np.count_nonzero(steps > 0)), int(np.count_nonzero(steps < 0)))


def _is_clearly_no_leak(start: Array) -> bool:
    """From a column's first values: they jump about as no clock does, and repeat or have fractions as no id does."""
    if _reversals(np.diff(start)) <= len(start) // 8:
        return False
    return bool((start % 1 != 0).any()) or len(np.unique(start)) < len(start) * 7 // 8


def _is_unique(values: Array) -> bool:
    return int(np.count_nonzero(np.diff(np.sort(values)) == 0)) <= allowed_exceptions(len(values))


def _is_id(name: str, values: Array) -> bool:
    rows, spare = len(values), allowed_exceptions(len(values))
    if _ID_NAME.fullmatch(name):
        return _is_unique(values)
    low, high = np.partition(values, [spare, rows - 1 - spare])[[spare, rows - 1 - spare]]
    return rows >= ENOUGH_ROWS and high - low < _DENSE * rows and _is_unique(values)


def _is_clock(name: str, values: Array, whole: bool) -> bool:
    rows, steps, middle = len(values), np.diff(values), float(np.median(values))
    if np.count_nonzero(steps) < ENOUGH_ROWS - 1:
        return False
    if _TIME_NAME.fullmatch(name) or middle > _LARGE_CLOCK:  # Events are often written down a little out of order.
        if _TIME_NAME.fullmatch(name) and any(_SECONDS[0] < middle / unit < _SECONDS[1] for unit in (1, 1e3, 1e6, 1e9)):
            return True
        lag = max(1, rows // 100)
        return _reversals(values[lag:] - values[:-lag]) <= 2 * allowed_exceptions(rows)
    if not whole or _reversals(steps) > allowed_exceptions(rows):
        return False
    usual = np.median(steps)
    is_even = usual != 0 and np.count_nonzero(np.abs(steps - usual) > abs(usual) / 4) <= 2 * allowed_exceptions(rows)
    return bool(is_even) or _is_unique(values)


@np.errstate(over="ignore", invalid="ignore")
def leak_in(name: str, values: Array) -> str | None:
    """One of "id" and "clock", or None for a column of measurements."""
    start = values[:_FIRST_ROWS].astype(np.float64)
    if _AMOUNT_NAME.search(name) and not (_ID_NAME.fullmatch(name) or _TIME_NAME.fullmatch(name)):
        return None
    if _is_clearly_no_leak(start[np.isfinite(start)]) and not _TIME_NAME.fullmatch(name):
        return None
    known = values[np.isfinite(values)].astype(np.float64)
    if len(known) < 8:
        return None
    whole = bool((known == np.floor(known)).all())
    return "id" if whole and _is_id(name, known) else "clock" if _is_clock(name, known, whole) else None
