"""The tally of a classifier's answers."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from cbptool.arrays import Array
from cbptool.learning.target import Classes
from cbptool.metrics.ranking import Curve, Ranking

_CONFIDENCES = np.array([0.0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99])
_PROBABILITY_FLOOR = 1e-15  # The probability that a wrong answer of full confidence is charged for.
_POINTS = 1 << 20  # Shared by the classes' sketches. The more classes, the more their errors average out.
_FEWEST_POINTS, _MOST_POINTS = 1 << 10, 1 << 16
_BATCH_CELLS = 1 << 22  # Probabilities wait until there are so many, as each batch costs a pass over every sketch.


def wilson(right: int, rows: int) -> list[float]:
    """The 95% score interval of a proportion."""
    z = 1.959964
    middle, half = right + z * z / 2, z * math.sqrt(right * (rows - right) / rows + z * z / 4)
    return [max(0.0, (middle - half) / (rows + z * z)), min(1.0, (middle + half) / (rows + z * z))]


def log_losses(truth: Array, probabilities: Array) -> Array:
    """Of each row. A class beyond the columns has probability 0."""
    known = truth < probabilities.shape[1]
    own = np.where(known, probabilities[np.arange(len(truth)), truth * known], 0)
    return np.asarray(-np.log(np.maximum(own, _PROBABILITY_FLOOR, dtype=np.float64)))


def _from_confusion(classes: Sequence[str], confusion: Array) -> dict[str, Any]:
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


class ClassTally:
    """Its size depends on the classes, and not on the rows."""

    def __init__(self, target: Classes) -> None:
        self.target, self.rows, self._loss = target, 0, 0.0
        self.classes = list(target.names)  # Whoever meets a label that the model lacks adds it here.
        self._confusion = np.zeros((target.outputs, target.outputs), np.int64)
        positive = target.positive_index
        ranked = range(target.outputs) if positive is None else [positive]
        size = min(_MOST_POINTS, max(_FEWEST_POINTS, _POINTS // len(ranked)))
        self._rankings = {place: Ranking(size) for place in ranked}
        self._confidence = Ranking(_MOST_POINTS)  # The probability of each answer, where it is right and wrong.
        self._by_confidence = np.zeros((len(_CONFIDENCES), 2), np.int64)
        self._batch: list[tuple[Array, Array, Array]] = []
        self._batch_cells = 0

    def add(self, truth: Array, said: Array, probabilities: Array | None) -> None:
        assert probabilities is not None
        if more := len(self.classes) - len(self._confusion):
            self._confusion = np.pad(self._confusion, (0, more))
        np.add.at(self._confusion, (truth, said), 1)
        self.rows += len(truth)
        self._loss += float(log_losses(truth, probabilities).sum())
        confidence = probabilities[np.arange(len(said)), said]
        bands = np.searchsorted(_CONFIDENCES, confidence, "right") - 1
        self._by_confidence += np.bincount(2 * bands + (said == truth), minlength=2 * len(_CONFIDENCES)).reshape(-1, 2)
        self._batch.append((truth, said, probabilities))
        self._batch_cells += len(truth) * (probabilities.shape[1] + 16)  # A row's other arrays count too.
        if self._batch_cells >= _BATCH_CELLS:
            self._rank_batch()

    def _rank_batch(self) -> None:
        if not self._batch:
            return
        truth, said, probabilities = (np.concatenate(parts) for parts in zip(*self._batch, strict=True))
        self._batch, self._batch_cells = [], 0
        for place, ranking in self._rankings.items():
            ranking.add(probabilities[:, place].copy(), truth == place)
        if self.target.positive_index is None:
            self._confidence.add(probabilities[np.arange(len(said)), said], said == truth)

    def rankings(self) -> dict[int, Ranking]:
        """That of the positive class of two, else of every class; but none for a class with no rows, or all."""
        self._rank_batch()
        return {place: ranking for place, ranking in self._rankings.items() if ranking.has_both}

    def positive_ranking(self) -> Ranking | None:
        positive = self.target.positive_index
        return None if positive is None else self.rankings().get(positive)

    def curve(self, points: int = 200) -> Curve | None:
        """For two classes: about so many thresholds from 0 to 1, half of them evenly spaced and half by the rows."""
        ranking = self.positive_ranking()
        if ranking is None:
            return None
        values, hits, false_alarms = ranking.curve()
        passed = self.rows - hits - false_alarms
        quantiles = values[np.searchsorted(passed, np.linspace(0, passed[-1], points // 2))]
        rounded = [float(f"{value:.3g}") for value in quantiles.tolist()]
        own = 0.5 if self.target.threshold is None else self.target.threshold
        return ranking.curve(np.union1d(np.arange(points // 2 + 1) / (points // 2), [*rounded, own]))

    def influences(self, truth: Array, probabilities: Array) -> Array:
        """Of rows that were tallied, on the AUC."""
        rankings = self.rankings()
        each = (ranking.influences(probabilities[:, place], truth == place) for place, ranking in rankings.items())
        return np.asarray(sum(each, np.zeros(len(truth))) / max(1, len(rankings)))

    def rejection(self) -> list[dict[str, Any]]:
        kept = self._by_confidence[::-1].cumsum(0)[::-1].tolist()
        return [
            {
                "threshold": threshold,
                "rejected": 1 - (wrong + right) / self.rows,
                "accuracy": right / (wrong + right) if wrong + right else None,
            }
            for threshold, (wrong, right) in zip(_CONFIDENCES.tolist(), kept, strict=True)
        ]

    def _baseline(self) -> dict[str, Any]:
        """Always giving the training shares; or, for a model that lacks them, those of these rows."""
        sizes = self._confusion.sum(1)
        shares = np.array(self.target.shares) if self.target.shares else sizes[: self.target.outputs] / self.rows
        losses = log_losses(np.arange(len(sizes)), np.broadcast_to(shares, (len(sizes), len(shares))))
        return {
            "accuracy": float(sizes[shares.argmax()] / self.rows),
            "log_loss": float(np.average(losses, weights=sizes)),
            "class": self.classes[shares.argmax()],
        }

    def result(self) -> dict[str, Any]:
        rankings, positive = self.rankings().values(), self.target.positive_index
        shown = np.flatnonzero((np.arange(len(self._confusion)) < self.target.outputs) | self._confusion.any(1))
        return _from_confusion([self.classes[place] for place in shown], self._confusion[np.ix_(shown, shown)]) | {
            "log_loss": self._loss / self.rows,
            "auc": float(np.mean([own.auc() for own in rankings])) if rankings else None,
            "average_precision": float(np.mean([own.average_precision() for own in rankings])) if rankings else None,
            "positive": None if positive is None else self.classes[positive],
            "calibration_error": (
                self._confidence if positive is None else self._rankings[positive]
            ).calibration_error(),
            "baseline": self._baseline(),
        }
