"""Weka's ARFF: declared attributes above dense or sparse rows."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

import numpy as np

from cbptool.errors import DataError, quote
from cbptool.tables import cells
from cbptool.tables.dialect import Layout, clean_names
from cbptool.tables.formats.records import Parser
from cbptool.tables.schema import Request
from cbptool.tables.source import Source
from cbptool.tables.table import Table

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(
    rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(?:\{{(.*)\}}|(numeric|real|integer)|string|date\b\s*(.*))", re.I
)
_REMARK = re.compile(rf"({_QUOTED})|(?<![^\s,'\"}}])%.*")
_WEIGHT = re.compile(r"[\s,]\{\s*([^\s{}]+)\s*\}$")
_BETWEEN_COMMAS = re.compile(rf"(?:^|,)\s*((?:{_QUOTED}|[^,])*)")
_BETWEEN_SPACES = re.compile(rf"{_QUOTED}|[^\s,]+")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
# Dates are declared in the patterns of Java's SimpleDateFormat.
_DATE_PART = re.compile(r"'([^']*)'|([A-Za-z])\2*")
_DATE_CODES = {"yy": "%y", "MMM": "%b", "MMMM": "%B", "EEEE": "%A", "E": "%a", "y": "%Y", "M": "%m", "d": "%d"}
_DATE_CODES |= {"D": "%j", "H": "%H", "h": "%I", "m": "%M", "s": "%S", "S": "%f", "a": "%p"}
_DATE_CODES |= {"Z": "%z", "X": "%z", "z": "%Z"}


class Attribute(NamedTuple):
    name: str
    levels: dict[str, None] | None  # If it is nominal.
    numeric: bool
    date: str | None  # Its format for strptime, which is empty for ISO 8601.


def _unquoted(text: str) -> str:
    text = text.strip()
    if text[:1] in ("'", '"') and re.fullmatch(_QUOTED, text):
        text = re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), text[1:-1])
    return cells.tidy(text)


def _split(text: str, width: int | None = None) -> list[str]:
    """Commas, tabs and spaces all part values; but many files have spaces inside values that commas part."""
    values = _BETWEEN_COMMAS.findall(text) if "'" in text or '"' in text else text.split(",")
    is_right = len(values) >= width if width else len(values) > 1
    return list(map(_unquoted, values if is_right else _BETWEEN_SPACES.findall(text)))


def _strptime(pattern: str) -> str:
    def code(part: re.Match[str]) -> str:
        return (part[1] or "'") if part[2] is None else _DATE_CODES.get(part[0], _DATE_CODES.get(part[2], part[0]))

    return _DATE_PART.sub(code, pattern)


def _attribute(text: str, place: str) -> Attribute:
    parts = _ATTRIBUTE.fullmatch(text)
    if parts is None:
        raise DataError(f"{place}: {quote(text)} is not a numeric, nominal, string or date attribute")
    levels = None if parts[2] is None else dict.fromkeys(_split(parts[2]))
    date = None if parts[4] is None else _strptime(_unquoted(parts[4]))
    return Attribute(_unquoted(parts[1]), levels, bool(parts[3]), date)


def _sparse_row(text: str, attributes: list[Attribute], place: str) -> list[str]:
    row = [next(iter(attribute.levels or "0")) for attribute in attributes]
    for entry in filter(None, _BETWEEN_COMMAS.findall(text[1:-1].strip())):
        parts = re.fullmatch(r"([0-9]{1,9})\s+(.+)", entry)
        if parts is None or int(parts[1]) >= len(row) or not text.endswith("}"):
            raise DataError(f"{place}: {quote(entry)} is not an attribute's index and value inside braces")
        row[int(parts[1])] = _unquoted(parts[2])
    return row


def _cell(text: str, attribute: Attribute, place: str) -> str:
    if text == "?":
        return ""
    if attribute.date is not None:
        with suppress(ValueError, re.error):
            time = datetime.strptime(text, attribute.date) if attribute.date else datetime.fromisoformat(text)
            has_date = not attribute.date or "%y" in attribute.date.lower()
            has_time = not attribute.date or "%H" in attribute.date or "%I" in attribute.date
            return str(time.replace(tzinfo=None) if has_date and has_time else time.date() if has_date else time.time())
    elif text in attribute.levels if attribute.levels else not attribute.numeric or cells.number(text) is not None:
        return text
    raise DataError(f"{place}, column {quote(attribute.name)}: {quote(text)} is not what the header declares")


def _row(text: str, attributes: list[Attribute], place: str) -> tuple[list[str], float]:
    """A row's cells, and its weight."""
    weight: float | None = 1.0
    if text.endswith("}") and (given := _WEIGHT.search(text)):
        text, weight = text[: given.start()].rstrip(", \t"), cells.number(given[1])
    if weight is None:
        raise DataError(f"{place}: the weight in braces is not a number")
    row = _sparse_row(text, attributes, place) if text.startswith("{") else _split(text, len(attributes))
    return [_cell(*pair, place) for pair in zip(row, attributes, strict=False)] + row[len(attributes) :], weight


def read(source: Source, request: Request) -> Iterator[Table]:
    bare = (_REMARK.sub(r"\1", text) if "%" in text else text for text in source.lines(request.options.encoding))
    lines = ((line, text.strip()) for line, text in enumerate(bare, 1) if text.strip())
    attributes = []
    for line, text in lines:
        if text.lower().startswith("@data"):
            break
        if not text.lower().startswith("@relation"):
            attributes.append(_attribute(text, f"{source.name}, line {line}"))
    if not attributes:
        raise DataError(f"{source.name} declares no @attribute; check it, or pass its --format")
    names = clean_names([attribute.name for attribute in attributes], source.name)
    nominal = frozenset(place for place, attribute in enumerate(attributes) if attribute.levels)
    parser = Parser(
        source.name, Layout(names, True, 0, []), ",", ".", request.spelled(names) | nominal, request.verbatim
    )
    rows = {line: _row(text, attributes, f"{source.name}, line {line}") for line, text in lines}
    table = parser.from_records((line, row) for line, (row, _) in rows.items())
    weights = np.array([weight for _, weight in rows.values()])
    yield replace(table, categories=nominal, weights=weights if (weights != 1).any() else None)
