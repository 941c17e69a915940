"""CSV and its relatives, block by block.

The standard library's reader decides what a file means, and knows its lines. polars, which is far
quicker but forgives too much, takes each large block in which it can be shown to agree.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from cbptool.errors import DataError, count, quote
from cbptool.system import limits
from cbptool.tables import cells, dialect
from cbptool.tables.dialect import Layout, Record
from cbptool.tables.formats import frames
from cbptool.tables.schema import LABEL_NAMES, Request
from cbptool.tables.source import BLOCK, Source
from cbptool.tables.table import Table, Text


@dataclass
class Parser:
    """Turns the blocks of one file into tables."""

    source: str
    layout: Layout
    separator: str
    decimal: str | None
    spelled: set[int]  # Columns kept as text; those in which words turn up join them.

    @classmethod
    def of(cls, source: str, layout: Layout, separator: str, request: Request, large: bool = False) -> "Parser":
        decimal = request.options.decimal or dialect.choose_decimal(layout.sample, separator, source)
        spelled, width = request.spelled(layout.names), len(layout.names)
        sample = [row for row in layout.sample if len(row) == width]
        if request.verbatim and not (large and decimal == "."):
            spelled |= set(range(width))
        elif request.verbatim:  # Fractions have too many spellings to keep, and only their value matters.
            spelled |= {column for column in range(width) if not any("." in row[column] for row in sample)}
        if 2 * len({row[-1] for row in sample}) <= len(sample) or len(sample) < 100:
            spelled.add(width - 1)  # It may turn out to be the label.
        parser = cls(source, layout, separator, decimal, spelled)
        parser.from_records(enumerate(sample[:20]))
        return parser

    def _table(self, numbers: np.ndarray, texts: dict[int, Text], lines: Sequence[int] | np.ndarray) -> Table:
        names, named = self.layout.names, self.layout.named
        return Table(
            self.source,
            names,
            numbers,
            texts,
            lines=np.asarray(lines, np.int64),
            named=named,
            separator=self.separator,
            decimal=self.decimal,
        )

    def from_records(self, records: Iterable[Record]) -> Table:
        width, lines, rows = len(self.layout.names), [], []
        for line, row in records:
            if len(row) < width or any(cell.strip() for cell in row[width:]):
                raise DataError(
                    f"{self.source}, line {line} has {count(len(row), 'cell')} where the table has {width:,};"
                    " mend the line, or wait if the file is still being written"
                )
            lines.append(line)
            rows.append(row)
        numbers, texts = np.empty((len(rows), width)), {}
        for place, column in zip(range(width), zip(*rows, strict=False) if rows else [()] * width, strict=False):
            plain = None if place in self.spelled else cells.plain_numbers(column, self.decimal)
            if plain is not None:
                numbers[:, place] = plain
                continue
            text = Text.of(column)
            numbers[:, place] = text.numbers(self.decimal)
            if any(cells.number(level, self.decimal) is None and level not in cells.GAPS for level in text.levels):
                self.spelled.add(place)
            if place in self.spelled:
                texts[place] = text
        return self._table(numbers, texts, lines)

    def _from_polars(self, text: str, line: int) -> Table | None:
        """None where polars fails, or may have padded, merged or skipped a line."""
        import polars as pl

        width, rows = len(self.layout.names), text.count("\n") + (text[-1] != "\n")
        quoted = '"' in text
        if (not quoted and text.count(self.separator) != rows * (width - 1)) or (quoted and ' "' in text):
            return None
        if self.decimal != "." and "." in text:
            return None
        kinds = {str(i): pl.String if i in self.spelled else pl.Float64 for i in range(width)}
        try:
            frame = pl.read_csv(
                text.encode(),
                has_header=False,
                schema=kinds,
                separator=self.separator,
                decimal_comma=self.decimal == ",",
                null_values={name: "NA" for name, kind in kinds.items() if kind == pl.Float64},
            )
        except pl.exceptions.PolarsError:
            return None
        doubtful = frame[:, -1].null_count() and (
            quoted or frame.select(pl.all_horizontal(pl.all().is_null()).any()).item()
        )
        if doubtful or len(frame) != rows:
            return None
        return self._table(*frames.split(frame, self.spelled, self.decimal), np.arange(line, line + rows))

    def parse(self, text: str, line: int) -> Table:
        table = None
        if frames.is_worth(len(text)) and "!" <= self.separator.replace("\t", "!") <= "~":
            table = self._from_polars(text.rstrip("\n") + "\n", line) if text.strip("\n") else None
        return self.from_records(dialect.records(text, self.separator, line, self.source)) if table is None else table


def _whole_records(texts: Iterator[str]) -> Iterator[str]:
    """Blocks that do not end inside a quoted cell."""
    held = ""
    for text in texts:
        held += text
        if '"' not in held or held.count('"') % 2 == 0 or len(held) > limits.LINE_BYTES:
            yield held
            held = ""
    if held:
        yield held


def _after_lines(text: str, lines: int) -> str:
    parts = text.split("\n", lines)
    return parts[lines] if len(parts) > lines else ""


def _start(source: Source, texts: Iterator[str], request: Request) -> tuple[Parser, str]:
    """Read until the dialect is clear; return the parser and the text so far below the header."""
    options, head = request.options, ""
    needed = len(request.schema.inputs) if request.schema else 0
    for text in chain(texts, [""]):
        head += text
        body = _after_lines(head, options.skip_rows)
        separator = options.separator or dialect.choose_separator(body)
        sample = dialect.first_records(
            dialect.records(body[: limits.LINE_BYTES], separator, options.skip_rows + 1, None)
        )
        enough = len(sample) > 12 or (source.live and sample and len(sample[-1][1]) >= needed)
        if sample and (enough or not text):
            layout = dialect.choose_layout(sample, request, source.name)
            if layout.sample or not text:
                parser = Parser.of(source.name, layout, separator, request, large=len(head) > BLOCK // 2)
                return parser, _after_lines(head, layout.lines_above)
        limits.check_count(source.name, len(head), 16 * limits.LINE_BYTES, "characters before the table")
    raise DataError(f"{source.name} is empty; it needs a table with at least one row")


def _check_last_cell(table: Table, seen: Counter[str], request: Request) -> None:
    """Refuse a last line without a line end whose last cell looks cut off."""
    column = len(table.names) - 1
    if column not in table.texts or not len(table):
        return
    cell = table.texts[column].levels[table.texts[column].codes[-1]]
    is_label = table.names[column].lower() in (*LABEL_NAMES, (request.options.label or "").lower())
    known = list(request.words)
    if seen[cell] > 1 or cell in known or (cells.is_number(cell) and not is_label):
        return
    for other in [level for level, times in seen.items() if times > 1] + known:
        if other.startswith(cell) and cells.same(other) != cells.same(cell):
            raise DataError(
                f"{table.place(len(table) - 1)} ends in {quote(cell)} with no line end,"
                f" as if {quote(other)} were cut off;"
                " wait if the file is still being written, or end the line"
            )


def read(source: Source, request: Request) -> Iterator[Table]:
    texts = _whole_records(source.texts(request.options.encoding))
    parser, first = _start(source, texts, request)
    line, row = parser.layout.lines_above + 1, 1
    seen: Counter[str] = Counter()
    for text in chain([first], texts):
        table = parser.parse(text, line)
        last = table.texts.get(len(table.names) - 1)
        if last is not None and len(seen) <= limits.CLASSES:
            seen.update(last.counts())
        if not text.endswith("\n"):
            _check_last_cell(table, seen, request)
        yield replace(table, first_row=row)
        line, row = line + text.count("\n"), row + len(table)
