"""Kernels that go through the columns of raw data: statistics, scaling and a fingerprint."""

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.simd.jit import kernel
from cbptool.kernels.simd.layout import LANES
from cbptool.kernels.simd.operations import load, load_first, maximum, minimum, store_first

FARTHEST = 2.0**40
"""Features are held within this, so that their squares stay finite in float32."""


@kernel
def summarise(x: Array, origin: Array, reach: Array, out: Array) -> None:
    """Into the rows of `out`, about `origin`: each column's least twice, greatest twice, sum and sum of squares.

    Only the second of each pair sees a value beyond `reach`; to the others it is at the origin.
    """
    low, lowest, high, highest, sums, squares = out[0], out[1], out[2], out[3], out[4], out[5]
    for row in range(len(x)):
        for column in range(x.shape[1]):
            value = np.float64(x[row, column]) - origin[column]
            lowest[column] = value if value < lowest[column] else lowest[column]
            highest[column] = value if value > highest[column] else highest[column]
        for column in range(x.shape[1]):
            value = np.float64(x[row, column]) - origin[column]
            value = value if abs(value) <= reach[column] else 0.0
            low[column] = value if value < low[column] else low[column]
            high[column] = value if value > high[column] else high[column]
            sums[column] += value
            squares[column] += value * value


@kernel
def shift(x: Array, kept: Array, centre: Array, scale: Array, low: Array, high: Array, out: Array) -> None:
    """(x - centre) * scale between two bounds. It is narrowed from float64 last, so that an offset costs nothing."""
    for row in range(len(x)):
        if len(kept) == x.shape[1]:
            for column in range(len(kept)):
                value = (x[row, column] - centre[column]) * scale[column]
                out[row, column] = min(max(value, low[column]), high[column])
        else:
            for column in range(len(kept)):
                value = (x[row, kept[column]] - centre[column]) * scale[column]
                out[row, column] = min(max(value, low[column]), high[column])


@kernel
def piecewise_linear(x: Array, knots: Array, slopes: Array, start: Array) -> None:
    """A piecewise linear function of each column, in place, as a sum of ramps.

    `knots` is (K, padded columns). The first K - 1 `slopes` hold between them, the last outside.
    Nothing is fused, so that an ONNX graph gives the same bits.
    """
    last = len(knots) - 1
    for row in range(len(x)):
        for column in range(0, x.shape[1], LANES):
            value = load_first(x, (row, column), x.shape[1] - column)
            low = load(knots, (0, column))
            inside = minimum(maximum(value, low), load(knots, (last, column)))
            result = (value - inside) * load(slopes, (last, column)) + load(start, column)
            for knot in range(last):
                high = load(knots, (knot + 1, column))
                result += (minimum(maximum(value, low), high) - low) * load(slopes, (knot, column))
                low = high
            store_first(x, (row, column), result, x.shape[1] - column)


@kernel
def _hash_rows(words: Array) -> int:
    total = np.uint64(0)
    for row in range(len(words)):
        mixed = np.uint64(0)
        for column in range(words.shape[1]):
            word = np.uint32(words[row, column] ^ (words[row, column] >> 15))
            mixed += np.uint64(word) * np.uint64(np.uint32(column * 2654435762 + 2246822519))
        mixed = (mixed ^ (mixed >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
        total += mixed ^ (mixed >> np.uint64(32))
    return total  # type: ignore[return-value]


def hash_rows(x: Array) -> int:
    """A sum of the rows' hashes: the same in any order and in any blocks. Not cryptographic."""
    with np.errstate(over="ignore"):
        return int(_hash_rows(np.require(x, np.float32, ["C", "W"]).view(np.uint32)))
