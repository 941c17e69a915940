"""k-means by Lloyd's rule, and Linde, Buzo and Gray's way to start it."""

from collections.abc import Callable

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.search import bounds, centroids
from cbptool.kernels.search.nearest import assign, nearest
from cbptool.learning.rows import Rows
from cbptool.progress import advance
from cbptool.vq.seeds import AMPLE_ROWS, Generator, means, seeds

Search = Callable[[Array], Array]
"""From centres to each row's cluster."""

_FEW_MOVED = 0.35  # Of the centres.
_WIDE, _SHORT_SEARCH, _SMALL_CLUSTER = 64, 6000, 64  # Columns, multiply-adds for a row, and rows.


def _neighbourly(centres: Array, size: int) -> Array:
    """An order in which each run of `size` centres lies close together: cut again and again."""
    if len(centres) <= size:
        return np.arange(len(centres))
    centred = centres - centres.mean(0)
    along = np.einsum("ij,ij->i", centred, centred)
    along = np.einsum("ij,j->i", centred, centred[along.argmax()])
    for _ in range(3):
        axis = np.einsum("ij,i->j", centred, along / (np.abs(along).max() or 1))
        along = np.einsum("ij,j->i", centred, axis)
    order, cut = np.argsort(along, kind="stable"), -(-len(centres) // size) // 2 * size
    return np.concatenate([part[_neighbourly(centres[part], size)] for part in (order[:cut], order[cut:])])


def _refill(rows: Rows, centres: Array, empty: Array) -> None:
    """Move the centres of empty clusters to the rows that are served worst."""
    squares = nearest(rows.x, centres)[1] * rows.weights
    worst = np.argsort(-squares, kind="stable")[: len(empty)]
    worst = worst[squares[worst] > 0]
    centres[empty[: len(worst)]] = rows.x[worst]


def _bounded_search(x: Array, start: Array) -> Search:
    """Finds the nearest centres, by what it remembers of the call before."""
    order = _neighbourly(start, bounds.group_size(len(start))).astype(np.int32)
    known, before = bounds.Bounds.unknown(len(x)), start[order]

    def search(centres: Array) -> Array:
        nonlocal before
        now = centres[order]
        gaps, before = now - before, now
        bounds.reassign(x, now, np.sqrt(np.einsum("ij,ij->i", gaps, gaps)), known)
        return order.take(known.clusters)

    return search


def _search_of_moved(x: Array, start: Array) -> Search:
    """Once few centres move, a row is searched for again only if its own centre moved, or one of those came near."""
    before, clusters, squares = np.full_like(start, np.nan), np.zeros(0, np.int32), np.zeros(0)

    def search(centres: Array) -> Array:
        nonlocal before, clusters, squares
        has_moved, before = (centres != before).any(1), centres
        if len(moved := np.flatnonzero(has_moved)) > _FEW_MOVED * len(centres):
            clusters, squares = nearest(x, centres)
        elif len(moved):
            again = np.flatnonzero(has_moved.take(clusters) | (nearest(x, centres[moved])[1] <= squares))
            clusters = clusters.copy()
            clusters[again], squares[again] = nearest(x.take(again, 0), centres)
        return clusters

    return search


def _search_for(x: Array, start: Array) -> Search:
    """Remembering costs more than it saves where the full search is short. Small clusters soon come to rest."""
    (rows, columns), units = x.shape, len(start)
    if columns < _WIDE and units * (columns + 8) < _SHORT_SEARCH:
        return lambda centres: assign(x, centres)
    return (_search_of_moved if columns < _WIDE and rows < _SMALL_CLUSTER * units else _bounded_search)(x, start)


def lloyd(rows: Rows, centres: Array, steps: int) -> Array:
    """Up to `steps` rounds of assigning and averaging. Only rows that change clusters are summed again."""
    centres = np.array(centres, np.float32)
    search, own, sums = _search_for(rows.x, centres), np.full(len(rows), -1, np.int32), np.zeros(0)
    for step in range(steps):
        before, own = own, search(centres)
        moved = np.flatnonzero(before != own)
        if not len(moved):
            break
        if 3 * len(moved) > len(rows) or rows.x.size < 20_000:  # Then summing afresh is quicker.
            sums = centroids.cluster_sums(rows.x, own, rows.weights, len(centres))
        else:
            places, weights = np.column_stack([before[moved], own[moved]]), np.outer(rows.weights[moved], [-1, 1])
            centroids.accumulate(rows.x, np.repeat(moved, 2), places.ravel(), weights.ravel(), sums)
        centres = centroids.means(sums, centres)
        if len(empty := np.flatnonzero(sums[:, -1] <= 1e-12 * len(rows))):
            _refill(rows, centres, empty)
        advance("k-means", step + 1, steps)
    return centres


def kmeans(rows: Rows, units: int, start: Array | None, epochs: int | None, rng: Generator) -> Array:
    """From a fresh start on ample rows, all but the last few steps take a sample."""
    epochs = 50 if epochs is None else epochs
    if start is not None:
        return lloyd(rows, start, epochs)
    part, centres = rows.sample(max(20_000, AMPLE_ROWS * units), rng), seeds(rows, units, rng)
    early = 0 if part is rows else max(0, epochs - 4)
    return lloyd(rows, lloyd(part, centres, early) if early else centres, epochs - early)


def split(rows: Rows, centres: Array, more: int) -> Array:
    """Up to `more` further centres: the clusters that gain most are cut along their main axes."""
    halves, gains = centroids.bisect(rows.x, rows.weights, assign(rows.x, centres), centres)
    chosen = np.argsort(-gains, kind="stable")[: min(more, np.count_nonzero(gains))]
    grown = np.vstack([centres, halves[chosen, 1]])
    grown[chosen] = halves[chosen, 0]
    return grown


def lbg(rows: Rows, units: int, start: Array | None, epochs: int | None, rng: Generator) -> Array:
    """Grow from one centre by splitting, with Lloyd steps between."""
    centres = means(rows, np.zeros(len(rows), np.int32), rows.x[:1]) if start is None else start
    while len(grown := split(rows, centres, min(units - len(centres), len(centres) // 2 + 1))) > len(centres):
        centres = lloyd(rows, grown, 4)
    return kmeans(rows, units, centres, epochs, rng)
