"""The training rows, in the layouts that the kernels read."""

from dataclasses import dataclass

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.mixed import losses
from cbptool.kernels.mixed.lanes import BLOCK
from cbptool.kernels.simd import pool
from cbptool.kernels.simd.layout import buffer
from cbptool.learning import held_out
from cbptool.learning.rows import Rows
from cbptool.mixed import features
from cbptool.mixed.features import Column, Feature
from cbptool.mixed.settings import Settings

_FOLDS = 10
_AMPLE_ROWS = 12_000  # To hold out.


def padded_rows(values: Array) -> Array:
    """Float32, with the last axis filled up to whole blocks."""
    out = buffer(*values.shape[:-1], -(-values.shape[-1] // BLOCK) * BLOCK)
    out[..., : values.shape[-1]] = values
    return out


@dataclass(frozen=True)
class Truth:
    """Some rows' targets and weights, padded, to measure scores (scores, rows) against."""

    loss: int
    y: Array
    weights: Array

    @classmethod
    def of(cls, y: Array, weights: Array, classes: int) -> "Truth":
        loss = losses.SOFTMAX if classes > 2 else losses.LOGISTIC if classes else losses.SQUARED
        return cls(loss, padded_rows(y), padded_rows(weights))

    def differentiate(self, scores: Array, slopes: Array) -> float:
        """The mean loss of padded scores. `slopes` gets its downhill gradients and its Hessians."""
        return losses.total_loss(self.loss, scores, self.y, self.weights, slopes) / max(self.weights.sum(), 1e-30)

    def mean_loss(self, scores: Array) -> float:
        scores = padded_rows(scores)
        return float(self.differentiate(scores, buffer(2, *scores.shape)))

    def error(self, scores: Array) -> float:
        """The share of rows in the wrong class, or the root mean squared error in standard units."""
        if self.loss == losses.SQUARED:
            return float(np.sqrt(self.mean_loss(scores)))
        wrong = (scores.argmax(0) if len(scores) > 1 else scores[0] > 0) != self.y[: scores.shape[1]]
        return float((self.weights[: len(wrong)] * wrong).sum() / max(self.weights.sum(), 1e-30))


@dataclass(frozen=True)
class Bag:
    """The rows that one member of each family learns from, and those that judge it."""

    train: Array
    held: Array
    weights: Array  # Padded; 0 for the held-out rows.

    @classmethod
    def without(cls, held: Array, weights: Array) -> "Bag":
        return cls(np.flatnonzero(~held).astype(np.uint32), np.flatnonzero(held), padded_rows(weights * ~held))


@dataclass(frozen=True)
class Prepared:
    levels: Array
    classes: int  # 0 for a number.
    columns: list[Column]
    features: list[Feature]  # The ordered ones first.
    ordered: int
    positions: Array  # (features, padded rows): along each feature's knots
    places: Array  # (features, padded rows): a place, or a group
    truth: Truth
    everything: Bag
    bags: list[Bag]
    held: Truth  # The bags' held-out rows, end to end.

    @property
    def count(self) -> int:
        return len(self.everything.train)

    @property
    def scores(self) -> int:
        return self.classes if self.classes > 2 else 1

    @property
    def held_rows(self) -> Array:
        return np.concatenate([bag.held for bag in self.bags])

    def gather(self, scores: Array) -> Array:
        """From each bag's scores for all rows, the held-out ones."""
        return np.concatenate([own.take(bag.held, 1) for own, bag in zip(scores, self.bags, strict=True)], axis=1)


def _bags(folds: Array, weights: Array, settings: Settings) -> list[Bag]:
    """Few rows make up to five bags that each hold out a fifth. Many make one, which holds out a tenth or less."""
    count = int(np.clip(round(settings.bagged_rows / len(folds)), 1, _FOLDS // 2))
    parts = folds % (_FOLDS // 2) if len(folds) < 2 * settings.bagged_rows else folds
    return [Bag.without((parts == bag) & (parts != bag).any(), weights) for bag in range(count)]


def _laid_out(live: list[Feature], rows: int) -> tuple[Array, Array]:
    positions, places = buffer(len(live), rows), buffer(len(live), rows)
    for f, feature in enumerate(live):
        own, table = feature.rows.pop(), feature.places.astype(np.float32)
        positions[f, : len(own)], below = own, own.astype(np.intp)
        fractions = positions[f, : len(own)] - below.astype(np.float32)
        places[f, : len(own)] = table.take(below) + fractions * np.diff(table, append=table[-1]).take(below)
    return positions, places


def prepare(rows: Rows, levels: Array, settings: Settings, seed: int) -> Prepared:
    """From compact rows. `levels` is 0 for a number."""
    number = _FOLDS * max(1, len(rows) // (_FOLDS * _AMPLE_ROWS))
    groups = rows.groups if rows.groups is not None and np.ptp(rows.groups) else None  # One cannot be split.
    folds, classes = held_out.folds(rows.y, groups, number, seed), len(rows.classes)
    tenths = folds % _FOLDS

    def describe(c: int) -> Column:
        if levels[c]:
            return features.category(c, rows, int(levels[c]), tenths, settings)
        return features.number(c, np.array(rows.x[:, c], np.float64), settings)

    columns = pool.each(describe, range(len(levels)))
    ordered = [own.ordered for own in columns if own.ordered]
    live = ordered + [own.grouped for own in columns if own.grouped]
    truth, bags = Truth.of(rows.y, rows.weights, classes), _bags(folds, rows.weights, settings)
    held, everything = np.concatenate([bag.held for bag in bags]), Bag.without(folds < 0, rows.weights)
    judge, arrays = Truth.of(rows.y[held], rows.weights[held], classes), _laid_out(live, len(truth.y))
    return Prepared(levels, classes, columns, live, len(ordered), *arrays, truth, everything, bags, judge)
