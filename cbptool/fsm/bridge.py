"""From an FSM network to a CBP network, so that dendrograms can start backpropagation."""

import numpy as np

from cbptool.arrays import Array
from cbptool.cbp.network import ConvertedNetwork
from cbptool.fsm.network import FsmNetwork

_SHARPNESS = 100.0  # Makes the sum over a class's units decide as its most active node does.


def _column_variances(network: FsmNetwork) -> Array:
    """σ² of each node as seen along the columns, since a CBP unit cannot be rotated."""
    squares = network.widths**2
    if network.axes is not None:
        return np.asarray(np.einsum("nij,ni->nj", network.axes**2, squares))
    if network.angles is not None:
        cos, sin = np.cos(network.angles) ** 2, np.sin(network.angles) ** 2
        for i in range(squares.shape[1] - 1, 0, -1):
            main, other = squares[:, 0].copy(), squares[:, i].copy()
            squares[:, 0], squares[:, i] = (
                cos[:, i - 1] * main + sin[:, i - 1] * other,
                sin[:, i - 1] * main + cos[:, i - 1] * other,
            )
    return squares


def to_cbp(network: FsmNetwork, activation: str) -> ConvertedNetwork:
    """Elliptical units with the nodes' centres and sizes. Unrotated Gaussian nodes keep their decisions."""
    variances = _column_variances(network)
    heights = network.heights
    if heights.any():  # A density that is spread wider is lower.
        heights = heights + np.log(network.widths).sum(1) - np.log(variances).sum(1) / 2
    gains, extents = np.full(len(network), _SHARPNESS), _SHARPNESS * (heights - heights.max())
    outputs = np.eye(network.class_count)[network.owners]
    return ConvertedNetwork(
        network.centres, gains, extents, outputs, np.zeros(network.class_count), activation, 1 / variances
    )
