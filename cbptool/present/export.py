"""A model for other programs."""

from pathlib import Path

from cbptool.errors import ModelError, UsageError, require
from cbptool.model.model import Model
from cbptool.system.files import PathLike
from cbptool.tables import cells


def _units_csv(model: Model) -> bytes:
    """A category has a column of its own, with its share in the centre, so that nothing is rounded away."""
    units, names = model.classifier.describe(), model.preprocessing.encoding.names
    rows = [[cells.spell(value) for value in row] for row in model.preprocessing.undo(units.centres).tolist()]
    if units.classes.min() >= 0:
        label = model.schema.name_of("label") or "class"
        names = [*names, label + "_" * (label in names)]
        rows = [[*row, model.classes[owner]] for row, owner in zip(rows, units.classes, strict=True)]
    return "".join(",".join(map(cells.quoted, row)) + "\n" for row in [names, *rows]).encode()


def exported(model: Model, output: PathLike) -> bytes:
    ending = Path(output).suffix.lower()
    if ending not in (".onnx", ".csv"):
        raise UsageError(f"{output}: the name must end in .onnx or .csv, which tells the format")
    if not model.preprocessing.invertible:
        fault = "cannot be expressed in ONNX" if ending == ".onnx" else "cannot be undone to the data's own units"
        raise ModelError(f"--features gradient {fault}; train with --features raw to export")
    if ending == ".csv":
        return _units_csv(model)
    model.require_classes()
    require("onnx", "onnx")
    from cbptool.present.onnx.model import to_onnx

    return to_onnx(model)
