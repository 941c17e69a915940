"""How kernels are compiled, and what identifies one in the cache."""

import functools
import hashlib
import pickle
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar, cast

import llvmlite
import numba
from llvmlite import binding
from numba.core import compiler, serialize
from numba.core.caching import NullCache
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import register_jitable

from cbptool.errors import CbptoolError
from cbptool.kernels.simd.pipeline import Pipeline
from cbptool.system import cache

F = TypeVar("F", bound=Callable[..., Any])

# No fast-math: vectors are explicit, and the order of every sum is part of the result.
# No reference counts either: threads would fight over them each time an array is passed on.
_FLAGS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True, "pipeline_class": Pipeline}

_CODE_SETTINGS = (
    *("OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "ENABLE_AVX", "DISABLE_INTEL_SVML", "BOUNDSCHECK"),
    *("DEBUGINFO_DEFAULT", "DEBUG_JIT", "EXTEND_VARIABLE_LIFETIMES", "ENABLE_PROFILING", "JIT_COVERAGE"),
)
"""Numba's settings that change the code. A run with other values has entries of its own in the cache."""

if numba.config.DISABLE_JIT:
    raise CbptoolError("the kernels cannot run without Numba's compiler; unset NUMBA_DISABLE_JIT")


@functools.cache
def _source_digest(package: Path) -> str:
    """Kernels inline helpers from their own package and from this one, so an edit to either outdates them."""
    sources = sorted([*Path(__file__).parent.glob("*.py"), *package.glob("*.py")])
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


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
    """One entry for each kernel and signature.

    Numba's own cache shares an index between processes without a lock, trusts damaged files,
    and tracks only the file that the kernel is in.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
        # Now, not on first use: an upgrade under a running job must not file old code under the new name.
        self._source = _source_digest(Path(function.__code__.co_filename).parent)
        self.turn = ExitStack()  # From a miss until the kernel is compiled and saved.

    def entry(self, signature: Any, context: Any) -> str:
        machine = (context.codegen().magic_tuple(), numba.__version__, llvmlite.__version__, sys.version)
        settings = [getattr(numba.config, name) for name in _CODE_SETTINGS]
        key = repr((self._source, machine, str(signature), settings))
        return f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:24]}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        name = self.entry(signature, context)
        content = cache.load(name)
        if content is None:
            self.turn.enter_context(cache.making(name))
            content = cache.load(name)
        return content and compiler.CompileResult._rebuild(context, *pickle.loads(content))

    def save_overload(self, signature: Any, result: Any) -> None:
        cache.save(self.entry(signature, result.target_context), serialize.dumps(_for_calling(result)))


def kernel(function: F) -> F:
    """Compile a function that Python calls. It runs without the GIL."""
    compiled = numba.njit(nogil=True, **_FLAGS)(function)
    compiled._cache, load_or_compile = _Cache(function), compiled.compile

    def in_turn(signature: Any) -> Any:
        with global_compiler_lock, compiled._cache.turn:
            return load_or_compile(signature)

    compiled.compile = in_turn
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
