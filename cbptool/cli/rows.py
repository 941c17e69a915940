"""Columns of results as CSV or JSON Lines, a block at a time."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from cbptool.arrays import Array
from cbptool.cli.streams import writing
from cbptool.cli.terminal import inert
from cbptool.tables import cells
from cbptool.tables.table import Text

_LINES = 20_000


def _csv_cell(text: str) -> str:
    return cells.quoted(inert(text, keep="\n\t"))


def _lines(columns: Mapping[str, Text | Array], as_json: bool) -> Iterable[str]:
    """One template serves all rows, and each distinct text is escaped only once."""
    escape = json.dumps if as_json else _csv_cell
    spelled: list[Any] = [
        np.array([escape(level) for level in column.levels], object)[column.codes]
        if isinstance(column, Text)
        else column
        for column in columns.values()
    ]
    slots = ["%s" if column.dtype.kind != "f" else "%r" if as_json else "%.9g" for column in spelled]
    if as_json:
        slots = [f"{json.dumps(name).replace('%', '%%')}: {slot}" for name, slot in zip(columns, slots, strict=True)]
    template = "{" + ", ".join(slots) + "}\n" if as_json else ",".join(slots) + "\n"
    for first in range(0, len(spelled[0]), _LINES):
        rows = zip(*(column[first : first + _LINES].tolist() for column in spelled), strict=True)
        yield "".join(map(template.__mod__, rows))


def write_rows(blocks: Iterable[Mapping[str, Text | Array]], output: str | None, as_json: bool = False) -> None:
    with writing(output) as stream:
        for number, columns in enumerate(blocks):
            if not number and not as_json:
                stream.write((",".join(map(_csv_cell, columns)) + "\n").encode(errors="backslashreplace"))
            for text in _lines(columns, as_json):
                stream.write(text.encode(errors="backslashreplace"))
            stream.flush()
