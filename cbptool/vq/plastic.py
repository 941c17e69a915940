"""Plastic neural gas (reconstructed): the number of prototypes, together with their places.

A codebook grows by a quarter at a time. Each round splits the clusters of largest distortion along
their main axes, runs the gas, and drops clusters that win almost nothing. Then one size is chosen.
"""

import math
from collections.abc import Iterator

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.search import centroids
from cbptool.kernels.search.nearest import assign, nearest
from cbptool.kernels.simd import pool
from cbptool.learning.rows import Rows
from cbptool.progress import advance
from cbptool.vq.gas import gas_epoch, polish
from cbptool.vq.lloyd import split
from cbptool.vq.seeds import Generator, means

_KNEE = 2.5  # How much faster distortion must fall before a size than after it.
_GAP = 0.1  # The most that held-out distortion may exceed that of the training rows.

Stage = list[Array]
"""The centres of each class, or of all rows as one."""


def _adapt(rows: Rows, centres: Array, more: int) -> Array:
    if not more:
        return centres
    centres = polish(rows, gas_epoch(rows, split(rows, centres, more), 0.2), 5, 1e-3)
    wins = np.bincount(assign(rows.x, centres), minlength=len(centres))
    return np.asarray(centres[wins > 0.01 * len(rows) / len(centres)])


def _grow(parts: list[Rows], ceiling: int) -> Iterator[Stage]:
    stage = [means(part, np.zeros(len(part), np.int32), part.x[:1]) for part in parts]
    size = 0
    while size < (size := sum(map(len, stage))):
        yield stage
        advance("plastic gas", size, ceiling)
        gains = [centroids.bisect(p.x, p.weights, assign(p.x, c), c)[1] for p, c in zip(parts, stage, strict=True)]
        every, owners = np.concatenate(gains), np.repeat(np.arange(len(parts)), [len(g) for g in gains])
        more = max(0, min(ceiling - size, max(1, size // 4), np.count_nonzero(every)))
        shares = np.bincount(owners[np.argsort(-every, kind="stable")[:more]], minlength=len(parts))
        stage = pool.each(lambda job: _adapt(*job), list(zip(parts, stage, shares.tolist(), strict=True)))


def _knee(sizes: Array, errors: Array) -> int | None:
    """The last stage at which distortion stops falling steeply: there the clusters run out."""
    if errors[-1] <= 1e-9 * errors[0]:
        return int(np.argmax(errors <= 1e-9 * errors[0]))
    levels, octaves = np.log(errors), np.log2(sizes)
    before, after = np.interp(octaves - 1, octaves, levels) - levels, levels - np.interp(octaves + 1, octaves, levels)
    sharpness = np.where((before > 0.15) & (octaves + 0.9 < octaves[-1]), before / np.maximum(after, 0.02), 0)
    peaks = np.flatnonzero(
        (sharpness > _KNEE) & (sharpness >= np.roll(sharpness, 1)) & (sharpness > 0.5 * sharpness.max())
    )
    return int(peaks[-1]) if len(peaks) else None


def _by_distortion(train: Rows, held: Rows, usual: int) -> Stage:
    stages = list(_grow([train], max(usual, min(128, len(train) // 2))))
    sizes = np.array([len(stage[0]) for stage in stages])
    seen, unseen = (np.array([r.mean(nearest(r.x, stage[0])[1]) for stage in stages]) for r in (train, held))
    knee = _knee(sizes, seen)
    fair = (unseen * seen[0] <= (1 + _GAP) * seen * unseen[0]) & (sizes <= usual)
    return stages[int(np.flatnonzero(fair)[-1]) if knee is None else knee]


def _by_error(train: Rows, held: Rows, classes: Array, usual: int) -> Stage:
    """The smallest codebook whose held-out error is within a standard error of the best."""
    stages = list(_grow([train.take(np.flatnonzero(train.y == label)) for label in classes], usual))
    errors = []
    for stage in stages:
        owners = np.repeat(classes, [len(centres) for centres in stage])
        errors.append(np.average(owners[assign(held.x, np.vstack(stage))] != held.y, weights=held.weights))
    least = min(errors)
    return next(
        s for s, e in zip(stages, errors, strict=True) if e <= least + math.sqrt(least * (1 - least) / len(held))
    )


def plastic_gas(rows: Rows, supervised: bool, rng: Generator) -> Stage:
    """Centres for each class that has rows or, without labels, for all rows as one."""
    usual = min(round(1.5 * math.sqrt(len(rows))), 1000)
    order = rng.permutation(len(rows))[:100_000]
    classes, firsts = np.unique(rows.y[order], return_index=True)
    spare = np.arange(len(order)) % 5 == 4
    spare[firsts] = False
    absent = np.setdiff1d(rows.y, classes)
    kept = np.concatenate([order[~spare], np.flatnonzero(np.isin(rows.y, absent))])
    train = rows.take(np.sort(kept))
    held = rows.take(order[spare]) if spare.any() else train
    return _by_error(train, held, np.unique(rows.y), usual) if supervised else _by_distortion(train, held, usual)
