"""Greedy k-means++: each new centre is the best of a few rows, drawn by their squared distance."""

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.simd.jit import inline, kernel
from cbptool.kernels.simd.layout import LANES, buffer, floats, pad, padded, to_panels
from cbptool.kernels.simd.maths import distance, slack
from cbptool.kernels.simd.operations import (
    fma,
    lanes_below,
    load,
    lowest_bit,
    maximum,
    minimum,
    reduce_sum,
    splat,
    store,
)
from cbptool.kernels.simd.product import matrix, multiply, picked

TRIALS = 8


@inline
def _draw(closest: Array, weights: Array, running: Array, share: float) -> int:
    """The row at this share of the total weighted distance; `running` sums it by vectors."""
    goal, low, high = share * running[-1], 0, len(running) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if running[middle] <= goal else (low, middle)
    goal -= running[low - 1] if low else 0.0
    found = 0
    for row in range(low * LANES, (low + 1) * LANES):
        if closest[row] * weights[row] > 0 and goal >= 0:
            found, goal = row, goal - closest[row] * weights[row]
    return found


@kernel
def _seed(
    x: Array, packed: tuple[Array, ...], shares: Array, scratch: tuple[Array, Array, Array], chosen: Array
) -> int:
    panels, norms, weights, closest = packed
    values, running, trials = scratch
    for unit in range(len(chosen)):
        mass = 0.0
        for p in range(len(panels)):
            mass += reduce_sum(load(closest, p * LANES) * load(weights, p * LANES))
            running[p] = mass
        if mass <= 0:
            return unit  # Every distinct row is a centre already.
        for t in range(TRIALS):
            trials[t] = _draw(closest, weights, running, shares[unit, t])
        multiply(matrix(values, 0), picked(x, trials), matrix(panels, 0), TRIALS, x.shape[1], len(panels))
        best, most = 0, -1.0
        for t in range(TRIALS if unit else 1):
            saved = splat(0.0)
            for at in range(0, len(norms), LANES):
                squared = load(values, (t, at)) + load(norms, at) + norms[trials[t]]
                store(values, (t, at), squared)
                saved = fma(maximum(load(closest, at) - squared, 0.0), load(weights, at), saved)
            if reduce_sum(saved) > most:
                best, most = t, reduce_sum(saved)
        chosen[unit] = trials[best]
        doubt = 200 * slack(x.shape[1], norms[trials[best]], 0.0)
        for at in range(0, len(norms), LANES):
            # Near the new centre the product says little, and a duplicate must get exactly 0.
            lanes = lanes_below(load(values, (best, at)), doubt)
            while lanes:
                row = at + lowest_bit(lanes)
                lanes &= lanes - 1
                values[best, row] = distance(x, min(row, len(x) - 1), x, trials[best])
            squared = load(values, (best, at))
            store(closest, at, minimum(load(closest, at), squared) if unit else squared)
    return len(chosen)


def seed(x: Array, weights: Array, units: int, rng: np.random.Generator) -> Array:
    """The rows that become centres: fewer than `units` if there are fewer distinct ones."""
    x, wide = floats(x), padded(len(x))
    packed = (to_panels(-2 * x), pad(np.einsum("ij,ij->i", x, x)), pad(weights / weights.mean()), pad(np.ones(len(x))))
    scratch = (buffer(TRIALS, wide), np.empty(wide // LANES), np.empty(TRIALS, np.int32))
    chosen = np.empty(min(units, len(x)), np.int32)
    return chosen[: _seed(x, packed, rng.random((len(chosen), TRIALS)), scratch, chosen)]
