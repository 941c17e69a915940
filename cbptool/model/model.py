"""A model: the preprocessing, a predictor, its target and how it was made."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.drift.profile import Profile
from cbptool.effects.background import Background
from cbptool.effects.explainer import Effects, Explainer
from cbptool.errors import ModelError
from cbptool.features.encoders.base import Inputs, Surprises
from cbptool.features.preprocessing import Flow, Preprocessing
from cbptool.kernels.search.nearest import Prototypes, nearest
from cbptool.learning.intervals import Intervals
from cbptool.learning.predictor import Predictor
from cbptool.learning.target import Classes, Number, Target
from cbptool.model import artifact, history, parts, shapes, stored
from cbptool.model.artifact import Document
from cbptool.model.familiarity import Familiarity
from cbptool.model.later import LaterField
from cbptool.model.migrations import migrated
from cbptool.model.stored import Stored
from cbptool.options.base import Options
from cbptool.options.reading import ReadOptions
from cbptool.system import files
from cbptool.system.files import PathLike
from cbptool.tables.dataset import Dataset
from cbptool.tables.schema import Request, Schema
from cbptool.tables.table import Text

_FEW_CELLS = 1 << 14


class Answers(NamedTuple):
    """What a model makes of some rows."""

    predictions: Array  # (rows,): class numbers, a number's values, or without a target the nearest prototypes
    probabilities: Array | None  # (rows, classes)
    measured: Array | None  # (rows, ...): what the caller asked to have measured on the features
    inputs: Inputs

    def warned(self) -> "Answers":
        """After a warning for new gaps and unseen categories."""
        self.inputs.tally(Surprises()).report()
        return self


@dataclass(frozen=True, eq=False)
class Model:
    preprocessing: Preprocessing
    classifier: Predictor
    target: Target | None = None
    stages: Sequence[Document] = ()  # The history. No prediction depends on it.
    familiarity: LaterField[Familiarity] = LaterField()
    intervals: Intervals | None = None
    background: LaterField[Background] = LaterField()  # What effects are measured against. A version 1 model has none.
    relevance: LaterField[Mapping[str, float]] = LaterField()  # Each input column's share of the effects.
    profile: LaterField[Profile] = LaterField()
    rules: Document | None = None  # Those of an unrotated FSM network.
    format_version: int = artifact.VERSION  # Of the file that it was read from.

    @property
    def kind(self) -> str:
        return self.classifier.kind

    @property
    def schema(self) -> Schema:
        return self.preprocessing.schema

    @property
    def classes(self) -> Sequence[str]:
        return self.target.names if self.target else ()

    @property
    def report(self) -> Document:
        """What the last stage reported."""
        return dict(self.stages[-1]["report"])

    @property
    def calibrated(self) -> bool:
        return self.classifier.calibrated

    def __repr__(self) -> str:
        predicts = "a number" if isinstance(self.target, Number) else f"{len(self.classes)} classes"
        return f"<cbptool {self.kind} model: {len(self.classifier)} units, {predicts}>"

    def require_target(self) -> Target:
        if not self.calibrated or self.target is None:
            raise ModelError("this codebook has no classes yet; pass it through cbptool calibrate first")
        return self.target

    def require_classes(self, job: str = "this") -> Classes:
        target = self.require_target()
        if not isinstance(target, Classes):
            raise ModelError(f"{job} needs classes, and the model predicts a number")
        return target

    def request(self, options: ReadOptions) -> Request:
        """What a reader should know of this model."""
        levels = self.preprocessing.encoding.levels.values()
        return Request(options, self.schema, [*self.classes, *(level for own in levels for level in own)])

    def changed(self, **changes: Any) -> "Model":
        """Like `replace`, which would work out the parts that are left for later."""
        return Model(**{field.name: vars(self)[field.name] for field in fields(self)} | changes)

    @property
    def has_effects(self) -> bool:
        return vars(self)["background"] is not None

    def with_classifier(self, classifier: Predictor, preprocessing: Preprocessing | None = None) -> "Model":
        """With another predictor, and so without what was worked out from the last one."""
        preprocessing = preprocessing or self.preprocessing
        outdated = dict.fromkeys(("intervals", "background", "relevance", "rules"))
        return self.changed(preprocessing=preprocessing, classifier=classifier, **outdated)

    def after(self, command: str, options: Options, report: Document, data: Document) -> "Model":
        """This model, with one more stage in its history."""
        stages = (*self.stages, history.stage(command, options, report, data))
        return self.changed(stages=stages, format_version=artifact.VERSION)

    def renamed(self, classes: Array) -> "Model":
        """This model with other names for its classes, in the same order."""
        text, rules = Text.of_values(classes), self.rules
        target = replace(self.require_classes(), names=text.cells(), label_type=text.kind)
        if rules is not None:
            names = dict(zip(self.classes, target.names, strict=True))
            rules = rules | {"rules": [rule | {"class": names[rule["class"]]} for rule in rules["rules"]]}
        return self.changed(target=target, rules=rules)

    def flow(self, data: Dataset) -> tuple[Flow, Inputs]:
        self.schema.check_roles(data.options)
        return self.preprocessing.flow(data.table, data.options.missing)

    @cached_property
    def centres(self) -> Prototypes:
        return Prototypes.of(self.classifier.describe().centres)

    def distances(self, x: Array) -> Array:
        """The squared distance from each row of features to the nearest unit, in the data's own scale."""
        return nearest(x, self.centres)[1].astype(np.float64) * self.preprocessing.magnitude**2

    def answer_features(self, x: Array, proba: bool = False) -> tuple[Array, Array | None]:
        """The predictions for rows of features and, if asked, their probabilities."""
        if self.target is None or not self.calibrated:
            return self.classifier.decide(x), None
        return self.target.answer(self.classifier, x, proba)

    def answer(self, data: Dataset, proba: bool = False, measure: Callable[[Array], Array] | None = None) -> Answers:
        """Predict a block at a time, while its features are still in the cache."""
        flow, inputs = self.flow(data)
        blocks = flow.map(lambda _, x: (*self.answer_features(x, proba), measure(x) if measure else None))
        predictions, probabilities, measured = (_joined(own) for own in zip(*blocks, strict=True))
        return Answers(predictions, probabilities, measured, inputs)

    @cached_property
    def explainer(self) -> Explainer:
        if self.background is None:
            raise ModelError("a model of format version 1 has no effects; train it again to get reasons")
        return Explainer(self.preprocessing, self.classifier, self.target, self.background)

    def effects(self, X: Any) -> Effects:
        """Each row's score as a base and an effect for each input column."""
        explainer, flow = self.explainer, replace(self.flow(_as_data(X))[0], steps=())
        return Effects(*map(_joined, zip(*flow.map(lambda _, encoded: explainer.of(encoded)), strict=True)))

    def _few_rows(self, X: Any) -> Array | None:
        """One row as a dict, or a small and clean matrix, encoded without a table, which costs more than the work."""
        encoding = self.preprocessing.encoding
        if type(X) is dict:
            return encoding.row(X)
        is_matrix = type(X) is np.ndarray and X.dtype.kind == "f" and X.shape[1:] == (encoding.width,)
        if not is_matrix or X.size > _FEW_CELLS or not encoding.is_plain:
            return None
        x = np.array(X, np.float64, order="C")
        return x if math.isfinite(np.vdot(x, x)) else None

    def _answer_any(self, X: Any, proba: bool) -> tuple[Array, Array | None]:
        encoded = self._few_rows(X)
        if encoded is not None:
            return self.answer_features(self.preprocessing.scaled(encoded), proba)
        return self.answer(_as_data(X), proba).warned()[:2]

    @cached_property
    def _labels(self) -> Array | None:
        return self.target.labels() if self.calibrated and isinstance(self.target, Classes) else None

    def decide(self, X: Any) -> Array:
        """Each row's place in `classes`."""
        return self._answer_any(X, False)[0]

    def predict(self, X: Any) -> Array:
        """The class or the number for each row of an array, a data frame or a Dataset; a dict is one row.

        A codebook that is not calibrated gives the number of the nearest prototype, from 0.
        """
        predictions = self._answer_any(X, False)[0]
        return predictions if self._labels is None else self._labels.take(predictions)

    def predict_proba(self, X: Any) -> Array:
        """(rows, classes), in the order of `classes`."""
        self.require_classes("a probability")
        return np.asarray(self._answer_any(X, True)[1])

    def transform(self, X: Any) -> Array:
        """The features that the predictor sees, (rows, features)."""
        return self.flow(_as_data(X))[0].whole()

    def stored(self) -> Stored:
        """The artifact's document and arrays."""
        arrays: dict[str, Array] = {}
        preprocessing = self.preprocessing
        document = {
            "schema": self.schema.stored(),
            "encoders": preprocessing.encoding.stored(),
            "steps": [parts.store(step, f"step{place}", arrays) for place, step in enumerate(preprocessing.steps)],
            "magnitude": preprocessing.magnitude,
            **{name: parts.store(getattr(self, name), name, arrays) for name in _PARTS},
            "relevance": None if self.relevance is None else dict(self.relevance),
            "rules": self.rules,
            "stages": list(self.stages),
        }
        return Stored(document, arrays, self.format_version)

    def info(self) -> Document:
        """What `cbptool info --json` prints."""
        return self.stored().summary()

    def to_bytes(self) -> bytes:
        return artifact.encode(*self.stored()[:2])

    def save(self, path: PathLike) -> None:
        """Write the artifact. A file that is there stays whole until the new one is."""
        files.write(path, self.to_bytes())

    @classmethod
    def restored(cls, stored: Stored) -> "Model":
        document = stored.document
        steps = [parts.restore(step, stored.arrays_of(f"step{place}")) for place, step in enumerate(document["steps"])]
        return cls(
            Preprocessing(stored.encoding(), steps, document["magnitude"]),
            **{name: parts.restore(document.get(name), stored.arrays_of(name)) for name in _PARTS},
            **{name: document[name] for name in ("stages", "relevance", "rules")},
            format_version=stored.version,
        )

    @classmethod
    def from_parts(cls, document: Document, arrays: Mapping[str, Array], version: int = 1) -> "Model":
        """What a pickle calls. One of version 1 names no version."""
        return cls.restored(Stored(migrated(document, version), arrays, version))

    def __reduce__(self) -> tuple[Any, ...]:
        return Model.from_parts, (*self.stored()[:2], artifact.VERSION)


_PARTS = ("classifier", "target", *shapes.parts.SHAPES)


def load(path: PathLike) -> Model:
    """Read and check a model of any kind."""
    return Model.restored(stored.read(path))


def _as_data(X: Any) -> Dataset:
    return X if isinstance(X, Dataset) else Dataset.from_arrays(X)


def _joined(blocks: Sequence[Any]) -> Any:
    return blocks[0] if len(blocks) == 1 or blocks[0] is None else np.concatenate(blocks)
