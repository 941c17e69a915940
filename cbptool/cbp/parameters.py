"""A network as the flat parameters that the training kernel works on, and the way back."""

from dataclasses import dataclass, replace

import numpy as np

from cbptool.arrays import Array
from cbptool.cbp.network import Network, Perceptron
from cbptool.kernels.simd.layout import LANES, buffer, from_panels, padded, to_panels
from cbptool.kernels.simd.maths import REACH
from cbptool.kernels.simd.product import product
from cbptool.kernels.training.forward import SILENT
from cbptool.kernels.training.state import DIAGONAL, FULL, NO_METRIC, Parameters, Shape

_NO_CLASS = -1e30  # The bias of a padding class: below any score.


@dataclass(frozen=True)
class Rates:
    """Adam's step for each kind of parameter, or the pull of each towards zero."""

    centres: float = 0.0
    scales: float = 0.0
    gains: float = 0.0
    extents: float = 0.0
    outputs: float = 0.0
    biases: float = 0.0
    metric: float = 0.0

    def times(self, factor: float) -> "Rates":
        return Rates(*(factor * rate for rate in vars(self).values()))


def metric_rows(shape: Shape) -> int:
    return {NO_METRIC: 0, DIAGONAL: 1, FULL: shape.columns}[shape.metric]


def blank(shape: Shape, panels: int) -> Parameters:
    stride = shape.depth + shape.classes
    width = padded(max(shape.classes, shape.columns if metric_rows(shape) else 0))
    split = panels * stride
    flat = buffer(split + (1 + metric_rows(shape)) * width // LANES, LANES)
    return Parameters(flat, flat[:split].reshape(panels, stride, LANES), flat[split:].reshape(-1, width))


def flattened(network: Network, shape: Shape) -> Parameters:
    """With a metric that changes nothing yet."""
    if shape.direct:
        hidden = network.hidden_weights()
    else:
        scales = [] if network.scales is None else [np.log(network.scales)]
        hidden = np.column_stack([network.centres, *scales, np.log(network.gains), network.extents])
    values, silent = blank(shape, padded(len(network)) // LANES), np.zeros(shape.depth + shape.classes)
    silent[shape.depth - 1] = SILENT
    values.units[:] = to_panels(np.column_stack([hidden, network.outputs]), silent)
    values.shared[0] = _NO_CLASS
    values.shared[0, : shape.classes] = network.biases
    if shape.metric == FULL:
        values.shared[1:, : shape.columns] = np.eye(shape.columns)
    return values


def restored(values: Parameters, shape: Shape, start: Network) -> tuple[Network, Array | None]:
    """The network, and the map that its rows must pass first: a scale a column, or a matrix L."""
    table = from_panels(values.units, len(start)).astype(np.float64)
    first, middle = table[:, : shape.columns], table[:, shape.columns : shape.depth - 2]
    gains, extents = table[:, shape.depth - 2], table[:, shape.depth - 1]
    biases = values.shared[0, : shape.classes].astype(np.float64)
    network = replace(start, extents=extents, outputs=table[:, shape.depth :], biases=biases)
    if isinstance(network, Perceptron):
        gains, scales = (np.ones_like(gains), -middle) if middle.size else (-gains, None)
        network = replace(network, centres=0 * first, slopes=first, gains=gains, scales=scales)
    else:
        network = replace(network, centres=first, gains=_exp(gains), scales=_exp(middle) if middle.size else None)
    if shape.metric == NO_METRIC:
        return network, None
    learned = values.shared[1:, : shape.columns].astype(np.float64)
    mapping = np.sqrt(_exp(learned[0])) if shape.metric == DIAGONAL else learned
    return _mapped(network, mapping), mapping


def spread(rates: Rates, shape: Shape, panels: int) -> Array:
    """One number for each vector of the flat parameters."""
    flat, units, shared = blank(shape, panels)
    units[:, : shape.columns] = rates.centres
    units[:, shape.columns : shape.depth - 2] = rates.scales
    units[:, shape.depth - 2] = rates.gains
    units[:, shape.depth - 1] = rates.extents
    units[:, shape.depth :] = rates.outputs
    shared[0], shared[1:] = rates.biases, rates.metric
    return flat[:, 0].copy()


def _exp(logarithms: Array) -> Array:
    """As the kernel has it, so that a stored network is the one that was trained."""
    return np.asarray(np.exp(np.clip(logarithms, -REACH, REACH)))


def mapped_rows(x: Array, mapping: Array | None) -> Array:
    if mapping is None:
        return x
    return x * mapping.astype(np.float32) if mapping.ndim == 1 else product(x, to_panels(mapping), len(mapping))


def _mapped(network: Network, mapping: Array) -> Network:
    """The same units, for rows that have passed through the learned map."""
    if not isinstance(network, Perceptron):
        return replace(network, centres=network.centres * mapping if mapping.ndim == 1 else network.centres @ mapping.T)
    if mapping.ndim == 1:
        scales = None if network.scales is None else network.scales / mapping**2
        return replace(network, slopes=network.slopes / mapping, scales=scales)
    return replace(network, centres=network.centres @ mapping.T, slopes=network.slopes @ np.linalg.pinv(mapping))
