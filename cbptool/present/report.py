"""One self-contained HTML page about a model on some data."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from cbptool import __version__
from cbptool.arrays import Array
from cbptool.errors import require
from cbptool.kernels.search.nearest import SAME, assign, rank
from cbptool.model.model import Model
from cbptool.present import wording
from cbptool.present.explanation import row_values
from cbptool.present.rules import sentence
from cbptool.stages.using.evaluate import evaluate, labelled_rows
from cbptool.stages.using.predict import ids_of
from cbptool.tables.dataset import Dataset

_MATRIX_CLASSES, _TABLE_COLUMNS, _WIDE = 20, 8, 24
_PICTURES, _TABLE_UNITS, _MISTAKES = 200, 24, 12

Part = dict[str, Any]


@dataclass
class _Page:
    model: Model
    data: Dataset  # The rows that have a label.
    truth: Array
    classes: list[str]

    def __post_init__(self) -> None:
        from cbptool.present import figures

        self.x = self.model.transform(self.data)
        self.said, self.probabilities = self.model.classifier.classify(self.x)
        self.units, self.cells = self.model.classifier.describe(), assign(self.x, self.model.centres)
        self.sizes = np.bincount(self.cells, minlength=len(self.units.centres))
        self.palette = figures.palette(len(self.classes))
        strokes = self.model.preprocessing.steps[0]
        self.image = self.model.schema.image or (
            None if self.model.preprocessing.invertible else (vars(strokes)["height"], vars(strokes)["width"])
        )

    @cached_property
    def relevance(self) -> dict[str, float]:
        shares = self.model.relevance or self.model.preprocessing.column_shares(self.x - self.x.mean(0)) or {}
        return dict(sorted(shares.items(), key=lambda item: -item[1]))

    @cached_property
    def columns(self) -> list[str]:
        """The most relevant ones, in the data's order."""
        top = set(list(self.relevance)[:_TABLE_COLUMNS])
        return [] if self.image else [column.name for column in self.model.schema.inputs if column.name in top]

    def _pixels(self, rows: Array) -> Array:
        return self.model.flow(self.data.take(rows))[0].block(slice(0, len(rows)))

    def _pictures(self, pixels: Array) -> list[str]:
        from cbptool.present import figures

        some = self._pixels(np.arange(min(len(self.data), 500)))
        stride = -(-max(self.image or [1]) // 48)
        return [
            figures.picture(one.reshape(self.image or -1)[::stride, ::stride], some.min(), some.max()) for one in pixels
        ]

    def reliabilities(self) -> Array:
        """The share of the commonest class among the rows nearest to each unit."""
        pairs, counts = np.unique(self.cells.astype(np.int64) * len(self.classes) + self.truth, return_counts=True)
        most = np.zeros(len(self.sizes))
        np.maximum.at(most, pairs // len(self.classes), counts)
        return np.asarray(most[self.sizes > 0] / self.sizes[self.sizes > 0])

    def _stand_ins(self, units: Array) -> Array:
        """The nearest row of each unit's own class, or of any if the data has none."""
        centres = self.units.centres[units]
        rows, squares = rank(centres, self.x, 1, (self.units.classes[units], self.truth, SAME))
        return np.where(np.isfinite(squares[:, 0]), rows[:, 0], assign(centres, self.x))

    def _busiest(self, number: int) -> Array:
        """So many units, by class: each class's busiest first, so that every class is seen."""
        order = np.lexsort((-self.sizes, self.units.classes))
        place_in_class = np.arange(len(order)) - np.searchsorted(self.units.classes[order], self.units.classes[order])
        return np.asarray(order[np.sort(np.argsort(place_in_class, kind="stable")[:number])])

    def prototypes(self) -> Part:
        from cbptool.present import figures

        preprocessing, inputs = self.model.preprocessing, self.model.schema.inputs
        shown = self._busiest(_PICTURES if self.image else _TABLE_UNITS)
        units = [{"unit": int(u) + 1, "class": int(self.units.classes[u]), "rows": int(self.sizes[u])} for u in shown]
        centres = self.units.centres[shown]
        if self.image:
            pixels = preprocessing.undo(centres) if preprocessing.invertible else self._pixels(self._stand_ins(shown))
            return {
                "units": [u | {"picture": p} for u, p in zip(units, self._pictures(pixels), strict=True)],
                "stand_ins": not preprocessing.invertible,
            }
        if len(inputs) > _WIDE and not preprocessing.encoding.sizes.any():
            shown = self._busiest(60)
            shades = [self.palette[label] for label in self.units.classes[shown]]
            return {
                "units": shown.tolist(),
                "curves": figures.profiles(preprocessing.undo(self.units.centres[shown]), shades),
            }
        return {
            "units": [u | {"cells": record} for u, record in zip(units, preprocessing.records(centres), strict=True)]
        }

    def mistakes(self) -> list[Part]:
        """The wrong answers that the model is surest of."""
        sure, wrong = (
            self.probabilities[np.arange(len(self.said)), self.said],
            np.flatnonzero(self.said != self.truth),
        )
        worst, ids = wrong[np.argsort(-sure[wrong], kind="stable")[:_MISTAKES]], ids_of(self.data, self.model.schema)
        pictures = self._pictures(self._pixels(worst)) if self.image and len(worst) else [None] * len(worst)
        return [
            {
                "row": ids[1].levels[ids[1].codes[row]] if ids else int(self.data.table.positions[row]) + 1,
                "class": int(self.truth[row]),
                "said": int(self.said[row]),
                "probability": float(sure[row]),
                "picture": picture,
                "cells": None if picture else row_values(self.data, self.model, row),
            }
            for row, picture in zip(worst, pictures, strict=True)
        ]


def page(data: Dataset, model: Model) -> str:
    jinja2 = require("jinja2", "report")
    require("matplotlib", "report")
    from cbptool.present import figures, maps

    model.require_classes()
    result, info = evaluate([data], model), model.info()
    rows, truth, _ = labelled_rows(data, model, list(result["classes"]))
    parts, curves = _Page(model, rows, truth, result["classes"]), model.report.get("curve")
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"value": wording.value, "percent": wording.percent, "sentence": sentence}
    return str(
        environment.get_template("report.html").render(
            result=result,
            info=info,
            page=parts,
            file=Path(data.table.source).name,
            headline=wording.headline(info),
            commonest=wording.commonest_mistakes(result, 20) if len(result["classes"]) > _MATRIX_CLASSES else None,
            learning_curve=figures.learning_curve(curves) if curves else None,
            reliability_curve=figures.reliability_curve(parts.reliabilities()),
            map=maps.draw(model, parts.x, truth, parts.said, parts.palette),
            is_plane=maps.is_plane(model),
            rules=model.rules,
            stages=[(wording.command_line(stage), wording.outcome(stage)) for stage in model.stages],
            version=__version__,
        )
    )
