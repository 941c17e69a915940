"""A cross-validated search over the few settings that matter, which drops poor candidates early."""

import shlex
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import count
from cbptool.experiments.candidates import Changes, candidates
from cbptool.experiments.folds import Labelled
from cbptool.experiments.scoring import score
from cbptool.kernels.simd import pool
from cbptool.learning.rows import balanced_weights
from cbptool.learning.target import Number, Target
from cbptool.model.model import Model
from cbptool.options.stages import PrepareOptions, TrainOptions
from cbptool.progress import advance, hushed, note
from cbptool.stages import preparing
from cbptool.stages.training import train as stage
from cbptool.stages.training.recipe import is_dense
from cbptool.tables.dataset import Dataset

_RIVALS = (8, 3, 2, 1, 1)  # The most candidates that meet each fold, beside the defaults.
_WINNING, _HOPELESS = 1.5, -1.0  # Leads over the defaults, in standard errors.
_SHARE_OF_TIME = 0.6  # Of --max-seconds. The rest is for training the winner on all rows.


@dataclass
class _Candidate:
    """Changes to the defaults, and for each fold its held-out rows' results."""

    changes: Changes
    right: list[Array] = field(default_factory=list)  # Empty for a number.
    briers: list[Array] = field(default_factory=list)  # For a number, squared errors in standard units.

    def gain(self, defaults: "_Candidate", errors: float = 0.0) -> float:
        """Its lead over the defaults on the same rows, less so many standard errors.

        Accuracy is the aim, but Brier's score tells candidates apart with fewer rows.
        """
        gains = np.concatenate(defaults.briers[: len(self.briers)]) - np.concatenate(self.briers)
        return float(gains.mean() - errors * gains.std() / len(gains) ** 0.5)

    def record(self, target: Target) -> dict[str, Any]:
        brier, record = float(np.concatenate(self.briers).mean()), {"options": self.changes, "folds": len(self.briers)}
        if isinstance(target, Number):
            return record | {"rmse": target.deviation * brier**0.5}
        return record | {"accuracy": float(np.concatenate(self.right).mean()), "brier": brier}


def _try(candidate: _Candidate, train: Labelled, held: Labelled, options: TrainOptions) -> None:
    model = stage.train(train.data, None, options.changed(**candidate.changes))
    scores, weights = score(model, held), preparing.usable(held.data, model.schema, supervised=True).weights
    weights = balanced_weights(held.truth, weights) if options.balance else weights
    if model.classes:
        candidate.right.append(weights * (scores.said == held.truth))
    candidate.briers.append(weights * scores.brier)


def _rounds(rows: Labelled, options: TrainOptions) -> Iterator[tuple[Labelled, Labelled]]:
    """The rows to train on and those to judge by. A fold that leaves only one class to train on says nothing."""
    if valid := stage.validation_data(options, rows.data):
        yield rows, rows.like(valid)
        return
    folds = max(2, min(len(_RIVALS), rows.group_count()))
    for train, held in rows.folds(folds, np.random.default_rng(options.seed)):
        if rows.has_rivals(train):
            yield rows.take(train), rows.take(held)


def _search(rows: Labelled, options: TrainOptions, deadline: float | None) -> tuple[Changes, list[_Candidate]]:
    """The winner's options, and the candidates that ran.

    It is a race: after each fold, only the best few go on, and none that is clearly behind the defaults.
    """
    preprocessing, sample = preparing.fitted(rows.data, options.narrowed(PrepareOptions), supervised=True)
    defaults, *rivals = entered = [
        _Candidate(changes) for changes in candidates(sample, is_dense(sample, preprocessing), options)
    ]
    plain = options.changed(tune=None, valid=None, checkpoint=None, max_error=None, min_reliability=None)
    rounds = 1 if options.valid is not None else len(_RIVALS)
    for number, (train, held) in enumerate(_rounds(rows, options)):
        racing = [*rivals[: _RIVALS[number]], defaults]
        if deadline is not None:  # Each fit gets its part of the time that is left.
            seconds = (deadline - time.monotonic()) / (len(racing) * (rounds - number))
            plain = plain.changed(max_seconds=max(1e-3, seconds))
        with hushed():
            pool.each(partial(_try, train=train, held=held, options=plain), racing)
        advance("tuning", number + 1, rounds)
        rivals = sorted((t for t in racing if t.gain(defaults, _HOPELESS) > 0), key=lambda t: -t.gain(defaults))
        if not rivals or (deadline is not None and time.monotonic() > deadline):
            break
    # The best of several is partly the luckiest, so it must win clearly.
    winners = (candidate.changes for candidate in rivals if candidate.briers and candidate.gain(defaults, _WINNING) > 0)
    return next(winners, {}), [candidate for candidate in entered if candidate.briers]


def fit(rows: Labelled, options: TrainOptions, began: float | None = None) -> Model:
    """Train on all these rows, after a search if the options ask for one."""
    if not options.tune or options.init == "auto":  # A mixed network searches on its own held-out rows.
        return stage.train(rows.data, None, options, began)
    began = began or time.monotonic()
    best, entered = _search(
        rows, options, None if options.max_seconds is None else began + _SHARE_OF_TIME * options.max_seconds
    )
    chosen = options.changed(tune=False, **best)
    command = shlex.join(TrainOptions.words(chosen.recorded() | {"valid": None}))
    records = [candidate.record(rows.target) for candidate in entered]
    for record in sorted(records, key=lambda record: (-record["folds"], record.get("brier", record.get("rmse")))):
        tried = shlex.join(TrainOptions.words(record["options"])) or "the defaults"
        figure = f"RMSE {record['rmse']:.5g}" if "rmse" in record else f"{record['accuracy']:6.1%}"
        note(f"  {figure} on {count(record['folds'], 'fold')}: {tried}")
    note(f"Tuned. These options give the same model: {command}")
    model = stage.train(rows.data, None, chosen, began)
    report = model.report | {"tuning": {"command": command, "chosen": best, "trials": records}}
    return model.changed(stages=(*model.stages[:-1], model.stages[-1] | {"report": report}))


def tune(data: Dataset, options: TrainOptions, began: float) -> Model:
    return fit(Labelled.of(data), options, began)
