"""Columns of results as CSV, JSON Lines or Parquet, a block at a time."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, BinaryIO

import numpy as np

from cbptool.arrays import Array
from cbptool.cli.streams import writing
from cbptool.cli.terminal import inert
from cbptool.errors import UsageError
from cbptool.tables import cells, writers
from cbptool.tables.table import Cells, Text

Columns = Mapping[str, Cells]
"""A Text's code -1, an empty text, None and NaN are gaps. An array of objects may mix numbers and texts."""

_LINES = 20_000


def _csv_cell(separator: str, cell: Any) -> str:
    return cells.quoted(inert(cell, keep="\n\t"), separator) if isinstance(cell, str) else cells.written(cell)


def _json_cell(cell: Any) -> str:
    return "null" if cell == "" or (isinstance(cell, float) and not math.isfinite(cell)) else json.dumps(cell)


def _spelled(column: Cells, as_json: bool, escape: Callable[[Any], str]) -> tuple[str, Array]:
    """A slot for the template of a row, and what fills it. Each distinct text is escaped only once."""
    if isinstance(column, Text):
        return "%s", np.array([escape(level) for level in (*column.levels, "")], object)[column.codes]
    if column.dtype.kind in "iu":
        return "%s", column
    if column.dtype.kind != "f":
        return "%s", np.array([escape(cell) for cell in column.tolist()], object)
    slot = "%.9g" if column.dtype == np.float32 and not as_json else "%r"
    if np.isfinite(column).all():
        return slot, column
    return "%s", np.array([slot % cell if math.isfinite(cell) else escape(cell) for cell in column.tolist()], object)


def _lines(columns: Columns, separator: str | None) -> Iterator[str]:
    """JSON, if there is no separator. One template serves all rows."""
    escape = _json_cell if separator is None else partial(_csv_cell, separator)
    slots, spelled = zip(*(_spelled(column, separator is None, escape) for column in columns.values()), strict=True)
    if separator is None:
        members = (f"{json.dumps(name).replace('%', '%%')}: {slot}" for name, slot in zip(columns, slots, strict=True))
        template = "{" + ", ".join(members) + "}\n"
    else:
        template = separator.join(slots) + "\n"
    for first in range(0, len(spelled[0]), _LINES):
        rows = zip(*(column[first : first + _LINES].tolist() for column in spelled), strict=True)
        yield "".join(map(template.__mod__, rows))


def _write_text(blocks: Iterable[Columns], stream: BinaryIO, separator: str | None) -> None:
    names: list[str] = []
    for columns in blocks:
        if separator is not None:
            if not names:
                names = list(columns)
                header = separator.join(_csv_cell(separator, name) for name in names)
                stream.write((header + "\n").encode(errors="backslashreplace"))
            # In JSON Lines, an id may first turn up in a later row than the one that gave the header.
            columns = {name: columns[name] for name in names}
        for text in _lines(columns, separator):
            stream.write(text.encode(errors="backslashreplace"))
        stream.flush()


def write_rows(blocks: Iterable[Columns], output: str | None, as_json: bool = False) -> None:
    """In the format that the output's name tells, or else as CSV or JSON Lines."""
    name = (output or "").lower()
    kind = writers.format_of(output or "", ("csv", "jsonl", "parquet")) or ("jsonl" if as_json else "csv")
    if as_json and kind != "jsonl":
        raise UsageError(f"{output}: the name promises another format than --json gives; end it in .jsonl")
    with writing(output) as plain, writers.compressing(plain, name) as stream:
        if kind == "parquet":
            writers.write_columns(blocks, stream, str(output))
        else:
            _write_text(blocks, stream, None if kind == "jsonl" else writers.separator_of(name, ","))
