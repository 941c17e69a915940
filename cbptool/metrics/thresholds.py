"""The threshold that meets a goal on some rows."""

import numpy as np

from cbptool.arrays import Array
from cbptool.metrics.ranking import Curve

FEWEST_FLAGGED = 10
"""A precision among fewer rows is luck, unless the positive class has no more."""


def _below(curve: Curve, place: int) -> float:
    """Halfway down to the next probability, so that rounding in another runtime moves no row across."""
    own, lower = curve.thresholds[place], curve.thresholds[place - 1] if place else 0.0
    middle = float(np.float32((own + lower) / 2))
    return middle if lower < middle <= own else float(own)


def for_recall(curve: Curve, goal: float) -> float:
    """The highest that finds this share of the positive rows."""
    return _below(curve, int(np.flatnonzero(curve.hits / curve.hits[0] >= goal)[-1]))


def precisions(curve: Curve) -> Array:
    """At each threshold that flags rows enough."""
    flagged = curve.hits + curve.false_alarms
    return np.asarray((curve.hits / flagged)[flagged >= min(FEWEST_FLAGGED, curve.hits[0])])


def for_precision(curve: Curve, goal: float) -> float | None:
    """Of those at which this share of the flagged rows is positive, the highest that finds the most."""
    meeting = np.flatnonzero(precisions(curve) >= goal)
    return _below(curve, int(np.flatnonzero(curve.hits == curve.hits[meeting[0]])[-1])) if len(meeting) else None


def for_cost(curve: Curve, cost: float) -> float:
    """The cheapest, if a miss costs so many false alarms. That may be one that flags nothing."""
    if curve.thresholds[-1] < 1:
        curve = Curve(np.append(curve.thresholds, 1), np.append(curve.hits, 0), np.append(curve.false_alarms, 0))
    return _below(curve, int(np.argmin(curve.false_alarms - cost * curve.hits)))
