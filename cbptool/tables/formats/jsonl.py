"""JSON Lines, block by block, and a JSON array of objects.

As for CSV, the standard library decides what a line means, and polars takes the large blocks that are plain.
"""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from cbptool.errors import DataError, first_line, quote
from cbptool.tables.dialect import clean_names
from cbptool.tables.formats import frames, objects
from cbptool.tables.schema import Finder, Request
from cbptool.tables.source import Source
from cbptool.tables.table import Cells, Original, Table

Record = dict[str, Any]

_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def _loads(text: str) -> Any:
    """Half a surrogate pair, which an emoji leaves when it is cut off, becomes U+FFFD: no file could hold it."""
    found = json.loads(text)
    if not _SURROGATE.search(text):
        return found
    return json.loads(
        json.dumps(found, ensure_ascii=False).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    )


def _parsed(text: str, source: str, line: int) -> Any:
    try:
        return _loads(text)
    except (ValueError, RecursionError) as error:
        line += getattr(error, "lineno", 1) - 1
        fault = getattr(error, "msg", None) or first_line(error)
        raise DataError(f"{source}, line {line} is not JSON ({fault}); mend it, or pass the file's --format") from None


def _record(found: Any, place: str) -> Record:
    if not isinstance(found, dict):
        raise DataError(f"{place} is not an object of columns' names and values")
    return found


def _by_name(columns: Iterable[tuple[str, Cells]], source: str) -> dict[str, Cells]:
    """Refuse a key "a.b" beside an object "a" with the key "b", as one would hide the other."""
    found: dict[str, Cells] = {}
    for name, column in columns:
        if name in found:
            raise DataError(f"{source}: {quote(name)} is both a key and a part of another key's value; rename one")
        found[name] = column
    return found


def _original(records: list[Record], keys: list[str]) -> Original:
    frames.check_usable("copying a table")
    import polars as pl

    return Original(pl.DataFrame([frames.series_of(key, [record.get(key) for record in records]) for key in keys]))


class _Parser:
    """Turns the blocks of one file into tables. A key that a row lacks is a gap."""

    def __init__(self, source: Source, request: Request) -> None:
        self._source, self._request, self._rows = source, request, 0
        self._names: dict[str, None] = {}

    def _expect(self, found: dict[str, Cells]) -> None:
        """A first row from a pipe need not have every column. One with none of the model's is refused as usual."""
        schema, finder = self._request.schema, Finder(list(found))
        inputs = self._request.model_inputs()
        absent = [name for name in inputs if finder.get(name) is None]
        if schema and (len(absent) < len(inputs) or not found):
            self._names |= dict.fromkeys(absent + [name for name in [schema.name_of("id")] if name and not found])

    def _table(self, found: dict[str, Cells], rows: int, **more: Any) -> Table:
        self._names |= dict.fromkeys(found)
        if not self._rows and (self._source.live or self._request.lenient):
            self._expect(found)
        name, first_row, self._rows = self._source.name, self._rows + 1, self._rows + rows
        columns = [found[key] if key in found else np.full(rows, np.nan) for key in self._names]
        more |= {"first_row": first_row, "decimal": self._request.options.decimal or "."}
        return Table.of(name, clean_names(list(self._names), name), columns, rows, **more)

    def from_records(self, records: list[Record], **more: Any) -> Table:
        keys = list(dict.fromkeys(chain.from_iterable(records)))
        self._source.check_size(8 * len(keys) * len(records))
        columns = (
            objects.unfolded(key, [record.get(key) for record in records], self._request.unfolds) for key in keys
        )
        found = _by_name(chain.from_iterable(columns), self._source.name)
        original = _original(records, keys) if self._request.verbatim else None
        return self._table(found, len(records), original=original, **more)

    def _from_polars(self, text: str, lines: list[int]) -> Table | None:
        """None where polars fails, or may have rounded a key."""
        import polars as pl

        try:
            frame = pl.read_ndjson(text.encode(), infer_schema_length=None)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
            return None
        if len(frame) != len(lines) or any(own.dtype.is_float() and own.abs().ge(2**53).any() for own in frame):
            return None
        columns = (frames.unfolded(own.name, own, self._request.unfolds) for own in frame)
        found = _by_name(chain.from_iterable(columns), self._source.name)
        return self._table(found, len(frame), lines=np.array(lines))

    def parse(self, text: str, first: int) -> Table:
        texts = {line: own for line, own in enumerate(text.split("\n"), first) if own.strip()}
        is_plain = texts and frames.is_worth(len(text)) and not self._request.verbatim and not self._request.lenient
        if is_plain and (table := self._from_polars(text, list(texts))) is not None:
            return table
        records, invalid = list[Record](), {}
        for line, own in texts.items():
            try:
                self._source.check_line(own, line)
                records.append(_record(_parsed(own, self._source.name, line), f"{self._source.name}, line {line}"))
            except DataError as error:
                if not self._request.lenient:
                    raise
                invalid[len(records)] = str(error)
                records.append({})
        return self.from_records(records, lines=np.array(list(texts), np.int64), invalid=invalid)


def _array(texts: Iterator[str], source: Source) -> list[Record]:
    parts, size = [], 0
    for text in texts:
        parts.append(text)
        source.check_size(size := size + 8 * len(text))  # As objects, it takes several times its size.
    found = _parsed("".join(parts), source.name, 1)
    return [_record(record, f"{source.name}, row {row}") for row, record in enumerate(found, 1)]


def read(source: Source, request: Request) -> Iterator[Table]:
    parser, line = _Parser(source, request), 1
    if source.start().lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"[") and not request.lenient:
        yield parser.from_records(_array(source.texts(request.options.encoding, whole_lines=False), source))
        return
    is_empty = True
    for text in source.texts(request.options.encoding, request.lenient):
        if text.strip():
            is_empty = False
            yield parser.parse(text, line)
        line += text.count("\n")
    if is_empty:
        raise DataError(f"{source.name} is empty; it needs a table with at least one row")
