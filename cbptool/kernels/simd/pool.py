"""One small pool of threads, and the budget that says how many of them a job may use.

Numba's threading layers either spin under load, die after a fork or abort under two callers.
Kernels release the GIL instead, and plain threads run them.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from itertools import count
from typing import TypeVar

from cbptool.system import limits

T = TypeVar("T")
R = TypeVar("R")

TASK_COST = 16_000_000
"""Multiply-adds that are worth waking a thread for: about 0.15 ms."""

_budget: ContextVar[int | None] = ContextVar("threads", default=None)
_cores = cache(limits.cores)


@cache
def _executor() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max_workers=256, thread_name_prefix="cbptool")


os.register_at_fork(after_in_child=_executor.cache_clear)


def threads() -> int:
    return _budget.get() or _cores()


@contextmanager
def budget(number: int | None) -> Iterator[None]:
    """Let the work inside this block use so many threads; None leaves the budget as it is."""
    token = _budget.set(number or _budget.get())
    try:
        yield
    finally:
        _budget.reset(token)


def together(work: Callable[[int], None], workers: int) -> None:
    """Run `work(worker)` in several threads, which share the budget.

    Worker 0 is the caller, and must be able to finish alone: a worker that has not started by
    then never does.
    """
    if workers <= 1:
        work(0)
        return
    with budget(max(1, threads() // workers)):
        others = [_executor().submit(copy_context().run, work, n) for n in range(1, workers)]
        try:
            work(0)
        finally:
            started = [other for other in others if not other.cancel()]
    for other in started:
        other.result()


def each(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`function` of each item, in order, computed on all threads."""
    if len(items) == 1:
        return [function(items[0])]
    results: dict[int, R] = {}
    tickets = count()
    failed = False

    def work(_: int) -> None:
        nonlocal failed
        try:
            while not failed and (index := next(tickets)) < len(items):
                results[index] = function(items[index])
        except BaseException:
            failed = True
            raise

    together(work, min(threads(), len(items)))
    return [results[index] for index in range(len(items))]


def over_rows(function: Callable[[slice], object], rows: int, cost: int) -> None:
    """Call `function` on slices that cover `rows` independent rows of `cost` multiply-adds each."""
    work = rows * cost
    if work < 2 * TASK_COST:
        function(slice(0, rows))
        return
    # Several tasks a thread even out the load of a long job; short ones let a signal through.
    workers = min(threads(), work // TASK_COST)
    turns = min(4, max(1, work // (8 * TASK_COST * workers))) if workers > 1 else 1
    tasks = max(workers * turns, work // (500 * TASK_COST))
    size = -(-rows // tasks)
    each(function, [slice(first, min(first + size, rows)) for first in range(0, rows, size)])
