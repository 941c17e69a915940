"""The circular backpropagation network of Paper A."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.simd import rounding
from cbptool.kernels.simd.layout import pad, padded, to_panels
from cbptool.kernels.simd.maths import REACH
from cbptool.kernels.training import converted, forward
from cbptool.learning.losses import softmax
from cbptool.learning.predictor import Units

_MANY_ROWS = 64  # From so many, `decide` takes the quicker way.


@dataclass(frozen=True, eq=False)
class Network:
    """Equation (1): oₖ = biasesₖ + Σⱼ outputsⱼₖ f(extentsⱼ - gainsⱼ ‖x - centresⱼ‖²).

    `scales` weighs each squared difference, for elliptical units.
    """

    kind: ClassVar[str] = "cbp"
    calibrated: ClassVar[bool] = True
    sharp: ClassVar[bool] = False

    centres: Array  # (units, columns)
    gains: Array  # (units,)
    extents: Array  # (units,)
    outputs: Array  # (units, classes)
    biases: Array  # (classes,)
    activation: str = "gaussian"
    scales: Array | None = None  # (units, columns)
    temperature: float = 1.0
    radii: Array | None = None  # (units,): kMER's, kept until training starts

    def __len__(self) -> int:
        return len(self.centres)

    @property
    def numeric(self) -> bool:
        """Whether its one output is a number."""
        return len(self.biases) == 1

    def column_gains(self) -> Array:
        """The weight of each squared difference, (units, columns)."""
        scales = np.ones(self.centres.shape) if self.scales is None else self.scales
        return self.gains[:, None] * scales

    def hidden_weights(self) -> Array:
        """The units as a perceptron's weights (a, q, b) on the lengthened input, (units, depth)."""
        weights = self.column_gains()
        pulls = weights * self.centres
        squares = [-self.gains] if self.scales is None else [-weights, np.zeros(len(self))]
        return np.column_stack([2 * pulls, *squares, self.extents - (pulls * self.centres).sum(1)])

    def _packed(self, outputs: Array) -> forward.Layers:
        hidden, biases = self.hidden_weights(), np.pad(self.biases, (0, outputs.shape[1] - len(self.biases)))
        silent = np.r_[np.zeros(hidden.shape[1] - 1), forward.SILENT]
        is_sigmoid = self.activation == "sigmoid"
        return forward.Layers(to_panels(hidden, silent), to_panels(pad(outputs.T)), pad(biases), is_sigmoid)

    @cached_property
    def _layers(self) -> forward.Layers:
        return self._packed(self.outputs)

    @cached_property
    def _rounded_layers(self) -> forward.Layers | None:
        """Quicker layers whose last output bounds the error in any class's lead.

        Rounding moves a stimulus by at most slack ‖x‖, and so an activation by that share, while it is small.
        """
        columns, classes = self.centres.shape[1], len(self.biases)
        if self.scales is not None or not rounding.pays(columns, len(self)):
            return None
        slacks = rounding.coarseness(columns) * np.linalg.norm(self.hidden_weights()[:, :columns], axis=1)
        error_bounds = 1.3 * slacks * np.ptp(self.outputs, axis=1)
        outputs = np.column_stack(
            [self.outputs, np.zeros((len(self), padded(classes + 1) - classes - 1)), error_bounds]
        )
        return forward.with_pairs(self._packed(outputs), 0.4 / (slacks.max() + 1e-30))

    def outputs_of(self, x: Array) -> Array:
        """The outputs o of equation (1), (rows, classes)."""
        return forward.scores(x, self._layers)[:, : len(self.biases)]

    def decide(self, x: Array) -> Array:
        """Always the largest of `outputs_of`; but for many rows, only close calls need its accuracy."""
        if len(x) < _MANY_ROWS:
            return np.asarray(self.outputs_of(x).argmax(1))
        if self._rounded_layers is None:
            return forward.leaders(forward.scores(x, self._layers), len(self.biases))[0]
        scores = forward.scores(x, self._rounded_layers)
        winners, leads = forward.leaders(scores, len(self.biases))
        close = np.flatnonzero(~(leads > scores[:, -1] + 1e-4))
        if len(close):
            winners[close] = self.outputs_of(x[close]).argmax(1)
        return winners

    def classify(self, x: Array) -> tuple[Array, Array]:
        outputs = self.outputs_of(x)
        return outputs.argmax(1), softmax(outputs, self.temperature)

    def stimuli(self, row: Array) -> Array:
        """Of every unit for one row, in float64."""
        return np.asarray(self.extents - (self.column_gains() * (row - self.centres) ** 2).sum(1))

    def _log_activations(self, row: Array) -> Array:
        return -np.logaddexp(0, -self.stimuli(row)) if self.activation == "sigmoid" else self.stimuli(row)

    def activations(self, row: Array) -> Array:
        return np.asarray(np.exp(np.minimum(self._log_activations(row), REACH)))

    def contributions(self, row: Array) -> tuple[Array, Array]:
        return self.activations(row)[:, None] * self.outputs, self.biases

    def spheres(self) -> tuple[Array, Array, Array]:
        """Each unit's centre, its stimulus there, and its form."""
        return self.centres, self.extents, np.full(len(self), "sphere", dtype=object)

    def _votes(self) -> Array:
        return np.asarray(self.outputs - self.outputs.mean(1, keepdims=True))

    def owners(self) -> Array:
        """The class that each unit speaks for."""
        return np.asarray(self._votes().argmax(1))

    def describe(self) -> Units:
        centres, peaks, forms = self.spheres()
        # A unit's outline is where it is half as active as at its centre.
        drop = np.logaddexp(np.log(2), peaks) if self.activation == "sigmoid" else np.log(2)
        with np.errstate(divide="ignore"):
            widths = np.sqrt(np.reshape(drop, (-1, 1)) / np.abs(self.column_gains()))
        if self.numeric:
            return Units(centres, np.full(len(self), -1), self.outputs[:, 0], widths, forms=forms)
        return Units(centres, self.owners(), self._votes().max(1), widths, forms=forms)


@dataclass(frozen=True, eq=False)
class ConvertedNetwork(Network):
    """A network at the theorems' gain, where every activation underflows: each row's are divided by their largest.

    For a number they are divided by their sum, so that a row between two prototypes gets a value between theirs.
    """

    sharp: ClassVar[bool] = True

    def outputs_of(self, x: Array) -> Array:
        votes = np.column_stack([self.outputs, np.ones(len(self))]) if self.numeric else self.outputs
        arrays = (self.centres, self.column_gains(), self.extents, votes)
        centres, weights, extents, outputs = (np.array(a, np.float64, order="C") for a in arrays)
        units = converted.Units(centres, weights, extents, outputs, self.activation == "sigmoid")
        sums = converted.scores(x, units, self.hidden_weights())
        return np.asarray((sums[:, :1] / sums[:, 1:] if self.numeric else sums) + self.biases)

    def decide(self, x: Array) -> Array:
        return np.asarray(self.outputs_of(x).argmax(1))

    def activations(self, row: Array) -> Array:
        levels = self._log_activations(row)
        active = np.exp(levels - levels.max())
        return np.asarray(active / active.sum() if self.numeric else active)

    def describe(self) -> Units:
        return replace(super().describe(), widths=None)


@dataclass(frozen=True, eq=False)
class Perceptron(Network):
    """A network that began as random hyperplanes, which have no centre. It adds slopesⱼ·x to each stimulus."""

    slopes: Array = field(kw_only=True)  # (units, columns)

    def hidden_weights(self) -> Array:
        weights = super().hidden_weights()
        weights[:, : self.slopes.shape[1]] += self.slopes
        return weights

    def stimuli(self, row: Array) -> Array:
        return np.asarray(super().stimuli(row) + self.slopes @ row)

    def spheres(self) -> tuple[Array, Array, Array]:
        """Weight reversal: b + a·x + q‖x‖² is φ - g‖x - c‖² with g = -q, c = -a / 2q and φ = b - ‖a‖² / 4q.

        With q > 0 the unit is "inverted", active outside its sphere. With q too small to bend the unit
        across any data, it is a "hyperplane" and keeps the centre that is stored.
        """
        weights, forms = self.column_gains(), super().spheres()[2]
        flat = (2e3 * np.abs(weights) <= np.linalg.norm(self.slopes, axis=1)[:, None]).any(1)
        shift = np.divide(self.slopes, 2 * weights, out=np.zeros_like(weights), where=~flat[:, None])
        peaks = self.extents + (self.slopes * (self.centres + shift / 2)).sum(1)
        forms[(weights < 0).any(1)] = "inverted"
        forms[flat] = "hyperplane"
        return self.centres + shift, peaks, forms


def restored(sharp: bool, **members: Any) -> Network:
    """The kind of network that stored members describe."""
    return (ConvertedNetwork if sharp else Perceptron if "slopes" in members else Network)(**members)
