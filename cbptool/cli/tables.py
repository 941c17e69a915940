"""Text for people: rich lays it out, in colour on a terminal and plainly elsewhere."""

import io
import shutil
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from cbptool.cli.terminal import inert, is_terminal

Result = dict[str, Any]
View = Iterator[Any]


def line(text: str, style: str = "") -> Text:
    return Text(inert(text), style=style)


def lines(*texts: str) -> Text:
    return Text("\n").join(line(text) for text in texts)


def table(headers: Sequence[str], rows: Iterable[Sequence[Any]], align: str = "l") -> Table:
    """`align` has l or r for the first columns; the others hold numbers. Empty headers are left out."""
    made = Table(box=None, pad_edge=False, header_style="bold underline", show_header=any(headers))
    for place, header in enumerate(headers):
        left = align[place : place + 1] == "l"
        made.add_column(line(header), justify="left" if left else "right", overflow="fold", no_wrap=not left)
    for row in rows:
        made.add_row(*(line(f"{cell:,}" if isinstance(cell, int) else str(cell)) for cell in row))
    return made


def render(parts: Iterable[Any], stream: Any) -> str:
    """The parts one below the other, for this stream; None stands for a file."""
    terminal = is_terminal(stream)
    console = Console(
        file=(text := io.StringIO()),
        force_terminal=terminal,
        width=shutil.get_terminal_size().columns if terminal else 80,
        highlight=False,
    )
    for place, part in enumerate(parts):
        if place:
            console.print()
        # A line is left for the terminal to wrap, so that a command in it can be copied whole.
        console.print(part, soft_wrap=isinstance(part, Text))
    return "".join(row.rstrip() + "\n" for row in text.getvalue().splitlines())
