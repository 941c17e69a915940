"""Excel workbooks, which have titles and headers as CSV files do, and a type for each cell."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import reduce
from itertools import islice
from typing import Any
from xml.etree import ElementTree

import numpy as np

from cbptool.errors import DataError, UsageError, listing, quote, require
from cbptool.progress import note
from cbptool.tables import cells, dialect
from cbptool.tables.formats import frames, objects
from cbptool.tables.formats.records import Parser
from cbptool.tables.schema import Request
from cbptool.tables.source import Source, parsing
from cbptool.tables.table import Cells, Table

Cell = str | float | bool
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+[0-9]+):([A-Z]+[0-9]+)"')
_TIME = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?")  # How fastexcel writes a typed one.
_NO_DATE = "1899-12-31 "


def _sheet(book: Any, wanted: str | None, source: Source) -> str:
    names: list[str] = book.sheet_names
    if wanted is None:
        with parsing(source, "Excel"):
            first = next(name for name in names if book.load_sheet(name, n_rows=0).visible == "visible")
        if len(names) > 1:
            note(f"{source.name}: reading the first sheet that shows, {quote(first)}; --sheet picks another.")
        return first
    if wanted in names:
        return wanted
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise UsageError(f"--sheet: {source.name} has no sheet {quote(wanted)}; it has {listing(names)}")


def _markup(archive: zipfile.ZipFile, name: str) -> bytes:
    """A sheet's XML, for what fastexcel does not tell: which cells hold errors, and which are merged."""
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    key = next(value for s in sheets if s.get("name") == name for tag, value in s.items() if tag.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(link.attrib["Target"] for link in links if link.get("Id") == key)
    return archive.read(posixpath.join("/xl", target).lstrip("/"))


def _position(reference: str, left: int) -> tuple[int, int]:
    """The row and the column of a cell such as B7, from 0."""
    letters = reference.rstrip("0123456789")
    column = reduce(lambda number, letter: 26 * number + ord(letter) - ord("@"), letters, 0)
    return int(reference[len(letters) :]) - 1, column - 1 - left


def _cell(text: str | None, number: float | None, flag: bool | None) -> Cell:
    """Read as a flag, only a typed number or boolean has a value. Read as text, a number has only nine decimals."""
    if flag is None or number is None:
        return (text or "").strip()
    return flag if text in ("true", "false") else number


def _rows(book: Any, name: str, markup: bytes) -> tuple[list[list[Cell]], int]:
    """The cells, and how many empty columns lie to their left."""
    settings = {"header_row": None, "skip_rows": 0, "schema_sample_rows": None}
    sheets = [book.load_sheet(name, dtypes=kind, **settings) for kind in ("string", "float", "boolean")]
    rows = [list(map(_cell, *readings)) for readings in zip(*(s.to_polars().rows() for s in sheets), strict=True)]
    left = sheets[0].selected_columns[0].absolute_index if rows else 0
    for cell in ElementTree.fromstring(markup).iterfind(".//{*}c[@t='e']") if b't="e"' in markup else ():
        row, column = _position(cell.attrib["r"], left)
        rows[row][column] = cell.findtext("{*}v") or "#ERROR"
    return rows, left


def _fill_merged(rows: list[list[Cell]], markup: bytes, left: int, first: int) -> None:
    """From the row `first` on, a merged cell shows its value in every cell that it covers."""
    for corners in _MERGED.findall(markup):
        (top, start), (bottom, end) = (_position(corner.decode(), left) for corner in corners)
        if first <= top < len(rows) and 0 <= start < len(rows[top]):
            for row in rows[top : bottom + 1]:
                row[start : end + 1] = [rows[top][start]] * len(row[start : end + 1])


def _column(parser: Parser, place: int, column: Sequence[Cell]) -> Cells:
    """A typed number is never guessed at: among text, it is spelled with the text's decimal mark."""
    filled = [cell for cell in column if cell != ""]
    types = set(map(type, filled))
    if types == {float}:
        return parser.numbers(np.array([np.nan if cell == "" else cell for cell in column]))
    if types == {bool}:
        return objects.column_of([None if cell == "" else cell for cell in column])
    if types == {str} and all(_TIME.fullmatch(str(cell)) for cell in filled):
        if all(str(cell).startswith(_NO_DATE) for cell in filled):
            return parser.column(place, [str(cell).removeprefix(_NO_DATE) for cell in column])
        with suppress(ValueError):
            is_daily = all(str(cell).endswith(" 00:00:00") for cell in filled)
            return np.array(column, "M8[us]").astype("M8[D]" if is_daily else "M8[us]")
    mark = parser.decimal or "."
    return parser.column(place, [c if isinstance(c, str) else cells.written(c).replace(".", mark) for c in column])


def _table(rows: list[list[Cell]], layout: dialect.Layout, source: Source, request: Request) -> Table:
    body = {line: row for line, row in enumerate(rows, 1) if line > layout.lines_above and row.count("") < len(row)}
    texts = [[cell if isinstance(cell, str) else "" for cell in row] for row in islice(body.values(), 300)]
    decimal = request.options.decimal or dialect.choose_decimal(texts, ",", source.name)
    parser = Parser(source.name, layout, ",", decimal, request.spelled(layout.names) | {len(layout.names) - 1})
    columns = list(zip(*body.values(), strict=True)) or [()] * len(layout.names)
    return parser.table([_column(parser, place, column) for place, column in enumerate(columns)], list(body))


def read(source: Source, request: Request) -> Iterator[Table]:
    frames.check_usable("reading a workbook")
    fastexcel = require("fastexcel", "excel")
    with parsing(source, "Excel"):
        content = source.whole().read()
        archive = zipfile.ZipFile(io.BytesIO(content))
        source.check_size(sum(member.file_size for member in archive.infolist()))
        book = fastexcel.read_excel(content)
    name = _sheet(book, request.options.sheet, source)
    with parsing(source, "Excel"):
        markup = _markup(archive, name)
        rows, left = _rows(book, name, markup)
    texts = ((line, list(map(cells.written, row))) for line, row in enumerate(rows, 1))
    sample = dialect.first_records((line, row) for line, row in texts if any(row) and line > request.options.skip_rows)
    if not sample:
        raise DataError(f"{source.name}: the sheet {quote(name)} is empty; pass --sheet")
    layout = dialect.choose_layout(sample, request, source.name)
    _fill_merged(rows, markup, left, layout.lines_above)
    yield _table(rows, layout, source, request)
