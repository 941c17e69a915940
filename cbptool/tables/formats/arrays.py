"""Arrays as tables: IDX, NPY, NPZ and HDF5 files, and what Python callers pass."""

import math
import struct
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import DataError, first_line, listing
from cbptool.system import limits
from cbptool.tables.dialect import clean_names
from cbptool.tables.formats import frames, hdf5, objects
from cbptool.tables.formats.objects import Named
from cbptool.tables.schema import Request
from cbptool.tables.source import Source, parsing
from cbptool.tables.table import Cells, NumericLabels, Table, Text, as_text, default_names

_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}


def _claimed(source: Source, shape: Sequence[int], dtype: Any) -> Array:
    """The rest of a stream, which must be just what its header claims."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    source.check_size(size)
    content = source.read(size + 1)
    if len(content) != size:
        fault = "is cut short" if len(content) < size else "goes on past its end"
        raise DataError(f"{source.name} {fault}: its header gives the shape {tuple(shape)}")
    return np.frombuffer(content, dtype)


def idx_array(source: Source) -> Array:
    magic = source.read(4)
    sizes = source.read(4 * magic[3]) if len(magic) == 4 else b""
    if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in _IDX_TYPES or not 0 < 4 * magic[3] == len(sizes) <= 16:
        raise DataError(f"{source.name} does not start as an IDX file does; check it, or pass its --format")
    shape = struct.unpack(f">{magic[3]}I", sizes)
    limits.check_count(source.name, math.prod(shape[1:]), limits.COLUMNS, "columns")
    return _claimed(source, shape, _IDX_TYPES[magic[2]]).reshape(shape)


def npy_array(source: Source) -> Array:
    with parsing(source, "NPY"):
        npy = np.lib.format
        read_header = (
            npy.read_array_header_1_0 if npy.read_magic(source.stream) == (1, 0) else npy.read_array_header_2_0
        )
        shape, fortran, dtype = read_header(source.stream)
        if dtype.hasobject:
            raise DataError(f"{source.name} holds pickled objects, which are never loaded; save numbers or strings")
        return _claimed(source, shape, dtype).reshape(shape, order="F" if fortran else "C")


def _columns_of(name: str, series: Any) -> Named:
    return objects.of_pandas(name, series) if hasattr(series, "iloc") else frames.unfolded(name, series, lambda _: True)


def label_text(values: Any, source: str) -> Text:
    if hasattr(values, "to_frame"):  # A series of pandas or polars.
        column = next(_columns_of("y", values))[1]
    else:
        labels = np.asarray(values)
        if labels.ndim != 1 and labels.shape[1:] != (1,):
            raise DataError(f"{source}: labels must be one for each row, not of shape {labels.shape}")
        try:
            column = objects.column_of(labels.reshape(-1))
        except DataError as error:
            raise DataError(f"{source}: {error}") from None
    if isinstance(column, Text) or column.dtype.kind == "M":
        return as_text(column)
    return NumericLabels(column)


def _from_columns(found: Sequence[tuple[str, Cells]], rows: int, source: str, named: bool) -> Table:
    names = clean_names([name for name, _ in found], source) if named else default_names(len(found))
    columns = [column for _, column in found]
    is_matrix = not named and not any(isinstance(own, Text) or own.dtype.kind == "M" for own in columns)
    return Table.of(source, names, columns, rows, named=named, matrix=is_matrix)


def _from_frame(frame: Any, source: str) -> Table:
    if not hasattr(frame, "iloc"):
        frames.check_usable("this table")
        import polars as pl

        frame = pl.DataFrame(frame)
    series = [own for _, own in frame.items()] if hasattr(frame, "iloc") else frame.get_columns()
    found, declared = list[tuple[str, Cells]](), set()
    for own in series:
        declared |= {len(found)} if type(own.dtype).__name__.startswith(("Categorical", "Enum")) else set()
        found += _columns_of(str(own.name), own)
    named = all(isinstance(own.name, str) for own in series)
    return replace(_from_columns(found, len(frame), source, named), categories=frozenset(declared))


def as_table(values: Any, source: str) -> Table:
    """A matrix, a stack of images, a dict, or a table of pandas, polars or pyarrow."""
    if isinstance(values, Mapping):
        found = list(objects.of_mapping(values, source))
        first = found[0][1] if found else np.empty(0)
        return _from_columns(found, first.rows if isinstance(first, Text) else len(first), source, named=True)
    if hasattr(values, "columns"):
        return _from_frame(values, source)
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise DataError(f"{source} is not a table: {first_line(error)}") from None
    if array.ndim == 4 and 1 in (array.shape[1], array.shape[3]):  # Images with one channel.
        array = array[..., 0] if array.shape[3] == 1 else array[:, 0]
    if array.ndim not in (2, 3) or array.dtype.kind in "cV" or 0 in array.shape[1:]:
        raise DataError(
            f"{source} must hold real numbers in the shape (rows, columns) or (rows, height, width), not {array.shape}"
        )
    width = math.prod(array.shape[1:])
    limits.check_count(source, width, limits.COLUMNS, "columns")
    flat = array.reshape(len(array), width)
    if array.dtype.kind not in "biuf":
        return _from_columns([("", objects.column_of(own)) for own in flat.T], len(flat), source, named=False)
    is_narrow = np.result_type(flat, np.float32) == np.float32
    with np.errstate(over="ignore"):  # A long double that overflows is refused later, as any infinite number is.
        numbers = flat if flat.dtype == np.uint8 else flat.astype(np.float32 if is_narrow else np.float64, copy=False)
    return Table(
        source,
        default_names(width),
        numbers,
        named=False,
        matrix=True,
        image=array.shape[1:] if array.ndim == 3 else None,
    )


def _from_members(members: dict[str, Array], names: Sequence[str], source: Source) -> Table:
    if "X" not in members:
        raise DataError(f"{source.name} needs an array named X, and optionally y; it has {listing(names) or 'none'}")
    table = as_table(members["X"], source.name)
    return replace(table, labels=label_text(members["y"], source.name)) if "y" in members else table


def read_idx(source: Source, _: Request) -> Iterator[Table]:
    yield as_table(idx_array(source), source.name)


def read_npy(source: Source, _: Request) -> Iterator[Table]:
    yield as_table(npy_array(source), source.name)


def read_npz(source: Source, _: Request) -> Iterator[Table]:
    with parsing(source, "NPZ"), zipfile.ZipFile(source.whole()) as archive:
        names = [name.removesuffix(".npy") for name in archive.namelist()]
        members: dict[str, Array] = {
            name: npy_array(replace(source, stream=archive.open(f"{name}.npy")))  # type: ignore[arg-type]
            for name in ("X", "y")
            if name in names
        }
        yield _from_members(members, names, source)


def read_hdf5(source: Source, _: Request) -> Iterator[Table]:
    import h5py

    if source.start().startswith(hdf5.MAGIC[:8]):
        raise DataError(f"{source.name} is a model, not data; pass it with -m")
    with parsing(source, "HDF5"), h5py.File(source.whole(), "r") as file:
        members = {}
        for name in {"X", "y"} & set(file):
            if not hdf5.is_plain(file, name):
                raise DataError(f"{source.name}: {name} must be an array stored in this file, not a link to another")
            source.check_size(file[name].nbytes)
            members[name] = file[name][()]
        yield _from_members(members, list(file), source)
