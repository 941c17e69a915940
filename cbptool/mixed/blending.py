"""How much of each family a table gets."""

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.mixed import losses
from cbptool.kernels.simd.layout import buffer
from cbptool.mixed.prepared import Truth, padded_rows


def blend(held: Truth, bias: Array, members: Array, usual: Array, trust: float) -> tuple[Array, Array]:
    """Shares of 0 or more for the members' held-out scores less the bias (members, scores, rows), by Newton's method.

    `trust` draws them towards the usual shares, with the weight of so many nats. Also gives the bias that suits them.
    """
    members, shares = padded_rows(members), usual.astype(np.float64)
    slopes, level = buffer(2, *members.shape[1:]), bias
    for _ in range(5):
        loss = held.differentiate(padded_rows(np.einsum("m,mkr->kr", shares, members) + level[:, None]), slopes)
        unit = loss + 1e-9 if held.loss == losses.SQUARED else 1.0
        pulls = np.einsum("mkr,kr->m", members, slopes[0], dtype=np.float64) / unit - trust * (shares - usual)
        bends = np.einsum("mkr,nkr->mn", members * slopes[1], members, dtype=np.float64) / unit
        bends += trust * np.eye(len(shares))
        steps = np.zeros(len(shares))
        for m in list(range(len(shares))) * 20:
            steps[m] = max(steps[m] + (pulls[m] - (bends[m] * steps).sum()) / bends[m, m], -shares[m])
        steps /= max(1, 2 * np.abs(steps).max())
        shares += steps
        level_pulls = (slopes[0] - np.einsum("m,mkr->kr", steps, members) * slopes[1]).sum(1) - (level - bias)
        level = level + np.clip(level_pulls / (slopes[1].sum(1) + 1), -1, 1)
    return shares, level
