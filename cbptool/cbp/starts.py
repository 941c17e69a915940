"""Networks that training can start from."""

from dataclasses import replace
from typing import Any

import numpy as np

from cbptool.arrays import Array
from cbptool.cbp.network import Network, Perceptron
from cbptool.kernels.search.nearest import RIVAL, rank, squared_distances
from cbptool.learning.growth import spread_out

Generator = np.random.Generator

_RELAXED_DROP = 0.8  # At width 1, a stimulus falls by this much over the `spacing`.
_MOST_EXTENT = 4
_LARGE_ERROR = 0.4  # The probability that a row's class must lack for the row to get a new unit.


def deviation(x: Array) -> float:
    """The root mean square of centred features: the unit in which rates and noise are given."""
    return float(np.sqrt(np.einsum("ij,ij->i", x, x).mean(dtype=np.float64) / x.shape[1])) or 1.0


def spacing(x: Array, centres: Array) -> float:
    """The mean squared distance from a row to its second-nearest centre."""
    squares = rank(x, centres, min(2, len(centres)))[1][:, -1]
    return float(squares.mean(dtype=np.float64)) or deviation(x) ** 2


def relaxed(network: Network, x: Array, width: float, vote: float) -> Network:
    """A converted network at a gain at which neighbouring units overlap, since nothing trains at the theorems'.

    `vote` scales the output weights of equation (4). A radius s that came with the codebook gives φ = g s².
    """
    gain = _RELAXED_DROP / (spacing(x, network.centres) * width**2)
    extents = np.zeros(len(network)) if network.radii is None else np.minimum(gain * network.radii**2, _MOST_EXTENT)
    scales = network.scales
    if scales is not None:  # An FSM node's own proportions, tempered.
        scales = np.clip((scales / np.exp(np.log(scales).mean(1, keepdims=True))) ** 0.25, 0.5, 2)
    gains, outputs = np.full(len(network), gain), vote * network.outputs
    wide = Network(network.centres, gains, extents, outputs, network.biases, network.activation, scales)
    if not network.numeric:
        return wide
    # The units now overlap, and their means must not add up.
    overlap = replace(wide, outputs=np.ones_like(outputs)).outputs_of(x).mean(dtype=np.float64)
    return replace(wide, outputs=network.outputs / max(overlap, 1))


def with_rival_widths(network: Network, owners: Array, width: float) -> Network:
    """Each unit falls to 1/e at the nearest centre of another class."""
    squares = rank(network.centres, network.centres, 1, (owners, owners, RIVAL))[1][:, 0].astype(np.float64)
    usable = np.isfinite(squares) & (squares > 0)
    return replace(network, gains=np.divide(1 / width**2, squares, out=network.gains.copy(), where=usable))


def perceptron(x: Array, units: int, classes: int, activation: str, width: float, rng: Generator) -> Network:
    """Random hyperplanes: a CBP network whose quadratic weights are all zero."""
    columns = x.shape[1]
    steepness = (1.0 if activation == "sigmoid" else 0.3) / width
    slopes = rng.normal(0, steepness / (deviation(x) * columns**0.5), (units, columns))
    outputs = rng.normal(0, units**-0.5, (units, classes))
    extents = rng.normal(0, 0.5 * steepness, units)
    return Perceptron(0 * slopes, np.zeros(units), extents, outputs, np.zeros(classes), activation, slopes=slopes)


def radial(centres: Array, classes: int, width: float) -> Network:
    """Paper B's RBF start: Gaussians of width σ = d / √(2K), for the largest distance d between centres."""
    widest = max(float(squared_distances(centres[at : at + 512], centres).max()) for at in range(0, len(centres), 512))
    units = len(centres)
    gain = units / ((widest or 1.0) * width**2)  # 1 / 2σ²
    return Network(
        centres.astype(np.float64), np.full(units, gain), np.zeros(units), np.zeros((units, classes)), np.zeros(classes)
    )


def least_squares(network: Network, x: Array, labels: Array, weights: Array) -> Network:
    """Output weights that fit the classes' indicators or the number, with just enough ridge to be unique."""
    units, classes = network.outputs.shape
    normal, right = np.zeros((units + 1, units + 1)), np.zeros((units + 1, classes))
    for first in range(0, len(x), 4096):
        rows = slice(first, first + 4096)
        active = np.exp(np.maximum(-network.gains * squared_distances(x[rows], network.centres), -30))
        active = np.column_stack([active, np.ones(len(active))]) * np.sqrt(weights[rows])[:, None]
        normal += active.T @ active
        targets = labels[rows, None] if network.numeric else np.eye(classes)[labels[rows]]
        right += active.T @ (targets * np.sqrt(weights[rows])[:, None])
    normal[np.diag_indices(units + 1)] += 1e-4 * np.trace(normal[:units, :units]) / units + 1e-12
    solution = np.linalg.solve(normal, right)
    return replace(network, outputs=solution[:-1], biases=solution[-1])


def allocated(network: Network, x: Array, labels: Array, more: int) -> Network:
    """The resource-allocating network's rule: a new unit at each row with a large error and no centre near."""
    errors = 1 - network.classify(x)[1][np.arange(len(x)), labels]
    centres = network.spheres()[0]
    squares = rank(x, centres)[1][:, 0].astype(np.float64)
    near = 0.5 * np.median(squares)
    worst = np.argsort(-errors * squares, kind="stable")[: 20 * more]
    candidates = worst[(errors[worst] > _LARGE_ERROR) & (squares[worst] > near)]
    chosen = spread_out(x, candidates, more, lambda _, __, distances: distances > near)
    votes = 2 * errors[chosen, None] * (np.eye(len(network.biases))[labels[chosen]] - 1 / len(network.biases))
    blank = np.zeros((len(chosen), x.shape[1]))
    added = {
        "centres": x[chosen],
        "gains": 1 / squares[chosen],
        "extents": blank[:, 0],
        "outputs": votes,
        "scales": blank + 1,
        "slopes": blank,
    }
    present = {name: old for name in added if (old := getattr(network, name, None)) is not None}
    joined: dict[str, Any] = {name: np.concatenate([old, added[name]]) for name, old in present.items()}
    return replace(network, **joined)
