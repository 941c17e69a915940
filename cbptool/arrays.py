"""The type of every array, and grouping rows by a number."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def by_group(groups: Array, size: int) -> tuple[Array, Array]:
    """The rows in the order of their groups, and where each group starts in that order, (size + 1,)."""
    # NumPy sorts 16-bit integers in linear time.
    order = np.argsort(groups.astype(np.uint16) if size <= 2**16 else groups, kind="stable")
    return order, np.concatenate([[0], np.cumsum(np.bincount(groups, minlength=size))])


def members(groups: Array, size: int) -> list[Array]:
    """The rows of each group."""
    order, starts = by_group(groups, size)
    return np.split(order, starts[1:-1])
