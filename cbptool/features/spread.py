"""Where each column's values lie and how far they spread, in a way that no odd value can upset."""

from typing import NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import DataError
from cbptool.features import constants
from cbptool.features.preprocessing import Flow
from cbptool.features.steps import Shift
from cbptool.kernels.columns import columns
from cbptool.progress import warn

_LARGEST = 1e150  # Squares of more would overflow.
_WIDEST = 2.0**30  # A column's reach over its usual distance. Within it, float32 still tells usual values apart.
_DROWNED = 1000  # A deviation of so many usual distances would leave float32 few digits for usual values.


class Bulk(NamedTuple):
    """Most of each column's values."""

    median: Array
    usual: Array  # The median distance from the median, among values that differ from it; 0 if none do.
    reach: Array  # A value farther than this from the median is a stray.

    @classmethod
    def of(cls, sample: Array) -> "Bulk":
        rows, each = len(sample), np.arange(sample.shape[1])
        ordered = np.array(sample.T, np.float64, order="C")
        ordered.sort()
        median = ordered[:, (rows - 1) // 2].copy()
        with np.errstate(over="ignore"):
            ordered -= median[:, None]
        distances = np.abs(ordered, out=ordered)
        distances.sort()
        apart = np.count_nonzero(distances, axis=1)
        strays = np.minimum(max(constants.STRAY_ROWS, int(constants.STRAY_SHARE * rows)), apart // 4)
        usual, rest = distances[each, rows - 1 - apart // 2], distances[each, rows - 1 - strays]
        if (usual[strays > 0] > _LARGEST).any():
            raise _too_large()
        reach = np.minimum(constants.STRAY_REACH * np.minimum(rest, _LARGEST), _WIDEST * np.minimum(usual, _LARGEST))
        return cls(median, usual, np.where(apart > 0, np.minimum(reach, _LARGEST), _LARGEST))

    @classmethod
    def of_images(cls, sample: Array) -> "Bulk":
        """A pixel that is seldom lit has not shown its range, so all have the reach of most."""
        own = cls.of(sample)
        reaches = own.reach[own.usual > 0]
        reach = constants.STRAY_REACH * np.median(reaches) if len(reaches) else _LARGEST
        return own._replace(reach=np.maximum(np.where(own.usual > 0, own.reach, 0), reach))

    def strays(self, sample: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.asarray(np.abs(sample - self.median) > self.reach)


class Spread(NamedTuple):
    """Of the columns that are not constant."""

    shift: Shift  # To zero mean and unit deviation, strays aside. It holds values within the training range.
    ranges: Array  # Strays aside.
    drowned: Array  # Whether far values make up nearly all of the deviation, so that only ranks show the others.


def _too_large() -> DataError:
    return DataError("the data has numbers past the limit of 1e150; mend them, or name them with --missing")


def spread_of(flow: Flow, bulk: Bulk) -> Spread:
    def summarise(_: slice, block: Array) -> Array:
        out = np.zeros((6, flow.width))
        columns.summarise(block, bulk.median, bulk.reach, out)
        return out

    parts = np.stack(flow.map(summarise), axis=1)
    (low, lowest), (high, highest), (sums, squares) = parts[:2].min(1), parts[2:4].max(1), parts[4:].sum(1)
    if not np.isfinite(squares).all():
        raise _too_large()
    mean = sums / flow.rows
    deviation = np.sqrt(np.maximum(squares / flow.rows - mean**2, 0))
    kept = np.flatnonzero(deviation > 0)
    if not len(kept):
        warn("Every column is constant, so the model cannot tell rows apart.")
        return Spread(Shift(np.arange(1), bulk.median[:1], np.ones(1), bulk.median), np.ones(1), np.zeros(1, bool))
    drowned = (deviation / _DROWNED > bulk.usual) & (bulk.usual > 0)
    # A mean with few digits adds to an offset exactly, so the offset changes no bit of the features.
    grain = np.ldexp(1.0, np.frexp(deviation)[1] - 20)
    mean = np.where(drowned, 0, np.round(mean / grain) * grain)
    reach = np.minimum(bulk.reach, constants.STRAY_REACH * np.maximum(-low, high))
    bounds = (np.clip(bound, -reach, reach) - mean for bound in (lowest, highest))
    dropped = np.where(deviation > 0, 0, bulk.median)
    shift = Shift(kept, (bulk.median + mean)[kept], 1 / deviation[kept], dropped, *(bound[kept] for bound in bounds))
    return Spread(shift, (high - low)[kept], drowned[kept])


def plain_spread(flow: Flow) -> Spread:
    """With no value taken for a stray, and none held within the range."""
    origin, endless = flow.through(flow.block(slice(0, 1)))[0].astype(np.float64), np.full(flow.width, np.inf)
    spread = spread_of(flow, Bulk(origin, endless, endless))
    return spread._replace(shift=spread.shift.unclipped())
