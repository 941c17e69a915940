"""Python's own values as typed columns: lists, dicts and the data frames of pandas."""

import datetime
import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import DataError, quote
from cbptool.tables import cells
from cbptool.tables.table import Cells, Text

Named = Iterator[tuple[str, Cells]]
Unfolds = Callable[[str], bool]
"""Whether the lists or objects in the column of this name are wanted, as several columns."""

_BOOLEANS = (bool, np.bool_)
_LISTS = (list, tuple, np.ndarray)


def nested(rows: int) -> Text:
    """What stands in for lists and objects that are not read."""
    return Text.repeated("[...]", rows, "nested")


def item_name(name: str, place: int) -> str:
    return f"{name}[{place}]"


def _are(types: set[type], *kinds: type) -> bool:
    return all(issubclass(own, kinds) for own in types)


def _numbers(values: Sequence[Any], types: set[type]) -> Cells:
    """Integers that no one array can hold as they are, such as 64-bit keys with a gap, are spelled out."""
    is_whole = bool(types) and _are(types, numbers.Integral)
    if is_whole and None not in values and -(2**63) <= min(values) <= max(values) < 2**63:
        return np.array(values, np.int64)
    if types != {float} and any(isinstance(value, numbers.Integral) and abs(int(value)) > 2**53 for value in values):
        text = Text.of(map(cells.written, values))
        return Text(text.codes, text.levels, "int" if is_whole else "float")
    return np.array(values, np.float64)


def _of_objects(values: Sequence[Any]) -> Cells:
    types = set(map(type, values)) - {type(None)}
    if not types <= {str} and not types <= {int, float}:
        values = [None if cells.is_null(value) else value for value in values]
        types = set(map(type, values)) - {type(None)}
    if types and _are(types, *_BOOLEANS):
        flags = np.array([2 if value is None else value for value in values], np.uint8)
        return Text(flags, ["False", "True", ""], "bool") if None in values else flags.astype(bool)
    if _are(types, numbers.Real, Decimal):
        return _numbers(values, types)
    if _are(types, datetime.date, np.datetime64):
        local = [value.replace(tzinfo=None) if isinstance(value, datetime.datetime) else value for value in values]
        return np.array(local, "M8[D]" if types == {datetime.date} else "M8[us]")
    if _are(types, datetime.timedelta):
        return np.array([None if value is None else value.total_seconds() for value in values], float)
    if any(issubclass(own, (dict, *_LISTS)) for own in types):
        return nested(len(values))
    return Text.of(values if types == {str} and None not in values else map(cells.written, values))


def column_of(values: Sequence[Any] | Array) -> Cells:
    """A list or an array of any type. A duration becomes its seconds."""
    if not isinstance(values, np.ndarray):
        return _of_objects(values)
    if values.dtype.kind == "m":
        return np.asarray(values / np.timedelta64(1, "s"))
    if values.dtype.kind == "f":
        return values.astype(np.float32 if values.dtype.itemsize <= 4 else np.float64, copy=False)
    return values if values.dtype.kind in "biuM" else _of_objects(values.tolist())


def _matrix(lists: Sequence[Any]) -> Array | None:
    """Lists of numbers that are all of one length; a gap becomes a row of gaps."""
    widths = {len(own) for own in lists if own is not None}
    if len(widths) != 1:
        return None
    blank = [None] * widths.pop()
    items = column_of([item for own in lists for item in (blank if own is None else own)])
    is_numeric = not isinstance(items, Text) and items.dtype.kind in "iuf" and len(blank)
    return np.reshape(items, (len(lists), -1)) if is_numeric else None  # type: ignore[arg-type]


def unfolded(name: str, values: Sequence[Any] | Array, unfolds: Unfolds) -> Named:
    """One column; or one for each key of its objects, or for each place in its lists of numbers."""
    column = column_of(values)
    if not (isinstance(column, Text) and column.kind == "nested" and unfolds(name)):
        yield name, column
        return
    present = [None if cells.is_null(value) else value for value in values]
    types = set(map(type, present)) - {type(None)}
    if _are(types, dict) and any(present):
        for key in dict.fromkeys(key for record in present for key in record or ()):
            yield from unfolded(f"{name}.{key}", [(record or {}).get(key) for record in present], unfolds)
    elif _are(types, *_LISTS) and (matrix := _matrix(present)) is not None:
        yield from ((item_name(name, place), items) for place, items in enumerate(matrix.T))
    else:
        yield name, column


def _coded(codes: Array, distinct: Sequence[Any]) -> Cells:
    """From the distinct values and each row's place among them, which is -1 for a gap."""
    column = column_of([*distinct, None] if len(codes) and codes.min() < 0 else list(distinct))
    return column.take(codes) if isinstance(column, Text) else column[codes]


def of_pandas(name: str, series: Any) -> Named:
    """A frame may be large, so each distinct object is looked at only once."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        yield name, column_of(series.to_numpy())
    elif dtype.name == "category":
        yield name, _coded(series.array.codes, dtype.categories.tolist())
    elif dtype.kind == "M" and getattr(dtype, "tz", None):
        yield name, series.dt.tz_localize(None).to_numpy()
    elif dtype.kind == "f" or (dtype.kind in "iu" and series.hasnans and not (series.abs() > 2**53).any()):
        yield name, series.to_numpy(np.float64, na_value=np.nan)
    elif dtype.kind in "biu" and not series.hasnans:
        yield name, series.to_numpy(dtype.numpy_dtype)
    else:
        try:
            codes, distinct = series.array.factorize()
        except (TypeError, NotImplementedError):  # Lists and dicts have no hash.
            yield from unfolded(name, series.tolist(), lambda _: True)
        else:
            yield name, _coded(codes, distinct.tolist())


def of_mapping(record: Mapping[Any, Any], source: str) -> Named:
    """A dict of columns, or of one row's values."""
    is_row = not all(hasattr(own, "__len__") and not isinstance(own, str | bytes | dict) for own in record.values())
    rows = 1 if is_row else len(next(iter(record.values()), ()))
    for key, own in record.items():
        if not is_row and len(own) != rows:
            raise DataError(f"{source}: column {quote(key)} has {len(own):,} rows, and the first has {rows:,}")
        if is_row and type(own) is str:  # One row at a time is a server's inner loop.
            yield str(key), Text.repeated(cells.tidy(own), 1)
        elif is_row and type(own) is float:
            yield str(key), np.array([own])
        elif not is_row and hasattr(own, "iloc"):
            yield from of_pandas(str(key), own)
        else:
            is_flat = not is_row and isinstance(own, np.ndarray) and own.ndim == 1
            yield from unfolded(str(key), [own] if is_row else own if is_flat else list(own), lambda _: True)
