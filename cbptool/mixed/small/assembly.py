"""Selected parts as a mixed network, in round numbers."""

import numpy as np

from cbptool.arrays import Array
from cbptool.mixed.network import MixedNetwork
from cbptool.mixed.small.binning import GAP, REST, Column
from cbptool.mixed.small.boxes import Box, Condition
from cbptool.mixed.small.lines import Curve
from cbptool.mixed.small.selection import Part, Selection

_NUMBERS, _GAPS = 1, 2  # The masks of a number's two groups.


def _rounded(selection: Selection) -> tuple[list[Part], Array]:
    """For classes, effects in tenths of a point, as the page prints them. A constant added to all scores is dropped."""
    parts, effects = list(selection.parts), selection.fit.effects.copy()
    if not selection.objective.classes:
        return parts, effects
    if effects.shape[1] > 1:
        effects -= np.sort(effects, axis=1)[:, effects.shape[1] // 2, None]
    effects[1:] = effects[1:].round(1)
    for place, part in enumerate(parts):
        if isinstance(part, Curve):
            size = (abs(effects[place + 1, 0]) or 1) if effects.shape[1] == 1 else 1
            parts[place] = part._replace(heights=tuple((np.array(part.heights) * size).round(2) / size))
    rounded = np.array([part.activations(selection.table) for part in parts]).reshape(
        len(parts), len(selection.fit.scores)
    )
    masses = selection.objective.derivatives(selection.fit.scores)[1]
    moved = ((selection.fit.scores - rounded.T @ effects[1:]) * masses.mean(1, keepdims=True)).sum(0)
    moved /= masses.mean(1).sum()
    effects[0] = (moved - np.median(moved) * (len(moved) > 1)).round(1)
    return parts, effects


def _factors(condition: Condition, column: Column) -> list[tuple[int, int, float, float]]:
    """A condition as the network has them: a column, a mask, and a ramp's edges."""
    if not column.is_number:
        return [(condition.column, sum(1 << own for own in condition.bins if own <= REST), 0, 1)]
    if condition.cut < 0:
        return [(condition.column, _GAPS if GAP in condition.bins else _NUMBERS, 0, 1)]
    return [(condition.column, 0, *condition.edges())] + [(condition.column, _NUMBERS, 0, 1)] * column.has_gaps


def _slots(column: Column) -> dict[str, Array]:
    """A column's knots, places, groups and shares, as the network has them."""
    size = len(column.slot_bins)
    if not column.is_number:
        shares = np.bincount(column.places, minlength=size) / len(column.bins)
        return {"knots": np.r_[: size - 1, 0], "places": np.zeros(size), "groups": column.slot_bins, "shares": shares}
    nearest = np.where(column.bins == GAP, size - 1, np.rint(column.places).astype(np.intp))
    return {
        "knots": np.r_[column.knots, 0],
        "places": np.where(column.slot_bins == GAP, 0, column.slot_bins),
        "groups": column.slot_bins == GAP,
        "shares": np.bincount(nearest, minlength=size) / len(nearest),
    }


def assembled(selection: Selection) -> MixedNetwork:
    columns, (parts, effects) = selection.table.columns, _rounded(selection)
    slots, starts = [_slots(column) for column in columns], np.cumsum([0, *(len(c.slot_bins) for c in columns)])
    curves, bias = np.zeros((starts[-1], effects.shape[1])), effects[0].copy()
    rules: list[list[tuple[int, int, float, float]]] = []
    for part, effect in zip(parts, effects[1:], strict=True):
        if isinstance(part, Box) and effect.any():
            rules.append([factor for own in part.conditions for factor in _factors(own, columns[own.column])])
        elif isinstance(part, Curve):
            column = columns[part.column]
            heights = part.at(column, np.r_[column.knots, column.fill], column.slot_bins)
            mean = heights @ slots[part.column]["shares"]
            curves[starts[part.column] : starts[part.column + 1]] += np.outer(heights - mean, effect)
            bias += mean * effect
    factors, depth = (
        np.array([factor for rule in rules for factor in rule]).reshape(-1, 4),
        max(map(len, rules), default=1),
    )
    numbers = iter(range(len(factors)))
    joined = {name: np.concatenate([own[name] for own in slots]) for name in slots[0]}
    groups = joined.pop("groups").astype(np.int64)
    return MixedNetwork(
        selection.objective.classes,
        bias,
        np.array([len(column.words.levels) for column in columns]),
        starts,
        **{name: array.astype(np.float64) for name, array in joined.items()},
        groups=groups,
        curves=curves,
        condition_columns=factors[:, 0].astype(np.int64),
        condition_masks=factors[:, 1].astype(np.int64),
        condition_edges=factors[:, 2:],
        rules=np.array([[next(numbers) for _ in rule] + [-1] * (depth - len(rule)) for rule in rules], int).reshape(
            -1, depth
        ),
        effects=effects[1:][[isinstance(part, Box) for part in parts] & effects[1:].any(1)],
        centres=np.zeros((0, len(columns))),
        weights=np.zeros((0, len(columns))),
        costs=np.zeros((0, (np.maximum.reduceat(groups, starts[:-1]) + 1).sum())),
        extents=np.zeros(0),
        votes=np.zeros((0, effects.shape[1])),
    )
