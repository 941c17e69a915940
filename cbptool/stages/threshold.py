"""From a probability to a decision: the threshold at which a network predicts the positive class of two."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from cbptool.errors import DataError, GateError, UsageError, count, quote
from cbptool.learning.target import Classes
from cbptool.metrics import thresholds
from cbptool.metrics.classes import ClassTally, wilson
from cbptool.metrics.ranking import Curve
from cbptool.model.model import Model
from cbptool.options.using import ThresholdOptions
from cbptool.progress import note, warn
from cbptool.stages.using.evaluate import measure
from cbptool.tables.dataset import Dataset


def _check_model(model: Model, flag: str) -> None:
    if model.kind == "codebook":
        raise UsageError(f"{flag} sets a network's threshold, and this is a codebook; pass it through cbptool train")
    if len(model.classes) != 2:
        has = f"has {count(len(model.classes), 'class')}" if model.classes else "predicts a number"
        raise UsageError(f"{flag} sets a threshold between two classes, and the model {has}")


def _meeting(curve: Curve, options: ThresholdOptions) -> float:
    if options.recall is not None:
        return thresholds.for_recall(curve, options.recall)
    if options.cost is not None:
        return thresholds.for_cost(curve, options.cost)
    assert options.precision is not None
    threshold = thresholds.for_precision(curve, options.precision)
    if threshold is None:
        raise GateError(
            f"no threshold gives --precision {options.precision:g} on these rows;"
            f" the highest that they support is {thresholds.precisions(curve).max():.4g}"
        )
    return threshold


def _share(name: str, part: int, whole: int) -> str:
    low, high = wilson(part, whole)
    return f"{name} {part / whole:.1%} (95% interval {low:.1%} to {high:.1%})"


def set_threshold(blocks: Iterable[Dataset], model: Model, options: ThresholdOptions) -> Model:
    _check_model(model, options.flag(options.goals[0]))
    measurement = measure(blocks, model)
    figures, tally = measurement.figures(), measurement.tally
    assert isinstance(tally, ClassTally)
    positive, ranking = figures["positive"], tally.positive_ranking()
    if ranking is None:
        raise DataError(f"{measurement.source} has rows of only one class, and a threshold needs both")
    threshold = _meeting(ranking.curve(), options)
    _, [hits], [false_alarms] = (part.tolist() for part in ranking.curve(np.array([threshold])))
    flagged, positives = hits + false_alarms, ranking.positives.total
    note(
        f"Predicting {quote(positive)} from a probability of {threshold:.4g} flags {flagged:,} of {tally.rows:,} rows."
    )
    if flagged:
        note(f"{_share('Recall', hits, positives)}; {_share('precision', hits, flagged)}.")
    else:
        warn(f"At this cost it is cheapest to predict {quote(positive)} for none of these rows.")
    if measurement.is_training_data:
        warn("The model was trained on these rows, so new ones will fall short of the goal; calibrate on others.")
    report = {"threshold": threshold, "recall": hits / positives, "precision": hits / flagged if flagged else None}
    model = model.changed(target=replace(tally.target, positive=positive, threshold=threshold))
    return model.after("calibrate", options, report, measurement.record)


def without_threshold(model: Model) -> Model:
    """For a stage that changes the probabilities, which the threshold was chosen for."""
    if not isinstance(model.target, Classes) or model.target.threshold is None:
        return model
    note(f"Cleared the threshold of {model.target.threshold:.4g}; set it again with cbptool calibrate.")
    return model.changed(target=replace(model.target, threshold=None))
