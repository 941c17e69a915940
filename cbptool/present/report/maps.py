"""The report's two-dimensional map of rows and units."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.colors import to_rgba_array

from cbptool.arrays import Array
from cbptool.learning.predictor import Units
from cbptool.model.model import Model
from cbptool.present.report import figures

_GRID, _ROWS, _SIZE = 400, 3000, (10.6, 6.2)


def is_plane(model: Model) -> bool:
    """Whether the data has two numeric columns, so that the map can be the data's own plane."""
    return [column.role for column in model.schema.inputs] == ["numeric"] * 2 and model.centres.centres.shape[1] == 2


def _outlines(axes: Any, model: Model, units: Units, shades: Array) -> None:
    if units.widths is None:
        return
    angles = np.linspace(0, 2 * np.pi, 97)
    ring = np.column_stack([np.cos(angles), np.sin(angles)])
    ring = ring / np.abs(ring).max(1, keepdims=True) if units.boxes else ring
    for unit in np.argsort(-units.strengths, kind="stable")[:150]:
        if (units.forms is None or units.forms[unit] != "hyperplane") and np.isfinite(units.widths[unit]).all():
            points = ring * units.widths[unit] @ (np.eye(2) if units.axes is None else units.axes[unit])
            outline = model.preprocessing.undo(units.centres[unit] + points)
            axes.plot(
                *outline.T,
                color=shades[units.classes[unit]],
                linewidth=0.8,
                alpha=min(0.9, 0.2 + 6 / len(units.centres)),
            )


def _regions(axes: Any, model: Model, low: Array, high: Array, shades: Array) -> None:
    grid = np.stack(np.meshgrid(*np.linspace(low, high, _GRID).T), axis=-1).reshape(-1, 2)
    classes = model.decide(grid).reshape(_GRID, _GRID)
    extent = (low[0], high[0], low[1], high[1])
    axes.imshow(shades[classes], origin="lower", extent=extent, aspect="auto", alpha=0.13, interpolation="nearest")


def _class_separating_plane(x: Array, truth: Array) -> Array:
    """Two directions of large variance, that between the classes counting most."""
    centred = x - x.mean(0)
    means = np.array([centred[truth == label].mean(0) * np.sqrt(np.mean(truth == label)) for label in np.unique(truth)])
    some = centred[:500]
    directions = np.linalg.svd(np.vstack([3 * means, some / np.sqrt(len(some))]), full_matrices=False)[2][:2]
    return np.asarray(np.pad(directions, ((0, 2 - len(directions)), (0, 0))).T)


def draw(model: Model, x: Array, truth: Array, said: Array, owners: Array, palette: Sequence[str]) -> str:
    picks = np.random.default_rng(0).permutation(len(x))[:_ROWS]
    x, truth, wrong = x[picks], truth[picks], (said != truth)[picks]
    units, shades = replace(model.classifier.describe(), classes=owners), to_rgba_array(palette)
    if is_plane(model):
        axes = figures.canvas(model.schema.inputs[0].name, model.schema.inputs[1].name, _SIZE)
        rows, centres = model.preprocessing.undo(x), model.preprocessing.undo(units.centres)
    else:
        axes, plane = figures.canvas("first direction", "second direction", _SIZE), _class_separating_plane(x, truth)
        axes.set(xticks=[], yticks=[])
        rows, centres = x @ plane, units.centres @ plane
    margin = 0.07 * np.where(np.ptp(rows, axis=0) > 0, np.ptp(rows, axis=0), 1)
    low, high = rows.min(0) - margin, rows.max(0) + margin
    if is_plane(model):
        _regions(axes, model, low, high, shades)
        _outlines(axes, model, units, shades)
    size = float(np.clip(9000 / len(rows), 7, 24))
    axes.scatter(*rows[~wrong].T, s=size, c=shades[truth[~wrong]], alpha=0.45, linewidths=0)
    axes.scatter(*rows[wrong].T, s=size + 16, c=shades[truth[wrong]], marker="x", linewidths=1.3, zorder=4)
    axes.scatter(
        *centres.T,
        s=np.clip(4000 / len(centres), 16, 70),
        c=shades[units.classes],
        marker="D",
        edgecolors=figures.INK,
        linewidths=0.7,
        zorder=3,
    )
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    return figures.rendered(axes)
