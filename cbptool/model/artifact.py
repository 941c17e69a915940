"""Named arrays and one JSON document in an HDF5 file, behind a version and a digest."""

import hashlib
import io
import json
import re
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np

from cbptool.arrays import Array
from cbptool.errors import ModelError, first_line
from cbptool.system import limits
from cbptool.tables.formats.hdf5 import MAGIC, is_plain

VERSION = 2
_BLOCK = 512
_HEADER = re.compile(MAGIC + rb"version ([1-9][0-9]{0,8})\n")

Document = dict[str, Any]


def _header(body: bytes | memoryview, version: int = VERSION) -> bytes:
    digest = hashlib.sha256(body).hexdigest()
    return (MAGIC + f"version {version}\nsha256 {digest}\n".encode()).ljust(_BLOCK, b"\0")


def encode(document: Document, arrays: Mapping[str, Array]) -> bytes:
    import h5py

    text = json.dumps(document, allow_nan=False, separators=(",", ":")).encode()
    memory = io.BytesIO()
    with h5py.File(memory, "w", libver=("v110", "v110"), userblock_size=_BLOCK) as file:
        for name, array in {"document": np.frombuffer(text, np.uint8), **arrays}.items():
            file.create_dataset(name, data=array, track_times=False)
    body = memory.getbuffer()[_BLOCK:]
    return _header(body) + body


def _arrays(file: Any, room: int) -> dict[str, Array]:
    arrays = {}
    for name in file:
        if not is_plain(file, name) or file[name].dtype.kind not in "fiu" or file[name].chunks:
            raise ValueError(f"{name!r} is not a plain array of numbers")
        room -= file[name].nbytes
        if room < 0:
            raise ValueError(f"{name!r} claims the shape {file[name].shape}, which is past the file's size")
        arrays[name] = np.asarray(file[name][()])
    return arrays


def read(stream: BinaryIO, name: str) -> tuple[Document, dict[str, Array], int]:
    """The document, the arrays and the format version. HDF5 can crash on damage, so the digest comes first."""
    content = stream.read(_BLOCK)
    start = _HEADER.match(content)
    if not content:
        raise ModelError(f"{name} is empty; the command that should have made the model failed")
    if start is None:
        raise ModelError(f"{name} is not a cbptool model; make one with quantize, init-fsm or train")
    if int(start[1]) > VERSION:
        raise ModelError(f"{name} has format version {int(start[1])}, newer than {VERSION}; upgrade cbptool")
    parts, size = [content], 0
    while part := stream.read(1 << 20):
        parts.append(part)
        size += len(part)
        limits.check_count(name, size, limits.MODEL_BYTES, "bytes of model")
    whole = b"".join(parts)
    if content != _header(memoryview(whole)[_BLOCK:], int(start[1])):
        raise ModelError(f"{name} is damaged or cut short: its digest is wrong; restore it or train again")
    import h5py

    try:
        with h5py.File(io.BytesIO(whole), "r") as file:
            arrays = _arrays(file, len(whole))
        return dict(json.loads(arrays.pop("document").tobytes())), arrays, int(start[1])
    except (OSError, ValueError, KeyError, TypeError, RuntimeError) as error:
        raise ModelError(f"{name} is not a valid model: {first_line(error)}") from None
