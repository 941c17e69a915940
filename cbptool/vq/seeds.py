"""What every quantizer starts from: seeds, means, and a budget of units shared out."""

import numpy as np

from cbptool import arrays
from cbptool.arrays import Array
from cbptool.kernels.search import centroids, seeding
from cbptool.kernels.search.nearest import nearest
from cbptool.kernels.simd import pool
from cbptool.learning.rows import Rows

Generator = np.random.Generator

AMPLE_ROWS = 1000
"""With so many rows a centre, a sample's codebook is within about 0.1% of that of all rows."""

_MOST_AT_ONCE, _UNITS_OF_A_REGION = 400, 125


def means(rows: Rows, assigned: Array, centres: Array) -> Array:
    """Lloyd's step: the mean of each cluster. An empty one keeps its centre."""
    return centroids.means(centroids.cluster_sums(rows.x, assigned, rows.weights, len(centres)), centres)


def _seed_rows(rows: Rows, units: int, rng: Generator) -> Array:
    if units <= _MOST_AT_ONCE or len(rows) * units * rows.x.shape[1] < 10**8:
        return rows.x[seeding.seed(rows.x, rows.weights, units, rng)]
    # The cost is rows times units, so many units are seeded region by region.
    capitals = _seed_rows(rows.sample(4000, rng), min(units // _UNITS_OF_A_REGION, _MOST_AT_ONCE), rng)
    regions, squares = nearest(rows.x, capitals)
    sizes, masses, errors = (
        np.bincount(regions, w, len(capitals)) for w in (None, rows.weights, rows.weights * squares)
    )
    shares, generators = share_out(units, np.sqrt(masses * errors) + 1e-30, sizes), rng.spawn(len(capitals))
    members = arrays.members(regions, len(capitals))

    def seed_region(region: int) -> Array:
        own = rows.take(members[region])
        return own.x[seeding.seed(own.x, own.weights, shares[region], generators[region])]

    return np.vstack(pool.each(seed_region, np.flatnonzero(shares).tolist()))


def seeds(rows: Rows, units: int, rng: Generator) -> Array:
    """Greedy k-means++ on a sample. There are fewer than `units` only if distinct rows run out."""
    affordable = 200_000_000 // (units * (rows.x.shape[1] + 16))
    centres = _seed_rows(rows.sample(max(6 * units, min(affordable, 40 * units + 2000)), rng), units, rng)
    if len(centres) < units and len(rest := rows.take(np.flatnonzero(nearest(rows.x, centres)[1] > 0))):
        return np.vstack([centres, seeds(rest, units - len(centres), rng)])
    return centres


def share_out(units: int, masses: Array, room: Array) -> Array:
    """A budget of units by masses, and by no more than there is room for.

    Each gets one, and a third of an equal share at least: a rare class needs more than its due.
    """
    shares = np.minimum(room, max(1, units // (3 * len(room))))
    while (left := min(units, room.sum()) - shares.sum()) > 0:
        open_ = shares < room
        owed = np.where(open_, masses / masses[open_].sum() * (left + shares[open_].sum()) - shares, -np.inf)
        grant = np.minimum(np.floor(np.maximum(owed, 0) * left / np.maximum(owed, 0).sum()), room - shares).astype(int)
        if not grant.any():
            grant[np.argsort(-owed, kind="stable")[: min(left, np.count_nonzero(owed > 0))]] = 1
        shares += grant
    return np.asarray(shares)
