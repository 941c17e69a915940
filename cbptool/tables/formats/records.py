"""A block of delimited records as typed columns.

The standard library's reader decides what a file means, and knows its lines. polars, which is far
quicker but forgives too much, takes each large block in which it can be shown to agree.
"""

from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import DataError, count
from cbptool.tables import cells, dialect
from cbptool.tables.dialect import Layout, Record
from cbptool.tables.formats import frames
from cbptool.tables.schema import Request
from cbptool.tables.source import Source
from cbptool.tables.table import WIDE, Cells, Original, Table, Text

if TYPE_CHECKING:
    import polars as pl

_RECORD_LINES = 50  # The most that a record may span in a block with a bad line.


def _may_be_keys(values: Array) -> bool:
    """Whether some are 64-bit integers that a float has rounded."""
    return bool(2**53 <= np.fmax.reduce(np.abs(values), initial=0) <= 2**64)


@dataclass
class Parser:
    """Turns the blocks of one file into tables."""

    source: str
    layout: Layout
    separator: str
    decimal: str | None
    spelled: set[int]  # Columns kept as text; those in which words or keys turn up join them.
    verbatim: bool = False
    gap_words: frozenset[str] = frozenset()

    @classmethod
    def of(cls, source: str, layout: Layout, separator: str, request: Request) -> "Parser":
        trained = request.schema.decimal if request.schema else None
        decimal = request.options.decimal or dialect.choose_decimal(layout.sample, separator, source, trained)
        spelled, width = request.spelled(layout.names), len(layout.names)
        sample = [row for row in layout.sample if len(row) == width]
        if 2 * len({row[-1] for row in sample}) <= len(sample) or len(sample) < 100:
            spelled.add(width - 1)  # It may turn out to be the label.
        parser = cls(source, layout, separator, decimal, spelled)
        parser.from_records(enumerate(sample))  # Adds the sample's columns of words to `spelled`, before polars reads.
        parser.verbatim = request.verbatim
        return parser

    def table(self, columns: Sequence[Cells], lines: Sequence[int] | Array, **more: Any) -> Table:
        more |= {"named": self.layout.named, "separator": self.separator, "decimal": self.decimal}
        more |= {"gap_words": self.gap_words}
        return Table.of(self.source, self.layout.names, columns, len(lines), lines=np.asarray(lines, np.int64), **more)

    def column(self, place: int, texts: Sequence[str]) -> Cells:
        """Numbers, unless the spelling of a cell matters or it is a word."""
        if place not in self.spelled and cells.hold_keys(texts):
            self.spelled.add(place)
        plain = None if place in self.spelled else cells.plain_numbers(texts, self.decimal)
        if plain is not None:
            return self.numbers(np.array(plain))
        text = Text.of(texts)
        if place in self.spelled or any(
            cells.number(x, self.decimal) is None and x not in cells.GAPS for x in text.levels
        ):
            self.spelled.add(place)
            return text
        self.gap_words |= set(text.levels).intersection(cells.GAPS)
        return self.numbers(text.numbers(self.decimal))

    def numbers(self, values: Array) -> Array:
        is_whole = len(self.layout.names) <= WIDE and all(value.is_integer() for value in values[:4].tolist())
        is_whole = is_whole and bool((np.abs(values) < 2**53).all() and (np.rint(values) == values).all())
        return values.astype(np.int64) if is_whole else values

    def _check(self, line: int, row: list[str]) -> None:
        width = len(self.layout.names)
        if len(row) < width or any(cell.strip() for cell in row[width:]):
            raise DataError(
                f"{self.source}, line {line} has {count(len(row), 'cell')} where the table has {width:,};"
                " mend the line, or wait if the file is still being written"
            )

    def from_records(self, records: Iterable[Record]) -> Table:
        width, lines, rows = len(self.layout.names), [], []
        for line, row in records:
            if len(row) != width:
                self._check(line, row)
            lines.append(line)
            rows.append(row)
        texts = list(islice(zip(*rows, strict=False), width)) if rows else [()] * width
        original = self._original(texts) if self.verbatim else None
        return self.table([self.column(place, own) for place, own in enumerate(texts)], lines, original=original)

    def _original(self, texts: Sequence[Any]) -> Original:
        frames.check_usable("copying a table")
        import polars as pl

        series = [pl.Series(name, own, pl.String) for name, own in zip(self.layout.names, texts, strict=True)]
        return Original(pl.DataFrame(series), True, self._written_names())

    def _written_names(self) -> list[str] | None:
        """The header's cells with nothing tidied. None if its line has only a part, as when a name has a line break."""
        names = self.layout.names
        _, row = next(dialect.records(self.layout.header, self.separator, 1, None, spaces=True), (0, []))
        is_whole = len(row) >= len(names) and all(
            cells.tidy(cell) in (name, "") for cell, name in zip(row, names, strict=False)
        )
        return row[: len(names)] if is_whole else None

    def _frame(self, text: str, spelled: Container[int]) -> "pl.DataFrame | None":
        import polars as pl

        kinds = {str(i): pl.String if i in spelled else pl.Float64 for i in range(len(self.layout.names))}
        try:
            return pl.read_csv(
                text.encode(),
                has_header=False,
                schema=kinds,
                separator=self.separator,
                decimal_comma=self.decimal == ",",
                null_values={name: "NA" for name, kind in kinds.items() if kind == pl.Float64},
            )
        except pl.exceptions.PolarsError:
            return None

    def _from_polars(self, text: str, line: int) -> Table | None:
        """None where polars fails, or may have padded, merged or skipped a line, or rounded a key."""
        import polars as pl

        width, rows = len(self.layout.names), text.count("\n") + (text[-1] != "\n")
        quoted = '"' in text
        if (not quoted and text.count(self.separator) != rows * (width - 1)) or (quoted and ' "' in text):
            return None
        frame = None if self.decimal != "." and "." in text else self._frame(text, self.spelled)
        if frame is None or len(frame) != rows:
            return None
        if frame[:, -1].null_count() and (quoted or frame.select(pl.all_horizontal(pl.all().is_null()).any()).item()):
            return None
        columns = [frames.column_of(series) for series in frame]
        if any(not isinstance(own, Text) and _may_be_keys(own) for own in columns):
            return None
        columns = [own if isinstance(own, Text) else self.numbers(own) for own in columns]
        gapped = (
            [] if self.gap_words else [p for p, own in enumerate(frame) if p not in self.spelled and own.has_nulls()]
        )
        strings = self._frame(text, range(width)) if self.verbatim or gapped else None
        if strings is not None and gapped:
            self.gap_words = frozenset({"NA"} if any(strings[:, place].eq("NA").any() for place in gapped) else {""})
        original = self._original(strings.get_columns()) if strings is not None and self.verbatim else None
        return self.table(columns, np.arange(line, line + rows), original=original)

    def parse(self, text: str, line: int) -> Table:
        table = None
        suits_polars = self.separator == "\t" or "!" <= self.separator <= "~"  # One byte, and no space.
        if frames.is_worth(len(text)) and suits_polars:
            table = self._from_polars(text.rstrip("\n") + "\n", line) if text.strip("\n") else None
        if table is None:
            table = self.from_records(dialect.records(text, self.separator, line, self.source, self.verbatim))
        return table

    def parse_leniently(self, text: str, first: int, source: Source) -> Table:
        """A line at which no good record starts becomes a row of gaps."""
        with suppress(DataError):
            source.check_line(text, first)
            return self.parse(text, first)
        lines, records, invalid, at = text.split("\n"), list[Record](), {}, 0
        while at < len(lines):
            start, span = first + at, lines[at : at + (_RECORD_LINES if '"' in lines[at] else 1)]
            try:
                for line, row in islice(dialect.records("\n".join(span), self.separator, start, self.source), 1):
                    source.check_line("".join(row), line)
                    self._check(line, row)
                    records.append((line, row))
                    at = line - first
            except DataError as error:
                invalid[len(records)] = str(error)
                records.append((start, [""] * len(self.layout.names)))
            at += 1
        return replace(self.from_records(records), invalid=invalid)
