"""The one matrix product behind distances, the forward pass and the gradients.

Vectors run across the columns of the result, and the left operand is read one number at a time.
So rows of data need no packing, may be picked by index, and give the same bits in any batch.
"""

from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, codegen, config, types
from numba.extending import intrinsic

from cbptool.arrays import Array
from cbptool.kernels.simd import pool
from cbptool.kernels.simd.jit import helper, inline, kernel
from cbptool.kernels.simd.layout import LANES, buffer, floats, padded, to_panels
from cbptool.kernels.simd.vectors import FLOATS, I32, I64, INTEGERS, Primitive, call, primitive, spread

CPU_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES

# A tile's sums must stay in registers: 24 of AVX-512's 32, 12 of AVX2's 16, 24 of NEON's 32.
TILE_ROWS, TILE_PANELS = (8, 3) if "+avx512f" in CPU_FEATURES else (6, 1)


def _add_product(builder: Any, a: Any, b: Any, sums: Any) -> Any:
    return call(builder, f"llvm.fmuladd.v{LANES}f32", FLOATS, a, b, sums)


def _add_two_products(builder: Any, a: Any, b: Any, sums: Any) -> Any:
    """Each lane holds two 16-bit integers. On x86 this is one or two instructions."""
    shorts, longs = (ir.VectorType(kind, 2 * LANES) for kind in (ir.IntType(16), I32))
    products = builder.mul(*(builder.sext(builder.bitcast(v, shorts), longs) for v in (a, b)))
    even, odd = (builder.shuffle_vector(products, products, INTEGERS(list(range(s, 2 * LANES, 2)))) for s in (0, 1))
    return builder.add(sums, builder.add(even, odd))


def _keep_rolled(builder: Any, loop_end: Any) -> None:
    """Unrolled, a tile's loop can want more registers than there are, and then runs at half its speed."""
    module = builder.module
    rolled = module.add_metadata([ir.MetaDataString(module, "llvm.loop.unroll.disable")])
    loop = module.add_metadata([ir.MetaDataString(module, module.get_unique_name("tile")), rolled])
    loop.operands = (loop, rolled)  # LLVM knows a loop's metadata by its referring to itself.
    loop_end.terminator.set_metadata("llvm.loop", loop)


def _at(builder: Any, kind: Any, base: Any, *terms: tuple[Any, Any]) -> Any:
    """A pointer to an address plus each (index, stride in bytes)."""
    pointer = builder.inttoptr(base, ir.IntType(8).as_pointer())
    for index, stride in terms:
        pointer = builder.gep(pointer, [builder.mul(index, stride)])
    return builder.bitcast(pointer, kind.as_pointer())


def _tile_rows(builder: Any, first: Any, rows: Any) -> list[Any]:
    """Rows past the end repeat the last one, so no operand needs spare rows."""
    last, wanted = builder.sub(rows, I64(1)), [builder.add(first, I64(r)) for r in range(TILE_ROWS)]
    return [builder.select(builder.icmp_signed("<", row, last), row, last) for row in wanted]


def _source_row(builder: Any, picks: Any, row: Any) -> Any:
    chosen = cgutils.alloca_once_value(builder, row)
    with builder.if_then(builder.icmp_signed("!=", picks, I64(0))):
        builder.store(builder.sext(builder.load(_at(builder, I32, picks, (row, I64(4)))), I64), chosen)
    return builder.load(chosen)


def _tile(panels: int, kind: Any, add: Primitive) -> Primitive:
    """TILE_ROWS rows by so many panels of the product. Operands are as `_describe` gives them."""

    def emit(builder: Any, *integers: Any) -> None:
        out, out_panel, out_row, a, a_row, a_step, picks, b, b_panel, b_step, first, rows, depth = integers
        builder.function.attributes.add("noinline")  # A caller's values would compete for the registers.
        at, targets = partial(_at, builder), _tile_rows(builder, first, rows)
        sources = [_source_row(builder, picks, row) for row in targets]
        sums = [[cgutils.alloca_once_value(builder, kind(None)) for _ in range(panels)] for _ in targets]
        with cgutils.for_range(builder, depth) as loop:
            right = [builder.load(at(kind, b, (I64(p), b_panel), (loop.index, b_step)), align=4) for p in range(panels)]
            for row, slots in zip(sources, sums, strict=True):
                left = builder.load(at(kind.element, a, (row, a_row), (loop.index, a_step)))
                for column, slot in zip(right, slots, strict=True):
                    builder.store(add(builder, spread(builder, left), column, builder.load(slot)), slot)
            loop_end = builder.block
        _keep_rolled(builder, loop_end)
        for row, slots in zip(targets, sums, strict=True):
            for p, slot in enumerate(slots):
                builder.store(builder.load(slot), at(kind, out, (I64(p), out_panel), (row, out_row)), align=4)

    return primitive(types.none, *["integer"] * 13)(emit)


Operand = tuple[int, int, int]


def _resolve_description(_: Any, kind: Any) -> Any:
    """An array as its address and two strides: between its panels, and between its rows."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        view = context.make_array(kind)(context, builder, values[0])
        strides = [I64(4 * LANES), *cgutils.unpack_tuple(builder, view.strides)]
        parts = [builder.ptrtoint(view.data, I64), *(strides[1:3] if kind.ndim == 3 else strides[:2])]
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(types.int64, 3)(kind), generate


_describe: Primitive = intrinsic(_resolve_description)


@inline
def matrix(array: Array, panel: int) -> Operand:
    """A result or a right operand, from this panel on: (panels, rows, LANES) or (rows, padded)."""
    address, between, step = _describe(array)
    return address + panel * between, between, step


@inline
def rows_of(array: Array, first: int) -> tuple[int, int, int, int]:
    """A left operand: the rows of a C matrix, from this one on."""
    address, _, step = _describe(array)
    return address + first * step, step, 4, 0


@inline
def columns_of(array: Array) -> tuple[int, int, int, int]:
    """A left operand: a C matrix, transposed."""
    address, _, step = _describe(array)
    return address, 4, step, 0


@inline
def picked(array: Array, picks: Array) -> tuple[int, int, int, int]:
    """A left operand: the rows with these int32 numbers."""
    address, _, step = _describe(array)
    return address, step, 4, _describe(picks)[0]


@inline
def panel_columns(panels: Array, places: Array, first: int) -> tuple[int, int, int, int]:
    """A left operand: the columns of (panels, rows, LANES), from row `first` on. `places` says where each starts."""
    return _describe(panels)[0] + first * 4 * LANES, 4, 4 * LANES, _describe(places)[0]


@inline
def below(operand: Operand, rows: int) -> Operand:
    """The same operand, so many rows further down."""
    return operand[0] + rows * operand[2], operand[1], operand[2]


def _multiplier(name: str, kind: Any, add: Primitive) -> Primitive:
    wide, double, single = (_tile(min(panels, TILE_PANELS), kind, add) for panels in (3, 2, 1))

    def multiply(out: Operand, a: tuple[int, int, int, int], b: Operand, rows: int, depth: int, panels: int) -> None:
        done = 0
        while done < panels:
            left = panels - done
            # Two tiles of two panels are quicker than one of three and one of one.
            width = min(2 if left == 4 else left, TILE_PANELS)
            operands = (out[0] + done * out[1], out[1], out[2], *a, b[0] + done * b[1], b[1], b[2])
            for first in range(0, rows, TILE_ROWS):
                arguments = (*operands, first, rows, depth)
                if width == TILE_PANELS:
                    wide(*arguments)
                elif width == 2:
                    double(*arguments)
                else:
                    single(*arguments)
            done += width

    multiply.__qualname__ = name  # Compiled code is linked by name.
    return helper(multiply)


multiply = _multiplier("multiply", FLOATS, _add_product)
"""(out, a, b, rows, depth, panels): out (rows, panels) = a (rows, depth) times b (depth, panels)."""

multiply_pairs = _multiplier("multiply_pairs", INTEGERS, _add_two_products)
"""The same on pairs of 16-bit integers, with 32-bit results; the depth counts pairs."""


def block_rows(width: int) -> int:
    """How many rows of a result this wide stay in the cache: a multiple of any tile."""
    return 24 * min(4, max(1, 4096 // width))


@kernel
def _product(a: Array, flip: bool, b: Array, out: Array) -> None:
    for first in range(0, len(out), 96):
        left = rows_of(a, first)
        if flip:
            address, between, step, picks = columns_of(a)
            left = (address + first * between, between, step, picks)
        rows = min(96, len(out) - first)
        multiply(below(matrix(out, 0), first), left, matrix(b, 0), rows, b.shape[1], len(b))


def product(a: Array, panels: Array, width: int) -> Array:
    """a (rows, depth) times a matrix of `width` columns, given as panels."""
    a = floats(a)
    out = np.empty((len(a), padded(width)), np.float32)
    pool.over_rows(lambda s: _product(a[s], False, panels, out[s]), len(a), panels.size)
    return out[:, :width]


def gram(a: Array) -> Array:
    """aᵀa, on the calling thread. Sums are float32, so keep `a` to a few thousand rows."""
    a = floats(a)
    out = buffer(a.shape[1], padded(a.shape[1]))
    _product(a, True, to_panels(a.T), out)
    return out[:, : a.shape[1]]
