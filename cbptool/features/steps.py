"""The steps of preprocessing. Each maps a block of rows, and can mostly be undone."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from cbptool.arrays import Array
from cbptool.features.encoders.base import Graph
from cbptool.kernels.columns import columns
from cbptool.kernels.simd.layout import pad, to_panels
from cbptool.kernels.simd.product import product


@dataclass(frozen=True, eq=False)
class Strokes:
    """Images to the strength of eight stroke directions on a grid."""

    kind: ClassVar[str] = "strokes"
    height: int
    width: int
    grid: int = 5
    span: float = 4.3
    blur: float = 0.5

    def apply(self, x: Array) -> Array:
        from cbptool.kernels.columns.strokes import strokes

        images = x if x.dtype == np.uint8 else np.clip(x, -columns.FARTHEST, columns.FARTHEST)
        return strokes(images.reshape(-1, self.height, self.width), self.grid, self.span, self.blur)


@dataclass(frozen=True, eq=False)
class Root:
    """Square roots of intensities, which give faint parts of an image more say. One below 0 counts as 0."""

    kind: ClassVar[str] = "root"

    def apply(self, x: Array) -> Array:
        return np.asarray(np.sqrt(x if x.dtype == np.uint8 else np.clip(x, 0, columns.FARTHEST), dtype=np.float32))

    def undo(self, x: Array) -> Array:
        return np.asarray(np.square(np.maximum(x, 0)))

    def graph(self, g: Graph, x: str) -> str:
        return g.cast(g("Sqrt", g.cast(g("Min", g("Max", x, 0.0), columns.FARTHEST), np.float32)), np.float64)


@dataclass(frozen=True, eq=False)
class Shift:
    """(x[kept] - centre) * scale. Constant columns are not kept; `constants` has their values, and 0 for the others."""

    kind: ClassVar[str] = "shift"
    kept: Array
    centre: Array
    scale: Array
    constants: Array
    low: Array | None = None  # If given, x - centre is held between these two.
    high: Array | None = None

    @cached_property
    def _bounds(self) -> tuple[Array, Array]:
        """Those of the result."""
        if self.low is None or self.high is None:
            return np.full(len(self.kept), -columns.FARTHEST), np.full(len(self.kept), columns.FARTHEST)
        ends = np.clip([self.low * self.scale, self.high * self.scale], -columns.FARTHEST, columns.FARTHEST)
        return ends.min(0), ends.max(0)

    def unclipped(self) -> "Shift":
        return replace(self, low=None, high=None)

    def apply(self, x: Array) -> Array:
        out = np.empty((len(x), len(self.kept)), np.float32)
        columns.shift(x, self.kept, self.centre, self.scale, *self._bounds, out)
        return out

    def undo(self, x: Array) -> Array:
        out = np.tile(self.constants, (len(x), 1))
        out[:, self.kept] = np.divide(x, self.scale, out=np.zeros(x.shape), where=self.scale != 0) + self.centre
        return out

    def graph(self, g: Graph, x: str) -> str:
        scaled = g("Mul", g("Sub", g("Gather", x, self.kept, axis=1), self.centre), self.scale)
        return g.cast(g("Min", g("Max", scaled, self._bounds[0]), self._bounds[1]), np.float32)

    def rescaled(self, factors: Array) -> "Shift":
        return replace(self, scale=self.scale * factors)


@dataclass(frozen=True, eq=False)
class Rank:
    """Each column piecewise linearly through (knots, values), and on with the slope `outside`."""

    kind: ClassVar[str] = "rank"
    knots: Array  # (K, columns), never falling
    values: Array
    outside: Array

    def slopes(self) -> Array:
        runs = np.diff(self.knots, axis=0)
        return np.divide(np.diff(self.values, axis=0), runs, out=np.zeros(runs.shape), where=runs > 0)

    @cached_property
    def packed(self) -> tuple[Array, Array, Array]:
        return pad(self.knots), pad(np.vstack([self.slopes(), self.outside])), pad(self.values[0])

    def apply(self, x: Array) -> Array:
        columns.piecewise_linear(x, *self.packed)
        return x

    def undo(self, x: Array) -> Array:
        inside = [np.interp(*parts) for parts in zip(x.T, self.values.T, self.knots.T, strict=True)]
        return np.asarray(np.transpose(inside) + (x - np.clip(x, self.values[0], self.values[-1])) / self.outside)

    def graph(self, g: Graph, x: str) -> str:
        knots, slopes, start = (array[..., : len(self.outside)] for array in self.packed)
        result = g("Add", g("Mul", g("Sub", x, g("Min", g("Max", x, knots[0]), knots[-1])), slopes[-1]), start)
        for low, high, slope in zip(knots, knots[1:], slopes, strict=False):
            result = g("Add", result, g("Mul", g("Sub", g("Min", g("Max", x, low), high), low), slope))
        return result

    def rescaled(self, factors: Array) -> "Rank":
        return replace(self, values=self.values * factors, outside=self.outside * factors)


@dataclass(frozen=True, eq=False)
class Project:
    """x @ matrix: principal axes, or a learned linear map."""

    kind: ClassVar[str] = "project"
    matrix: Array

    @cached_property
    def _panels(self) -> Array:
        return to_panels(self.matrix.T)

    def apply(self, x: Array) -> Array:
        return np.ascontiguousarray(product(x, self._panels, self.matrix.shape[1]))

    def undo(self, x: Array) -> Array:
        return np.asarray(x @ np.linalg.pinv(self.matrix))

    def graph(self, g: Graph, x: str) -> str:
        return g("MatMul", x, self.matrix.astype(np.float32))

    def rescaled(self, factors: Array) -> "Project":
        return Project(self.matrix * factors)


Scaling = Shift | Rank | Project
Step = Strokes | Root | Scaling
