"""Making scores serve as probabilities."""

import numpy as np

from cbptool.arrays import Array
from cbptool.learning.predictor import Predictor
from cbptool.learning.rows import Rows


def fit_temperature(predictor: Predictor, rows: Rows) -> float:
    return temperature_of(predictor.outputs_of(rows.x), rows)


def temperature_of(scores: Array, rows: Rows) -> float:
    """The temperature at which a softmax of these scores has the least log loss on these rows.

    Targets are Platt's, just short of 1, so that rows which are all right still give a finite one.
    """
    # NumPy reduces along a short last axis slowly, so the classes go first.
    logits = np.array(scores.T, np.float64, order="C")
    logits = np.maximum(logits - logits.max(0), -1e6)
    smoothing = 1 / (len(rows) + 2)
    own = (1 - smoothing) * logits[rows.y, np.arange(len(rows))] + smoothing * np.median(logits, axis=0)
    low, high = -8.0, 12.0  # Logarithms of the temperature.
    for _ in range(14):  # The loss is convex in the inverse temperature: bisect on its slope.
        middle = (low + high) / 2
        powers = np.exp(np.maximum(logits * np.exp(-middle), -100))  # Powers that underflow are slow.
        expected = np.einsum("kr,kr->r", powers, logits) / powers.sum(0)
        low, high = (middle, high) if rows.weights @ (expected - own) > 0 else (low, middle)
    return float(np.exp((low + high) / 2))
