"""The training rows, in the layouts that the kernels read."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.mixed import losses
from cbptool.kernels.mixed.lanes import BLOCK
from cbptool.kernels.simd import pool
from cbptool.kernels.simd.layout import buffer
from cbptool.mixed import features
from cbptool.mixed.features import Column, Feature
from cbptool.mixed.settings import Settings

FOLDS = 10


def padded_rows(values: Array) -> Array:
    """Float32, with the last axis filled up to whole blocks."""
    out = buffer(*values.shape[:-1], -(-values.shape[-1] // BLOCK) * BLOCK)
    out[..., : values.shape[-1]] = values
    return out


@dataclass(frozen=True)
class Truth:
    """Some rows' targets and weights, padded, to measure scores against."""

    loss: int
    y: Array
    weights: Array

    def slopes(self, scores: Array) -> tuple[float, Array]:
        """The summed loss of padded scores (scores, rows), and its downhill gradients and Hessians."""
        slopes = buffer(2, *scores.shape)
        return losses.total_loss(self.loss, scores, self.y, self.weights, slopes), slopes

    def error(self, scores: Array) -> float:
        """The share of rows in the wrong class, or the root mean squared error in standard units."""
        if self.loss == losses.SQUARED:
            return float(np.sqrt(self.mean_loss(scores)))
        wrong = (scores.argmax(0) if len(scores) > 1 else scores[0] > 0) != self.y[: scores.shape[1]]
        return float((self.weights[: len(wrong)] * wrong).sum() / max(self.weights.sum(), 1e-30))

    def mean_loss(self, scores: Array) -> float:
        return self.slopes(padded_rows(scores))[0] / max(float(self.weights.sum()), 1e-30)


@dataclass(frozen=True)
class Bag:
    """The rows that one member of each family learns from, and those that judge it."""

    train: Array
    held: Array
    weights: Array  # Padded; 0 for the held-out rows.


@dataclass(frozen=True)
class Prepared:
    columns: list[Column]
    features: list[Feature]  # The ordered ones first.
    ordered: int
    positions: Array  # (features, padded rows)
    truth: Truth
    scores: int  # 1 for a number or two classes.
    bags: list[Bag]
    held: Truth  # The bags' held-out rows, end to end.
    count: int

    def places(self, feature: int) -> Array:
        """Each row's place, or its group."""
        position, places = self.positions[feature], self.features[feature].places.astype(np.float32)
        below = position.astype(np.int32)
        return np.asarray(
            places.take(below) + (position - below.astype(np.float32)) * np.diff(places, append=places[-1]).take(below)
        )

    def gather(self, scores: Array) -> Array:
        """From each bag's scores for all rows, the held-out ones."""
        return np.concatenate([own.take(bag.held, 1) for own, bag in zip(scores, self.bags, strict=True)], axis=1)


def _bags(folds: Array, weights: Array, settings: Settings) -> list[Bag]:
    """Few rows make several bags, which between them hold out every row once."""
    count = int(np.clip(settings.bagged_rows // len(folds), 1, settings.most_bags))
    span = FOLDS // max(count, 5) if count > 1 else 1
    bags = []
    for bag in range(count):
        held = folds // span == bag
        if held.all():
            held = ~held
        bags.append(Bag(np.flatnonzero(~held).astype(np.uint32), np.flatnonzero(held), padded_rows(weights * ~held)))
    return bags


def prepare(
    column: Callable[[int], Array], levels: Array, truth: tuple[Array, Array, int], folds: Array, settings: Settings
) -> Prepared:
    """`column` gives one column's values in float64; `truth` is y, the weights, and the number of classes or 0."""
    y, weights, classes = truth

    def describe(c: int) -> Column:
        if levels[c]:
            return features.category(c, column(c), int(levels[c]), truth, folds, settings)
        return features.number(c, column(c), settings)

    columns = pool.each(describe, range(len(levels)))
    ordered = [own.ordered for own in columns if own.ordered]
    live = ordered + [own.grouped for own in columns if own.grouped]
    whole = Truth(
        losses.SOFTMAX if classes > 2 else losses.LOGISTIC if classes else losses.SQUARED,
        padded_rows(y),
        padded_rows(weights),
    )
    positions = buffer(len(live), len(whole.y))
    for place, feature in enumerate(live):
        positions[place, : len(y)] = feature.rows
    bags = _bags(folds, weights, settings)
    held = np.concatenate([bag.held for bag in bags])
    judge = Truth(whole.loss, padded_rows(y[held]), padded_rows(weights[held]))
    return Prepared(columns, live, len(ordered), positions, whole, classes if classes > 2 else 1, bags, judge, len(y))
