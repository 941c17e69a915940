"""The two loops that learn from all rows: Adam on batches, and Paper A's AMBP on all rows at once."""

import math

import numpy as np

from cbptool.arrays import Array
from cbptool.cbp.descent import Descent, cosine, descend
from cbptool.cbp.engine import Engine
from cbptool.kernels.training import backprop
from cbptool.learning.loops import Loop, State

_MEASURED_ROWS = 4096
_CLEARLY_LOWER = 1.05  # The last state has annealed, so it wins unless its loss is this many times another's.

# AMBP: the factors on the rate after a step downhill and one uphill, and the rise in the loss that undoes a step.
_FASTER, _SLOWER, _TOLERATED_RISE = 1.05, 0.7, 1.05
_MOST_MOMENTUM = 0.99


def _keep_best(state: State, engine: Engine, best: Array, score: float) -> None:
    """Lower is better; NaN never is."""
    if score < state.numbers.get("best", math.inf):
        state.numbers["best"] = score
        best[:] = engine.values.flat


def adam(engine: Engine, state: State, epochs: int, seed: int, until_correct: bool, revisit: float) -> Loop:
    """With `until_correct` the rate is constant, and the state with the fewest mistakes is kept."""
    start, numbers = engine.values.flat.copy(), state.numbers
    descent = Descent(engine, state, seed, revisit)
    if not numbers and until_correct:
        _keep_best(state, engine, descent.best, engine.mistakes())

    def schedule(done: Array) -> Array:
        return np.ones(len(done)) if until_correct else cosine(np.maximum(done / epochs, state.hurry()))

    while state.epoch < epochs and not (until_correct and numbers["best"] == 0):
        if not (yield from descend([descent], state, 1, schedule)):
            break
        loss, error = descent.review(1)
        score = engine.mistakes() if until_correct else loss
        state.record(loss=loss, error=score / len(engine.rows) if until_correct else error)
        _keep_best(state, engine, descent.best, score)
        yield True
    if until_correct:
        engine.values.flat[:] = descent.best
    else:
        _restore_best(engine, state, [engine.values.flat.copy(), descent.best, start])


def _restore_best(engine: Engine, state: State, candidates: list[Array]) -> None:
    """End on the last state, the best or the start, by their objective. An epoch's running loss only hints at that."""
    order, losses = np.random.default_rng(0).permutation(len(engine.rows))[:_MEASURED_ROWS], []
    engine.reweigh(1.0)
    for place, values in enumerate(candidates):
        engine.values.flat[:] = values
        loss = engine.run(backprop.MEASURE, order, 0)[0]
        is_finite = math.isfinite(loss) and np.isfinite(values).all()
        losses.append(loss * (_CLEARLY_LOWER if place else 1) if is_finite else math.inf)
    chosen = int(np.argmin(losses))
    engine.values.flat[:] = candidates[chosen]
    if chosen == len(candidates) - 1:  # Nothing beat the start.
        state.numbers["diverged"] = 1


def ambp(engine: Engine, state: State, epochs: int, scales: Array, until_correct: bool) -> Loop:
    """Adaptive momentum backpropagation (reconstructed), on Vogl's rule.

    A step downhill raises the rate by 5% and lets the momentum grow towards 0.99. A step uphill
    lowers the rate by 30% and clears the momentum, and is undone if the loss rose by over 5%.
    """
    values, numbers = engine.values.flat, state.numbers
    loss, wrong, gradient = engine.gradient()
    velocity, best = np.zeros_like(values), values.copy()
    state.attach("", values=values, gradient=gradient, velocity=velocity, best=best)
    if not state.epoch:
        numbers.update(loss=loss, wrong=wrong, rate=1.0, streak=0)
        _keep_best(state, engine, best, wrong if until_correct else loss)
    while state.epoch < epochs and state.clock() < 1 and not (until_correct and numbers["best"] == 0):
        before = values.copy()
        velocity *= min(_MOST_MOMENTUM, numbers["streak"] / (numbers["streak"] + 3))
        velocity -= numbers["rate"] * scales[:, None] * gradient
        values += velocity
        loss, wrong, fresh = engine.gradient()
        downhill = loss <= numbers["loss"]
        numbers["rate"] = min(numbers["rate"] * (_FASTER if downhill else _SLOWER), 1e6)
        numbers["streak"] = numbers["streak"] + 1 if downhill else 0
        if loss <= _TOLERATED_RISE * numbers["loss"] and np.isfinite(fresh).all():
            gradient[:] = fresh
            numbers.update(loss=loss, wrong=wrong)
            _keep_best(state, engine, best, wrong if until_correct else loss)
        else:
            values[:] = before
        state.record(loss=numbers["loss"], error=engine.error(numbers["loss"], numbers["wrong"] / len(engine.rows)))
        yield True
    values[:] = best
