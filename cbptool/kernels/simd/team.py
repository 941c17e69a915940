"""Threads that work through numbered phases together, inside a kernel.

They meet on a board of integers. Any thread may take any task, so one that is late or that the
system has paused holds nobody up, unless it is in the middle of a task.
"""

from typing import Any

import numpy as np
from numba.core import types

from cbptool.arrays import Array
from cbptool.kernels.simd.jit import inline
from cbptool.kernels.simd.vectors import I32, call, primitive

_SPACING = 16  # Each entry has its own pair of cache lines.
_SPINS = 3000


@primitive(types.int64, "place")
def _peek(builder: Any, place: Any) -> Any:
    return builder.load_atomic(place, "acquire", 8)


@primitive(types.int64, "place", "integer")
def _raise_to(builder: Any, place: Any, value: Any) -> Any:
    return builder.atomic_rmw("max", place, value, "acq_rel")


@primitive(types.int64, "place", "integer")
def _add(builder: Any, place: Any, value: Any) -> Any:
    return builder.atomic_rmw("add", place, value, "acq_rel")


@primitive(types.none, "integer")
def _give_way(builder: Any, _: Any) -> None:
    call(builder, "sched_yield", I32)


def new_board(tasks: int) -> Array:
    return np.zeros((tasks + 1) * _SPACING, np.int64)


@inline
def _claim(board: Array, task: int, phase: int) -> bool:
    """Take a task of a phase, counted from 1, unless another thread has."""
    slot = (task + 1) * _SPACING
    won: bool = _peek(board, slot) < phase and _raise_to(board, slot, phase) < phase
    return won


@inline
def next_task(board: Array, phase: int, tasks: int, home: int, last: int, way: int) -> tuple[int, int]:
    """The task after `last` and the way to go on, which is 0 once there is none.

    A thread works upwards from its home until it meets another, and then downwards. That leaves no
    task out, and reads few entries that others are writing.
    """
    if tasks and way > 0:
        task = last + 1 if last + 1 < tasks else 0
        if _claim(board, task, phase):
            return task, 1
        last = home
    task = last - 1 if last else tasks - 1
    return task, -1 if tasks and _claim(board, task, phase) else 0


@inline
def finish(board: Array, done: int, goal: int) -> None:
    """Report so many tasks, and wait until `goal` tasks are done in all."""
    if done:
        _add(board, 0, done)
    spins = 0
    while _peek(board, 0) < goal:
        spins += 1
        if spins > _SPINS:
            _give_way(0)
