"""Shapley values of any score, by walks from the background to a row, one column at a time.

A column's effect is the mean change of the score at its step. The steps of a walk add up to the
whole way, and a column that the score ignores never changes it.
"""

from collections.abc import Callable

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.simd import pool

Score = Callable[[Array, Array], Array]
"""Of encoded rows, each about the class of that number."""

SCORES_PER_ROW = 1024
"""About so many scores explain one row. `benchmarks/effects.py` shows what that buys."""

_BLOCK_CELLS = 1 << 17
_WALK_CELLS = 1 << 22


def points_for(columns: int) -> int:
    """The size of a background: each point is walked from twice."""
    return int(np.clip(SCORES_PER_ROW // (2 * columns), 4, 64))


def _steps(columns: int, features: int) -> int:
    """On a very wide table a step takes several columns, or time would grow with the square of the width."""
    return max(1, min(columns, SCORES_PER_ROW, _WALK_CELLS // features))


def _shared(changes: Array, steps: Array, moved: Array) -> Array:
    """Each step's change (rows, steps), shared evenly by those of its columns that it has `moved` (rows, columns)."""
    places = np.arange(len(changes))[:, None] * changes.shape[1] + steps
    movers = np.bincount(places.ravel(), moved.ravel(), changes.size)
    return np.asarray(changes[:, steps] * moved / np.maximum(movers[places], 1))


def _walk(score: Score, x: Array, about: Array, start: Array, steps: Array, sources: Array) -> tuple[Array, Array]:
    """The score at the start, and each column's change. `steps` has the step at which each column changes."""
    stops = int(steps.max()) + 2
    arrived = steps[sources] < np.arange(stops)[:, None]
    between = np.where(arrived, x[:, None], start).reshape(-1, len(start))
    scores = score(between, about.repeat(stops)).reshape(len(x), stops)
    if stops > len(steps):
        return scores[:, 0], np.diff(scores)[:, steps]
    moved = np.array([np.bincount(sources, row != start) > 0 for row in x])
    return scores[:, 0], _shared(np.diff(scores), steps, moved)


def walked(score: Score, x: Array, about: Array, points: Array, sources: Array, seed: int = 0) -> tuple[Array, Array]:
    """The base (rows,) and the effects (rows, columns) of encoded rows.

    Every row takes the same walks, so its effects do not depend on its neighbours. Each order is also
    walked backwards, which makes the shares of two interacting columns exact.
    """
    columns, rng = int(sources.max()) + 1, np.random.default_rng(seed)
    count = _steps(columns, len(sources))
    orders = [rng.permutation(columns) * count // columns for _ in points]
    walks = [(point, steps) for point, own in zip(points, orders, strict=True) for steps in (own, count - 1 - own)]
    base, effects = np.zeros(len(x)), np.zeros((len(x), columns))
    size = max(1, _BLOCK_CELLS // ((count + 1) * len(sources)))

    def explain(first: int) -> None:
        rows = slice(first, first + size)
        for point, steps in walks:
            start, changes = _walk(score, x[rows], about[rows], point, steps, sources)
            base[rows] += start
            effects[rows] += changes

    pool.each(explain, range(0, len(x), size))
    return base / len(walks), effects / len(walks)
