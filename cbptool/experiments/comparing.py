"""Two models on the same rows."""

import math

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import DataError
from cbptool.model.artifact import Document
from cbptool.model.model import Model
from cbptool.stages.using.evaluate import labelled_rows
from cbptool.tables.dataset import Dataset


def mcnemar(first: int, second: int) -> float:
    """The two-sided chance of so uneven a split of the rows that only one model gets right."""
    rows = first + second
    whole = math.lgamma(rows + 1) - rows * math.log(2)
    terms = (math.exp(whole - math.lgamma(i + 1) - math.lgamma(rows - i + 1)) for i in range(min(first, second) + 1))
    return 1.0 if abs(first - second) <= 1 else min(1.0, 2 * math.fsum(terms))


def _right(data: Dataset, model: Model) -> Array:
    model.require_classes()
    rows, truth, _ = labelled_rows(data, model, list(model.classes))
    return np.asarray(model.answer(rows).warned().predictions == truth)


def compare(data: Dataset, first: Model, second: Model) -> Document:
    names = [model.schema.name_of("label") for model in (first, second)]
    if None not in names and len({str(name).casefold() for name in names}) > 1 and data.options.label is None:
        raise DataError(f"the models predict different columns, {names[0]!r} and {names[1]!r}; pass --label")
    one, two = _right(data, first), _right(data, second)
    if not len(one):
        raise DataError(f"{data.table.source} has no rows with a label to compare by")
    neither, only_second, only_first, both = np.bincount(2 * one + two, minlength=4).tolist()
    return {
        "rows": len(one),
        "accuracy": [float(one.mean()), float(two.mean())],
        "p_value": mcnemar(only_first, only_second),
        "counts": {"both": both, "only_first": only_first, "only_second": only_second, "neither": neither},
    }
