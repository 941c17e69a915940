"""The columns that matter most to each row's answer, as columns of `predict`."""

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import ModelError
from cbptool.model.model import Model
from cbptool.stages.using import outliers
from cbptool.tables.dataset import Dataset
from cbptool.tables.table import Text


def _ranked(model: Model, data: Dataset) -> tuple[Array, Array]:
    """Each column's effect (rows, inputs), and what it ranks by. Without a target, what makes a row unfamiliar."""
    if model.calibrated:
        effects = model.effects(data).effects
        return effects, np.abs(effects) if model.explainer.measure == "number" else effects
    blame = outliers.strangeness(model, data, by_column=True).blame
    if blame is None:
        raise ModelError("--reasons names columns, and --features gradient keeps none")
    return blame, blame


def cells_of(data: Dataset, place: int | None, rows: Array, is_number: bool) -> Array:
    """Numbers as Python's own, whole ones as integers, and all else as text; a gap is None."""
    if place is None:  # A sparse table leaves its zeros out.
        return np.zeros(len(rows), object)
    table = data.table
    is_number = is_number and table.kind(place) != "time"
    values = table.values(place)[rows].astype(np.float64) if is_number else np.full(len(rows), np.nan)
    cells, is_word = values.astype(object), ~np.isfinite(values)
    is_whole = (np.abs(values) < 2**53) & (np.rint(values) == values)
    cells[is_whole] = values[is_whole].astype(np.int64)
    cells[is_word] = None
    if is_word.any() and (table.holds_text(place) or not is_number):
        text = table.text(place).take(rows[is_word])
        cells[is_word] = text.mapped([level or None for level in text.levels], object)
    return cells


def reasons(model: Model, data: Dataset, number: int) -> dict[str, Text | Array]:
    """`reason_1`, `value_1`, `effect_1` and so on, the strongest first."""
    (effects, keys), inputs, places = _ranked(model, data), model.schema.inputs, model.schema.locate(data.table)
    chosen = np.argsort(-keys, axis=1, kind="stable")[:, :number]
    values = np.empty(chosen.shape, object)
    for column in np.unique(chosen).tolist():
        rows, ranks = np.nonzero(chosen == column)
        values[rows, ranks] = cells_of(data, places.get(inputs[column].name), rows, inputs[column].role == "numeric")
    columns: dict[str, Text | Array] = {}
    for rank, own in enumerate(chosen.T):
        columns[f"reason_{rank + 1}"] = Text(own, [column.name for column in inputs])
        columns[f"value_{rank + 1}"] = values[:, rank]
        columns[f"effect_{rank + 1}"] = effects[np.arange(len(own)), own]
    return columns
