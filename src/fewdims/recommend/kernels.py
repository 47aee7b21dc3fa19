"""Compiled loops: the step of descent.py, with a whole vector held in registers, and short lists."""

from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir

from fewdims.kernels.simd import bits_at_most, fma, inline, jit, load, lowest_bit, splat, store, total
from fewdims.kernels.simd.vectors import FUSED, Vector, intrinsic, shuffle

from .descent import OVERSHOOT, TINY

# So many partners stay in the nearest cache between their two uses. It is also the size of a sample.
_RUN = 128
_SCANNED = 32
_ONE, _TWO, _THREE, _FOUR = np.arange(1, 5, dtype=np.uint64)


@intrinsic
def _totals(typing: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """The sums of four vectors as one vector, in half the shuffles that four sums would take."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def folded(value: Any, count: int) -> Any:
            while (half := value.type.count // 2) >= count:
                halves = (shuffle(builder, value, list(range(start, start + half))) for start in (0, half))
                value = builder.fadd(*halves, flags=FUSED)
            return value

        def merged(x: Any, y: Any, order: list[int], shift: int) -> Any:
            masks = (ir.VectorType(ir.IntType(32), 8)([lane + by for lane in order]) for by in (0, shift))
            return builder.fadd(*(builder.shuffle_vector(x, y, mask) for mask in masks))

        eights = [folded(value, 8) for value in args]
        pairs = [merged(x, y, [0, 8, 1, 9, 4, 12, 5, 13], 2) for x, y in (eights[:2], eights[2:])]
        return folded(merged(pairs[0], pairs[1], [0, 1, 8, 9, 4, 5, 12, 13], 2), 4)

    return Vector(a.dtype, 4)(a, b, c, d), emit


@cache
def descend_for(width: int) -> Any:
    """The kernel for vectors of this width, a power of two."""

    @jit
    def descend(
        starts: Any, partners: Any, values: Any, activity: Any, sampled: Any, own: Any, other: Any, terms: Any
    ) -> tuple[float, np.ndarray]:
        errors, squares, tallies = np.empty(_RUN, np.float32), 0.0, np.zeros((4, width), np.float32)

        def partner(at: Any) -> Any:
            return load(other, partners[at] * width, width)

        def products(vector: Any, at: Any, step: Any) -> Any:
            first, second = vector * partner(at), vector * partner(at + step)
            third, fourth = vector * partner(at + _TWO * step), vector * partner(at + _THREE * step)
            return _totals(first, second, third, fourth)

        def tally(line: int, weight: Any, vector: Any) -> None:
            store(tallies, line * width, fma(weight, vector, load(tallies, line * width, width)))

        for row in range(len(own)):
            first, last = starts[row], starts[row + 1]
            if first == last:
                continue
            vector, pull, odd = load(own, row * width, width), splat(own, 0, width), splat(own, 0, width)
            sums, at = splat(own, 0, 4), first
            while at + _FOUR <= last:
                run = min(np.uint64(_RUN), (last - at) & ~_THREE)
                for place in range(np.uint64(0), run, _FOUR):
                    four = load(values, at + place, 4) - products(vector, at + place, _ONE)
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

            count, weight = np.float32(last - first), load(terms, 0, width)
            centre = fma(activity[row], load(terms, 2 * width, width), load(terms, width, width))
            doubt, power = count * load(terms, 3 * width, width), count * load(terms, 4 * width, width)
            gradient = pull - weight * (vector - centre) - doubt * vector
            direction = load(terms, 5 * width, width) * gradient / (power + doubt + weight + TINY)

            sums, at = splat(own, 0, 4), first
            step = max(_ONE, (last - first) // np.uint64(_RUN)) if sampled else _ONE
            while at + _THREE * step < last:
                four = products(direction, at, step)
                sums = fma(four, four, sums)
                at += _FOUR * step
            curvature = total(sums)
            while at < last:
                change = total(direction * partner(at))
                curvature += change * change
                at += step
            if step > _ONE:  # A sample may read low, and too long a step would raise the loss.
                curvature = max(curvature * np.float32(step), total(direction * direction * power))

            whole = curvature + total(direction * direction * (doubt + weight))
            length = OVERSHOOT * total(gradient * direction) / (whole + TINY)
            vector = fma(length, direction, vector)
            store(own, row * width, vector)
            tally(0, 1, vector)
            tally(1, activity[row], vector)
            tally(2, 1, vector * vector)
            tally(3, count, vector * vector)
            squares += max(0.0, before - 2 * length * total(pull * direction) + length * length * curvature)
        return squares, tallies

    return descend


@jit
def largest(block: Any, columns: Any, scores: Any) -> None:
    """Fill short lists with each row's largest entries, in falling order. Few entries beat the last one."""
    width, last = block.shape[1], scores.shape[1] - 1
    for row in range(len(block)):
        for place in range(last + 1):
            scores[row, place] = -np.inf
        for start in range(0, width, _SCANNED):
            better = (1 << min(_SCANNED, width - start)) - 1
            if start + _SCANNED <= width:
                better &= ~bits_at_most(load(block, row * width + start, _SCANNED), scores[row, last])
            while better:
                _insert(block, row, start + lowest_bit(better), columns, scores)
                better &= better - 1


@inline
def _insert(block: Any, row: int, column: int, columns: Any, scores: Any) -> None:
    score, place = block[row, column], scores.shape[1] - 1
    if score > scores[row, place]:
        while place > 0 and scores[row, place - 1] < score:
            scores[row, place] = scores[row, place - 1]
            columns[row, place] = columns[row, place - 1]
            place -= 1
        scores[row, place], columns[row, place] = score, column
