"""A file's cells as they were read, each column in its own type, before any has a role."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import DataError, quote
from cbptool.system import limits
from cbptool.tables import cells

WIDE = 100  # Columns beyond which a table's numbers are one matrix, as a loop over columns would be slow.
_TEXT_KINDS = {"b": "bool", "i": "int", "u": "int", "f": "float"}
_KINDS = {"bool": "boolean", "int": "integer"}


@dataclass(frozen=True, eq=False)
class Text:
    """A column of text, as its distinct cells and a code for each row."""

    codes: Array
    levels: list[str]
    kind: str = "text"  # Or "int", "float" or "bool", if the cells were typed; "nested" stands in for unread ones.

    @classmethod
    def of(cls, texts: Iterable[str]) -> "Text":
        seen: dict[str, int] = {}
        codes = np.array([seen.setdefault(text, len(seen)) for text in texts], np.int32)
        return Text.tidied(codes, list(seen))

    @classmethod
    def tidied(cls, codes: Array, levels: Sequence[str], kind: str = "text") -> "Text":
        seen: dict[str, int] = {}
        clean = levels if cells.are_plain(levels) else map(cells.tidy, levels)
        merged = np.array([seen.setdefault(level, len(seen)) for level in clean], np.int32)
        return Text(merged.take(codes), list(seen), kind)

    @classmethod
    def of_values(cls, values: Array) -> "Text":
        """From an array of any type. None, NaN and NaT become empty cells."""
        if values.dtype.kind == "O" and all(isinstance(value, int | float) for value in values):
            values = np.array(values.tolist())
        if values.dtype.kind not in "biufM":
            return Text.of(map(cells.written, values.tolist()))
        levels, codes = _factorized(values)
        kind = _TEXT_KINDS.get(values.dtype.kind, "text")
        return Text(codes, list(map(cells.written, levels if kind == "float" else _listed(levels))), kind)

    @classmethod
    def repeated(cls, cell: str, rows: int, kind: str = "text") -> "Text":
        return Text(np.zeros(rows, np.uint8), [cell], kind)

    @property
    def rows(self) -> int:
        return len(self.codes)

    def counts(self) -> dict[str, int]:
        """How often each cell that is present occurs."""
        counts = np.bincount(self.codes, minlength=len(self.levels)).tolist()
        return {level: number for level, number in zip(self.levels, counts, strict=True) if number}

    def cells(self) -> list[str]:
        return [self.levels[code] for code in self.codes.tolist()]

    def mapped(self, values: Sequence[Any] | Array, dtype: type = np.float64) -> Array:
        """For each row, the value that is given for its level."""
        return np.asarray(values, dtype)[self.codes]

    def level_values(self, decimal: str | None) -> Array:
        mark = decimal if self.kind == "text" else "."
        plain = cells.plain_numbers(self.levels, mark)
        return np.array([cells.value(level, mark) for level in self.levels] if plain is None else plain, float)

    def numbers(self, decimal: str | None = ".") -> Array:
        """NaN stands for a gap or a word; true is 1 and false is 0."""
        return self.mapped(self.level_values(decimal))

    def take(self, rows: Array | slice) -> "Text":
        return Text(self.codes[rows], self.levels, self.kind)


class NumericLabels(Text):
    """Numbers that are spelled out only if they turn out to name classes."""

    _values: Array

    def __init__(self, values: Array) -> None:
        vars(self).update(_values=values, kind=_TEXT_KINDS[values.dtype.kind])

    def __getattr__(self, name: str) -> Any:
        if name not in ("codes", "levels"):
            raise AttributeError(name)
        vars(self).update(vars(Text.of_values(self._values)))
        return vars(self)[name]

    @property
    def rows(self) -> int:
        return len(self._values)

    def numbers(self, decimal: str | None = ".") -> Array:
        return self._values.astype(np.float64)

    def take(self, rows: Array | slice) -> Text:
        return NumericLabels(self._values[rows])


Cells = Text | Array
"""One column: text, or an array of integers, floats, booleans or times, where NaN and NaT are gaps."""


def _listed(levels: Array) -> list[Any]:
    is_fine = levels.dtype.kind == "M" and np.datetime_data(levels.dtype)[0] != "D"
    return list((levels.astype("M8[us]") if is_fine else levels).tolist())


def _factorized(values: Array) -> tuple[Array, Array]:
    """The distinct values in order, and each row's place among them. Small integers need no sort."""
    if values.dtype.kind in "biu" and len(values) and 0 <= values.min() <= values.max() < max(256, len(values)):
        small = values.astype(np.intp, copy=False)
        present = np.bincount(small) > 0
        return np.flatnonzero(present).astype(values.dtype), (np.cumsum(present, dtype=np.int32) - 1)[small]
    levels, codes = np.unique(values, return_inverse=True)
    return levels, codes.astype(np.int32)


def is_exact_as_float(values: Array) -> bool:
    return values.dtype.kind not in "iu" or not len(values) or -(2**53) <= values.min() <= values.max() <= 2**53


def as_text(column: Cells) -> Text:
    """Whole floats count as integers, since a gap makes floats of those."""
    if isinstance(column, Text):
        return Text(column.codes.astype(np.int32, copy=False), column.levels, column.kind)
    text = Text.of_values(column)
    is_whole = text.kind == "float" and all(level.lstrip("-").isdecimal() for level in text.levels if level)
    return replace(text, kind="int") if is_whole else text


def _as_numbers(values: Array) -> Array:
    """Times count in seconds since 1970."""
    return (values - np.datetime64(0, "s")) / np.timedelta64(1, "s") if values.dtype.kind == "M" else values


class Original(NamedTuple):
    """A file's rows with nothing tidied or converted, to be written again."""

    frame: Any  # Of polars.
    is_text: bool = False  # The cells of a text table, whose types are unknown.
    header: list[str] | None = None  # As it was written.
    metadata: dict[str, str] | None = None  # Of Parquet.


@dataclass(frozen=True, eq=False)
class Table:
    """Rows of a file, or one block of them."""

    source: str
    names: list[str]
    numbers: Array  # (rows, columns) of uint8, float32 or float64 for an array or a wide table; else (rows, 0).
    columns: Mapping[int, Cells] = field(default_factory=dict)  # Those that `numbers` does not stand for.
    labels: Text | None = None  # Labels that came apart from the columns.
    weights: Array | None = None
    lines: Array | None = None  # Each row's line in a text file.
    first_row: int = 1  # Of a block, in its file or folder.
    taken: Array | None = None  # Where each row was, before some were left out.
    files: Sequence[tuple[int, str]] = ()  # In a folder: each file's first row, and its name.
    invalid: Mapping[int, str] = field(default_factory=dict)  # Rows of gaps that stand for bad lines, and why.
    named: bool = True  # False if the names are made up, and columns go by position.
    matrix: bool = False  # An array or LIBSVM rows: every column is an input.
    sparse: bool = False  # Columns that are absent are zero.
    base: int | None = None  # The first index of a sparse table, if that is known.
    image: tuple[int, ...] | None = None
    categories: frozenset[int] = frozenset()  # Columns that the file itself declares so.
    index: frozenset[int] = frozenset()  # Columns that the file itself declares to name the rows.
    gap_words: frozenset[str] = frozenset()  # How a text file spells the gaps in its columns of numbers.
    separator: str = ","
    decimal: str | None = "."
    original: Original | None = None

    def __post_init__(self) -> None:
        limits.check_count(self.source, len(self.names), limits.COLUMNS, "columns")
        labels, weights = self.labels and self.labels.rows, None if self.weights is None else len(self.weights)
        for what, rows in (("labels", labels), ("weights", weights)):
            if rows is not None and rows != len(self):
                raise DataError(f"{self.source} has {len(self):,} rows, but there are {rows:,} {what}")

    @classmethod
    def of(cls, source: str, names: list[str], columns: Sequence[Cells], rows: int, **more: Any) -> "Table":
        """From columns of any types. Those of a wide table that are plain numbers become one matrix."""
        own = dict(enumerate(columns))
        if len(own) <= WIDE:
            return cls(source, names, np.empty((rows, 0)), own, **more)
        plain = {p: c for p, c in own.items() if not isinstance(c, Text) and c.dtype.kind in "iuf"}
        plain = {place: column for place, column in plain.items() if is_exact_as_float(column)}
        blank = np.zeros(rows, np.float32)
        by_column = np.array(
            [plain.get(p, blank) for p in own], np.result_type(blank, *{c.dtype for c in plain.values()})
        )
        return cls(source, names, by_column.T.copy(), {p: c for p, c in own.items() if p not in plain}, **more)

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def positions(self) -> Array:
        return np.arange(len(self)) if self.taken is None else self.taken

    def column(self, column: int) -> Cells:
        return self.columns[column] if column in self.columns else self.numbers[:, column]

    def kind(self, column: int) -> str:
        """One of integer, float, boolean, text, time and nested. Text may spell numbers or dates."""
        own = self.column(column)
        if not isinstance(own, Text):
            kind = _TEXT_KINDS.get(own.dtype.kind, "time")
            return _KINDS.get(kind, kind)
        return "boolean" if own.kind == "text" and cells.are_booleans(own.levels) else _KINDS.get(own.kind, own.kind)

    def holds_text(self, column: int) -> bool:
        """Whether `text` shows more of the column than `values` does."""
        return column in self.columns and self.kind(column) in ("text", "time", "nested")

    def text(self, column: int) -> Text:
        return as_text(self.column(column))

    def times(self, column: int) -> Array:
        """A column of the kind time as datetime64, as a clock on the spot showed it."""
        return np.asarray(self.columns[column])

    @cached_property
    def _level_values(self) -> dict[int, Array]:
        return {}

    def _values(self, column: int, rows: slice) -> Array:
        own = self.column(column)
        if not isinstance(own, Text):
            return _as_numbers(own[rows])
        if column not in self._level_values:
            self._level_values[column] = own.level_values(self.decimal)
        return self._level_values[column].take(own.codes[rows])

    def values(self, column: int) -> Array:
        """A column as numbers, with NaN for gaps and words."""
        values = self._values(column, slice(None))
        return values if values.dtype.kind == "f" or column not in self.columns else values.astype(np.float64)

    def block(self, rows: slice, columns: Array) -> Array:
        """Some rows of some columns as numbers, perhaps as a view. The column -1, which a sparse table lacks, is 0."""
        numbers = self.numbers[rows]
        if not self.columns and np.array_equal(columns, np.arange(len(self.names))):
            return numbers
        apart = np.flatnonzero(self._is_apart[columns]).tolist()
        if len(apart) == len(columns) or not numbers.shape[1]:
            block = np.empty((len(numbers), len(columns)))
        else:
            block = numbers.take(columns, axis=1, mode="clip").astype(float if apart else numbers.dtype, copy=False)
        for place in apart:
            block[:, place] = self._values(int(columns[place]), rows)
        block[:, columns < 0] = 0
        return block

    @cached_property
    def _is_apart(self) -> Array:
        """For each column, and last for the column -1."""
        flags = np.zeros(len(self.names) + 1, bool)
        flags[list(self.columns)] = True
        return flags

    def markers(self, gaps: Iterable[str]) -> list[float]:
        """The numbers that stand for these gaps. -999.9 is another number in a column of float32."""
        found = [value for gap in gaps if (value := cells.number(gap, self.decimal) or cells.number(gap)) is not None]
        return found + [float(np.float32(value)) for value in found if value % 1 and abs(value) < 2**24]

    def _words(self, columns: Array, gaps: set[str]) -> Iterator[tuple[int, str]]:
        """Each row that has a word in these columns of numbers, with a message."""
        for column in np.sort(columns[self._is_apart[columns]]).tolist():
            text = self.columns[column]
            if not isinstance(text, Text) or text.kind not in ("text", "nested"):
                continue
            bad = [level not in gaps and cells.value(level, self.decimal) is None for level in text.levels]
            for row in np.flatnonzero(text.mapped(bad, bool)).tolist() if any(bad) else ():
                cell = text.levels[text.codes[row]]
                other = "name it with --missing, or pass --categorical or --ignore for the column"
                remedy = "pass --decimal" if cells.is_number(cell) else other
                yield row, f"{self.place(row, column)}: {quote(cell)} is not a number; mend it, or {remedy}"

    def check_numbers(self, columns: Array, gaps: set[str]) -> None:
        """Refuse the first word in these columns of numbers."""
        for _, message in self._words(columns, gaps):
            raise DataError(message)

    def unreadable(self, columns: Array, gaps: set[str]) -> dict[int, str]:
        """The rows that are `invalid`, or have a word or an infinity in these columns of numbers, and why."""
        found, block = dict(self._words(columns, gaps)), self.block(slice(None), columns)
        for row, place in np.argwhere(np.isinf(block) & ~np.isin(block, self.markers(gaps))).tolist():
            found[row] = f"{self.place(row, columns[place])}: '{block[row, place]}' is not a finite number"
        return dict(sorted({**found, **self.invalid}.items()))

    def place(self, row: int, column: int | None = None) -> str:
        """Where a cell is, for a message."""
        number = self.first_row + (row if self.taken is None else self.taken[row])
        first, name = max((file for file in self.files if file[0] <= number), default=(1, self.source))
        where = f"row {number - first + 1}" if self.lines is None else f"line {self.lines[row]}"
        return f"{name}, {where}" + ("" if column is None else f", column {quote(self.names[column])}")

    def take(self, rows: Array | slice) -> "Table":
        kept = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else np.asarray(rows)
        kept = np.flatnonzero(kept) if kept.dtype == bool else kept
        marked = enumerate(kept.tolist()) if self.invalid else ()
        return replace(
            self,
            numbers=self.numbers[rows],
            taken=kept if self.taken is None else self.taken[rows],
            columns={p: own.take(rows) if isinstance(own, Text) else own[rows] for p, own in self.columns.items()},
            labels=self.labels and self.labels.take(rows),
            weights=None if self.weights is None else self.weights[rows],
            lines=None if self.lines is None else self.lines[rows],
            invalid={new: self.invalid[old] for new, old in marked if old in self.invalid},
        )


def default_names(width: int) -> list[str]:
    """For columns that have none: x1, x2 and so on."""
    return [f"x{place}" for place in range(1, width + 1)]
