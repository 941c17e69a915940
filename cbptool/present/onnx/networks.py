"""Codebooks, CBP networks and FSM networks in ONNX. They work in float64, which the theorems' gain needs."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cbptool.arrays import members
from cbptool.cbp.network import Network
from cbptool.fsm.network import FsmNetwork
from cbptool.kernels.nodes import nodes
from cbptool.kernels.simd import maths
from cbptool.present.onnx.graph import Graph
from cbptool.system import limits
from cbptool.vq.codebook import Codebook


def _softplus(g: Graph, x: str) -> str:
    return g("Add", g("Max", x, 0.0), g("Log", g("Add", g("Exp", g("Neg", g("Abs", x))), 1.0)))


def decided(g: Graph, scores: str, temperature: float) -> tuple[str, str]:
    return g("ArgMax", scores, axis=1, keepdims=0), g("Softmax", g("Div", scores, float(temperature)), axis=1)


def _nearest(g: Graph, x: str, codebook: Codebook) -> str:
    centres = codebook.prototypes.centres.astype(float)
    return g("ArgMin", g("Add", g("MatMul", x, -2 * centres.T), np.square(centres).sum(1)), axis=1, keepdims=0)


def _codebook(g: Graph, x: str, codebook: Codebook) -> tuple[str, str]:
    nearest = _nearest(g, x, codebook)
    return g("Gather", codebook.describe().classes, nearest), g("Gather", codebook.probabilities, nearest)


def _means(g: Graph, x: str, codebook: Codebook) -> str:
    return g("Gather", np.reshape(codebook.describe().strengths, (-1, 1)), _nearest(g, x, codebook))


def _outputs(g: Graph, x: str, network: Network) -> str:
    hidden, width = network.hidden_weights().T, network.centres.shape[1]
    squares = g("ReduceSum", g("Mul", x, x), [1]) if network.scales is None else g("Mul", x, x)
    quadratic = hidden[width : width + (1 if network.scales is None else width)]
    levels = g("Add", g("Add", g("MatMul", x, hidden[:width]), g("MatMul", squares, quadratic)), hidden[-1])
    if network.activation == "sigmoid":
        levels = g("Neg", _softplus(g, g("Neg", levels)))
    levels = g("Sub", levels, g("ReduceMax", levels, [1])) if network.sharp else g("Min", levels, maths.REACH)
    active = g("Softmax", levels, axis=1) if network.sharp and network.numeric else g("Exp", levels)
    return g("Add", g("MatMul", active, network.outputs), network.biases)


def _cbp(g: Graph, x: str, network: Network) -> tuple[str, str]:
    return decided(g, _outputs(g, x, network), network.temperature)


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
    return decided(g, g("Transpose", g("Concat", *best, axis=0)), network.temperature)


GRAPHS: dict[str, Callable[[Graph, str, Any], tuple[str, str]]] = {"codebook": _codebook, "cbp": _cbp, "fsm": _fsm}
"""From features to each row's class number and its probabilities."""

NUMBERS: dict[str, Callable[[Graph, str, Any], str]] = {"codebook": _means, "cbp": _outputs}
"""From features to each row's number in standard units, (rows, 1)."""
