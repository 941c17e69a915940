"""Choosing the rows at which a growing network gets new units."""

from collections.abc import Callable

import numpy as np

from cbptool.arrays import Array


def spread_out(x: Array, candidates: Array, most: int, is_far: Callable[[int, Array, Array], Array]) -> list[int]:
    """Take candidates in their order, dropping those that a taken one would serve.

    `is_far(taken, others, squared distances)` says which of the others stay.
    """
    chosen: list[int] = []
    while len(candidates) and len(chosen) < most:
        chosen.append(candidates[0])
        candidates = candidates[is_far(chosen[-1], candidates, np.square(x[candidates] - x[chosen[-1]]).sum(1))]
    return chosen
