"""Backfitting: each feature's curve in turn is smoothed against what the others leave.

A number's curve is a line plus a random walk along its knots, with a jump wherever the rows insist
on one. A category's is a random effect for each group. How far each may wander is estimated from
the rows by MacKay's rule, so a column that says nothing gets a flat curve.
"""

from typing import NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.mixed.lanes import add_pair, zipped
from cbptool.kernels.mixed.losses import SQUARED, differentiate
from cbptool.kernels.simd.jit import kernel, spliced

_TINY = 1e-9
_LONGEST_STEP = 2.0  # In log-odds. Newton's step is far too long where the classes come apart.
_COPIES = 4  # Of a histogram, so that a run of equal values does not wait on one sum.


class Grid(NamedTuple):
    """The features' knots, end to end. The first `ordered` features are numbers, and the rest groups."""

    starts: Array  # (features + 1,)
    places: Array  # (knots,)
    ordered: int
    positions: Array  # (features, rows): a knot's number within its feature, plus a fraction


class Curves(NamedTuple):
    values: Array  # (scores, knots)
    jumps: Array  # (scores, knots): the variance of a jump from the knot before
    spreads: Array  # (scores, features): the variance of the walk, or of the groups' effects


class Smoothing(NamedTuple):
    dispersion: float
    step: float
    jump_evidence: float  # The χ² that a jump needs.


def workspace(knots: int) -> tuple[Array, Array]:
    return np.zeros((knots + 1, 2 * _COPIES), np.float32), np.zeros((6, knots + 1))


@spliced
def _take_line(work: Array, places: Array, size: int) -> None:
    """Move a line, shrunken as far as it may be chance, from the targets into the result."""
    mass, mean, level, spread, moment = _TINY, 0.0, 0.0, _TINY, 0.0
    for i in range(size):
        mass += work[1, i]
        mean += work[1, i] * places[i]
        level += work[0, i]
    mean, level = mean / mass, level / mass
    for i in range(size):
        spread += work[1, i] * (places[i] - mean) ** 2
        moment += work[0, i] * (places[i] - mean)
    slope = moment / spread * moment**2 / (moment**2 + spread)
    for i in range(size):
        work[4, i] = level + slope * (places[i] - mean)
        work[0, i] -= work[1, i] * work[4, i]


@spliced
def _walk(work: Array, places: Array, jumps: Array, size: int, spread: float, how: Smoothing) -> float:
    """Add the walk's posterior mean to the result, by an information filter each way. Gives the new spread."""
    pull = mass = 0.0
    for i in range(size - 1, 0, -1):
        pull, mass = pull + work[0, i], mass + work[1, i] + _TINY
        work[2, i], work[3, i] = pull, mass
        kept = 1 / (1 + (spread * (places[i] - places[i - 1]) + jumps[i]) * mass)
        pull, mass = pull * kept, mass * kept
    pull, mass, seen, expected = work[0, 0], work[1, 0] + _TINY, _TINY, _TINY
    for i in range(1, size):
        rise, doubt = work[2, i] / work[3, i] - pull / mass, 1 / work[3, i] + 1 / mass
        usual = spread * (places[i] - places[i - 1])
        jumps[i] = max(0.0, rise * rise - how.jump_evidence * (doubt + usual))
        inverse = 1 / (doubt + usual + jumps[i])
        seen += usual * (rise * inverse) ** 2
        expected += usual * inverse
        work[2, i], work[3, i], work[5, i] = pull, mass, usual + jumps[i]
        kept = 1 / (1 + work[5, i] * mass)
        pull, mass = pull * kept + work[0, i], mass * kept + work[1, i] + _TINY
    value = pull / mass
    for i in range(size - 1, 0, -1):
        work[4, i] += value
        value = (value + work[5, i] * work[2, i]) / (1 + work[5, i] * work[3, i])
    work[4, 0] += value
    return spread * seen / expected


@spliced
def _effects(work: Array, size: int, spread: float) -> float:
    """Each group's effect, shrunken towards the common level. Gives the new spread."""
    level, mass, seen, expected = 0.0, _TINY, _TINY, _TINY
    for i in range(size):
        level += work[0, i] / (1 + spread * work[1, i])
        mass += work[1, i] / (1 + spread * work[1, i])
    level /= mass
    for i in range(size):
        precision = work[1, i] / (1 + spread * work[1, i])
        effect = spread * (work[0, i] - level * work[1, i]) / (1 + spread * work[1, i])
        work[4, i] = level + effect
        seen += effect * effect
        expected += spread * precision * (1 - precision / mass)
    return seen / expected


@kernel
def backfit(
    grid: Grid, curves: Curves, how: Smoothing, loss: int, rows: tuple[Array, ...], space: tuple[Array, Array]
) -> None:
    """One sweep over the features. `rows` are the scores, y, weights and slopes of `differentiate`."""
    scores, y, weights, slopes = rows
    sums, work = space
    longest = np.inf if loss == SQUARED else _LONGEST_STEP
    for feature in range(len(grid.positions)):
        differentiate(loss, scores, y, weights, slopes, False)
        first = grid.starts[feature]
        size, places = grid.starts[feature + 1] - first, grid.places[first:]
        for k in range(len(scores)):
            for row in range(len(y)):
                knot = np.uint32(grid.positions[feature, row] + np.float32(0.5))
                add_pair(sums, (knot, 2 * (row & (_COPIES - 1))), zipped(slopes[0, k, row], slopes[1, k, row]))
            for i in range(size):
                pull = mass = 0.0
                for copy in range(0, 2 * _COPIES, 2):
                    pull, mass = pull + sums[i, copy], mass + sums[i, copy + 1]
                    sums[i, copy] = sums[i, copy + 1] = 0
                work[0, i] = (pull + mass * curves.values[k, first + i]) / how.dispersion
                work[1, i] = mass / how.dispersion
            spread = curves.spreads[k, feature]
            if feature < grid.ordered:
                _take_line(work, places, size)
                spread = _walk(work, places, curves.jumps[k, first:], size, spread, how)
            else:
                spread = _effects(work, size, spread)
            curves.spreads[k, feature] = min(max(spread, _TINY), 10.0)
            for i in range(size):
                sums[i, 0] = min(max(how.step * (work[4, i] - curves.values[k, first + i]), -longest), longest)
                curves.values[k, first + i] += sums[i, 0]
            for i in range(size - 1):
                sums[i, 1] = sums[i + 1, 0] - sums[i, 0]
            for row in range(len(y)):
                position = grid.positions[feature, row]
                knot = np.uint32(position)
                scores[k, row] += sums[knot, 0] + (position - np.float32(knot)) * sums[knot, 1]
            for i in range(size):
                sums[i, 0] = sums[i, 1] = 0
