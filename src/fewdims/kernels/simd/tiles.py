"""The innermost loop of a matrix product: a tile of the result held in registers."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing import Signature

from .lowering import (
    FUSED,
    ArrayType,
    Buffer,
    Builder,
    Context,
    Lowering,
    Values,
    broadcast,
    register_lanes,
    shuffle,
    void_intrinsic,
)


def tile(rows: int, vectors: int) -> Callable[..., None]:
    """Make ``add(c, (at, row_step), a, (at, row_step, step), b, (at, step), depth)`` for use in a kernel.

    It adds ``Σₜ a[i, t] · b[t, j]`` over ``t < depth`` to ``c[i, j]``, for ``rows`` values of ``i`` and
    ``vectors`` registers of ``j``. Positions and steps count elements. ``a`` and ``b`` share a dtype, in
    which the sum is taken; ``c`` may be wider. An int32 stands for two int16, multiplied pair by pair.
    ``depth`` may also be ``(array, at, count)``: a list of the only values of ``t`` to visit.
    A further argument ``(array, at, step)`` names an element to prefetch for each ``t``, and a last one
    ``(array, i_at, j_at)`` names the factors of the rows and of the columns that multiply each sum.
    """

    @void_intrinsic
    def add(
        typing: object,
        c: ArrayType,
        c_at: types.BaseTuple,
        a: ArrayType,
        a_at: types.BaseTuple,
        b: ArrayType,
        b_at: types.BaseTuple,
        depth: types.Type,
        prefetch: types.Type | None = None,
        factors: types.Type | None = None,
    ) -> Lowering:
        width = register_lanes(b.dtype)
        multiply_add = _add_pairs if b.dtype == types.int32 else _add_floats

        def emit(context: Context, builder: Builder, signature: Signature, args: Values) -> None:
            out, left, right = (
                _Operand(context, builder, signature.args[i], *args[i : i + 2]) for i in (0, 2, 4)
            )
            zero = ir.VectorType(context.get_value_type(b.dtype), width)(None)
            sums = [[cgutils.alloca_once_value(builder, zero) for _ in range(vectors)] for _ in range(rows)]
            with _depths(context, builder, signature.args[6], args[6]) as t:
                if isinstance(prefetch, types.BaseTuple):
                    array, at, step = cgutils.unpack_tuple(builder, args[7])
                    upcoming = Buffer(context, builder, signature.args[7][0], array)
                    upcoming.prefetch(builder.gep(upcoming.at(at), [builder.mul(t, step)]), cache_level=2)
                b_row = [right.load(right.element(j * width, t), width) for j in range(vectors)]
                for i, row in enumerate(sums):
                    a_cell = broadcast(builder, left.load_scalar(left.element(0, i, t)), width)
                    for slot, vector in zip(row, b_row, strict=True):
                        builder.store(multiply_add(builder, a_cell, vector, builder.load(slot)), slot)
            terms = [[_widened(out, builder.load(slot)) for slot in row] for row in sums]
            if isinstance(factors, types.BaseTuple):
                array, *starts = cgutils.unpack_tuple(builder, args[8])
                terms = _scaled(terms, Buffer(context, builder, signature.args[8][0], array), *starts)
            for i, row in enumerate(terms):
                for j, term in enumerate(row):
                    pointer = out.element(j * width, i)
                    out.store(pointer, builder.fadd(out.load(pointer, width), term, flags=FUSED))

        pair, triple = types.UniTuple(types.intp, 2), types.UniTuple(types.intp, 3)
        depths = types.intp if isinstance(depth, types.Integer) else depth
        options = (types.none if option is None else option for option in (prefetch, factors))
        signature = types.void(c, pair, a, triple, b, pair, depths, *options)
        return (signature, emit) if a.dtype == b.dtype else None

    return add


class _Operand(Buffer):
    """A buffer with a start and a step for each index."""

    def __init__(
        self, context: Context, builder: Builder, array_type: ArrayType, array: ir.Value, place: ir.Value
    ) -> None:
        super().__init__(context, builder, array_type, array)
        self.start, *self.steps = cgutils.unpack_tuple(builder, place)
        self.first = self.at(self.start)

    def element(self, offset: int, *indices: int | ir.Value) -> ir.Value:
        pointer = self.first
        for index, step in reversed(list(zip(indices, self.steps, strict=True))):
            distance = self.builder.mul(step, step.type(index) if isinstance(index, int) else index)
            pointer = self.builder.gep(pointer, [distance])
        return self.builder.gep(pointer, [self.start.type(offset)])


@contextmanager
def _depths(
    context: Context, builder: Builder, depth_type: types.Integer | Sequence[ArrayType], depth: ir.Value
) -> Iterator[ir.Value]:
    if isinstance(depth_type, types.Integer):
        with cgutils.for_range(builder, depth) as loop:
            yield loop.index
    else:
        array, at, count = cgutils.unpack_tuple(builder, depth)
        listed = Buffer(context, builder, depth_type[0], array)
        first = listed.at(at)
        with cgutils.for_range(builder, count) as loop:
            yield builder.zext(listed.load_scalar(builder.gep(first, [loop.index])), count.type)


def _add_floats(builder: Builder, left: ir.Value, right: ir.Value, running: ir.Value) -> ir.Value:
    return builder.fadd(builder.fmul(left, right, flags=FUSED), running, flags=FUSED)


def _add_pairs(builder: Builder, left: ir.Value, right: ir.Value, running: ir.Value) -> ir.Value:
    """LLVM recognises this shape as ``vpdpwssd`` or ``vpmaddwd``."""
    count = 2 * running.type.count
    halves, wide = ir.VectorType(ir.IntType(16), count), ir.VectorType(ir.IntType(32), count)
    products = builder.mul(*(builder.sext(builder.bitcast(side, halves), wide) for side in (left, right)))
    even, odd = (shuffle(builder, products, list(range(first, count, 2))) for first in (0, 1))
    return builder.add(running, builder.add(even, odd))


def _widened(out: Buffer, value: ir.Value) -> ir.Value:
    """A vector in the dtype of ``out``."""
    wide = ir.VectorType(out.array.data.type.pointee, value.type.count)
    if isinstance(value.type.element, ir.IntType):
        return out.builder.sitofp(value, wide)
    return value if value.type == wide else out.builder.fpext(value, wide)


def _scaled(
    terms: list[list[ir.Value]], factors: Buffer, first_row: ir.Value, first_column: ir.Value
) -> list[list[ir.Value]]:
    """Each term times the factor of its row and those of its columns."""
    builder, width = factors.builder, terms[0][0].type.count

    def place(first: ir.Value, offset: int) -> ir.Value:
        return builder.gep(factors.at(first), [first.type(offset)])

    of_columns = [factors.load(place(first_column, j * width), width) for j in range(len(terms[0]))]
    scaled = []
    for i, row in enumerate(terms):
        of_row = broadcast(builder, factors.load_scalar(place(first_row, i)), width)
        pairs = zip(row, of_columns, strict=True)
        scaled.append([builder.fmul(builder.fmul(*pair), of_row, flags=FUSED) for pair in pairs])
    return scaled
