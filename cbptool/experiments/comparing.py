"""Two models on the same rows."""

from typing import NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import DataError, ModelError
from cbptool.metrics import significance
from cbptool.metrics.classes import ClassTally, log_losses
from cbptool.model.artifact import Document
from cbptool.model.model import Model
from cbptool.stages.using.evaluate import Measurement
from cbptool.stages.using.requests import in_blocks
from cbptool.tables.dataset import Dataset


class _Outcome(NamedTuple):
    """One model's figures, and its answers row by row."""

    measurement: Measurement
    figures: Document
    truth: Array
    said: Array


def _outcome(data: Dataset, model: Model) -> _Outcome:
    measurement = Measurement(model, data)
    blocks = [(truth, answers.predictions) for truth, answers in map(measurement.add, in_blocks(data, model))]
    truth, said = (np.concatenate(parts) for parts in zip(*blocks, strict=True))
    return _Outcome(measurement, measurement.figures(), truth, said)


def _losses_and_influences(data: Dataset, measurement: Measurement) -> tuple[Array, Array]:
    """Of each row. Its influence on the AUC needs the finished tally, so the probabilities are worked out again."""
    model, tally, losses, influences = measurement.model, measurement.tally, [], []
    assert isinstance(tally, ClassTally)
    for block, truth, _ in map(measurement.rows_of, in_blocks(data, model)):
        probabilities = np.asarray(model.answer(block, proba=True).probabilities)
        losses.append(log_losses(truth, probabilities))
        influences.append(tally.influences(truth, probabilities))
    return np.concatenate(losses), np.concatenate(influences)


def _class_tests(data: Dataset, one: _Outcome, two: _Outcome) -> Document:
    right = 2 * (one.said == one.truth) + (two.said == two.truth)
    neither, only_second, only_first, both = np.bincount(right, minlength=4).tolist()
    losses, influences = zip(*(_losses_and_influences(data, own.measurement) for own in (one, two)), strict=True)
    aucs = one.figures["auc"], two.figures["auc"]
    return {
        "p_value": significance.mcnemar(only_first, only_second),
        "counts": {"both": both, "only_first": only_first, "only_second": only_second, "neither": neither},
        "log_loss_p_value": significance.paired(*losses),
        "auc_p_value": None if None in aucs else significance.delong(aucs[0] - aucs[1], *influences),
    }


def _number_tests(one: _Outcome, two: _Outcome) -> Document:
    unit = max(one.figures["rmse"], two.figures["rmse"]) or 1  # So that no square overflows.
    return {"p_value": significance.paired(*(np.square((own.said - own.truth) / unit) for own in (one, two)))}


def compare(data: Dataset, first: Model, second: Model) -> Document:
    if first.require_target().kind != second.require_target().kind:
        raise ModelError("one model predicts classes and the other a number, so they cannot be compared")
    names = [model.schema.name_of("label") for model in (first, second)]
    if None not in names and len({str(name).casefold() for name in names}) > 1 and data.options.label is None:
        raise DataError(f"the models predict different columns, {names[0]!r} and {names[1]!r}; pass --label")
    one, two = _outcome(data, first), _outcome(data, second)
    if len(one.truth) != len(two.truth):
        raise DataError(f"{data.table.source}: the models take different words for a gap in the label; pass --missing")
    measures = ("accuracy", "log_loss", "auc") if first.classes else ("rmse", "mae", "r2")
    figures = {"rows": len(one.truth)} | {key: [one.figures[key], two.figures[key]] for key in measures}
    return figures | (_class_tests(data, one, two) if first.classes else _number_tests(one, two))
