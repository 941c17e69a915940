"""Training: the stages that make a start, and then the learning that suits the model."""

import time
from dataclasses import replace

import numpy as np

from cbptool.cbp import starts
from cbptool.cbp.network import Network
from cbptool.errors import DataError, count, quote
from cbptool.learning.calibration import fit_temperature
from cbptool.learning.rows import Rows
from cbptool.model.artifact import Document
from cbptool.model.model import Model
from cbptool.options.stages import (
    CalibrateOptions,
    ConvertOptions,
    FsmOptions,
    PrepareOptions,
    QuantizeOptions,
    TrainOptions,
)
from cbptool.progress import note, warn
from cbptool.stages import preparing, targets
from cbptool.stages.calibrate import calibrate
from cbptool.stages.common import ESTIMATE_ROWS
from cbptool.stages.convert import convert
from cbptool.stages.explaining import explained
from cbptool.stages.quantize import is_supervised, quantize
from cbptool.stages.threshold import without_threshold
from cbptool.stages.training import recipe
from cbptool.stages.training.backprop import backpropagate
from cbptool.stages.training.driving import Job
from cbptool.system import limits
from cbptool.tables.dataset import Dataset
from cbptool.tables.schema import Request


def _first_units(options: TrainOptions, rows: Rows) -> int | str | None:
    """With --grow, -k is the ceiling, and the start has a quarter of it."""
    if not options.grow or options.k == "auto" or options.from_ is not None:
        return options.k
    ceiling = int(options.k or recipe.units(rows))
    return min(ceiling, max(len(rows.classes), ceiling // 4))


def _from_codebook(data: Dataset, options: TrainOptions) -> tuple[Rows, Model]:
    """The first two stages of the pipe, on features that are made only once."""
    data = targets.with_task(data, data.schema())
    per_class = options.given().get("per_class", data.task == "classes")
    quantizing = options.narrowed(QuantizeOptions, epochs=None, per_class=per_class)
    supervised = is_supervised(quantizing)
    preprocessing, rows = preparing.fitted(data, quantizing, supervised)
    model = quantize(rows, preprocessing, quantizing.changed(k=_first_units(options, rows)))
    return rows if supervised else preparing.inherited(data, preprocessing, None), model


def _radial(rows: Rows, units: int, options: TrainOptions) -> Network:
    """Section II of Paper B: random rows as centres, and output weights by least squares."""
    limits.check_memory("--init rbf", 32 * units**2, "lower -k")
    drawn = np.random.default_rng(options.seed).permutation(len(rows))[: 20 * units]
    picks = drawn[np.sort(np.unique(rows.x[drawn], axis=0, return_index=True)[1])[:units]]
    if len(picks) < units:
        warn(f"Found only {count(len(picks), 'distinct row')}, so there are that many units, not {units:,}.")
    network = starts.radial(rows.x[picks], rows.outputs, options.width or 1)
    if options.widths == "rival":
        network = starts.with_rival_widths(network, rows.y[picks], options.width or 1)
    network = starts.least_squares(network, rows.x, rows.y, rows.weights)
    temperature = 1.0 if rows.numeric else fit_temperature(network, rows.thinned(2000))
    return replace(network, outputs=network.outputs / temperature, biases=network.biases / temperature)


def _afresh(data: Dataset, options: TrainOptions) -> tuple[Rows, Model]:
    if options.init == "vq":
        return _from_codebook(data, options)
    is_fsm = options.init in ("fsm", "empty")
    preprocessing, rows = preparing.fitted(data, options.narrowed(PrepareOptions), supervised=True, mix=not is_fsm)
    if is_fsm:
        from cbptool.stages import init_fsm

        fsm_options = options.narrowed(FsmOptions, method=options.method or "dendrogram")
        if options.init == "empty":
            return rows, init_fsm.empty(rows, preprocessing, fsm_options)
        return rows, init_fsm.init_fsm(rows, preprocessing, fsm_options, with_rules=False)
    units = int(_first_units(options, rows) or recipe.units(rows))
    if options.init == "rbf":
        network = _radial(rows.balanced(options.balance), units, options)
    else:
        limits.check_memory("training", 64 * units * rows.x.shape[1], "lower -k, or use --pca")
        x, rng = rows.thinned(ESTIMATE_ROWS).x, np.random.default_rng(options.seed)
        network = starts.perceptron(x, units, rows.outputs, options.activation or "sigmoid", options.width or 1, rng)
    return rows, Model(preprocessing, network, rows.target)


def validation_data(options: TrainOptions, data: Dataset) -> Dataset | None:
    """The --valid file is read as the training file was."""
    if options.valid is None or isinstance(options.valid, Dataset):
        return options.valid
    if data.options.labels is not None:
        data = replace(data, options=data.options.changed(labels=None))
    return Dataset.read(options.valid, Request(data.options))


def _start(data: Dataset, model: Model | None, options: TrainOptions) -> tuple[Rows, Model]:
    """The rows, and a network to train: a codebook first goes through the stages that it lacks."""
    if model is None:
        rows, model = _afresh(data, options)
    else:
        rows = preparing.inherited(data, model.preprocessing, model.target)
    for name in sorted(options.non_default().keys() & {"until_correct", "grow", "smoothing", "widths"}):
        rows.require_classes(options.flag(name))
    if len(rows.classes) == 1:
        raise DataError(f"{data.table.source} has only one class, {quote(rows.classes[0])}; check --label")
    if not model.calibrated:
        model = calibrate(rows, model, options.narrowed(CalibrateOptions))
    return rows, convert(rows, model, options.narrowed(ConvertOptions)) if model.kind == "codebook" else model


def _learned(job: Job, model: Model) -> tuple[Model, Document]:
    if model.kind == "cbp":
        return backpropagate(job, model)
    from cbptool.stages.training.learn_fsm import learn

    return learn(job, model)


def train(data: Dataset, model: Model | None, options: TrainOptions, began: float | None = None) -> Model:
    """`began` is when the clock of --max-seconds started, on that of time.monotonic."""
    deadline = None if options.max_seconds is None else (began or time.monotonic()) + options.max_seconds
    valid, model = validation_data(options, data), model and without_threshold(model)
    if options.init == "auto" or (model and model.kind == "mixed"):
        from cbptool.stages.training import mixed

        return mixed.train(data, model, options, valid, deadline)
    rows, model = _start(data, model, options)
    checked = None if valid is None else preparing.inherited(valid, model.preprocessing, model.target)
    judges = None if checked is None else checked.balanced(options.balance)
    model, report = _learned(Job(rows.balanced(options.balance), options, judges, deadline), model)
    name, words = ("rmse", "RMSE {:.6g}") if rows.numeric else ("error", "error {:.2%}")
    report["units"], errors = len(model.classifier), "training " + words.format(report[name])
    if options.until_correct:
        report["converged"] = report["error"] == 0
    if valid is not None and checked is not None:
        usable = preparing.usable(valid, model.schema, True, model.target).data
        report[f"valid_{name}"] = checked.error(checked.answers(model.classifier, model.flow(usable)[0].whole()))
        errors += ", validation " + words.format(report[f"valid_{name}"])
    note(f"Trained {count(report['units'], 'unit')} for {count(report['epochs'], 'epoch')}: {errors}.")
    return explained(model, rows.origin, rows.weights).after("train", options, report, rows.record)
