"""Whether a column of numeric labels names classes or holds measurements."""

import numpy as np

from cbptool.arrays import Array
from cbptool.system import limits

_FEW_VALUES = 20  # Up to so many whole numbers name classes.
_FEW_GRADES = 10  # Up to so many values with fractions name classes too, if they recur, as half stars do.
_RARE_ROWS = 10  # A value in fewer rows is too rare for a class.
_EQUAL_SIZES = 0.35  # The most that the sizes of about equally large classes vary, as a share of their mean.


def _tapers(counts: Array) -> bool:
    """Whether neighbouring values are about as common, and thin out to a tail, as ages do and codes do not."""
    return bool(np.mean(counts < counts.mean() / 4) > 0.2 and np.corrcoef(counts[1:], counts[:-1])[0, 1] > 0.8)


def task_of(values: Array) -> str | None:
    """One of "classes" and "number", or None where whole numbers could be either."""
    levels, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if (levels % 1 != 0).any():
        return "number" if len(levels) == 1 or len(levels) > min(_FEW_GRADES, counts.sum() / 3) else "classes"
    if len(levels) <= _FEW_VALUES:  # In a tiny table, even measurements have few values.
        return "number" if len(levels) > _FEW_VALUES // 2 and np.median(counts) == 1 else "classes"
    if len(levels) <= limits.CLASSES and counts.mean() >= 2 and counts.std() <= _EQUAL_SIZES * counts.mean():
        return "classes"
    is_rare = counts < max(_RARE_ROWS, counts.mean() / 2)
    return "number" if is_rare.mean() > 0.5 or len(levels) > limits.CLASSES or _tapers(counts) else None
