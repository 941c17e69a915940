"""Parts of a model that are worked out when they are first read or saved.

Predictions need none of them, so a fold of `cv`, or a model that stays in memory, never pays for them.
"""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from cbptool.kernels.simd import pool

T = TypeVar("T")


class Later(Generic[T]):
    """Work that is done once, on the threads of the job that left it. It must own copies of the rows that it needs."""

    def __init__(self, work: Callable[[], T]) -> None:
        self._work: Callable[[], T] | None = work
        self._threads = pool.threads()

    def __call__(self) -> T:
        if (work := self._work) is not None:
            with pool.budget(self._threads):
                self._result = work()
            self._work = None  # Lets go of the rows.
        return self._result


class LaterField(Generic[T]):
    """A field of a dataclass that may be given as `Later`, and reads as its result. Its default is None."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: Any, owner: type) -> T | None:
        value = None if instance is None else vars(instance)[self._name]
        return value() if isinstance(value, Later) else value

    def __set__(self, instance: Any, value: T | Later[T] | None) -> None:
        vars(instance)[self._name] = value
