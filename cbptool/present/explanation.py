"""Why a row gets its class."""

from typing import Any

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import DataError, UsageError, count, quote
from cbptool.kernels.search.nearest import assign
from cbptool.model.model import Model
from cbptool.stages.using.predict import ids_of
from cbptool.tables import cells, labels
from cbptool.tables.dataset import Dataset

_UNITS, _DIFFERENCES = 5, 8


def _find_row(data: Dataset, model: Model, wanted: str) -> int:
    """An id wins over a row's number."""
    ids = ids_of(data, model.schema)
    if ids and (level := cells.match([cells.tidy(wanted)], ids[1].levels)[0]) >= 0:
        rows = np.flatnonzero(ids[1].codes == level)
        if len(rows) > 1:
            raise UsageError(
                f"--row: {count(len(rows), 'row')} have the id {quote(wanted)}; the first is row {rows[0] + 1}"
            )
        if len(rows):
            return int(rows[0])
    if wanted.isdecimal() and 1 <= int(wanted) <= len(data):
        return int(wanted) - 1
    raise UsageError(
        f"--row: {data.table.source} has no row {quote(wanted)}; pass an id, or a number from 1 to {len(data):,}"
    )


def row_values(data: Dataset, model: Model, row: int) -> dict[str, Any]:
    """A row's inputs as they were given; a gap is None."""
    table, places = data.table.take(slice(row, row + 1)), model.schema.locate(data.table)
    values: dict[str, Any] = {}
    for column in model.schema.inputs:
        if column.role == "categorical" and column.name in places:
            values[column.name] = table.text(places[column.name]).cells()[0] or None
        else:
            number = float(table.values(places[column.name])[0]) if column.name in places else 0.0
            values[column.name] = number if np.isfinite(number) else None
    return values


def _described(units: list[int], data: Dataset, model: Model) -> list[dict[str, Any]]:
    """Each unit's centre in the data's terms or, where features cannot be undone, the row most like it."""
    described = model.classifier.describe()
    heads = [{"unit": unit + 1, "class": model.classes[described.classes[unit]]} for unit in units]
    if model.preprocessing.invertible:
        centres = model.preprocessing.records(described.centres[units])
        return [head | {"centre": centre} for head, centre in zip(heads, centres, strict=True)]
    rows = assign(described.centres[units], model.transform(data)).tolist()
    return [head | {"centre": None, "nearest_row": row + 1} for head, row in zip(heads, rows, strict=True)]


def _nearest_rival(model: Model, x: Array, label: int) -> list[int]:
    described = model.classifier.describe()
    rivals = np.flatnonzero(described.classes != label)
    return [int(rivals[np.square(described.centres[rivals] - x).sum(1).argmin()])] if len(rivals) else []


def _differences(model: Model, x: Array, values: dict[str, Any], rival: dict[str, Any]) -> list[dict[str, Any]]:
    shares = model.preprocessing.column_shares(x[None] - model.classifier.describe().centres[rival["unit"] - 1]) or {}
    names = sorted(shares, key=lambda name: -shares[name])[:_DIFFERENCES]
    return [
        {"column": name, "value": values[name], "rival": rival["centre"][name], "share": shares[name]} for name in names
    ]


def explain(data: Dataset, model: Model, wanted: str | None) -> dict[str, Any]:
    """The units' contributions, `other_units` and `bias` add up to `score`, the predicted class's output."""
    model.require_classes()
    if not len(data):
        raise DataError(f"{data.table.source} has no rows to explain")
    row = _find_row(data, model, wanted) if wanted else 0
    one = data.take(slice(row, row + 1))
    answers, x = model.answer(one, proba=True).warned(), model.transform(one)[0]
    label, probabilities = int(answers.predictions[0]), np.asarray(answers.probabilities)[0].tolist()
    parts, biases = model.classifier.contributions(x)
    parts, score = parts[:, label], float(parts[:, label].sum() + biases[label])
    chosen = [int(unit) for unit in np.argsort(-np.abs(parts), kind="stable")[:_UNITS] if parts[unit]]
    described = _described(chosen + _nearest_rival(model, x, label), data, model)
    rival = described[-1] if len(described) > len(chosen) else None
    values = row_values(data, model, row) if model.preprocessing.invertible else None
    ids, truth = ids_of(one, model.schema), labels.find(one.table, model.schema, one.options)
    return {
        "row": row + 1,
        "id": ids and ids[1].cells()[0],
        "label": truth and truth.cells()[0],
        "prediction": model.classes[label],
        "probability": probabilities[label],
        "probabilities": dict(zip(model.classes, probabilities, strict=True)),
        "score": score,
        "bias": float(biases[label]),
        "other_units": float(np.delete(parts, chosen).sum()),
        "units": [
            unit | {"contribution": float(parts[number]), "share": float(parts[number] / score) if score else None}
            for unit, number in zip(described, chosen, strict=False)
        ],
        "values": values,
        "rival": rival,
        "differences": _differences(model, x, values, rival) if values and rival else [],
    }
