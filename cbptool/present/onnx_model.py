"""A model in ONNX's standard operators.

Features are float32, as in cbptool; the classifier is float64, which a network at the theorems' gain needs.
"""

import json

import numpy as np

from cbptool.arrays import members
from cbptool.cbp.network import Network
from cbptool.errors import ModelError
from cbptool.features.steps import Project, Rank, Shift, Step
from cbptool.fsm.network import FsmNetwork
from cbptool.kernels.columns import columns
from cbptool.kernels.nodes import nodes
from cbptool.kernels.simd import maths
from cbptool.model.model import Model
from cbptool.present.onnx_graph import DOUBLE, FLOAT, INT64, STRING, Graph
from cbptool.system import limits
from cbptool.tables import cells
from cbptool.tables.schema import Column, Schema
from cbptool.vq.codebook import Codebook


def _filled(g: Graph, x: str, numeric: list[Column], schema: Schema) -> str:
    gap = g("IsNaN", x)
    for marker in (value for text in schema.missing if (value := cells.number(text)) is not None):
        gap = g("Or", gap, g("Equal", x, marker))
    return g("Where", gap, np.array([column.fill for column in numeric], float), x)


def _one_hot(g: Graph, column: Column, schema: Schema) -> str:
    spellings = [
        (gap, place)
        for place, level in enumerate(column.levels)
        for gap in ([level] if level else {*cells.GAPS, *schema.missing})
    ]
    texts, places = zip(*sorted(spellings), strict=True)
    hits = g("Cast", g("Equal", g.input(column.name, STRING, 1), np.array(texts)), to=DOUBLE)
    hot = g("MatMul", hits, np.eye(len(column.levels))[list(places)])
    return g("Add", hot, g("Div", g("Sub", 1.0, g("ReduceSum", hot, [1])), float(len(column.levels))))


def _encoded(g: Graph, schema: Schema) -> str:
    """One matrix X if all columns are numeric; else an input for each column, under its name."""
    numeric = [column for column in schema.inputs if column.role == "numeric"]
    if len(numeric) == len(schema.inputs):
        return _filled(g, g.input("X", DOUBLE, len(numeric)), numeric, schema)
    for name in {column.name for column in schema.inputs} & {"label", "probabilities"}:
        raise ModelError(f"the column {name!r} has the name of an ONNX output; rename it and train again")
    parts = {
        c.name: _one_hot(g, c, schema) if c.levels else _filled(g, g.input(c.name, DOUBLE, 1), [c], schema)
        for c in schema.inputs
    }
    return g("Concat", *(parts[c.name] for c in sorted(schema.inputs, key=lambda c: bool(c.levels))), axis=1)


def _bent(g: Graph, x: str, step: Rank) -> str:
    knots, slopes, start = (array[..., : len(step.outside)] for array in step.packed)
    result = g("Add", g("Mul", g("Sub", x, g("Min", g("Max", x, knots[0]), knots[-1])), slopes[-1]), start)
    for low, high, slope in zip(knots, knots[1:], slopes, strict=False):
        result = g("Add", result, g("Mul", g("Sub", g("Min", g("Max", x, low), high), low), slope))
    return result


def _step(g: Graph, x: str, step: Step) -> str:
    if isinstance(step, Shift):
        scaled = g("Mul", g("Sub", g("Gather", x, step.kept, axis=1), step.centre), step.scale)
        return g("Cast", g("Min", g("Max", scaled, -columns.FARTHEST), columns.FARTHEST), to=FLOAT)
    if isinstance(step, Project):
        return g("MatMul", x, step.matrix.astype(np.float32))
    assert isinstance(step, Rank)
    return _bent(g, x, step)


def _softplus(g: Graph, x: str) -> str:
    return g("Add", g("Max", x, 0.0), g("Log", g("Add", g("Exp", g("Neg", g("Abs", x))), 1.0)))


def _decided(g: Graph, scores: str, temperature: float) -> tuple[str, str]:
    return g("ArgMax", scores, axis=1, keepdims=0), g("Softmax", g("Div", scores, float(temperature)), axis=1)


def _codebook(g: Graph, x: str, codebook: Codebook) -> tuple[str, str]:
    centres = codebook.prototypes.centres.astype(float)
    cell = g("ArgMin", g("Add", g("MatMul", x, -2 * centres.T), np.square(centres).sum(1)), axis=1, keepdims=0)
    return g("Gather", codebook.describe().classes, cell), g("Gather", codebook.probabilities, cell)


def _cbp(g: Graph, x: str, network: Network) -> tuple[str, str]:
    hidden, width = network.hidden_weights().T, network.centres.shape[1]
    squares = g("ReduceSum", g("Mul", x, x), [1]) if network.scales is None else g("Mul", x, x)
    quadratic = hidden[width : width + (1 if network.scales is None else width)]
    levels = g("Add", g("Add", g("MatMul", x, hidden[:width]), g("MatMul", squares, quadratic)), hidden[-1])
    if network.activation == "sigmoid":
        levels = g("Neg", _softplus(g, g("Neg", levels)))
    levels = g("Sub", levels, g("ReduceMax", levels, [1])) if network.sharp else g("Min", levels, maths.REACH)
    return _decided(g, g("Add", g("MatMul", g("Exp", levels), network.outputs), network.biases), network.temperature)


def _transfer(g: Graph, t: str, transfer: str) -> str:
    """The log-activations (nodes, rows) from t = |z| / σ, (nodes, rows, columns)."""
    if transfer == "gaussian":
        return g("Neg", g("ReduceSum", g("Mul", t, t), [2], keepdims=0))
    if transfer == "biradial":
        sides = (_softplus(g, g("Sub", g("Mul", t, slope), nodes.SLOPE)) for slope in (nodes.SLOPE, -nodes.SLOPE))
        return g("Neg", g("ReduceSum", g("Add", *sides), [2], keepdims=0))
    excess = g("ReduceSum", g("Max", g("Sub", t, 1.0), 0.0), [2], keepdims=0)
    return g("Neg", g("Add", g("ReduceMean", g("Mul", t, t), [2], keepdims=0), g("Add", excess, g("Sign", excess))))


def _fsm(g: Graph, x: str, network: FsmNetwork) -> tuple[str, str]:
    z = g("Sub", g("Unsqueeze", x, [0]), network.centres[:, None].astype(float))
    if network.rotated:
        limits.check_memory("exporting rotations", 32 * network.centres.size * network.centres.shape[1], "use --pca")
        z = g("MatMul", z, np.asarray(network.directions()).transpose(0, 2, 1))
    levels = g(
        "Add", _transfer(g, g("Div", g("Abs", z), network.widths[:, None]), network.transfer), network.heights[:, None]
    )
    best = [g("ReduceMax", g("Gather", levels, own), [0]) for own in members(network.owners, network.class_count)]
    return _decided(g, g("Transpose", g("Concat", *best, axis=0)), network.temperature)


def to_onnx(model: Model) -> bytes:
    g, classifier = Graph(), model.classifier
    x = _encoded(g, model.schema)
    for step in model.preprocessing.steps:
        x = _step(g, x, step)
    x = g("Cast", x, to=DOUBLE)
    if isinstance(classifier, Codebook):
        label, probabilities = _codebook(g, x, classifier)
    elif isinstance(classifier, Network):
        label, probabilities = _cbp(g, x, classifier)
    else:
        assert isinstance(classifier, FsmNetwork)
        label, probabilities = _fsm(g, x, classifier)
    whole = model.label_type == "int"
    g.output(
        "label",
        g("Gather", np.array(model.classes).astype(np.int64 if whole else str), label),
        INT64 if whole else STRING,
    )
    g.output("probabilities", probabilities, DOUBLE, len(model.classes))
    return g.serialised(
        {"classes": json.dumps(list(model.classes)), "columns": json.dumps([c.name for c in model.schema.inputs])}
    )
