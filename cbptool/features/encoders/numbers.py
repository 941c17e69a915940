"""Columns of numbers, all at once: a table may have very many."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import DataError
from cbptool.features.encoders.base import Blocks, Graph, Inputs, require_all
from cbptool.tables import cells
from cbptool.tables.schema import Schema

_MEDIAN_ROWS = 512  # For a column without gaps, whose median may never be needed.
_SCAN_CELLS = 1 << 20


def _have_gaps(inputs: Inputs, places: Array) -> Array:
    found, size = np.zeros(len(places), bool), max(1, _SCAN_CELLS // len(places))
    for first in range(0, len(inputs.table), size):
        block = inputs.table.block(slice(first, first + size), places)
        if block.dtype != np.uint8 and np.isnan(block.max()):
            found |= np.isnan(block.max(0))
    return found


@dataclass(frozen=True)
class Numbers:
    """A feature for each column. A gap becomes the column's median or, unless `filled`, stays NaN."""

    kind: ClassVar[str] = "numbers"

    columns: Sequence[str]
    fills: Sequence[float]
    gaps: Sequence[bool]  # Whether training saw any.
    filled: bool = True

    @classmethod
    def fit(cls, inputs: Inputs, columns: Sequence[str], filled: bool) -> "Numbers":
        table, places = inputs.table, np.array([inputs.places[name] for name in columns])
        some = np.sort(table.block(slice(None, None, max(1, len(table) // _MEDIAN_ROWS)), places).T.copy(), axis=1)
        fills = (some[:, (some.shape[1] - 1) // 2].astype(float) + some[:, some.shape[1] // 2]) / 2
        gaps = np.zeros(len(places), bool)
        for column in np.flatnonzero(_have_gaps(inputs, places) | ~np.isfinite(fills) | bool(inputs.markers)):
            values = table.values(places[column])
            known = values[np.isfinite(values) & ~np.isin(values, inputs.markers)]
            fills[column], gaps[column] = np.median(known) if len(known) else 0.0, len(known) < len(values)
        return cls(list(columns), fills.tolist(), gaps.tolist(), filled)

    @property
    def sources(self) -> Sequence[str]:
        return self.columns

    @property
    def names(self) -> Sequence[str]:
        return self.columns

    @property
    def sizes(self) -> Sequence[int]:
        return [0] * len(self.columns)

    def check(self) -> None:
        require_all(self.fills, int | float, len(self.columns))
        require_all([*self.gaps, self.filled], bool, len(self.columns) + 1)

    def encode(self, inputs: Inputs) -> Blocks:
        places = np.array([inputs.places.get(name, -1) for name in self.columns], np.intp)
        inputs.table.check_numbers(places, inputs.gaps)

        def block(rows: slice) -> Array:
            values = inputs.table.block(rows, places)
            is_clean = not inputs.markers and (values.dtype == np.uint8 or np.isfinite(values).all())
            return values if is_clean else self._with_gaps(values, inputs, rows, places)

        return block

    def _with_gaps(self, values: Array, inputs: Inputs, rows: slice, places: Array) -> Array:
        gaps = np.isnan(values) | np.isin(values, inputs.markers)
        for row, column in np.argwhere(np.isinf(values) & ~gaps)[:1]:
            raise DataError(
                f"{inputs.table.place(rows.start + row, places[column])}: '{values[row, column]}' is not a finite"
                " number; mend it, or name it with --missing"
            )
        for column in np.flatnonzero(gaps.any(0) & ~np.array(self.gaps)).tolist():
            inputs.found_gaps(self.columns[column], rows, gaps[:, column])
        return np.where(gaps, np.array(self.fills if self.filled else np.nan), values)

    def decode(self, features: Array) -> dict[str, list[Any]]:
        return dict(zip(self.columns, features.T.tolist(), strict=True))

    def condition(self, feature: int, above: bool, bound: float) -> dict[str, Any]:
        return {"column": self.columns[feature], "operator": ">" if above else "<=", "value": bound}

    def graph(self, g: Graph, schema: Schema) -> str:
        x = g.numbers(self.columns)
        gap = g("IsNaN", x)
        for marker in (value for text in schema.missing if (value := cells.number(text)) is not None):
            gap = g("Or", gap, g("Equal", x, marker))
        return g("Where", gap, np.array(self.fills if self.filled else np.nan, float), x)
