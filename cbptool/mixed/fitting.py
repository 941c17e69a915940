"""Fitting a mixed network: curves first, then rules and prototypes side by side, and last their blend."""

from typing import Protocol

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.simd import pool
from cbptool.learning.loops import Loop, State
from cbptool.mixed.assembly import assemble
from cbptool.mixed.blending import blend
from cbptool.mixed.curves import fit_curves
from cbptool.mixed.network import MixedNetwork
from cbptool.mixed.prepared import Prepared
from cbptool.mixed.prototypes import PrototypeLearner
from cbptool.mixed.rules import RuleLearner
from cbptool.mixed.settings import Settings

EPOCHS = 20


class Learner(Protocol):
    steps: int
    offset: float
    arrays: dict[str, Array]

    def step(self, step: int) -> Array: ...

    def keep(self) -> None: ...


class Fit:
    def __init__(self, rows: Prepared, levels: Array, classes: int, settings: Settings, seed: int) -> None:
        self._rows, self._levels, self._classes, self._settings = rows, levels, classes, settings
        self._curves = fit_curves(rows, settings)
        self._rules = RuleLearner(rows, self._curves, settings, seed)
        self._units = PrototypeLearner(rows, self._curves, settings, seed)
        self._learners: dict[str, Learner] = {"rules": self._rules, "prototypes": self._units}

    def attach(self, state: State) -> None:
        """Take up what a checkpoint holds, and let the state be the learners' own arrays."""
        for name, learner in self._learners.items():
            for key, array in learner.arrays.items():
                if f"{name}.{key}" in state.arrays:
                    array[...] = state.arrays[f"{name}.{key}"]
                state.arrays[f"{name}.{key}"] = array
            state.arrays.setdefault(f"{name}.held", self._rows.gather(self._curves.offsets(learner.offset)))
            state.arrays.setdefault(f"{name}.losses", np.zeros(0))

    def _going(self, name: str, state: State) -> bool:
        losses = state.arrays[f"{name}.losses"]
        if len(losses) >= self._learners[name].steps or not self._rows.features:
            return False
        back = 3 + len(losses) // 5
        return len(losses) <= back or losses[-back:].min() < losses[:-back].min() * (
            1 - self._settings.least_progress * back
        )

    def _advance(self, name: str, state: State) -> None:
        learner = self._learners[name]
        for _ in range(-(-learner.steps // EPOCHS)):
            if self._going(name, state) and state.clock() < 1:
                losses = state.arrays[f"{name}.losses"]
                scores = learner.step(len(losses))
                loss = self._rows.held.mean_loss(scores)
                if loss <= losses.min(initial=np.inf) * (1 + self._settings.leeway):
                    learner.keep()
                    state.arrays[f"{name}.held"], state.numbers[name] = scores, len(losses) + 1
                state.arrays[f"{name}.losses"] = np.r_[losses, loss]

    def _measures(self, state: State) -> dict[str, float]:
        """Of the two learners' mean, on the held-out rows."""
        held, scores = self._rows.held, sum(state.arrays[f"{name}.held"] for name in self._learners) / 2
        return {"error": held.error(scores), "loss": held.mean_loss(scores)}

    def loop(self, state: State) -> Loop:
        self.attach(state)
        while (going := [name for name in self._learners if self._going(name, state)]) and state.clock() < 1:
            pool.each(lambda name: self._advance(name, state), going)
            state.record(**self._measures(state))
            yield True

    def result(self, state: State) -> tuple[MixedNetwork, Array]:
        """The network as it stands, and the held-out rows' scores."""
        rows, curves, settings = self._rows, self._curves, self._settings
        members = np.stack([rows.gather(curves.offsets(1)), *(state.arrays[f"{name}.held"] for name in self._learners)])
        self.shares = shares = blend(rows.held, curves.bias, members, np.array([0, 0.5, 0.5]), settings.trust)
        bias = curves.bias[:, None]
        held = np.einsum("m,mkr->kr", shares, members - bias) + bias
        trees = int(state.numbers.get("rules", 0)) * self._rules._batch
        grown = {name: array[:, :trees] for name, array in self._rules.arrays.items()}
        shares = np.r_[
            shares @ [1, self._rules.offset, self._units.offset], shares[1], shares[2] * ("prototypes" in state.numbers)
        ]
        return assemble(rows, self._levels, self._classes, curves, grown, self._units, shares), held
