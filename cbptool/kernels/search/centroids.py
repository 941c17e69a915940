"""Kernels on the clusters of a codebook: their sums, their best splits, and moves of rows between them."""

import numpy as np

from cbptool.arrays import Array, by_group
from cbptool.kernels.simd import pool
from cbptool.kernels.simd.jit import inline, kernel
from cbptool.kernels.simd.layout import LANES, floats
from cbptool.kernels.simd.maths import distance, draw, fetch_row
from cbptool.kernels.simd.operations import fma, load_first, reduce_sum, splat


@kernel
def _accumulate(x: Array, rows: Array, clusters: Array, weights: Array, span: tuple[int, int], sums: Array) -> None:
    columns = x.shape[1]
    for i in range(len(rows)):
        if span[0] <= clusters[i] < span[1]:
            row, cluster, weight = rows[i], clusters[i], weights[i]
            for column in range(columns):
                sums[cluster, column] += weight * x[row, column]
            sums[cluster, columns] += weight


def accumulate(x: Array, rows: Array, clusters: Array, weights: Array, sums: Array) -> None:
    """Add weights[i] * x[rows[i]] to sums[clusters[i]], whose last column takes the weight itself.

    Threads divide the clusters, not the rows, so each sum is added up in the order of the rows.
    """
    arguments = (floats(x), np.array(rows, np.int32), np.array(clusters, np.int32), np.array(weights, float))
    tasks = max(1, min(pool.threads(), len(sums), 12 * len(rows) * x.shape[1] // pool.TASK_COST))
    edges = [len(sums) * task // tasks for task in range(tasks + 1)]
    pool.each(lambda task: _accumulate(*arguments, (edges[task], edges[task + 1]), sums), range(tasks))


def cluster_sums(x: Array, clusters: Array, weights: Array, units: int) -> Array:
    """(units, columns + 1): the weighted sum of each cluster's rows, and their weight."""
    sums = np.zeros((units, x.shape[1] + 1))
    accumulate(x, np.arange(len(x), dtype=np.int32), clusters, weights, sums)
    return sums


def means(sums: Array, fallback: Array) -> Array:
    """The centres that `sums` give; an empty cluster keeps its place in `fallback`."""
    masses = sums[:, -1:]
    empty = masses[:, 0] <= 1e-12 * masses.max()
    centres = np.empty(fallback.shape, np.float32)
    np.divide(sums[:, :-1], np.where(empty[:, None], 1, masses), out=centres, casting="same_kind")
    centres[empty] = fallback[empty]
    return centres


@inline
def _copy(target: Array, unit: int, source: Array, row: int) -> None:
    for column in range(source.shape[1]):
        target[unit, column] = source[row, column]


@inline
def _side(x: Array, row: int, centres: Array, cluster: int, halves: Array, first: int) -> int:
    """1 if the row lies on the second half's side of the cluster's centre."""
    sums = splat(0.0)
    for column in range(0, x.shape[1], LANES):
        rest = x.shape[1] - column
        axis = load_first(halves, (first + 1, column), rest) - load_first(halves, (first, column), rest)
        sums = fma(load_first(x, (row, column), rest) - load_first(centres, (cluster, column), rest), axis, sums)
    return int(reduce_sum(sums) > 0)


@kernel
def _bisect(x: Array, weights: Array, order: Array, starts: Array, centres: Array, out: tuple[Array, ...]) -> None:
    halves, gains, drafts = out
    for cluster in range(len(centres)):
        first, farthest = 2 * cluster, 0.0
        _copy(halves, first, centres, cluster)
        _copy(halves, first + 1, centres, cluster)
        for i in range(starts[cluster], starts[cluster + 1]):
            fetch_row(x, order[min(i + 4, len(order) - 1)])
            squared = distance(x, order[i], centres, cluster)
            if squared > farthest:
                farthest = squared
                _copy(halves, first + 1, x, order[i])
        # Two rounds of power iteration find the main axis; two of 2-means then place the cut.
        for turn in range(4 if farthest > 0 else 0):
            near = far = 0.0
            _copy(drafts, 0, halves, first)
            _copy(drafts, 1, halves, first + 1)
            for i in range(starts[cluster], starts[cluster + 1]):
                row = order[i]
                if turn < 2:
                    side = _side(x, row, centres, cluster, halves, first)
                else:
                    side = int(distance(x, row, halves, first + 1) < distance(x, row, halves, first))
                near, far = near + (1 - side) * weights[row], far + side * weights[row]
                draw(drafts, side, x, row, weights[row] / (far if side else near))
            _copy(halves, first, drafts, 0)
            _copy(halves, first + 1, drafts, 1)
            gains[cluster] = near * far / (near + far) * distance(halves, first, halves, first + 1)


def bisect(x: Array, weights: Array, clusters: Array, centres: Array) -> tuple[Array, Array]:
    """Each cluster cut in two along its main axis: the centres (units, 2, columns), and the error saved."""
    x, centres, units = floats(x), floats(centres), len(centres)
    order, starts = by_group(clusters, units)
    halves, gains = np.empty((2 * units, x.shape[1]), np.float32), np.zeros(units)

    def cut(s: slice) -> None:
        out = (halves[2 * s.start : 2 * s.stop], gains[s], np.empty((2, x.shape[1]), np.float32))
        _bisect(x, weights, order, starts[s.start : s.stop + 1], centres[s], out)

    pool.over_rows(cut, units, 60 * (x.shape[1] + 100) * len(x) // units)
    return halves.reshape(units, 2, -1), gains


@kernel
def exchange(
    x: Array, weights: Array, rows: Array, choices: Array, clusters: Array, centres: Array, masses: Array
) -> int:
    """Hartigan's rule: move a row to one of its `choices` if that lowers the error once both centres follow.

    It goes on where Lloyd's rule stops, above all in small clusters. Returns the number of moves.
    """
    moves = 0
    for i in range(len(rows)):
        fetch_row(x, rows[min(i + 4, len(rows) - 1)])
        row = rows[i]
        own, weight = clusters[row], weights[row]
        if masses[own] - weight <= 1e-9 * masses[own]:
            continue
        best, least = own, 0.99999 * distance(x, row, centres, own) * masses[own] / (masses[own] - weight)
        for choice in range(choices.shape[1]):
            other = choices[row, choice]
            if other != own:
                cost = distance(x, row, centres, other) * masses[other] / (masses[other] + weight)
                if cost < least:
                    best, least = other, cost
        if best != own:
            masses[own], masses[best] = masses[own] - weight, masses[best] + weight
            draw(centres, own, x, row, -weight / masses[own])
            draw(centres, best, x, row, weight / masses[best])
            clusters[row] = best
            moves += 1
    return moves
