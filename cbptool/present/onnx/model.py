"""A whole model as one graph: its preprocessing, its predictor and its target."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np

from cbptool.learning.target import Classes, Number
from cbptool.model.model import Model
from cbptool.present.onnx import mixed, networks
from cbptool.present.onnx.graph import DOUBLE, INT64, STRING, Graph

_NUMBERS: dict[str, Callable[[Graph, str, Any], str]] = networks.NUMBERS | {"mixed": mixed.scores}
_CLASSES = networks.GRAPHS | {"mixed": lambda g, x, network: networks.decided(g, mixed.scores(g, x, network), 1.0)}


def _number(g: Graph, x: str, model: Model, target: Number) -> None:
    values = g(
        "Add", g("Mul", _NUMBERS[model.kind](g, x, model.classifier), float(target.deviation)), float(target.mean)
    )
    g.output("prediction", g("Squeeze", values, [1]), DOUBLE)


def _classes(g: Graph, x: str, model: Model, target: Classes) -> None:
    said, probabilities = _CLASSES[model.kind](g, x, model.classifier)
    if target.threshold is not None and (positive := target.positive_index) is not None:
        is_positive = g("GreaterOrEqual", g("Gather", probabilities, positive, axis=1), float(target.threshold))
        said = g("Where", is_positive, positive, 1 - positive)
    whole = target.label_type == "int"
    names = np.array(target.names).astype(np.int64 if whole else str)
    g.output("label", g("Gather", names, said), INT64 if whole else STRING)
    g.output("probabilities", probabilities, DOUBLE, len(names))


def to_onnx(model: Model) -> bytes:
    target, inputs = model.require_target(), model.schema.inputs
    columns = [column.name for column in inputs]
    g = Graph(columns if all(column.role == "numeric" for column in inputs) else ())
    x = g.cast(model.preprocessing.graph(g), np.float64)
    if isinstance(target, Number):
        _number(g, x, model, target)
    else:
        _classes(g, x, model, target)
    return g.serialised(columns, {"classes": json.dumps(list(target.names)), "columns": json.dumps(columns)})
