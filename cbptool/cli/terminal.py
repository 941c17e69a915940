"""Standard error: messages and progress. Users' text is never markup or an escape sequence."""

import logging
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from cbptool import progress
from cbptool.errors import CbptoolError

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_BAR_AFTER = 0.5  # Seconds. Shorter work shows no progress, and so never imports rich.
_LINE_EVERY = 2.0


def inert(text: object, keep: str = "") -> str:
    """Text whose control characters are spelled out."""
    return _CONTROLS.sub(lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], str(text))


def _say(line: str) -> None:
    with suppress(OSError, AttributeError):  # Nobody may be listening, which is no reason to fail.
        sys.stderr.write(inert(line) + "\n")
        sys.stderr.flush()


def complain(message: str) -> None:
    _say(f"cbptool: error: {message}")


def failure_status(error: Exception) -> int:
    """Report an expected failure in one line, and give the exit status for it."""
    if isinstance(error, BrokenPipeError):
        return 141
    if isinstance(error, OSError):
        complain(f"{error.filename or 'input or output failed'}: {error.strerror or error}")
    else:
        complain("out of memory; use fewer rows, columns or units" if isinstance(error, MemoryError) else str(error))
    return error.status if isinstance(error, CbptoolError) else 1


def is_terminal(stream: Any) -> bool:
    return stream is not None and bool(stream.isatty())


class _Reporter(logging.Handler):
    """Prints notes and warnings, with a bar on a terminal and a plain line now and then elsewhere."""

    def __init__(self) -> None:
        super().__init__()
        self._bar: Any = None
        self._on_terminal = is_terminal(sys.stderr)
        self._due = time.monotonic() + (_BAR_AFTER if self._on_terminal else _LINE_EVERY)
        self._busy = threading.RLock()

    def emit(self, record: logging.LogRecord) -> None:
        self.clear()
        _say("warning: " * (record.levelno >= logging.WARNING) + record.getMessage())

    def advance(self, task: str, done: int, total: int) -> None:
        with self._busy:
            if time.monotonic() < self._due:
                return
            self._due = time.monotonic() + (0.1 if self._on_terminal else _LINE_EVERY)
            if not self._on_terminal:
                _say(f"{task}: {done:,} of {total:,}")
                return
            self._bar = self._bar or _new_bar()
            self._bar.update(self._bar.task_ids[0], description=task, completed=done, total=total, refresh=True)

    def clear(self) -> None:
        with self._busy:
            if self._bar:
                self._bar.stop()
            self._bar = None


def _new_bar() -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress

    columns = ("{task.description}", BarColumn(), MofNCompleteColumn())
    bar = Progress(
        *columns,
        console=Console(stderr=True),
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    bar.add_task("")
    bar.start()
    return bar


@contextmanager
def reporting(quiet: bool) -> Iterator[None]:
    reporter, level = _Reporter(), progress.log.level
    progress.log.addHandler(reporter)
    progress.log.setLevel(logging.WARNING if quiet else logging.INFO)
    try:
        with progress.watching(None if quiet else reporter.advance):
            yield
    finally:
        reporter.clear()
        progress.log.removeHandler(reporter)
        progress.log.setLevel(level)


def list_counts(title: str, counts: dict[str, int]) -> None:
    """Counts by name, in lines of at most 80 characters, as part of the short summary."""
    cells = [f"{inert(name)}: {number:,}" for name, number in counts.items()]
    width = max(map(len, cells)) + 3
    across = max(1, 78 // width)
    progress.note(title)
    for first in range(0, len(cells), across):
        progress.note("  " + "".join(cell.ljust(width) for cell in cells[first : first + across]).rstrip())
