"""An even sample of a stream of rows, in bounded memory."""

from collections.abc import Callable, Sequence

import numpy as np

from cbptool.arrays import Array
from cbptool.tables.dataset import Dataset

_GOLDEN = 0.6180339887498949  # Its multiples follow no period that a file may have.


def _keys(first: int, rows: int) -> Array:
    multiples = np.arange(first, first + rows) * _GOLDEN
    return np.asarray(multiples - np.floor(multiples))


def spread(rows: int, size: int) -> Array:
    """The numbers of about `size` rows from all over."""
    return np.arange(rows) if rows <= size else np.flatnonzero(_keys(0, rows) < size / rows)


class Sample:
    """What `measure` finds in about `size` rows. They are the same rows however the stream is cut into blocks."""

    def __init__(self, size: int, measure: Callable[[Dataset], Sequence[Array]]) -> None:
        self.rows = 0
        self._size, self._measure, self._held = size, measure, 0
        self._parts: list[Sequence[Array]] = []

    def add(self, block: Dataset) -> None:
        keys = _keys(self.rows, len(block))
        self.rows += len(block)
        picks = np.flatnonzero(keys * self.rows < self._size)
        if len(picks):
            self._parts.append([keys[picks], *self._measure(block if len(picks) == len(block) else block.take(picks))])
            self._held += len(picks)
        if self._held > 2 * self._size:
            self.arrays()

    def arrays(self) -> Sequence[Array]:
        """Each array that `measure` gives, for the rows of the sample. There must have been a row."""
        joined = [np.concatenate(own) for own in zip(*self._parts, strict=True)]
        kept = joined[0] * self.rows < self._size
        self._parts, self._held = [[array[kept] for array in joined]], int(kept.sum())
        return self._parts[0][1:]
