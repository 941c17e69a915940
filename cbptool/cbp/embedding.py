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


def _log_ratios(codebook: Codebook, activation: str) -> Array:
    """How far each unit must outweigh any other in its cell, as a logarithm.

    For a number, so far that all others together move its mean by under a hundredth of its spread.
    """
    others = (2 if activation == "sigmoid" else 1) * (len(codebook) - 1)
    if codebook.shares is not None:
        return np.asarray(np.log(2 * others / codebook.shares.max(1)))
    assert codebook.means is not None and codebook.spreads is not None
    return np.asarray(np.log(100 * others * (1 + np.ptp(codebook.means)) / np.clip(codebook.spreads, 0.01, 1)))


def row_gains(codebook: Codebook, x: Array, activation: str) -> tuple[Array, Array]:
    """The gain that each row needs by equation (7), or (9) for sigmoids; and its nearest prototype.

    g = (ln(2(N - 1)) - ln α) / (Δ²ᵢᵢ - Δ²), with 4 for 2 in (9).
    It is infinite for a row that is equally far from two prototypes.
    """
    if len(codebook) == 1:
        return np.zeros(len(x)), np.zeros(len(x), np.int32)
    units, squares = rank(x, codebook.prototypes, 2)
    gaps = squares[:, 1].astype(np.float64) - squares[:, 0]
    bound = _log_ratios(codebook, activation)
    decided = gaps > TIE * squares[:, 1]
    return np.divide(bound[units[:, 0]], gaps, out=np.full(len(x), np.inf), where=decided), units[:, 0]


def common_gain(gains: Array, tolerance: float) -> float:
    """The largest finite gain, or with a neutral stripe their 1 - tolerance quantile."""
    finite = gains[np.isfinite(gains) & (gains > 0)]
    return float(np.quantile(finite, 1 - tolerance, method="higher")) if len(finite) else 1.0


def embed(codebook: Codebook, gain: float, activation: str) -> Network:
    """Equation (3): the prototypes become the centres, with φ = 0 and one gain for all."""
    if codebook.means is None:
        assert codebook.shares is not None and codebook.owners is not None
        outputs = output_weights(codebook.shares, codebook.owners)
    else:
        outputs = codebook.means[:, None]
    units, classes = outputs.shape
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
    owners = None if network.numeric else network.owners()[kept]
    return Codebook(centres[kept], np.zeros(len(gains)), owners, radii=radii, gains=gains), forms
