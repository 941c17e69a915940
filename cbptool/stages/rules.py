"""The rules of an unrotated FSM network, in the data's own terms.

They are worked out while the training rows are at hand, and stored in the stage's report.
"""

import numpy as np

from cbptool.arrays import Array
from cbptool.features.geometry import relevance
from cbptool.features.preprocessing import Flow
from cbptool.fsm import rules
from cbptool.fsm.network import FsmNetwork
from cbptool.model.artifact import Document
from cbptool.model.model import Model
from cbptool.stages.sample import Sample
from cbptool.tables.schema import Schema

_ROWS, _COLUMNS = 2000, 16


def _condition(schema: Schema, encoded: int, condition: rules.Condition) -> Document:
    column = schema.inputs[schema.owners[encoded]]
    if column.role == "numeric":
        return {"column": column.name, "operator": ">" if condition.above else "<=", "value": condition.bound}
    level = column.levels[encoded - schema.owners.index(schema.owners[encoded])]
    return {"column": column.name, "operator": "==" if condition.above else "!=", "value": level}


def _extracted(sample: Sample, raw: Flow, model: Model, network: FsmNetwork) -> tuple[list[rules.Rule], Array]:
    """Rules from a sample of the rows, and the few encoded columns that they are on."""
    cells, picks = raw.sample(_ROWS)
    labels = sample.labels[picks]
    telling = relevance(np.nan_to_num(cells - np.nan_to_num(cells[0])), labels)
    columns = np.sort(np.argsort(-telling, kind="stable")[:_COLUMNS])
    centres = model.preprocessing.undo(network.centres)[:, columns]
    categorical = columns >= sum(column.role == "numeric" for column in model.schema.inputs)
    centres[:, categorical] = centres[:, categorical] > 0.5
    found = rules.extract(cells[:, columns], labels, sample.weights[picks], centres, network.owners, network.masses)
    return found, columns


def rules_for(sample: Sample, model: Model, network: FsmNetwork) -> Document | None:
    """None where a node's intervals are not intervals of the columns."""
    mixed = any(step.kind in ("strokes", "project") for step in model.preprocessing.steps)
    if network.rotated or model.schema.image or mixed:
        return None
    raw = Flow(sample.encoder.unfilled, len(sample), sample.encoder.width)
    found, columns = _extracted(sample, raw, model, network)

    def tally(rows: slice, block: Array) -> Array:
        first = rules.first_rule(found, block[:, columns])
        right = np.array([rule.label for rule in found])[first] == sample.labels[rows]
        return np.array([np.bincount(first, minlength=len(found)), np.bincount(first[right], minlength=len(found))])

    decided, right = np.sum(raw.map(tally), axis=0).tolist()
    listed = [
        {
            "conditions": [_condition(model.schema, int(columns[c.column]), c) for c in sorted(rule.conditions)],
            "class": model.classes[rule.label],
            "rows": rows,
            "coverage": rows / len(sample),
            "precision": hits / rows if rows else None,
        }
        for rule, rows, hits in zip(found, decided, right, strict=True)
    ]
    return {"rules": listed, "rows": len(sample), "accuracy": sum(right) / len(sample)}
