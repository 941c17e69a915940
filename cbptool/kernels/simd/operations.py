"""What kernels can do with a vector, besides arithmetic.

An index may leave out trailing axes, which then are 0. Nothing is bounds-checked.
"""

from typing import Any

from llvmlite import ir
from numba.core import types

from cbptool.kernels.simd.layout import LANES
from cbptool.kernels.simd.vectors import FLOATS, I32, I64, INTEGERS, Primitive, call, primitive, spread, vector

TAGS = 1024
_LANE_NUMBERS = ir.Constant(INTEGERS, list(range(LANES)))


def _integers(value: int) -> Any:
    return INTEGERS([value] * LANES)


def _vector_at(builder: Any, place: Any) -> Any:
    return builder.bitcast(place, FLOATS.as_pointer())


def _first_lanes(builder: Any, number: Any) -> Any:
    return builder.icmp_signed("<", _LANE_NUMBERS, spread(builder, builder.trunc(number, I32)))


@primitive(vector, "place")
def load(builder: Any, place: Any) -> Any:
    return builder.load(_vector_at(builder, place), align=4)


@primitive(types.none, "place", "vector")
def store(builder: Any, place: Any, value: Any) -> None:
    builder.store(value, _vector_at(builder, place), align=4)


def _load_first(builder: Any, place: Any, number: Any) -> Any:
    """The first `number` lanes, and zeros; the memory past them is not touched."""
    arguments = (_vector_at(builder, place), I32(4), _first_lanes(builder, number), FLOATS(None))
    return call(builder, f"llvm.masked.load.v{LANES}f32.p0", FLOATS, *arguments)


load_first = primitive(vector, "place", "integer")(_load_first)


@primitive(types.none, "place", "vector", "integer")
def store_first(builder: Any, place: Any, value: Any, number: Any) -> None:
    arguments = (value, _vector_at(builder, place), I32(4), _first_lanes(builder, number))
    call(builder, f"llvm.masked.store.v{LANES}f32.p0", ir.VoidType(), *arguments)


def _rounded(builder: Any, value: Any) -> Any:
    """Integers whose low 16 bits are those of the nearest whole number."""
    return builder.bitcast(builder.fadd(value, FLOATS([1.5 * 2**23] * LANES)), INTEGERS)


@primitive(types.none, "place", "vector")
def store_shorts(builder: Any, place: Any, value: Any) -> None:
    """Rounded to 16-bit integers, which the values must fit."""
    shorts = ir.VectorType(ir.IntType(16), LANES)
    builder.store(builder.trunc(_rounded(builder, value), shorts), builder.bitcast(place, shorts.as_pointer()), align=2)


@primitive(vector, "vector", "vector")
def pair(builder: Any, low: Any, high: Any) -> Any:
    """Lanes that each hold two values, rounded to 16-bit integers."""
    halves = (
        builder.and_(_rounded(builder, low), _integers(0xFFFF)),
        builder.shl(_rounded(builder, high), _integers(16)),
    )
    return builder.bitcast(builder.or_(*halves), FLOATS)


@primitive(vector, "vector", "integer")
def tagged(builder: Any, value: Any, tag: Any) -> Any:
    """With a number below TAGS in place of the last bits."""
    bits = builder.and_(builder.bitcast(value, INTEGERS), _integers(-TAGS))
    return builder.bitcast(builder.or_(bits, spread(builder, builder.trunc(tag, I32))), FLOATS)


@primitive(types.int64, "vector")
def tag_of(builder: Any, value: Any) -> Any:
    bits = builder.extract_element(builder.bitcast(value, INTEGERS), I32(0))
    return builder.zext(builder.and_(bits, I32(TAGS - 1)), I64)


@primitive(types.none, "place", "integer", "integer", "integer", "place")
def transpose(builder: Any, source: Any, stride: Any, height: Any, width: Any, target: Any) -> None:
    """Up to 16 rows, `stride` floats apart, by up to 16 columns, into 16 adjacent vectors.

    Rows past the last repeat it, and columns past the last are zeros. Four perfect shuffles do the work.
    """
    last, half = builder.sub(height, I64(1)), LANES // 2
    numbers = [builder.select(builder.icmp_signed("<", row, last), row, last) for row in map(I64, range(LANES))]
    rows = [_load_first(builder, builder.gep(source, [builder.mul(stride, row)]), width) for row in numbers]
    masks = [INTEGERS([start + lane // 2 + lane % 2 * LANES for lane in range(LANES)]) for start in (0, half)]
    for _ in range(4):
        rows = [builder.shuffle_vector(rows[i], rows[i + half], mask) for i in range(half) for mask in masks]
    for place, row in enumerate(rows):
        builder.store(row, builder.gep(_vector_at(builder, target), [I64(place)]), align=4)


@primitive(vector, "vector")
def from_integers(builder: Any, bits: Any) -> Any:
    """The values of lanes that hold 32-bit integers."""
    return builder.sitofp(builder.bitcast(bits, INTEGERS), FLOATS)


@primitive(types.none, "place")
def prefetch(builder: Any, place: Any) -> None:
    """Ask for a cache line early. The address need not be valid."""
    pointer = builder.bitcast(place, ir.IntType(8).as_pointer())
    call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, I32(0), I32(2), I32(1))


@primitive(vector, "integer")
def lane_numbers(builder: Any, first: Any) -> Any:
    """first, first + 1, and so on."""
    return builder.sitofp(builder.add(_LANE_NUMBERS, spread(builder, builder.trunc(first, I32))), FLOATS)


@primitive(vector, "vector")
def splat(_: Any, value: Any) -> Any:
    return value


@primitive(vector, "vector", "vector", "vector")
def fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return call(builder, f"llvm.fmuladd.v{LANES}f32", FLOATS, a, b, c)


@primitive(vector, "vector")
def sqrt(builder: Any, a: Any) -> Any:
    return call(builder, f"llvm.sqrt.v{LANES}f32", FLOATS, a)


def _pick(comparison: str) -> Primitive:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


def _pick_by_bits(comparison: str) -> Primitive:
    """Positive floats are in the order of their bits, and integers are compared twice as fast."""

    def emit(builder: Any, a: Any, b: Any) -> Any:
        a, b = builder.bitcast(a, INTEGERS), builder.bitcast(b, INTEGERS)
        return builder.bitcast(builder.select(builder.icmp_signed(comparison, a, b), a, b), FLOATS)

    return emit


@primitive(vector, "vector", "vector", "vector", "vector")
def if_less(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


@primitive(types.int64, "vector", "vector")
def lanes_below(builder: Any, a: Any, b: Any) -> Any:
    """A bit for each lane in which a < b."""
    return builder.zext(builder.bitcast(builder.fcmp_ordered("<", a, b), ir.IntType(LANES)), I64)


@primitive(types.int64, "integer")
def lowest_bit(builder: Any, bits: Any) -> Any:
    return builder.cttz(bits, ir.IntType(1)(0))


def _fold(combine: Primitive) -> Primitive:
    """Combine the lanes pairwise, in an order that no CPU changes."""

    def emit(builder: Any, value: Any) -> Any:
        while (half := value.type.count // 2) >= 1:
            masks = [ir.VectorType(I32, half)(list(range(s, s + half))) for s in (0, half)]
            value = combine(builder, *(builder.shuffle_vector(value, value, m) for m in masks))
        return builder.extract_element(value, I32(0))

    return primitive(types.float32, "vector")(emit)


minimum = primitive(vector, "vector", "vector")(_pick("<"))
maximum = primitive(vector, "vector", "vector")(_pick(">"))
minimum_positive = primitive(vector, "vector", "vector")(_pick_by_bits("<"))
maximum_positive = primitive(vector, "vector", "vector")(_pick_by_bits(">"))
reduce_sum = _fold(ir.IRBuilder.fadd)
reduce_min = _fold(_pick("<"))
reduce_max = _fold(_pick(">"))


@primitive(vector, "vector", "integer")
def shift_up(builder: Any, value: Any, places: Any) -> Any:
    """The float whose bits are those of `value`, shifted left."""
    bits = builder.bitcast(value, INTEGERS)
    return builder.bitcast(builder.shl(bits, spread(builder, builder.trunc(places, I32))), FLOATS)


@primitive(vector, "vector")
def exponent(builder: Any, value: Any) -> Any:
    """floor(log2(value)), for positive values."""
    biased = builder.lshr(builder.bitcast(value, INTEGERS), _integers(23))
    return builder.sitofp(builder.sub(biased, _integers(127)), FLOATS)


@primitive(vector, "integer")
def uniform(builder: Any, counter: Any) -> Any:
    """Numbers in [-1, 1), hashed from a counter: the same whichever thread asks."""
    bits = spread(builder, builder.trunc(builder.mul(counter, I64(LANES)), I32))
    bits = builder.add(bits, _LANE_NUMBERS)
    for factor in (0x2C1B3C6D, 0x297A2D39, 0x7FEB352D):
        bits = builder.mul(builder.xor(bits, builder.lshr(bits, _integers(15))), _integers(factor))
    return builder.fmul(builder.sitofp(bits, FLOATS), FLOATS([2.0**-31] * LANES))
