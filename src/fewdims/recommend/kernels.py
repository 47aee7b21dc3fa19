"""The compiled `Descent`, which holds a whole vector in registers."""

from collections.abc import Callable
from functools import cache

import numpy as np
from llvmlite import ir
from numba.core.typing import Signature

from fewdims.kernels.buffers import read_only
from fewdims.kernels.csr import csr_arrays
from fewdims.kernels.simd import Lanes, fma, jit, load, splat, store, total
from fewdims.kernels.simd.lowering import (
    FUSED,
    Builder,
    Context,
    Lowering,
    Scalar,
    Values,
    Vector,
    shuffle,
    vector_intrinsic,
)

from .descent import OVER_RELAXATION, TINY, RowBlock

# So many partners stay in the L1 cache between their two uses.
_RUN = 128
_ONE, _TWO, _THREE, _FOUR = np.arange(1, 5, dtype=np.uint64)


def descend(
    block: RowBlock, own: np.ndarray, other: np.ndarray, terms: np.ndarray
) -> tuple[float, np.ndarray]:
    kernel = _kernel_of_width(own.shape[1])
    activity, other, terms = map(read_only, (block.activity, other, terms))
    return kernel(*csr_arrays(block.entries), activity, own, other, terms)


@vector_intrinsic
def _totals(typing: object, a: Vector, b: Vector, c: Vector, d: Vector) -> Lowering:
    """The sums of four vectors as one vector, in half the shuffles that four sums would take."""

    def emit(context: Context, builder: Builder, signature: Signature, args: Values) -> ir.Value:
        def folded(value: ir.Value, count: int) -> ir.Value:
            while (half := value.type.count // 2) >= count:
                halves = (shuffle(builder, value, list(range(start, start + half))) for start in (0, half))
                value = builder.fadd(*halves, flags=FUSED)
            return value

        def merged(x: ir.Value, y: ir.Value, order: list[int], shift: int) -> ir.Value:
            masks = (ir.VectorType(ir.IntType(32), 8)([lane + by for lane in order]) for by in (0, shift))
            return builder.fadd(*(builder.shuffle_vector(x, y, mask) for mask in masks))

        eights = [folded(value, 8) for value in args]
        pairs = [merged(x, y, [0, 8, 1, 9, 4, 12, 5, 13], 2) for x, y in (eights[:2], eights[2:])]
        return folded(merged(pairs[0], pairs[1], [0, 1, 8, 9, 4, 5, 12, 13], 2), 4)

    return Vector(a.dtype, 4)(a, b, c, d), emit


@cache
def _kernel_of_width(width: int) -> Callable[..., tuple[float, np.ndarray]]:
    @jit
    def descend_rows(
        starts: np.ndarray,
        partners: np.ndarray,
        values: np.ndarray,
        activity: np.ndarray,
        own: np.ndarray,
        other: np.ndarray,
        terms: np.ndarray,
    ) -> tuple[float, np.ndarray]:
        errors, squares, tallies = np.empty(_RUN, np.float32), 0.0, np.zeros((4, width), np.float32)

        def partner(at: int | np.uint64) -> Lanes:
            return load(other, partners[at] * width, width)

        def products(vector: Lanes, at: np.uint64) -> Lanes:
            first, second = vector * partner(at), vector * partner(at + _ONE)
            third, fourth = vector * partner(at + _TWO), vector * partner(at + _THREE)
            return _totals(first, second, third, fourth)

        def term(index: int) -> Lanes:
            return load(terms, index * width, width)

        def tally(index: int, weight: Scalar, vector: Lanes) -> None:
            store(tallies, index * width, fma(weight, vector, load(tallies, index * width, width)))

        for row in range(len(own)):
            first, last = starts[row], starts[row + 1]
            if first == last:
                continue

            # The errors, and the sum of the partners weighted by them, in two independent accumulators.
            vector, pull, odd = load(own, row * width, width), splat(own, 0, width), splat(own, 0, width)
            sums, at = splat(own, 0, 4), first
            while at + _FOUR <= last:
                run = min(np.uint64(_RUN), (last - at) & ~_THREE)
                for place in range(np.uint64(0), run, _FOUR):
                    four = load(values, at + place, 4) - products(vector, at + place)
                    store(errors, place, four)
                    sums = fma(four, four, sums)
                for place in range(np.uint64(0), run, _TWO):
                    pull = fma(errors[place], partner(at + place), pull)
                    odd = fma(errors[place + _ONE], partner(at + place + _ONE), odd)
                at += run
            pull, before = pull + odd, total(sums)
            for rest in range(at, last):
                error = values[rest] - total(vector * partner(rest))
                pull = fma(error, partner(rest), pull)
                before += error * error

            count = np.float32(last - first)
            penalty, prior_mean = term(0), fma(activity[row], term(2), term(1))
            variance, diagonal = count * term(3), count * term(4)
            gradient = pull - penalty * (vector - prior_mean) - variance * vector
            direction = term(5) * gradient / (diagonal + variance + penalty + TINY)

            # The curvature of the squared errors along the direction.
            sums, at = splat(own, 0, 4), first
            while at + _FOUR <= last:
                four = products(direction, at)
                sums = fma(four, four, sums)
                at += _FOUR
            curvature = total(sums)
            for rest in range(at, last):
                change = total(direction * partner(rest))
                curvature += change * change

            whole = curvature + total(direction * direction * (variance + penalty))
            step = OVER_RELAXATION * total(gradient * direction) / (whole + TINY)
            vector = fma(step, direction, vector)
            store(own, row * width, vector)
            tally(0, 1, vector)
            tally(1, activity[row], vector)
            tally(2, 1, vector * vector)
            tally(3, count, vector * vector)
            squares += before - 2 * step * total(pull * direction) + step * step * curvature
        return max(squares, 0.0), tallies

    return descend_rows
