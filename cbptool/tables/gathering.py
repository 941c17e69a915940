"""One table of a file's blocks, in little memory."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import DataError
from cbptool.system import limits
from cbptool.tables.formats import frames
from cbptool.tables.schema import Request
from cbptool.tables.table import Cells, Table, Text, as_text, is_exact_as_float

_NARROW_FROM = 1 << 23  # Cells. Larger tables hold measurements in float32, as features are.
_FAR = 64  # Spreads between a column and zero, beyond which float32 would blur its values.
_SAMPLE_ROWS = 256
_LEVEL_BYTES = 100  # About what a distinct text takes, with its entry in a dict.
_INTEGERS = [np.iinfo(kind) for kind in (np.int8, np.int16, np.int32, np.int64)]


def _fits_float32(values: Array) -> bool:
    """Whether these values, (rows, columns), can be held in float32 without changing the features made of them.

    Features are float32 too, but centred first. So a column far from zero, such as latitudes within one town,
    needs more digits now than it will then.
    """
    if values.dtype.itemsize <= 4 or not values.size:
        return True
    if np.fmax.reduce(values, None, initial=0) >= 2**24 or np.fmin.reduce(values, None, initial=0) <= -(2**24):
        return False
    # Quartiles, as a range would be stretched by one odd value. Gaps sort last.
    some = np.sort(values[:: max(1, len(values) // _SAMPLE_ROWS)], axis=0)
    known, columns = np.count_nonzero(~np.isnan(some), axis=0), np.arange(some.shape[1])
    low, high = some[known // 4, columns], some[known * 3 // 4, columns]
    size = np.maximum(-low, high)
    doubtful = values[:, ~((size <= _FAR * (high - low)) & (size > 1e-20))]
    return np.array_equal(doubtful.astype(np.float32), doubtful, equal_nan=True)


def _smallest(integers: Array) -> Array:
    low, high = (int(integers.min()), int(integers.max())) if len(integers) else (0, 0)
    kind = next((info.dtype for info in _INTEGERS if info.min <= low and high <= info.max), np.dtype(np.uint64))
    return integers.astype(kind, copy=False)


class _GrowingArray:
    """A column, or a matrix, that grows in place, and so is never held twice."""

    def __init__(self, decimal: str | None = ".", narrow: bool = False) -> None:
        self._array: Array | None = None
        self._levels: dict[str, int] | None = None  # Once it is text, and the array holds codes.
        self._kinds: set[str] = set()
        self._decimal, self._narrow = decimal, narrow

    @property
    def nbytes(self) -> int:
        return (0 if self._array is None else self._array.nbytes) + _LEVEL_BYTES * len(self._levels or ())

    def _can_hold(self, values: Array) -> bool:
        """Whether one array can hold these values and the earlier ones, each as it is."""
        if self._array is None or self._array.dtype.kind == values.dtype.kind:
            return True
        both = (self._array, values)
        return all(array.dtype.kind in "iuf" and is_exact_as_float(array) for array in both)

    def add(self, column: Cells, is_large: bool = False) -> None:
        if isinstance(column, Text) or self._levels is not None or not self._can_hold(column):
            self._add_text(column)
        elif column.dtype.kind not in "iuf":
            self._extend(column)
        elif column.dtype.kind == "f" or (self._array is not None and self._array.dtype.kind == "f"):
            self._add_floats(column if column.dtype.kind == "f" else column.astype(np.float64), is_large)
        else:
            is_kept = column.ndim == 2 or (self._array is not None and self._array.dtype == np.uint64)
            self._extend(column if is_kept else _smallest(column))

    def _add_floats(self, values: Array, is_large: bool) -> None:
        if self._array is not None and self._array.dtype.kind != "f":
            earlier, self._array = self._array.astype(np.float64), None
            self._add_floats(earlier, is_large)
        self._narrow = self._narrow and _fits_float32(values if values.ndim == 2 else values[:, None])
        if self._narrow and is_large:
            self._array = None if self._array is None else self._array.astype(np.float32, copy=False)
            values = values.astype(np.float32, copy=False)
        self._extend(values)

    def _add_text(self, column: Cells) -> None:
        """A column's words may first turn up in a late block."""
        if self._levels is None:
            earlier, self._array, self._levels = self._array, None, {}
            if earlier is not None:
                self._add_text(earlier)
        text = column if isinstance(column, Text) else as_text(column)
        levels = text.levels
        if text.kind == "float" and self._decimal == ",":
            levels, text = [level.replace(".", ",") for level in levels], replace(text, kind="text")
        self._kinds |= {text.kind} if any(levels) else set()
        codes = np.array([self._levels.setdefault(level, len(self._levels)) for level in levels], np.int32)
        self._extend(_smallest(codes).take(text.codes))

    def _extend(self, values: Array) -> None:
        if self._array is None:
            self._array = np.array(values, order="C")
            return
        start = len(self._array)
        self._array = self._array.astype(np.result_type(self._array, values), copy=False)
        self._array.resize((start + len(values), *values.shape[1:]), refcheck=False)
        self._array[start:] = values

    def array(self) -> Array:
        assert self._array is not None
        return self._array

    def whole(self) -> Cells:
        if self._levels is None:
            return self.array()
        return Text(self.array(), list(self._levels), min(self._kinds) if len(self._kinds) == 1 else "text")


class _Gatherer:
    """A later block may have more columns than the first, after them."""

    def __init__(self, first: Table, request: Request) -> None:
        self._first, self._last, self._rows = first, first, 0
        # A label's every digit counts, and the last column may turn out to be the label.
        self._exact = request.spelled(first.names) | {len(first.names) - 1} if not first.matrix else set()
        self._narrow, self._gap_words = not request.verbatim, first.gap_words
        self._numbers, self._columns = _GrowingArray(narrow=self._narrow), dict[int, _GrowingArray]()
        self._per_row = {
            name: _GrowingArray() for name in ("labels", "weights", "lines") if getattr(first, name) is not None
        }
        self._files, self._invalid, self._frames = list[tuple[int, str]](), dict[int, str](), list[object]()

    def _open(self, place: int) -> None:
        growing = self._columns[place] = _GrowingArray(self._first.decimal, self._narrow and place not in self._exact)
        if self._rows:
            numbers = self._numbers.array()
            growing.add(numbers[:, place] if place < numbers.shape[1] else np.full(self._rows, np.nan))

    def add(self, block: Table) -> None:
        width = self._first.numbers.shape[1]
        for place in {*block.columns, *self._exact, *range(width, len(block.names))} - self._columns.keys():
            self._open(place)
        is_large = (self._rows + len(block)) * len(block.names) > _NARROW_FROM
        same = block.numbers.shape[1] == width
        self._numbers.add(block.numbers if same else block.block(slice(None), np.arange(width)), is_large)
        for place, growing in self._columns.items():
            growing.add(block.column(place), is_large)
        for name, growing in self._per_row.items():
            if getattr(block, name) is None:
                raise DataError(f"{block.place(0)} has no {name}, unlike the rows before it")
            growing.add(getattr(block, name))
        self._files += [file for file in block.files if file not in self._files[-1:]]
        self._invalid |= {self._rows + row: message for row, message in block.invalid.items()}
        self._frames += [block.original.frame] if block.original else []
        self._gap_words |= block.gap_words
        self._last, self._rows = block, self._rows + len(block)
        size = sum(growing.nbytes for growing in (self._numbers, *self._columns.values(), *self._per_row.values()))
        limits.check_count(block.source, size, limits.data_bytes(), "bytes of data", "train on a sample")

    def whole(self) -> Table:
        original = self._first.original
        per_row: dict[str, Any] = {name: growing.whole() for name, growing in self._per_row.items()}
        return replace(
            self._first,
            names=self._last.names,
            numbers=self._numbers.array(),
            columns={place: self._columns[place].whole() for place in sorted(self._columns)},
            gap_words=self._gap_words,
            files=self._files,
            invalid=self._invalid,
            original=original and original._replace(frame=frames.joined(self._frames, self._first.source)),
            **per_row,
        )


def gather(blocks: Iterable[Table], request: Request) -> Table:
    rest = iter(blocks)
    first = next(rest)
    rest = filter(len, rest)  # The columns of an empty block have no type to go by.
    first, second = first if len(first) else next(rest, first), next(rest, None)
    if second is None:
        return first
    gatherer = _Gatherer(first, request)
    for block in chain([first, second], rest):
        gatherer.add(block)
    return gatherer.whole()
