"""A folder of files as one table. A subfolder named name=value gives its files' rows that cell."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from cbptool.errors import DataError, count, listing
from cbptool.progress import note
from cbptool.tables import cells
from cbptool.tables.formats import frames
from cbptool.tables.table import Cells, Table, Text

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def _natural(path: Path) -> list[str | int]:
    """part-2 comes before part-10."""
    return [int(part) if place % 2 else part for place, part in enumerate(re.split("([0-9]+)", str(path)))]


def _refuse(error: OSError) -> None:
    raise error


def _walk(folder: str) -> Iterator[Path]:
    """Without hidden files, and marks such as Spark's _SUCCESS."""
    seen = set()
    for parent, folders, names in os.walk(folder, onerror=_refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:  # A link may lead back up.
            folders.clear()
            continue
        seen.add(real)
        folders[:] = [name for name in folders if not name.startswith((".", "_")) or "=" in name]
        yield from (Path(parent, name) for name in names if not name.startswith((".", "_", "~$")))


def files_in(folder: str, format_of: Callable[[str], str | None], wanted: str | None) -> list[Path]:
    """Its files of one format, in order. Beside those, one whose name tells no format, such as a README, is no data."""
    kinds = {path: format_of(path.name) for path in sorted(_walk(folder), key=_natural) if path.stat().st_size}
    known = sorted({kind for kind in kinds.values() if kind})
    if len(known) > 1 and wanted not in known:
        raise DataError(f"{folder} holds files of the formats {listing(known)}; name one file, or pass --format")
    kind = wanted if wanted in known else known[0] if known else None
    if others := [path.name for path, own in kinds.items() if own != kind]:
        note(f"{folder}: left out {count(len(others), 'file')} of another kind: {listing(others)}.")
    if not kinds:
        raise DataError(f"{folder} is a folder with no data files; name a data file")
    return [path for path, own in kinds.items() if own == kind]


def _keys(path: Path, folder: str) -> dict[str, str]:
    pairs = (part.split("=", 1) for part in path.parent.relative_to(folder).parts if "=" in part)
    return {cells.tidy(unquote(name)): "" if value == _NO_VALUE else unquote(value) for name, value in pairs}


def _arranged(table: Table, keys: dict[str, str], names: list[str]) -> Table:
    """With these columns. The keys come first, where none is taken for the label unasked."""
    if names == table.names:
        return table
    found: dict[str, Cells] = {name: Text.repeated(cells.tidy(value), len(table)) for name, value in keys.items()}
    found |= {name: table.column(place) for place, name in enumerate(table.names)}
    made = Table.of(table.source, names, [found.get(name, np.full(len(table), np.nan)) for name in names], len(table))
    original = table.original
    return replace(
        table,
        names=names,
        numbers=made.numbers,
        columns=made.columns,
        matrix=False,
        image=None,
        categories=frozenset(names.index(table.names[place]) for place in table.categories),
        index=frozenset(names.index(table.names[place]) for place in table.index),
        original=original and original._replace(frame=frames.with_keys(original, keys), header=None),
    )


def read(folder: str, paths: list[Path], read_file: Callable[[Path], Iterator[Table]], loose: bool) -> Iterator[Table]:
    """The files' columns must be the same, in any order, unless the format is `loose` about that."""
    names, rows = list[str](), 0
    for path in paths:
        first = rows + 1
        for table in read_file(path):
            keys = {name: value for name, value in _keys(path, folder).items() if name not in table.names}
            own = [*keys, *table.names]
            if names and not loose and (odd := set(own) ^ set(names)):
                raise DataError(f"{path} and {paths[0]} differ in the column {listing(sorted(odd))}; move one away")
            names = list(dict.fromkeys(names + own))
            yield replace(_arranged(table, keys, names), source=folder, first_row=rows + 1, files=[(first, str(path))])
            rows += len(table)
