"""The two training loops: Adam on batches, and Paper A's AMBP on all rows at once."""

import math
from collections.abc import Generator

import numpy as np

from cbptool.arrays import Array
from cbptool.cbp.engine import Engine
from cbptool.kernels.training import backprop
from cbptool.learning.loops import Loop, State

_RUN_COST = 10**10  # Multiply-adds between two looks at signals, the clock and the checkpoint.
_WARM_UP = 0.05
_DOUBTFUL = 0.01  # A row whose probability is this far from its target is visited in every epoch.
_MEASURED_ROWS = 4096


def _attach(state: State, **arrays: Array) -> None:
    """Make these arrays part of the state, first filling them from it if it was resumed."""
    for name, array in arrays.items():
        if name in state.arrays:
            array[:] = state.arrays[name]
        state.arrays[name] = array


def _keep_best(state: State, engine: Engine, score: float) -> None:
    """Lower is better; NaN never is."""
    if score < state.numbers.get("best", math.inf):
        state.numbers["best"] = score
        state.arrays["best"][:] = engine.values.flat


def _error(engine: Engine, loss: float, wrong: float) -> float:
    """As `Rows.error` has it, from the kernel's tallies."""
    return engine.rows.unit * math.sqrt(2 * loss) if engine.rows.numeric else wrong / len(engine.rows)


def _schedule(steps: Array, progress: Array | None) -> Array:
    """A warm-up and then a cosine, times Adam's correction for its first steps."""
    correction = np.sqrt(1 - backprop.BETAS[1] ** steps) / (1 - backprop.BETAS[0] ** steps)
    if progress is None:
        return np.asarray(correction)
    return np.asarray(correction * np.minimum(progress / _WARM_UP, (1 + np.cos(np.pi * np.minimum(progress, 1))) / 2))


def _visits(engine: Engine, chances: Array, rng: np.random.Generator) -> Array:
    """An epoch's rows, each drawn by its chance. A drawn row also stands for those like it that were not."""
    drawn = np.flatnonzero(rng.random(len(engine.rows), np.float32) < chances)
    engine.reweigh(len(drawn) / len(engine.rows) / chances)
    return rng.permutation(drawn)


def _adam_epoch(engine: Engine, state: State, epochs: int | None, seed: int) -> Generator[bool, None, int]:
    """The rest of one epoch of so many; with None the rate is constant. It tallies in the state's numbers.

    Returns how many rows it visited, or 0 if it ran out of time or diverged.
    Each epoch has a generator of its own, so that a resumed run draws what an unbroken one does.
    """
    rng, numbers = np.random.default_rng([seed, state.epoch]), state.numbers
    order, key = _visits(engine, state.arrays["chances"], rng), int(rng.integers(2**28))
    steps, stride = -(-len(order) // engine.batch), max(1, _RUN_COST // engine.step_cost())
    for done in range(int(numbers["step"]), steps, stride):
        if state.clock() >= 1:
            return 0
        run = np.arange(done, min(done + stride, steps)) + 1
        progress = None if epochs is None else np.maximum((state.epoch + (run - 0.5) / steps) / epochs, state.hurry())
        rows, schedule = order[done * engine.batch : run[-1] * engine.batch], _schedule(numbers["past"] + run, progress)
        loss, wrong = engine.run(backprop.ADAM, rows, key + done * 2**16, schedule)
        if not math.isfinite(loss):
            numbers["diverged"] = 1
            return 0
        numbers.update(step=done + len(run), loss=numbers["loss"] + loss, wrong=numbers["wrong"] + wrong)
        if numbers["step"] < steps:
            yield False
    return len(order)


def adam(engine: Engine, state: State, epochs: int, seed: int, until_correct: bool, revisit: float) -> Loop:
    """A row that the network is sure of adds almost no gradient, so its chance of a visit falls to `revisit`."""
    start, numbers, chances = engine.values.flat.copy(), state.numbers, np.ones(len(engine.rows), np.float32)
    _attach(state, values=engine.values.flat, mean=engine.mean, square=engine.square, best=start.copy())
    _attach(state, residuals=engine.residuals, chances=chances)
    if not numbers:
        numbers.update(past=0, step=0, loss=0, wrong=0)
        _keep_best(state, engine, engine.mistakes() if until_correct else math.inf)
    while state.epoch < epochs and not (until_correct and numbers["best"] == 0):
        visited = yield from _adam_epoch(engine, state, None if until_correct else epochs, seed)
        if not visited:
            break
        loss, wrong = numbers["loss"] / visited, engine.mistakes() if until_correct else numbers["wrong"]
        numbers.update(past=numbers["past"] + numbers["step"], step=0, loss=0, wrong=0)
        np.clip(engine.residuals * engine.rows.weights / _DOUBTFUL, revisit, 1, out=chances)
        state.record(loss=loss, error=_error(engine, loss, wrong))
        _keep_best(state, engine, wrong if until_correct else loss)
        yield True
    engine.reweigh(1.0)
    _settle(engine, state, [] if until_correct else [engine.values.flat.copy(), start])


def _settle(engine: Engine, state: State, others: list[Array]) -> None:
    """End on the parameters with the least objective. An epoch's running loss only hints at that."""
    candidates = [*others[:1], state.arrays["best"], *others[1:]]
    order = np.random.default_rng(0).permutation(len(engine.rows))[:_MEASURED_ROWS]
    losses = []
    for place, values in enumerate(candidates):
        engine.values.flat[:] = values
        loss = engine.run(backprop.MEASURE, order, 0)[0] if others else 0.0
        # The last state has annealed, so it wins unless another is clearly better.
        losses.append(loss * (1.05 if place else 1) if math.isfinite(loss) and np.isfinite(values).all() else math.inf)
    chosen = int(np.argmin(losses))
    engine.values.flat[:] = candidates[chosen]
    if chosen == 2:
        state.numbers["diverged"] = 1


def ambp(engine: Engine, state: State, epochs: int, scales: Array, until_correct: bool) -> Loop:
    """Adaptive momentum backpropagation (reconstructed), on Vogl's rule.

    A step downhill raises the rate by 5% and lets the momentum grow towards 0.99. A step uphill
    lowers the rate by 30% and clears the momentum, and is undone if the loss rose by over 5%.
    """
    values, numbers = engine.values.flat, state.numbers
    loss, wrong, gradient = engine.gradient()
    velocity = np.zeros_like(values)
    _attach(state, values=values, gradient=gradient, velocity=velocity, best=values.copy())
    if not state.epoch:
        numbers.update(loss=loss, wrong=wrong, rate=1.0, streak=0)
        _keep_best(state, engine, wrong if until_correct else loss)
    while state.epoch < epochs and state.clock() < 1 and not (until_correct and numbers["best"] == 0):
        before = values.copy()
        velocity *= min(0.99, numbers["streak"] / (numbers["streak"] + 3))
        velocity -= numbers["rate"] * scales[:, None] * gradient
        values += velocity
        loss, wrong, fresh = engine.gradient()
        downhill = loss <= numbers["loss"]
        numbers["rate"] = min(numbers["rate"] * (1.05 if downhill else 0.7), 1e6)
        numbers["streak"] = numbers["streak"] + 1 if downhill else 0
        if loss <= 1.05 * numbers["loss"] and np.isfinite(fresh).all():
            gradient[:] = fresh
            numbers.update(loss=loss, wrong=wrong)
            _keep_best(state, engine, wrong if until_correct else loss)
        else:
            values[:] = before
        state.record(loss=numbers["loss"], error=_error(engine, numbers["loss"], numbers["wrong"]))
        yield True
    _settle(engine, state, [])
