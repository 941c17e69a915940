"""Writing a file so that it is either whole or untouched."""

import errno
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from cbptool.errors import UsageError

PathLike = str | os.PathLike[str]

_DRAFT_CHARACTERS = 50  # Of the target's name. A name may have 255 bytes, and a character takes up to four.


def is_stream(path: PathLike) -> bool:
    """A pipe, a device or an inherited descriptor, which a rename would replace, not fill."""
    inherited = os.fspath(path).startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/"))
    return inherited or (os.path.exists(path) and not os.path.isfile(path))


def _identity(name: PathLike) -> object:
    """Equal for all names of one file, links too, and for one that is yet to be made. None for a pipe or a device."""
    try:
        state = os.stat(name)
    except OSError:
        return os.path.realpath(name)
    return (state.st_dev, state.st_ino) if stat.S_ISREG(state.st_mode) else None


def is_same(first: PathLike, second: PathLike) -> bool:
    """Whether writing to one of these would spoil the other."""
    return (identity := _identity(first)) is not None and identity == _identity(second)


def _is_inside(target: Path, folder: Path) -> bool:
    """By its place, or as a file that the folder links to."""
    if _identity(target) is None:
        return False
    inside = Path(os.path.realpath(target)).is_relative_to(folder.resolve())
    return inside or (target.exists() and any(is_same(target, member) for member in folder.rglob("*")))


def check_output(target: PathLike, inputs: Iterable[PathLike | None] = (), name: str = "") -> None:
    """Refuse, before any work, a target that cannot be written, or that is an input or lies in a folder of data."""
    path, name = Path(target), name or os.fspath(target)
    if os.path.isdir(path):
        raise UsageError(f"{name} is a folder; name a file to write")
    for source in (source for source in inputs if source is not None and os.path.exists(source)):
        if is_same(path, source):
            raise UsageError(f"{name} is also an input, and would be lost; name another output")
        if os.path.isdir(source) and _is_inside(path, Path(source)):
            raise UsageError(f"{name} is in the folder of data {os.fspath(source)}; name an output outside it")
    if is_stream(path):
        return
    folder = Path(os.path.realpath(path)).parent
    if not folder.is_dir():
        raise UsageError(f"{name}: the folder {path.parent} does not exist; create it first")
    if not os.access(folder, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), name)


@contextmanager
def replacing(target: PathLike) -> Iterator[BinaryIO]:
    """Write beside the target, flush to the disk, then rename over it."""
    path = Path(target)
    if is_stream(path):
        with path.open("ab") as stream:
            yield stream
        return
    path = path.resolve()  # A link keeps pointing at the new content.
    draft = path.with_name(f".{path.name[:_DRAFT_CHARACTERS]}.{os.urandom(6).hex()}.part")
    try:
        with draft.open("xb") as stream:
            if path.exists():
                os.fchmod(stream.fileno(), stat.S_IMODE(path.stat().st_mode))
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename = os.fspath(target)
        raise
    finally:
        draft.unlink(missing_ok=True)


def write(target: PathLike, content: bytes) -> None:
    with replacing(target) as stream:
        stream.write(content)
