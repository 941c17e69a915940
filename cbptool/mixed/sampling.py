"""Which rows of a very large table are learned from."""

from dataclasses import replace

import numpy as np

from cbptool.arrays import Array
from cbptool.features.preprocessing import Flow
from cbptool.learning.rows import Rows
from cbptool.system import limits

_MOST_CELLS, _FEWEST_ROWS, _MOST_ROWS = 32_000_000, 200_000, 2_000_000
_CELL_BYTES = 24


def _chances(rows: Rows, most: int) -> Array:
    """Heavy rows are likelier, and so are the rows of rare classes and a number's far values."""
    if rows.numeric:
        interest = 1 + np.abs(rows.y)
    else:
        interest = (np.bincount(rows.y) + 1.0).astype(np.float32)[rows.y] ** np.float32(-0.5)
    interest = interest * rows.weights.astype(np.float32)
    return np.asarray(np.minimum(interest * np.float32(most / interest.sum(dtype=np.float64)), 1))


def drawn(flow: Flow, rows: Rows, seed: int) -> Rows:
    """The rows with their cells, or a sample of them whose weights make up for the rest."""
    most = int(np.clip(_MOST_CELLS // flow.width, _FEWEST_ROWS, _MOST_ROWS))
    picks, weights = np.arange(0), rows.weights
    if flow.rows > most:
        chances = _chances(rows, most)
        picks = np.flatnonzero(np.random.default_rng(seed).random(flow.rows, np.float32) < chances)
        weights = weights[picks] / chances[picks]
        rows = Rows(rows.x, rows.y[picks], weights, rows.target, None if rows.groups is None else rows.groups[picks])
    limits.check_memory("--init auto", _CELL_BYTES * len(weights) * flow.width, "use fewer rows, or --ignore")
    x = np.empty((len(weights), flow.width))

    def fill(place: slice, block: Array) -> None:
        if len(x) == flow.rows:
            x[place] = block
        else:
            own = slice(*np.searchsorted(picks, [place.start, place.stop]))
            x[own] = block[picks[own] - place.start]

    flow.map(fill)
    return replace(rows, x=x, weights=weights / weights.mean())
