"""Weka's ARFF: declared attributes above comma-separated or sparse rows."""

import csv
import re
from collections.abc import Iterator
from dataclasses import replace

from cbptool.errors import DataError, quote
from cbptool.tables import cells
from cbptool.tables.dialect import Layout, clean_names
from cbptool.tables.formats.delimited import Parser
from cbptool.tables.schema import Request
from cbptool.tables.source import Source
from cbptool.tables.table import Table

_ATTRIBUTE = re.compile(
    r"""@attribute\s+('(?:[^'\\]|\\.)*'|"[^"]*"|[^\s{]+)\s*(?:\{(.*)\}|(numeric|real|integer)|string|date\b.*)\s*(?:%.*)?""",
    re.I,
)
Attribute = tuple[str, list[str] | None, bool]
"""A name, the categories if it is nominal, and whether it is numeric."""


def _split(text: str, place: str) -> list[str]:
    mark = min("'\"", key=lambda mark: (text + mark).index(mark))
    try:
        row = next(csv.reader([text], quotechar=mark, escapechar="\\", skipinitialspace=True), [""])
    except csv.Error as error:
        raise DataError(f"{place}: {error}") from None
    return [cells.tidy(cell) for cell in row]


def _attribute(text: str, place: str) -> Attribute:
    parts = _ATTRIBUTE.fullmatch(text)
    if parts is None:
        raise DataError(f"{place}: {quote(text)} is not a numeric, nominal, string or date attribute")
    return ",".join(_split(parts[1], place)), None if parts[2] is None else _split(parts[2], place), bool(parts[3])


def _sparse_row(text: str, attributes: list[Attribute], place: str) -> list[str]:
    row = [levels[0] if levels else "0" for _, levels, _ in attributes]
    entries = re.findall(r"""(?:'(?:[^'\\]|\\.)*'|"[^"]*"|[^,])+""", text[1:-1].strip())
    for entry in entries:
        parts = re.fullmatch(r"\s*([0-9]{1,9})\s+(.+)", entry)
        if parts is None or int(parts[1]) >= len(row) or not text.endswith("}"):
            raise DataError(f"{place}: {quote(entry)} is not an attribute's index and value inside braces")
        row[int(parts[1])] = ",".join(_split(parts[2], place))
    return row


def _row(text: str, attributes: list[Attribute], place: str) -> list[str]:
    row = _sparse_row(text, attributes, place) if text.startswith("{") else _split(text, place)
    for cell, (name, levels, numeric) in zip(row, attributes, strict=False):
        if cell != "?" and ((levels and cell not in levels) or (numeric and cells.number(cell) is None)):
            raise DataError(f"{place}, column {quote(name)}: {quote(cell)} is not what the header declares")
    return ["" if cell == "?" else cell for cell in row]


def read(source: Source, request: Request) -> Iterator[Table]:
    stripped = enumerate((text.strip() for text in source.lines(request.options.encoding)), 1)
    lines = ((line, text) for line, text in stripped if text and not text.startswith("%"))
    attributes = []
    for line, text in lines:
        if text.lower().startswith("@data"):
            break
        if not text.lower().startswith("@relation"):
            attributes.append(_attribute(text, f"{source.name}, line {line}"))
    if not attributes:
        raise DataError(f"{source.name} declares no @attribute; check it, or pass its --format")
    names = clean_names([name for name, _, _ in attributes], source.name)
    nominal = frozenset(place for place, (_, levels, _) in enumerate(attributes) if levels)
    parser = Parser(source.name, Layout(names, True, 0, []), ",", ".", request.spelled(names) | nominal)
    table = parser.from_records((line, _row(text, attributes, f"{source.name}, line {line}")) for line, text in lines)
    yield replace(table, categories=nominal)
