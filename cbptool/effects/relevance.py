"""Each column's share of the effects, over a sample of the training rows."""

from dataclasses import replace

import numpy as np

from cbptool.arrays import Array
from cbptool.effects.background import Background
from cbptool.effects.explainer import Explainer

_LEAST_ROWS, _MOST_ROWS = 8, 256  # Those whose effects are worked out.
_MOST_POINTS = 8  # Of the background, for one row.
_TURNS = 32  # Batches of rows, each with other points.
_LEAST_SCORES, _MOST_SCORES = 1 << 14, 1 << 18  # The budget: how many rows the model is asked to score.


def shares_of(effects: Array) -> Array:
    """The mean size of each column's effect, as shares that sum to 1. Where nothing has an effect, they are equal."""
    sizes = np.abs(effects).mean(0)
    return np.asarray(sizes / sizes.sum() if sizes.any() else sizes + 1 / len(sizes))


def sampled(explainer: Explainer, encoded: Array, scores: int) -> Array:
    """Rougher effects of the first of these rows, for about so many scores in all.

    The rows take turns at walking from different parts of the background, which is nearly as good for a mean.
    """
    if explainer.predictor.kind == "mixed":
        return explainer.of(encoded).effects
    whole, pairs = explainer.background, scores // (2 * len(explainer.preprocessing.schema.inputs) + 2)
    encoded, pairs = encoded[: max(_LEAST_ROWS, pairs)], min(pairs, _MOST_POINTS * len(encoded))
    stride = int(np.clip(len(whole.values) * len(encoded) // max(pairs, 1), 1, len(whole.values)))
    effects, turns = [], min(len(encoded), _TURNS)
    for turn, rows in enumerate(np.array_split(encoded, turns)):
        own = slice(turn * stride // turns, None, stride)
        part = replace(explainer, background=Background(whole.values[own], whole.gaps[own]))
        effects.append(part.of(rows, seed=turn).effects)
    return np.concatenate(effects)


def relevance(explainer: Explainer, encoded: Array, rows: int) -> dict[str, float]:
    """`encoded` is a shuffled sample of the `rows` training rows. Two scores for each add little to training."""
    effects = sampled(explainer, encoded[:_MOST_ROWS], int(np.clip(2 * rows, _LEAST_SCORES, _MOST_SCORES)))
    names = [column.name for column in explainer.preprocessing.schema.inputs]
    return dict(zip(names, shares_of(effects).tolist(), strict=True))
