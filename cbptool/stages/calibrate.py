"""Steps 2 and 3 of Paper A: give prototypes their classes, and refuse a poor codebook."""

from dataclasses import replace

import numpy as np

from cbptool.errors import GateError, ModelError, count, listing
from cbptool.learning.rows import Rows
from cbptool.model.artifact import Document
from cbptool.model.model import Model
from cbptool.options.stages import CalibrateOptions
from cbptool.progress import note, warn
from cbptool.stages.common import ESTIMATE_ROWS, familiar_with, per_class
from cbptool.vq.codebook import Codebook


def labelled(rows: Rows, model: Model, codebook: Codebook) -> tuple[Model, Document]:
    """`model` with this codebook calibrated, and the paper's Fig. 1 and Table I as a report."""
    codebook, clusters, squares = codebook.calibrate(rows.x, rows.y, rows.weights, len(rows.classes))
    units = codebook.describe()
    report = {
        "error": float(np.average(units.classes[clusters] != rows.y, weights=rows.weights)),
        "distortion": float(np.average(squares, weights=rows.weights)) * model.preprocessing.magnitude**2,
        "prototypes_per_class": per_class(rows, units.classes),
        "reliability": np.where(codebook.masses > 0, units.strengths, np.nan),
        "min_reliability": float(units.strengths.min()),
        "mean_reliability": float(units.strengths[codebook.masses > 0].mean()),
        "empty_cells": int((codebook.masses == 0).sum()),
    }
    model = replace(model.with_classifier(codebook), target=rows.target)
    return familiar_with(model, rows.thinned(ESTIMATE_ROWS).x), report


def calibrate(rows: Rows, model: Model, options: CalibrateOptions) -> Model:
    if not isinstance(model.classifier, Codebook):
        raise ModelError(
            f"calibrate takes a codebook, and this is a network ({model.kind}); convert --to vq reads one out of it"
        )
    model, report = labelled(rows.balanced(options.balance), model, model.classifier)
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
        f"Calibrated {count(len(model.classifier), 'prototype')} for {count(len(rows.classes), 'class')}:"
        f" error {error:.2%};"
        f" reliability {report['mean_reliability']:.2f} on average and {least:.2f} at least."
    )
    bare = [name for name, prototypes in report["prototypes_per_class"].items() if not prototypes]
    if bare:
        warn(f"No prototype has the class {listing(bare)}; --balance, --per-class or a larger -k helps a rare class.")
    return model.after("calibrate", options, report, rows.record)
