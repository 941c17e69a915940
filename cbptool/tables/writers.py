"""Writing a table back, in the format that the file's name tells."""

import gzip
from typing import BinaryIO, cast

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import UsageError
from cbptool.tables import cells
from cbptool.tables.formats import frames
from cbptool.tables.formats.readers import format_by_name
from cbptool.tables.table import Table, Text

_BLOCK_CELLS = 1 << 18


def _columns(table: Table) -> dict[str, Text | Array]:
    columns = {name: table.texts.get(place) or table.numbers[:, place] for place, name in enumerate(table.names)}
    return columns if table.labels is None else columns | {"class" + "_" * ("class" in columns): table.labels}


def _quoted_levels(column: Text, separator: str) -> Array:
    plain = cells.are_plain(column.levels)
    return np.array(column.levels if plain else [cells.quoted(level, separator) for level in column.levels], object)


def _write_csv(table: Table, stream: BinaryIO, name: str) -> None:
    separator = "\t" if name.endswith(".tsv") else table.separator if table.separator in ";|" else ","
    columns = _columns(table)
    if table.named or table.labels is not None:
        stream.write((separator.join(cells.quoted(name, separator) for name in columns) + "\n").encode())
    texts = {place: column for place, column in enumerate(columns.values()) if isinstance(column, Text)}
    levels = {place: _quoted_levels(text, separator) for place, text in texts.items()}
    numeric, size = [p for p in range(len(columns)) if p not in texts], max(1, _BLOCK_CELLS // len(columns))
    for first in range(0, len(table), size):
        numbers = table.numbers[first : first + size, numeric]
        block = np.empty((len(numbers), len(columns), 2), object)  # Each cell, and what follows it.
        block[:, :, 1], block[:, -1, 1] = separator, "\n"
        block[:, numeric, 0] = np.array(frames.spell(numbers.ravel()), object).reshape(numbers.shape)
        for place, text in texts.items():
            block[:, place, 0] = levels[place][text.codes[first : first + size]]
        stream.write("".join(block.ravel().tolist()).encode())


def _write_parquet(table: Table, stream: BinaryIO, _: str) -> None:
    import polars as pl

    columns = []
    for name, text in _columns(table).items():
        if not isinstance(text, Text):
            columns.append(pl.Series(name, text, nan_to_null=True))
            continue
        strings = pl.Series(name, [level or None for level in text.levels], pl.String).gather(text.codes)
        # A column is typed only if that loses no spelling, as it would of 007.
        for kind in (pl.Int64, pl.Float64, pl.String):
            if all(cells.fits(level, kind == pl.Int64) for level in text.levels) or kind == pl.String:
                columns.append(strings.cast(kind))
                break
    pl.DataFrame(columns).write_parquet(stream)


def _write_npz(table: Table, stream: BinaryIO, name: str) -> None:
    if not table.matrix:
        raise UsageError(f"{name}: NPZ would lose the columns' names; write .csv, .tsv or .parquet")
    images = table.numbers.reshape(len(table), *(table.image or [-1]))
    if table.labels is None:
        np.savez(stream, X=images)
    else:
        np.savez(
            stream,
            X=images,
            y=np.array(table.labels.levels).astype({"int": int}.get(table.labels.kind, str))[table.labels.codes],
        )


_WRITERS = {"csv": _write_csv, "parquet": _write_parquet, "npz": _write_npz}


def write(table: Table, stream: BinaryIO, name: str) -> None:
    writer = _WRITERS.get(format_by_name(name) or "csv")
    if writer is None:
        raise UsageError(f"{name}: this format is only read; write .csv, .tsv, .parquet or .npz")
    if not name.lower().endswith(".gz"):
        writer(table, stream, name.lower())
        return
    with gzip.GzipFile("", "wb", 5, stream, mtime=0) as zipped:
        writer(table, cast(BinaryIO, zipped), name.lower().removesuffix(".gz"))
