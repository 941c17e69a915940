"""Elliptical units that learn in several groups apart. The groups' average is one network of equation (1) again."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cbptool.arrays import Array
from cbptool.cbp.network import Network

Mapped = tuple[Network, Array | None]
"""A network, and the learned metric that rows must pass first."""


def share_of(network: Network, number: int, members: int) -> Network:
    """Every so-manyth unit. A codebook lists its prototypes class by class, so each member gets some of each."""
    arrays = {name: getattr(network, name) for name in ("centres", "gains", "extents", "outputs", "scales", "radii")}
    return replace(network, **{name: own[number::members] for name, own in arrays.items() if own is not None})


def scattered(network: Network, scatter: float, rng: np.random.Generator) -> Network:
    """With log-normal scales, so that each unit starts on a few columns of its own, as a rule would."""
    scales = np.exp(scatter * (rng.standard_normal(network.centres.shape) - scatter / 2))
    return replace(network, scales=scales if network.scales is None else scales * network.scales)


def averaged(members: Sequence[Mapped]) -> Mapped:
    """The metric is the members' geometric mean, and what is left of each one's own goes into its units' scales."""
    if len(members) == 1:
        return members[0]
    networks = [network for network, _ in members]
    maps = np.array([np.ones(network.centres.shape[1]) if own is None else own for network, own in members])
    common = np.exp(np.log(maps).mean(0))
    ratios = np.repeat(maps / common, [len(network) for network in networks], axis=0)

    def joined(name: str) -> Array:
        return np.concatenate([getattr(network, name) for network in networks])

    network = Network(
        joined("centres") / ratios,
        joined("gains"),
        joined("extents"),
        joined("outputs") / len(members),
        np.mean([network.biases for network in networks], axis=0),
        networks[0].activation,
        joined("scales") * ratios**2,
    )
    return network, None if members[0][1] is None else common
