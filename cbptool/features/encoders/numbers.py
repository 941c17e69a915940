"""Columns of numbers, all at once: a table may have very many."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import DataError
from cbptool.features.encoders.base import Blocks, Graph, Inputs, Record, require_all
from cbptool.features.encoders.sentinels import sentinels_in
from cbptool.tables import cells
from cbptool.tables.schema import Schema
from cbptool.tables.table import WIDE

Reader = Callable[[slice, Array], Array]
"""From some rows, and the places of some of an encoder's columns, to their numbers. A gap is NaN."""

_SAMPLE_ROWS = 512  # For a column without gaps, whose median may never be needed.
_SCAN_CELLS = 1 << 18
_PLAIN_TYPES = {float, int}


def _extremes(read: Reader, rows: int, every: Array) -> tuple[Array, Array]:
    """NaN for a column with a gap."""
    low, high, size = np.full(len(every), np.inf), np.full(len(every), -np.inf), max(1, _SCAN_CELLS // len(every))
    for first in range(0, rows, size):
        block = read(slice(first, first + size), every)
        # NumPy is slow to go down a few columns, so rows are laid side by side.
        folds = math.gcd(len(block), 256) if len(every) < 64 else 1
        wide = block.reshape(len(block) // folds, -1)
        low = np.minimum(low, wide.min(0).reshape(folds, -1).min(0))
        high = np.maximum(high, wide.max(0).reshape(folds, -1).max(0))
    return low, high


def _median(ordered: Array) -> Array:
    size = ordered.shape[-1]
    return np.asarray(ordered[..., (size - 1) // 2] / 2 + ordered[..., size // 2] / 2)


@dataclass(frozen=True)
class Numbers:
    """A feature for each column, and then an indicator of gaps for each `marked` one.

    A gap becomes the column's median or, unless `filled`, stays NaN.
    """

    kind: ClassVar[str] = "numbers"

    columns: Sequence[str]
    fills: Sequence[float] = ()
    gaps: Sequence[bool] = ()  # Whether training saw any.
    filled: bool = True
    marked: Sequence[str] = ()
    sentinels: Mapping[str, Sequence[float]] = field(default_factory=dict)  # Values that stand for a gap.
    lows: Sequence[float] = ()  # These three say which values are possible. Images and version 1 have none.
    highs: Sequence[float] = ()
    whole: Sequence[bool] = ()

    def reader(self, inputs: Inputs) -> Reader:
        places = np.array([inputs.places.get(name, -1) for name in self.columns], np.intp)
        inputs.table.check_numbers(places, inputs.gaps)
        return lambda rows, some: inputs.table.block(rows, places[some])

    def fit(self, inputs: Inputs, marks: bool) -> Self:
        """With `marks`, a column with gaps gets an indicator, and a sentinel such as -999 counts as a gap."""
        read, rows, every = self.reader(inputs), len(inputs.table), np.arange(len(self.columns))
        some = read(slice(None, None, max(1, rows // _SAMPLE_ROWS)), every)
        ordered = np.sort(np.array(some.T, np.float64, order="C"))
        fills, gaps = _median(ordered), np.zeros(len(every), bool)
        if inputs.schema.image and some.dtype == np.uint8 and not inputs.markers:
            return replace(self, fills=fills.tolist(), gaps=gaps.tolist())
        # A narrow table keeps its columns apart, and is quickest read so.
        parts = [every] if inputs.table.matrix or len(every) > WIDE else every[:, None]
        lows, highs = np.hstack([_extremes(read, rows, part) for part in parts])
        whole = np.asarray(~(np.floor(ordered) < ordered).any(1))
        sentinels = sentinels_in(ordered, inputs.markers) if marks else {}
        unclean = ~np.isfinite(lows) | ~np.isfinite(highs) | bool(inputs.markers) | np.isin(every, list(sentinels))
        for place in np.flatnonzero(unclean).tolist():
            values = read(slice(None), every[place : place + 1])[:, 0].astype(np.float64)
            known = values[np.isfinite(values) & ~np.isin(values, [*inputs.markers, *sentinels.get(place, ())])]
            gaps[place], known = len(known) < len(values), np.sort(known) if len(known) else np.zeros(1)
            fills[place], lows[place], highs[place] = _median(known), known[0], known[-1]
            whole[place] = (np.floor(known) == known).all()
        return replace(
            self,
            fills=fills.tolist(),
            gaps=gaps.tolist(),
            marked=[self.columns[place] for place in np.flatnonzero(gaps & marks).tolist()],
            sentinels={self.columns[place]: values for place, values in sentinels.items()},
            lows=lows.tolist(),
            highs=highs.tolist(),
            whole=(whole & (lows % 1 == 0) & (highs % 1 == 0)).tolist(),
        )

    def unfilled(self) -> Self:
        """With NaN for a gap, and every other value as it is."""
        return replace(self, filled=False, sentinels={})

    @property
    def sources(self) -> Sequence[str]:
        return [*self.columns, *self.marked]

    @property
    def names(self) -> Sequence[str]:
        return [*self.columns, *(f"{name}=" for name in self.marked)]

    @property
    def sizes(self) -> Sequence[int]:
        return [0] * len(self.columns) + [1] * len(self.marked)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.columns)}

    @cached_property
    def _marked(self) -> list[int]:
        return [self._places[name] for name in self.marked]

    @cached_property
    def _sentinels(self) -> Array:
        """(at most two, columns), with NaN where a column has fewer."""
        table = np.full((max(map(len, self.sentinels.values()), default=0), len(self.columns)), np.nan)
        for name, values in self.sentinels.items():
            table[: len(values), self._places[name]] = values
        return table

    def check(self) -> None:
        size, limited = len(self.columns), len(self.columns) * bool(self.lows)
        require_all([*self.fills, *self.lows, *self.highs], int | float, size + 2 * limited)
        require_all([*self.gaps, self.filled, *self.whole], bool, size + 1 + limited)
        require_all([*self._marked, self._sentinels.size], int)  # They are of columns that it has.

    def encode(self, inputs: Inputs) -> Blocks:
        read, every = self.reader(inputs), np.arange(len(self.columns))

        def block(rows: slice) -> Array:
            values = read(rows, every)
            is_plain = not (inputs.markers or self.marked or self.sentinels)
            is_clean = is_plain and (values.dtype == np.uint8 or np.isfinite(values).all())
            return values if is_clean else self._with_gaps(values, inputs, rows)

        return block

    def _with_gaps(self, values: Array, inputs: Inputs, rows: slice) -> Array:
        gaps = np.isnan(values)
        for marker in (*inputs.markers, *self._sentinels):
            gaps |= values == marker
        if (endless := np.isinf(values) & ~gaps).any():
            row, column = np.argwhere(endless)[0]
            raise DataError(
                f"{inputs.table.place(rows.start + row, inputs.places[self.sources[column]])}: '{values[row, column]}'"
                " is not a finite number; mend it, or name it with --missing"
            )
        for column in np.flatnonzero(gaps.any(0) & ~np.array(self.gaps)).tolist():
            inputs.found_gaps(self.sources[column], rows, gaps[:, column])
        values = np.where(gaps, np.array(self.fills if self.filled else np.nan), values)
        return np.concatenate([values, gaps[:, self._marked]], axis=1) if self.marked else values

    def values_in(self, record: Record) -> list[Any] | None:
        """`reader`, for one row."""
        return [record[name] for name in self.columns]

    def row(self, record: Record) -> list[float] | None:
        values = self.values_in(record)
        if values is None or any(values[self._places[name]] in own for name, own in self.sentinels.items()):
            return None
        if _PLAIN_TYPES.issuperset(map(type, values)) and math.isfinite(sum(values)):
            return values + [0.0] * len(self.marked)
        gaps = [value is None or (isinstance(value, float) and math.isnan(value)) for value in values]
        for place, value in enumerate(values):
            if not (self.gaps[place] if gaps[place] else isinstance(value, int | float) and math.isfinite(value)):
                return None
            values[place] = value if not gaps[place] else self.fills[place] if self.filled else math.nan
        return values + [float(gaps[place]) for place in self._marked]

    def decode(self, features: Array) -> dict[str, list[Any]]:
        size = len(self.columns)
        values, gaps = features[:, :size], np.isnan(features[:, :size])
        if self.lows:
            values = np.clip(np.where(self.whole, np.round(values) + 0.0, values), self.lows, self.highs)
        gaps[:, self._marked] |= features[:, size:] > 0.5
        return dict(zip(self.columns, np.where(gaps, np.array(None), values).T.tolist(), strict=True))

    def condition(self, feature: int, above: bool, bound: float) -> dict[str, Any]:
        if feature >= len(self.columns):
            return {"column": self.sources[feature], "operator": "==" if above else "!=", "value": ""}
        return {"column": self.columns[feature], "operator": ">" if above else "<=", "value": bound}

    def graph_input(self, g: Graph) -> str:
        """`reader`, in ONNX."""
        return g.numbers(self.columns)

    def graph(self, g: Graph, schema: Schema) -> str:
        x = self.graph_input(g)
        gap = g("IsNaN", x)
        markers = [value for text in schema.missing if (value := cells.number(text)) is not None]
        for marker in (*markers, *self._sentinels):
            gap = g("Or", gap, g("Equal", x, marker))
        x = g("Where", gap, np.array(self.fills if self.filled else np.nan, float), x)
        if not self.marked:
            return x
        return g("Concat", x, g("Gather", g.cast(gap, np.float64), self._marked, axis=1), axis=1)
