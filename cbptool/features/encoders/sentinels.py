"""Values such as -999, which a column of numbers uses for "unknown"."""

import re
from collections.abc import Sequence

import numpy as np

from cbptool.arrays import Array
from cbptool.features import constants
from cbptool.tables import cells

_NINES = re.compile(r"-?9{2,}(\.9+)?")
_FEW_VALUES = 10  # Among fewer, a far value may be just one more step of a scale.


def _least_leap(value: float, levels: int) -> float:
    """In ranges of the other values."""
    is_nines = _NINES.fullmatch(cells.spell(value))
    if levels > _FEW_VALUES:
        return 1 if is_nines else constants.SENTINEL_LEAP
    return 2 * constants.SENTINEL_LEAP if is_nines and value % 1 == 0 else np.inf


def _far_ends(values: Array) -> list[float]:
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) < 4:
        return []
    found, width = [], levels[-2] - levels[1]
    for end, neighbour in ((0, 1), (-1, -2)):
        is_far = abs(levels[end] - levels[neighbour]) > _least_leap(levels[end], len(levels)) * width
        if is_far and counts[end] > 1 and levels[end]:
            found.append(float(levels[end]))
    return found


@np.errstate(over="ignore", invalid="ignore")
def sentinels_in(ordered: Array, markers: Sequence[float]) -> dict[int, list[float]]:
    """By column, the ends that recur and are cut off from all other values. Each row here is a column, in order."""
    steps = np.diff(ordered)
    leaps, lengths = np.fmax.reduce(steps, axis=1, initial=0), np.nansum(steps, axis=1)
    suspects = np.flatnonzero((3 * leaps > lengths) & (np.count_nonzero(steps > 0, axis=1) > 2))
    known = {place: ordered[place][np.isfinite(ordered[place])] for place in suspects.tolist()}
    return {place: ends for place, own in known.items() if (ends := _far_ends(own[~np.isin(own, markers)]))}
