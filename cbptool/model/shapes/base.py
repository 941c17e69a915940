"""How a part's stored shape is declared and checked."""

import math
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cbptool.arrays import Array

Test = Callable[[Any], object]
Members = dict[str, Any]
"""A part's settings and arrays, by name."""


def require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def positive(value: Any) -> bool:
    return bool(0 < value < math.inf)


def among(allowed: Container[Any]) -> Test:
    return allowed.__contains__


def list_of(kind: Any) -> Test:
    return lambda values: isinstance(values, list) and all(isinstance(value, kind) for value in values)


def _count_centres(members: Members) -> dict[str, Any]:
    return {"units": len(members["centres"])}


@dataclass(frozen=True)
class Shape:
    """An array's axes are letters, and equal letters have equal sizes.

    The model sets three: i for a step's input, f for its output or the features, and c for the classes or outputs.
    After the letters, "?" lets an array be absent, and "*" lets it be empty.
    """

    home: str  # What makes the part of its members, below `cbptool`. It is imported only when needed.
    settings: Mapping[str, Test] = field(default_factory=dict)
    arrays: Mapping[str, str] = field(default_factory=dict)
    indices: Mapping[str, str] = field(default_factory=dict)  # Arrays of integers below the size of an axis.
    more: Callable[[Members, dict[str, int]], None] | None = None  # Any further check; it may set sizes.
    counts: Callable[[Members], dict[str, Any]] = _count_centres  # What `info` says of a predictor's size.

    def check(self, part: Members, arrays: Mapping[str, Array], sizes: dict[str, int]) -> None:
        known = part.keys() == {"kind", *self.settings} and arrays.keys() <= self.arrays.keys()
        require(known, f"{part['kind']} has the wrong members")
        for key, test in self.settings.items():
            require(test(part[key]), f"{key} is out of range")
        for name, axes in self.arrays.items():
            if name in arrays or "?" not in axes:
                _check_array(name, arrays[name], axes, sizes)
        for name in self.indices.keys() & arrays.keys():
            array, size = arrays[name], sizes[self.indices[name]]
            require(array.dtype.kind == "i" and ((array >= 0) & (array < size)).all(), f"{name} is out of range")
        if self.more:
            self.more({**part, **arrays}, sizes)


def _check_array(name: str, array: Array, axes: str, sizes: dict[str, int]) -> None:
    expected = tuple(sizes.setdefault(axis, size) for axis, size in zip(axes.rstrip("?*"), array.shape, strict=True))
    fits = array.shape == expected and (array.size or "*" in axes)
    require(fits, f"{name} has the shape {array.shape}, not {expected}")
    require(np.isfinite(array).all(), f"{name} is not finite")
