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

SCORES_PER_ROW = 4096
"""About so many scores explain one row. `benchmarks/effects.py` shows what that buys."""

_BLOCK_CELLS = 1 << 17
_MOST_STEPS, _WALK_CELLS = 1024, 1 << 22


def points_for(columns: int) -> int:
    """The size of a background: each point is walked from twice."""
    return int(np.clip(SCORES_PER_ROW // (2 * columns), 4, 256))


def _steps(columns: int, features: int) -> int:
    """On a very wide table a step takes several columns, or time would grow with the square of the width."""
    return max(1, min(columns, _MOST_STEPS, _WALK_CELLS // features))


def _orders(walks: int, columns: int, rng: np.random.Generator) -> Array:
    """Each column's place in each walk. They come from random Latin squares, so every column has every place as often.

    Where columns only count together, the last one takes all, and chance would otherwise favour some.
    """
    squares = [
        rng.permutation(columns)[(rng.permutation(columns)[:walks, None] + rng.permutation(columns)) % columns]
        for _ in range(0, walks, columns)
    ]
    return np.concatenate(squares)[:walks]


def _walks(score: Score, x: Array, about: Array, starts: Array, steps: Array, sources: Array) -> tuple[Array, Array]:
    """Summed over some walks: the score at the start, and each column's change.

    `steps` (walks, columns) has the step at which each column changes.
    """
    stops = int(steps.max()) + 2
    arrived = steps[:, None, sources] < np.arange(stops)[:, None]
    between = np.where(arrived, x[:, None, None], starts[:, None]).reshape(-1, len(sources))
    scores = score(between, about.repeat(len(starts) * stops)).reshape(len(x), len(starts), stops)
    changes = np.take_along_axis(np.diff(scores), steps[None], 2)
    if stops <= steps.shape[1]:  # A step's change is shared by those of its columns that it moves.
        for row, walk in np.ndindex(changes.shape[:2]):
            moved = np.bincount(sources, x[row] != starts[walk]) > 0
            changes[row, walk] *= moved / np.maximum(np.bincount(steps[walk], moved), 1)[steps[walk]]
    return scores[:, :, 0].sum(1), changes.sum(1)


def walked(
    score: Score, x: Array, about: Array, points: Array, sources: Array, seed: int = 0, patches: Array | None = None
) -> tuple[Array, Array]:
    """The base (rows,) and the effects (rows, columns) of encoded rows.

    Every row takes the same walks, so its effects do not depend on its neighbours. Each order is also
    walked backwards, which makes the shares of two interacting columns exact. Columns with the same number in
    `patches` change in one step, which is quicker and rougher.
    """
    columns = int(sources.max()) + 1
    patches = np.arange(columns) if patches is None else patches
    count = _steps(moves := int(patches.max()) + 1, len(sources))
    orders = _orders(len(points), moves, np.random.default_rng(seed))[:, patches] * count // moves
    starts, steps = np.vstack([points, points]), np.vstack([orders, count - 1 - orders])
    base, effects = np.zeros(len(x)), np.zeros((len(x), columns))
    at_once = max(1, _BLOCK_CELLS // ((count + 1) * len(sources)))
    size = max(1, at_once // len(starts))

    def explain(first: int) -> None:
        rows = slice(first, first + size)
        for walks in (slice(walk, walk + at_once) for walk in range(0, len(starts), at_once)):
            start, changes = _walks(score, x[rows], about[rows], starts[walks], steps[walks], sources)
            base[rows] += start
            effects[rows] += changes

    pool.each(explain, range(0, len(x), size))
    return base / len(starts), effects / len(starts)
