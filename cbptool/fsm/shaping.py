"""From clusters of rows to nodes: their centres, rotations and dispersions."""

from dataclasses import replace

import numpy as np

from cbptool import arrays
from cbptool.arrays import Array
from cbptool.fsm import rotation, tree
from cbptool.fsm.network import FsmNetwork
from cbptool.kernels.nodes import nodes
from cbptool.kernels.search import centroids
from cbptool.kernels.simd import pool
from cbptool.learning.rows import Rows

_MARGIN = 1.0001  # Keeps the outermost row inside its box in float32.


def skeleton(rows: Rows, clusters: Array, classes: int, turning: str, transfer: str) -> FsmNetwork:
    """A node at the mean of each cluster, turned to it, with no size yet."""
    size = int(clusters.max()) + 1
    sums = centroids.cluster_sums(rows.x, clusters, rows.weights, size)
    centres, owners = sums[:, :-1] / sums[:, -1:], np.zeros(size, np.int64)
    owners[clusters] = rows.y
    network = FsmNetwork(centres, np.ones(centres.shape), owners, sums[:, -1], np.zeros(size), classes, transfer)
    if turning == "none" or centres.shape[1] == 1:
        return network
    members = arrays.members(clusters, size)

    def turn(node: int) -> Array:
        some = members[node][:: max(1, len(members[node]) // 20_000)]
        centred = rows.x[some] - centres[node]
        return (
            rotation.all_axes(centred, rows.weights[some])
            if turning == "full"
            else rotation.angles_of(rotation.main_axis(centred))
        )

    turned = np.array(pool.each(turn, range(size)))
    return replace(network, axes=turned) if turning == "full" else replace(network, angles=turned)


def _common_variance(network: FsmNetwork, squares: Array, rows: Rows) -> float:
    """The mean variance within clusters, or a share of all variance if the clusters are single rows."""
    x = rows.thinned(8192).x
    overall = float(np.einsum("ij,ij->", x, x)) / x.size
    return max(float(squares.sum() / network.masses.sum() / x.shape[1]), 0.01 * overall) or 1.0


def by_density(network: FsmNetwork, rows: Rows, clusters: Array) -> FsmNetwork:
    """Variances shrunk towards all nodes' along the same axis, and towards one common value.

    A Gaussian node is then a density times its mass."""
    squares = nodes.spreads(rows.x, np.arange(len(rows)), clusters, rows.weights, network.frames)[0]
    common, masses = _common_variance(network, squares, rows), network.masses[:, None]
    # The common value counts as so many rows. A full rotation is fitted to the node's own rows,
    # which then look tighter along its short axes than new rows will.
    prior = 5 + (0 if network.axes is None else rows.x.shape[1])
    tempered = 0.75 * squares + 0.25 * masses * squares.sum(0) / masses.sum()
    deviations = np.sqrt((tempered + prior * common) / (masses + prior))
    if network.transfer == "rectangular":
        return replace(network, widths=2 * deviations)
    heights = np.log(network.masses) - np.log(deviations).sum(1)
    return replace(network, widths=2**0.5 * deviations, heights=heights - heights.max())


def by_range(network: FsmNetwork, rows: Rows, clusters: Array, bins: int | None) -> FsmNetwork:
    """The paper's rule: a node spans its rows' least and greatest z, with a floor for a width of zero."""
    squares, low, high = nodes.spreads(rows.x, np.arange(len(rows)), clusters, rows.weights, network.frames)
    middle, widths = (low + high) / 2, (high - low) / 2
    if network.angles is not None:
        middle = rotation.turned_back(middle, network.angles)
    elif network.axes is not None:
        middle = np.einsum("nij,ni->nj", network.axes, middle)
    # A box must hold its rows; a Gaussian stays at their mean.
    centres = network.centres + middle * (network.transfer != "gaussian" or bins is not None)
    if bins and not network.rotated:
        centres, widths = tree.on_bin_edges(rows.x, centres - widths, centres + widths, bins)
    floor = 0.1 * _common_variance(network, squares, rows) ** 0.5
    return replace(network, centres=centres, widths=np.maximum(widths * _MARGIN, floor))
