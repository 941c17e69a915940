"""What several stages work out in the same way."""

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import UsageError, count
from cbptool.learning.rows import Rows
from cbptool.model.familiarity import Familiarity
from cbptool.model.model import Model

ESTIMATE_ROWS = 8192
"""Rows enough for a quantile, a temperature or a mean distance."""


def check_budget(units: int, rows: Rows) -> None:
    if units < len(rows.classes):
        raise UsageError(f"-k {units} is too few: each of the {count(len(rows.classes), 'class')} needs a unit")


def per_class(rows: Rows, owners: Array) -> dict[str, int]:
    return dict(zip(rows.classes, np.bincount(owners, minlength=len(rows.classes)).tolist(), strict=True))


def familiar_with(model: Model, x: Array) -> Model:
    return model.changed(familiarity=Familiarity.of(x, model.centres))
