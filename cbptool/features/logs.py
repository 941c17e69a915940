"""Logarithms for skewed columns. Unlike ranks, they keep the gaps between clusters.

The logarithm of x is asinh(x / unit), which also takes zeros and negative numbers.
"""

import numpy as np

from cbptool.arrays import Array
from cbptool.features.encoding import Encoding
from cbptool.features.preprocessing import Preprocessing
from cbptool.features.steps import Rank, Shift

_KNOTS, _ROOM = 41, 2  # The knots reach so far beyond the training range, in natural logarithms.


def _spread(values: Array, groups: Array) -> float:
    """The deviation within groups."""
    means = np.bincount(groups, values) / np.maximum(np.bincount(groups), 1)
    return float(np.std(values - means[groups]))


def unit_for(values: Array, groups: Array) -> float:
    """The unit of a column's logarithm; or 0, if normal groups of one spread explain the column better without."""
    known = ~np.isnan(values)
    values, groups = values[known], groups[known]
    if len(np.unique(values)) < 8:
        return 0.0
    unit = float(2 ** np.floor(np.log2(np.quantile(np.abs(values[values != 0]), 0.02))))
    scaled = values / unit
    stretch = np.exp(np.mean(np.log(np.hypot(scaled, 1))))  # The Jacobian, which makes the two spreads comparable.
    return unit if stretch * _spread(np.arcsinh(scaled), groups) < 0.99 * _spread(scaled, groups) else 0.0


def logged(numbers: Array, units: Array) -> Array:
    return np.where(units > 0, np.arcsinh(numbers / np.where(units > 0, units, 1)), numbers)


def with_logs(encoding: Encoding, sample: Array, units: dict[str, float]) -> Preprocessing:
    """For these encoded rows: logarithms of the columns that have a unit, and the other features near 0 and 1."""
    unit = np.array([units.get(name, 0.0) for name in encoding.names]) * (encoding.sizes == 0)
    centre, ranges = sample.mean(0), np.ptp(sample, axis=0)
    scale = 1 / np.where(unit > 0, unit, np.where((encoding.sizes == 0) & (ranges > 0), ranges, 1))
    shift = Shift(np.arange(encoding.width), centre * (unit == 0), scale, np.zeros(encoding.width))
    if not unit.any():
        return Preprocessing(encoding, [shift])
    logs = logged(sample, unit) * (unit > 0)
    values = np.linspace(np.floor(logs.min(0)) - _ROOM, np.ceil(logs.max(0)) + _ROOM, _KNOTS) * (unit > 0)
    return Preprocessing(encoding, [shift, Rank(np.sinh(values), values - logs.mean(0), np.ones(encoding.width))])
