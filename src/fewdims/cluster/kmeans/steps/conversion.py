"""A vector intrinsic that lets one kernel read bytes and floats of either size."""

from typing import Any

from numba import types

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
