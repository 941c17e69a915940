"""Selected parts as a mixed network, in round numbers."""

import numpy as np

from cbptool.arrays import Array
from cbptool.mixed.network import MixedNetwork
from cbptool.mixed.small.binning import GAP, REST, Column
from cbptool.mixed.small.boxes import Box, Condition
from cbptool.mixed.small.lines import Curve
from cbptool.mixed.small.selection import Part, Selection

_TIE, _HALF_STEP = 1e-5, 0.05  # In points.
_NUMBERS, _GAPS = 1, 2  # The masks of a number's two groups.


def rounded(selection: Selection) -> tuple[list[Part], Array]:
    """For classes, effects in tenths of a point, as the page prints them. What all scores share is dropped."""
    parts, (effects, scores, *_) = list(selection.parts), selection.fit
    if not selection.objective.classes:
        return parts, effects
    is_single = effects.shape[1] == 1
    shared = 0 if is_single else np.sort(effects, axis=1)[:, effects.shape[1] // 2, None]
    effects, rest = (effects - shared).round(1), scores - selection.design.T @ (shared * np.ones_like(effects))
    for place, (part, effect) in enumerate(zip(selection.parts, effects[1:], strict=True)):
        if isinstance(part, Curve):
            size = (abs(effect[0]) or 1) if is_single else 1
            parts[place] = part._replace(heights=tuple((np.array(part.heights) * size).round(2) / size))
        rest -= np.outer(parts[place].activations(selection.table), effect)
    # The bias takes up what rounding has moved.
    effects[0] = np.average(rest, 0, selection.objective.derivatives(scores)[1].sum(1)).round(1)
    if is_single and (tied := np.abs(scores - rest + effects[0])[:, 0] < _TIE).any():
        # Round points may sum to exactly 0, where the page gives no class and float rounding would pick one.
        effects[0] += np.copysign(_HALF_STEP, scores[tied].sum())
    return parts, effects


def _factors(condition: Condition, column: Column) -> list[tuple[int, int, float, float]]:
    """A condition as the network has them: a column, a mask, and a ramp's edges."""
    if not column.is_number:
        return [(condition.column, sum(1 << own for own in condition.bins if own <= REST), 0, 1)]
    if condition.cut < 0:
        return [(condition.column, _GAPS if GAP in condition.bins else _NUMBERS, 0, 1)]
    return [(condition.column, 0, *condition.edges())] + [(condition.column, _NUMBERS, 0, 1)] * column.has_gaps


def _slots(column: Column, scores: int) -> dict[str, Array]:
    """A column's slots as the network has them, with no curve yet."""
    bins = column.slot_bins
    if column.is_number:
        knots, places, groups = column.knots, np.where(bins == GAP, 0, bins), bins == GAP
        nearest = np.where(column.bins == GAP, len(knots), np.rint(column.places).astype(np.intp))
    else:
        knots, places, groups, nearest = np.arange(len(bins) - 1), 0 * bins, bins, column.places
    return {
        "knots": np.r_[knots, 0.0],
        "places": places.astype(np.float64),
        "groups": groups.astype(np.int64),
        "shares": np.bincount(nearest, minlength=len(bins)) / len(nearest),
        "curves": np.zeros((len(bins), scores)),
    }


def _rules(boxes: list[Box], columns: list[Column]) -> dict[str, Array]:
    rules = [[f for own in box.conditions for f in _factors(own, columns[own.column])] for box in boxes]
    factors, lengths = np.reshape([f for rule in rules for f in rule], (-1, 4)), np.array([*map(len, rules)], int)
    is_used = np.arange(lengths.max(initial=1)) < lengths[:, None]
    return {
        "condition_columns": factors[:, 0].astype(np.int64),
        "condition_masks": factors[:, 1].astype(np.int64),
        "condition_edges": factors[:, 2:],
        "rules": np.where(is_used, is_used.cumsum().reshape(is_used.shape) - 1, -1),
    }


def _slots_with_curves(columns: list[Column], parts: list[Part], effects: Array) -> tuple[dict[str, Array], Array]:
    """All columns' slots, and the bias, which takes over each curve's mean."""
    slots, bias = [_slots(column, effects.shape[1]) for column in columns], effects[0].copy()
    for part, effect in zip(parts, effects[1:], strict=True):
        if isinstance(part, Curve):
            column, own = columns[part.column], slots[part.column]
            heights = part.at(column, np.r_[column.knots, column.fill], column.slot_bins)
            own["curves"] += np.outer(heights - heights @ own["shares"], effect)
            bias += heights @ own["shares"] * effect
    return {name: np.concatenate([own[name] for own in slots]) for name in slots[0]}, bias


def assembled(selection: Selection) -> MixedNetwork:
    columns, (parts, effects) = selection.table.columns, rounded(selection)
    slots, bias = _slots_with_curves(columns, parts, effects)
    boxes = {place: part for place, part in enumerate(parts, 1) if isinstance(part, Box) and effects[place].any()}
    starts = np.cumsum([0, *(len(column.slot_bins) for column in columns)])
    groups = (np.maximum.reduceat(slots["groups"], starts[:-1]) + 1).sum()
    return MixedNetwork(
        selection.objective.classes,
        bias,
        np.array([len(column.words.levels) for column in columns]),
        starts,
        **slots,
        **_rules(list(boxes.values()), columns),
        effects=effects[list(boxes)],
        centres=np.zeros((0, len(columns))),
        weights=np.zeros((0, len(columns))),
        costs=np.zeros((0, groups)),
        extents=np.zeros(0),
        votes=np.zeros((0, len(bias))),
    )
