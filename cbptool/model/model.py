"""A model: the preprocessing, a classifier, its classes and how it was made."""

import importlib
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import ModelError
from cbptool.features.encoding import Encoder, Surprises
from cbptool.features.preprocessing import Flow, Preprocessing
from cbptool.kernels.search.nearest import Prototypes, nearest
from cbptool.learning.predictor import Classifier
from cbptool.model import artifact, stored
from cbptool.model.artifact import Document
from cbptool.model.familiarity import Familiarity
from cbptool.options.base import Options
from cbptool.options.reading import ReadOptions
from cbptool.stages.sample import Sample, check_roles
from cbptool.system import files
from cbptool.system.files import PathLike
from cbptool.tables.dataset import Dataset
from cbptool.tables.schema import Column, Request, Schema
from cbptool.tables.table import Text

# Imported by name, so that a model loads only the code of its own kind.
_PARTS = {
    "strokes": "features.steps.Strokes",
    "shift": "features.steps.Shift",
    "rank": "features.steps.Rank",
    "project": "features.steps.Project",
    "codebook": "vq.codebook.Codebook",
    "cbp": "cbp.network.Network",
    "fsm": "fsm.network.FsmNetwork",
    "familiarity": "model.familiarity.Familiarity",
}
_FEW_CELLS = 1 << 14


class Answers(NamedTuple):
    """What a model makes of some rows."""

    classes: Array  # (rows,) class numbers
    probabilities: Array | None  # (rows, classes)
    measured: Array | None  # (rows,): what the caller asked to have measured on the features
    encoder: Encoder


@dataclass(frozen=True, eq=False)
class Model:
    preprocessing: Preprocessing
    classifier: Classifier
    classes: Sequence[str] = ()
    label_type: str = "text"
    stages: Sequence[Document] = ()
    familiarity: Familiarity | None = None  # None until the model has classes.

    @property
    def kind(self) -> str:
        return self.classifier.kind

    @property
    def schema(self) -> Schema:
        return self.preprocessing.schema

    @property
    def report(self) -> Document:
        """What the last stage reported."""
        return dict(self.stages[-1]["report"])

    @property
    def calibrated(self) -> bool:
        return getattr(self.classifier, "shares", True) is not None

    def __repr__(self) -> str:
        return f"<cbptool {self.kind} model: {len(self.classifier)} units, {len(self.classes)} classes>"

    def require_classes(self) -> None:
        if not self.calibrated:
            raise ModelError("this codebook has no classes yet; pass it through cbptool calibrate first")

    def request(self, options: ReadOptions) -> Request:
        """What a reader should know of this model."""
        return Request(options, self.schema, self.classes)

    def after(self, command: str, options: Options, report: Document, sample: Sample) -> "Model":
        """This model, with one more stage in its history."""
        stage = {"command": command, "options": options.recorded(), "report": _json(report), "data": sample.origin}
        return replace(self, stages=(*self.stages, stage))

    def renamed(self, classes: Array) -> "Model":
        """This model with other names for its classes, in the same order."""
        text = Text.of_values(classes)
        return replace(self, classes=text.cells(), label_type=text.kind)

    def flow(self, data: Dataset) -> tuple[Flow, Encoder]:
        if data.options.given():
            check_roles(data, self.schema)
        encoder = Encoder(self.schema, data.table, tuple(data.options.missing))
        return Flow(encoder.block, len(data), encoder.width, self.preprocessing.steps), encoder

    @cached_property
    def centres(self) -> Prototypes:
        return Prototypes.of(self.classifier.describe().centres)

    def distances(self, x: Array) -> Array:
        """The squared distance from each row of features to the nearest unit, in the data's own scale."""
        return nearest(x, self.centres)[1].astype(np.float64) * self.preprocessing.unit**2

    def answer(self, data: Dataset, proba: bool = False, measure: Callable[[Array], Array] | None = None) -> Answers:
        """Classify a block at a time, while its features are still in the cache."""
        flow, encoder = self.flow(data)
        rows = len(data)
        classes = np.empty(rows, np.intp)
        probabilities = np.empty((rows, len(self.classes))) if proba else None
        measured = np.empty(rows) if measure else None

        def classify(s: slice, x: Array) -> None:
            if probabilities is None:
                classes[s] = self.classifier.decide(x)
            else:
                classes[s], probabilities[s] = self.classifier.classify(x)
            if measure and measured is not None:
                measured[s] = measure(x)

        flow.map(classify)
        return Answers(classes, probabilities, measured, encoder)

    @cached_property
    def _plain_width(self) -> int | None:
        plain = not self.schema.missing and all(column.role == "numeric" for column in self.schema.inputs)
        return len(self.schema.inputs) if plain else None

    def _few_features(self, X: Any) -> Array | None:
        """The features of a small, clean matrix, for which a table would cost more than the work."""
        if (
            type(X) is not np.ndarray
            or X.shape[1:] != (self._plain_width,)
            or X.size > _FEW_CELLS
            or X.dtype.kind != "f"
        ):
            return None
        x = np.array(X, np.float64, order="C")
        if not math.isfinite(np.vdot(x, x)):
            return None
        for step in self.preprocessing.steps:
            x = step.apply(x)
        return x

    def answer_aloud(self, X: Any, proba: bool = False) -> Answers:
        """As `answer`, with a warning for new gaps and unseen categories."""
        answers, surprises = self.answer(_as_data(X), proba), Surprises()
        answers.encoder.tally(surprises)
        surprises.report()
        return answers

    @cached_property
    def _labels(self) -> Array:
        """The classes in the type that they had in training."""
        if not self.calibrated:
            return np.arange(len(self.classifier))
        names = np.array(self.classes)
        if self.label_type == "bool":
            return np.asarray(names == "True")
        return names.astype(self.label_type) if self.label_type in ("int", "float") else names

    def decide(self, X: Any) -> Array:
        """Each row's place in `classes`."""
        x = self._few_features(X)
        return self.answer_aloud(X).classes if x is None else self.classifier.decide(x)

    def predict(self, X: Any) -> Array:
        """The class of each row of an array, a data frame or a Dataset.

        A codebook that is not calibrated gives the number of the nearest prototype, from 0.
        """
        return self._labels.take(self.decide(X))

    def predict_proba(self, X: Any) -> Array:
        """(rows, classes), in the order of `classes`."""
        self.require_classes()
        x = self._few_features(X)
        return np.asarray(
            self.answer_aloud(X, proba=True).probabilities if x is None else self.classifier.classify(x)[1]
        )

    def transform(self, X: Any) -> Array:
        """The features that the classifier sees, (rows, features)."""
        return self.flow(_as_data(X))[0].whole()

    def parts(self) -> tuple[Document, dict[str, Array]]:
        """The artifact's document and arrays."""
        arrays: dict[str, Array] = {}
        schema = {field.name: getattr(self.schema, field.name) for field in fields(Schema)}
        document = {
            "classes": list(self.classes),
            "label_type": self.label_type,
            "schema": schema | {"columns": [vars(column) for column in self.schema.columns]},
            "steps": [_store(step, f"step{place}", arrays) for place, step in enumerate(self.preprocessing.steps)],
            "unit": self.preprocessing.unit,
            "classifier": _store(self.classifier, "classifier", arrays),
            "familiarity": self.familiarity and _store(self.familiarity, "familiarity", arrays),
            "stages": list(self.stages),
        }
        return document, arrays

    def info(self) -> Document:
        """What `cbptool info --json` prints."""
        return stored.summary(*self.parts())

    def to_bytes(self) -> bytes:
        return artifact.encode(*self.parts())

    def save(self, path: PathLike) -> None:
        """Write the artifact. A file that is there stays whole until the new one is."""
        files.write(path, self.to_bytes())

    @classmethod
    def from_parts(cls, document: Document, arrays: Mapping[str, Array]) -> "Model":
        schema = Schema(**document["schema"] | {"columns": [Column(**c) for c in document["schema"]["columns"]]})
        steps = [_restore(step, f"step{place}", arrays) for place, step in enumerate(document["steps"])]
        classifier = _restore(document["classifier"], "classifier", arrays)
        familiarity = document["familiarity"] and _restore(document["familiarity"], "familiarity", arrays)
        classes, label_type, stages = (document[key] for key in ("classes", "label_type", "stages"))
        return cls(Preprocessing(schema, steps, document["unit"]), classifier, classes, label_type, stages, familiarity)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model.from_parts, self.parts()


def load(path: PathLike) -> Model:
    """Read and check a model of any kind."""
    return Model.from_parts(*stored.read(path))


def _as_data(X: Any) -> Dataset:
    return X if isinstance(X, Dataset) else Dataset.from_arrays(X)


def _store(part: Any, prefix: str, arrays: dict[str, Array]) -> Document:
    values = {field.name: getattr(part, field.name) for field in fields(part)}
    arrays |= {f"{prefix}.{name}": _widened(value) for name, value in values.items() if isinstance(value, np.ndarray)}
    return {"kind": part.kind} | {name: value for name, value in values.items() if isinstance(value, str | int | float)}


def _widened(array: Array) -> Array:
    return np.array(array, np.int64 if array.dtype.kind in "iu" else np.float64, order="C")


def _restore(settings: Document, prefix: str, arrays: Mapping[str, Array]) -> Any:
    module, _, name = _PARTS[settings["kind"]].rpartition(".")
    members = {key: _widened(array) for key, array in stored.part_arrays(arrays, prefix).items()}
    values = {key: value for key, value in settings.items() if key != "kind"}
    return getattr(importlib.import_module(f"cbptool.{module}"), name)(**values, **members)


def _json(value: Any) -> Any:
    """A report in plain types. JSON has no infinity, so that becomes null."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_json(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
