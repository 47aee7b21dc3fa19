"""A whole row of a thin matrix as one value, for kernels that are compiled for each padded width.

The matrix is C-contiguous and a whole number of registers wide. Rows take the arithmetic of vectors.
"""

from functools import cache, reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import register_model

from fewdims.kernels.compiler import jit

from .vectors import (
    Vector,
    _VectorModel,
    address,
    as_vector_address,
    emit_prefetch,
    intrinsic,
    register_lanes,
    shuffle,
)

_I32 = ir.IntType(32)
_LINE_BITS = 512
_LOOKAHEAD = 16


class Row(Vector):
    """LLVM keeps only powers of two in registers, so lanes past ``width`` are undefined, and cost nothing."""

    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width, self.count = dtype, width, 1 << (width - 1).bit_length()
        types.Type.__init__(self, f"Row({dtype}, {width})")


register_model(Row)(_VectorModel)


@cache
def width_token(width: int) -> np.ndarray:
    """A kernel's argument whose type holds ``width``, which makes that a constant of its compilation."""
    return np.empty(0, [("lanes", np.uint8, width)])  # Numba is quick to recognise a record's type.


@intrinsic
def get_row(typing: Any, array: Any, number: Any, token: Any) -> Any:
    row = Row(array.dtype, token.dtype.size)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _row_address(context, builder, array, args, row.width)
        return _extended(builder, builder.load(as_vector_address(builder, pointer, row.width), align=1), row)

    return row(array, types.intp, token), emit


@intrinsic
def set_row(typing: Any, array: Any, number: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = as_vector_address(
            builder, _row_address(context, builder, array, args, row.width), row.width
        )
        builder.store(shuffle(builder, args[2], list(range(row.width))), pointer, align=1)

    return (types.void(array, types.intp, row), emit) if row.dtype == array.dtype else None


@intrinsic
def zero_row(typing: Any, array: Any, token: Any) -> Any:
    row = Row(array.dtype, token.dtype.size)
    return row(array, token), lambda context, *_: context.get_value_type(row)(None)


@intrinsic
def row_sum(typing: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value, width, count = args[0], row.width, register_lanes(row.dtype)
        while count:
            parts = [shuffle(builder, value, list(range(at, at + count))) for at in range(0, width, count)]
            value = reduce(lambda a, b: builder.fadd(a, b, flags=("reassoc", "contract")), parts)
            width, count = count, count // 2
        return builder.extract_element(value, _I32(0))

    return row.dtype(row), emit


@intrinsic
def prefetch_row(typing: Any, array: Any, number: Any, token: Any) -> Any:
    """Start to bring a row into the cache."""
    width = token.dtype.size

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        first = _row_address(context, builder, array, args, width)
        for at in range(0, width, _LINE_BITS // array.dtype.bitwidth):
            emit_prefetch(builder, builder.gep(first, [_I32(at)]), cache_level=1)

    return types.void(array, types.intp, token), emit


@jit
def upcoming(columns: np.ndarray, at: int) -> int:
    """The column of a sparse entry far enough after ``at`` to be worth prefetching."""
    return columns[np.uint64(min(int(np.int64(at)) + _LOOKAHEAD, len(columns) - 1))]


def _row_address(context: Any, builder: Any, array: Any, args: Any, width: int) -> Any:
    return address(context, builder, array, args[0], builder.mul(args[1], args[1].type(width)))


def _extended(builder: Any, value: Any, row: Row) -> Any:
    order = [min(lane, row.width) for lane in range(row.count)]
    return builder.shuffle_vector(value, value.type(ir.Undefined), ir.VectorType(_I32, row.count)(order))


@intrinsic
def transpose(typing: Any, source: Any, at: Any, step: Any, target: Any, to: Any, target_step: Any) -> Any:
    """Copy a square one register wide, transposed. Its rows lie ``step`` elements apart from ``at`` on."""
    count = register_lanes(source.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def place(first: int, row: int) -> Any:
            array, start, stride = args[first : first + 3]
            position = builder.add(start, builder.mul(stride, stride.type(row)))
            pointer = address(context, builder, signature.args[first], array, position)
            return as_vector_address(builder, pointer, count)

        rows = [builder.load(place(0, row), align=1) for row in range(count)]
        for bit in (1 << power for power in range(count.bit_length() - 1)):
            rows = [_swap_corners(builder, rows, row, bit) for row in range(count)]
        for row, vector in enumerate(rows):
            builder.store(vector, place(3, row), align=1)

    return types.void(source, types.intp, types.intp, target, types.intp, types.intp), emit


def _swap_corners(builder: Any, rows: list[Any], row: int, bit: int) -> Any:
    """A row once this bit of the row's number has changed places with that of the column's."""
    count = len(rows)
    order = [count + (lane ^ bit) if (lane ^ row) & bit else lane for lane in range(count)]
    return builder.shuffle_vector(rows[row], rows[row ^ bit], ir.VectorType(_I32, count)(order))
