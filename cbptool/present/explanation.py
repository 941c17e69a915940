"""Why a row gets its class, its number or its segment."""

from typing import Any

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import DataError, UsageError, count, quote
from cbptool.kernels.search.nearest import assign
from cbptool.learning.target import Number
from cbptool.model.model import Answers, Model
from cbptool.present import prototypes
from cbptool.stages.using import requests
from cbptool.stages.using.predict import ids_of
from cbptool.stages.using.reasons import cells_of
from cbptool.stages.using.segments import segments
from cbptool.tables import cells, labels
from cbptool.tables.dataset import Dataset

_UNITS, _DIFFERENCES, _SEGMENT_ROWS = 5, 8, 30

Result = dict[str, Any]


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


def row_values(data: Dataset, model: Model, row: int) -> Result:
    """A row's inputs as they were given; a gap is None."""
    one, places, first = data.take(slice(row, row + 1)), model.schema.locate(data.table), np.zeros(1, int)
    found = {c.name: cells_of(one, places.get(c.name), first, c.role == "numeric")[0] for c in model.schema.inputs}
    return {name: float(cell) if isinstance(cell, int | float) else cell for name, cell in found.items()}


def name_of(model: Model, answer: int) -> str:
    """A class, the column of a number, or a segment's number as `predict` prints it."""
    if not model.calibrated:
        return str(answer)
    if isinstance(model.target, Number):
        return next((column.name for column in model.schema.columns if column.role == "label"), "the number")
    return model.classes[answer]


def _answer(model: Model, answers: Answers) -> Result:
    [said] = answers.predictions.tolist()
    if answers.probabilities is None:
        prediction = said if model.calibrated else name_of(model, said)
        return {"prediction": prediction, "probability": None, "probabilities": None}
    probabilities = answers.probabilities[0].tolist()
    return {
        "prediction": model.classes[said],
        "probability": probabilities[said],
        "probabilities": dict(zip(model.classes, probabilities, strict=True)),
    }


def _effects(model: Model, one: Dataset) -> Result:
    """The largest first. A version 1 model has none."""
    if not model.has_effects:
        return dict.fromkeys(("measure", "about", "base", "effects"))
    [about], [base], [effects] = model.effects(one)
    return {
        "measure": model.explainer.measure,
        "about": name_of(model, int(about)),
        "base": float(base),
        "effects": {model.schema.inputs[c].name: float(effects[c]) for c in np.argsort(-abs(effects), kind="stable")},
    }


def _parts(model: Model, x: Array, said: int) -> tuple[Array, float]:
    """What each part adds to the predicted class's output or to the number, and the bias."""
    if not model.calibrated:
        return np.eye(1, len(model.classifier), said)[0], 0.0
    parts, biases = model.classifier.contributions(x)
    if isinstance(model.target, Number):
        return model.target.deviation * parts[:, 0].astype(float), float(model.target.values(biases)[0])
    return parts[:, said].astype(float), float(biases[said])


def _described(units: list[int], owners: Array, data: Dataset, model: Model) -> list[Result]:
    """Each unit's centre in the data's terms or, where features cannot be undone, the row most like it."""
    heads = [{"unit": unit + 1, "class": None if owners[unit] < 0 else name_of(model, owners[unit])} for unit in units]
    if model.preprocessing.invertible:
        return [head | {"centre": centre} for head, centre in zip(heads, prototypes.records(model, units), strict=True)]
    rows = assign(model.classifier.describe().centres[units], model.transform(data)).tolist()
    return [head | {"centre": None, "nearest_row": row + 1} for head, row in zip(heads, rows, strict=True)]


def _cases(model: Model, data: Dataset, x: Array, said: int) -> Result:
    """The units that add the most to the score, and the nearest that speaks for another answer."""
    parts, bias = _parts(model, x, said)
    owners = model.classifier.describe().classes if model.calibrated else np.arange(len(model.classifier))
    own, score = parts[len(parts) - len(owners) :], float(parts.sum() + bias)  # Curves and rules come before them.
    chosen = [int(unit) for unit in np.argsort(-np.abs(own), kind="stable")[:_UNITS] if own[unit]]
    rivals = np.flatnonzero((owners != said) & (owners >= 0))
    rival = [int(rivals[prototypes.distances(model, x)[rivals].argmin()])] if len(rivals) else []
    described = _described(chosen + rival, owners, data, model)
    return {
        "score": score,
        "bias": bias,
        "other_units": float(np.delete(parts, [unit - len(owners) for unit in chosen]).sum()),
        "units": [
            unit | {"contribution": float(own[number]), "share": float(own[number] / score) if score else None}
            for unit, number in zip(described, chosen, strict=False)
        ],
        "rival": described[-1] if rival else None,
    }


def _differences(model: Model, x: Array, values: Result, rival: Result) -> list[Result]:
    shares = prototypes.shares_apart(model, x[None], rival["unit"] - 1)
    return [
        {"column": name, "value": values[name], "rival": rival["centre"][name], "share": shares[name]}
        for name in list(shares)[:_DIFFERENCES]
    ]


def _segment(model: Model, data: Dataset, said: int) -> Result:
    """The row's segment as `eval` describes it, if there are rows enough to tell what sets it apart."""
    if model.calibrated:
        return {}
    return {"segment": segments([data], model)["segments"][said] if len(data) >= _SEGMENT_ROWS else None}


def explain(data: Dataset, model: Model, wanted: str | None) -> Result:
    """`base` and the `effects` add up to the `measure` of `about`.

    The units' contributions, `other_units` and `bias` add up to `score`: the predicted class's output, or the number.
    """
    if model.calibrated:
        model = model.changed(target=requests.target_for(model, data.options))
    if not len(data):
        raise DataError(f"{data.table.source} has no rows to explain")
    row = _find_row(data, model, wanted) if wanted else 0
    one = data.take(slice(row, row + 1))
    answers, x = model.answer(one, proba=True).warned(), model.transform(one)[0]
    said = 0 if model.calibrated and isinstance(model.target, Number) else int(answers.predictions[0])
    cases = _cases(model, data, x, said)
    values = row_values(data, model, row) if model.preprocessing.invertible else None
    ids, truth = ids_of(one, model.schema), labels.find(one.table, model.schema, one.options)
    return {
        "row": row + 1,
        "id": ids and ids[1].cells()[0],
        "label": truth and truth.cells()[0],
        **_answer(model, answers),
        **_effects(model, one),
        **cases,
        **_segment(model, data, said),
        "values": values,
        "differences": _differences(model, x, values, cases["rival"]) if values and cases["rival"] else [],
    }
