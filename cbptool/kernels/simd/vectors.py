"""A vector of 16 floats for kernels, on plain LLVM vectors, so that it compiles on any CPU.

Arithmetic operators work on vectors, and a scalar operand stands for 16 copies of itself.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from cbptool.kernels.simd.layout import LANES

Vector = Any
Primitive = Callable[..., Any]

I32, I64 = ir.IntType(32), ir.IntType(64)
FLOATS = ir.VectorType(ir.FloatType(), LANES)
INTEGERS = ir.VectorType(I32, LANES)


class _VectorType(types.Type):  # type: ignore[misc]
    pass


vector = _VectorType("vector")
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, FLOATS))


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def spread(builder: Any, scalar: Any) -> Any:
    kind = ir.VectorType(scalar.type, LANES)
    first = builder.insert_element(ir.Constant(kind, None), scalar, I32(0))
    return builder.shuffle_vector(first, first, ir.Constant(INTEGERS, None))


def _as_vector(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    return value if kind == vector else spread(builder, context.cast(builder, value, kind, types.float32))


def _address(context: Any, builder: Any, kind: Any, array: Any, index_kind: Any, index: Any) -> Any:
    kinds = list(index_kind) if isinstance(index_kind, types.BaseTuple) else [index_kind]
    parts = cgutils.unpack_tuple(builder, index) if kinds != [index_kind] else [index]
    numbers = [context.cast(builder, p, k, types.intp) for p, k in zip(parts, kinds, strict=True)]
    numbers += [I64(0)] * (kind.ndim - len(numbers))
    view = context.make_array(kind)(context, builder, array)
    return cgutils.get_item_pointer(context, builder, kind, view, numbers)


def primitive(result: Any, *roles: str) -> Callable[[Primitive], Primitive]:
    """Make an intrinsic of a function that emits LLVM.

    Each role says what an argument arrives as: "vector", "integer", or "place", which takes an
    array and an index and gives a pointer.
    """

    def operands(context: Any, builder: Any, given: list[tuple[Any, Any]]) -> Any:
        for role in roles:
            kind, value = given.pop(0)
            if role == "place":
                yield _address(context, builder, kind, value, *given.pop(0))
            elif role == "integer":
                yield context.cast(builder, value, kind, types.int64)
            else:
                yield _as_vector(context, builder, kind, value)

    def declare(emit: Primitive) -> Primitive:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            given = zip(signature.args[0], cgutils.unpack_tuple(builder, values[0]), strict=True)
            value = emit(builder, *operands(context, builder, list(given)))
            return context.get_dummy_value() if result == types.none else value

        def resolve(_: Any, *kinds: Any) -> Any:
            return result(types.StarArgTuple.from_types(kinds)), generate

        made: Primitive = intrinsic(resolve)
        return made

    return declare


def _define(operations: tuple[Any, ...], emit: Primitive) -> None:
    """Lowered in place: an overload would be compiled as a function for each pair of types."""

    def typer(_: Any) -> Primitive:
        return lambda a, b: vector if vector in (a, b) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *map(partial(_as_vector, context, builder), signature.args, values))

    for operation in operations:
        type_callable(operation)(typer)
        for kinds in ((_VectorType, _VectorType), (_VectorType, types.Number), (types.Number, _VectorType)):
            lower_builtin(operation, *kinds)(lower)


_define((operator.add, operator.iadd), ir.IRBuilder.fadd)
_define((operator.sub, operator.isub), ir.IRBuilder.fsub)
_define((operator.mul, operator.imul), ir.IRBuilder.fmul)
_define((operator.truediv,), ir.IRBuilder.fdiv)
