"""The Feature Space Mapping network of Paper B."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from cbptool.arrays import Array
from cbptool.fsm.rotation import turned_back
from cbptool.kernels.nodes import nodes
from cbptool.kernels.simd.layout import floats
from cbptool.learning.losses import softmax
from cbptool.learning.predictor import Units

TRANSFERS = {"gaussian": nodes.GAUSSIAN, "biradial": nodes.BIRADIAL, "rectangular": nodes.RECTANGULAR}


@dataclass(frozen=True, eq=False)
class FsmNetwork:
    """The most active node gives the class. A node's log-activation is its height plus its transfer function."""

    kind: ClassVar[str] = "fsm"
    calibrated: ClassVar[bool] = True

    centres: Array  # (nodes, columns)
    widths: Array  # (nodes, columns): the dispersions σ, in the node's own frame
    owners: Array  # (nodes,)
    masses: Array  # (nodes,)
    heights: Array  # (nodes,): 0, or what makes a Gaussian a density times its mass
    class_count: int
    transfer: str = "gaussian"
    angles: Array | None = None  # (nodes, columns - 1)
    axes: Array | None = None  # (nodes, columns, columns)
    temperature: float = 1.0
    ceiling: int = 0  # The most nodes that learning may leave it with, if a user has set that.

    def __len__(self) -> int:
        return len(self.centres)

    @property
    def rotated(self) -> bool:
        return self.angles is not None or self.axes is not None

    def arrays(self) -> dict[str, Array]:
        """The members that have an entry for each node."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}

    def take(self, picks: Array) -> "FsmNetwork":
        return self.with_arrays({name: array[picks] for name, array in self.arrays().items()})

    def with_arrays(self, arrays: dict[str, Array]) -> "FsmNetwork":
        return replace(self, **arrays)  # type: ignore[arg-type]

    @cached_property
    def frames(self) -> nodes.Frames:
        angles = np.zeros((0, 0)) if self.angles is None else self.angles
        axes = np.zeros((0, 0)) if self.axes is None else self.axes.reshape(-1, self.axes.shape[2])
        return nodes.Frames(floats(self.centres), floats(np.stack([np.cos(angles), np.sin(angles)], -1)), floats(axes))

    @cached_property
    def _nodes(self) -> tuple[Array, Array, Array, int]:
        return floats(1 / self.widths), floats(self.heights), self.owners.astype(np.int32), TRANSFERS[self.transfer]

    def scores(self, x: Array) -> tuple[Array, Array]:
        """Each class's highest log-activation and its node, both (rows, classes)."""
        return nodes.scores(x, self.frames, self._nodes, self.class_count)

    def outputs_of(self, x: Array) -> Array:
        return self.scores(x)[0]

    def decide(self, x: Array) -> Array:
        return np.asarray(self.outputs_of(x).argmax(1))

    def classify(self, x: Array) -> tuple[Array, Array]:
        levels = self.outputs_of(x)
        return levels.argmax(1), softmax(levels, self.temperature)

    def covers(self, x: Array) -> Array:
        """Whether each row lies in some node's box; for Gaussians, within σ in the mean square."""
        if self.transfer == "gaussian":
            return np.asarray(replace(self, heights=0 * self.heights).scores(x)[0].max(1) >= -x.shape[1])
        return np.asarray(replace(self, heights=0 * self.heights, transfer="rectangular").scores(x)[0].max(1) >= -1)

    def contributions(self, row: Array) -> tuple[Array, Array]:
        levels, winners = (result[0] for result in self.scores(row[None]))
        parts, present = np.zeros((len(self), self.class_count)), winners >= 0
        parts[winners[present], np.flatnonzero(present)] = levels[present]
        return parts, np.where(present, 0.0, levels)

    def directions(self) -> Array | None:
        """Each node's axes as a matrix, (nodes, columns, columns); None if they are the columns."""
        if self.angles is None:
            return self.axes
        columns = self.centres.shape[1]
        return turned_back(np.broadcast_to(np.eye(columns), (len(self), columns, columns)), self.angles[:, None])

    def describe(self) -> Units:
        axes = self.directions() if self.centres.shape[1] == 2 else None
        return Units(self.centres, self.owners, self.masses, self.widths, axes, boxes=self.transfer != "gaussian")
