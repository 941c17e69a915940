"""Where a number lies among its column's knots."""

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.simd.jit import helper, kernel

_CHUNK = 128


@helper
def locate(values: Array, count: int, knots: Array, first: int, size: int, slots: Array, parts: Array) -> None:
    """The last of `size` knots that each value has reached, and its part of the way to the next.

    A gap gets the slot after the knots. All values take each step of the search together, so that
    none waits for its own last step.
    """
    for i in range(count):
        slots[i] = first
    left = size
    while left > 1:
        half = left >> 1
        for i in range(count):
            slots[i] += half * (knots[np.uint32(slots[i] + half)] <= values[i])
        left -= half
    for i in range(count):
        slot = np.uint32(slots[i])
        low, high = 0.5 * knots[slot], 0.5 * knots[np.uint32(min(slots[i] + 1, first + size - 1))]
        parts[i] = max(0.5 * values[i] - low, 0.0) / (high - low) if high > low else 0.0
        if values[i] != values[i]:
            slots[i], parts[i] = first + size, 0.0


@kernel
def _positions(values: Array, knots: Array, slots: Array, parts: Array) -> None:
    for first in range(0, len(values), _CHUNK):
        count = min(_CHUNK, len(values) - first)
        locate(values[first:], count, knots, 0, len(knots), slots[first:], parts[first:])


def positions(values: Array, knots: Array) -> tuple[Array, Array]:
    """Each value's slot, and its part of the way to the next."""
    slots, parts = np.empty(len(values), np.int32), np.empty(len(values), np.float32)
    _positions(np.array(values, np.float64), np.array(knots, np.float64), slots, parts)
    return slots, parts
