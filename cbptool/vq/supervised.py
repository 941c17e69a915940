"""Quantizers that move labelled prototypes to classify better: LVQ1, LVQ3 and GLVQ."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.search import centroids, lvq
from cbptool.kernels.search.nearest import RIVAL, SAME, Prototypes, nearest, rank
from cbptool.kernels.simd.layout import LANES, buffer, padded
from cbptool.kernels.training import adam
from cbptool.learning.rows import Rows
from cbptool.progress import advance
from cbptool.vq.codebook import Codebook
from cbptool.vq.seeds import Generator

_SLOPE = 15.0
_DAMPING = 1e-4  # Lowers a gradient towards Adam's ε, so that a prototype far from any border hardly moves.


def _batches(rows: Rows, epochs: int | None, rng: Generator, name: str) -> Iterator[tuple[Rows, float]]:
    """Shuffled batches, each with the share of the run that is still ahead."""
    epochs = int(np.clip(100_000 // len(rows), 10, 30)) if epochs is None else epochs
    size = int(np.clip(len(rows) // 20, 16, 512))
    for epoch in range(epochs):
        order = rng.permutation(len(rows))
        for first in range(0, len(rows), size):
            yield rows.take(order[first : first + size]), 1 - (epoch + first / len(rows)) / epochs
        advance(name, epoch + 1, epochs)


def _kohonen(rows: Rows, start: Codebook, epochs: int | None, rng: Generator, pairs: bool) -> Codebook:
    centres, owners = np.array(start.centres, np.float32), np.array(start.owners, np.int32)
    # A prototype that many rows pull at needs smaller steps to travel as far.
    rate = 0.03 / max(1.0, len(rows) / len(centres) / 30) ** 0.5 * (1 if pairs else 0.5)
    for batch, ahead in _batches(rows, epochs, rng, "LVQ3" if pairs else "LVQ1"):
        shortlist = rank(batch.x, centres, min(3, len(centres)))[0]
        rates = np.minimum(rate * ahead * batch.weights, 0.3)
        lvq.kohonen(batch.x, batch.y, rates, shortlist, centres, owners, pairs)
    return replace(start, centres=centres)


def lvq1(rows: Rows, start: Codebook, epochs: int | None, rng: Generator) -> Codebook:
    """The nearest prototype moves towards a row of its class, and away from any other."""
    return _kohonen(rows, start, epochs, rng, pairs=False)


def lvq3(rows: Rows, start: Codebook, epochs: int | None, rng: Generator) -> Codebook:
    """The two nearest move when the row lies in a window between them, or when both are right."""
    return _kohonen(rows, start, epochs, rng, pairs=True)


def glvq_gradient(rows: Rows, centres: Array, owners: Array) -> Array:
    """Of the mean of sigmoid(slope (d⁺ - d⁻) / (d⁺ + d⁻)), for the nearest right and wrong prototypes."""
    known = Prototypes.of(centres)
    right, near = rank(rows.x, known, 1, (rows.y, owners, SAME))
    wrong, far = rank(rows.x, known, 1, (rows.y, owners, RIVAL))
    near, far = np.minimum(near, 1e30).astype(float), np.minimum(far, 1e30).astype(float)
    both = np.maximum(near + far, 1e-100)
    loss = 1 / (1 + np.exp(-_SLOPE * (near - far) / both))
    pulls = _SLOPE * loss * (1 - loss) * 4 / both**2 * rows.weights[:, None] / len(rows) * np.hstack([far, -near])
    sums = np.zeros((len(centres), centres.shape[1] + 1))
    centroids.accumulate(
        rows.x, np.repeat(np.arange(len(rows)), 2), np.hstack([right, wrong]).ravel(), pulls.ravel(), sums
    )
    return np.asarray(sums[:, -1:] * centres - sums[:, :-1])


def glvq(rows: Rows, start: Codebook, epochs: int | None, rng: Generator) -> Codebook:
    """Sato and Yamada's generalized LVQ, by Adam."""
    assert start.owners is not None
    shape, size = start.centres.shape, start.centres.size
    values, grads, mean, square = buffer(4, padded(size) // LANES, LANES)
    centres, gradient = (flat.reshape(-1)[:size].reshape(shape) for flat in (values, grads))
    centres[:] = start.centres
    spread = (rows.mean(nearest(rows.x, centres)[1]) / shape[1]) ** 0.5
    moments = adam.Adam(mean, square, buffer(len(values)) + np.float32(0.03 * spread), buffer(len(values)))
    for step, (batch, ahead) in enumerate(_batches(rows, epochs, rng, "GLVQ"), 1):
        gradient[:] = glvq_gradient(batch, centres, start.owners) * (spread * _DAMPING)
        adam.step(moments, values, grads, ahead * float(adam.correction(np.array(step))))
    return replace(start, centres=centres)
