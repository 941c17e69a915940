"""How kernels are compiled, and the cache that keeps them between runs."""

import hashlib
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import binding
from numba.core import compiler, serialize
from numba.core.caching import NullCache
from numba.extending import register_jitable

from cbptool.progress import note
from cbptool.system import files

F = TypeVar("F", bound=Callable[..., Any])

# No fast-math: vectors are explicit, and the order of every sum is part of the result.
# No reference counts either: threads would fight over them each time an array is passed on.
_FLAGS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_DIGEST = hashlib.sha256().digest_size


def _places() -> list[Path]:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    temporary = os.environ.get("TMPDIR") or "/tmp"
    chosen = os.environ.get("CBPTOOL_CACHE")
    usual = [Path(home, "cbptool"), Path(temporary, f"cbptool-{os.getuid()}")]
    return [Path(chosen).absolute()] if chosen else [path for path in usual if path.is_absolute()]


@cache
def _folder() -> Path | None:
    """The first place that only this user can write to: the cache holds code that is run."""
    for path in _places():
        with suppress(OSError):
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
            states = (path.lstat(), path.stat())
            if all(s.st_uid == os.getuid() for s in states) and not states[1].st_mode & 0o022:
                return path
    return None


@cache
def _source_digest(package: Path) -> str:
    """Kernels inline helpers from their own package and from this one, so an edit to either outdates them."""
    sources = sorted([*Path(__file__).parent.glob("*.py"), *package.glob("*.py")])
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


@cache
def _announce() -> None:
    note("Compiling kernels for this machine; later runs reuse them.")


def _for_calling(result: Any) -> tuple[Any, ...]:
    """A compiled kernel without its bitcode, which is most of its loading time. No kernel calls another."""
    library, *rest = result._reduce()
    match library:
        case (name, "object", (code, _)):
            entries = (result.fndesc.llvm_func_name, result.fndesc.llvm_cpython_wrapper_name)
            outline = "\n".join(f'define void @"{entry}"() {{ ret void }}' for entry in entries)
            library = (name, "object", (code, binding.parse_assembly(outline).as_bitcode()))
    return library, *rest


class _Cache(NullCache):  # type: ignore[misc]
    """One checksummed file for each kernel and signature.

    Numba's own cache shares an index between processes without a lock, trusts damaged files,
    and tracks only the file that the kernel is in.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
        self._package = Path(function.__code__.co_filename).parent

    def _path(self, signature: Any, context: Any) -> Path | None:
        machine = (context.codegen().magic_tuple(), numba.__version__, sys.version)
        key = repr((_source_digest(self._package), machine, str(signature), numba.config.BOUNDSCHECK))
        folder = _folder()
        return folder and folder / f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:24]}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        path = self._path(signature, context)
        with suppress(OSError):
            content = path.read_bytes() if path else b""
            if hashlib.sha256(content[_DIGEST:]).digest() == content[:_DIGEST]:
                return compiler.CompileResult._rebuild(context, *pickle.loads(content[_DIGEST:]))
        _announce()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        path = self._path(signature, result.target_context)
        if path:
            content = serialize.dumps(_for_calling(result))
            with suppress(OSError):
                files.write(path, hashlib.sha256(content).digest() + content)


def kernel(function: F) -> F:
    """Compile a function that Python calls. It runs without the GIL."""
    compiled = numba.njit(nogil=True, **_FLAGS)(function)
    compiled._cache = _Cache(function)
    return cast(F, compiled)


def helper(function: F) -> F:
    """Compile a function that only kernels call. Numba would pass on a caller's `forceinline`."""
    return cast(F, register_jitable(forceinline=False, **_FLAGS)(function))


def inline(function: F) -> F:
    """A helper of an inner loop, which is always inlined."""
    return cast(F, register_jitable(forceinline=True, **_FLAGS)(function))


def spliced(function: F) -> F:
    """A large helper with one caller. Compiled apart, all that it calls would be optimised once more."""
    return cast(F, numba.njit(inline="always", **_FLAGS)(function))
