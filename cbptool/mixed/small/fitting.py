"""From a full network's scores to a small network: select, soften, round, and assemble."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from cbptool.arrays import Array
from cbptool.learning.rows import Rows
from cbptool.mixed.network import MixedNetwork
from cbptool.mixed.small.assembly import assembled, rounded
from cbptool.mixed.small.binning import Binned, Words
from cbptool.mixed.small.boxes import Box
from cbptool.mixed.small.objective import Objective
from cbptool.mixed.small.selection import Selection, selected

_LEAST_ROWS, _MOST_ROWS, _MOST_CELLS = 2000, 16_000, 2_000_000
_LEAST_NOISE = 0.01  # As a share of a number's variance.
_SOFTNESS = (1, 2, 4, 8)  # Half the widths of a ramp that are tried, in knots.
_RAMP_KNOTS = 12  # A column with fewer keeps hard thresholds.
_LEAST_GAIN = 1e-4  # The share of the loss that a wider ramp must save.
_CHANGED_ROWS, _CHANGED_CLASS = 0.015, 0.07
"""The most that hard edges may change: of all answers, and of those in which either reading has a rarer class."""


def _page_agrees(selection: Selection) -> bool:
    """Whether the page, whose edges are hard, still gives the network's answers. Both have round effects."""
    table, (parts, effects) = selection.table, rounded(selection)
    soft, hard = selection.design.copy(), selection.design.copy()
    for place, part in enumerate(parts, 1):
        if isinstance(part, Box):
            hard[place] = part.holds(table)
        else:
            soft[place] = hard[place] = part.activations(table)
    both = soft.T @ effects, hard.T @ effects
    if not selection.objective.classes:
        return bool(np.square(both[0] - both[1]).mean() <= _CHANGED_ROWS * both[0].var())
    said, read = (scores.argmax(1) if scores.shape[1] > 1 else (scores[:, 0] > 0) * 1 for scores in both)
    changed, usual = np.count_nonzero(said != read), np.bincount(said).argmax()
    return bool(changed <= min(_CHANGED_ROWS * len(said), _CHANGED_CLASS * ((said != usual) | (read != usual)).sum()))


def _softened(selection: Selection, is_late: Callable[[], bool]) -> Selection:
    """Thresholds become ramps, a step wider at a time, where that helps."""
    for softness, place in product(_SOFTNESS, range(len(selection.parts))):
        box = selection.parts[place]
        for at, condition in enumerate(box.conditions if isinstance(box, Box) and not is_late() else ()):
            box, knots = selection.parts[place], len(selection.table.columns[condition.column].knots)
            has_room = knots >= _RAMP_KNOTS and softness <= condition.cut < knots - softness
            if not has_room or condition.softness < softness // 2:
                continue
            assert isinstance(box, Box)
            wider = Box((*box.conditions[:at], condition._replace(softness=softness), *box.conditions[at + 1 :]))
            other = selection.replaced(place, wider)
            if other.fit.loss < selection.fit.loss * (1 - _LEAST_GAIN) and _page_agrees(other):
                selection = other
    return selection


def _weights(rows: Rows, scores: Array) -> Array:
    """A number's errors count against their usual size, as a likelihood's would."""
    noise = 1.0 if rows.classes else max(rows.mean(np.square(scores[:, 0] - rows.y)), _LEAST_NOISE)
    return rows.weights / noise


def condensed(
    full: MixedNetwork, rows: Rows, words: Sequence[Words], most: int, is_late: Callable[[], bool]
) -> MixedNetwork:
    """At most so many parts, whose sum comes closest to a full network's on these compact rows."""
    rows = rows.thinned(max(_LEAST_ROWS, min(_MOST_ROWS, _MOST_CELLS // max(len(words), 10 * full.classes))))
    scores = full.scores(rows.x).astype(np.float64)
    objective = Objective.of(scores, _weights(rows, scores), full.classes)
    return assembled(_softened(selected(Binned(rows.x, words), objective, most, is_late), is_late))
