"""Short curves: a few points joined by straight lines, or a value for a few levels."""

from typing import NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.mixed.small.binning import BINS, GAP, Binned, Column
from cbptool.mixed.small.objective import RIDGE

_CURVE_LENGTH, _POINT_LENGTH = 130, 10  # Characters, of a curve and of what a point takes beside its name.


class Curve(NamedTuple):
    """It is 0 up to its first knot, or for the levels that it does not name. With many classes, they all share it."""

    column: int
    bins: tuple[int, ...]  # Those that it names, in order.
    heights: tuple[float, ...]

    @property
    def items(self) -> int:
        return len(self.bins)

    def at(self, column: Column, values: Array, bins: Array) -> Array:
        table = np.zeros(BINS)
        table[list(self.bins)] = self.heights
        knots = [own for own in self.bins if own != GAP]
        if not column.is_number or not knots:
            return table.take(bins)
        return np.where(bins == GAP, table[GAP], np.interp(values, column.knots[knots], table[knots]))

    def activations(self, table: Binned) -> Array:
        column = table.columns[self.column]
        return self.at(column, column.values, column.bins)


def _bases(column: Column, bins: list[int], means: Array) -> Array:
    """(BINS, bins): the curves that are 1 at one of these bins, and 0 at the others."""
    heights = np.eye(len(bins))
    return np.transpose([Curve(0, tuple(bins), tuple(own)).at(column, means, np.arange(BINS)) for own in heights])


def _candidates(column: Column, means: Array) -> Array:
    """(BINS, BINS): what naming each bin adds. A knot adds a bend; its line runs on to the last knot."""
    candidates = np.eye(BINS)
    if column.is_number:
        knots = column.knots
        spans = np.maximum(knots[-1] - knots, 1e-300)
        candidates[:GAP, : len(knots)] = np.clip(means[:GAP, None] - knots, 0, spans) / spans
    return candidates


def _chosen_bins(column: Column, candidates: Array, steps: Array, masses: Array, price: float) -> list[int]:
    """Forward selection by least squares, and then each choice once more in the light of the others."""
    rooted, lengths = np.sqrt(masses)[:, None], column.lengths() + _POINT_LENGTH
    room = _CURVE_LENGTH - column.words.name - (lengths[len(column.knots) - 1] if column.is_number else 8)
    candidates, steps = candidates * rooted, steps * rooted

    def with_best(chosen: list[int]) -> list[int]:
        basis = np.linalg.qr(np.column_stack([rooted, candidates[:, chosen]]))[0]
        rest = candidates - basis @ (basis.T @ candidates)
        gains = np.square(rest.T @ steps).sum(1) / (np.square(rest).sum(0) + 0.01) / 2
        gains[lengths > (room - lengths[chosen].sum() if chosen else 1e9)] = 0
        return [*chosen, int(gains.argmax())] if gains.max() > price else chosen

    chosen: list[int] = []
    while len(more := with_best(chosen)) > len(chosen):
        chosen = more
    for old in list(chosen) * column.is_number:
        chosen = with_best([own for own in chosen if own != old])
    return chosen


def curve_for(table: Binned, place: int, sums: Array, price: float) -> tuple[Curve, Array] | None:
    """The best curve of a column and its effects, given each bin's sums of gradients and curvatures."""
    column, gradient, curvature = table.columns[place], sums[:, ::2], sums[:, 1::2]
    masses, scales = curvature.sum(1) + 1e-9, np.sqrt(curvature.sum(0) / curvature.sum() + 1e-9)
    steps = -gradient / (curvature + RIDGE / 10 + 0.05 * masses[:, None] * scales**2)
    means = np.bincount(column.bins, column.values, BINS) / np.maximum(np.bincount(column.bins, None, BINS), 1)
    # All scores share one shape: that of their main direction.
    centred = (steps - masses @ steps / masses.sum()) * scales
    direction = np.linalg.svd(centred * np.sqrt(masses)[:, None], full_matrices=False)[2][0]
    bins = sorted(_chosen_bins(column, _candidates(column, means), centred @ direction[:, None], masses, price))
    knots = [own for own in bins if own != GAP] if column.is_number else []
    bins = sorted({*bins, len(column.knots) - 1}) if knots else bins
    free = slice(bool(knots), None)
    if not bins:
        return None
    design = np.column_stack([np.ones(BINS), _bases(column, bins, means)[:, free]])
    normal = (design.T * masses) @ design + RIDGE / 10 * np.eye(design.shape[1])
    heights = np.zeros(len(bins))
    heights[free] = np.linalg.solve(normal, (design.T * masses) @ (centred @ direction))[1:]
    peak = heights[np.abs(heights).argmax()]
    return (Curve(place, tuple(bins), tuple(heights / peak)), peak * direction / scales) if peak else None
