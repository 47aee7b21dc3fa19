"""Two operations on vectors that only k-means needs."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from fewdims.simd.vectors import Vector, intrinsic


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
