"""Text for people: rich lays it out, in colour on a terminal and plainly elsewhere."""

import io
import shutil
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions
from rich.text import Text

from cbptool.cli.terminal import inert, is_terminal

Result = dict[str, Any]
View = Iterator[Any]

_WIDTH, _GAP = 80, 2
_NARROWEST = 20  # Text is not wrapped to less.
_LONG_NAME = 30


def line(text: str, style: str = "") -> Text:
    return Text(inert(text), style=style)


def lines(*texts: str) -> Text:
    return Text("\n").join(line(text) for text in texts)


def paragraph(text: str, style: str = "") -> Text:
    """Sentences, broken at spaces alone."""
    return Text(textwrap.fill(inert(text), _WIDTH, break_long_words=False, break_on_hyphens=False), style=style)


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


@dataclass(frozen=True)
class _Table:
    """A table that keeps every cell whole when it is too wide, where rich's own would cut cells off.

    First its text is wrapped, then a long name gets a line to itself, and then the columns that are left over
    go on below, beside the names again.
    """

    headers: list[str]
    rows: list[list[str]]
    left: list[bool]

    def _widths(self, room: int) -> list[int]:
        columns = [[cell_len(cell) for cell in column] for column in zip(self.headers, *self.rows, strict=True)]
        widths = [max(column) for column in columns]

        def excess() -> int:
            return sum(widths) + _GAP * (len(widths) - 1) - room

        texts = [place for place in range(1, len(widths)) if self.left[place]]
        while excess() > 0 and max((widths[place] for place in texts), default=0) > _NARROWEST:
            widths[max(texts, key=widths.__getitem__)] -= 1
        if excess() > 0:
            widths[0] = min(widths[0], max(widths[0] - excess(), min(_LONG_NAME, room // 2)))
        return [widths[0], *(min(width, max(1, room - widths[0] - _GAP)) for width in widths[1:])]

    def _bands(self, widths: list[int], room: int) -> list[list[int]]:
        bands = [[0]]
        for place in range(1, len(widths)):
            if len(bands[-1]) > 1 and sum(widths[own] + _GAP for own in bands[-1]) + widths[place] > room:
                bands.append([0])
            bands[-1].append(place)
        return bands

    def _row(self, console: Console, cells: list[str], band: list[int], widths: list[int], style: str) -> View:
        if cell_len(cells[0]) > widths[0]:
            yield Text(cells[0], style)
            cells = ["", *cells[1:]]
        texts = (Text.assemble((cells[place], style)) for place in band)
        wrapped = [
            t.wrap(console, widths[p]) if t.cell_len > widths[p] else [t] for t, p in zip(texts, band, strict=True)
        ]
        for pieces in zip_longest(*wrapped):
            filled = [piece or Text() for piece in pieces]
            for piece, place in zip(filled, band, strict=True):
                piece.align("left" if self.left[place] else "right", widths[place])
            yield Text(" " * _GAP).join(filled)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> View:
        widths = self._widths(options.max_width)
        for number, band in enumerate(self._bands(widths, options.max_width)):
            if number:
                yield Text()
            if any(self.headers):
                yield from self._row(console, self.headers, band, widths, "bold underline")
            for row in self.rows:
                yield from self._row(console, row, band, widths, "")


def table(headers: Sequence[str], rows: Iterable[Sequence[Any]], align: str = "l") -> _Table:
    """`align` has l or r for the first columns; the others hold numbers. Empty headers are left out."""
    cells = [[inert(f"{cell:,}" if isinstance(cell, int) else str(cell)) for cell in row] for row in rows]
    cells = [row + [""] * (len(headers) - len(row)) for row in cells]
    return _Table(list(map(inert, headers)), cells, [align[place : place + 1] == "l" for place in range(len(headers))])


def render(parts: Iterable[Any], stream: Any) -> str:
    """The parts one below the other, for this stream; None stands for a file."""
    terminal = is_terminal(stream)
    console = Console(
        file=(text := io.StringIO()),
        force_terminal=terminal,
        width=shutil.get_terminal_size().columns if terminal else _WIDTH,
        highlight=False,
    )
    for place, part in enumerate(parts):
        if place:
            console.print()
        # A line is left for the terminal to wrap, so that a command or a name in it can be copied whole.
        console.print(part, soft_wrap=True)
    return "".join(row.rstrip() + "\n" for row in text.getvalue().splitlines())
