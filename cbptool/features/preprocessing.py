"""The stored way from a table's cells to a classifier's features."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import TypeVar, cast

import numpy as np

from cbptool.arrays import Array
from cbptool.features.encoders.base import Graph, Inputs, Labels
from cbptool.features.encoding import Encoded, Encoding
from cbptool.features.steps import Project, Scaling, Shift, Step, Strokes
from cbptool.kernels.simd import pool
from cbptool.system import limits
from cbptool.tables.schema import Schema
from cbptool.tables.table import Table

R = TypeVar("R")

_BLOCK_CELLS = 1 << 19  # A block stays in the cache. Over smaller ones, threads would queue for the GIL.
_BLOCK_ROWS = 16_384
_STEP = 96  # Rows that fill whole tiles of the product on any CPU.


def _through(steps: Sequence[Step], block: Array) -> Array:
    for step in steps:
        block = step.apply(block)
    return block


@dataclass(frozen=True)
class Flow:
    """Rows that pass through steps a block at a time, so that no copy in between is ever whole."""

    block: Callable[[slice], Array]
    rows: int
    width: int
    steps: Sequence[Step] = ()

    def then(self, *steps: Step) -> "Flow":
        return replace(self, steps=(*self.steps, *steps))

    def through(self, block: Array) -> Array:
        return _through(self.steps, block)

    def map(self, function: Callable[[slice, Array], R]) -> list[R]:
        """`function` of each block and its place. The blocks do not depend on the threads."""
        most = max(_STEP, min(_BLOCK_CELLS // self.width, _BLOCK_ROWS) // _STEP * _STEP)
        # An even number of equal blocks, or one thread would finish alone.
        blocks = 1 if self.rows <= most else 2 * math.ceil(self.rows / (2 * most))
        size = _STEP * max(1, math.ceil(self.rows / (_STEP * blocks)))
        slices = [slice(first, min(first + size, self.rows)) for first in range(0, max(1, self.rows), size)]
        return pool.each(lambda rows: function(rows, self.through(self.block(rows))), slices)

    def width_after(self) -> int:
        return int(self.through(self.block(slice(0, 0))).shape[1])

    def check_room(self, width: int) -> None:
        limits.check_memory("holding the features", 6 * self.rows * width, "use fewer rows, or --ignore or --pca")

    def whole(self) -> Array:
        width = self.width_after()
        self.check_room(width)
        out = np.empty((self.rows, width), np.float32 if self.steps else np.float64)
        self.map(out.__setitem__)
        return out

    def sample(self, rows: int) -> tuple[Array, Array]:
        """About so many rows from all over, and their numbers."""
        # A golden-ratio sequence follows no period that the file may have.
        picks = np.unique((np.arange(rows) * 0.6180339887498949 % 1 * self.rows).astype(np.intp))
        picks = np.arange(self.rows) if self.rows <= rows else picks
        parts = replace(self, steps=()).map(
            lambda s, block: block[picks[np.searchsorted(picks, s.start) : np.searchsorted(picks, s.stop)] - s.start]
        )
        return self.through(np.concatenate(parts)), picks


@dataclass(frozen=True, eq=False)
class Preprocessing:
    encoding: Encoding
    steps: Sequence[Step] = ()
    magnitude: float = 1.0
    """The size of a feature's 1 in the data: a power of two, where float32 could not hold its squares."""

    @property
    def schema(self) -> Schema:
        return self.encoding.schema

    def flow(self, table: Table, missing: Sequence[str] = (), labels: Labels | None = None) -> tuple[Flow, Inputs]:
        """A table's rows on their way to features, and what the encoders find in them.

        If `labels` show these to be the training rows, mean targets are out of fold.
        """
        encoded = Encoded(self.encoding, table, missing, labels)
        return Flow(encoded.block, len(table), encoded.width, self.steps), encoded.inputs

    def scaled(self, block: Array) -> Array:
        """Encoded rows as features."""
        return _through(self.steps, block)

    def unclipped(self) -> "Preprocessing":
        """For distances, which see a value beyond the training range as it is, and not as at the edge."""
        return replace(self, steps=[step.unclipped() if isinstance(step, Shift) else step for step in self.steps])

    def graph(self, g: Graph) -> str:
        """The features in ONNX's operators."""
        return reduce(lambda x, step: cast(Scaling, step).graph(g, x), self.steps, self.encoding.graph(g))

    @property
    def invertible(self) -> bool:
        return not any(isinstance(step, Strokes) for step in self.steps)

    def undo(self, features: Array) -> Array:
        """Features back to encoded columns in the data's own units; least squares after a projection."""
        for step in reversed(self.steps):
            features = cast(Scaling, step).undo(features)
        return features

    def records(self, features: Array) -> list[dict[str, float | str]]:
        """Features as values of the data's own columns; a categorical one shows its strongest category."""
        return self.encoding.decode(self.undo(features))

    def column_shares(self, gaps: Array) -> dict[str, float] | None:
        """Each input column's share in the squared length of these differences of features."""
        shift = next((step for step in self.steps if isinstance(step, Shift)), None)
        if shift is None or not self.invertible:
            return None
        last = self.steps[-1]
        if isinstance(last, Project):
            gaps = last.undo(gaps[:: max(1, len(gaps) // 1024) | 1]) * np.linalg.norm(last.matrix, axis=1)
        squares = np.bincount(
            self.encoding.sources[shift.kept], np.einsum("ij,ij->j", gaps, gaps), len(self.schema.inputs)
        )
        return dict(
            zip((column.name for column in self.schema.inputs), (squares / (squares.sum() or 1)).tolist(), strict=True)
        )

    def with_map(self, mapping: Array) -> "Preprocessing":
        """Fold in a learned metric: a scale for each feature, or a matrix L that acts on columns."""
        *earlier, last = self.steps
        if mapping.ndim == 1:
            return replace(self, steps=(*earlier, cast(Scaling, last).rescaled(mapping)))
        if isinstance(last, Project):
            return replace(self, steps=(*earlier, Project(last.matrix @ mapping.T)))
        return replace(self, steps=(*self.steps, Project(mapping.T)))
