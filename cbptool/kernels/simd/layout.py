"""How kernels lay data out: vectors of 16 floats, and matrices cut into panels of that width."""

import math
from itertools import accumulate

import numpy as np

from cbptool.arrays import Array

LANES = 16
"""The same on every CPU: one AVX-512 register, two of AVX2 or four of NEON."""

_LINE = 4 * LANES


def padded(size: int) -> int:
    return -(-size // LANES) * LANES


def buffer(*shape: int, zeroed: bool = True) -> Array:
    """A float32 array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    raw = (np.zeros if zeroed else np.empty)(size + LANES, np.float32)
    skip = -raw.__array_interface__["data"][0] % _LINE // 4
    return raw[skip : skip + size].reshape(shape)


def buffers(*shapes: tuple[int, ...], zeroed: bool = True) -> list[Array]:
    """Several at the cost of one."""
    sizes = [math.prod(shape) for shape in shapes]
    starts = [0, *accumulate(map(padded, sizes))]
    whole = buffer(starts[-1], zeroed=zeroed)
    return [whole[at : at + size].reshape(shape) for at, size, shape in zip(starts, sizes, shapes, strict=False)]


def floats(array: Array) -> Array:
    """The one array type that kernels are compiled for; a copy only where needed."""
    array = np.ascontiguousarray(array, np.float32)
    return array if array.flags.carray else array.copy()


def pad(values: Array, fill: float = 0.0) -> Array:
    """The last axis filled up to whole vectors."""
    out = buffer(*values.shape[:-1], padded(values.shape[-1]))
    out[..., : values.shape[-1]] = values
    out[..., values.shape[-1] :] = fill
    return out


def to_panels(rows: Array, fill: Array | float = 0.0) -> Array:
    """(units, depth) as (panels, depth, LANES): lane l of panel p is unit p * LANES + l."""
    whole, rest = divmod(len(rows), LANES)
    out = buffer(whole + (rest > 0), rows.shape[1], LANES)
    by_unit = out.transpose(0, 2, 1)
    by_unit[:whole] = rows[: whole * LANES].reshape(whole, LANES, rows.shape[1])
    if rest:
        by_unit[whole, :rest] = rows[whole * LANES :]
        by_unit[whole, rest:] = fill
    return out


def from_panels(panels: Array, units: int) -> Array:
    return panels.transpose(0, 2, 1).reshape(-1, panels.shape[1])[:units]
