"""Measuring a model on labelled rows, block by block."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import DataError, GateError, count, listing, quote
from cbptool.features.encoders.base import Surprises
from cbptool.model.artifact import Document
from cbptool.model.model import Model
from cbptool.options.using import EvalOptions
from cbptool.progress import warn
from cbptool.stages.preparing import fingerprint, hash_of
from cbptool.system import limits
from cbptool.tables import labels
from cbptool.tables.dataset import Dataset

_THRESHOLDS = np.array([0.0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99])
_LEAST = 1e-15  # The probability that a wrong answer of full confidence is charged for.


def wilson(right: int, rows: int) -> list[float]:
    """The 95% score interval of a proportion."""
    z = 1.959964
    middle, half = right + z * z / 2, z * math.sqrt(right * (rows - right) / rows + z * z / 4)
    return [max(0.0, (middle - half) / (rows + z * z)), min(1.0, (middle + half) / (rows + z * z))]


def log_loss(own: Array) -> float:
    """Summed over rows, from the probability of each one's true class."""
    return -float(np.log(np.maximum(own, _LEAST)).sum())


def metrics(classes: Sequence[str], confusion: Array) -> Document:
    """The figures that follow from a confusion matrix, whose rows are the true classes."""
    sizes, calls, hits = confusion.sum(1).tolist(), confusion.sum(0).tolist(), np.diag(confusion).tolist()
    per_class = {
        name: {"rows": size, "recall": hit / size if size else None, "precision": hit / called if called else None}
        for name, size, called, hit in zip(classes, sizes, calls, hits, strict=True)
    }
    return {
        "rows": sum(sizes),
        "errors": sum(sizes) - sum(hits),
        "accuracy": sum(hits) / sum(sizes),
        "accuracy_interval": wilson(sum(hits), sum(sizes)),
        "balanced_accuracy": float(np.mean([hit / size for hit, size in zip(hits, sizes, strict=True) if size])),
        "classes": list(classes),
        "confusion": confusion.tolist(),
        "per_class": per_class,
    }


def labelled_rows(data: Dataset, model: Model, classes: list[str]) -> tuple[Dataset, Array, int]:
    """The rows to judge by, their class numbers, and how many had no label. New labels join `classes`."""
    model.schema.locate(data.table)
    text = labels.require(data.table, model.schema, data.options)
    codes, unknown = labels.numbered(text, classes)
    chosen = labels.chosen(text, data.options)
    classes += unknown
    limits.check_count(
        data.table.source, len(classes), limits.CLASSES, "classes", "check that --label names the class column"
    )
    keep = chosen & (codes != labels.EMPTY)
    return data if keep.all() else data.take(np.flatnonzero(keep)), codes[keep], int((chosen & ~keep).sum())


@dataclass
class _Tally:
    model: Model
    classes: list[str]
    pairs: Counter[tuple[int, int]] = field(default_factory=Counter)
    by_confidence: Array = field(default_factory=lambda: np.zeros((len(_THRESHOLDS), 2), np.int64))
    surprises: Surprises = field(default_factory=Surprises)
    loss: float = 0.0
    squares: float = 0.0
    hashed: int = 0
    unlabelled: int = 0

    def add(self, block: Dataset) -> None:
        block, truth, unlabelled = labelled_rows(block, self.model, self.classes)
        said, probabilities, squares, inputs = self.model.answer(
            block, True, self.model.distances if self.model.kind == "codebook" else None
        )
        assert probabilities is not None
        rows, known = np.arange(len(truth)), truth < len(self.model.classes)
        own = np.where(known, probabilities[rows, truth * known], 0)
        keys, times = np.unique(truth.astype(np.int64) * limits.CLASSES + said, return_counts=True)
        self.pairs.update(
            {divmod(key, limits.CLASSES): n for key, n in zip(keys.tolist(), times.tolist(), strict=True)}
        )
        bands = np.searchsorted(_THRESHOLDS, probabilities[rows, said], "right") - 1
        self.by_confidence += np.bincount(2 * bands + (said == truth), minlength=self.by_confidence.size).reshape(-1, 2)
        self.loss += log_loss(own)
        self.squares += 0.0 if squares is None else float(squares.sum(dtype=np.float64))
        self.hashed += hash_of(self.model.flow(block)[0])
        self.unlabelled += unlabelled
        inputs.tally(self.surprises)

    def rejection(self) -> list[Document]:
        kept = self.by_confidence[::-1].cumsum(0)[::-1].tolist()
        return [
            {
                "threshold": threshold,
                "rejected": 1 - (wrong + right) / sum(kept[0]),
                "accuracy": right / (wrong + right) if wrong + right else None,
            }
            for threshold, (wrong, right) in zip(_THRESHOLDS.tolist(), kept, strict=True)
        ]

    def result(self) -> Document:
        seen = {truth for truth, _ in self.pairs}
        shown = [place for place in range(len(self.classes)) if place < len(self.model.classes) or place in seen]
        confusion = np.zeros((len(self.classes), len(self.classes)), np.int64)
        confusion[tuple(np.transpose(list(self.pairs)))] = list(self.pairs.values())
        result = metrics([self.classes[place] for place in shown], confusion[np.ix_(shown, shown)])
        result |= {"log_loss": self.loss / result["rows"], "rejection": self.rejection()}
        result["training_data"] = any(
            stage["data"].get("fingerprint") == fingerprint(self.hashed) for stage in self.model.stages
        )
        if self.model.kind == "codebook":
            result["distortion"] = self.squares / result["rows"]
        return result


def _distortion(blocks: Iterable[Dataset], model: Model) -> Document:
    """All that can be said of a codebook without classes."""
    rows, total = 0, 0.0
    for block in blocks:
        if model.schema.labelled and not block.options.no_label:
            model.require_classes()
        rows += len(block)
        total += float(np.asarray(model.answer(block, measure=model.distances).measured).sum(dtype=np.float64))
    return {"rows": rows, "distortion": total / max(1, rows)}


def evaluate(blocks: Iterable[Dataset], model: Model) -> Document:
    if not model.calibrated:
        return _distortion(blocks, model)
    tally = _Tally(model, list(model.classes))
    for block in blocks:
        tally.add(block)
    labels.check_wanted(block.options, tally.classes, block.table.source)
    if not tally.pairs:
        raise DataError(f"{block.table.source} has no rows with a label to measure by")
    result = tally.result()
    tally.surprises.report()
    if tally.unlabelled:
        warn(f"Skipped {count(tally.unlabelled, 'row')} with an empty label.")
    if unknown := result["classes"][len(model.classes) :]:
        rows = sum(result["per_class"][name]["rows"] for name in unknown)
        warn(f"The model never saw the label {listing(unknown)}; that makes {count(rows, 'error')}.")
    if result["training_data"]:
        warn("This is the data that the model was trained on, so these figures flatter it.")
    return result


def check_gates(result: Document, options: EvalOptions) -> None:
    if "accuracy" not in result and (options.min_accuracy is not None or options.min_recall is not None):
        raise GateError("a codebook without classes has no accuracy; pass it through cbptool calibrate first")
    if options.min_accuracy is not None and result["accuracy"] < options.min_accuracy:
        raise GateError(f"the accuracy of {result['accuracy']:.4g} is below --min-accuracy {options.min_accuracy:g}")
    if options.min_recall is not None:
        recalls = {name: figures["recall"] for name, figures in result["per_class"].items()}
        worst = min((name for name in recalls if recalls[name] is not None), key=recalls.__getitem__)
        if recalls[worst] < options.min_recall:
            raise GateError(
                f"the recall of {recalls[worst]:.4g} for class {quote(worst)} is below --min-recall"
                f" {options.min_recall:g}"
            )
        if absent := [name for name, recall in recalls.items() if recall is None]:
            warn(f"--min-recall could not check the class {listing(absent)}, which has no rows here.")
