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


def _is_stream(path: Path) -> bool:
    """A pipe, a device or an inherited descriptor, which a rename would replace, not fill."""
    inherited = str(path).startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/"))
    return inherited or (path.exists() and not path.is_file())


def check_output(target: PathLike, inputs: Iterable[PathLike | None] = ()) -> None:
    """Refuse, before any work, a target that cannot be written or that is one of the inputs."""
    path = Path(target)
    if path.is_dir():
        raise UsageError(f"{path} is a folder; name a file to write")
    if _is_stream(path):
        return
    folder = path.resolve().parent
    if not folder.is_dir():
        raise UsageError(f"{path}: the folder {path.parent} does not exist; create it first")
    for source in inputs:
        if source is not None and path.exists() and Path(source).exists() and path.samefile(source):
            raise UsageError(f"{path} is also an input, and would be lost; name another output")
    if not os.access(folder, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))


@contextmanager
def replacing(target: PathLike) -> Iterator[BinaryIO]:
    """Write beside the target, flush to the disk, then rename over it."""
    path = Path(target)
    if _is_stream(path):
        with path.open("ab") as stream:
            yield stream
        return
    path = path.resolve()  # A link keeps pointing at the new content.
    draft = path.with_name(f".{path.name[:100]}.{os.urandom(6).hex()}.part")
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
