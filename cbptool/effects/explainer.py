"""A model's score for each row, split into a base and an effect for each input column."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.effects import walks
from cbptool.effects.background import Background
from cbptool.features.preprocessing import Preprocessing
from cbptool.kernels.search.nearest import RIVAL, SAME, rank
from cbptool.learning.predictor import Predictor
from cbptool.learning.target import Classes, Number, Target
from cbptool.vq.codebook import Codebook

if TYPE_CHECKING:
    from cbptool.effects.mixed import MixedEffects

_LOWEST = -1e9  # An FSM network gives a class without a node a score that would drown all others.


class Effects(NamedTuple):
    """`base` plus a row's `effects` is its score."""

    about: Array  # (rows,): the class or the prototype that the score is about; 0 for a number
    base: Array  # (rows,)
    effects: Array  # (rows, input columns)


def points_for(predictor: Predictor, columns: int) -> int:
    """How many points this predictor's background should have."""
    if predictor.kind != "mixed":
        return walks.points_for(columns)
    from cbptool.effects.mixed import POINTS

    return POINTS


@dataclass(frozen=True, eq=False)
class Explainer:
    """Rows are encoded but not scaled, so that a column is still one before any projection mixes it with others."""

    preprocessing: Preprocessing
    predictor: Predictor
    target: Target | None
    background: Background

    @property
    def measure(self) -> str:
        """What the score is: a "number", a codebook's "margin", the "log-odds" of two classes, or a "score"."""
        if isinstance(self.target, Number) and self.predictor.calibrated:
            return "number"
        if isinstance(self.predictor, Codebook):
            return "margin"
        return "score" if self._positive is None else "log-odds"

    @property
    def _positive(self) -> int | None:
        return self.target.positive_index if isinstance(self.target, Classes) and self.predictor.calibrated else None

    @property
    def _scale(self) -> float:
        """Of an output. With two classes, the log-odds are twice an output's lead over the mean."""
        if isinstance(self.target, Number):
            return self.target.deviation
        return (1 if self._positive is None else 2) / float(getattr(self.predictor, "temperature", 1))

    def of_outputs(self, outputs: Array, about: Array | int) -> Array:
        """The scores of outputs (rows, outputs). A number's lacks its mean, which could drown the differences."""
        outputs = np.maximum(outputs, _LOWEST, dtype=np.float64)
        own = outputs[np.arange(len(outputs)), about]
        mean = np.einsum("ij->i", outputs) / outputs.shape[1] if outputs.shape[1] > 1 else 0
        return np.asarray(self._scale * (own - mean))

    def scores(self, encoded: Array, about: Array) -> Array:
        x, predictor = self.preprocessing.scaled(encoded), self.predictor
        if isinstance(predictor, Codebook) and self.measure == "margin":
            owners = predictor.describe().classes if predictor.calibrated else np.arange(len(predictor))
            own, rival = (rank(x, predictor.prototypes, 1, (about, owners, side))[1][:, 0] for side in (SAME, RIVAL))
            return np.nan_to_num(rival.astype(np.float64) - own, posinf=0, neginf=0)
        return self.of_outputs(predictor.outputs_of(x), about)

    def _about(self, encoded: Array) -> Array:
        if self.measure == "number" or self._positive is not None:
            return np.full(len(encoded), self._positive or 0)
        return self.predictor.decide(self.preprocessing.scaled(encoded))

    @cached_property
    def _mixed(self) -> "MixedEffects":
        from cbptool.effects.mixed import MixedEffects
        from cbptool.mixed.network import MixedNetwork

        assert isinstance(self.predictor, MixedNetwork)
        return MixedEffects(self.predictor, self.preprocessing.scaled(self.background.points))

    def _by_parts(self, encoded: Array, about: Array) -> tuple[Array, Array]:
        x, base = self.preprocessing.scaled(encoded), np.empty(len(encoded))
        sources = self.preprocessing.encoding.sources
        effects = np.zeros((len(x), sources.max() + 1))
        for label in np.unique(about):
            rows = np.flatnonzero(about == label)
            base[rows], own = self._mixed.of(x[rows], partial(self.of_outputs, about=label))
            for feature, column in enumerate(sources):
                effects[rows, column] += own[:, feature]
        # What rounding and the quadrature have left over goes to the columns by the sizes of their effects.
        left, sizes = self.scores(encoded, about) - base - effects.sum(1), np.abs(effects).sum(1)
        effects += np.abs(effects) * np.divide(left, sizes, out=np.zeros(len(x)), where=sizes > 0)[:, None]
        return base + left * (sizes == 0), effects

    def of(self, encoded: Array, seed: int = 0, patches: Array | None = None) -> Effects:
        encoded = np.asarray(encoded, np.float64)
        about, sources = self._about(encoded), self.preprocessing.encoding.sources
        if self.predictor.kind == "mixed":
            base, effects = self._by_parts(encoded, about)
        else:
            base, effects = walks.walked(self.scores, encoded, about, self.background.points, sources, seed, patches)
        return Effects(about, base + (self.target.mean if isinstance(self.target, Number) else 0), effects)
