"""Measuring a model on labelled rows, block by block."""

import difflib
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import DataError, count, listing, quote
from cbptool.features.encoders.base import Surprises
from cbptool.learning.target import Number
from cbptool.metrics.classes import ClassTally
from cbptool.metrics.tally import tally_for
from cbptool.model.artifact import Document
from cbptool.model.model import Answers, Model
from cbptool.options.using import EvalOptions
from cbptool.progress import note, warn
from cbptool.stages.preparing import fingerprint, hash_of
from cbptool.stages.using import gates
from cbptool.stages.using.check import Watch
from cbptool.stages.using.requests import chosen_rows, target_for
from cbptool.system import limits
from cbptool.tables import labels
from cbptool.tables.dataset import Dataset

_HARDLY_ANY = 0.05  # With a smaller share of known labels, the figures would only measure the mismatch.
_DOMINANT_SHARE, _DOMINANT_FROM = 0.9, 20  # One row with this share of the squared error, among so many, is named.


class LabelledRows(NamedTuple):
    data: Dataset  # The rows to judge by.
    truth: Array  # Their class numbers, or their values.
    unlabelled: int  # How many others had no label.


def labelled_rows(data: Dataset, model: Model, classes: list[str]) -> LabelledRows:
    """Every row that has a label, however odd. Labels that are new join `classes`."""
    model.schema.locate(data.table)
    if isinstance(model.target, Number):
        truth = labels.numbers(data.table, model.schema, data.options)
        keep = ~np.isnan(truth)
    else:
        data = chosen_rows(data, model)
        truth, unknown = labels.numbered(labels.require(data.table, model.schema, data.options), classes)
        classes += unknown
        limits.check_count(
            data.table.source, len(classes), limits.CLASSES, "classes", "check that --label names the class column"
        )
        keep = truth != labels.EMPTY
    return LabelledRows(data if keep.all() else data.take(np.flatnonzero(keep)), truth[keep], int((~keep).sum()))


def _letters(name: str) -> str:
    """A label without its case and punctuation. One with digits stays as it is, since -1 is not 1."""
    return "".join(filter(str.isalpha, name.casefold())) if not any(map(str.isdigit, name)) else name


def _check_labels(source: str, known: Sequence[str], rows: dict[str, int]) -> None:
    """Refuse labels that are not the model's: nearly all of them, or one that stands in for an absent class."""
    unknown = sorted(rows.keys() - set(known), key=lambda name: (-rows[name], name))
    absent = {_letters(name): name for name in known if not rows[name] and _letters(name)}
    respelled = [(name, absent[_letters(name)]) for name in unknown if _letters(name) in absent]
    if not respelled and sum(rows[name] for name in known) >= _HARDLY_ANY * sum(rows.values()):
        return
    near = ((name, match) for name in unknown[:20] for match in difflib.get_close_matches(name, known, 1))
    for name, match in chain(respelled, near):
        raise DataError(f"{source} has the label {quote(name)} where the model has {quote(match)}; spell them alike")
    raise DataError(
        f"{source} has the labels {listing(unknown)}, and the model knows {listing(known)};"
        " check that --label names the class column"
    )


class Measurement:
    """A tally of a model's answers, and what else is worth knowing about the rows."""

    def __init__(self, model: Model, first: Dataset) -> None:
        self.model, self.options, self.source = model, first.options, first.table.source
        self.tally = tally_for(target_for(model, first.options))
        self._classes = self.tally.classes if isinstance(self.tally, ClassTally) else []
        self._surprises, self._watch = Surprises(), Watch(model)
        self._squares, self._hashed, self._unlabelled = 0.0, 0, 0
        self._worst = 0.0, ""  # The largest error in a number, and its place.

    def rows_of(self, block: Dataset) -> LabelledRows:
        return labelled_rows(block, self.model, self._classes)

    def add(self, block: Dataset) -> tuple[Array, Answers]:
        """Gives the truth and the answers of the block's labelled rows."""
        model, (block, truth, unlabelled) = self.model, self.rows_of(block)
        answers = model.answer(block, True, model.distances if model.kind == "codebook" else None)
        self.tally.add(truth, answers.predictions, answers.probabilities)
        self._squares += 0.0 if answers.measured is None else float(answers.measured.sum(dtype=np.float64))
        self._hashed += hash_of(model.flow(block)[0])
        self._unlabelled += unlabelled
        answers.inputs.tally(self._surprises)
        self._watch.add(block)
        if not self._classes and len(truth):
            errors = np.abs(answers.predictions - truth)
            self._worst = max(self._worst, (float(errors.max()), block.table.place(int(errors.argmax()))))
        return truth, answers

    def _stages_that_saw(self) -> list[Document]:
        return [stage for stage in self.model.stages if stage["data"].get("fingerprint") == fingerprint(self._hashed)]

    @property
    def is_training_data(self) -> bool:
        return any("threshold" not in stage["report"] for stage in self._stages_that_saw())

    @property
    def record(self) -> Document:
        """What a model's history says of these rows."""
        recorded = self.options.recorded()
        given = {name: recorded[name] for name in self.options.non_default()}
        return {
            "file": self.source,
            "rows": self.tally.rows,
            "fingerprint": fingerprint(self._hashed),
            "options": given,
        }

    def figures(self) -> Document:
        """The tally's, once the labels are found fit to measure by. What was odd about the rows is reported."""
        labels.check_wanted(self.options, self._classes, self.source)
        if not self.tally.rows:
            raise DataError(f"{self.source} has no rows with a label to measure by")
        result, known = self.tally.result(), self.model.classes
        if unknown := result.get("classes", [])[len(known) :]:
            rows = {name: figures["rows"] for name, figures in result["per_class"].items()}
            _check_labels(self.source, known, rows)
            errors = count(sum(rows[name] for name in unknown), "error")
            warn(f"The model never saw the label {listing(unknown)}; that makes {errors}.")
        self._surprises.report()
        self._watch.report()
        if self._unlabelled:
            warn(f"Skipped {count(self._unlabelled, 'row')} with an empty label.")
        error, place = self._worst
        if error and self.tally.rows >= _DOMINANT_FROM:
            share = (error / result["rmse"]) ** 2 / self.tally.rows
            if share > _DOMINANT_SHARE:
                warn(f"One row makes {share:.0%} of the squared error; check the label at {place}.")
        return result

    def result(self) -> Document:
        """What `eval` gives."""
        result = self.figures() | {"training_data": self.is_training_data}
        if isinstance(self.tally, ClassTally):
            result |= {"rejection": self.tally.rejection(), "threshold": self.tally.target.threshold}
            if not self.tally.target.shares:
                note("The model does not hold its classes' shares in training, so the baseline has these rows' own.")
        if self.model.kind == "codebook":
            result["distortion"] = self._squares / result["rows"]
        if result["training_data"]:
            warn("This is the data that the model was trained on, so these figures flatter it.")
        elif result.get("threshold") is not None and self.model.stages[-1] in self._stages_that_saw():
            warn("The threshold was set on these rows; measure it on others.")
        return result


def measure(blocks: Iterable[Dataset], model: Model) -> Measurement:
    rest = iter(blocks)
    block = next(rest)
    measurement = Measurement(model, block)
    measurement.add(block)
    for block in rest:
        measurement.add(block)
    return measurement


def evaluate(blocks: Iterable[Dataset], model: Model, options: EvalOptions | None = None) -> Document:
    """With `options`, their gates are checked too."""
    if options:
        gates.check_fit(model, options)
    if not model.calibrated:
        from cbptool.stages.using.segments import segments

        return segments(blocks, model)
    result = measure(blocks, model).result()
    if options:
        gates.check(result, options)
    return result
