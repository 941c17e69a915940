"""The rules of an unrotated FSM network, in the data's own terms.

They are worked out while the training rows are at hand, and stored in the model.
"""

import numpy as np

from cbptool.arrays import Array
from cbptool.features.geometry import relevance
from cbptool.features.preprocessing import Flow, Preprocessing
from cbptool.fsm import rules
from cbptool.fsm.network import FsmNetwork
from cbptool.learning.rows import Rows
from cbptool.model.artifact import Document
from cbptool.model.model import Model

_ROWS, _COLUMNS = 2000, 16


def _extracted(sample: Rows, raw: Flow, model: Model, network: FsmNetwork) -> tuple[list[rules.Rule], Array]:
    """Rules from a sample of the rows, and the few encoded columns that they are on."""
    x, picks = raw.sample(_ROWS)
    x = x.astype(np.float64)
    labels = sample.y[picks]
    telling = relevance(np.nan_to_num(x - np.nan_to_num(x[0])), labels)
    readable = np.flatnonzero(model.preprocessing.encoding.readable)
    columns = np.sort(readable[np.argsort(-telling[readable], kind="stable")[:_COLUMNS]])
    centres = model.preprocessing.undo(network.centres)[:, columns]
    categorical = model.preprocessing.encoding.sizes[columns] > 0
    centres[:, categorical] = centres[:, categorical] > 0.5
    found = rules.extract(x[:, columns], labels, sample.weights[picks], centres, network.owners, network.masses)
    return found, columns


def rules_for(sample: Rows, model: Model, network: FsmNetwork) -> Document | None:
    """None where a node's intervals are not intervals of the columns."""
    mixed = any(step.kind in ("strokes", "project") for step in model.preprocessing.steps)
    if network.rotated or model.schema.image or mixed or not model.preprocessing.encoding.readable.any():
        return None
    assert sample.origin is not None
    encoding = model.preprocessing.encoding
    raw = Preprocessing(encoding.unfilled()).flow(sample.origin.table)[0]
    found, columns = _extracted(sample, raw, model, network)

    def tally(rows: slice, block: Array) -> Array:
        first = rules.first_rule(found, block[:, columns])
        said = np.array([rule.label for rule in found])[first]
        counted = (None, said == sample.y[rows], said == network.decide(sample.x[rows]))
        return np.array([np.bincount(first, weights, len(found)) for weights in counted], int)

    decided, right, agreed = np.sum(raw.map(tally), axis=0).tolist()
    listed = [
        {
            "conditions": [
                encoding.condition(int(columns[c.column]), c.above, c.bound) for c in sorted(rule.conditions)
            ],
            "class": model.classes[rule.label],
            "rows": rows,
            "coverage": rows / len(sample),
            "precision": hits / rows if rows else None,
        }
        for rule, rows, hits in zip(found, decided, right, strict=True)
    ]
    return {
        "rules": listed,
        "rows": len(sample),
        "accuracy": sum(right) / len(sample),
        "agreement": sum(agreed) / len(sample),
    }
