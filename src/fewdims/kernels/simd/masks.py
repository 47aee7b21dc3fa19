"""Comparisons of float vectors, lane by lane."""

from llvmlite import ir
from numba import types
from numba.core.typing import Signature

from .lowering import Builder, Context, Lowering, Values, Vector, broadcast, intrinsic_of, vector_intrinsic


@vector_intrinsic
def where_less(typing: object, a: Vector, b: Vector, scalar: types.Type, otherwise: Vector) -> Lowering:
    """``scalar`` in the lanes where ``a < b``, and ``otherwise`` in the rest."""

    def emit(context: Context, builder: Builder, signature: Signature, args: Values) -> ir.Value:
        less = builder.fcmp_ordered("<", args[0], args[1])
        return builder.select(less, broadcast(builder, args[2], a.count), args[3])

    return a(a, a, a.dtype, a), emit


@intrinsic_of(int)
def bits_at_most(typing: object, vector: Vector, scalar: types.Type) -> Lowering:
    """An integer whose bit ``i`` says that lane ``i`` is not above ``scalar``."""

    def emit(context: Context, builder: Builder, signature: Signature, args: Values) -> ir.Value:
        within = builder.fcmp_unordered("<=", args[0], broadcast(builder, args[1], vector.count))
        return builder.zext(builder.bitcast(within, ir.IntType(vector.count)), ir.IntType(64))

    return types.int64(vector, vector.dtype), emit


@intrinsic_of(int)
def lowest_bit(typing: object, bits: types.Integer) -> Lowering:
    """The place of the lowest bit that is set."""

    def emit(context: Context, builder: Builder, signature: Signature, args: Values) -> ir.Value:
        return builder.cttz(args[0], ir.IntType(1)(1))

    return types.int64(types.int64), emit
