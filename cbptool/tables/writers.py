"""Writing a table back, in the format that the file's name tells."""

import gzip
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, BinaryIO, cast

import numpy as np

from cbptool.errors import DataError, UsageError, first_line, quote
from cbptool.tables import cells
from cbptool.tables.formats import frames, objects, parquet, readers
from cbptool.tables.schema import WEIGHT_NAME
from cbptool.tables.table import Cells, Table, Text

if TYPE_CHECKING:
    import polars as pl

_BLOCK_CELLS = 1 << 20
_OTHER_ENDINGS = re.compile(
    r"\.(gz|bz2|xz|zst|zip|tar|tgz|7z|xls|ods|dta|sav|sas7bdat|sqlite3?|db|pkl|pickle|rds|mat|orc|avro|html?|xml|pdf)$"
)
_INTEGER = r"^(0|-?[1-9][0-9]*)$"
_FRACTION = r"^-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?([eE][+-]?[0-9]+)?$"


def series_of(name: str, column: Cells) -> "pl.Series":
    """A gap is a null."""
    import polars as pl

    if not isinstance(column, Text) and column.dtype.kind in "OU":
        column = objects.column_of(column)
    if not isinstance(column, Text):
        is_coarse = column.dtype.kind == "M" and np.datetime_data(column.dtype)[0] not in ("D", "ms", "us", "ns")
        return pl.Series(name, column.astype("M8[us]") if is_coarse else column, nan_to_null=True)
    levels = pl.Series(name, [level or None for level in (*column.levels, "")], pl.String)
    return (_typed(levels) if column.kind in ("int", "float", "bool") else levels).gather(column.codes)


def _typed(strings: "pl.Series", decimal: str | None = ".") -> "pl.Series":
    """Cells of text as numbers or booleans, if that loses no digit and no spelling that matters, as it would of 007."""
    import polars as pl

    known = strings.set(strings.is_in(cells.GAPS), None)
    if known.str.contains(_INTEGER).all():
        for kind in (pl.Int64, pl.UInt64):
            if (integers := known.cast(kind, strict=False)).null_count() == known.null_count():
                return integers
    if known.str.contains("^(?i:true|false)$").all():
        return known.str.to_lowercase() == "true"
    pointed = known.str.replace_many([",", "."], [".", ","]) if decimal == "," else known
    if pointed.str.contains(_FRACTION).all():
        numbers = pointed.cast(pl.Float64)
        if numbers.n_unique() == pointed.str.replace(r"\.0$", "").n_unique() or pointed.n_unique() > len(strings) / 2:
            return numbers
    return strings.replace("", None)


def _frame(table: Table, typed: bool) -> "pl.DataFrame":
    """The table's rows, as the file had them if that is known. `typed` is for a format that has types."""
    import polars as pl

    if table.original is None:
        frame = pl.DataFrame([series_of(name, table.column(place)) for place, name in enumerate(table.names)])
    else:
        frame = table.original.frame
        if table.original.is_text and typed:  # All rows decide, so that both files of a split agree.
            frame = pl.DataFrame([_typed(own.str.strip_chars(), table.decimal) for own in frame])
        frame = frame[table.positions]
    if table.weights is not None:
        name = WEIGHT_NAME + "_" * (WEIGHT_NAME in frame.columns)
        frame = frame.clone().insert_column(0, series_of(name, table.weights))
    if table.labels is None:
        return frame
    return frame.with_columns(series_of("class" + "_" * ("class" in frame.columns), table.labels))


def _index_first(frame: "pl.DataFrame", table: Table) -> "pl.DataFrame":
    """For a format that cannot mark an index, which would be taken for the label if it came last."""
    index = parquet.index_of(frame.columns, table.original and table.original.metadata)
    return frame[index + [name for name in frame.columns if name not in index]] if index else frame


def _for_csv(series: "pl.Series", is_copy: bool) -> "pl.Series":
    """Text that a spreadsheet would run is guarded, unless it comes from a text table."""
    import polars as pl

    if series.dtype.is_nested():
        raise DataError(f"column {quote(series.name)} holds lists or objects, which CSV cannot; write .parquet")
    if series.dtype in (pl.Binary, pl.Duration, pl.Object) or isinstance(series.dtype, pl.BaseExtension):
        return series_of(series.name, frames.column_of(series))
    if series.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return series
    strings = series.cast(pl.String).replace("", None)
    doubtful = [] if is_copy else strings.filter(strings.str.contains(r"^\s*[-+=@]")).unique().to_list()
    return strings.replace(doubtful, list(map(cells.guarded, doubtful))) if doubtful else strings


def _slices(frame: "pl.DataFrame") -> Iterator["pl.DataFrame"]:
    return frame.iter_slices(max(1, _BLOCK_CELLS // max(1, frame.width)))


def separator_of(name: str, usual: str) -> str:
    return "\t" if name.lower().removesuffix(".gz").endswith(".tsv") else usual


def _write_csv(table: Table, stream: BinaryIO, name: str) -> None:
    import polars as pl

    separator = separator_of(name, table.separator if table.separator in ";|" else ",")
    frame, is_copy = _index_first(_frame(table, typed=False), table), bool(table.original and table.original.is_text)
    if table.named or table.labels is not None:
        header = table.original and table.original.header
        names = header if header and len(header) == frame.width else frame.columns
        names = names if is_copy else list(map(cells.guarded, names))
        stream.write((separator.join(cells.in_quotes(own, separator) for own in names) + "\n").encode())
    for part in _slices(pl.DataFrame([_for_csv(series, is_copy) for series in frame])):
        stream.write(part.write_csv(include_header=False, separator=separator).encode())


def _write_jsonl(table: Table, stream: BinaryIO, _: str) -> None:
    for part in _slices(_index_first(_frame(table, typed=True), table)):
        stream.write(part.write_ndjson().encode())


def _as_parquet(frame: "pl.DataFrame", metadata: dict[str, str] | None = None) -> bytes:
    """In memory, so that a full disk is Python's own error, with its cause."""
    content = io.BytesIO()
    frame.write_parquet(content, metadata=metadata)
    return content.getvalue()


def _index_marks(frame: "pl.DataFrame", metadata: dict[str, str]) -> dict[str, str] | None:
    """What marks the index for pandas. It looks in Arrow's schema, which must then fit what polars writes."""
    import polars as pl

    if "pandas" not in metadata or not parquet.index_of(frame.columns, metadata):
        return None
    marks, some = {key: own for key, own in metadata.items() if key in ("pandas", "ARROW:schema")}, frame.head(100)
    with suppress(pl.exceptions.PolarsError):
        if pl.read_parquet(_as_parquet(some, marks)).equals(some):
            return marks
    return {"pandas": metadata["pandas"]}


def _write_parquet(table: Table, stream: BinaryIO, _: str) -> None:
    frame = _frame(table, typed=True)
    stream.write(_as_parquet(frame, _index_marks(frame, (table.original and table.original.metadata) or {})))


def write_columns(blocks: Iterable[Mapping[str, Cells]], stream: BinaryIO, name: str) -> None:
    """Write blocks of results, such as predictions, as one Parquet file."""
    frames.check_usable("writing Parquet")
    import polars as pl

    parts = [pl.DataFrame([series_of(*pair) for pair in columns.items()]) for columns in blocks]
    stream.write(_as_parquet(frames.joined(parts, name)))


def _write_npz(table: Table, stream: BinaryIO, name: str) -> None:
    if not table.matrix:
        raise UsageError(f"{name}: NPZ would lose the columns' names; write .csv, .tsv or .parquet")
    numbers = table.block(slice(None), np.arange(len(table.names)))
    members = {"X": numbers.reshape(len(table), *(table.image or [-1]))}
    if table.labels is not None:
        labels = table.labels
        is_whole = labels.kind == "int" and all(labels.levels)
        levels = np.array(labels.levels).astype(int if is_whole else str)
        members["y"] = labels.numbers() if labels.kind == "float" else levels[labels.codes]
    content = io.BytesIO()  # ZIP goes back to mend its headers, which gzip and pipes cannot.
    np.savez(content, allow_pickle=False, **members)
    stream.write(content.getbuffer())


_WRITERS: dict[str, Callable[[Table, BinaryIO, str], None]] = {
    "csv": _write_csv,
    "parquet": _write_parquet,
    "jsonl": _write_jsonl,
    "npz": _write_npz,
}


def format_of(name: str, formats: tuple[str, ...] = tuple(_WRITERS)) -> str | None:
    """The format that a name promises, if any. One that is not among those written is refused."""
    kind = readers.format_by_name(name)
    if (kind and kind not in formats) or _OTHER_ENDINGS.search(name.lower().removesuffix(".gz")):
        endings = ", ".join(f".{own}" for own in formats)
        raise UsageError(f"{name}: this format is not written; end the name in one of {endings}, with or without .gz")
    return kind


@contextmanager
def compressing(stream: BinaryIO, name: str) -> Iterator[BinaryIO]:
    """With gzip, if the name says so."""
    if not name.lower().endswith(".gz"):
        yield stream
        return
    with gzip.GzipFile("", "wb", 5, stream, mtime=0) as zipped:
        yield cast(BinaryIO, zipped)


def write(table: Table, stream: BinaryIO, name: str) -> None:
    frames.check_usable("writing a table")
    import polars as pl

    with compressing(stream, name) as target:
        try:
            _WRITERS[format_of(name) or "csv"](table, target, name.lower().removesuffix(".gz"))
        except pl.exceptions.PolarsError as error:
            raise DataError(f"{name} cannot hold this table: {first_line(error)}") from None
