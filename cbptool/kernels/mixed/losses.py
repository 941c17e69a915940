"""The three losses, on scores that are laid out as (scores, rows)."""

from cbptool.arrays import Array
from cbptool.kernels.simd.jit import helper, kernel
from cbptool.kernels.simd.layout import LANES
from cbptool.kernels.simd.maths import absolute, exp, log
from cbptool.kernels.simd.operations import fma, if_less, load, maximum, reduce_sum, splat, store

SQUARED, LOGISTIC, SOFTMAX = range(3)


@helper
def differentiate(loss: int, scores: Array, y: Array, weights: Array, slopes: Array, measure: bool) -> float:
    """Put each weighted loss's downhill gradient in slopes[0], and its Hessian in slopes[1].

    With `measure`, also give the sum of the losses. The rows fill whole vectors.
    """
    total = 0.0
    for row in range(0, scores.shape[1], LANES):
        weight, truth, top = load(weights, row), load(y, row), load(scores, (0, row))
        if loss == SQUARED:
            store(slopes, (0, 0, row), weight * (truth - top))
            store(slopes, (1, 0, row), weight)
            mass, excess = splat(1.0), (truth - top) * (truth - top)
        elif loss == LOGISTIC:
            odds = exp(0.0 - absolute(top))
            mass, excess = odds + 1.0, maximum(top, 0.0) - truth * top
            lesser = odds / mass
            store(slopes, (0, 0, row), weight * (truth - if_less(top, 0.0, lesser, 1.0 - lesser)))
            store(slopes, (1, 0, row), weight * lesser * (1.0 - lesser))
        else:
            for k in range(1, len(scores)):
                top = maximum(top, load(scores, (k, row)))
            mass, excess = splat(0.0), top
            for k in range(len(scores)):
                power = exp(load(scores, (k, row)) - top)
                store(slopes, (0, k, row), power)
                mass += power
            inverse = 1.0 / mass
            for k in range(len(scores)):
                share, own = load(slopes, (0, k, row)) * inverse, if_less(absolute(truth - k), 0.5, 1.0, 0.0)
                excess -= own * load(scores, (k, row))
                store(slopes, (0, k, row), weight * (own - share))
                store(slopes, (1, k, row), weight * share * (1.0 - share))
        if measure:
            total += reduce_sum(fma(weight, log(mass), weight * excess))
    return total


@kernel
def total_loss(loss: int, scores: Array, y: Array, weights: Array, slopes: Array) -> float:
    return differentiate(loss, scores, y, weights, slopes, True)
