"""Neural gas in its batch form, with the relocation of poor prototypes."""

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.search import centroids
from cbptool.kernels.search.nearest import rank
from cbptool.learning.rows import Rows
from cbptool.progress import advance
from cbptool.vq.lloyd import lloyd
from cbptool.vq.seeds import AMPLE_ROWS, Generator, means, seeds


def gas_epoch(rows: Rows, centres: Array, reach: float) -> Array:
    """Each prototype becomes the mean of all rows, weighted by exp(-its rank for the row / reach)."""
    top = min(len(centres), 8, int(5 * reach) + 1)
    units = rank(rows.x, centres, top)[0]
    sums = np.zeros((len(centres), centres.shape[1] + 1))
    pulls = np.outer(rows.weights, np.exp(-np.arange(top) / reach))
    centroids.accumulate(
        rows.x, np.repeat(np.arange(len(rows), dtype=np.int32), top), units.ravel(), pulls.ravel(), sums
    )
    return centroids.means(sums, centres)


def relocate(rows: Rows, centres: Array, units: Array, squares: Array, boldness: float) -> tuple[Array, int]:
    """Move the prototypes that would be missed least into the clusters that gain most from a split."""
    size, own = len(centres), units[:, 0]
    halves, gains = centroids.bisect(rows.x, rows.weights, own, centres)
    costs = np.bincount(own, rows.weights * (squares[:, 1] - squares[:, 0]), size)
    # Two neighbours each look needless, because the other is there: only one of them may go.
    neighbours = rank(centres, centres, min(size, 3))[0].tolist()
    moved, busy, moves = centres.copy(), set[int](), 0
    takers = iter(np.argsort(-gains, kind="stable").tolist())
    for unit in np.argsort(costs, kind="stable").tolist():
        if unit in busy:
            continue
        busy.update(neighbours[unit], [unit])
        taker = next((cluster for cluster in takers if cluster not in busy), None)
        if taker is None or boldness * gains[taker] <= costs[unit]:
            break
        moved[taker], moved[unit] = halves[taker]
        busy.add(taker)
        moves += 1
    return moved, moves


def hartigan_step(rows: Rows, centres: Array, units: Array, squares: Array) -> Array:
    """Lloyd's step, and then Hartigan's moves for the rows near a border."""
    own = units[:, 0].copy()
    sums = centroids.cluster_sums(rows.x, own, rows.weights, len(centres))
    centres, masses = centroids.means(sums, centres), sums[:, -1].copy()
    lever = np.minimum(3 * rows.weights / masses[own], 1)
    near = np.flatnonzero(squares[:, 1] * (1 - lever) < squares[:, 0] * (1.06 + 2 / centres.shape[1]))
    for _ in range(3):
        if centroids.exchange(rows.x, rows.weights, near, units, own, centres, masses) <= len(rows) // 1000:
            break
    return centres


def polish(rows: Rows, centres: Array, rounds: int, tolerance: float) -> Array:
    """Alternate relocating and Hartigan's steps until neither gains; return the best codebook seen."""
    best, least, boldness = centres, np.inf, 2.0
    relocating, top = True, min(2 if len(rows) > 20 * len(centres) else 3, len(centres))
    for done in range(rounds):
        units, squares = rank(rows.x, centres, top)
        error = rows.mean(squares[:, 0])
        gained = error < least * (1 - tolerance)
        if error < least:
            best, least = centres, error
        if not gained and not relocating:
            break
        if relocating and done % 2 and done < rounds - 2:
            moved, moves = relocate(rows, centres, units, squares, boldness)
            boldness = 1 + (boldness - 1) * (0.85 if gained else 0.4)
            relocating = moves > 0 and (gained or boldness > 1.1)
            if moves:
                centres = moved
                units, squares = rank(rows.x, centres, top)
        centres = hartigan_step(rows, centres, units, squares)
        advance("neural gas", done + 1, rounds)
    return centres if centres is not best and least == error else best


def neural_gas(rows: Rows, units: int, start: Array | None, epochs: int | None, rng: Generator) -> Array:
    """Early epochs, with a falling reach, on a sample; the last ones, at reach 0, on all rows."""
    centres = seeds(rows, units, rng) if start is None else start
    epochs = 24 if epochs is None else epochs
    if len(centres) == 1 and epochs:
        return means(rows, np.zeros(len(rows), np.int32), centres)
    part = rows.sample(max(4000, 40 * units), rng)
    for reach in np.geomspace(0.5, 0.2, min(3, epochs // 4)):
        centres = gas_epoch(part, centres, reach)
    if part is not rows:
        centres = polish(part, centres, epochs // 2, 1e-3)
    part = rows.sample(max(20_000, AMPLE_ROWS * units), rng)
    # Small clusters gain several percent over Lloyd's rule, beside which the last rounds add nothing.
    centres = polish(part, centres, epochs, 2e-4 + min(0.01, 0.1 * units / len(part))) if epochs else centres
    return centres if part is rows else lloyd(rows, centres, min(epochs, 4))
