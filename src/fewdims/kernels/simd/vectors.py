"""Short vectors as Numba values, in generic LLVM that lowers to AVX-512, AVX2 or NEON.

Positions count elements from the start of an array's buffer. Float vectors take ``+ - * /``.
"""

import operator
from collections.abc import Callable

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing import Signature
from numba.extending import overload

from .lowering import (
    FUSED,
    I32,
    ArrayType,
    Buffer,
    Builder,
    Context,
    Lanes,
    Lowering,
    Values,
    Vector,
    broadcast,
    intrinsic_of,
    register_lanes,
    shuffle,
    vector_intrinsic,
    void_intrinsic,
)


def _vector_of(array: ArrayType, count: types.Type | None) -> Vector:
    return Vector(array.dtype, getattr(count, "literal_value", None) or register_lanes(array.dtype))


def _as_vector(
    context: Context, builder: Builder, value: ir.Value, given: types.Type, vector: Vector
) -> ir.Value:
    if isinstance(given, Vector):
        return value
    return broadcast(builder, context.cast(builder, value, given, vector.dtype), vector.count)


@intrinsic_of(int)
def lanes(typing: object, array: ArrayType) -> Lowering:
    """How many elements of ``array`` fill a register."""

    def emit(context: Context, builder: Builder, signature: Signature, args: Values) -> ir.Value:
        return context.get_constant(types.intp, register_lanes(array.dtype))

    return types.intp(array), emit


@vector_intrinsic
def load(
    typing: object, array: ArrayType, position: types.Integer, count: types.Type | None = None
) -> Lowering:
    """A register of elements from ``position`` on, or a constant ``count`` of them."""
    vector = _vector_of(array, count)

    def emit(context: Context, builder: Builder, signature: Signature, args: Values) -> ir.Value:
        buffer = Buffer(context, builder, array, args[0])
        return buffer.load(buffer.at(args[1]), vector.count)

    return vector(array, types.intp, count or types.none), emit


@void_intrinsic
def store(typing: object, array: ArrayType, position: types.Integer, vector: Vector) -> Lowering:
    """Write a vector from ``position`` on."""

    def emit(context: Context, builder: Builder, signature: Signature, args: Values) -> None:
        buffer = Buffer(context, builder, array, args[0])
        buffer.store(buffer.at(args[1]), args[2])

    return (types.void(array, types.intp, vector), emit) if vector.dtype == array.dtype else None


@vector_intrinsic
def splat(typing: object, array: ArrayType, scalar: types.Type, count: types.Type | None = None) -> Lowering:
    """``scalar`` in every lane of the vector that `load` would give for ``array``."""
    vector = _vector_of(array, count)

    def emit(context: Context, builder: Builder, signature: Signature, args: Values) -> ir.Value:
        return broadcast(builder, args[1], vector.count)

    return vector(array, vector.dtype, count or types.none), emit


def _across_lanes(operation: Callable[[Builder, ir.Value, ir.Value], ir.Value]) -> Callable[..., float]:
    @intrinsic_of(float)
    def reduce(typing: object, vector: Vector) -> Lowering:
        def emit(context: Context, builder: Builder, signature: Signature, args: Values) -> ir.Value:
            value, count = args[0], vector.count
            while count > 1:
                count //= 2
                halves = (shuffle(builder, value, list(range(start, start + count))) for start in (0, count))
                value = operation(builder, *halves)
            return builder.extract_element(value, I32(0))

        return vector.dtype(vector), emit

    return reduce


# The sum of the lanes, and the least of them.
total = _across_lanes(lambda builder, x, y: builder.fadd(x, y))
lowest = _across_lanes(lambda builder, x, y: builder.select(builder.fcmp_ordered("<", x, y), x, y))


@vector_intrinsic
def fma(typing: object, a: types.Type, b: types.Type, c: Vector) -> Lowering:
    """``a * b + c`` in one instruction. ``a`` or ``b`` may be a scalar."""

    def emit(context: Context, builder: Builder, signature: Signature, args: Values) -> ir.Value:
        x, y = _as_vector(context, builder, args[0], a, c), _as_vector(context, builder, args[1], b, c)
        return builder.fadd(builder.fmul(x, y, flags=FUSED), args[2], flags=FUSED)

    return c(a, b, c), emit


@void_intrinsic
def prefetch(typing: object, array: ArrayType, position: types.Integer) -> Lowering:
    """Start to bring an element into the cache. A position past the end does no harm."""

    def emit(context: Context, builder: Builder, signature: Signature, args: Values) -> None:
        buffer = Buffer(context, builder, array, args[0])
        buffer.prefetch(buffer.at(args[1]), cache_level=2)

    return types.void(array, types.intp), emit


@vector_intrinsic
def converted(typing: object, vector: Vector, array: ArrayType) -> Lowering:
    """A vector of floats or unsigned integers, in the float dtype of ``array``."""
    result = Vector(array.dtype, vector.count)

    def emit(context: Context, builder: Builder, signature: Signature, args: Values) -> ir.Value:
        if vector.dtype == array.dtype:
            return args[0]
        resize = builder.fpext if vector.dtype.bitwidth < result.dtype.bitwidth else builder.fptrunc
        convert = builder.uitofp if isinstance(vector.dtype, types.Integer) else resize
        return convert(args[0], context.get_value_type(result))

    return result(vector, array), emit


@vector_intrinsic
def sqrt(typing: object, vector: Vector) -> Lowering:
    """The square root of each lane."""

    def emit(context: Context, builder: Builder, signature: Signature, args: Values) -> ir.Value:
        name, kind = f"llvm.sqrt.v{vector.count}f{vector.dtype.bitwidth}", args[0].type
        function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind]), name)
        return builder.call(function, args)

    return vector(vector), emit


def _lanewise(operation: Callable[[Builder, ir.Value, ir.Value], ir.Value]) -> Callable[..., Lanes]:
    @vector_intrinsic
    def apply(typing: object, a: types.Type, b: types.Type) -> Lowering:
        vector = next(operand for operand in (a, b) if isinstance(operand, Vector))

        def emit(context: Context, builder: Builder, signature: Signature, args: Values) -> ir.Value:
            x = _as_vector(context, builder, args[0], a, vector)
            y = _as_vector(context, builder, args[1], b, vector)
            return operation(builder, x, y)

        return vector(a, b), emit

    return apply


def _define_operator(symbol: Callable[..., object], instruction: str) -> None:
    apply = _lanewise(lambda builder, x, y: getattr(builder, instruction)(x, y, flags=FUSED))
    overload(symbol)(
        lambda a, b: (lambda a, b: apply(a, b)) if isinstance(a, Vector) or isinstance(b, Vector) else None
    )


maximum = _lanewise(lambda builder, x, y: builder.select(builder.fcmp_ordered(">", x, y), x, y))
minimum = _lanewise(lambda builder, x, y: builder.select(builder.fcmp_ordered("<", x, y), x, y))
_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
