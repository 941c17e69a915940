"""Training a mixed network: `train --init auto`."""

import numpy as np

from cbptool.errors import DataError, UsageError, count, quote
from cbptool.learning.intervals import Intervals
from cbptool.learning.loops import State
from cbptool.learning.rows import Rows
from cbptool.mixed import prepared, sampling, settings
from cbptool.mixed.fitting import EPOCHS, Fit, Result
from cbptool.model.artifact import Document
from cbptool.model.model import Model
from cbptool.options.stages import TrainOptions
from cbptool.progress import note
from cbptool.stages import preparing
from cbptool.stages.training.driving import Job, drive
from cbptool.tables.dataset import Dataset


def _report(job: Job, fit: Fit, result: Result, state: State) -> Document:
    """Its errors are those of the held-out rows: the training rows' would flatter the network."""
    rows, network, held = job.rows, result.network, fit.rows.held
    name, words = ("rmse", "RMSE {:.6g}") if rows.numeric else ("error", "error {:.2%}")
    report: Document = {"epochs": state.epoch, "units": len(network), "parts": network.counts, "rows": len(rows)}
    report |= {name: rows.unit * held.error(result.held), "held_out_rows": len(fit.rows.held_rows)}
    report["shares"] = dict(zip(network.counts, result.shares.tolist(), strict=True))
    report["curve"] = state.curves | {"error": [rows.unit * error for error in state.curves.get("error", ())]}
    errors = "held-out " + words.format(report[name])
    if not rows.numeric:
        report["log_loss"] = held.mean_loss(result.held)
        errors += f", log loss {report['log_loss']:.4f}"
    if job.valid is not None:
        report[f"valid_{name}"] = job.valid.error(job.valid.answers(network, job.valid.x))
        errors += "; validation " + words.format(report[f"valid_{name}"])
    curves, rules, prototypes = (count(size, kind.removesuffix("s")) for kind, size in network.counts.items())
    note(f"Trained {curves}, {rules} and {prototypes}: {errors}.")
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
    start = Model(preprocessing, fit.result().network, rows.target)
    state = drive(job, start, EPOCHS, fit.loop, lambda _, x: rows.answers(fit.result().network, x))
    result, held = fit.result(), table.held_rows
    intervals = Intervals.fit(rows.x[held], result.held[0], rows.y[held]) if rows.numeric else None
    model = Model(preprocessing, result.network, rows.target, intervals=intervals)
    return model.after("train", options, _report(job, fit, result, state), preparing.record_of(found.data, flow))
