"""The data frames of polars as typed columns."""

import json
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from cbptool.errors import CbptoolError, DataError, first_line
from cbptool.tables import cells
from cbptool.tables.formats import objects
from cbptool.tables.formats.objects import Named, Unfolds
from cbptool.tables.table import Cells, Original, Text

if TYPE_CHECKING:
    import polars as pl

_WORTH_IMPORTING = 1 << 20  # Characters that take Python as long as polars takes to import.
_UUID_BYTES = 16
_hangs = False


def _after_fork() -> None:
    global _hangs
    _hangs = "polars" in sys.modules  # Its threads do not survive a fork.


os.register_at_fork(after_in_child=_after_fork)


def is_worth(characters: int) -> bool:
    """Whether polars should read or write so much text."""
    return not _hangs and characters > _WORTH_IMPORTING // (50 if "polars" in sys.modules else 1)


def check_usable(job: str) -> None:
    if _hangs:
        raise CbptoolError(
            f"{job} needs polars, which hangs in a forked process;"
            ' do it before the fork, or start processes with multiprocessing.get_context("spawn")'
        )


def text_of(series: "pl.Series", kind: str = "text") -> Text:
    import polars as pl

    seen = pl.Categories.random()  # Its own, so that its codes start at 0 and its cells are let go with it.
    codes = series.cast(pl.String).fill_null("").cast(pl.Categorical(seen))
    return Text.tidied(codes.to_physical().to_numpy(), seen.to_series().fill_null("").to_list(), kind)


def _integers(series: "pl.Series") -> Cells:
    """Those that no array can hold as they are, such as 64-bit keys with a gap, are spelled out."""
    import polars as pl

    if not series.has_nulls() and series.dtype not in (pl.Int128, pl.UInt128):
        return series.to_numpy()
    is_exact = series.cast(pl.Float64).abs().lt(2**53).all()
    return series.cast(pl.Float64).to_numpy() if is_exact else text_of(series, "int")


def _bytes(series: "pl.Series") -> Cells:
    import polars as pl

    if series.bin.size().eq(_UUID_BYTES).all():
        return text_of(series.bin.encode("hex").str.replace(r"(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-"))
    try:
        return text_of(series)
    except pl.exceptions.PolarsError:
        return objects.nested(len(series))


def column_of(series: "pl.Series") -> Cells:
    """A duration becomes its seconds."""
    import polars as pl

    dtype = series.dtype
    if isinstance(dtype, pl.BaseExtension):
        return column_of(series.ext.storage())
    if dtype.is_integer() or (isinstance(dtype, pl.Decimal) and not dtype.scale):
        return _integers(series if dtype.is_integer() else series.cast(pl.Int128))
    if dtype.is_numeric() or dtype == pl.Null:
        return series.cast(pl.Float32 if dtype == pl.Float32 else pl.Float64).to_numpy()
    if dtype == pl.Boolean:
        flags = series.cast(pl.UInt8).fill_null(2).to_numpy()
        return Text(flags, ["False", "True", ""], "bool") if series.has_nulls() else flags.view(bool)
    if dtype in (pl.Date, pl.Datetime, pl.Duration):
        local = series.dt.replace_time_zone(None) if getattr(dtype, "time_zone", None) else series
        return objects.column_of(local.to_numpy())
    if dtype == pl.Object:
        return objects.column_of(series.to_list())
    if dtype.is_nested():
        return objects.nested(len(series))
    return _bytes(series) if dtype == pl.Binary else text_of(series)


def _width(series: "pl.Series") -> int:
    """The length of a column's lists, if they hold numbers and are all as long; else 0."""
    import polars as pl

    dtype = series.dtype
    if not isinstance(dtype, pl.List | pl.Array) or not dtype.inner.is_numeric():
        return 0
    widths = [dtype.size] if isinstance(dtype, pl.Array) else series.list.len().drop_nulls().unique().to_list()
    return widths[0] if len(widths) == 1 else 0


def unfolded(name: str, series: "pl.Series", unfolds: Unfolds) -> Named:
    """One column; or one for each field of its objects, or for each place in its lists of numbers."""
    import polars as pl

    if series.dtype == pl.Struct and unfolds(name) and series.struct.fields:
        for field in series.struct.unnest():
            yield from unfolded(f"{name}.{field.name}", field, unfolds)
    elif series.dtype.is_nested() and unfolds(name) and (width := _width(series)):
        matrix = series.cast(pl.Array(pl.Float64, width)).to_numpy()
        yield from ((objects.item_name(name, place), items) for place, items in enumerate(np.asarray(matrix).T))
    else:
        yield name, column_of(series)


def joined(frames: Sequence[Any], source: str) -> "pl.DataFrame":
    import polars as pl

    try:
        return pl.concat(frames, how="diagonal_relaxed")  # type: ignore[no-any-return]
    except pl.exceptions.PolarsError as error:
        raise DataError(f"{source}: a column changes its type: {first_line(error)}") from None


def series_of(name: str, values: list[Any]) -> "pl.Series":
    """JSON's values in the one type that keeps them all, or else as text."""
    import polars as pl

    column = objects.column_of(values)
    types = set(map(type, values)) - {type(None)}
    if len(types) < 2 or not isinstance(column, Text):
        with suppress(TypeError, OverflowError, pl.exceptions.PolarsError):
            return pl.DataFrame([{name: value} for value in values], infer_schema_length=None).to_series()
    return pl.Series(name, [v if v is None or isinstance(v, str) else json.dumps(v) for v in values], pl.String)


def with_keys(original: Original, keys: Mapping[str, str]) -> "pl.DataFrame":
    """Its rows, after a column for each key."""
    import polars as pl

    def cell(text: str) -> "pl.Expr":
        is_whole = not original.is_text and text.isdecimal() and not cells.hold_keys([text])
        return pl.lit(int(text), pl.Int64) if is_whole else pl.lit(text or None, pl.String)

    return original.frame.select(*(cell(text).alias(name) for name, text in keys.items()), pl.all())  # type: ignore[no-any-return]
