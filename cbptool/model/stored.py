"""Reading and checking a model's artifact. This needs no Numba, which keeps `info` quick."""

import os
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

from cbptool.arrays import Array
from cbptool.errors import ModelError, first_line
from cbptool.features.encoding import Encoding
from cbptool.model import artifact, shapes
from cbptool.model.artifact import Document
from cbptool.model.migrations import migrated
from cbptool.model.shapes.base import require
from cbptool.system.files import PathLike
from cbptool.tables.schema import Schema

_STAGE = {"command": str, "options": dict, "report": dict, "data": dict}
_TOP = {
    "target": dict | None,
    "schema": dict,
    "encoders": list,
    "steps": list,
    "magnitude": int | float,
    "classifier": dict,
    "relevance": dict | None,
    "rules": dict | None,
    "stages": list,
}


class Stored(NamedTuple):
    """A model as its file holds it, after any migration."""

    document: Document
    arrays: Mapping[str, Array]
    version: int = artifact.VERSION  # Of the file.

    def arrays_of(self, prefix: str) -> dict[str, Array]:
        return {name.partition(".")[2]: array for name, array in self.arrays.items() if name.startswith(prefix + ".")}

    def encoding(self) -> Encoding:
        return Encoding.restored(Schema.restored(self.document["schema"]), self.document["encoders"])

    def check(self) -> dict[str, int]:
        """Raises ValueError and its like where something is wrong. Returns the sizes f and c."""
        document = self.document
        _check_record({key: document[key] for key in document.keys() - shapes.parts.SHAPES.keys()}, _TOP)
        for stage in document["stages"]:
            _check_record(stage, _STAGE)
        width = self.encoding().width
        classifier, sizes = document["classifier"], {"f": width, "c": 0}
        shapes.steps.check_order([step["kind"] for step in document["steps"]], classifier["kind"])
        for place, step in enumerate(document["steps"]):
            own = {"i": sizes["f"]}
            shapes.STEPS[step["kind"]].check(step, self.arrays_of(f"step{place}"), own)
            sizes["f"] = own["f"]
        if document["target"] is not None:
            shapes.TARGETS[document["target"]["kind"]].check(document["target"], {}, sizes)
        shapes.PREDICTORS[classifier["kind"]].check(classifier, self.arrays_of("classifier"), dict(sizes))
        for name, shape in shapes.parts.SHAPES.items():
            if document.get(name) is not None:
                require(document[name]["kind"] == name, f"{name} is of the wrong kind")
                shape.check(document[name], self.arrays_of(name), sizes | {"w": width})
        return sizes

    def summary(self) -> Document:
        """What `info` shows."""
        document, schema = self.document, Schema.restored(self.document["schema"])
        classifier, target = document["classifier"], document["target"] or {}
        return {
            "format_version": self.version,
            "kind": classifier["kind"],
            "task": target.get("kind"),
            **shapes.PREDICTORS[classifier["kind"]].counts(classifier | self.arrays_of("classifier")),
            "features": self.check()["f"],
            "classes": target.get("names", []),
            "positive": target.get("positive") or None,
            "threshold": target.get("threshold"),
            "columns": [column.name for column in schema.inputs],
            "roles": [{"name": c.name, "role": c.role, "reason": c.reason} for c in schema.columns],
            "relevance": document["relevance"],
            "preprocessing": [step["kind"] for step in document["steps"]],
            "classifier": classifier,
            "stages": document["stages"],
        }


def _check_record(record: Document, types: Mapping[str, Any]) -> None:
    require(record.keys() == types.keys(), f"expected the keys {', '.join(types)}")
    for key, kind in types.items():
        require(isinstance(record[key], kind), f"{key} has the wrong type")


def _contents(path: PathLike, name: str) -> tuple[Document, dict[str, Array], int]:
    if path == "-":
        return artifact.read(sys.stdin.buffer, name)
    try:
        with open(path, "rb") as stream:
            return artifact.read(stream, name)
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError) as error:
        raise ModelError(f"{name}: {error.strerror}; name a model file") from None


def read(path: PathLike) -> Stored:
    """A checked model from a file, or from standard input for "-"."""
    name = "the model on standard input" if path == "-" else os.fspath(path)
    document, arrays, version = _contents(path, name)
    if "checkpoint" in document:
        raise ModelError(f"{name} is a checkpoint, not a model; run the train command again to finish it")
    try:
        stored = Stored(migrated(document, version), arrays, version)
        stored.check()
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise ModelError(f"{name} is not a valid model: {first_line(error)}") from None
    return stored
