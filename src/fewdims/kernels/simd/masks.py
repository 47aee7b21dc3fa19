"""Comparisons of float vectors, lane by lane."""

from typing import Any

from llvmlite import ir
from numba import types

from .vectors import broadcast, intrinsic


@intrinsic
def where_less(typing: Any, a: Any, b: Any, scalar: Any, otherwise: Any) -> Any:
    """``scalar`` in the lanes where ``a < b``, and ``otherwise`` in the rest."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        less = builder.fcmp_ordered("<", args[0], args[1])
        return builder.select(less, broadcast(builder, args[2], a.count), args[3])

    return a(a, a, a.dtype, a), emit


@intrinsic
def bits_at_most(typing: Any, vector: Any, scalar: Any) -> Any:
    """An integer whose bit ``i`` says that lane ``i`` is not above ``scalar``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        within = builder.fcmp_unordered("<=", args[0], broadcast(builder, args[1], vector.count))
        return builder.zext(builder.bitcast(within, ir.IntType(vector.count)), ir.IntType(64))

    return types.int64(vector, vector.dtype), emit


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set."""
    return types.int64(types.int64), lambda _, builder, __, args: builder.cttz(args[0], ir.IntType(1)(1))
