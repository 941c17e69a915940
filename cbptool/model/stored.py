"""What a model's artifact must hold. Kernels check no bounds, so every shape is checked here.

This module needs no Numba, which keeps `info` quick.
"""

import math
import os
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import ModelError, first_line
from cbptool.model import artifact
from cbptool.model.artifact import Document
from cbptool.system import limits
from cbptool.system.files import PathLike

# The axes of each array: i for a step's input, f for its output or the features, u for units,
# c for classes, k for knots and a for angles. An array with "?" may be absent.
_ARRAYS = {
    "strokes": {},
    "shift": {"kept": "f", "centre": "f", "scale": "f", "constants": "i"},
    "rank": {"knots": "kf", "values": "kf", "outside": "f"},
    "project": {"matrix": "if"},
    "familiarity": {"means": "uf", "scale": "f"},
    "codebook": {"centres": "uf", "masses": "u", "owners": "u?", "shares": "uc?", "radii": "u?", "gains": "u?"},
    "cbp": {
        "centres": "uf",
        "gains": "u",
        "extents": "u",
        "outputs": "uc",
        "biases": "c",
        "scales": "uf?",
        "slopes": "uf?",
        "radii": "u?",
    },
    "fsm": {
        "centres": "uf",
        "widths": "uf",
        "owners": "u",
        "masses": "u",
        "heights": "u",
        "angles": "ua?",
        "axes": "uff?",
    },
}
_INDICES = {"kept": "i", "owners": "c"}
_POSITIVE = (int, float)
_SETTINGS: dict[str, dict[str, Any]] = {
    "strokes": {
        "height": range(1, 10**5),
        "width": range(1, 10**5),
        "grid": range(1, 17),
        "span": _POSITIVE,
        "blur": _POSITIVE,
    },
    "familiarity": {"reach": _POSITIVE},
    "cbp": {"activation": ["gaussian", "sigmoid"], "sharp": [True, False], "temperature": _POSITIVE},
    "fsm": {
        "transfer": ["gaussian", "biradial", "rectangular"],
        "class_count": range(1, 10**5),
        "temperature": _POSITIVE,
    },
}
_COLUMN = {"name": str, "role": str, "reason": str, "levels": list, "fill": (int, float), "gaps": bool}
_SCHEMA = {
    "columns": list,
    "named": bool,
    "sparse": bool,
    "image": (list, type(None)),
    "missing": list,
    "labelled": bool,
}
_STAGE = {"command": str, "options": dict, "report": dict, "data": dict}
_TOP = {
    "classes": list,
    "label_type": str,
    "schema": dict,
    "steps": list,
    "classifier": dict,
    "stages": list,
    "unit": (int, float),
    "familiarity": (dict, type(None)),
}


def part_arrays(arrays: Mapping[str, Array], prefix: str) -> dict[str, Array]:
    return {name.removeprefix(prefix + "."): array for name, array in arrays.items() if name.startswith(prefix + ".")}


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def _check_record(record: Document, types: Mapping[str, Any]) -> None:
    _require(record.keys() == types.keys(), f"expected the keys {', '.join(types)}")
    for key, kind in types.items():
        _require(isinstance(record[key], kind), f"{key} has the wrong type")


def _check_part(part: Document, arrays: dict[str, Array], sizes: dict[str, int]) -> None:
    shapes, settings = _ARRAYS[part["kind"]], _SETTINGS.get(part["kind"], {})
    _require(
        part.keys() == {"kind", *settings} and arrays.keys() <= shapes.keys(), f"{part['kind']} has the wrong members"
    )
    for key, allowed in settings.items():
        _require(0 < part[key] < math.inf if allowed is _POSITIVE else part[key] in allowed, f"{key} is out of range")
    for name, axes in shapes.items():
        if name not in arrays and axes.endswith("?"):
            continue
        array = arrays[name]
        expected = tuple(sizes.setdefault(axis, size) for axis, size in zip(axes.rstrip("?"), array.shape, strict=True))
        _require(
            array.shape == expected and (array.size or name == "angles"),
            f"{name} has the shape {array.shape}, not {expected}",
        )
        _require(np.isfinite(array).all(), f"{name} is not finite")
        if name in _INDICES:
            _require(
                array.dtype.kind == "i" and 0 <= array.min() <= array.max() < sizes[_INDICES[name]],
                f"{name} is out of range",
            )
    _require(("shares" not in arrays) or "owners" in arrays, "shares need owners")


def _check(document: Document, arrays: dict[str, Array]) -> None:
    _check_record(document, _TOP)
    _check_record(document["schema"], _SCHEMA)
    columns, classifier = document["schema"]["columns"], document["classifier"]
    for records, types in ((columns, _COLUMN), (document["stages"], _STAGE)):
        for record in records:
            _check_record(record, types)
    texts = [*document["classes"], *document["schema"]["missing"], *(level for c in columns for level in c["levels"])]
    _require(all(isinstance(text, str) for text in texts), "classes and categories must be text")
    width = sum({"numeric": 1, "categorical": len(c["levels"])}.get(c["role"], 0) for c in columns)
    kinds = [step["kind"] for step in document["steps"]]
    _require(kinds[:1] == ["shift"] or kinds[:2] == ["strokes", "shift"], "the steps must start with a shift")
    for place, step in enumerate(document["steps"]):
        sizes = {"i": width, "f": width} if step["kind"] == "rank" else {"i": width}
        _check_part(step, part_arrays(arrays, f"step{place}"), sizes)
        _require(step["kind"] != "strokes" or step["height"] * step["width"] == width, "the image has the wrong size")
        width = 8 * step["grid"] ** 2 if step["kind"] == "strokes" else sizes["f"]
    classes = len(document["classes"])
    _require(
        classifier["kind"] in ("codebook", "cbp", "fsm") and classifier.get("class_count", classes) == classes,
        "the classifier is wrong",
    )
    _check_part(classifier, part_arrays(arrays, "classifier"), {"f": width, "c": classes, "a": width - 1})
    if document["familiarity"] is not None or "classifier.shares" in arrays or classifier["kind"] != "codebook":
        _check_part(document["familiarity"], part_arrays(arrays, "familiarity"), {"f": width})
    _require(len(arrays["classifier.centres"]) <= limits.UNITS, f"it has more than {limits.UNITS:,} units")


def read(path: PathLike) -> tuple[Document, dict[str, Array]]:
    """A checked model from a file, or from standard input for "-"."""
    name = "the model on standard input" if path == "-" else os.fspath(path)
    if path == "-":
        document, arrays = artifact.read(sys.stdin.buffer, name)
    else:
        try:
            with open(path, "rb") as stream:
                document, arrays = artifact.read(stream, name)
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError) as error:
            raise ModelError(f"{name}: {error.strerror}; name a model file") from None
    if "checkpoint" in document:
        raise ModelError(f"{name} is a checkpoint, not a model; run the train command again to finish it")
    try:
        _check(document, arrays)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ModelError(f"{name} is not a valid model: {first_line(error)}") from None
    return document, arrays


def summary(document: Document, arrays: Mapping[str, Array]) -> Document:
    """What `info` shows."""
    columns = document["schema"]["columns"]
    inputs = [column["name"] for column in columns if column["role"] in ("numeric", "categorical")]
    relevance = document["stages"][-1]["report"].get("relevance") if document["stages"] else None
    return {
        "format_version": artifact.VERSION,
        "kind": document["classifier"]["kind"],
        "units": len(arrays["classifier.centres"]),
        "features": arrays["classifier.centres"].shape[1],
        "classes": document["classes"],
        "columns": inputs,
        "roles": [{key: column[key] for key in ("name", "role", "reason")} for column in columns],
        "relevance": relevance,
        "preprocessing": [step["kind"] for step in document["steps"]],
        "classifier": document["classifier"],
        "stages": document["stages"],
    }
