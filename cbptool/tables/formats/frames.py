"""Typed tables, through polars: Parquet and JSON Lines."""

import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import DataError, quote
from cbptool.system import limits
from cbptool.tables import cells
from cbptool.tables.dialect import clean_names
from cbptool.tables.schema import Request
from cbptool.tables.source import Source, parsing
from cbptool.tables.table import Table, Text

if TYPE_CHECKING:
    import polars as pl

_BLOCK_CELLS = 1 << 20
_WORTH_IMPORTING = 1 << 20  # Characters that take Python as long as polars takes to import.
_hangs = False


def _after_fork() -> None:
    global _hangs
    _hangs = "polars" in sys.modules  # Its threads do not survive a fork.


os.register_at_fork(after_in_child=_after_fork)


def is_worth(characters: int) -> bool:
    """Whether polars should read or write so much text."""
    return not _hangs and characters > _WORTH_IMPORTING // (50 if "polars" in sys.modules else 1)


def spell(numbers: Array) -> list[str]:
    """`cells.spell` of many numbers."""
    if not is_worth(10 * len(numbers)):
        return list(map(cells.spell, numbers.tolist()))
    import polars as pl

    texts = pl.Series(numbers.astype(float)).cast(pl.String).str.strip_suffix(".0").to_list()
    # polars has its own way with gaps and exponents.
    for place in np.flatnonzero(~((np.abs(numbers) > 2e-4) & (np.abs(numbers) < 1e15) | (numbers == 0))).tolist():
        texts[place] = cells.spell(float(numbers[place]))
    return texts


def _text(series: "pl.Series") -> Text:
    import polars as pl

    strings = series.cast(pl.String).fill_null("")
    if series.dtype.is_float():
        strings = strings.replace("NaN", "")
    levels = strings.unique(maintain_order=True)
    text = Text.tidied(strings.cast(pl.Enum(levels)).to_physical().to_numpy(), levels.to_list())
    return replace(text, kind="int" if series.dtype.is_integer() else "float" if series.dtype.is_float() else "text")


def split(frame: "pl.DataFrame", spelled: set[int], decimal: str | None = ".") -> tuple[Array, dict[int, Text]]:
    """A frame's numbers, and the text of each column that has no numeric type or is `spelled`."""
    import polars as pl

    texts = {i: _text(frame[:, i]) for i, kind in enumerate(frame.dtypes) if i in spelled or not kind.is_numeric()}
    parsed = [pl.Series(frame.columns[i], text.numbers(decimal)) for i, text in texts.items()]
    numeric = frame.with_columns(parsed)
    if set(numeric.dtypes) != {pl.Float64}:
        numeric = numeric.cast(pl.Float64)
    return numeric.to_numpy(order="c", writable=True), texts


def _table(frame: "pl.DataFrame", source: Source, request: Request, first_row: int = 1) -> Table:
    for name, kind in frame.schema.items():
        if kind.is_nested():
            raise DataError(f"{source.name}: column {quote(name)} holds lists or objects; give each value a column")
    names = clean_names(frame.columns, source.name)
    numbers, texts = split(frame, request.spelled(names), request.options.decimal or ".")
    return Table(source.name, names, numbers, texts, first_row=first_row)


def read_parquet(source: Source, request: Request) -> Iterator[Table]:
    import polars as pl

    with parsing(source, "Parquet"):
        content = source.whole()
        scan = pl.scan_parquet(content)
        width = len(scan.collect_schema())
        limits.check_count(source.name, width, limits.COLUMNS, "columns")
        rows, size = scan.select(pl.len()).collect().item(), max(1000, _BLOCK_CELLS // max(1, width))
        for first in range(0, max(1, rows), size):
            yield _table(scan.slice(first, size).collect(), source, request, first + 1)


def read_jsonl(source: Source, request: Request) -> Iterator[Table]:
    import polars as pl

    lines = [line for line in source.lines(request.options.encoding) if line.strip()]
    with parsing(source, "JSON Lines"):
        yield _table(pl.read_ndjson("\n".join(lines).encode(), infer_schema_length=None), source, request)
