"""Cross-validation of everything that `train` does, the preprocessing and any search included."""

import statistics

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import DataError, UsageError
from cbptool.experiments.folds import Fold, Labelled
from cbptool.experiments.scoring import answers
from cbptool.experiments.tuning import fit
from cbptool.kernels.simd import pool
from cbptool.metrics.numbers import root_mean_square
from cbptool.metrics.tally import Tally, tally_for
from cbptool.model.artifact import Document
from cbptool.model.model import Model
from cbptool.options.stages import TrainOptions
from cbptool.options.using import CvOptions
from cbptool.progress import advance, hushed, warn
from cbptool.stages.using.predict import Columns, ids_of, with_ids
from cbptool.stages.using.requests import block_slices
from cbptool.tables.dataset import Dataset
from cbptool.tables.table import Text


def _predictions(rows: Labelled, folds: list[Fold], said: Array, per_repeat: int) -> Columns:
    """One line for each row and repeat, in the order of the rows."""
    held = np.concatenate([held for _, held in folds])
    repeat, fold = np.divmod(np.repeat(np.arange(len(folds)), [len(held) for _, held in folds]), per_repeat)
    order, table = np.lexsort((held, repeat)), rows.data.table
    truth, said = rows.truth[held[order]], said[order]
    columns: Columns = {
        "row": (table.first_row + table.positions[held[order]]),
        "repeat": repeat[order] + 1,
        "fold": fold[order] + 1,
        "label": Text(truth, rows.classes) if rows.classes else truth,
        "prediction": Text(said, rows.classes) if rows.classes else said,
    }
    ids = ids_of(rows.data, rows.data.schema())
    return with_ids(columns, ids and (ids[0], ids[1].take(held[order])))


def _tallied(model: Model, held: Labelled, tally: Tally) -> Array:
    """The predictions for these rows."""
    predictions = []
    for block in map(held.take, block_slices(len(held.truth), len(held.classes))):
        said, probabilities = answers(model, block)
        tally.add(block.truth, said, probabilities)
        predictions.append(said)
    return np.concatenate(predictions)


def cross_validate(data: Dataset, options: CvOptions) -> Document:
    if options.checkpoint is not None:
        raise UsageError("--checkpoint does not apply to cv; sweep resumes where it stopped")
    rows, rng = Labelled.of(data, options.group), np.random.default_rng(options.seed)
    folds = [fold for _ in range(options.repeats) for fold in rows.folds(options.folds, rng)]
    if len(rows.classes) > 1 and not all(rows.has_rivals(train) for train, _ in folds):
        raise DataError(
            f"{data.table.source}: a fold would be trained on only one class;"
            " each class needs two rows at least, and with --group two groups"
        )
    training, done = options.narrowed(TrainOptions), list[int]()

    def run(fold: Fold) -> Model:
        with hushed():
            model = fit(rows.take(fold[0]), training)
        done.append(1)
        advance("folds", len(done), len(folds))
        return model

    tally, models = tally_for(rows.target), pool.each(run, folds)
    said = [_tallied(model, rows.take(held), tally) for model, (_, held) in zip(models, folds, strict=True)]
    pairs = zip(said, (rows.truth[held] for _, held in folds), strict=True)
    # Repeats count each row several times, and folds share their training rows, so these two would mislead.
    pooled = {key: value for key, value in tally.result().items() if key not in ("errors", "accuracy_interval")}
    if rows.classes:
        accuracies = [float(np.mean(own == truth)) for own, truth in pairs]
        pooled |= {"accuracy_std": statistics.stdev(accuracies), "fold_accuracy": accuracies}
    else:
        if any(model.stages[-1]["data"]["rows"] < len(train) for model, (train, _) in zip(models, folds, strict=True)):
            farthest = rows.data.table.place(int(np.abs(rows.truth - np.median(rows.truth)).argmax()))
            warn(f"Some folds left out labels as slips, which count in these figures; the farthest is at {farthest}.")
        errors = [root_mean_square(own - truth) for own, truth in pairs]
        pooled |= {"rmse_std": statistics.stdev(errors), "fold_rmse": errors}
    return pooled | {
        "rows": len(rows.truth),
        "folds": options.folds,
        "repeats": options.repeats,
        "predictions": _predictions(rows, folds, np.concatenate(said), options.folds),
    }
