"""Predictions as named columns, block by block."""

from collections.abc import Iterable, Iterator

import numpy as np

from cbptool.arrays import Array
from cbptool.features.encoders.base import Surprises
from cbptool.model.model import Answers, Model
from cbptool.options.predicting import PredictOptions
from cbptool.tables import labels
from cbptool.tables.dataset import Dataset
from cbptool.tables.schema import Schema
from cbptool.tables.table import Text

Columns = dict[str, Text | Array]
STATUSES = ["ok", "ambiguous", "unfamiliar", "incomplete"]


def statuses(answers: Answers, threshold: float) -> Text:
    """Of several reasons to doubt a row, the one that comes last in STATUSES counts."""
    assert answers.probabilities is not None and answers.measured is not None
    codes = (answers.probabilities[np.arange(len(answers.predictions)), answers.predictions] < threshold).astype(
        np.int32
    )
    codes[(answers.measured > 0) | answers.inputs.unseen] = 2
    codes[answers.inputs.incomplete] = 3
    return Text(codes, STATUSES)


def ids_of(data: Dataset, schema: Schema) -> tuple[str, Text] | None:
    place = labels.place_of("id", data.table, schema, data.options)
    return None if place is None else (data.table.names[place], data.table.text(place))


def with_ids(columns: Columns, ids: tuple[str, Text] | None) -> Columns:
    """The id column goes first, under a name that no other column has."""
    return columns if ids is None else {ids[0] + "_id" * (ids[0] in columns): ids[1]} | columns


def _columns(data: Dataset, model: Model, options: PredictOptions, surprises: Surprises) -> Columns:
    if data.options.classes:
        data = data.take(
            np.flatnonzero(labels.chosen(labels.require(data.table, model.schema, data.options), data.options))
        )
    judging = options.reject is not None
    if options.proba or judging or (model.schema.labelled and not data.options.no_label):
        model.require_classes()
    unfamiliar = model.familiarity.is_unfamiliar if judging and model.familiarity else None
    answers = model.answer(data, options.proba or judging, unfamiliar)
    answers.inputs.tally(surprises)
    names = list(model.classes) if model.calibrated else [str(unit) for unit in range(len(model.classifier))]
    columns: Columns = {"prediction": Text(answers.predictions, names)}
    if options.proba and answers.probabilities is not None:
        columns |= {f"p_{name}": column for name, column in zip(names, answers.probabilities.T, strict=True)}
    if options.reject is not None:
        columns["status"] = statuses(answers, options.reject)
    return with_ids(columns, ids_of(data, model.schema))


def predict(blocks: Iterable[Dataset], model: Model, options: PredictOptions) -> Iterator[Columns]:
    surprises = Surprises()
    for block in blocks:
        yield _columns(block, model, options, surprises)
    surprises.report()


def as_arrays(columns: Columns) -> dict[str, Array]:
    return {name: np.array(column.cells()) if isinstance(column, Text) else column for name, column in columns.items()}
