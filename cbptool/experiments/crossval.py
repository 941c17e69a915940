"""Cross-validation of everything that `train` does, the preprocessing and any search included."""

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import DataError, UsageError
from cbptool.experiments.folds import Fold, Labelled
from cbptool.experiments.scoring import Scores, score
from cbptool.experiments.tuning import fit
from cbptool.kernels.simd import pool
from cbptool.model.artifact import Document
from cbptool.options.stages import TrainOptions
from cbptool.options.using import CvOptions
from cbptool.progress import advance, hushed
from cbptool.stages.using.evaluate import log_loss, metrics
from cbptool.stages.using.predict import Columns, ids_of, with_ids
from cbptool.tables.dataset import Dataset
from cbptool.tables.table import Text


def _predictions(rows: Labelled, folds: list[Fold], said: Array, per_repeat: int) -> Columns:
    """One line for each row and repeat, in the order of the rows."""
    held = np.concatenate([held for _, held in folds])
    repeat, fold = np.divmod(np.repeat(np.arange(len(folds)), [len(held) for _, held in folds]), per_repeat)
    order, table = np.lexsort((held, repeat)), rows.data.table
    columns: Columns = {
        "row": (table.first_row + table.positions[held[order]]),
        "repeat": repeat[order] + 1,
        "fold": fold[order] + 1,
        "label": Text(rows.truth[held[order]], rows.classes),
        "prediction": Text(said[order], rows.classes),
    }
    ids = ids_of(rows.data, rows.data.schema())
    return with_ids(columns, ids and (ids[0], ids[1].take(held[order])))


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

    def run(fold: Fold) -> Scores:
        with hushed():
            scores = score(fit(rows.take(fold[0]), training), rows.take(fold[1]))
        done.append(1)
        advance("folds", len(done), len(folds))
        return scores

    scores = pool.each(run, folds)
    accuracies = [float(np.mean(s.said == rows.truth[held])) for s, (_, held) in zip(scores, folds, strict=True)]
    truth, said = np.concatenate([rows.truth[held] for _, held in folds]), np.concatenate([s.said for s in scores])
    size = len(rows.classes)
    pooled = metrics(rows.classes, np.bincount(truth * size + said, minlength=size * size).reshape(size, size))
    return {key: pooled[key] for key in ("accuracy", "balanced_accuracy", "classes", "confusion", "per_class")} | {
        "accuracy_std": float(np.std(accuracies, ddof=1)),
        "log_loss": log_loss(np.concatenate([s.own for s in scores])) / len(truth),
        "rows": len(rows.truth),
        "folds": options.folds,
        "repeats": options.repeats,
        "fold_accuracy": accuracies,
        "predictions": _predictions(rows, folds, said, options.folds),
    }
