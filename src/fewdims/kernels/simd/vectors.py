"""Short vectors as Numba values, in generic LLVM that lowers to AVX-512, AVX2 or NEON.

Positions count elements from the start of an array's buffer, and nothing checks them.
Float vectors take ``+ - * /``, with a scalar allowed on either side.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from fewdims.kernels.compiler import REGISTER_BYTES

_I32 = ir.IntType(32)
# Untyped, since kernels call an intrinsic without the first argument of its definition.
intrinsic: Any = extending.intrinsic
FUSED = ("contract",)


class Vector(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype}, {count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


def register_lanes(dtype: Any) -> int:
    return REGISTER_BYTES * 8 // dtype.bitwidth


def shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_I32, len(order))(order))


def broadcast(builder: Any, scalar: Any, count: int) -> Any:
    single = builder.insert_element(ir.VectorType(scalar.type, 1)(None), scalar, _I32(0))
    return shuffle(builder, single, [0] * count)


def address(context: Any, builder: Any, array_type: Any, array: Any, position: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [position])


def as_vector_address(builder: Any, pointer: Any, count: int) -> Any:
    return builder.bitcast(pointer, ir.VectorType(pointer.type.pointee, count).as_pointer())


def emit_prefetch(builder: Any, pointer: Any, cache_level: int) -> None:
    pointer = builder.bitcast(pointer, ir.IntType(8).as_pointer())
    kind = ir.FunctionType(ir.VoidType(), [pointer.type, _I32, _I32, _I32])
    function = builder.module.declare_intrinsic("llvm.prefetch", [pointer.type], kind)
    builder.call(function, [pointer, _I32(0), _I32(4 - cache_level), _I32(1)])  # To read, as data.


def _vector_of(array: Any, count: Any) -> Vector:
    return Vector(array.dtype, getattr(count, "literal_value", None) or register_lanes(array.dtype))


def _widen(context: Any, builder: Any, value: Any, given: Any, vector: Vector) -> Any:
    if isinstance(given, Vector):
        return value
    return broadcast(builder, context.cast(builder, value, given, vector.dtype), vector.count)


@intrinsic
def lanes(typing: Any, array: Any) -> Any:
    """How many elements of ``array`` fill a register."""
    return types.intp(array), lambda context, *_: context.get_constant(
        types.intp, register_lanes(array.dtype)
    )


@intrinsic(prefer_literal=True)
def load(typing: Any, array: Any, position: Any, count: Any = None) -> Any:
    """A register of elements from ``position`` on, or a constant ``count`` of them."""
    vector = _vector_of(array, count)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = address(context, builder, array, args[0], args[1])
        return builder.load(as_vector_address(builder, pointer, vector.count), align=1)

    return vector(array, types.intp, count or types.none), emit


@intrinsic
def store(typing: Any, array: Any, position: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = address(context, builder, array, args[0], args[1])
        builder.store(args[2], as_vector_address(builder, pointer, vector.count), align=1)

    return (types.void(array, types.intp, vector), emit) if vector.dtype == array.dtype else None


@intrinsic(prefer_literal=True)
def splat(typing: Any, array: Any, scalar: Any, count: Any = None) -> Any:
    """``scalar`` in every lane of the vector that ``load`` would give for ``array``."""
    vector = _vector_of(array, count)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _widen(context, builder, args[1], vector.dtype, vector)

    return vector(array, vector.dtype, count or types.none), emit


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value, count = args[0], vector.count
        while count > 1:
            count //= 2
            halves = (shuffle(builder, value, list(range(start, start + count))) for start in (0, count))
            value = builder.fadd(*halves)
        return builder.extract_element(value, _I32(0))

    return vector.dtype(vector), emit


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """``a * b + c`` in one instruction. ``a`` or ``b`` may be a scalar."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        x, y = _widen(context, builder, args[0], a, c), _widen(context, builder, args[1], b, c)
        return builder.fadd(builder.fmul(x, y, flags=FUSED), args[2], flags=FUSED)

    return c(a, b, c), emit


@intrinsic
def prefetch(typing: Any, array: Any, position: Any) -> Any:
    """Start to bring an element into the cache. A position past the end does no harm."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        emit_prefetch(builder, address(context, builder, array, *args), cache_level=2)

    return types.void(array, types.intp), emit


@intrinsic
def converted(typing: Any, vector: Any, array: Any) -> Any:
    """A vector of floats or unsigned integers, in the float dtype of ``array``."""
    result = Vector(array.dtype, vector.count)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if vector.dtype == array.dtype:
            return args[0]
        resize = builder.fpext if vector.dtype.bitwidth < array.dtype.bitwidth else builder.fptrunc
        convert = builder.uitofp if isinstance(vector.dtype, types.Integer) else resize
        return convert(args[0], context.get_value_type(result))

    return result(vector, array), emit


@intrinsic
def sqrt(typing: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        name, kind = f"llvm.sqrt.v{vector.count}f{vector.dtype.bitwidth}", args[0].type
        return builder.call(
            cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind]), name), args
        )

    return vector(vector), emit


def _lanewise(operation: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def apply(typing: Any, a: Any, b: Any) -> Any:
        vector = a if isinstance(a, Vector) else b

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            x, y = _widen(context, builder, args[0], a, vector), _widen(context, builder, args[1], b, vector)
            return operation(builder, x, y)

        return vector(a, b), emit

    return apply


def _define(symbol: Any, instruction: str) -> None:
    apply = _lanewise(lambda builder, x, y: getattr(builder, instruction)(x, y, flags=FUSED))
    overload(symbol)(
        lambda a, b: (lambda a, b: apply(a, b)) if isinstance(a, Vector) or isinstance(b, Vector) else None
    )


maximum = _lanewise(lambda builder, x, y: builder.select(builder.fcmp_ordered(">", x, y), x, y))
minimum = _lanewise(lambda builder, x, y: builder.select(builder.fcmp_ordered("<", x, y), x, y))
_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
