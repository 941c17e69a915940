"""Paper A's two theorems: a network that decides as a calibrated codebook does."""

import numpy as np

from cbptool.arrays import Array
from cbptool.cbp.network import ConvertedNetwork, Network
from cbptool.kernels.search.nearest import rank
from cbptool.vq.codebook import Codebook

TIE = 4e-6
"""Two squared distances that differ by less than this share are equal, as far as float32 can tell."""


def output_weights(shares: Array, owners: Array) -> Array:
    """Equation (4): vₖⱼ = +αⱼₖ for the prototype's own class and -αⱼₖ for the others, (units, classes)."""
    return np.where(np.arange(shares.shape[1]) == owners[:, None], shares, -shares)


def row_gains(codebook: Codebook, x: Array, activation: str) -> tuple[Array, Array]:
    """The gain that each row needs by equation (7), or (9) for sigmoids; and its nearest prototype.

    g = (ln(2(N - 1)) - ln α) / (Δ²ᵢᵢ - Δ²), with 4 for 2 in (9).
    It is infinite for a row that is equally far from two prototypes.
    """
    assert codebook.shares is not None
    if len(codebook) == 1:
        return np.zeros(len(x)), np.zeros(len(x), np.int32)
    units, squares = rank(x, codebook.prototypes, 2)
    gaps = squares[:, 1].astype(np.float64) - squares[:, 0]
    bound = np.log((4 if activation == "sigmoid" else 2) * (len(codebook) - 1) / codebook.shares.max(1))
    decided = gaps > TIE * squares[:, 1]
    return np.divide(bound[units[:, 0]], gaps, out=np.full(len(x), np.inf), where=decided), units[:, 0]


def common_gain(gains: Array, tolerance: float) -> float:
    """The largest finite gain, or with a neutral stripe their 1 - tolerance quantile."""
    finite = gains[np.isfinite(gains) & (gains > 0)]
    return float(np.quantile(finite, 1 - tolerance, method="higher")) if len(finite) else 1.0


def embed(codebook: Codebook, gain: float, activation: str) -> Network:
    """Equation (3): the prototypes become the centres, with φ = 0 and one gain for all."""
    assert codebook.shares is not None and codebook.owners is not None
    units, classes = codebook.shares.shape
    outputs = output_weights(codebook.shares, codebook.owners)
    centres = codebook.centres.astype(np.float64)
    return ConvertedNetwork(
        centres, np.full(units, gain), np.zeros(units), outputs, np.zeros(classes), activation, radii=codebook.radii
    )


def reverse(network: Network) -> tuple[Codebook, Array]:
    """Weight reversal: the codebook of those units that have a centre, and every unit's form.

    A radius is √(φ / g), where the stimulus is zero; 0 if it is below zero everywhere.
    """
    centres, peaks, forms = network.spheres()
    kept = forms != "hyperplane"
    gains = network.column_gains().mean(1)[kept]
    radii = np.sqrt(np.maximum(peaks[kept] / gains, 0))
    owners = network.owners()[kept]
    return Codebook(centres[kept], np.zeros(len(gains)), owners, radii=radii, gains=gains), forms
