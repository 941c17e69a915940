"""Dates and times of day, and the cycles in them that a model may learn from."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from functools import lru_cache

import numpy as np

from cbptool.arrays import Array

ISO, NO_DATE = "%Y %m %d", ""
LAYOUTS = (
    *(ISO, NO_DATE, "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y"),
    *("%d %b %Y", "%d %B %Y", "%d %b %y", "%b %d %Y", "%B %d %Y", "%Y %m", "%b %Y", "%B %Y"),
)
"""The orders in which a date is written, whatever stands between its parts."""

DAY = 86_400
CYCLES = {"hour": DAY, "weekday": 7 * DAY, "month": 365.25 * DAY}
_SEVERAL = 2.5  # Within fewer cycles, the place in a cycle tells the date, and so leaks as that does.
_EPOCH = datetime(1970, 1, 1)
_CLOCK = re.compile(
    r"(.*?)(?:(?:^|[T ,]+)([01]?\d|2[0-3]):([0-5]\d)(?::(\d\d(?:\.\d+)?))? ?(?:([AaPp])\.?[Mm]\.?)? ?(?:[A-Z]{1,4})?"
    r"(?:[-+]\d\d(?::?\d\d)?)?)?"
)
_LIKE_A_TIME = re.compile(r"\d[-/:]\d|\d\.\d+\.\d|\d\.?[- ][A-Za-z]{3}|[A-Za-z]{3}.{,7}\d{4}")
_LONGEST = 48
_SOME_LEVELS = 400


@lru_cache(1 << 16)
def _midnight(date: str, layout: str) -> float:
    try:
        return (datetime.strptime(" ".join(re.split(r"[-/., ]+", date)), layout) - _EPOCH).total_seconds()
    except ValueError:
        return math.nan


def seconds(text: str, layout: str) -> float:
    """Since 1970, or since midnight, on the clock as it is written: a time zone is not applied. NaN for no time."""
    if text[4:5] == "-" and layout != NO_DATE:
        with suppress(ValueError):
            return (datetime.fromisoformat(text).replace(tzinfo=None) - _EPOCH).total_seconds()
    found = _CLOCK.fullmatch(text) if len(text) <= _LONGEST else None
    if found is None:
        return math.nan
    date, hour, minute, second, half = found.groups()
    if hour is None:
        return _midnight(date, layout) if layout != NO_DATE else math.nan
    hours = int(hour) % 12 + 12 * (half in "Pp") if half else int(hour)
    start = 0.0 if layout == NO_DATE and not date else _midnight(date, layout)
    return start + 3600 * hours + 60 * int(minute) + float(second or 0)


def some_of(levels: Sequence[str]) -> Sequence[str]:
    return [*levels[:: len(levels) // _SOME_LEVELS + 1], *levels[-1:]]


def layouts_of(levels: Sequence[str]) -> list[str]:
    """The layouts that read the most of these cells, if that is most of them. Two leave day and month open."""
    some = some_of(levels)
    if 2 * sum(bool(_LIKE_A_TIME.search(level)) for level in some) <= len(some):
        return []
    likely = [layout for layout in LAYOUTS if not all(math.isnan(seconds(level, layout)) for level in some[:9])]
    if ISO in likely:  # Every layout reads these too.
        likely = [ISO]
    read = {layout: sum(not math.isnan(seconds(level, layout)) for level in some) for layout in likely}
    best = [layout for layout in likely if read[layout] == max(read.values()) > len(some) / 2]
    return best[:1] if best and "%b" in best[0] else best  # May is both the short and the full name.


def part(name: str, moments: Array) -> Array:
    """The hour with its fraction, the weekday from Monday as 1, the month from 1, or the days since 1970."""
    if name == "hour":
        return np.asarray(moments % DAY / 3600)
    if name == "weekday":
        return np.asarray((moments // DAY + 3) % 7 + 1)
    if name == "month":
        months = np.nan_to_num(moments).astype("M8[s]").astype("M8[M]").astype(np.int64)
        return np.where(np.isnan(moments), np.nan, months % 12 + 1)
    return np.asarray(moments / DAY)


def cycles_in(moments: Array, layout: str) -> list[str]:
    """Those that vary, and of which the rows span several. One stray date at either end widens no span."""
    known = np.sort(moments[~np.isnan(moments)])
    inner = known[1:-1] if len(known) > 10 else known
    if layout == NO_DATE or not len(inner):
        return ["hour"]
    names = [name for name, length in CYCLES.items() if inner[-1] - inner[0] > _SEVERAL * length]
    return [name for name in names if np.ptp(part(name, known)) and (name == "month" or "%d" in layout)]
