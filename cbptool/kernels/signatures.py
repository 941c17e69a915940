"""Kernels and their argument types as JSON, so that a process can compile them without having the arguments."""

import importlib
import pkgutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from numba.core import types
from numba.core.dispatcher import Dispatcher

Call = list[Any]
"""A kernel's full name, and then the type of each argument."""


def _name(thing: Any) -> str:
    return f"{thing.__module__}:{thing.__name__}"


def _encode(kind: Any) -> Any:
    if isinstance(kind, types.Array):
        return f"{kind.dtype} {kind.ndim}{kind.layout}" + " readonly" * (not kind.mutable)
    if isinstance(kind, types.BaseTuple):
        items = [_encode(item) for item in kind]
        return {_name(kind.instance_class): items} if isinstance(kind, types.BaseNamedTuple) else items
    return str(kind)


def _decode(code: Any) -> Any:
    if isinstance(code, dict):
        [(name, items)] = code.items()
        return types.BaseTuple.from_types([_decode(item) for item in items], pkgutil.resolve_name(name))
    if isinstance(code, list):
        return types.BaseTuple.from_types([_decode(item) for item in code])
    name, *array = code.split()
    scalar = types.boolean if name == "bool" else getattr(types, name)
    return types.Array(scalar, int(array[0][:-1]), array[0][-1], readonly="readonly" in array) if array else scalar


def compile_call(call: Call) -> None:
    pkgutil.resolve_name(call[0]).compile(tuple(map(_decode, call[1:])))


def every_kernel() -> dict[str, Any]:
    found = pkgutil.walk_packages([str(Path(__file__).parent)], f"{__package__}.")
    things = [thing for module in found for thing in vars(importlib.import_module(module.name)).values()]
    return {
        _name(thing): thing for thing in things if isinstance(thing, Dispatcher) and thing.targetoptions.get("nogil")
    }


def calls_of(job: Callable[[], object]) -> list[Call]:
    """What a new process would have to compile for this job, in order. No other thread may be using kernels."""
    calls: list[Call] = []
    compilers = {kernel: kernel.compile for kernel in every_kernel().values()}

    def record(kernel: Any, signature: Any) -> Any:
        calls.append([_name(kernel), *map(_encode, signature)])
        return compilers[kernel](signature)

    for kernel in compilers:
        kernel._reset_overloads()
        kernel.compile = partial(record, kernel)
    try:
        job()
    finally:
        for kernel, compiler in compilers.items():
            kernel.compile = compiler
    return calls
