"""Driving a training loop: progress, the validation curve, the deadline and checkpoints."""

import hashlib
import json
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cbptool import __version__
from cbptool.arrays import Array
from cbptool.errors import ModelError, UsageError
from cbptool.learning.loops import Loop, State
from cbptool.learning.rows import Rows
from cbptool.model import artifact
from cbptool.model.model import Model
from cbptool.options.stages import TrainOptions
from cbptool.progress import advance, note, warn
from cbptool.system import files

_SAVE_SECONDS = 2.0  # The least time between two checkpoints.
_SAVE_PAUSE = 20  # After a slow save, the next waits so many times as long as that one took.
_LOOP_SHARE = 0.85  # Of the time that is left. The rest is for measuring and saving the model.


@dataclass(frozen=True)
class Job:
    """What a call of `train` has, whatever it trains."""

    rows: Rows
    options: TrainOptions
    valid: Rows | None
    deadline: float | None  # On the clock of time.monotonic.

    def clock(self, share: float) -> Callable[[], float]:
        """How much is used, from now on, of this share of the time that is left."""
        if self.deadline is None:
            return lambda: 0.0
        began = time.monotonic()
        allowed = share * (self.deadline - began)
        return lambda: (time.monotonic() - began) / allowed if allowed > 0 else 1.0


class Checkpoint:
    """A loop's state in a file, tied to the rows, the options and the start that it came from."""

    def __init__(self, path: files.PathLike, job: Job, start: Model) -> None:
        self._path = Path(path)
        options = job.options.recorded() | {"max_seconds": None}
        digest = hashlib.sha256(json.dumps([__version__, options]).encode())
        # Early stopping keeps a loss for each validation row, so those rows must be the same too.
        data = [array for rows in (job.rows, job.valid) if rows is not None for array in (rows.x, rows.y, rows.weights)]
        for array in (*data, *start.stored().arrays.values()):
            digest.update(np.ascontiguousarray(array).data)
        self._identity, self._due = digest.hexdigest(), 0.0

    def load(self) -> State:
        try:
            with self._path.open("rb") as stream:
                document, arrays, _ = artifact.read(stream, str(self._path))
        except FileNotFoundError:
            return State()
        except ModelError:
            return self._set_aside("is damaged, or is no checkpoint")
        if "checkpoint" not in document:
            raise UsageError(f"--checkpoint {self._path} is a model, and would be lost; name another file")
        if document["checkpoint"] != self._identity:
            return self._set_aside("comes from other data or options")
        state = State(arrays, document["numbers"], document["curves"])
        note(f"Resuming from {self._path}, after epoch {state.epoch}.")
        return state

    def _set_aside(self, reason: str) -> State:
        names = (self._path.with_name(f"{self._path.name}.old{n or ''}") for n in range(10**6))
        aside = next(name for name in names if not name.exists())
        self._path.rename(aside)
        warn(f"The checkpoint {self._path} {reason}; it is set aside as {aside.name}, and training starts afresh.")
        return State()

    def save(self, state: State, only_if_due: bool = False) -> None:
        began = time.monotonic()
        if began >= self._due or not only_if_due:
            document = {"checkpoint": self._identity, "numbers": state.numbers, "curves": state.curves}
            files.write(self._path, artifact.encode(document, state.arrays))
            self._due = time.monotonic() + max(_SAVE_SECONDS, _SAVE_PAUSE * (time.monotonic() - began))


def drive(
    job: Job, start: Model, epochs: int, loop: Callable[[State], Loop], decide: Callable[[State, Array], Array]
) -> State:
    """Run a loop to its end. `decide` gives rows their classes, or numbers in standard units, by the state so far."""
    checkpoint = None if job.options.checkpoint is None else Checkpoint(job.options.checkpoint, job, start)
    state = checkpoint.load() if checkpoint else State()
    state.clock = job.clock(_LOOP_SHARE)
    whole = None
    try:
        for epoch_ended in loop(state):
            if epoch_ended and job.valid is not None:
                state.record(valid_error=job.valid.error(decide(state, job.valid.x)))
            advance("training", state.epoch, epochs)
            if checkpoint:
                # A signal may come in the middle of a step, when only this copy is whole.
                whole = state.copy()
                checkpoint.save(whole, only_if_due=True)
    except BaseException:
        if checkpoint and whole:
            with suppress(OSError):
                checkpoint.save(whole)
        raise
    if state.epoch < epochs and state.clock() >= 1:
        warn(f"--max-seconds ended training after {state.epoch:,} of {epochs:,} epochs.")
    return state
