"""CSV and its relatives, block by block."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from cbptool.errors import DataError, count, quote
from cbptool.progress import note, warn
from cbptool.system import limits
from cbptool.tables import cells, dialect
from cbptool.tables.formats.records import Parser
from cbptool.tables.schema import LABEL_NAMES, Request
from cbptool.tables.source import Source
from cbptool.tables.table import Table, Text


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


def _without_headers(text: str, line: int, parser: Parser) -> str:
    """With blank lines where joined files repeat their header."""
    header = parser.layout.header
    if len(parser.layout.names) == 1 or not header or header not in text:
        return text
    lines = text.split("\n")
    found = [place for place, own in enumerate(lines) if own == header]
    if found:
        note(f"{parser.source}: left out the header where it is repeated, on line {line + found[0]}.")
    return "\n".join("" if own == header else own for own in lines)


def _warn_of_empty_rows(text: str, line: int, parser: Parser) -> None:
    """A row of nothing but gaps gets no answer, so whoever pairs rows with answers must know of it."""
    mark = re.escape(parser.separator)
    is_empty = re.compile(rf'[ "]*{mark}[{mark} "]*').fullmatch
    found = [str(number) for number, own in enumerate(text.split("\n"), line) if is_empty(own)]
    if found and parser.separator != " ":
        shown = ", ".join(found[:10]) + ", ..." * (len(found) > 10)
        warn(f"{parser.source}: skipped {count(len(found), 'row')} with only empty cells, on line {shown}.")


def _after_lines(text: str, lines: int) -> str:
    parts = text.split("\n", min(lines, len(text)))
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
        enough = len(sample) > dialect.FEW_RECORDS or (
            source.live and sample and max(len(row) for _, row in sample) >= needed
        )
        if sample and (enough or not text):
            layout = dialect.choose_layout(sample, request, source.name)
            if layout.sample or not text:
                header = _after_lines(head, layout.lines_above - 1).partition("\n")[0] if layout.named else ""
                parser = Parser.of(source.name, replace(layout, header=header), separator, request)
                return parser, _after_lines(head, layout.lines_above)
        limits.check_count(source.name, len(head), 16 * limits.LINE_BYTES, "characters before the table")
    raise DataError(f"{source.name} is empty; it needs a table with at least one row")


def _with_last_cell_checked(table: Table, seen: Counter[str], request: Request) -> Table:
    """Refuse a last line without a line end whose last cell looks cut off."""
    column = len(table.names) - 1
    text = table.columns.get(column)
    if not isinstance(text, Text) or not len(table):
        return table
    cell = text.levels[text.codes[-1]]
    is_label = table.names[column].lower() in (*LABEL_NAMES, (request.options.label or "").lower())
    known = list(request.words)
    if seen[cell] > 1 or cell in known or (cells.is_number(cell) and not is_label):
        return table
    for other in [level for level, times in seen.items() if times > 1] + known:
        if other.startswith(cell) and cells.same(other) != cells.same(cell):
            fault = (
                f"{table.place(len(table) - 1)} ends in {quote(cell)} with no line end,"
                f" as if {quote(other)} were cut off;"
                " wait if the file is still being written, or end the line"
            )
            if not request.lenient:
                raise DataError(fault)
            return replace(table, invalid={len(table) - 1: fault, **table.invalid})
    return table


def read(source: Source, request: Request) -> Iterator[Table]:
    # Joined files have a byte-order mark each.
    texts: Iterator[str] = (t.replace("\ufeff", "") for t in source.texts(request.options.encoding, request.lenient))
    if not (source.live and request.lenient):  # There, a stray quotation mark must not hold the answers back.
        texts = _whole_records(texts)
    parser, first = _start(source, texts, request)
    line, row = parser.layout.lines_above + 1, 1
    seen: Counter[str] = Counter()
    for text in chain([first], texts):
        text = _without_headers(text, line, parser)
        table = parser.parse_leniently(text, line, source) if request.lenient else parser.parse(text, line)
        if request.schema and len(table) < text.count("\n") + (not text.endswith("\n")):
            _warn_of_empty_rows(text, line, parser)
        last = table.columns.get(len(table.names) - 1)
        if isinstance(last, Text) and len(seen) <= limits.CLASSES:
            seen.update(last.counts())
        if not text.endswith("\n"):
            table = _with_last_cell_checked(table, seen, request)
        yield replace(table, first_row=row)
        line, row = line + text.count("\n"), row + len(table)
