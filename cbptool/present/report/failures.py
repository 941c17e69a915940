"""Where does the model fail: on which classes or values, in which parts of the data, and on which rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from cbptool.arrays import Array
from cbptool.present import wording
from cbptool.present.explanation import row_values
from cbptool.present.report import figures
from cbptool.present.report.subject import Column, Section, Subject
from cbptool.stages.using.predict import ids_of

_MATRIX_CLASSES, _TABLE_COLUMNS, _MISTAKES, _DOTS = 20, 8, 12, 3000
_SLICES, _SLICED_COLUMNS, _LEAST_ROWS = 6, 30, 20
_STANDARD_ERRORS = 3.5  # Of some hundred slices, hardly any is so far above the mean by chance.


def _slices_of(column: Column) -> Iterator[tuple[str, Array]]:
    """The commonest categories; or a number's gaps, and its tails and fifths."""
    values = column.values
    if column.levels is not None:
        commonest = np.argsort(-np.bincount(values), kind="stable")[:20]
        yield from ((f"is {column.levels[code]}", values == code) for code in commonest)
        return
    yield "is a gap", np.isnan(values)
    if len(known := values[~np.isnan(values)]):
        for edge in np.unique(np.quantile(known, [0.05, 0.2, 0.4, 0.6, 0.8, 0.95], method="nearest")).tolist():
            yield f"≤ {wording.value(edge)}", values <= edge
            yield f"> {wording.value(edge)}", values > edge


def _weak_slices(subject: Subject, errors: Array) -> list[dict[str, Any]]:
    """Of each column, the slice whose mean error is most surely above the whole's."""
    found, mean, scale = [], errors.mean(), errors.max() or 1
    deviation = (errors / scale).std() * scale
    for name, column in list(subject.columns.items())[:_SLICED_COLUMNS] if deviation else ():
        slices = [
            ((errors[rows].mean() - mean) / deviation * np.sqrt(size / (1 - rows.mean())), words, rows)
            for words, rows in _slices_of(column)
            if _LEAST_ROWS <= (size := rows.sum()) <= len(rows) // 2
        ]
        evidence, words, rows = max(slices, key=lambda own: own[0], default=(0.0, "", errors))
        if evidence > _STANDARD_ERRORS:
            own = {"share": rows.mean(), "error": float(errors[rows].mean()), "evidence": evidence}
            found.append({"column": name, "words": words, **own})
    return sorted(found, key=lambda own: -own["evidence"])[:_SLICES]


def _worst(subject: Subject, badness: Array) -> list[dict[str, Any]]:
    worst = np.argsort(-badness, kind="stable")[: min(_MISTAKES, np.count_nonzero(badness))]
    data, ids = subject.data, ids_of(subject.data, subject.model.schema)
    pictures = subject.pictures(subject.pixels(worst)) if subject.image and len(worst) else [None] * len(worst)
    return [
        {
            "row": ids[1].levels[ids[1].codes[row]] if ids else int(data.table.positions[row]) + 1,
            "truth": subject.truth[row].item(),
            "said": subject.said[row].item(),
            "probability": float(subject.sure[row]),
            "picture": picture,
            "cells": None if picture else row_values(data, subject.model, row),
        }
        for row, picture in zip(worst, pictures, strict=True)
    ]


def _number_charts(truth: Array, said: Array) -> Section:
    against, residuals = figures.canvas("true", "predicted"), figures.canvas("predicted", "true - predicted")
    ends = [min(truth.min(), said.min()), max(truth.max(), said.max())]
    against.plot(ends, ends, color=figures.GREY, linewidth=0.8)
    residuals.axhline(0, color=figures.GREY, linewidth=0.8)
    for axes, across, up in ((against, truth, said), (residuals, said, truth - said)):
        axes.scatter(across, up, s=9, color=figures.BLUE, alpha=0.35, linewidths=0)
        axes.locator_params(nbins=5)
        figures.plain_numbers(axes)
    return {"against": figures.rendered(against), "residuals": figures.rendered(residuals)}


def section(subject: Subject) -> Section:
    truth, said, dots = subject.truth, subject.said, subject.picks[:_DOTS]
    errors = np.abs(truth - said) if subject.label else (truth != said).astype(float)
    found = {
        "mean_error": float(errors[subject.picks].mean()),
        "slices": _weak_slices(subject, errors[subject.picks]),
        "worst": _worst(subject, errors * subject.sure),
        "columns": [] if subject.image else list(subject.relevance)[:_TABLE_COLUMNS],
    }
    if subject.label:
        return found | _number_charts(truth[dots], said[dots])
    is_large = len(subject.result["classes"]) > _MATRIX_CLASSES
    return found | {"commonest": wording.commonest_mistakes(subject.result, 20) if is_large else None}
