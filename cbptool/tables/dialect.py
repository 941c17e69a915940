"""Choosing a table's separator, decimal mark and header from its first lines, or refusing."""

import csv
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

from cbptool.errors import DataError, listing, quote
from cbptool.progress import note
from cbptool.system import limits
from cbptool.tables import cells
from cbptool.tables.schema import Request
from cbptool.tables.table import default_names

Record = tuple[int, list[str]]
"""The number of a record's last line, and its cells."""

FEW_RECORDS = 12  # A dialect is chosen from more than so many, if the file has them.
_SAMPLE_RECORDS, _SAMPLE_CELLS = 300, 6_000
_HEADER_COLUMNS = 500  # The most that are looked at to tell a header from a row, beside the last.
_TITLE_LINES = 20


@dataclass(frozen=True)
class Layout:
    names: list[str]
    named: bool
    lines_above: int  # Lines before the first row of data.
    sample: list[list[str]]
    header: str = ""  # Its last line, as it was written.


def records(text: str, separator: str, first_line: int, source: str | None, spaces: bool = False) -> Iterator[Record]:
    """The records that are not blank. Broken quoting is refused if there is a `source` to name.

    Spaces after a separator are dropped, unless the `spaces` are wanted and none hides a quotation mark.
    """
    lines: Iterator[str] = io.StringIO(text)
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    csv.field_size_limit(limits.LINE_BYTES)
    skips = not spaces or separator == " " or f'{separator} "' in text
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=skips, strict=source is not None)
    last = 0
    try:
        for row in reader:
            last = reader.line_num
            if any(cell.strip() for cell in row):
                yield first_line + last - 1, row
    except csv.Error as error:
        raise DataError(f"{source}, line {first_line + last}: a quotation mark is out of place ({error})") from None


def first_records(rows: Iterator[Record]) -> list[Record]:
    """The sample that the dialect is chosen from, with its cells tidied. A wide table gives fewer records."""
    sample, size = [], 0
    for line, row in islice(rows, _SAMPLE_RECORDS):
        sample.append((line, [cells.tidy(cell) for cell in row]))
        size += len(row)
        if size > _SAMPLE_CELLS and len(sample) > FEW_RECORDS:
            break
    return sample


def _usual_width(sample: Sequence[Record]) -> tuple[int, float]:
    """The commonest number of cells, and the share of records with it. Later lines win a tie: titles come first."""
    width, times = Counter(len(row) for _, row in reversed(sample[-100:])).most_common(1)[0]
    return width, times / len(sample[-100:])


def choose_separator(text: str) -> str:
    """The one that gives lines of equal width and, among such, the most numbers."""
    head = "\n".join(text.split("\n", 40)[:40])[:1_000_000]
    scores: dict[str, tuple[bool, float]] = {}
    for separator in "\t;|, ":
        if separator not in head or not (sample := first_records(records(head, separator, 1, None))):
            continue
        width, evenness = _usual_width(sample)
        found = [cell for _, row in sample[-5:] for cell in row[:200]]
        numbers = sum(map(cells.is_number, found)) / len(found)
        if width > 1 and (separator != " " or not any(score[0] for score in scores.values())):
            scores[separator] = (evenness >= 0.5, round(evenness + numbers, 2))
    return max(scores, key=scores.__getitem__, default=",")


def choose_decimal(sample: list[list[str]], separator: str, source: str, trained: str | None = None) -> str | None:
    """What the first lines tell, or else the mark that a model was `trained` on.

    None if there is neither, and each cell must then be clear by itself.
    """
    marked = {cell for row in sample for cell in row if "," in cell or "." in cell}
    usual = None if separator == ";" else "."
    trained = None if (separator, trained) == (",", ",") and not any("," in cell for cell in marked) else trained
    if usual and trained != "," and not any("," in cell for cell in marked):
        return usual
    readings = {cell: (cells.number(cell, "."), cells.number(cell, ",")) for cell in marked}
    votes = Counter(
        "," if point is None else "." for point, comma in readings.values() if (point is None) != (comma is None)
    )
    if votes:
        return "." if votes["."] >= votes[","] else ","
    if trained:
        return trained
    for cell in sorted(cell for cell, both in readings.items() if None not in both):
        raise DataError(
            f"{source}: {quote(cell)} may have a decimal or a thousands mark; pass --decimal , or --decimal ."
        )
    return usual


def _rises(values: list[float]) -> bool:
    return len(values) >= 3 and all(a < b for a, b in pairwise(values))


def _is_header(first: list[str], body: list[list[str]], known: set[str]) -> bool | None:
    """Whether a record names the columns of the records below it; None if that is open.

    Signs of a header are a `known` name, and words above columns of numbers. A word that recurs in its own column is
    a sign of data. A record of numbers can be a header only if they rise, as years or wavelengths do.
    """
    columns = [
        (top, [row[i] for row in body if row[i] not in cells.GAPS]) for i, top in enumerate(first[:_HEADER_COLUMNS])
    ]
    columns += [(first[-1], [row[-1] for row in body])] * (len(first) > _HEADER_COLUMNS)
    if any(top.casefold() in known and top not in below for top, below in columns):
        return True
    columns = [(top, below) for top, below in columns if top not in cells.GAPS]
    numeric = [2 * sum(map(cells.is_number, below[:9])) > len(below[:9]) for _, below in columns]
    tops = [cells.number(top, None) or 0.0 for top, _ in columns if cells.is_number(top)]
    named = sum(flag and not cells.is_number(top) for flag, (top, _) in zip(numeric, columns, strict=True))
    texts = [top in below for flag, (top, below) in zip(numeric, columns, strict=True) if not flag and below]
    if named:  # Numbers may be names too, such as wavelengths or years.
        return True if 2 * named >= sum(numeric) or _rises(tops) else None
    if not tops:
        return True if not any(texts) else False if 2 * sum(texts) >= len(texts) else None
    if any(texts) or not body or not _rises(tops):
        return False
    counted = tops in (list(range(len(tops))), list(range(1, len(tops) + 1)))
    if counted and any("." in cell or "," in cell for cell in body[0]):
        return True  # What pandas writes for a matrix without names.
    typical = any(_rises([cells.number(c, None) or 0.0 for c in row if cells.is_number(c)]) for row in body)
    return None if counted or (len(tops) > 7 and not typical) or (texts and len(body) > 20 and not typical) else False


def _is_title(row: list[str], width: int) -> bool:
    filled = [cell for cell in row if cell]
    return len(row) != width or (width > 2 and 2 * len(filled) <= width and not any(map(cells.is_number, filled)))


def clean_names(header: Sequence[str], source: str) -> list[str]:
    names = [cells.tidy(name) or f"Unnamed: {place}" for place, name in enumerate(header)]
    twice = [name for name, times in Counter(names).items() if times > 1]
    if twice:
        raise DataError(f"{source}: more than one column is named {listing(twice)}; rename them, or pass --no-header")
    return names


def _is_models_row(row: list[str], request: Request) -> bool:
    """Whether a record is data for a model whose columns have no names, however odd it is as a first row."""
    schema = request.schema
    if schema is None or schema.named or any(cell.casefold() in request.known_names() for cell in row):
        return False
    numbers, needed = sum(map(cells.is_number, row)), sum(column.role == "numeric" for column in schema.inputs)
    if numbers and not schema.headerless:
        return False
    fits = numbers + sum(cell in cells.GAPS or cell in schema.missing for cell in row) >= needed
    return fits if needed else not set(row).isdisjoint(request.words)


def _recurs(row: list[str], below: Sequence[Record]) -> bool:
    """Whether a word of this record is a value of its column too, as no name would be."""
    pairs = (pair for _, other in below if other != row for pair in zip(row, other, strict=False))
    return any(cell == value and cell not in cells.GAPS for cell, value in pairs)


def _header_place(sample: list[Record], width: int, request: Request) -> tuple[int, bool | None]:
    """The first record of the table, and whether it is a header."""

    def verdict(place: int) -> bool | None:
        first = sample[place][1]  # Joined files repeat their header.
        body = [row for _, row in sample[place + 1 :] if len(row) == width]
        return _is_header(first, [row for row in body if row != first] or body, request.known_names())

    if len(sample[0][1]) == width and _is_models_row(sample[0][1], request):
        return 0, False
    for place, (_, row) in enumerate(sample[:_TITLE_LINES]):
        if _is_title(row, width):
            continue
        below = sample[place + 1 : place + 3]
        # A title that happens to fill every column has only words, with only words below it.
        wordy = len(below) == 2 and len(below[0][1]) == width and not any(map(cells.is_number, below[0][1]))
        if (
            wordy
            and any(map(cells.is_number, below[1][1]))
            and not _is_title(below[0][1], width)
            and verdict(place + 1)
            and not _recurs(below[0][1], sample[place + 2 :])
        ):
            return place + 1, None
        if verdict(place) or len(sample[0][1]) != width:
            return place, verdict(place)
        break
    return 0, verdict(0) if len(sample[0][1]) == width else None


def choose_layout(sample: list[Record], request: Request, source: str) -> Layout:
    width, header = _usual_width(sample)[0], request.options.header
    limits.check_count(source, width, limits.COLUMNS, "columns")
    top, rest = sample[0][1], [row for _, row in sample[1:]]
    for _, row in sample[:_TITLE_LINES]:
        while len(row) > width and not row[-1]:  # Only the header ends in a separator.
            row.pop()
    if header is not False and rest and len(top) == width - 1 > 1 and not any(map(cells.is_number, top)):
        if all(len(row) == width and not row[-1] for row in rest):  # Rows end in a separator.
            top.append("")
        elif all(row[0].isdecimal() for row in rest) and len({row[0] for row in rest}) == len(rest) > 2:
            top.insert(0, "")  # R writes no name above its row names.
    place, found = (0, header) if header is False else _header_place(sample, width, request)
    if len(top) > 1 and len(top) != width and not found and _is_header(top, [], request.known_names()):
        place, found = 0, True  # The rows below are at fault, and the reader will name the first.
    line, row = sample[place]
    if header and (not found or (len(top) == width and not _is_title(top, width))):
        place, found, (line, row) = 0, True, sample[0]
    if place and not found:
        raise DataError(
            f"{source}: the table seems to start at line {line}; pass --skip-rows {line - 1},"
            f" or --header if line {sample[0][0]} has the names"
        )
    if found is None:
        raise DataError(f"{source}, line {line} could be names or data; pass --header or --no-header")
    if place:
        note(f"{source}: the lines above the header, on line {line}, are left out.")
    if found and header is None and request.schema and not request.schema.named:
        note(f"{source}: line {line} is taken as the columns' names; --no-header makes it a row.")
    body = [own for _, own in sample[place + found :] if not found or own != row or width == 1]
    names = clean_names(row, source) if found else default_names(len(row))
    return Layout(names, found, line if found else request.options.skip_rows, body)
