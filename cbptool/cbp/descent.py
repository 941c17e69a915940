"""Adam's passes over the rows, for several networks in step, in pieces between which a run can be saved."""

import math
from collections.abc import Callable, Generator, Sequence
from functools import partial

import numpy as np

from cbptool.arrays import Array
from cbptool.cbp.engine import Engine
from cbptool.kernels.simd import pool
from cbptool.kernels.training import adam, backprop
from cbptool.learning.loops import State

Schedule = Callable[[Array], Array]
"""From the epochs that lie behind each step, as a fraction, to its factor on the rates."""

_PIECE_COST = 10**10  # Multiply-adds between two looks at signals, the clock and the checkpoint.
_WARM_UP = 0.05
_DOUBTFUL = 0.01  # A row whose probability is this far from its target is visited in every epoch.


def cosine(progress: Array) -> Array:
    """A warm-up, and then a fall to zero."""
    return np.asarray(np.minimum(progress / _WARM_UP, (1 + np.cos(np.pi * np.minimum(progress, 1))) / 2))


class Descent:
    """One network's way down. All that it needs to go on is in the state, under its number.

    A row that the network is sure of adds almost no gradient, so its chance of a visit falls to `revisit`.
    """

    def __init__(self, engine: Engine, state: State, seed: int, revisit: float, number: int = 0) -> None:
        self.engine, self._seed, self._revisit = engine, (seed, number), revisit
        self.values, self.best = engine.values.flat, engine.values.flat.copy()
        self.chances = np.ones(len(engine.rows), np.float32)  # 0 for a row that is held out.
        self._steps, self.tally = np.zeros(1), np.zeros(3)  # The loss, the mistakes and the visits of this round.
        self._drawn: tuple[int, Array, int] = (-1, np.zeros(0), 0)
        state.attach(str(number), values=self.values, mean=engine.mean, square=engine.square, best=self.best)
        state.attach(str(number), residuals=engine.residuals, chances=self.chances, steps=self._steps, tally=self.tally)

    def _draw(self, epochs: range) -> tuple[Array, int]:
        """The rows of these epochs, each drawn by its chance, and a key for their noise.

        They have a generator of their own, so that a resumed run draws what an unbroken one does.
        """
        if self._drawn[0] != epochs.start:
            rng, chances = np.random.default_rng([*self._seed, epochs.start]), self.chances
            drawn = [rng.permutation(np.flatnonzero(rng.random(len(chances), np.float32) < chances)) for _ in epochs]
            self._drawn = epochs.start, np.concatenate(drawn), int(rng.integers(2**28))
            # A drawn row also stands for those like it that were not.
            share = len(self._drawn[1]) / len(epochs) / np.count_nonzero(chances)
            self.engine.reweigh(share / np.maximum(chances, self._revisit))
        return self._drawn[1:]

    def advance(self, epochs: range, piece: int, pieces: int, schedule: Schedule) -> None:
        (order, key), batch = self._draw(epochs), self.engine.batch
        steps = -(-len(order) // batch)
        first, last = piece * steps // pieces, (piece + 1) * steps // pieces
        run, rows = np.arange(first, last) + 1, order[first * batch : last * batch]
        factors = schedule(epochs.start + (run - 0.5) / max(steps, 1) * len(epochs))
        factors *= adam.correction(self._steps + run - first)
        self.tally += (*self.engine.run(backprop.ADAM, rows, key + first * 2**16, factors), len(rows))
        self._steps += len(run)

    def review(self, epochs: int) -> tuple[float, float]:
        """End a round of so many epochs. Returns its loss and its error, in which a skipped row counts as right."""
        (loss, wrong, visits), rows, learning = self.tally.tolist(), self.engine.rows, self.chances > 0
        self.chances[:] = learning * np.clip(self.engine.residuals * rows.weights / _DOUBTFUL, self._revisit, 1)
        self.tally[:] = 0
        return loss / max(visits, 1), self.engine.error(loss / max(visits, 1), wrong / epochs / learning.sum())


def descend(descents: Sequence[Descent], state: State, span: int, schedule: Schedule) -> Generator[bool, None, bool]:
    """The rest of a round of `span` epochs. Returns whether it came to its end, in time and without diverging."""
    engine, epochs = descents[0].engine, range(state.epoch, state.epoch + span)
    steps = span * math.ceil(len(engine.rows) / engine.batch)
    pieces = min(steps, math.ceil(len(descents) * steps * engine.step_cost() / _PIECE_COST))
    for piece in range(int(state.numbers.get("piece", 0)), pieces):
        if state.clock() >= 1:
            return False
        pool.each(partial(Descent.advance, epochs=epochs, piece=piece, pieces=pieces, schedule=schedule), descents)
        state.numbers["piece"] = (piece + 1) % pieces
        if not all(math.isfinite(descent.tally[0]) for descent in descents):
            state.numbers["diverged"] = 1
            return False
        if piece + 1 < pieces:
            yield False
    return True
