"""Early stopping: networks learn in step, each is judged on rows that it does not learn from, and all stop together."""

import math
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.cbp.descent import Descent, cosine, descend
from cbptool.cbp.engine import Engine
from cbptool.cbp.parameters import Rates
from cbptool.learning import constants
from cbptool.learning.held_out import CLEAR, standard_gain
from cbptool.learning.loops import Loop, State
from cbptool.learning.rows import Rows

_ROUND_STEPS = 32  # The fewest that are worth a look at the held-out rows.


class Member(NamedTuple):
    engine: Engine
    held: Array  # Which of the engine's rows it keeps back until the finish.
    judges: Rows  # Those rows, or the validation data.


@dataclass(frozen=True)
class Pace:
    epochs: int  # If nothing stops the run.
    seed: int
    revisit: float  # The least chance that an epoch visits a row.
    tolerance: float  # The run goes on while it is within so many standard errors of its best state.
    leniency: float  # Added to a probability before its loss is judged.
    every_epoch: bool = False  # Judge after each epoch. Else a small table is judged after several.


class EarlyStopping:
    """The first part of the schedule is judged after every round, on a running average of the parameters.

    The rest of it, shortened to suit, then finishes the best state on all rows.
    """

    def __init__(self, members: Sequence[Member], state: State, pace: Pace) -> None:
        self._members, self._state, self._pace = members, state, pace
        self._descents = [Descent(m.engine, state, pace.seed, pace.revisit, n) for n, m in enumerate(members)]
        self._averages = [descent.values.copy() for descent in self._descents]
        self._weights = np.concatenate([member.judges.weights for member in members])
        self.losses = np.zeros(len(self._weights))  # Of each judging row, in the best state.
        state.attach("", losses=self.losses, **{f"average{n}": values for n, values in enumerate(self._averages)})
        steps = math.ceil(len(members[0].engine.rows) / members[0].engine.batch)
        self._span = 1 if pace.every_epoch else max(1, _ROUND_STEPS // steps)

    def _losses(self, states: Sequence[Array]) -> tuple[Array, int]:
        pairs = zip(self._members, states, strict=True)
        found = [member.engine.judge(member.judges, values, self._pace.leniency) for member, values in pairs]
        return np.concatenate([losses for losses, _ in found]), sum(wrong for _, wrong in found)

    def _judge(self, states: Sequence[Array]) -> tuple[float, float]:
        """Keep these parameters if they are the best yet. Returns their lead in standard errors, and their error."""
        (losses, wrong), numbers = self._losses(states), self._state.numbers
        error = self._members[0].engine.error(losses.mean(), wrong / len(losses))
        lead = standard_gain(self._weights * (self.losses - losses)) if "best_epoch" in numbers else math.inf
        if lead > 0:
            self.losses[:] = losses
            numbers["best_epoch"] = self._state.epoch
            for descent, values in zip(self._descents, states, strict=True):
                descent.best[:] = values
        return lead, error

    def _begin(self) -> Array:
        """The constant is the first to beat, and the start the second. Returns the constant's losses."""
        for member, descent in zip(self._members, self._descents, strict=True):
            descent.chances[member.held] = 0
        self._judge([_constant(member.engine) for member in self._members])
        baseline = self.losses.copy()
        self._judge(self._averages)
        return baseline

    def _round(self, span: int) -> Generator[bool, None, bool]:
        for member in self._members:
            if member.engine.rows.numeric:  # A prior weighs against squared error by the variance of the noise.
                member.engine.decay_factor = 2 * float(self.losses.mean())
        if not (yield from descend(self._descents, self._state, span, self._rates)):
            return False
        loss, error = np.mean([descent.review(span) for descent in self._descents], axis=0)
        for _ in range(span):
            self._state.record(loss=loss, error=error)
        return True

    def _judged_rounds(self) -> Loop:
        state, numbers, epochs = self._state, self._state.numbers, self._pace.epochs
        last = max(1, round(constants.CHECKED_SHARE * epochs))
        while "finish" not in numbers:
            span = min(self._span, last - state.epoch)
            if not (yield from self._round(span)):
                return
            pull = constants.AVERAGING / (state.epoch / span + constants.AVERAGING - 1)
            for descent, average in zip(self._descents, self._averages, strict=True):
                average += (descent.values - average) * pull
            lead, error = self._judge(self._averages)
            state.curves.setdefault("held_out_error", []).extend([error] * span)
            patience = max(constants.PATIENCE * numbers["best_epoch"] + span, constants.LEAST_WAIT * epochs)
            overfits = state.epoch >= patience and not lead > -max(1, self._pace.tolerance)
            if overfits or state.epoch == last or state.hurry() > constants.CHECKED_SHARE:
                self._start_finish(go_on=lead > -self._pace.tolerance and numbers["best_epoch"] > 0)
            yield True

    def _start_finish(self, go_on: bool) -> None:
        """Let the held-out rows in, and plan the last epochs: from where the run is, or from its best state."""
        state, share = self._state, constants.CHECKED_SHARE
        spent = state.epoch if go_on else state.numbers["best_epoch"]
        state.numbers.update(turn=state.epoch, finish=state.epoch + math.ceil(spent * (1 - share) / share - 0.25))
        for member, descent in zip(self._members, self._descents, strict=True):
            descent.chances[member.held] = 1
            descent.values[:] = descent.values if go_on else descent.best

    def _rates(self, epochs: Array) -> Array:
        numbers, share = self._state.numbers, constants.CHECKED_SHARE
        progress = epochs / self._pace.epochs
        if "finish" in numbers:
            progress = share + (1 - share) * (epochs - numbers["turn"]) / (numbers["finish"] - numbers["turn"])
        return cosine(np.maximum(progress, self._state.hurry()))

    def _finish_did_harm(self) -> bool:
        """Whether the finish left the networks clearly worse on the judging rows."""
        losses = self._losses([descent.values for descent in self._descents])[0]
        return not standard_gain(self._weights * (self.losses - losses)) > -CLEAR

    def finds_signal(self) -> bool:
        """Run only for as long as it takes to beat the constant clearly; returns whether that happened."""
        baseline = self._begin()
        return any(standard_gain(self._weights * (baseline - self.losses)) > CLEAR for _ in self._judged_rounds())

    def loop(self) -> Loop:
        state = self._state
        if not state.numbers:
            self._begin()
        yield from self._judged_rounds()
        while state.epoch < state.numbers.get("finish", 0):
            span = min(self._span, int(state.numbers["finish"]) - state.epoch)
            if not (yield from self._round(span)):
                break
            yield True
        # Time may run out within the first epoch of a large table, before there is any best state but the start.
        if (state.epoch and "finish" not in state.numbers) or self._finish_did_harm():
            for descent in self._descents:
                descent.values[:] = descent.best


def _constant(engine: Engine) -> Array:
    """The engine's parameters with silent outputs, and the biases that are then best."""
    rows, values = engine.rows, engine.values.flat.copy()
    assert rows.target is not None
    values[engine.spread(Rates(outputs=1)) > 0] = 0
    biases = values[-engine.values.shared.size // values.shape[1] :].reshape(-1)
    biases[: rows.outputs] = rows.target.loss.best_constant(rows.y, rows.weights, rows.outputs)
    return values
