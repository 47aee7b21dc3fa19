"""The compiled forces. Each inner loop runs over the points of a block, so that it vectorises."""

import numpy as np

from fewdims.kernels.compiler import inline, jit
from fewdims.typing import FloatArray, IntArray

from .edges import BLOCK_POINTS, JaggedGraph
from .guards import LEAST_SQUARE, MOST_FORCE, SOFTENING

_ONE, _LEAST_SQUARE = np.float32(1), np.float32(LEAST_SQUARE)
_SOFTENING, _MOST_FORCE = np.float32(SOFTENING), np.float32(MOST_FORCE)
_MANTISSA_BITS, _EXPONENT_BIAS = 23, 127
_ROOT_HALF_BITS = np.float32(0.5**0.5).view(np.int32)


def _chebyshev_fit(function: np.ufunc, low: float, high: float, degree: int) -> tuple[np.float32, ...]:
    """A polynomial's coefficients, highest first."""
    fit = np.polynomial.Chebyshev.interpolate(function, degree, (low, high))
    return tuple(fit.convert(kind=np.polynomial.Polynomial).coef[::-1].astype(np.float32))


_LOG1P = _chebyshev_fit(np.log1p, 0.5**0.5 - 1, 2**0.5 - 1, 5)
_EXP2 = _chebyshev_fit(np.exp2, 0, 1, 4)
_LOG2_E = np.float32(1 / np.log(2))


class CompiledForces:
    def attract(
        self, graph: JaggedGraph, points: FloatArray, a: float, b: float, blocks: slice, out: FloatArray
    ) -> None:
        edges = graph.block_starts, graph.diagonal_starts, graph.tails, graph.weights
        _attract(edges, points, np.float32(a), np.float32(b), blocks.start, blocks.stop, out)

    def repel_sample(
        self, columns: FloatArray, shifts: IntArray, a: float, b: float, blocks: slice, out: FloatArray
    ) -> None:
        _repel_sample(columns, shifts, np.float32(a), np.float32(b), blocks.start, blocks.stop, out)

    def repel_all(self, columns: FloatArray, blocks: slice, out: FloatArray) -> None:
        _repel_all(columns, blocks.start, blocks.stop, out)

    def spread(self, positions: FloatArray, grid: FloatArray) -> None:
        _spread(positions, grid)

    def slopes(self, positions: FloatArray, grid: FloatArray, out: FloatArray) -> None:
        _slopes(positions, grid, out)


@inline
def _power(base: np.float32, exponent: np.float32) -> np.float32:
    """Right to five digits. The C library's ``pow`` would stop a loop from vectorising."""
    bits = np.float32(base).view(np.int32)
    octave = np.int32(np.int32(bits - _ROOT_HALF_BITS) >> _MANTISSA_BITS)
    x = np.int32(bits - (octave << _MANTISSA_BITS)).view(np.float32) - _ONE
    log = ((((_LOG1P[0] * x + _LOG1P[1]) * x + _LOG1P[2]) * x + _LOG1P[3]) * x + _LOG1P[4]) * x + _LOG1P[5]
    log2 = exponent * (np.float32(octave) + log * _LOG2_E)
    log2 = min(max(log2, np.float32(-100)), np.float32(100))
    whole = np.floor(log2)
    x = log2 - whole
    fraction = (((_EXP2[0] * x + _EXP2[1]) * x + _EXP2[2]) * x + _EXP2[3]) * x + _EXP2[4]
    return fraction * np.int32((np.int32(whole) + _EXPONENT_BIAS) << _MANTISSA_BITS).view(np.float32)


@inline
def _take_steps(
    own: np.ndarray, other: np.ndarray, first: bool, steps: np.ndarray, squares: np.ndarray
) -> None:
    """The steps along one axis, with their squares added to those of the earlier axes."""
    for i in range(np.uint64(len(own))):
        step = own[i] - other[i]
        steps[i] = step
        squares[i] = step * step + (_LEAST_SQUARE if first else squares[i])


@inline
def _add_steps(steps: np.ndarray, coefficients: np.ndarray, count: int, sums: np.ndarray) -> None:
    for axis in range(len(steps)):
        for i in range(np.uint64(count)):
            sums[axis, i] += coefficients[i] * steps[axis, i]


@inline
def _flush(sums: np.ndarray, top: int, out: np.ndarray) -> None:
    """Write a block's sums to its rows, and clear them."""
    for axis in range(len(sums)):
        for i in range(BLOCK_POINTS):
            if top + i < len(out):
                out[top + i, axis] = sums[axis, i]
            sums[axis, i] = 0


@jit
def _attract(
    edges: tuple[np.ndarray, ...],
    points: np.ndarray,
    a: np.float32,
    b: np.float32,
    start: int,
    stop: int,
    out: np.ndarray,
) -> None:
    block_starts, diagonal_starts, all_tails, all_weights = edges
    n_axes = points.shape[1]
    work = np.zeros((3 * n_axes + 2, BLOCK_POINTS), np.float32)
    own, steps, sums = work[:n_axes], work[n_axes : 2 * n_axes], work[2 * n_axes : 3 * n_axes]
    other, squares = work[-2], work[-1]
    for block in range(start, stop):
        top = block * BLOCK_POINTS
        for i in range(min(BLOCK_POINTS, len(points) - top)):
            for axis in range(n_axes):
                own[axis, i] = points[top + i, axis]
        for diagonal in range(block_starts[block], block_starts[block + 1]):
            first = diagonal_starts[diagonal]
            count = diagonal_starts[diagonal + 1] - first
            tails, weights = all_tails[first:], all_weights[first:]
            for axis in range(n_axes):
                for i in range(np.uint64(count)):
                    other[i] = points[tails[i], np.uint64(axis)]
                _take_steps(own[axis, :count], other, axis == 0, steps[axis], squares)
            if b == 1:
                for i in range(np.uint64(count)):
                    squares[i] = weights[i] / (_ONE + a * squares[i])
            else:
                for i in range(np.uint64(count)):
                    power = _power(squares[i], b)
                    squares[i] = weights[i] * power / (squares[i] * (_ONE + a * power))
            _add_steps(steps, squares, count, sums)
        _flush(sums, top, out)


@inline
def _steps_to_run(columns: np.ndarray, top: int, first: int, steps: np.ndarray, squares: np.ndarray) -> None:
    """From the block that starts at ``top`` to as many points from ``first`` on."""
    for axis in range(len(columns)):
        _take_steps(
            columns[axis, top : top + BLOCK_POINTS], columns[axis, first:], axis == 0, steps[axis], squares
        )


@jit
def _repel_sample(
    columns: np.ndarray,
    shifts: np.ndarray,
    a: np.float32,
    b: np.float32,
    start: int,
    stop: int,
    out: np.ndarray,
) -> None:
    n_axes = len(columns)
    work = np.zeros((2 * n_axes + 1, BLOCK_POINTS), np.float32)
    steps, sums, squares = work[:n_axes], work[n_axes : 2 * n_axes], work[-1]
    for block in range(start, stop):
        top = block * BLOCK_POINTS
        for shift in shifts[block]:
            _steps_to_run(columns, top, (top + shift) % len(out), steps, squares)
            for i in range(np.uint64(len(squares))):
                squares[i] = (b + b) / ((squares[i] + _SOFTENING) * (_ONE + a * _power(squares[i], b)))
            for axis in range(n_axes):
                for i in range(np.uint64(len(squares))):
                    sums[axis, i] += min(max(squares[i] * steps[axis, i], -_MOST_FORCE), _MOST_FORCE)
        _flush(sums, top, out)


@jit
def _repel_all(columns: np.ndarray, start: int, stop: int, out: np.ndarray) -> None:
    n_axes = len(columns)
    work = np.zeros((2 * n_axes + 2, BLOCK_POINTS), np.float32)
    steps, sums, squares = work[:n_axes], work[n_axes : 2 * n_axes + 1], work[-1]
    for block in range(start, stop):
        top = block * BLOCK_POINTS
        for first in range(len(out)):
            _steps_to_run(columns, top, first, steps, squares)
            for i in range(np.uint64(len(squares))):
                similarity = _ONE / (_ONE + squares[i])
                sums[n_axes, i] += similarity
                squares[i] = similarity * similarity
            _add_steps(steps, squares, BLOCK_POINTS, sums)
        _flush(sums, top, out)


@inline
def _spline(position: np.float32) -> tuple[np.uint64, tuple[np.float32, ...], tuple[np.float32, ...]]:
    """The first of the four nodes round a position, and their splines' values and slopes there."""
    below, half, sixth = np.floor(position), np.float32(1 / 2), np.float32(1 / 6)
    t = position - below
    u = _ONE - t
    inner = np.float32(2 / 3) - half * t * t * (_ONE + u), np.float32(2 / 3) - half * u * u * (_ONE + t)
    values = sixth * u * u * u, inner[0], inner[1], sixth * t * t * t
    slopes = -half * u * u, t * (half * t - _ONE - u), u * (_ONE + t - half * u), half * t * t
    return np.uint64(np.int64(below) - 1), values, slopes


@jit
def _spread(positions: np.ndarray, grid: np.ndarray) -> None:
    for i in range(len(positions)):
        row, x, _ = _spline(positions[i, 0])
        column, y, _ = _spline(positions[i, 1])
        for r in range(4):
            for c in range(4):
                grid[row + np.uint64(r), column + np.uint64(c)] += x[r] * y[c]


@jit
def _slopes(positions: np.ndarray, grid: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(positions)):
        row, x, x_slopes = _spline(positions[i, 0])
        column, y, y_slopes = _spline(positions[i, 1])
        along_x = along_y = np.float32(0)
        for r in range(4):
            level = slope = np.float32(0)
            for c in range(4):
                value = grid[row + np.uint64(r), column + np.uint64(c)]
                level += value * y[c]
                slope += value * y_slopes[c]
            along_x += level * x_slopes[r]
            along_y += slope * x[r]
        out[i, 0], out[i, 1] = along_x, along_y
