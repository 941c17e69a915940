"""Fitting a mixed network: curves first, then rules and prototypes side by side, and last their blend.

Rules and prototypes each *search*, in bags, for as long as the held-out rows gain. Then they *finish* on all rows.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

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
from cbptool.mixed.rules import Forest, RuleLearner
from cbptool.mixed.settings import Settings

_BOLDNESS = 1.03  # The finished learners have seen more rows than the bags that set the shares.
_SEARCH_EPOCHS = 16
EPOCHS = 40
"""The most that a loop takes: the search, and a finish that may be half as long again."""


class Learner(Protocol):
    steps: int  # The most that the search takes.
    offset: float  # The share of the curves that it starts from.
    arrays: dict[str, Array]  # All that must be kept between steps.

    def search(self, step: int) -> Array:
        """Take a step in every bag, and give the held-out rows' scores."""

    def keep(self) -> None:
        """The last step is the best so far."""

    def finishing_steps(self, best: int) -> int: ...

    def finish(self, step: int, best: int) -> None:
        """Take a step on all rows."""


class _Run:
    """One learner's progress, which lies in the loop's state under its name."""

    def __init__(self, name: str, learner: Learner, rows: Prepared, start: Array, settings: Settings) -> None:
        self.name, self._learner, self._truth, self._settings = name, learner, rows.held, settings
        self.held = start  # The held-out rows' scores at the best step.
        self._losses = np.zeros(learner.steps)
        self._counts = np.zeros(3, np.int64)  # The steps searched, the best of them, and the steps finished.
        self._idle = not rows.features

    def arrays(self) -> dict[str, Array]:
        own = {**self._learner.arrays, "held": self.held, "losses": self._losses, "counts": self._counts}
        return {f"{self.name}.{key}": array for key, array in own.items()}

    @property
    def best(self) -> int:
        return int(self._counts[1])

    @property
    def finished(self) -> int:
        return int(self._counts[2])

    @property
    def searching(self) -> bool:
        losses = self._losses[: self._counts[0]]
        back = self._settings.patience + len(losses) // 6
        if self._idle or len(losses) == self._learner.steps:
            return False
        goal = losses[:-back].min(initial=np.inf) * (1 - self._settings.least_progress * back)
        return bool(losses[-back:].min(initial=0 if len(losses) == 0 else np.inf) < goal)

    @property
    def going(self) -> bool:
        return self.searching or self.finished < self._learner.finishing_steps(self.best)

    def _search(self) -> None:
        step = int(self._counts[0])
        scores = self._learner.search(step)
        self._losses[step], self._counts[0] = self._truth.mean_loss(scores), step + 1
        if self._losses[step] <= self._losses[: step + 1].min():
            self._learner.keep()
            self.held[:], self._counts[1] = scores, step + 1

    def advance(self, state: State) -> None:
        for _ in range(-(-self._learner.steps // _SEARCH_EPOCHS)):
            if state.clock() >= 1:
                return
            if self.searching:
                self._search()
            elif self.going:
                self._learner.finish(self.finished, self.best)
                self._counts[2] += 1


class Result(NamedTuple):
    network: MixedNetwork
    held: Array  # (scores, held-out rows): from the bags that did not learn from them
    shares: Array  # Of the curves, the rules and the prototypes in the blend.


class Fit:
    """Each recipe makes one learner of rules and one of prototypes, and the blend chooses among them all."""

    def __init__(self, rows: Prepared, recipes: Sequence[Settings], seed: int, clock: Callable[[], float]) -> None:
        """`clock` is the share used of the time that the curves may take."""
        self.rows, self._settings = rows, recipes[0]
        self._curves = curves = fit_curves(rows, recipes[0], clock)
        seeded = list(enumerate(recipes, seed * len(recipes)))
        self._rules = [RuleLearner(rows, curves, recipe, own) for own, recipe in seeded]
        self._units = [PrototypeLearner(rows, curves, recipe, own) for own, recipe in seeded]
        self._learners: list[Learner] = [*self._rules, *self._units]
        self._runs = [
            _Run(f"learner{number}", learner, rows, rows.gather(curves.offsets(learner.offset)), recipe)
            for number, (learner, recipe) in enumerate(zip(self._learners, [*recipes] * 2, strict=True))
        ]

    def loop(self, state: State) -> Loop:
        for run in self._runs:
            for name, array in run.arrays().items():
                if name in state.arrays:
                    array[...] = state.arrays[name]
                state.arrays[name] = array
        while (going := [run for run in self._runs if run.going]) and state.clock() < 1:
            pool.each(lambda run: run.advance(state), going)
            scores = np.mean([run.held for run in self._runs], 0)
            state.record(error=self.rows.held.error(scores), loss=self.rows.held.mean_loss(scores))
            yield True

    def start(self) -> MixedNetwork:
        """The curves alone."""
        return assemble(self.rows, self._curves, 1, self._rules[0].forest(0), self._units[:1], [0])

    def result(self) -> Result:
        """The network as it stands."""
        rows, curves, runs, kinds = self.rows, self._curves, self._runs, len(self._rules)
        members = np.stack([rows.gather(curves.offsets(1)), *(run.held for run in runs)]) - curves.bias[:, None]
        usual = np.r_[0, np.full(len(runs), 1 / len(runs))]
        shares = blend(rows.held, curves.bias, members, usual, self._settings.trust)
        held = np.einsum("m,mkr->kr", shares, members) + curves.bias[:, None]
        taken = shares * (1 if rows.classes == 0 else _BOLDNESS)
        of_curves = (taken * [1, *(learner.offset for learner in self._learners)]).sum()
        own = [share * bool(run.best) for share, run in zip(taken[1:], runs, strict=True)]
        forests = [learner.forest(max(run.best, run.finished)) for learner, run in zip(self._rules, runs, strict=False)]
        network = assemble(rows, curves, of_curves, Forest.joined(forests, own[:kinds]), self._units, own[kinds:])
        return Result(network, held, np.add.reduceat(shares, [0, 1, 1 + kinds]))
