"""Adam, on parameters that lie in one flat array of vectors."""

from typing import NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.simd.jit import helper, kernel
from cbptool.kernels.simd.operations import fma, load, sqrt, store

BETAS = (0.9, 0.99)


class Adam(NamedTuple):
    mean: Array  # (vectors, LANES)
    square: Array  # (vectors, LANES)
    rates: Array  # (vectors,)
    decays: Array  # (vectors,)


def correction(steps: Array) -> Array:
    """The factor on the rate that makes up for the moments' start at zero. Steps count from 1."""
    return np.asarray(np.sqrt(1 - BETAS[1] ** steps) / (1 - BETAS[0] ** steps))


@helper
def update(adam: Adam, values: Array, grads: Array, first: int, last: int, factor: float) -> None:
    """One step for these vectors, at their rates times `factor`."""
    mean, square, rates, decays = adam
    for i in range(first, last):
        # The trace keeps the moments of an idle unit from fading into denormals, which are slow.
        grad = fma(load(values, i), decays[i], load(grads, i)) + 1e-15
        m = fma(load(mean, i), BETAS[0], grad * (1 - BETAS[0]))
        v = fma(load(square, i), BETAS[1], grad * grad * (1 - BETAS[1]))
        store(mean, i, m)
        store(square, i, v)
        store(values, i, fma(m / (sqrt(v) + 1e-9), -rates[i] * factor, load(values, i)))


@kernel
def step(adam: Adam, values: Array, grads: Array, factor: float) -> None:
    update(adam, values, grads, 0, len(values), factor)
