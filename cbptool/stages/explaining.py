"""The end of every stage: the background that effects are measured against, and each column's relevance."""

from dataclasses import replace

import numpy as np

from cbptool.arrays import Array
from cbptool.effects.background import Background
from cbptool.effects.explainer import points_for
from cbptool.effects.relevance import Relevance
from cbptool.learning.rows import Origin
from cbptool.model.model import Model

_READ_CELLS, _SAMPLE_CELLS = 1 << 17, 1 << 15
_LEAST_ROWS, _MOST_ROWS = 64, 1024


def _sample(model: Model, origin: Origin, weights: Array) -> Array:
    """Encoded rows, drawn by their weights and shuffled. If all can be read, their order makes no difference."""
    table, width, rng = origin.table, model.preprocessing.encoding.width, np.random.default_rng(0)
    read = int(np.clip(_READ_CELLS // width, 2 * _LEAST_ROWS, 8 * _MOST_ROWS))
    if len(table) > read:
        picks = np.sort(rng.choice(len(table), read, replace=False))
        table, weights = table.take(picks), weights[picks]
    flow = model.preprocessing.flow(table, origin.record["options"].get("missing", ()))[0]
    encoded = np.asarray(flow.block(slice(0, len(table))), np.float64)
    order = np.argsort(np.einsum("ij,j->i", np.nan_to_num(encoded), rng.random(width) / width), kind="stable")
    size, reached = min(len(table), max(_LEAST_ROWS, min(_SAMPLE_CELLS // width, _MOST_ROWS))), weights[order].cumsum()
    drawn = order[np.searchsorted(reached, (np.arange(size) + 0.5) / size * reached[-1])]
    return np.asarray(encoded[np.random.default_rng(0).permutation(drawn)])


def explained(model: Model, origin: Origin | None, weights: Array) -> Model:
    """With a background and the relevance from these rows, unless its predictor has them already."""
    if origin is None or model.background is not None:
        return model
    encoded, points = _sample(model, origin, weights), points_for(model.classifier, len(model.schema.inputs))
    model = replace(model, background=Background.of(encoded, model.preprocessing.encoding, points))
    return replace(model, relevance=Relevance(model.explainer, encoded, len(weights)))
