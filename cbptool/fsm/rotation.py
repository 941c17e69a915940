"""Turning a node to its cluster: equations (6) and (7) of Paper B, corrected."""

import numpy as np

from cbptool.arrays import Array

_AXIS_ROWS = 2000


def main_axis(centred: Array) -> Array:
    """The direction of greatest variance, by power iteration. It stands in for the slopes of (6)."""
    rows = centred[:: max(1, len(centred) // _AXIS_ROWS)].astype(np.float64)
    axis = rows[np.einsum("ij,ij->i", rows, rows).argmax()]
    for _ in range(24):
        if not (length := np.linalg.norm(axis)):
            return np.eye(1, centred.shape[1]).ravel()
        axis = (rows @ (axis / length)) @ rows
    return np.asarray(axis / np.linalg.norm(axis))


def angles_of(axis: Array) -> Array:
    """θᵢ = atan2(uᵢ, ‖u₁ … uᵢ₋₁‖) for i = 2 … N: the turns of (7) that take this axis to the first."""
    axis = axis if axis[0] >= 0 else -axis
    return np.asarray(np.arctan2(axis[1:], np.sqrt(np.cumsum(axis**2))[:-1]))


def turned_back(z: Array, angles: Array) -> Array:
    """The inverse of (7), for z (..., N) and angles (..., N - 1) that broadcast together."""
    x, main = np.array(z, np.float64), z[..., 0]
    for i in range(z.shape[-1] - 1, 0, -1):
        cos, sin = np.cos(angles[..., i - 1]), np.sin(angles[..., i - 1])
        main, x[..., i] = cos * main - sin * z[..., i], sin * main + cos * z[..., i]
    x[..., 0] = main
    return x


def all_axes(centred: Array, weights: Array) -> Array:
    """The eigenvectors of a cluster's covariance, one a row, the widest first."""
    rows = centred.astype(np.float64)
    return np.asarray(np.linalg.eigh((rows.T * weights) @ rows)[1][:, ::-1].T)
