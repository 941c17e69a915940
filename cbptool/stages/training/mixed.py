"""Training a mixed network: `train --init auto`."""

from typing import cast

import numpy as np

from cbptool.errors import DataError, UsageError, count, quote
from cbptool.learning.intervals import Intervals
from cbptool.learning.loops import State
from cbptool.learning.rows import Origin, Rows
from cbptool.mixed import blending, prepared, sampling, settings
from cbptool.mixed.fitting import EPOCHS, Fit, Result
from cbptool.mixed.network import MixedNetwork
from cbptool.model.artifact import Document
from cbptool.model.model import Model
from cbptool.options.stages import TrainOptions
from cbptool.progress import note
from cbptool.stages import preparing
from cbptool.stages.explaining import explained
from cbptool.stages.training.driving import Job, drive
from cbptool.tables.dataset import Dataset

_FIGURES = {
    "held_out_error": "held-out error {:.2%}",
    "held_out_log_loss": "held-out log loss {:.4f}",
    "held_out_rmse": "held-out RMSE {:.6g}",
    "valid_error": "validation error {:.2%}",
    "valid_rmse": "validation RMSE {:.6g}",
}


def _judged(rows: Rows, fit: Fit, result: Result) -> Document:
    """By the held-out rows: the training rows would flatter the network."""
    held, shares = fit.rows.held, dict(zip(result.network.counts, result.shares.tolist(), strict=True))
    report: Document = {"shares": shares, "held_out_rows": len(fit.rows.held_rows)}
    if rows.numeric:
        return report | {"held_out_rmse": rows.unit * held.error(result.held)}
    return report | {"held_out_error": held.error(result.held), "held_out_log_loss": held.mean_loss(result.held)}


def _report(job: Job, network: MixedNetwork, state: State, judged: Document) -> Document:
    curve = state.curves | {"error": [job.rows.unit * error for error in state.curves.get("error", ())]}
    report = {"epochs": state.epoch, "units": len(network), "rows": len(job.rows), "curve": curve} | judged
    if job.valid is not None:
        error = job.valid.error(job.valid.answers(network, job.valid.x))
        report["valid_rmse" if job.rows.numeric else "valid_error"] = error
    curves, rules, prototypes = (count(size, kind.removesuffix("s")) for kind, size in network.counts.items())
    figures = ", ".join(words.format(report[name]) for name, words in _FIGURES.items() if name in report)
    note(f"Trained {curves}, {rules} and {prototypes}{': ' * bool(figures)}{figures}.")
    return report


def train(
    data: Dataset, model: Model | None, options: TrainOptions, valid: Dataset | None, deadline: float | None
) -> Model:
    if model is not None:
        raise UsageError("a mixed network is not trained further; start afresh with --init auto")
    preprocessing, flow, found = preparing.compact(data)
    every = Rows(np.empty((flow.rows, 0)), found.y, found.weights, found.target, found.groups)
    if len(every.classes) == 1:
        raise DataError(f"{data.table.source} has only one class, {quote(every.classes[0])}; check --label")
    rows = sampling.drawn(flow, every.balanced(options.balance), options.seed)
    if len(rows) < flow.rows:
        note(f"Learning from a weighted sample of {len(rows):,} of the {flow.rows:,} rows.")
    checked = None if valid is None else preparing.inherited(valid, preprocessing, rows.target)
    job, recipes = Job(rows, options, checked, deadline), settings.recipes(options.tune)
    table = prepared.prepare(rows, np.array(preprocessing.encoding.sizes), recipes[0], options.seed)
    fit = Fit(table, recipes, options.seed, job.clock(0.3))
    start = Model(preprocessing, fit.start(), rows.target)
    state = drive(job, start, EPOCHS, fit.loop, lambda _, x: rows.answers(fit.result().network, x))
    result, held = fit.result(), table.held_rows
    intervals = Intervals.fit(rows.x[held], result.held[0], rows.y[held]) if rows.numeric else None
    model = Model(preprocessing, blending.levelled(result.network, rows), rows.target, intervals=intervals)
    if isinstance(options.k, int):
        from cbptool.stages.training.condensing import condensed

        model = condensed(model, rows, held, options.k, job.clock(0.7))
    judged = {} if options.k else _judged(rows, fit, result)
    report = _report(job, cast(MixedNetwork, model.classifier), state, judged)
    origin = Origin(found.data.table, preparing.record_of(found.data, flow))
    return explained(model, origin, found.weights).after("train", options, report, origin.record)
