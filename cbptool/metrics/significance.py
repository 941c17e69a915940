"""Whether two models differ on the same rows by more than chance. Every test is two-sided."""

import math

import numpy as np

from cbptool.arrays import Array
from cbptool.metrics.numbers import root_mean_square


def mcnemar(first: int, second: int) -> float:
    """The chance of so uneven a split of the rows that only one model gets right."""
    rows = first + second
    whole = math.lgamma(rows + 1) - rows * math.log(2)
    terms = (math.exp(whole - math.lgamma(i + 1) - math.lgamma(rows - i + 1)) for i in range(min(first, second) + 1))
    return 1.0 if abs(first - second) <= 1 else min(1.0, 2 * math.fsum(terms))


def _z_test(difference: float, error: float) -> float:
    return math.erfc(abs(difference) / error / math.sqrt(2)) if error else float(difference == 0)


def paired(first: Array, second: Array) -> float:
    """Of the mean of a loss that each row has under both models, by the normal approximation."""
    gains = first - second
    if len(gains) < 2:
        return 1.0
    return _z_test(float(gains.mean()), root_mean_square(gains - gains.mean()) / math.sqrt(len(gains) - 1))


def delong(difference: float, first: Array, second: Array) -> float:
    """Of a difference in AUC, from each row's influence on the two."""
    return _z_test(difference, math.sqrt(np.square(first - second).sum()))
