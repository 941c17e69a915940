"""What a training loop and the stage that drives it agree on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from cbptool.arrays import Array

Loop = Iterator[bool]
"""Yields whenever its state is whole and could be saved; True if an epoch has just ended."""

_GRACE = 0.25  # The share of the allowed time in which the clock does not move the schedule.


@dataclass
class State:
    """All that a loop needs to go on. A fresh one is empty."""

    arrays: dict[str, Array] = field(default_factory=dict)
    numbers: dict[str, float] = field(default_factory=dict)
    curves: dict[str, list[float]] = field(default_factory=dict)  # One value an epoch.
    clock: Callable[[], float] = lambda: 0.0  # The share of the allowed time that is used.

    @property
    def epoch(self) -> int:
        return len(self.curves.get("error", ()))

    def hurry(self) -> float:
        """The least progress that a schedule may assume: when time is short, the clock takes it over.

        The first quarter of the time does not count, so that a slow start changes no result.
        """
        used = self.clock()
        return used if used > _GRACE else 0.0

    def attach(self, suffix: str, **arrays: Array) -> None:
        """Make these arrays part of the state, first filling them from it if it was resumed."""
        for name, array in arrays.items():
            if name + suffix in self.arrays:
                array[:] = self.arrays[name + suffix]
            self.arrays[name + suffix] = array

    def record(self, **values: float) -> None:
        for name, value in values.items():
            self.curves.setdefault(name, []).append(float(value))

    def copy(self) -> "State":
        arrays = {name: array.copy() for name, array in self.arrays.items()}
        return State(arrays, dict(self.numbers), {name: list(curve) for name, curve in self.curves.items()})
