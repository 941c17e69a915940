"""Training a mixed network: `train --init auto`."""

import numpy as np

from cbptool.errors import DataError, UsageError, count, quote
from cbptool.features.preprocessing import Flow
from cbptool.learning import held_out
from cbptool.learning.intervals import Intervals
from cbptool.learning.loops import State
from cbptool.learning.rows import Rows
from cbptool.learning.target import Number
from cbptool.mixed import prepared
from cbptool.mixed.fitting import EPOCHS, Fit
from cbptool.mixed.settings import Settings
from cbptool.model.model import Model
from cbptool.options.stages import TrainOptions
from cbptool.progress import note
from cbptool.stages import preparing
from cbptool.stages.training.driving import Job, drive
from cbptool.tables.dataset import Dataset


def _rows(flow: Flow, found: preparing.Usable) -> Rows:
    return Rows(flow.whole(), found.y, found.weights, found.target)


def train(
    data: Dataset, model: Model | None, options: TrainOptions, valid: Dataset | None, deadline: float | None
) -> Model:
    if model is not None:
        raise UsageError("a mixed network is not trained further; start afresh with --init auto")
    preprocessing, flow, found = preparing.compact(data)
    rows = _rows(flow, found).balanced(options.balance)
    if len(rows.classes) == 1:
        raise DataError(f"{data.table.source} has only one class, {quote(rows.classes[0])}; check --label")
    levels, classes, settings = np.array(preprocessing.encoding.sizes), len(rows.classes), Settings()
    folds = held_out.folds(rows.y, rows.groups, prepared.FOLDS, options.seed)
    table = prepared.prepare(lambda c: rows.x[:, c], levels, (rows.y, rows.weights, classes), folds, settings)
    fit, state = Fit(table, levels, classes, settings, options.seed), State()
    fit.attach(state)
    model = Model(preprocessing, fit.result(state)[0], rows.target)
    checked = None if valid is None or not classes else preparing.inherited(valid, preprocessing, rows.target)
    job = Job(rows, options, checked, deadline)
    state = drive(job, model, EPOCHS, fit.loop, lambda state, x: fit.result(state)[0].decide(x))
    network, scores = fit.result(state)
    held = np.concatenate([bag.held for bag in table.bags])
    intervals = Intervals.fit(rows.x[held], scores[0], rows.y[held]) if isinstance(rows.target, Number) else None
    report = {"epochs": state.epoch, "error": table.held.error(scores), "curve": state.curves, "units": len(network)}
    sizes = [count(number, name.removesuffix("s")) for name, number in network.counts.items()]
    note(f"Trained {sizes[0]}, {sizes[1]} and {sizes[2]}.")
    model = Model(preprocessing, network, rows.target, intervals=intervals)
    return model.after("train", options, report, preparing.record_of(found.data, flow))
