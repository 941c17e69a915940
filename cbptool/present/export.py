"""A model for other programs."""

from pathlib import Path
from typing import Any

import numpy as np

from cbptool.errors import ModelError, UsageError, require
from cbptool.learning.predictor import Units
from cbptool.learning.target import Number
from cbptool.model.model import Model
from cbptool.stages.profiling import many_levelled
from cbptool.system.files import PathLike
from cbptool.tables import cells


def _about(model: Model, units: Units) -> dict[str, list[Any]]:
    """What each unit answers: its class, a number's value at its centre, or else its segment and its rows."""
    label = model.schema.name_of("label")
    if isinstance(model.target, Number) and model.calibrated:
        centres = np.ascontiguousarray(units.centres, np.float32 if model.preprocessing.steps else np.float64)
        return {label or "value": model.answer_features(centres)[0].tolist()}
    if units.classes.min() >= 0:
        return {label or "class": [model.classes[owner] for owner in units.classes]}
    return {"segment": list(range(len(units.centres))), "rows": units.strengths.round(6).tolist()}


def _centres(model: Model, units: Units) -> dict[str, list[Any]]:
    """By column. A number is not rounded, as it is for people, so that --from gives the same centres again."""
    encoding, encoded = model.preprocessing.encoding, model.preprocessing.undo(units.centres)
    records = encoding.decode(encoded)
    columns = {name: [record[name] for record in records] for name in records[0]}
    for name, size, exact in zip(encoding.names, encoding.sizes, encoded.T.tolist(), strict=True):
        if name in columns and not size:
            pairs = zip(columns[name], exact, strict=True)
            columns[name] = [own if isinstance(shown, float) else shown for shown, own in pairs]
    if model.profile and len(model.profile.commonest) == len(records):
        for name, codes in zip(many_levelled(model), model.profile.commonest.T.tolist(), strict=False):
            named = dict(enumerate(encoding.levels[name]))
            columns[name] = [named.get(code, shown) for code, shown in zip(codes, columns[name], strict=True)]
    return columns


def _cell(value: Any) -> str:
    return "" if value is None else cells.spell(value) if isinstance(value, float) else str(value)


def _units_csv(model: Model) -> bytes:
    units = model.classifier.describe()
    if not len(units.centres):
        raise ModelError("a CSV file lists prototypes, and this model has none; see cbptool rules, or export to .onnx")
    columns = _centres(model, units)
    taken = {name.casefold() for name in columns}
    for name, own in _about(model, units).items():
        while name.casefold() in taken:
            name += "_"
        columns[name] = own
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    return "".join(",".join(cells.quoted(_cell(value)) for value in row) + "\n" for row in rows).encode()


def exported(model: Model, output: PathLike) -> bytes:
    ending = Path(output).suffix.lower()
    if ending not in (".onnx", ".csv"):
        raise UsageError(f"{output}: the name must end in .onnx or .csv, which tells the format")
    if not model.preprocessing.invertible:
        fault = "cannot be expressed in ONNX" if ending == ".onnx" else "cannot be undone to the data's own units"
        raise ModelError(f"--features gradient {fault}; train with --features raw to export")
    if ending == ".csv":
        return _units_csv(model)
    model.require_target()
    require("onnx", "onnx")
    from cbptool.present.onnx.model import to_onnx

    return to_onnx(model)
