"""What the intrinsics share: Numba's type for a vector, and small pieces of LLVM."""

from collections.abc import Callable, Sequence
from typing import Protocol, Self, TypeAlias, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.cpu import CPUContext
from numba.core.datamodel import DataModelManager
from numba.core.typing import Signature
from numba.extending import models, register_model

from ..compiler import REGISTER_BYTES

R = TypeVar("R")

I32 = ir.IntType(32)
FUSED = ("contract",)

Context: TypeAlias = CPUContext
Builder: TypeAlias = ir.IRBuilder
Scalar: TypeAlias = float | np.floating
Values: TypeAlias = Sequence[ir.Value]
# What an intrinsic's definition returns: its signature and the function that emits it, or None for no match.
Lowering: TypeAlias = (
    tuple[Signature, Callable[[Context, Builder, Signature, Values], ir.Value | None]] | None
)


# Numba's own classes leave these attributes untyped. The three below serve only in annotations.
class Number(types.Type):
    """Numba's type for a float or an integer."""

    bitwidth: int


class ArrayType(types.Type):
    """Numba's type for an array of numbers."""

    dtype: Number
    layout: str


class TokenType(types.Type):
    """Numba's type for a `rows.width_token`."""

    dtype: types.Record


class Lanes(Protocol):
    """A vector as a kernel's source sees it. A scalar may stand on either side of an operator."""

    def __add__(self, other: Self | Scalar, /) -> Self: ...
    def __sub__(self, other: Self | Scalar, /) -> Self: ...
    def __mul__(self, other: Self | Scalar, /) -> Self: ...
    def __truediv__(self, other: Self | Scalar, /) -> Self: ...
    def __radd__(self, other: Scalar, /) -> Self: ...
    def __rsub__(self, other: Scalar, /) -> Self: ...
    def __rmul__(self, other: Scalar, /) -> Self: ...
    def __rtruediv__(self, other: Scalar, /) -> Self: ...


def intrinsic_of(result: Callable[[], R] | None) -> Callable[[Callable[..., Lowering]], Callable[..., R]]:
    """Numba's ``intrinsic``, with the type of the result, for the type checker."""
    return cast(
        Callable[[Callable[..., Lowering]], Callable[..., R]], extending.intrinsic(prefer_literal=True)
    )


vector_intrinsic = intrinsic_of(cast(Callable[[], Lanes], Lanes))
void_intrinsic = intrinsic_of(lambda: None)


class Vector(types.Type):
    """Numba's type for ``count`` lanes of one dtype."""

    def __init__(self, dtype: Number, count: int, name: str | None = None) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(name or f"Vector({dtype}, {count})")


class Row(Vector):
    """LLVM keeps only powers of two in registers, so lanes past ``width`` are undefined, and cost nothing."""

    def __init__(self, dtype: Number, width: int) -> None:
        self.width = width
        super().__init__(dtype, 1 << (width - 1).bit_length(), f"Row({dtype}, {width})")


@register_model(Row)
@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


def register_lanes(dtype: Number) -> int:
    return REGISTER_BYTES * 8 // dtype.bitwidth


def shuffle(builder: Builder, vector: ir.Value, order: list[int]) -> ir.Value:
    return builder.shuffle_vector(vector, vector, ir.VectorType(I32, len(order))(order))


def broadcast(builder: Builder, scalar: ir.Value, count: int) -> ir.Value:
    single = builder.insert_element(ir.VectorType(scalar.type, 1)(None), scalar, I32(0))
    return shuffle(builder, single, [0] * count)


class Buffer:
    """An array's memory, addressed by counting elements from its start.

    Under ``NUMBA_BOUNDSCHECK``, `load` and `store` raise `IndexError` outside a contiguous array.
    """

    def __init__(self, context: Context, builder: Builder, array_type: ArrayType, array: ir.Value) -> None:
        self.context, self.builder = context, builder
        self.array = context.make_array(array_type)(context, builder, array)
        self.is_checked = context.enable_boundscheck and array_type.layout in "CF"

    def at(self, position: ir.Value) -> ir.Value:
        return self.builder.gep(self.array.data, [position])

    def load(self, pointer: ir.Value, count: int) -> ir.Value:
        return self.builder.load(self._as_vector(pointer, count), align=1)

    def load_scalar(self, pointer: ir.Value) -> ir.Value:
        self._check(pointer, 1)
        return self.builder.load(pointer)

    def store(self, pointer: ir.Value, vector: ir.Value) -> None:
        self.builder.store(vector, self._as_vector(pointer, vector.type.count), align=1)

    def prefetch(self, pointer: ir.Value, cache_level: int) -> None:
        pointer = self.builder.bitcast(pointer, ir.IntType(8).as_pointer())
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, I32, I32, I32])
        function = self.builder.module.declare_intrinsic("llvm.prefetch", [pointer.type], kind)
        self.builder.call(function, [pointer, I32(0), I32(4 - cache_level), I32(1)])  # To read, as data.

    def _as_vector(self, pointer: ir.Value, count: int) -> ir.Value:
        self._check(pointer, count)
        return self.builder.bitcast(pointer, ir.VectorType(pointer.type.pointee, count).as_pointer())

    def _check(self, pointer: ir.Value, count: int) -> None:
        if not self.is_checked:
            return
        builder = self.builder
        before = builder.icmp_unsigned("<", pointer, self.array.data)
        beyond = builder.icmp_unsigned(">", builder.gep(pointer, [I32(count)]), self.at(self.array.nitems))
        with cgutils.if_unlikely(builder, builder.or_(before, beyond)):
            self.context.call_conv.return_user_exc(builder, IndexError, ("a vector is out of bounds",))
