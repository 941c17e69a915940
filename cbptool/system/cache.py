"""The folder that keeps compiled kernels between runs: one checksummed file for each."""

import fcntl
import hashlib
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from cbptool.progress import note
from cbptool.system import files

_DIGEST = hashlib.sha256().digest_size
_PATIENCE = 60.0
"""Seconds to wait for another process that is compiling the same kernel. It may have been suspended."""

failures: list[OSError] = []
"""Why entries could not be saved. A job goes on without them."""

_listeners: list[Callable[[], None]] = []


def _is_trusted(path: Path, owners: set[int]) -> bool:
    """The cache holds code that is run, so nobody else may be able to write to it."""
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        return {path.lstat().st_uid, path.stat().st_uid} <= owners and not path.stat().st_mode & 0o022
    except OSError:
        return False


@cache
def folder() -> Path | None:
    """The first place that is safe. One that was asked for may be root's, as it is in an image."""
    if chosen := os.environ.get("CBPTOOL_CACHE"):
        return Path(chosen).absolute() if _is_trusted(Path(chosen), {os.getuid(), 0}) else None
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    usual = [Path(home, "cbptool"), Path(os.environ.get("TMPDIR") or "/tmp", f"cbptool-{os.getuid()}")]
    return next((path for path in usual if path.is_absolute() and _is_trusted(path, {os.getuid()})), None)


def is_writable() -> bool:
    place = folder()
    return place is not None and os.access(place, os.W_OK)


def load(name: str) -> bytes | None:
    """None if the entry is absent or damaged."""
    with suppress(OSError):
        content = (place / name).read_bytes() if (place := folder()) else b""
        if hashlib.sha256(content[_DIGEST:]).digest() == content[:_DIGEST]:
            return content[_DIGEST:]
    return None


def save(name: str, content: bytes) -> None:
    if place := folder():
        try:
            files.write(place / name, hashlib.sha256(content).digest() + content)
        except OSError as error:
            failures.append(error)


def entries() -> set[tuple[str, int]]:
    """Each entry's name, and when it was written."""
    return {(path.name, path.stat().st_mtime_ns) for path in place.glob("[!.]*")} if (place := folder()) else set()


@cache
def _announce() -> None:
    note("Compiling kernels for this machine; later runs reuse them.")


@contextmanager
def on_first_miss(listener: Callable[[], None]) -> Iterator[None]:
    """Call `listener` once, if work inside this block needs a kernel that is not in the cache."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.clear()


def _wait_for_lock(descriptor: int) -> None:
    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        with suppress(BlockingIOError):
            fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        time.sleep(0.02)


@contextmanager
def making(name: str) -> Iterator[None]:
    """Take turns with other processes at a missing entry, so that only the first has to make it.

    The lock only saves work: without it, each process writes the same whole file.
    """
    _announce()
    while _listeners:
        _listeners.pop()()
    with ExitStack() as stack:
        if place := folder():
            lock = place / f".{name}.lock"
            with suppress(OSError):
                _wait_for_lock(stack.enter_context(lock.open("ab")).fileno())
                stack.callback(lock.unlink, missing_ok=True)
        yield
