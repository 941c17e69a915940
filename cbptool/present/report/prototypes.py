"""The prototypes that stand for the most rows, and a map of them among the rows."""

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.search.nearest import SAME, assign, rank
from cbptool.present import prototypes
from cbptool.present.report import figures, maps
from cbptool.present.report.subject import Section, Subject

_PICTURES, _CURVES, _CARDS, _COLUMNS = 200, 60, 6, 6
_WIDE = 24  # With more columns, all of them numbers, prototypes are drawn as curves.
_MIXED_ROWS = 3000


def _busiest(owners: Array, sizes: Array, number: int) -> Array:
    """So many units, by class: each class's busiest first, so that every class is seen."""
    order = np.lexsort((-sizes, owners))
    place_in_class = np.arange(len(order)) - np.searchsorted(owners[order], owners[order])
    return np.asarray(order[np.sort(np.argsort(place_in_class, kind="stable")[:number])])


def pictures(subject: Subject, centres: Array, owners: Array) -> list[str]:
    """Where features cannot be undone, the nearest row stands in: of the unit's own class, if the data has one."""
    if subject.model.preprocessing.invertible:
        return subject.pictures(subject.model.preprocessing.undo(centres))
    rows, squares = rank(centres, subject.x, 1, (owners, subject.truth[subject.picks], SAME))
    rows = np.where(np.isfinite(squares[:, 0]), rows[:, 0], assign(centres, subject.x))
    return subject.pictures(subject.pixels(subject.picks[rows]))


def _reliabilities(nearest: Array, truth: Array, classes: int) -> Array:
    """The share of the commonest class among the rows nearest to each unit."""
    pairs, counts = np.unique(nearest.astype(np.int64) * classes + truth, return_counts=True)
    sizes = np.bincount(nearest)
    most = np.zeros(len(sizes))
    np.maximum.at(most, pairs // classes, counts)
    return np.asarray(most[sizes > 0] / sizes[sizes > 0])


def _shown(subject: Subject, nearest: Array, truth: Array) -> Section:
    model, units = subject.model, subject.model.classifier.describe()
    sizes, preprocessing = np.bincount(nearest, minlength=len(units.centres)), model.preprocessing
    is_wide = len(model.schema.inputs) > _WIDE and not preprocessing.encoding.sizes.any() and model.kind != "mixed"
    served = sizes if subject.label else np.bincount(nearest, units.classes[nearest] == truth, len(sizes))
    number = _PICTURES if subject.image else _CURVES if is_wide else max(_CARDS, min(len(model.classes), 4 * _CARDS))
    shown = _busiest(units.classes, served, number)
    cards = []
    for unit in shown.tolist():
        own, label = truth[nearest == unit], int(units.classes[unit])
        outcome = float(np.mean(own if subject.label else own == label)) if len(own) else None
        cards.append({"unit": unit + 1, "class": label, "share": sizes[unit] / len(nearest), "outcome": outcome})
    if subject.image:
        drawn = pictures(subject, units.centres[shown], units.classes[shown])
        return {"units": [card | {"picture": picture} for card, picture in zip(cards, drawn, strict=True)]}
    if is_wide:
        shades = [figures.BLUE if subject.label else subject.palette[label] for label in units.classes[shown]]
        return {"units": cards, "curves": figures.profiles(preprocessing.undo(units.centres[shown]), shades)}
    records = prototypes.records(model, shown.tolist())
    known = ([(name, cell) for name, cell in record.items() if cell is not None] for record in records)
    cards = [card | {"cells": cells[:_COLUMNS]} for card, cells in zip(cards, known, strict=True)]
    return {"units": sorted(cards, key=lambda card: card["outcome"] or 0) if subject.label else cards}


def section(subject: Subject) -> Section | None:
    model, is_mixed = subject.model, subject.model.kind == "mixed"
    owners = model.classifier.describe().classes
    if not len(owners):
        return None
    rows = subject.picks[: _MIXED_ROWS if is_mixed else None]
    nearest, truth = prototypes.nearest(model, subject.x[: len(rows)]), subject.truth[rows]
    found = {"count": len(owners), "curves": None, "map": None, **_shown(subject, nearest, truth)}
    if is_mixed or subject.label:
        return found
    return found | {
        "map": maps.draw(model, subject.x, truth, subject.said[rows], owners, subject.palette),
        "is_plane": maps.is_plane(model),
        "reliability": figures.reliability_curve(_reliabilities(nearest, truth, len(subject.classes))),
    }
