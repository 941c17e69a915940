"""The last of a fit: how much of each family a table gets, and what the sum still leaves in its rows."""

from dataclasses import replace

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.mixed import losses
from cbptool.kernels.mixed.lanes import GROUPS
from cbptool.kernels.simd.layout import buffer
from cbptool.learning.rows import Rows
from cbptool.mixed.network import MixedNetwork
from cbptool.mixed.prepared import Truth, padded_rows

_AMPLE_ROWS = 150_000
_CHANCE = 3.0  # The nats that held-out rows may gain over a constant by luck.


def _doubted(held: Truth, members: Array) -> tuple[Truth, Array]:
    """With half a row more in the wrong class, so that a few rows which are all right leave some doubt."""
    rows = members.shape[2]
    if held.loss == losses.SQUARED or not rows:
        return held, padded_rows(members)
    some = np.arange(0, rows, -(-rows // 100))
    y = np.append(held.y[:rows], (held.y[some] + 1) % max(2, members.shape[1]))
    weights = np.append(held.weights[:rows], np.full(len(some), 0.5 / len(some)))
    return Truth(held.loss, padded_rows(y), padded_rows(weights)), padded_rows(np.dstack([members, members[..., some]]))


def _credibility(held: Truth, constant: float, loss: float) -> float:
    """From 0 to 1: how far a mean loss below a constant's is beyond luck."""
    rows = held.weights.sum() ** 2 / (np.square(held.weights).sum() + 1e-30)
    gain = np.log((constant + 1e-9) / (loss + 1e-9)) / 2 if held.loss == losses.SQUARED else constant - loss
    return float(1 - 1 / (1 + (rows * max(gain, 0) / _CHANCE) ** 2))


def blend(held: Truth, bias: Array, members: Array, usual: Array, trust: float) -> Array:
    """Shares of 0 or more for the members' held-out scores less the bias (members, scores, rows), by Newton's method.

    `trust` draws them towards the usual proportions. Their sum is nearly free, and fades if the gain may be luck.
    """
    (held, members), shares = _doubted(held, members), usual.astype(np.float64)
    slopes = buffer(2, *members.shape[1:])
    prior = trust * (np.eye(len(usual)) - 0.9 * np.outer(usual, usual) / np.square(usual).sum())
    for _ in range(5):
        scores = np.einsum("m,mkr->kr", shares.astype(np.float32), members) + bias[:, None]
        loss = held.differentiate(scores, slopes)
        unit = loss + 1e-9 if held.loss == losses.SQUARED else 1.0
        pulls = np.einsum("mkr,kr->m", members, slopes[0]) / unit - (prior * (shares - usual)).sum(1)
        bends, steps = np.einsum("mkr,nkr->mn", members * slopes[1], members) / unit + prior, np.zeros(len(shares))
        for m in list(range(len(shares))) * 20:
            steps[m] = max(steps[m] + (pulls[m] - bends[m] @ steps) / bends[m, m], -shares[m])
        shares += steps / max(1, 2 * np.abs(steps).max(), 2 * abs(steps.sum()) / (shares.sum() + 0.1))
    return shares * _credibility(held, held.differentiate(0 * scores + bias[:, None], slopes), loss)


def _level_effects(codes: Array, size: int, pulls: Array, masses: Array, dispersion: float) -> Array:
    """Each level's Newton step, shrunken by how far the levels differ beyond chance."""
    pull, mass = (np.bincount(codes, own, size) for own in (pulls, masses))
    excess = (pull**2 / (mass + 1e-3)).sum() / dispersion - (seen := np.count_nonzero(mass))
    spread = max(0, excess - 2 * np.sqrt(2 * seen)) / (mass.sum() + 1e-3)
    return np.asarray(np.clip(spread * pull / (1 + spread * mass), -2, 2))


def levelled(network: MixedNetwork, rows: Rows) -> MixedNetwork:
    """Without a mean error on the training rows, overall or in any level of a category that has many.

    Such a level's place is its mean target, which the other columns blur.
    """
    rows = rows.thinned(_AMPLE_ROWS)
    truth, scores = Truth.of(rows.y, rows.weights, network.classes), padded_rows(network.scores(rows.x).T)
    slopes, bias, curves = buffer(2, *scores.shape), network.bias.astype(np.float64), network.curves.copy()
    pulls, masses = slopes[:, :, : len(rows)]
    for column in np.flatnonzero(network.levels >= GROUPS).tolist():
        own, levels = network.slots_of(column), network.levels[column]
        codes = np.fmin(rows.x[:, column], levels).astype(np.intp)
        truth.differentiate(scores, slopes)
        for k, (pull, mass) in enumerate(zip(pulls, masses, strict=True)):
            dispersion = float(np.square(pull).sum() / (mass.sum() + 1e-3)) + 1e-9
            effects = _level_effects(codes, levels + 1, pull, mass, dispersion)
            effects -= (effects * network.shares[own]).sum()
            curves[own, k] += effects
            scores[k, : len(rows)] += effects[codes]
    for _ in range(2):
        truth.differentiate(scores, slopes)
        step = np.clip(pulls.sum(1) / (masses.sum(1) + bool(network.classes)), -1, 1)
        bias += step
        scores += step[:, None]
    return replace(network, bias=bias.astype(np.float32), curves=curves)
