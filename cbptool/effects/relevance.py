"""Each column's share of the effects, over a sample of the training rows."""

import math
from dataclasses import replace

import numpy as np

from cbptool.arrays import Array
from cbptool.effects.background import Background
from cbptool.effects.explainer import Explainer
from cbptool.tables.schema import Schema

_LEAST_ROWS, _MOST_ROWS = 8, 256  # Those whose effects are worked out.
_MOST_POINTS = 8  # Of the background, for one row.
_PATCHES = 64  # Of an image, about.
_TURNS = 32  # Batches of rows, each with other points.
_LEAST_SCORES, _MOST_SCORES = 1 << 14, 1 << 18  # The budget: how many rows the model is asked to score.


def shares_of(effects: Array) -> Array:
    """The mean size of each column's effect, as shares that sum to 1. Where nothing has an effect, they are equal."""
    sizes = np.abs(effects).mean(0)
    return np.asarray(sizes / sizes.sum() if sizes.any() else sizes + 1 / len(sizes))


def _patches(schema: Schema) -> Array | None:
    """For a large image, the square that each pixel lies in. A step for each pixel would take as long as training."""
    if not schema.image or not _PATCHES < len(schema.inputs) == math.prod(schema.image):
        return None
    down, across = np.indices(schema.image) // math.ceil(math.sqrt(len(schema.inputs) / _PATCHES))
    return np.asarray(down * (across.max() + 1) + across).ravel()


def sampled(explainer: Explainer, encoded: Array, scores: int) -> Array:
    """Rougher effects of the first of these rows, for about so many scores in all.

    The rows take turns at walking from different parts of the background, which is nearly as good for a mean.
    """
    if explainer.predictor.kind == "mixed":
        return explainer.of(encoded).effects
    whole, schema = explainer.background, explainer.preprocessing.schema
    patches = _patches(schema)
    pairs = scores // (2 * len(schema.inputs) + 2) if patches is None else len(encoded)
    encoded, pairs = encoded[: max(_LEAST_ROWS, pairs)], min(pairs, _MOST_POINTS * len(encoded))
    stride = int(np.clip(len(whole.values) * len(encoded) // max(pairs, 1), 1, len(whole.values)))
    effects, turns = [], min(len(encoded), _TURNS)
    for turn, rows in enumerate(np.array_split(encoded, turns)):
        own = slice(turn * stride // turns, None, stride)
        part = replace(explainer, background=Background(whole.values[own], whole.gaps[own]))
        effects.append(part.of(rows, turn, patches).effects)
    return np.concatenate(effects)


def relevance(explainer: Explainer, encoded: Array, rows: int) -> dict[str, float]:
    """`encoded` is a shuffled sample of the `rows` training rows. Two scores for each add little to training."""
    effects = sampled(explainer, encoded[:_MOST_ROWS], int(np.clip(2 * rows, _LEAST_SCORES, _MOST_SCORES)))
    names = [column.name for column in explainer.preprocessing.schema.inputs]
    return dict(zip(names, shares_of(effects).tolist(), strict=True))
