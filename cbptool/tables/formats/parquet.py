"""Parquet and Feather, whose columns have types."""

import json
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from cbptool.errors import DataError, listing
from cbptool.system import limits
from cbptool.tables.dialect import clean_names
from cbptool.tables.formats import frames
from cbptool.tables.schema import Request
from cbptool.tables.source import Source, parsing
from cbptool.tables.table import Original, Table

if TYPE_CHECKING:
    import polars as pl

_BLOCK_CELLS = 1 << 21
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")


def index_of(names: list[str], metadata: dict[str, str] | None) -> list[str]:
    """The columns in which pandas keeps a frame's index. It writes them last, where a label is looked for."""
    declared = json.loads((metadata or {}).get("pandas", "{}")).get("index_columns", [])
    return [name for name in names if name in declared or _UNNAMED_INDEX.fullmatch(name)]


def _batches(scan: "pl.LazyFrame", rows: int) -> Iterator["pl.DataFrame"]:
    """Frames of so many rows, one ahead of the caller. A file without rows gives one too, for its columns.

    The streaming of polars reads far ahead, and decodes a whole row group at once.
    """
    import polars as pl

    total = scan.select(pl.len()).collect().item()
    frame = scan.head(rows).collect()
    with ThreadPoolExecutor(1) as reader:
        for first in range(rows, total, rows):
            coming = reader.submit(scan.slice(first, rows).collect)
            yield frame
            frame = coming.result()
    yield frame


def _tables(scan: "pl.LazyFrame", metadata: dict[str, str], source: Source, request: Request) -> Iterator[Table]:
    stored = scan.collect_schema().names()
    limits.check_count(source.name, len(stored), limits.COLUMNS, "columns")
    index = index_of(stored, metadata)
    ids = [name for name in index if not _UNNAMED_INDEX.fullmatch(name) or name in request.model_inputs()]
    order, first_row, first_names = ids + [name for name in stored if name not in index], 1, None
    for frame in _batches(scan, max(1000, _BLOCK_CELLS // max(1, len(stored)))):
        found = [pair for name in order for pair in frames.unfolded(name, frame[name], request.unfolds)]
        names = clean_names([name for name, _ in found], source.name)
        first_names = first_names or names
        if names != first_names:
            odd = [name for name in order if (name in names) != (name in first_names)] or set(names) ^ set(first_names)
            raise DataError(f"{source.name}: the lists in {listing(odd)} differ in length; pass --ignore for them")
        yield Table.of(
            source.name,
            names,
            [column for _, column in found],
            len(frame),
            first_row=first_row,
            index=frozenset(range(len(ids))),
            decimal=request.options.decimal or ".",
            original=Original(frame, metadata=metadata) if request.verbatim else None,
        )
        first_row += len(frame)


def read_parquet(source: Source, request: Request) -> Iterator[Table]:
    frames.check_usable("reading Parquet")
    import polars as pl

    with parsing(source, "Parquet"):
        # By its descriptor, as polars takes a name for a pattern, and reads all of a file object for its metadata.
        content = f"/dev/fd/{source.stream.fileno()}" if source.seekable else source.whole().getvalue()
        metadata = pl.read_parquet_metadata(content)
        yield from _tables(pl.scan_parquet(content), metadata, source, request)


def read_feather(source: Source, request: Request) -> Iterator[Table]:
    frames.check_usable("reading Feather")
    import polars as pl

    with parsing(source, "Feather"):
        yield from _tables(pl.scan_ipc(source.whole()), {}, source, request)
