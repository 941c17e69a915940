"""`train --init auto -k N`: a full mixed network condensed to a few parts, with what each rule covers."""

from collections.abc import Callable

import numpy as np

from cbptool.arrays import Array
from cbptool.features.encoding import Encoding
from cbptool.learning.intervals import Intervals
from cbptool.learning.rows import Rows
from cbptool.learning.target import Classes
from cbptool.mixed import parts
from cbptool.mixed.network import MixedNetwork
from cbptool.mixed.small import fitting
from cbptool.mixed.small.binning import Words
from cbptool.model.artifact import Document
from cbptool.model.model import Model

_MOST_ROWS = 100_000


def _words(encoding: Encoding) -> list[Words]:
    levels = (
        encoding.levels.get(name, ()) if size else () for name, size in zip(encoding.names, encoding.sizes, strict=True)
    )
    return [
        Words(len(name), [len(level or "(gap)") for level in own])
        for name, own in zip(encoding.names, levels, strict=True)
    ]


def _seen(rows: Rows, holds: Array, effect: Array) -> Document:
    """How many training rows a rule holds for, and how they turned out."""
    seen: Document = {"rows": int(holds.sum()), "coverage": float(holds.mean())}
    target, y = rows.target, rows.y[holds]
    if isinstance(target, Classes):
        label = int(effect.argmax()) if target.positive_index is None else target.positive_index
        return seen | {"class": target.names[label], "precision": float((y == label).sum() / max(1, len(y)))}
    assert target is not None
    return seen | {"mean": float(target.values(y.sum(dtype=np.float64) / max(1, len(y))))}


def condensed(model: Model, rows: Rows, held: Array, most: int, clock: Callable[[], float]) -> Model:
    """`rows` are compact, and `held` are those that training checked itself on. Time is up when `clock` reaches 1."""
    full, some = model.classifier, rows.thinned(_MOST_ROWS)
    assert isinstance(full, MixedNetwork)
    network = fitting.condensed(full, some, _words(model.preprocessing.encoding), most, lambda: clock() >= 1)
    holds = some.each_row(lambda x: parts.rule_activations(network, parts.cells_of(network, x)) > 0.5)
    seen = [_seen(some, own, effect) for own, effect in zip(holds.T, network.effects, strict=True)]
    # So few parts, fitted to a network's answers and not to the labels, err on training rows much as on others.
    intervals = model.intervals and Intervals.fit(rows.x[held], network.scores(rows.x[held])[:, 0], rows.y[held])
    return model.with_classifier(network).changed(intervals=intervals, rules={"rules": seen, "rows": len(some)})
