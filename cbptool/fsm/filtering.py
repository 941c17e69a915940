"""The resolution filter of Paper B, which reduces many rows to fewer weighted means."""

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.search import centroids
from cbptool.kernels.search.nearest import assign
from cbptool.learning.rows import Rows
from cbptool.vq.lloyd import kmeans
from cbptool.vq.seeds import Generator

UNFILTERED_ROWS = 10_000
MOST_CELLS = 4000


def grid_cells(x: Array, bits: int) -> Array:
    """Equations (3) and (4), with equal cells: min(⌊2ᵏu⌋, 2ᵏ - 1) for u in [0, 1]. Returns each row's cell."""
    low, high = x.min(0).astype(np.float64), x.max(0).astype(np.float64)
    scale = 2.0**bits / np.where(high > low, high - low, 1)
    # Random odd multipliers fold a row's levels into one number; two cells collide once in 2⁶³.
    multipliers = np.random.default_rng(0).integers(2**63, size=x.shape[1], dtype=np.uint64) * 2 + 1
    keys = [
        np.minimum((x[at : at + 8192] - low) * scale, 2.0**bits - 1).astype(np.uint64) @ multipliers
        for at in range(0, len(x), 8192)
    ]
    return np.asarray(np.unique(np.concatenate(keys), return_inverse=True)[1])


def _default_cells(rows: Rows, most: int, rng: Generator) -> Array:
    """The finest grid that has few enough cells. In many columns none has, and k-means cells stand in."""
    finest = None
    for bits in range(2, 17):
        found = grid_cells(rows.x, bits)
        if found.max() >= most:
            break
        finest = found
    if finest is not None and (bits == 16 or finest.max() > most // 8):
        return finest
    centres = kmeans(rows.sample(10 * most, rng), most // 2, None, 3, rng)
    return np.asarray(np.unique(assign(rows.x, centres), return_inverse=True)[1])


def filtered(rows: Rows, bits: int | None, nodes: int, rng: Generator) -> tuple[Array, Array, Array]:
    """The means of the cells, their weights, and each row's cell."""
    if bits == 0 or (bits is None and len(rows) <= UNFILTERED_ROWS):
        return rows.x, rows.weights, np.arange(len(rows))
    found = _default_cells(rows, max(MOST_CELLS, 4 * nodes), rng) if bits is None else grid_cells(rows.x, bits)
    sums = centroids.cluster_sums(rows.x, found, rows.weights, int(found.max()) + 1)
    return (sums[:, :-1] / sums[:, -1:]).astype(np.float32), sums[:, -1], found
