"""Van Hulle's kernel-based maximum entropy rule (kMER), in a batch form."""

from dataclasses import replace

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.search import centroids
from cbptool.kernels.search.nearest import assign, squared_distances
from cbptool.kernels.simd import pool
from cbptool.learning.rows import Rows
from cbptool.progress import advance
from cbptool.vq.codebook import Codebook
from cbptool.vq.seeds import Generator

OVERLAP = 2.0
"""The paper's ρ: how many spheres a row lies in on average."""


def _spheres(rows: Rows, centres: Array) -> tuple[Array, Array]:
    """The radii at which all spheres hold equally many rows, and those rows, (units, held)."""
    held = int(np.clip(round(OVERLAP * len(rows) / len(centres)), 1, max(1, len(rows) // 2)))
    size = max(8, 4_000_000 // len(rows))

    def fill(first: int) -> tuple[Array, Array]:
        squares = squared_distances(rows.x, centres[first : first + size]).T.copy()
        inside = np.argpartition(squares, min(held, len(rows) - 1), axis=1)[:, : held + 1]
        border = np.take_along_axis(squares, inside, axis=1)
        return np.sqrt((border[:, :held].max(1) + border[:, -1]) / 2), inside[:, :held].copy()

    radii, inside = zip(*pool.each(fill, range(0, len(centres), size)), strict=True)
    return np.concatenate(radii), np.concatenate(inside)


def kmer(rows: Rows, start: Codebook, epochs: int | None, rng: Generator) -> Codebook:
    """Radii go straight to where the rule settles; a centre follows the rows in its sphere.

    A row in several spheres is shared between them. One in none draws its nearest centre.
    """
    if rows.weights.min() < rows.weights.max():  # Spheres count rows, so weights become repeats.
        picks = rng.choice(len(rows), len(rows), p=rows.weights / rows.weights.sum())
        rows = replace(rows.take(picks), weights=np.ones(len(rows)))
    centres, part = np.array(start.centres, np.float32), rows.sample(max(10_000, 60 * len(start)), rng)
    epochs = 10 if epochs is None else epochs
    for epoch in range(epochs):
        inside = _spheres(part, centres)[1]
        active = np.bincount(inside.ravel(), minlength=len(part))
        outside = np.flatnonzero(active == 0)
        members = np.concatenate([inside.ravel(), outside])
        units = np.concatenate([np.repeat(np.arange(len(centres)), inside.shape[1]), assign(part.x[outside], centres)])
        sums = np.zeros((len(centres), centres.shape[1] + 1))
        centroids.accumulate(part.x, members, units, 1 / np.maximum(active, 1)[members], sums)
        centres = centroids.means(sums, centres)
        advance("kMER", epoch + 1, epochs)
    return replace(start, centres=centres, radii=_spheres(rows, centres)[0].astype(np.float64))
