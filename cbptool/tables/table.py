"""A file's cells as they were read, before any column has a role."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import DataError, quote
from cbptool.system import limits
from cbptool.tables import cells

_NARROW_FROM = 1 << 23  # Cells. Larger tables are held in float32 where that loses nothing.


@dataclass(frozen=True, eq=False)
class Text:
    """A column of text, as its distinct cells and a code for each row."""

    codes: Array
    levels: list[str]
    kind: str = "text"  # Or "int", "float" or "bool", if the cells were typed.

    @classmethod
    def of(cls, texts: Iterable[str]) -> "Text":
        seen: dict[str, int] = {}
        codes = np.array([seen.setdefault(text, len(seen)) for text in texts], np.int32)
        return cls.tidied(codes, list(seen))

    @classmethod
    def tidied(cls, codes: Array, levels: Sequence[str]) -> "Text":
        seen: dict[str, int] = {}
        clean = levels if cells.are_plain(levels) else map(cells.tidy, levels)
        merged = np.array([seen.setdefault(level, len(seen)) for level in clean], np.int32)
        return cls(merged[codes], list(seen))

    @classmethod
    def of_values(cls, values: Array) -> "Text":
        """From an array of any type. None and NaN become empty cells."""
        if values.dtype.kind == "O" and all(isinstance(value, int | float) for value in values):
            values = np.array(values.tolist())
        kind = {"b": "bool", "i": "int", "u": "int", "f": "float"}.get(values.dtype.kind)
        if kind is None:
            return cls.of(_written(value) for value in values.tolist())
        levels, codes = np.unique(values, return_inverse=True)
        written = [cells.spell(level) if kind == "float" else str(level) for level in levels]
        return cls(codes.astype(np.int32), written, kind)

    @classmethod
    def joined(cls, parts: Sequence["Text"]) -> "Text":
        offsets = np.cumsum([0] + [len(part.levels) for part in parts])
        codes = np.concatenate([part.codes + at for part, at in zip(parts, offsets, strict=False)])
        merged = cls.tidied(codes, [level for part in parts for level in part.levels])
        return replace(merged, kind=parts[0].kind)

    def counts(self) -> dict[str, int]:
        """How often each cell that is present occurs."""
        counts = np.bincount(self.codes, minlength=len(self.levels)).tolist()
        return {level: number for level, number in zip(self.levels, counts, strict=True) if number}

    def cells(self) -> list[str]:
        return [self.levels[code] for code in self.codes.tolist()]

    def mapped(self, values: Sequence[Any], dtype: type = np.float64) -> Array:
        """For each row, the value that is given for its level."""
        return np.array(values, dtype)[self.codes]

    def numbers(self, decimal: str | None = ".") -> Array:
        """NaN stands for a gap or a word."""
        return self.mapped(
            cells.plain_numbers(self.levels, decimal) or [cells.number(text, decimal) for text in self.levels]
        )

    def take(self, rows: Array | slice) -> "Text":
        return replace(self, codes=self.codes[rows])


def _written(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode()
    return "" if value is None or (str(value) in ("nan", "<NA>", "NaT") and not isinstance(value, str)) else str(value)


@dataclass(frozen=True, eq=False)
class Table:
    """Rows of a file, or one block of them."""

    source: str
    names: list[str]
    numbers: Array  # (rows, columns): uint8, float32 or float64, with NaN for gaps and words
    texts: dict[int, Text] = field(default_factory=dict)  # Columns with words, or whose spelling matters.
    labels: Text | None = None  # Labels that came apart from the columns.
    weights: Array | None = None
    lines: Array | None = None  # Each row's line in a text file.
    first_row: int = 1  # Of a block, in its file.
    taken: Array | None = None  # Where each row was, before some were left out.
    named: bool = True  # False if the names are made up, and columns go by position.
    matrix: bool = False  # An array or LIBSVM rows: every column is an input.
    sparse: bool = False  # Columns that are absent are zero.
    image: tuple[int, ...] | None = None
    categories: frozenset[int] = frozenset()  # Columns that the file itself declares so.
    separator: str = ","
    decimal: str | None = "."

    def __post_init__(self) -> None:
        limits.check_count(self.source, len(self.names), limits.COLUMNS, "columns")
        for what, values in (("labels", None if self.labels is None else self.labels.codes), ("weights", self.weights)):
            if values is not None and len(values) != len(self):
                raise DataError(f"{self.source} has {len(self):,} rows, but there are {len(values):,} {what}")

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def positions(self) -> Array:
        return np.arange(len(self)) if self.taken is None else self.taken

    def holds_text(self, column: int) -> bool:
        return column in self.texts

    def values(self, column: int) -> Array:
        """A column as numbers, with NaN for gaps and words."""
        return self.numbers[:, column]

    def block(self, rows: slice, columns: Array) -> Array:
        """Some rows of some columns as numbers, perhaps as a view. The column -1, which a sparse table lacks, is 0."""
        if len(columns) == len(self.names) and np.array_equal(columns, np.arange(len(columns))):
            return self.numbers[rows]
        block = self.numbers[rows].take(columns, axis=1)
        block[:, columns < 0] = 0
        return block

    def check_numbers(self, columns: Array, gaps: set[str]) -> None:
        """Refuse the first word in these columns of numbers."""
        for column in sorted(self.texts.keys() & set(columns.tolist())) if self.texts else ():
            text = self.texts[column]
            bad = [level not in gaps and cells.number(level, self.decimal) is None for level in text.levels]
            for row in np.flatnonzero(text.mapped(bad, bool))[:1]:
                cell = text.levels[text.codes[row]]
                other = "name it with --missing, or pass --categorical or --ignore for the column"
                remedy = "pass --decimal" if cells.is_number(cell) else other
                raise DataError(f"{self.place(row, column)}: {quote(cell)} is not a number; mend it, or {remedy}")

    def text(self, column: int) -> Text:
        if column in self.texts:
            return self.texts[column]
        values = self.numbers[:, column]
        whole = bool((np.abs(values) < 2**53).all() and (values % 1 == 0).all())
        return Text.of_values(values.astype(np.int64) if whole else values)

    def place(self, row: int, column: int | None = None) -> str:
        """Where a cell is, for a message."""
        where = f"row {self.first_row + self.positions[row]}" if self.lines is None else f"line {self.lines[row]}"
        return f"{self.source}, {where}" + ("" if column is None else f", column {quote(self.names[column])}")

    def take(self, rows: Array | slice) -> "Table":
        return replace(
            self,
            numbers=self.numbers[rows],
            taken=self.positions[rows],
            texts={column: text.take(rows) for column, text in self.texts.items()},
            labels=self.labels and self.labels.take(rows),
            weights=None if self.weights is None else self.weights[rows],
            lines=None if self.lines is None else self.lines[rows],
        )


def numbered(width: int) -> list[str]:
    return [f"x{place}" for place in range(1, width + 1)]


def _fits_float32(numbers: Array) -> bool:
    """Float32 keeps all that features keep, unless a column sits far from zero or is huge or tiny."""
    low, high = np.fmin.reduce(numbers, initial=np.nan), np.fmax.reduce(numbers, initial=np.nan)
    size = np.nan_to_num(np.maximum(-low, high), posinf=np.inf)
    with np.errstate(invalid="ignore"):
        near_zero = (size <= 64 * (high - low)) & (size > 1e-20)
    whole = all(
        (numbers[:, column] % 1 == 0).all() for column in np.flatnonzero(~near_zero & (size > 0) & (size < 2**24))
    )
    return whole and bool((size < 2**24).all())


def gather(blocks: Iterable[Table], exact: bool = False) -> Table:
    """One table of all blocks. Its numbers grow in place, so they are never held twice.

    A large one is held in float32, unless it must be `exact`.
    """
    rest = iter(blocks)
    first = next(rest)
    second = next(rest, None)
    if second is None:
        return first
    numbers, parts, narrow = np.empty((0, len(first.names))), [], not exact
    for block in chain([first, second], rest):
        start, narrow = len(numbers), narrow and _fits_float32(block.numbers)
        numbers = numbers.astype(np.float32 if narrow and numbers.size > _NARROW_FROM else np.float64, copy=False)
        limits.check_count(block.source, numbers.nbytes, limits.data_bytes(), "bytes of data", "train on a sample")
        numbers.resize((start + len(block), len(block.names)), refcheck=False)
        numbers[start:] = block.numbers
        parts.append((slice(start, len(numbers)), block.texts, block.labels, block.lines))
    spans, texts, labels, lines = zip(*parts, strict=True)

    def text(column: int) -> Text:
        """A column's words may first turn up in a late block."""
        bare = (Table(first.source, first.names, numbers[rows], own) for rows, own in zip(spans, texts, strict=True))
        return Text.joined([table.text(column) for table in bare])

    return replace(
        first,
        numbers=numbers,
        texts={column: text(column) for column in sorted(set().union(*texts))},
        labels=first.labels and Text.joined(labels),
        lines=None if first.lines is None else np.concatenate(lines),
    )
