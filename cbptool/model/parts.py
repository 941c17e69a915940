"""A part of a model, which is a dataclass, as settings and named arrays; and the way back."""

import pkgutil
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from cbptool.arrays import Array
from cbptool.model.artifact import Document
from cbptool.model.shapes import SHAPES


def _widened(array: Array) -> Array:
    return np.array(array, np.int64 if array.dtype.kind in "iu" else np.float64, order="C")


def store(part: Any, prefix: str, arrays: dict[str, Array]) -> Document | None:
    """Its settings. Its arrays join `arrays`, under the prefix."""
    if part is None:
        return None
    values = {field.name: getattr(part, field.name) for field in fields(part)}
    arrays |= {f"{prefix}.{name}": _widened(value) for name, value in values.items() if isinstance(value, np.ndarray)}
    settings = {name: getattr(part, name) for name in SHAPES[part.kind].settings}
    return {"kind": part.kind} | {name: list(v) if isinstance(v, tuple) else v for name, v in settings.items()}


def restore(settings: Document | None, arrays: Mapping[str, Array]) -> Any:
    if settings is None:
        return None
    make = pkgutil.resolve_name(f"cbptool.{SHAPES[settings['kind']].home}")
    values = {key: value for key, value in settings.items() if key != "kind"}
    return make(**values, **{name: _widened(array) for name, array in arrays.items()})
