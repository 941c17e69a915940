"""What training minimises. Kernels have their own copies of the gradients, which tests hold to these."""

from typing import Protocol

import numpy as np

from cbptool.arrays import Array


class Loss(Protocol):
    """`scores` is (rows, outputs), and `y` is as `Rows` has it."""

    def values(self, scores: Array, y: Array) -> Array:
        """Each row's loss."""

    def gradient(self, scores: Array, y: Array) -> Array:
        """Of each row's loss, by its scores."""

    def best_constant(self, y: Array, weights: Array, outputs: int) -> Array:
        """The scores of least loss for a model that ignores its inputs."""


def softmax(scores: Array, temperature: float = 1.0) -> Array:
    """Float64 probabilities that sum to 1 in each row."""
    # NumPy reduces along a short last axis slowly, so the classes go first.
    powers = np.array(scores.T, np.float64, order="C")
    powers -= np.maximum.reduce(powers)
    if temperature != 1:
        powers /= temperature
    np.exp(powers, out=powers)
    powers /= powers.cumsum(0)[-1]  # `sum` would add a single row in another order than many.
    return np.ascontiguousarray(powers.T)


class CrossEntropy:
    """Minus the logarithm of the softmax of the true class."""

    def values(self, scores: Array, y: Array) -> Array:
        return np.asarray(-np.log(np.maximum(softmax(scores)[np.arange(len(y)), y], 1e-300)))

    def gradient(self, scores: Array, y: Array) -> Array:
        errors = softmax(scores)
        errors[np.arange(len(y)), y] -= 1
        return errors

    def best_constant(self, y: Array, weights: Array, outputs: int) -> Array:
        masses = np.bincount(y, weights, outputs) + 1e-3  # A class may have no row here.
        return np.asarray(np.log(masses / masses.sum()))


class SquaredError:
    """Half the squared difference, whose best prediction is the mean."""

    def values(self, scores: Array, y: Array) -> Array:
        return np.asarray(np.square(scores[:, 0] - y, dtype=np.float64) / 2)

    def gradient(self, scores: Array, y: Array) -> Array:
        return np.asarray(scores - y[:, None])

    def best_constant(self, y: Array, weights: Array, outputs: int) -> Array:
        return np.array([np.average(y, weights=weights)])
