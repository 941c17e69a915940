"""Vector operations for histograms and for a rule's conditions."""

from typing import Any

from llvmlite import ir
from numba.core import types

from cbptool.arrays import Array
from cbptool.kernels.simd.jit import inline
from cbptool.kernels.simd.layout import LANES
from cbptool.kernels.simd.operations import load, maximum_positive, minimum_positive, store
from cbptool.kernels.simd.vectors import FLOATS, I32, INTEGERS, Primitive, Vector, primitive, spread, vector

GROUPS = 32
"""The most groups of levels in a column: a set of them is the bits of one integer."""

BLOCK = 8 * LANES
"""Rows that pass through the rules together."""

_PAIR = ir.VectorType(ir.FloatType(), 2)


@primitive(types.none, "place", "vector")
def add_pair(builder: Any, place: Any, value: Any) -> None:
    """Add the first two lanes to two adjacent floats: a gradient and a Hessian, in one instruction."""
    pointer = builder.bitcast(place, _PAIR.as_pointer())
    pair = builder.shuffle_vector(value, value, ir.VectorType(I32, 2)([0, 1]))
    builder.store(builder.fadd(builder.load(pointer, align=4), pair), pointer, align=4)


def _every_other(first: int) -> Primitive:
    return lambda builder, a, b: builder.shuffle_vector(a, b, INTEGERS(list(range(first, 2 * LANES, 2))))


def _zipped(builder: Any, a: Any, b: Any) -> Any:
    return builder.shuffle_vector(a, b, INTEGERS([lane // 2 + lane % 2 * LANES for lane in range(LANES)]))


def _in_set(builder: Any, groups: Any, mask: Any) -> Any:
    bits = builder.lshr(spread(builder, builder.trunc(mask, I32)), builder.fptosi(groups, INTEGERS))
    return builder.sitofp(builder.and_(bits, INTEGERS([1] * LANES)), FLOATS)


evens = primitive(vector, "vector", "vector")(_every_other(0))
odds = primitive(vector, "vector", "vector")(_every_other(1))
zipped = primitive(vector, "vector", "vector")(_zipped)
"""The first halves of two vectors, lane by lane in turn."""

in_set = primitive(vector, "vector", "integer")(_in_set)
"""1 in each lane whose group has its bit in the mask, else 0."""


@inline
def ramp(places: Vector, zero: Any, slope: Any) -> Vector:
    """Negative floats are negative as integers too, so the quick comparisons serve."""
    return minimum_positive(maximum_positive((places - zero) * slope, 0.0), 1.0)


@inline
def divide(
    features: Array, at: tuple[int, int], condition: tuple[Any, ...], members: Array, node: int, split: int, rows: int
) -> None:
    """Share a node's rows between node 2 * split + 1, where the condition fails, and the next, where it holds.

    `at` is the feature and its first row. The condition is a mask or, if that is 0, a ramp's zero and slope.
    """
    (feature, first), (mask, zero, slope) = at, condition
    for row in range(0, rows, LANES):
        value, parent = load(features, (feature, first + row)), load(members, (node, row))
        held = parent * (in_set(value, mask) if mask else ramp(value, zero, slope))
        store(members, (2 * split + 1, row), parent - held)
        store(members, (2 * split + 2, row), held)
