"""The effects of a mixed network, part by part: Shapley values add up as the parts do."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import ModelError
from cbptool.kernels.mixed import effects as kernels
from cbptool.kernels.simd.layout import floats
from cbptool.mixed import parts
from cbptool.mixed.network import MixedNetwork

POINTS = 128
"""The size of the background. Only its moments are used, so more points cost nothing for a row."""

STRATA, NODES = 2, 3
"""For each prototype, the background is cut into so many strata by nearness; and the quadrature has so many nodes."""


def _rules(network: MixedNetwork) -> kernels.Rules:
    """The conditions on one column make one factor."""
    paths, present = network.rules, network.rules >= 0
    columns = np.r_[network.condition_columns, -1][paths]
    first = (columns[:, :, None] == columns[:, None]).argmax(2)
    numbers = ((first == np.arange(paths.shape[1])) & present).cumsum(1) - 1
    factors = np.where(present, np.take_along_axis(numbers, first, 1), -1)
    if factors.max(initial=0) >= kernels.FACTORS:
        raise ModelError(f"a rule of this model has more than {kernels.FACTORS} columns; train it again")
    factor_columns = np.full((len(paths), kernels.FACTORS), len(network.levels), np.int32)
    factor_columns[np.nonzero(present)[0], factors[present]] = columns[present]
    masks, (zero, one) = network.condition_masks[paths], np.moveaxis(network.condition_edges[paths], 2, 0)
    conditions = np.stack([factors, 2 * columns + (masks != 0), masks], 2).astype(np.int32)
    return kernels.Rules(conditions, floats(np.stack([zero, 1 / (one - zero)], 2)), factor_columns)


class MixedEffects:
    """Curves and rules are exact. For a prototype, columns count as independent among points that are about as near."""

    def __init__(self, network: MixedNetwork, points: Array) -> None:
        self._network, self._rules = network, _rules(network)
        self._points = self._read(parts.cells_of(network, points))
        moments = kernels.moments(*self._points, self._rules)
        self._terms, self._shares = floats(kernels.rule_terms(moments)), moments[:, -1]

    def _read(self, cells: parts.Cells) -> tuple[Array, Array]:
        return cells.of(self._network.places), self._network.groups[cells.slots]

    @cached_property
    def _means(self) -> Array:
        """The mean of each column's factor in each prototype's activation, (strata, columns, prototypes)."""
        network, (places, groups) = self._network, self._points
        costs = floats(
            np.array([parts.prototype_costs(network, c, own, groups[:, c]) for c, own in enumerate(places.T)])
        )
        count = min(STRATA, len(places))
        stratum = costs.sum(0).argsort(0).argsort(0) * count // len(places)
        members = floats(stratum == np.arange(count)[:, None, None])
        return np.asarray(np.einsum("gbu,cbu->gcu", members / members.sum(1, keepdims=True), np.exp(-costs)))

    def of(self, x: Array, score: Callable[[Array], Array]) -> tuple[float, Array]:
        """The base and the effects (rows, columns), for a score that is linear in the network's outputs."""
        network, cells = self._network, parts.cells_of(self._network, x)
        curves, sizes, votes, [base] = (
            score(network.as_outputs(own))
            for own in (network.curves, network.effects, network.votes, network.bias[None])
        )
        places, groups = self._read(cells)
        effects = cells.of(curves)
        effects += kernels.rule_effects(places, groups, self._rules, self._terms * floats(sizes)[:, None])
        base += self._shares @ sizes
        if len(network.votes):
            heights = np.tile(votes * np.exp(network.extents), (len(self._means), 1)) / len(self._means)
            units = kernels.Prototypes(network.centres.T, network.weights.T, network.costs.T, self._means, heights)
            effects += kernels.prototype_effects(places, groups + network.group_starts[:-1], units, NODES)
            base += (heights * self._means.prod(1)).sum()
        return float(base), effects
