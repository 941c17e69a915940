"""Excel workbooks, which have titles and headers as CSV files do."""

import io
import posixpath
import zipfile
from collections.abc import Iterator
from functools import reduce
from typing import Any
from xml.etree import ElementTree

from cbptool.errors import DataError, UsageError, listing, quote, require
from cbptool.progress import note
from cbptool.tables import cells, dialect
from cbptool.tables.formats.delimited import Parser
from cbptool.tables.schema import Request
from cbptool.tables.source import Source, parsing
from cbptool.tables.table import Table


def _sheet(names: list[str], wanted: str | None, source: Source) -> str:
    if wanted is None:
        if len(names) > 1:
            note(f"{source.name}: reading the first sheet, {quote(names[0])}; --sheet picks another.")
        return names[0]
    if wanted in names:
        return wanted
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise UsageError(f"--sheet: {source.name} has no sheet {quote(wanted)}; it has {listing(names)}")


def _errors(archive: zipfile.ZipFile, name: str) -> Iterator[tuple[int, int, str]]:
    """The row, column and text of each cell such as #DIV/0!, which fastexcel gives as a mere gap."""
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    key = next(value for s in sheets if s.get("name") == name for tag, value in s.items() if tag.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(link.attrib["Target"] for link in links if link.get("Id") == key)
    content = archive.read(posixpath.join("/xl", target).lstrip("/"))
    for cell in ElementTree.fromstring(content).iterfind(".//{*}c[@t='e']") if b't="e"' in content else ():
        letters = cell.attrib["r"].rstrip("0123456789")
        column = reduce(lambda number, letter: 26 * number + ord(letter) - ord("@"), letters, 0)
        yield int(cell.attrib["r"][len(letters) :]) - 1, column - 1, cell.findtext("{*}v") or "#ERROR"


def _rows(book: Any, archive: zipfile.ZipFile, name: str) -> list[list[str]]:
    settings = {"header_row": None, "skip_rows": 0, "schema_sample_rows": None}
    sheet = book.load_sheet(name, dtypes="string", **settings)
    # As text, a number has only nine decimals, so numbers are read once more as numbers.
    exact = book.load_sheet(name, dtypes="float", **settings).to_polars().rows()
    rows = [list(map(_cell, *both)) for both in zip(sheet.to_polars().rows(), exact, strict=True)]
    for row, column, text in _errors(archive, name):
        rows[row][column - sheet.selected_columns[0].absolute_index] = text
    return rows


def read(source: Source, request: Request) -> Iterator[Table]:
    fastexcel = require("fastexcel", "excel")
    with parsing(source, "Excel"):
        content = source.whole().read()
        archive = zipfile.ZipFile(io.BytesIO(content))
        source.check_size(sum(member.file_size for member in archive.infolist()))
        book = fastexcel.read_excel(content)
    name = _sheet(book.sheet_names, request.options.sheet, source)
    with parsing(source, "Excel"):
        rows = enumerate(_rows(book, archive, name), 1)
    records = [(line, row) for line, row in rows if any(row) and line > request.options.skip_rows]
    if not records:
        raise DataError(f"{source.name}: the sheet {quote(name)} is empty; pass --sheet")
    layout = dialect.choose_layout(dialect.first_records(iter(records)), request, source.name)
    parser = Parser.of(source.name, layout, ",", request)
    yield parser.from_records(record for record in records if record[0] > layout.lines_above)


def _cell(text: str | None, value: float | None) -> str:
    fraction = value is not None and value % 1 != 0 and cells.number(text or "") is not None
    return repr(value) if fraction else (text or "").strip()
