"""Predictions as named columns, block by block."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import DataError, ModelError, UsageError, count
from cbptool.features.encoders.base import Surprises
from cbptool.learning.target import Classes, Number
from cbptool.model.model import Answers, Model
from cbptool.options.predicting import PredictOptions
from cbptool.options.reading import ReadOptions
from cbptool.progress import warn
from cbptool.stages.using import outliers
from cbptool.stages.using.check import Watch
from cbptool.stages.using.reasons import reasons
from cbptool.stages.using.requests import chosen_rows, target_for
from cbptool.tables import labels
from cbptool.tables.dataset import Dataset
from cbptool.tables.schema import Finder, Schema
from cbptool.tables.table import Text

Columns = dict[str, Text | Array]
STATUSES = ["ok", "ambiguous", "unfamiliar", "incomplete", "invalid"]
"""Of several reasons to doubt a row, the one that comes last counts."""


def ids_of(data: Dataset, schema: Schema) -> tuple[str, Text] | None:
    place = labels.place_of("id", data.table, schema, data.options)
    return None if place is None else (data.table.names[place], data.table.text(place))


def with_ids(columns: Columns, ids: tuple[str, Text] | None) -> Columns:
    """The id column goes first, under a name that no other column has."""
    return columns if ids is None else {ids[0] + "_id" * (ids[0] in columns): ids[1]} | columns


def as_arrays(columns: Columns) -> dict[str, Array]:
    return {
        name: np.array(column.levels, str)[column.codes] if isinstance(column, Text) else column
        for name, column in columns.items()
    }


def _as_asked(model: Model, options: PredictOptions, reading: ReadOptions) -> Model:
    """The model with the positive class and the threshold of these options. What it cannot give is refused."""
    needs_classes = options.proba or options.threshold is not None
    # A codebook made from labelled rows was most likely meant to be calibrated, so `target_for` refuses it.
    expects_labels = model.schema.labelled and not reading.no_label and not options.about_distances
    if model.calibrated or needs_classes or expects_labels:
        target = target_for(model, reading)
        if needs_classes and isinstance(target, Number):
            flag = "--proba" if options.proba else "--threshold"
            raise UsageError(f"{flag} needs classes, and the model predicts a number; --interval gives its range")
        if isinstance(target, Classes) and options.threshold is not None:
            if target.positive_index is None:
                raise UsageError(f"--threshold needs two classes, and the model has {len(target.names):,}")
            target = replace(target, threshold=options.threshold)
        model = model if target is model.target else model.changed(target=target)
    if options.interval is not None and not isinstance(model.require_target(), Number):
        raise UsageError("--interval is for a number, and the model predicts classes; --proba says how sure it is")
    if options.interval is not None and model.intervals is None:
        raise ModelError("--interval needs rows that training held out; train again without --epochs")
    return model


class Predicting:
    """Answers the blocks of one file, and at their end says what was odd about them."""

    def __init__(self, model: Model, options: PredictOptions, reading: ReadOptions) -> None:
        self._model, self._options = _as_asked(model, options, reading), options
        self._surprises, self._watch = Surprises(), Watch(model)
        self._invalid = 0

    def _answers(self, data: Dataset) -> Answers:
        model, options = self._model, self._options
        has_classes = model.calibrated and isinstance(model.target, Classes)
        proba = has_classes and (options.proba or options.reject is not None)
        return model.answer(data, proba, self._bounds if options.interval is not None else None)

    def _bounds(self, x: Array) -> Array:
        model, share = self._model, self._options.interval
        assert model.intervals and isinstance(model.target, Number) and share is not None
        return model.target.values(model.intervals.bounds(x, model.classifier.outputs_of(x)[:, 0], share))

    def _prediction(self, answers: Answers) -> Text | Array:
        model = self._model
        if not model.calibrated:
            return Text(answers.predictions, [str(unit) for unit in range(len(model.classifier))])
        return Text(answers.predictions, list(model.classes)) if model.classes else answers.predictions

    def _statuses(self, data: Dataset, answers: Answers, least: float) -> Text:
        codes = np.zeros(len(data), np.int32)
        if answers.probabilities is not None:
            own = answers.probabilities[np.arange(len(data)), answers.predictions]
            has_threshold = self._model.require_classes().threshold is not None
            codes[(answers.probabilities.max(1) if has_threshold else own) < least] = STATUSES.index("ambiguous")
        codes[outliers.strangeness(self._model, data).unfamiliar] = STATUSES.index("unfamiliar")
        codes[answers.inputs.incomplete] = STATUSES.index("incomplete")
        return Text(codes, STATUSES)

    def _results(self, data: Dataset) -> Columns:
        model, options, answers = self._model, self._options, self._answers(data)
        columns: Columns = {"prediction": self._prediction(answers)}
        if options.proba and answers.probabilities is not None:
            columns |= {f"p_{name}": own for name, own in zip(model.classes, answers.probabilities.T, strict=True)}
        if answers.measured is not None:
            columns["low"], columns["high"] = answers.measured.T
        if options.reject is not None:
            columns["status"] = self._statuses(data, answers, options.reject)
        if options.distance:
            columns["distance"] = outliers.distances(model, data)
        if options.reasons:
            columns |= reasons(model, data, options.reasons)
        answers.inputs.tally(self._surprises)
        self._watch.add(data)
        return columns

    def _with_inputs(self, data: Dataset, results: Columns) -> Columns:
        """The id and the kept columns come first."""
        table, ids, kept = data.table, ids_of(data, self._model.schema), Columns()
        finder = Finder(table.names)
        for name in finder.split(self._options.keep):
            place = finder.require(name, "--keep", table.source)
            if table.names[place] in results:
                raise UsageError(f"--keep {name}: a column of the result has that name too; rename the column")
            if not ids or table.names[place] != ids[0]:
                kept[table.names[place]] = table.text(place)
        return with_ids(kept | results, ids)

    def _invalid_row(self, row: Dataset, fault: str) -> Columns:
        warn(fault)
        self._invalid += 1
        blank: Columns = {
            name: Text(np.zeros(1, np.int32), [""]) if isinstance(column, Text) else np.full(1, np.nan)
            for name, column in self._results(row.take(slice(0, 0))).items()
        }
        return self._with_inputs(row, blank | {"status": Text(np.array([STATUSES.index("invalid")]), STATUSES)})

    def _lenient_columns(self, data: Dataset) -> Iterator[Columns]:
        """A block with a bad row is halved until that row is alone."""
        try:
            for fault in data.table.invalid.values():
                raise DataError(fault)
            yield self._with_inputs(data, self._results(data))
        except DataError as error:
            if isinstance(error, ModelError) or not len(data):
                raise
            if len(data) == 1:
                yield self._invalid_row(data, str(error))
                return
            for half in (slice(len(data) // 2), slice(len(data) // 2, None)):
                yield from self._lenient_columns(data.take(half))

    def columns(self, blocks: Iterable[Dataset], lenient: bool = False) -> Iterator[Columns]:
        """If `lenient`, a bad row gets the status "invalid", and `finish` raises the error."""
        for data in (chosen_rows(block, self._model) for block in blocks):
            yield from self._lenient_columns(data) if lenient else [self._with_inputs(data, self._results(data))]

    def finish(self) -> None:
        self._surprises.report()
        self._watch.report()
        if self._invalid:
            raise DataError(f"{count(self._invalid, 'row')} could not be read, and got the status invalid")
