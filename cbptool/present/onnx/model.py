"""A whole model as one graph: its preprocessing, its predictor and its target."""

import json

import numpy as np

from cbptool.model.model import Model
from cbptool.present.onnx import networks
from cbptool.present.onnx.graph import DOUBLE, INT64, STRING, Graph


def to_onnx(model: Model) -> bytes:
    target, inputs = model.require_classes(), model.schema.inputs
    columns = [column.name for column in inputs]
    g = Graph(columns if all(column.role == "numeric" for column in inputs) else ())
    x = g.cast(model.preprocessing.graph(g), np.float64)
    label, probabilities = networks.GRAPHS[model.kind](g, x, model.classifier)
    whole = target.label_type == "int"
    names = np.array(target.names).astype(np.int64 if whole else str)
    g.output("label", g("Gather", names, label), INT64 if whole else STRING)
    g.output("probabilities", probabilities, DOUBLE, len(names))
    return g.serialised(columns, {"classes": json.dumps(list(target.names)), "columns": json.dumps(columns)})
