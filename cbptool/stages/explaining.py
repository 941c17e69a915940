"""The end of every stage: the background that effects are measured against, and each column's relevance."""

import numpy as np

from cbptool.arrays import Array
from cbptool.effects.background import Background
from cbptool.effects.explainer import points_for
from cbptool.effects.relevance import relevance
from cbptool.features.preprocessing import Flow
from cbptool.learning.rows import Origin
from cbptool.model.later import Later
from cbptool.model.model import Model
from cbptool.tables.table import Table

_READ_CELLS, _SAMPLE_CELLS = 1 << 17, 1 << 15
_LEAST_ROWS, _MOST_ROWS = 64, 1024


def _some_rows(table: Table, weights: Array, width: int) -> tuple[Table, Array]:
    """A copy, since the caller may change the data before these rows are used."""
    read = int(np.clip(_READ_CELLS // width, 2 * _LEAST_ROWS, 8 * _MOST_ROWS))
    picks = np.sort(np.random.default_rng(0).choice(len(table), min(read, len(table)), replace=False))
    return table.take(picks), weights[picks]


def _sample(flow: Flow, weights: Array) -> Array:
    """Encoded rows, drawn by their weights and shuffled. If all can be read, their order makes no difference."""
    encoded, rng = np.asarray(flow.block(slice(0, flow.rows)), np.float64), np.random.default_rng(0)
    order = np.argsort(np.einsum("ij,j->i", np.nan_to_num(encoded), rng.random(flow.width) / flow.width), kind="stable")
    size = min(flow.rows, max(_LEAST_ROWS, min(_SAMPLE_CELLS // flow.width, _MOST_ROWS)))
    reached = weights[order].cumsum()
    drawn = order[np.searchsorted(reached, (np.arange(size) + 0.5) / size * reached[-1])]
    return np.asarray(encoded[np.random.default_rng(0).permutation(drawn)])


def explained(model: Model, origin: Origin | None, weights: Array) -> Model:
    """With a background and the relevance from these rows, unless its predictor has them already."""
    if origin is None or model.has_effects:
        return model
    encoding, rows, missing = model.preprocessing.encoding, len(weights), origin.record["options"].get("missing", ())
    table, weights = _some_rows(origin.table, weights, encoding.width)
    sample = Later(lambda: _sample(model.preprocessing.flow(table, missing)[0], weights))
    points = points_for(model.classifier, len(model.schema.inputs))
    backed = model.changed(background=Later(lambda: Background.of(sample(), encoding, points)))
    return backed.changed(relevance=Later(lambda: relevance(backed.explainer, sample(), rows)))
