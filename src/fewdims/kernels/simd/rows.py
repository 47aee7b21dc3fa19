"""A whole row of a thin matrix as one value, for kernels that are compiled for each padded width.

The matrix is C-contiguous and a whole number of registers wide. Rows take the arithmetic of vectors.
"""

from functools import cache, reduce

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typing import Signature

from ..buffers import CACHE_LINE_BYTES
from ..compiler import inline
from .lowering import (
    I32,
    ArrayType,
    Buffer,
    Builder,
    Context,
    Lowering,
    Row,
    TokenType,
    Values,
    intrinsic_of,
    register_lanes,
    shuffle,
    vector_intrinsic,
    void_intrinsic,
)

_LOOKAHEAD = 16


@cache
def width_token(width: int) -> np.ndarray:
    """A kernel's argument whose type holds ``width``, which makes that a constant of its compilation."""
    return np.empty(0, [("lanes", np.uint8, width)])  # Numba is quick to recognise a record's type.


@vector_intrinsic
def get_row(typing: object, array: ArrayType, number: types.Integer, token: TokenType) -> Lowering:
    """One row of the matrix."""
    row = Row(array.dtype, token.dtype.size)

    def emit(context: Context, builder: Builder, signature: Signature, args: Values) -> ir.Value:
        buffer = Buffer(context, builder, array, args[0])
        value = buffer.load(_row_start(buffer, args[1], row.width), row.width)
        order = [min(lane, row.width) for lane in range(row.count)]
        return builder.shuffle_vector(value, value.type(ir.Undefined), ir.VectorType(I32, row.count)(order))

    return row(array, types.intp, token), emit


@void_intrinsic
def set_row(typing: object, array: ArrayType, number: types.Integer, row: Row) -> Lowering:
    """Write one row of the matrix."""

    def emit(context: Context, builder: Builder, signature: Signature, args: Values) -> None:
        buffer = Buffer(context, builder, array, args[0])
        buffer.store(
            _row_start(buffer, args[1], row.width), shuffle(builder, args[2], list(range(row.width)))
        )

    return (types.void(array, types.intp, row), emit) if row.dtype == array.dtype else None


@vector_intrinsic
def zero_row(typing: object, array: ArrayType, token: TokenType) -> Lowering:
    """Zeros, like a row of the matrix."""
    row = Row(array.dtype, token.dtype.size)

    def emit(context: Context, builder: Builder, signature: Signature, args: Values) -> ir.Value:
        return context.get_value_type(row)(None)

    return row(array, token), emit


@intrinsic_of(float)
def row_sum(typing: object, row: Row) -> Lowering:
    """The sum of a row's defined lanes."""

    def emit(context: Context, builder: Builder, signature: Signature, args: Values) -> ir.Value:
        value, width, count = args[0], row.width, register_lanes(row.dtype)
        while count:
            parts = [shuffle(builder, value, list(range(at, at + count))) for at in range(0, width, count)]
            value = reduce(lambda a, b: builder.fadd(a, b, flags=("reassoc", "contract")), parts)
            width, count = count, count // 2
        return builder.extract_element(value, I32(0))

    return row.dtype(row), emit


@void_intrinsic
def prefetch_row(typing: object, array: ArrayType, number: types.Integer, token: TokenType) -> Lowering:
    """Start to bring a row into the cache."""
    width = token.dtype.size

    def emit(context: Context, builder: Builder, signature: Signature, args: Values) -> None:
        buffer = Buffer(context, builder, array, args[0])
        start = _row_start(buffer, args[1], width)
        for at in range(0, width, 8 * CACHE_LINE_BYTES // array.dtype.bitwidth):
            buffer.prefetch(builder.gep(start, [I32(at)]), cache_level=1)

    return types.void(array, types.intp, token), emit


@inline
def upcoming(columns: np.ndarray, at: int | np.integer) -> int:
    """The column of a sparse entry far enough after ``at`` to be worth prefetching."""
    return columns[np.uint64(min(int(np.int64(at)) + _LOOKAHEAD, len(columns) - 1))]


@void_intrinsic
def transpose(
    typing: object,
    source: ArrayType,
    at: types.Integer,
    step: types.Integer,
    target: ArrayType,
    to: types.Integer,
    target_step: types.Integer,
) -> Lowering:
    """Copy a square one register wide, transposed. Its rows lie ``step`` elements apart from ``at`` on."""
    count = register_lanes(source.dtype)

    def emit(context: Context, builder: Builder, signature: Signature, args: Values) -> None:
        def positions(start: ir.Value, stride: ir.Value) -> list[ir.Value]:
            return [builder.add(start, builder.mul(stride, stride.type(row))) for row in range(count)]

        reader, writer = Buffer(context, builder, source, args[0]), Buffer(context, builder, target, args[3])
        rows = [reader.load(reader.at(position), count) for position in positions(args[1], args[2])]
        for power in range(count.bit_length() - 1):
            rows = [_swap_corners(builder, rows, row, 1 << power) for row in range(count)]
        for position, vector in zip(positions(args[4], args[5]), rows, strict=True):
            writer.store(writer.at(position), vector)

    return types.void(source, types.intp, types.intp, target, types.intp, types.intp), emit


def _row_start(buffer: Buffer, number: ir.Value, width: int) -> ir.Value:
    return buffer.at(buffer.builder.mul(number, number.type(width)))


def _swap_corners(builder: Builder, rows: Values, row: int, bit: int) -> ir.Value:
    """A row once this bit of the row's number has changed places with that of the column's."""
    count = len(rows)
    order = [count + (lane ^ bit) if (lane ^ row) & bit else lane for lane in range(count)]
    return builder.shuffle_vector(rows[row], rows[row ^ bit], ir.VectorType(I32, count)(order))
