"""The compiled twin of ``Latent.expect``.

A row's matrix is a sum over its observed columns, or the sum over all less that over its gaps, whichever list
is shorter. The matrices of several rows are then solved at once, one in each lane of a vector.
"""

from typing import Any

import numpy as np

from fewdims.kernels.simd import REGISTER_BYTES, aligned, fma, inline, jit, load, round_up, splat, store, tile
from fewdims.kernels.simd.rows import transpose

_LANES, _REGISTER = 16, REGISTER_BYTES // 8
_HEIGHT, _TILE = 64, 8
# Where the variance is more times the noise than this, a difference of sums would lose digits.
_SAFE_TO_SUBTRACT = 1e5
_add_tile = tile(_TILE, 1)


class Tables:
    """A model, laid out for the kernel. Packed entries are cut into runs, so that a table stays in cache."""

    def __init__(self, coefficients: np.ndarray, noise: float) -> None:
        (n_columns, size), self.precision = coefficients.shape, 1 / noise
        self.size, self.n_entries = size, size * (size + 1) // 2
        self.scaled = aligned((n_columns, round_up(size, _REGISTER)), np.float64)
        self.scaled[:, :size] = coefficients / noise
        self.products = aligned((-(-self.n_entries // _LANES), n_columns + 1, _LANES), np.float64)
        _multiply(coefficients, self.scaled, self.products)
        whole = coefficients.T @ self.scaled[:, :size]
        self.subtracts = bool(whole.trace() < _SAFE_TO_SUBTRACT * n_columns)
        # What complete rows share: the covariance, and a last row to take from their products.
        self.shared, precision = aligned((size, self.scaled.shape[1]), np.float64), whole[:-1, :-1]
        precision += np.eye(size - 1)
        self.shared[:-1, : size - 1], self.shared[-1, :size] = np.linalg.inv(precision), whole[-1]
        self.log_determinant = np.linalg.slogdet(precision)[1]

    def expect(self, rows: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, tuple]:
        (n_rows, n_columns), size, summing = rows.shape, self.size, weights is not None
        width, wide = self.scaled.shape[1], round_up(n_columns, _TILE)
        means, misfits = np.zeros((round_up(n_rows, _TILE), width)), np.empty(n_rows)
        by_column = aligned((len(self.products) * summing, n_columns + 2, _LANES), np.float64)
        targets, of_complete = aligned((wide * summing, width), np.float64), np.zeros((size, width))
        slots = np.empty((_HEIGHT, n_columns + 1), np.uint32), tuple(np.empty((3, _HEIGHT), np.intp))
        _expect(
            np.ascontiguousarray(rows),
            np.array(weights if summing else [], np.float64),
            (self.scaled, self.products, self.shared, self.precision, self.log_determinant, self.subtracts),
            (means, misfits, by_column, targets, of_complete),
            (np.zeros((_HEIGHT, wide)), *slots, *_scratch(_HEIGHT, size)),
        )
        if not summing:
            return means[:n_rows, :size], misfits, ()
        of_complete[:-1] += of_complete[-1, size - 1] * self.shared[:-1]
        complete = of_complete[:, :size][np.tri(size, dtype=bool)]
        sums = by_column.transpose(1, 0, 2).reshape(n_columns + 2, -1)[:, : self.n_entries]
        found = complete + sums[-1], sums[:-2] + (complete - sums[-2]), targets[:n_columns, :size]
        return means[:n_rows, :size], misfits, found


def solve(systems: np.ndarray, targets: np.ndarray) -> np.ndarray:
    (count, size), start = targets.shape, systems.shape[1]
    packed, *rest = _scratch(round_up(count, _LANES), size + 1)
    packed[:count, :start], packed[:count, start : start + size] = systems, targets
    _condition(packed, count, *rest)
    return packed[:count, start : start + size]


def _scratch(height: int, size: int) -> tuple[np.ndarray, ...]:
    """The packed matrices, and the other arrays of ``_condition``."""
    width = round_up(size * (size + 1) // 2, _LANES)
    shapes = (height, width), (height,), (width, _LANES), (size, _LANES)
    return tuple(aligned(shape, np.float64) for shape in shapes)


@jit
def _multiply(coefficients: np.ndarray, scaled: np.ndarray, products: np.ndarray) -> None:
    """Each column's packed product with itself, and after the last column, minus their sum."""
    n_columns, size = coefficients.shape
    for column in range(n_columns):
        at = np.uint64(0)
        for i in range(size):
            for j in range(i + 1):
                product = coefficients[column, i] * scaled[column, j]
                products[at // np.uint64(_LANES), column, at % np.uint64(_LANES)] = product
                at += np.uint64(1)
    for run in range(len(products)):
        first, whole = run * (n_columns + 1) * _LANES, splat(products, 0, _LANES)
        for column in range(n_columns):
            whole = whole - load(products, first + column * _LANES, _LANES)
        store(products, first + n_columns * _LANES, whole)


@jit
def _expect(rows: np.ndarray, weights: np.ndarray, model: Any, found: Any, scratch: Any) -> None:
    """A few rows at a time. Each of them that has gaps takes a slot, for its list and its matrix."""
    scaled, products, shared, precision, log_determinant, subtracts = model
    means, misfits, by_column, targets, of_complete = found
    copy, lists, (owners, lengths, n_gaps), packed, left, lanes, spare = scratch
    (n_rows, n_columns), (size, width) = rows.shape, shared.shape
    last_row, summing = size * (size - 1) // 2, len(weights) > 0
    signs, weighted = np.empty(_HEIGHT), np.empty((_HEIGHT, width))
    for start in range(0, n_rows, _HEIGHT):
        height, count = min(_HEIGHT, n_rows - start), np.intp(0)
        _copy(rows, start, height, copy, misfits, n_gaps)
        _project(copy, height, scaled, means, start)
        for row in range(start, start + height):
            misfits[row] = misfits[row] * precision - 2 * means[row, size - 1]
            if n_gaps[row - start]:
                of_gaps = subtracts and 2 * n_gaps[row - start] < n_columns
                owners[count], signs[count] = row, -1 if of_gaps else 1
                lengths[count] = _list(copy, row - start, n_columns, of_gaps, lists, count)
                count += 1
            else:
                misfits[row] += log_determinant + _solve_complete(means, row, shared, weighted)
                for i in range(size * summing):
                    _add_row(of_complete, i, weights[row] * means[row, i], means, row)

        _gather(products, lists, lengths, signs, count, packed)
        for slot in range(count):
            for i in range(size - 1):
                packed[slot, i * (i + 3) // 2] += 1
                packed[slot, last_row + i] = means[owners[slot], i] - packed[slot, last_row + i]
        _condition(packed, count, left, lanes, spare)
        for slot in range(count):
            misfits[owners[slot]] += left[slot]
            for i in range(size):
                means[owners[slot], i] = packed[slot, last_row + i]
        if summing:
            _scatter(packed, lists, lengths, signs, count, weights, owners, by_column)
            _add_targets(copy, height, weights, means, start, weighted, targets)


@inline
def _copy(rows: Any, start: int, height: int, copy: Any, squares: Any, n_gaps: Any) -> None:
    """Into rows padded to whole tiles, taking each one's sum of squares and count of gaps on the way."""
    for row in range(height):
        summed, zeros = 0.0, 0
        for j in range(rows.shape[1]):
            copy[row, j] = cell = rows[start + row, j]
            summed += cell * cell
            zeros += cell == 0
        squares[start + row], n_gaps[row] = summed, zeros


@inline
def _project(rows: Any, height: int, scaled: Any, means: Any, start: int) -> None:
    wide, (n_columns, width) = rows.shape[1], scaled.shape
    for row in range(0, height, _TILE):
        for at in range(0, width, _REGISTER):
            to = (start + row) * width + at, width
            _add_tile(means, to, rows, (row * wide, wide, 1), scaled, (at, width), n_columns)


@inline
def _add_targets(rows: Any, height: int, weights: Any, means: Any, start: int, spare: Any, sums: Any) -> None:
    wide, width = sums.shape
    for row in range(height):
        for at in range(0, width, _REGISTER):
            store(spare, row * width + at, weights[start + row] * load(means, (start + row) * width + at))
    for j in range(0, wide, _TILE):
        for at in range(0, width, _REGISTER):
            _add_tile(sums, (j * width + at, width), rows, (j, 1, wide), spare, (at, width), height)


@inline
def _list(rows: np.ndarray, row: int, n_columns: int, of_gaps: bool, lists: np.ndarray, slot: int) -> int:
    """List the observed columns, or else the others and the place of their whole sum. Return the count."""
    length = np.uint64(0)
    for j in range(n_columns):
        lists[slot, length] = j
        length += np.uint64((rows[row, j] == 0) == of_gaps)
    lists[slot, length] = n_columns
    return int(np.int64(length)) + of_gaps


@inline
def _solve_complete(means: np.ndarray, row: int, shared: np.ndarray, spare: np.ndarray) -> float:
    """Turn a complete row's products into its means. Return the rest of its distance."""
    size, width = shared.shape
    distance = shared[size - 1, size - 1]
    for i in range(width):
        spare[0, i], means[row, i] = means[row, i] - shared[size - 1, i], 0
    for i in range(size - 1):
        _add_row(means, row, spare[0, i], shared, i)
    for i in range(size - 1):
        distance -= spare[0, i] * means[row, i]
    means[row, size - 1] = 1
    return distance


@inline
def _add_row(target: np.ndarray, to: int, factor: float, source: np.ndarray, row: int) -> None:
    width = target.shape[1]
    for at in range(0, width, _REGISTER):
        summed = fma(factor, load(source, row * width + at), load(target, to * width + at))
        store(target, to * width + at, summed)


@inline
def _gather(products: Any, lists: Any, lengths: Any, signs: Any, count: int, packed: Any) -> None:
    for run in range(len(products)):
        first = run * products.shape[1] * _LANES
        for slot in range(count):
            summed = splat(products, 0, _LANES)
            for at in range(lengths[slot]):
                summed = summed + load(products, first + np.intp(lists[slot, at]) * _LANES, _LANES)
            store(packed, slot * packed.shape[1] + run * _LANES, summed * signs[slot])


@inline
def _scatter(
    packed: Any, lists: Any, lengths: Any, signs: Any, count: int, weights: Any, owners: Any, sums: Any
) -> None:
    """The transpose of ``_gather``, with one more line for the sum over all rows."""
    for run in range(len(sums)):
        first, overall = run * sums.shape[1] * _LANES, ((run + 1) * sums.shape[1] - 1) * _LANES
        for slot in range(count):
            moments = load(packed, slot * packed.shape[1] + run * _LANES, _LANES) * weights[owners[slot]]
            store(sums, overall, moments + load(sums, overall, _LANES))
            moments = moments * signs[slot]
            for at in range(lengths[slot]):
                place = first + np.intp(lists[slot, at]) * _LANES
                store(sums, place, moments + load(sums, place, _LANES))


@jit
def _condition(
    packed: np.ndarray, count: int, misfits: np.ndarray, lanes: np.ndarray, spare: np.ndarray
) -> None:
    """Overwrite the first rows ``[[P, b], [bᵀ, r]]`` with E[uuᵀ], where P is the precision of z."""
    size, width = len(spare), packed.shape[1]
    last = size * (size + 1) // 2 - 1
    for start in range(0, count, _LANES):
        for lane in range(0, _LANES, _REGISTER):
            for at in range(0, width, _REGISTER):
                transpose(packed, (start + lane) * width + at, width, lanes, at * _LANES + lane, _LANES)
        store(misfits, start, splat(misfits, 0, _LANES))
        # A logarithm is slow, and so few pivots cannot overflow.
        for first in range(0, size - 1, 8):
            product = splat(lanes, 1, _LANES)
            for pivot in range(first, min(first + 8, size - 1)):
                product = product * load(lanes, pivot * (pivot + 3) // 2 * _LANES, _LANES)
                _sweep(lanes, pivot, spare)
            store(spare, 0, product)
            for lane in range(_LANES):
                misfits[start + lane] += np.log(spare[0, lane])
        store(misfits, start, load(misfits, start, _LANES) + load(lanes, last * _LANES, _LANES))
        _to_moments(lanes, size)
        for lane in range(0, _LANES, _REGISTER):
            for at in range(0, width, _REGISTER):
                transpose(lanes, at * _LANES + lane, _LANES, packed, (start + lane) * width + at, width)


@inline
def _sweep(lanes: np.ndarray, pivot: int, spare: np.ndarray) -> None:
    size, diagonal = len(spare), _place(pivot, pivot)
    inverse, at = -1.0 / load(lanes, diagonal, _LANES), 0
    for i in range(size):
        store(spare, i * _LANES, load(lanes, _place(i, pivot), _LANES))
    for i in range(size):
        factor = load(spare, i * _LANES, _LANES) * inverse
        for j in range(i + 1):
            store(lanes, at, fma(factor, load(spare, j * _LANES, _LANES), load(lanes, at, _LANES)))
            at += _LANES
    for i in range(size):
        store(lanes, _place(i, pivot), load(spare, i * _LANES, _LANES) * inverse * -1.0)
    store(lanes, diagonal, inverse)


@inline
def _to_moments(lanes: np.ndarray, size: int) -> None:
    means, at = _place(size - 1, 0), 0
    for i in range(size - 1):
        mean = load(lanes, means + i * _LANES, _LANES)
        for j in range(i + 1):
            store(lanes, at, mean * load(lanes, means + j * _LANES, _LANES) - load(lanes, at, _LANES))
            at += _LANES
    store(lanes, _place(size - 1, size - 1), splat(lanes, 1, _LANES))


@inline
def _place(i: int, j: int) -> int:
    return (max(i, j) * (max(i, j) + 1) // 2 + min(i, j)) * _LANES
