"""Steps 2 and 3 of Paper A: give prototypes their classes or a number's means, and refuse a poor codebook."""

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import GateError, ModelError, count, listing
from cbptool.learning.intervals import Intervals
from cbptool.learning.rows import Rows
from cbptool.learning.target import Number
from cbptool.model.artifact import Document
from cbptool.model.model import Model
from cbptool.options.stages import CalibrateOptions
from cbptool.progress import note, warn
from cbptool.stages.common import ESTIMATE_ROWS, familiar_with, per_class
from cbptool.vq.codebook import Codebook


def _with_shares(rows: Rows, codebook: Codebook) -> tuple[Codebook, Array, Document]:
    """The report is the paper's Fig. 1 and Table I."""
    codebook, clusters, squares = codebook.calibrate(rows.x, rows.y, rows.weights, len(rows.classes))
    units = codebook.describe()
    report = {
        "error": float(np.average(units.classes[clusters] != rows.y, weights=rows.weights)),
        "prototypes_per_class": per_class(rows, units.classes),
        "reliability": np.where(codebook.masses > 0, units.strengths, np.nan),
        "min_reliability": float(units.strengths.min()),
        "mean_reliability": float(units.strengths[codebook.masses > 0].mean()),
    }
    return codebook, squares, report


def _with_means(rows: Rows, codebook: Codebook) -> tuple[Codebook, Array, Document]:
    codebook, clusters, squares = codebook.calibrate_number(rows.x, rows.y, rows.weights)
    assert isinstance(rows.target, Number) and codebook.means is not None and codebook.spreads is not None
    means, spreads = rows.target.values(codebook.means), rows.unit * codebook.spreads
    return codebook, squares, {"rmse": rows.error(codebook.means[clusters]), "means": means, "spreads": spreads}


def labelled(rows: Rows, model: Model, codebook: Codebook) -> tuple[Model, Document]:
    """`model` with this codebook calibrated, and a report on it."""
    codebook, squares, report = (_with_means if rows.numeric else _with_shares)(rows, codebook)
    report["distortion"] = float(np.average(squares, weights=rows.weights)) * model.preprocessing.magnitude**2
    report["empty_cells"] = int((codebook.masses == 0).sum())
    model = model.with_classifier(codebook).changed(target=rows.target)
    if rows.numeric:
        some = rows.thinned(ESTIMATE_ROWS)
        model = model.changed(intervals=Intervals.fit(some.x, codebook.left_out(some.x, some.y, some.weights), some.y))
    return familiar_with(model, rows.thinned(ESTIMATE_ROWS).x), report


def _note_means(rows: Rows, report: Document, options: CalibrateOptions) -> None:
    for name in sorted(options.given().keys() & {"max_error", "min_reliability"}):
        rows.require_classes(options.flag(name))
    means = report["means"]
    note(
        f"Calibrated {count(len(means), 'prototype')}, with means from {means.min():.6g} to {means.max():.6g}:"
        f" RMSE {report['rmse']:.6g}."
    )


def _judge_shares(rows: Rows, report: Document, options: CalibrateOptions) -> None:
    error, least = report["error"], report["min_reliability"]
    if options.max_error is not None and error > options.max_error:
        raise GateError(
            f"the codebook's error of {error:.4g} is above --max-error {options.max_error:g}; try a larger -k"
        )
    if options.min_reliability is not None and least < options.min_reliability:
        raise GateError(
            f"a prototype's reliability of {least:.4g} is below --min-reliability {options.min_reliability:g};"
            " try a larger -k"
        )
    note(
        f"Calibrated {count(len(report['reliability']), 'prototype')} for {count(len(rows.classes), 'class')}:"
        f" error {error:.2%};"
        f" reliability {report['mean_reliability']:.2f} on average and {least:.2f} at least."
    )
    bare = [name for name, prototypes in report["prototypes_per_class"].items() if not prototypes]
    if bare:
        warn(f"No prototype has the class {listing(bare)}; --balance, --per-class or a larger -k helps a rare class.")


def calibrate(rows: Rows, model: Model, options: CalibrateOptions) -> Model:
    if not isinstance(model.classifier, Codebook):
        raise ModelError(
            f"calibrate takes a codebook, and this is a network ({model.kind}): pass --recall, --precision or --cost"
            " to set its threshold; convert --to vq reads a codebook out of it"
        )
    model, report = labelled(rows.balanced(options.balance), model, model.classifier)
    if rows.numeric:
        _note_means(rows, report, options)
    else:
        _judge_shares(rows, report, options)
    return model.after("calibrate", options, report, rows.record)
