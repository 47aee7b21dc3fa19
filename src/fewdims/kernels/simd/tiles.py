"""The innermost loop of a matrix product: a tile of the result held in registers."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .vectors import FUSED, address, as_vector_address, broadcast, emit_prefetch, register_lanes, shuffle


def tile(rows: int, vectors: int) -> Any:
    """Make ``add(c, (at, row_step), a, (at, row_step, step), b, (at, step), depth)`` for use in a kernel.

    It adds ``Σₜ a[i, t] · b[t, j]`` over ``t < depth`` to ``c[i, j]``, for ``rows`` values of ``i`` and
    ``vectors`` registers of ``j``. Positions and steps count elements. ``a`` and ``b`` share a dtype, in
    which the sum is taken; ``c`` may be wider. An int32 stands for two int16, multiplied pair by pair.
    ``depth`` may also be ``(array, at, count)``: a list of the only values of ``t`` to visit.
    A last argument ``(array, at, step)`` names an element to fetch for each ``t``, for later use.
    """

    @intrinsic
    def add(
        typing: Any, c: Any, c_at: Any, a: Any, a_at: Any, b: Any, b_at: Any, depth: Any, ahead: Any = None
    ) -> Any:
        width = register_lanes(b.dtype)
        multiply_add = _add_pairs if b.dtype == types.int32 else _add_floats

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
            c_place, a_place, b_place = (
                _locator(context, builder, signature.args[i], args[i], args[i + 1]) for i in (0, 2, 4)
            )
            zero = ir.VectorType(context.get_value_type(b.dtype), width)(None)
            sums = [[cgutils.alloca_once_value(builder, zero) for _ in range(vectors)] for _ in range(rows)]
            with _depths(context, builder, depth, args[6]) as t:
                if isinstance(ahead, types.BaseTuple):
                    array, at, step = cgutils.unpack_tuple(builder, args[7])
                    first = address(context, builder, signature.args[7][0], array, at)
                    emit_prefetch(builder, builder.gep(first, [builder.mul(t, step)]), cache_level=2)
                right = [
                    builder.load(as_vector_address(builder, b_place(j * width, t), width), align=1)
                    for j in range(vectors)
                ]
                for i, row in enumerate(sums):
                    left = broadcast(builder, builder.load(a_place(0, i, t)), width)
                    for slot, vector in zip(row, right, strict=True):
                        builder.store(multiply_add(builder, left, vector, builder.load(slot)), slot)
            for i, row in enumerate(sums):
                for j, slot in enumerate(row):
                    _flush(
                        builder, builder.load(slot), as_vector_address(builder, c_place(j * width, i), width)
                    )

        pair, triple = types.UniTuple(types.intp, 2), types.UniTuple(types.intp, 3)
        depths = types.intp if isinstance(depth, types.Integer) else depth
        signature = types.void(c, pair, a, triple, b, pair, depths, types.none if ahead is None else ahead)
        return (signature, emit) if a.dtype == b.dtype else None

    return add


@contextmanager
def _depths(context: Any, builder: Any, depth_type: Any, depth: Any) -> Iterator[Any]:
    if isinstance(depth_type, types.Integer):
        with cgutils.for_range(builder, depth) as loop:
            yield loop.index
    else:
        listed, at, count = cgutils.unpack_tuple(builder, depth)
        first = address(context, builder, depth_type[0], listed, at)
        with cgutils.for_range(builder, count) as loop:
            yield builder.zext(builder.load(builder.gep(first, [loop.index])), count.type)


def _locator(context: Any, builder: Any, array_type: Any, array: Any, place: Any) -> Any:
    start, *steps = cgutils.unpack_tuple(builder, place)
    first = address(context, builder, array_type, array, start)

    def locate(extra: int, *indices: Any) -> Any:
        pointer = first
        for index, step in reversed(list(zip(indices, steps, strict=True))):
            pointer = builder.gep(
                pointer, [builder.mul(step, step.type(index) if isinstance(index, int) else index)]
            )
        return builder.gep(pointer, [start.type(extra)])

    return locate


def _add_floats(builder: Any, left: Any, right: Any, running: Any) -> Any:
    return builder.fadd(builder.fmul(left, right, flags=FUSED), running, flags=FUSED)


def _add_pairs(builder: Any, left: Any, right: Any, running: Any) -> Any:
    """LLVM recognises this shape as ``vpdpwssd`` or ``vpmaddwd``."""
    count = 2 * running.type.count
    halves, wide = ir.VectorType(ir.IntType(16), count), ir.VectorType(ir.IntType(32), count)
    products = builder.mul(*(builder.sext(builder.bitcast(side, halves), wide) for side in (left, right)))
    even, odd = (shuffle(builder, products, list(range(first, count, 2))) for first in (0, 1))
    return builder.add(running, builder.add(even, odd))


def _flush(builder: Any, value: Any, pointer: Any) -> None:
    target = pointer.type.pointee
    if isinstance(value.type.element, ir.IntType):
        value = builder.sitofp(value, target)
    elif value.type != target:
        value = builder.fpext(value, target)
    builder.store(builder.fadd(builder.load(pointer, align=1), value), pointer, align=1)
