"""The compiled E-step of probabilistic PCA.

A row's matrix is a sum over its observed columns, or the sum over all less that over its missing ones,
whichever list is shorter. The matrices of several rows are then swept at once, one in each lane of a vector.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from fewdims.kernels.buffers import aligned, ceil_div, read_only, round_up
from fewdims.kernels.simd import fma, inline, jit, load, splat, store, tile

from .model import LatentModel, SufficientStatistics
from .sweep_kernels import LANES, REGISTER, SweepBuffers, sweep_buffers, sweep_rows

_HEIGHT, _TILE = 64, 8
# Where the variance is more times the noise than this, a difference of sums would lose digits.
_SAFE_TO_SUBTRACT = 1e5
_add_tile = tile(_TILE, 1)


class _Tables(NamedTuple):
    """A model, laid out for the kernel."""

    scaled: Array  # the coefficients over the noise variance
    products: Array  # each column's packed outer product, in runs of entries so that a table stays in cache
    complete: Array  # what complete rows share: the covariance of z, and a last row to take from products
    precision: float
    log_determinant: float
    may_subtract: bool


class _Results(NamedTuple):
    means: Array
    deviances: Array
    column_moments: Array  # of incomplete rows, in runs; then what to take from all columns, and the total
    column_products: Array
    complete_moments: Array


class _Slots(NamedTuple):
    """The incomplete rows among the `_HEIGHT` at hand."""

    rows: Array
    columns: Array  # the list to sum over
    lengths: Array
    signs: Array  # −1 if the list is of the missing columns


class CompiledPosterior:
    def __init__(self, model: LatentModel) -> None:
        coefficients, precision = np.array(model.coefficients, order="C"), 1 / model.noise_variance
        n_columns, size = coefficients.shape
        self.size, self.n_entries = size, size * (size + 1) // 2
        scaled = aligned((n_columns, round_up(size, REGISTER)), np.float64)
        scaled[:, :size] = coefficients * precision
        products = aligned((ceil_div(self.n_entries, LANES), n_columns + 1, LANES), np.float64)
        _multiply(coefficients, scaled, products)

        total = coefficients.T @ scaled[:, :size]
        latent_precision = total[:-1, :-1] + np.eye(size - 1)
        complete = aligned((size, scaled.shape[1]), np.float64)
        complete[:-1, : size - 1] = np.linalg.inv(latent_precision)
        complete[-1, :size] = total[-1]
        log_determinant = float(np.linalg.slogdet(latent_precision)[1])
        may_subtract = bool(total.trace() < _SAFE_TO_SUBTRACT * n_columns)
        self.tables = _Tables(scaled, products, complete, float(precision), log_determinant, may_subtract)

    def means(self, rows: Array) -> tuple[Array, Array]:
        results = self._run(rows, np.empty(0))
        return results.means[: len(rows), : self.size], results.deviances

    def statistics(self, rows: Array, weights: Array) -> SufficientStatistics:
        size, n_columns, results = self.size, rows.shape[1], self._run(rows, weights)
        moments = results.complete_moments
        moments[:-1] += moments[-1, size - 1] * self.tables.complete[:-1]
        of_complete = moments[:, :size][np.tri(size, dtype=bool)]
        sums = results.column_moments.transpose(1, 0, 2).reshape(n_columns + 2, -1)[:, : self.n_entries]
        return SufficientStatistics(
            results.deviances @ weights,
            of_complete + sums[-1],
            sums[:-2] + (of_complete - sums[-2]),
            results.column_products[:n_columns, :size],
        )

    def _run(self, rows: Array, weights: Array) -> _Results:
        """Without weights, only the means and the deviances are found."""
        n_rows, n_columns = rows.shape
        width, padded_columns = self.tables.scaled.shape[1], round_up(n_columns, _TILE)
        n_runs, n_summed = (len(self.tables.products), padded_columns) if len(weights) else (0, 0)
        results = _Results(
            np.zeros((round_up(n_rows, _TILE), width)),
            np.empty(n_rows),
            aligned((n_runs, n_columns + 2, LANES), np.float64),
            aligned((n_summed, width), np.float64),
            np.zeros((self.size, width)),
        )
        slots = _Slots(
            np.empty(_HEIGHT, np.intp),
            np.empty((_HEIGHT, n_columns + 1), np.uint32),
            np.empty(_HEIGHT, np.intp),
            np.empty(_HEIGHT),
        )
        rows, weights = read_only(np.ascontiguousarray(rows)), np.array(weights, np.float64)
        padded = np.zeros((_HEIGHT, padded_columns))
        _expect(rows, weights, self.tables, results, slots, padded, sweep_buffers(_HEIGHT, self.size))
        return results


@jit
def _multiply(coefficients: Array, scaled: Array, products: Array) -> None:
    """Each column's packed product with itself, and after the last column, minus their sum."""
    n_columns, size = coefficients.shape
    for column in range(n_columns):
        at = np.uint64(0)
        for i in range(size):
            for j in range(i + 1):
                product = coefficients[column, i] * scaled[column, j]
                products[at // np.uint64(LANES), column, at % np.uint64(LANES)] = product
                at += np.uint64(1)
    for run in range(len(products)):
        first, whole = run * (n_columns + 1) * LANES, splat(products, 0, LANES)
        for column in range(n_columns):
            whole = whole - load(products, first + column * LANES, LANES)
        store(products, first + n_columns * LANES, whole)


@jit
def _expect(
    rows: Array,
    weights: Array,
    tables: _Tables,
    results: _Results,
    slots: _Slots,
    padded: Array,
    buffers: SweepBuffers,
) -> None:
    """A few rows at a time. Each incomplete one takes a slot, for its list of columns and its matrix."""
    means, deviances, packed = results.means, results.deviances, buffers.packed
    (n_rows, n_columns), (size, width) = rows.shape, tables.complete.shape
    last_row, summing = size * (size - 1) // 2, len(weights) > 0
    n_missing, spare = np.empty(_HEIGHT, np.intp), np.empty((_HEIGHT, width))
    for start in range(0, n_rows, _HEIGHT):
        height, count = min(_HEIGHT, n_rows - start), int(np.intp(0))  # A literal would compile twice.
        _pad(rows, start, height, padded, deviances, n_missing)
        _project(padded, height, tables.scaled, means, start)
        for row in range(start, start + height):
            deviances[row] = deviances[row] * tables.precision - 2 * means[row, size - 1]
            if n_missing[row - start]:
                subtract = tables.may_subtract and 2 * n_missing[row - start] < n_columns
                slots.rows[count], slots.signs[count] = row, -1 if subtract else 1
                slots.lengths[count] = _list(padded, row - start, n_columns, subtract, slots.columns, count)
                count += 1
            else:
                deviances[row] += tables.log_determinant + _solve_complete(means, row, tables.complete, spare)
                for i in range(size if summing else 0):
                    _add_row(results.complete_moments, i, weights[row] * means[row, i], means, row)

        _gather(tables.products, slots, count, packed)
        for slot in range(count):
            for i in range(size - 1):
                packed[slot, i * (i + 3) // 2] += 1
                packed[slot, last_row + i] = means[slots.rows[slot], i] - packed[slot, last_row + i]
        sweep_rows(buffers, count)
        for slot in range(count):
            deviances[slots.rows[slot]] += buffers.deviances[slot]
            for i in range(size):
                means[slots.rows[slot], i] = packed[slot, last_row + i]
        if summing:
            _scatter(packed, slots, count, weights, results.column_moments)
            _add_products(padded, height, weights, means, start, spare, results.column_products)


@inline
def _pad(rows: Array, start: int, height: int, padded: Array, squares: Array, n_missing: Array) -> None:
    """Copy into rows of whole tiles, taking each one's sum of squares and missing count on the way."""
    for row in range(height):
        summed, zeros = 0.0, 0
        for j in range(rows.shape[1]):
            padded[row, j] = cell = rows[start + row, j]
            summed += cell * cell
            zeros += cell == 0
        squares[start + row], n_missing[row] = summed, zeros


@inline
def _project(rows: Array, height: int, scaled: Array, means: Array, start: int) -> None:
    n_padded, (n_columns, width) = rows.shape[1], scaled.shape
    for row in range(0, height, _TILE):
        for at in range(0, width, REGISTER):
            to = (start + row) * width + at, width
            _add_tile(means, to, rows, (row * n_padded, n_padded, 1), scaled, (at, width), n_columns)


@inline
def _add_products(
    rows: Array, height: int, weights: Array, means: Array, start: int, spare: Array, sums: Array
) -> None:
    n_padded, width = sums.shape
    for row in range(height):
        for at in range(0, width, REGISTER):
            store(spare, row * width + at, weights[start + row] * load(means, (start + row) * width + at))
    for j in range(0, n_padded, _TILE):
        for at in range(0, width, REGISTER):
            _add_tile(sums, (j * width + at, width), rows, (j, 1, n_padded), spare, (at, width), height)


@inline
def _list(rows: Array, row: int, n_columns: int, subtract: bool, lists: Array, slot: int) -> int:
    """List the observed columns, or else the others and the place of their whole sum. Return the count."""
    length = np.uint64(0)
    for j in range(n_columns):
        lists[slot, length] = j
        length += np.uint64((rows[row, j] == 0) == subtract)
    lists[slot, length] = n_columns
    return int(np.int64(length)) + subtract


@inline
def _solve_complete(means: Array, row: int, complete: Array, spare: Array) -> float:
    """Turn a complete row's products into its means. Return the rest of its distance."""
    size, width = complete.shape
    distance = complete[size - 1, size - 1]
    for i in range(width):
        spare[0, i], means[row, i] = means[row, i] - complete[size - 1, i], 0
    for i in range(size - 1):
        _add_row(means, row, spare[0, i], complete, i)
    for i in range(size - 1):
        distance -= spare[0, i] * means[row, i]
    means[row, size - 1] = 1
    return distance


@inline
def _add_row(target: Array, to: int, factor: float, source: Array, row: int) -> None:
    width = target.shape[1]
    for at in range(0, width, REGISTER):
        summed = fma(factor, load(source, row * width + at), load(target, to * width + at))
        store(target, to * width + at, summed)


@inline
def _gather(products: Array, slots: _Slots, count: int, packed: Array) -> None:
    for run in range(len(products)):
        first = run * products.shape[1] * LANES
        for slot in range(count):
            summed = splat(products, 0, LANES)
            for at in range(slots.lengths[slot]):
                summed = summed + load(products, first + np.intp(slots.columns[slot, at]) * LANES, LANES)
            store(packed, slot * packed.shape[1] + run * LANES, summed * slots.signs[slot])


@inline
def _scatter(packed: Array, slots: _Slots, count: int, weights: Array, sums: Array) -> None:
    """The transpose of ``_gather``, with one more line for the sum over all rows."""
    for run in range(len(sums)):
        first, overall = run * sums.shape[1] * LANES, ((run + 1) * sums.shape[1] - 1) * LANES
        for slot in range(count):
            moments = load(packed, slot * packed.shape[1] + run * LANES, LANES) * weights[slots.rows[slot]]
            store(sums, overall, moments + load(sums, overall, LANES))
            moments = moments * slots.signs[slot]
            for at in range(slots.lengths[slot]):
                place = first + np.intp(slots.columns[slot, at]) * LANES
                store(sums, place, moments + load(sums, place, LANES))
