"""CSV and its relatives, block by block.

The standard library's reader decides what a file means, and knows its lines. polars, which is far
quicker but forgives too much, takes each large block in which it can be shown to agree.
"""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import DataError, count, quote
from cbptool.system import limits
from cbptool.tables import cells, dialect
from cbptool.tables.dialect import Layout, Record
from cbptool.tables.formats import frames
from cbptool.tables.schema import LABEL_NAMES, Request
from cbptool.tables.source import Source
from cbptool.tables.table import WIDE, Cells, Original, Table, Text

if TYPE_CHECKING:
    import polars as pl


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

    @classmethod
    def of(cls, source: str, layout: Layout, separator: str, request: Request) -> "Parser":
        decimal = request.options.decimal or dialect.choose_decimal(layout.sample, separator, source)
        spelled, width = request.spelled(layout.names), len(layout.names)
        sample = [row for row in layout.sample if len(row) == width]
        if 2 * len({row[-1] for row in sample}) <= len(sample) or len(sample) < 100:
            spelled.add(width - 1)  # It may turn out to be the label.
        parser = cls(source, layout, separator, decimal, spelled)
        if not request.lenient:
            parser.from_records(enumerate(sample))
        parser.verbatim = request.verbatim
        return parser

    def table(self, columns: Sequence[Cells], lines: Sequence[int] | Array, **more: Any) -> Table:
        more |= {"named": self.layout.named, "separator": self.separator, "decimal": self.decimal}
        return Table.of(self.source, self.layout.names, columns, len(lines), lines=np.asarray(lines, np.int64), **more)

    def column(self, place: int, texts: Sequence[str]) -> Cells:
        """Numbers, unless the spelling of a cell matters or it is a word."""
        if place not in self.spelled and cells.hold_keys(texts):
            self.spelled.add(place)
        plain = None if place in self.spelled else cells.plain_numbers(texts, self.decimal)
        if plain is not None:
            return self._numbers(np.array(plain))
        text = Text.of(texts)
        if place in self.spelled or any(
            cells.number(x, self.decimal) is None and x not in cells.GAPS for x in text.levels
        ):
            self.spelled.add(place)
            return text
        return self._numbers(text.numbers(self.decimal))

    def _numbers(self, values: Array) -> Array:
        is_whole = len(self.layout.names) <= WIDE and all(value.is_integer() for value in values[:4].tolist())
        is_whole = is_whole and bool((np.abs(values) < 2**53).all() and (np.rint(values) == values).all())
        return values.astype(np.int64) if is_whole else values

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
        texts = list(islice(zip(*rows, strict=False), width)) if rows else [()] * width
        original = self._original(texts) if self.verbatim else None
        return self.table([self.column(place, own) for place, own in enumerate(texts)], lines, original=original)

    def _original(self, texts: Sequence[Any]) -> Original:
        frames.check_usable("copying a table")
        import polars as pl

        series = [pl.Series(name, own, pl.String) for name, own in zip(self.layout.names, texts, strict=True)]
        return Original(pl.DataFrame(series), is_text=True)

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
        columns = [own if isinstance(own, Text) else self._numbers(own) for own in columns]
        strings = self._frame(text, range(width)) if self.verbatim else None
        original = None if strings is None else self._original(strings.get_columns())
        return self.table(columns, np.arange(line, line + rows), original=original)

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
                parser = Parser.of(source.name, layout, separator, request)
                return parser, _after_lines(head, layout.lines_above)
        limits.check_count(source.name, len(head), 16 * limits.LINE_BYTES, "characters before the table")
    raise DataError(f"{source.name} is empty; it needs a table with at least one row")


def _check_last_cell(table: Table, seen: Counter[str], request: Request) -> None:
    """Refuse a last line without a line end whose last cell looks cut off."""
    column = len(table.names) - 1
    text = table.columns.get(column)
    if not isinstance(text, Text) or not len(table):
        return
    cell = text.levels[text.codes[-1]]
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
        last = table.columns.get(len(table.names) - 1)
        if isinstance(last, Text) and len(seen) <= limits.CLASSES:
            seen.update(last.counts())
        if not text.endswith("\n"):
            _check_last_cell(table, seen, request)
        yield replace(table, first_row=row)
        line, row = line + text.count("\n"), row + len(table)
