"""Shapley values of rules and prototypes, each of which is a product of one factor for each column."""

from typing import NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.mixed.lanes import BLOCK, in_set, ramp
from cbptool.kernels.simd import pool
from cbptool.kernels.simd.jit import helper, inline, kernel
from cbptool.kernels.simd.layout import LANES, buffer, buffers, floats, pad
from cbptool.kernels.simd.maths import exp
from cbptool.kernels.simd.operations import fma, load, load_first, maximum, reduce_sum, splat, store
from cbptool.kernels.simd.vectors import Vector

FACTORS = 4
"""A rule's columns. One with fewer is filled up with factors of 1, which change no Shapley value."""

_TINY = 1e-20  # Products stay above it, and so clear of denormals.


class Rules(NamedTuple):
    conditions: Array  # (rules, depth, 3) int32: the factor or -1, the row of the cells, and the mask
    edges: Array  # (rules, depth, 2): where a ramp is 0, and its slope
    columns: Array  # (rules, FACTORS) int32: each factor's column; a filler has the one past the last


class Prototypes(NamedTuple):
    """The last axis of each runs over the prototypes."""

    centres: Array  # (columns, prototypes)
    weights: Array  # (columns, prototypes)
    costs: Array  # (groups, prototypes)
    means: Array  # (parts, columns, prototypes): each factor's mean in each part of the background
    heights: Array  # (parts, prototypes): the vote at the centre, times the part's share


def _cells(places: Array, groups: Array) -> Array:
    """(2 * columns, BLOCK): each column's places, and then its groups."""
    cells = buffer(2 * places.shape[1], BLOCK)
    cells[0::2, : len(places)], cells[1::2, : len(places)] = places.T, groups.T
    return cells


@helper
def _factors(cells: Array, count: int, conditions: Array, edges: Array, rule: int, factors: Array) -> None:
    for factor in range(FACTORS):
        for row in range(0, count, LANES):
            store(factors, (factor, row), 1.0)
    for depth in range(conditions.shape[1]):
        factor, feature, mask = conditions[rule, depth, 0], conditions[rule, depth, 1], conditions[rule, depth, 2]
        zero, slope = edges[rule, depth, 0], edges[rule, depth, 1]
        for row in range(0, count if factor >= 0 else 0, LANES):
            value = load(cells, (feature, row))
            met = in_set(value, mask) if mask else ramp(value, zero, slope)
            store(factors, (factor, row), load(factors, (factor, row)) * met)


@kernel
def _moments(cells: Array, count: int, conditions: Array, edges: Array, factors: Array, out: Array) -> None:
    for rule in range(len(out)):
        _factors(cells, count, conditions, edges, rule, factors)
        for subset in range(1, 1 << FACTORS):
            sums = splat(0.0)
            for row in range(0, count, LANES):
                product = splat(1.0)
                for factor in range(FACTORS):
                    if subset >> factor & 1:
                        product *= load_first(factors, (factor, row), count - row)
                sums += product
            out[rule, subset] += reduce_sum(sums)


def moments(places: Array, groups: Array, rules: Rules) -> Array:
    """(rules, 16): the mean over these rows of the product of each subset of a rule's factors, by the subset's bits."""
    sums, factors = np.zeros((len(rules.columns), 1 << FACTORS)), buffer(FACTORS, BLOCK)
    for first in range(0, len(places), BLOCK):
        own = places[first : first + BLOCK], groups[first : first + BLOCK]
        _moments(_cells(*own), len(own[0]), rules.conditions, rules.edges, factors, sums)
    sums[:, 0] = len(places)
    return sums / len(places)


@inline
def _trilinear(terms: Array, rule: int, at: int, a: Vector, b: Vector, c: Vector) -> Vector:
    """The sum over the subsets of a, b and c of their product, times its term from `at` on."""
    low = fma(fma(a, terms[rule, at + 3], terms[rule, at + 2]), b, fma(a, terms[rule, at + 1], terms[rule, at]))
    high = fma(fma(a, terms[rule, at + 7], terms[rule, at + 6]), b, fma(a, terms[rule, at + 5], terms[rule, at + 4]))
    return fma(high, c, low)


@kernel
def _rule_effects(
    cells: Array, count: int, tables: tuple[Array, ...], terms: Array, factors: Array, out: Array
) -> None:
    rules = Rules(*tables)
    for rule in range(len(terms)):
        _factors(cells, count, rules.conditions, rules.edges, rule, factors)
        for own in range(FACTORS):
            column = rules.columns[rule, own]
            for row in range(0, count if column < len(out) else 0, LANES):
                a, b = load(factors, ((own + 1) & 3, row)), load(factors, ((own + 2) & 3, row))
                c = load(factors, ((own + 3) & 3, row))
                known, unknown = (
                    _trilinear(terms, rule, 16 * own, a, b, c),
                    _trilinear(terms, rule, 16 * own + 8, a, b, c),
                )
                store(out, (column, row), load(out, (column, row)) + fma(load(factors, (own, row)), known, unknown))


def rule_terms(means: Array) -> Array:
    """(rules, 64) from `moments`: for each factor and each subset of the other three, what Shapley's formula weighs.

    The subset is known, and the background supplies the rest: first without the factor, and then with it.
    """
    own, subset = np.arange(FACTORS)[:, None], np.arange(8)
    known = subset << own + 1
    rest = 15 & ~(known | known >> FACTORS)
    weights = np.array([3, 1, 1, 1, 1, 1, 1, 3]) / 12
    return np.concatenate([means[:, rest & ~(1 << own)] * weights, means[:, rest] * -weights], 2).reshape(-1, 64)


def rule_effects(places: Array, groups: Array, rules: Rules, terms: Array) -> Array:
    """(rows, columns). `terms` are `rule_terms`, times each rule's effect."""
    out, terms = np.empty(places.shape), floats(terms)

    def run(rows: slice) -> None:
        for first in range(rows.start, rows.stop, BLOCK):
            own = slice(first, min(first + BLOCK, rows.stop))
            factors, sums = buffers((FACTORS, BLOCK), (places.shape[1], BLOCK))
            _rule_effects(_cells(places[own], groups[own]), own.stop - first, tuple(rules), terms, factors, sums)
            out[own] = sums.T[: own.stop - first]

    pool.over_rows(run, len(places), 2 * terms.size)
    return out


@inline
def _add_node(units: Prototypes, part: int, at: int, t: float, weight: float, space: tuple[Array, ...]) -> None:
    """One node of the quadrature: each factor's change, times all the others a share `t` of their way."""
    factors, before, sums = space
    product = splat(1.0)
    for column in range(len(factors)):
        mean = load(units.means, (part, column, at))
        store(before, column, product)
        product = maximum(product * fma(load(factors, column) - mean, t, mean), _TINY)
    product, height = splat(1.0), load(units.heights, (part, at)) * weight
    for column in range(len(factors) - 1, -1, -1):
        mean = load(units.means, (part, column, at))
        change, others = load(factors, column) - mean, maximum(load(before, column) * (product + 1e-15), _TINY)
        store(sums, column, fma(others, change * height, load(sums, column)))
        product = maximum(product * fma(change, t, mean), _TINY)


@kernel
def _prototype_effects(
    places: Array, groups: Array, tables: tuple[Array, ...], nodes: Array, space: tuple[Array, ...], out: Array
) -> None:
    units, (factors, _, sums) = Prototypes(*tables), space
    for row in range(len(out)):
        for at in range(0, units.centres.shape[1], LANES):
            for column in range(len(factors)):
                gap = load(units.centres, (column, at)) - places[row, column]
                cost = fma(gap * gap, load(units.weights, (column, at)), load(units.costs, (groups[row, column], at)))
                store(factors, column, exp(0.0 - cost))
            for part in range(len(units.means)):
                for node in range(len(nodes)):
                    _add_node(units, part, at, nodes[node, 0], nodes[node, 1], space)
        for column in range(len(factors)):
            out[row, column] = reduce_sum(load(sums, column))
            store(sums, column, 0.0)


def prototype_effects(places: Array, groups: Array, units: Prototypes, nodes: int) -> Array:
    """(rows, columns). `groups` are rows of the costs.

    Within a part of the background the columns count as independent. A factor's Shapley value is then its change
    times the integral over t of the other factors, each a share t of the way from its mean: Gauss-Legendre does that.
    """
    points, weights = np.polynomial.legendre.leggauss(nodes)
    rule, tables = floats(np.column_stack([points + 1, weights]) / 2), tuple(pad(array) for array in units)
    places, groups, out = floats(places), np.ascontiguousarray(groups, np.int32), np.empty(places.shape)

    def run(rows: slice) -> None:
        space = tuple(buffers(*[(places.shape[1], LANES)] * 3))
        _prototype_effects(places[rows], groups[rows], tables, rule, space, out[rows])

    pool.over_rows(run, len(places), 8 * nodes * units.means.size)
    return out
