"""A model's prototypes as people read them: rows of the data, with the columns that matter to each first."""

from typing import Any

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.search.nearest import assign
from cbptool.mixed import parts
from cbptool.mixed.network import MixedNetwork
from cbptool.model.model import Model

_BLOCK_ROWS = 64  # Each row has a cost for every feature and prototype, so few are worked out at a time.


def _costs(network: MixedNetwork, x: Array) -> Array:
    """(features, rows, prototypes): how far each cell is from each prototype, as that prototype measures."""
    cells = parts.cells_of(network, x)
    places, groups = cells.of(network.places).T, network.groups[cells.slots].T
    return np.array([parts.prototype_costs(network, c, own, groups[c]) for c, own in enumerate(places)])


def distances(model: Model, row: Array) -> Array:
    """From one row of features to each prototype, squared."""
    if isinstance(model.classifier, MixedNetwork):
        return np.asarray(_costs(model.classifier, row[None]).sum((0, 1)))
    return np.asarray(np.square(model.classifier.describe().centres - row).sum(1))


def nearest(model: Model, x: Array) -> Array:
    network = model.classifier
    if not isinstance(network, MixedNetwork):
        return assign(x, model.centres)
    blocks = (x[first : first + _BLOCK_ROWS] for first in range(0, len(x), _BLOCK_ROWS))
    return np.concatenate([_costs(network, block).sum(0).argmin(1) for block in blocks])


def shares_apart(model: Model, x: Array, unit: int) -> dict[str, float]:
    """Each column's share in the distance from these rows to a prototype, the largest first."""
    if isinstance(network := model.classifier, MixedNetwork):
        none = np.zeros(0, int)
        own = parts.subset(network, none, none, np.array([unit]))
        sums = np.bincount(model.preprocessing.encoding.sources, _costs(own, x).sum((1, 2)))
        shares = dict(zip((c.name for c in model.schema.inputs), (sums / (sums.sum() or 1)).tolist(), strict=True))
    else:
        shares = model.preprocessing.column_shares(x - model.centres.centres[unit]) or {}
    return dict(sorted(shares.items(), key=lambda item: -item[1]))


def records(model: Model, units: list[int]) -> list[dict[str, Any]]:
    """These prototypes as rows of the data, each with the columns that matter most to it first.

    A column matters if it sets the prototype apart from typical rows, and is relevant to the model as a whole.
    """
    found = model.preprocessing.records(model.classifier.describe().centres[units]) if units else []
    if model.background is None or model.relevance is None:
        return found
    points, relevance = model.preprocessing.scaled(model.background.points), dict(model.relevance)
    apart = [shares_apart(model, points, unit) for unit in units]
    return [
        {name: record[name] for name in sorted(record, key=lambda name: -own.get(name, 0) * relevance[name] ** 0.5)}
        for record, own in zip(found, apart, strict=True)
    ]
