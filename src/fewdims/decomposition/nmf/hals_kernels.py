"""Compiled HALS and least squares. A tile of rows is transposed, so that each lane of a vector is one row."""

import numpy as np
from scipy.sparse import csr_array

from fewdims.kernels.buffers import aligned
from fewdims.kernels.compiler import REGISTER_BYTES
from fewdims.kernels.csr import CsrArrays, csr_arrays
from fewdims.kernels.simd import fma, jit, lanes, load, maximum, prefetch, splat, store, tile, total
from fewdims.kernels.simd.rows import transpose, upcoming
from fewdims.matrix import select_backend
from fewdims.typing import Block

from .factors import Iterates
from .hals import EMPTY, SWEEPS, PortableHals, Totals
from .least_squares import DAMPING, MAX_STEPS, TOLERANCE, Splitting

TILE = 64
# As many float64 rows as fit in the registers.
_HALF = TILE // 2
_GRAM_ROWS = 8
_add_gram_tile = tile(_GRAM_ROWS, 1)


class CompiledHals(PortableHals):
    """`HalsBackend` on the kernels. The products of dense blocks are the usual ones."""

    lanes = REGISTER_BYTES // 4

    def times(self, block: Block, components: np.ndarray) -> np.ndarray:
        return select_backend(block, dense=super().times, csr=_csr_times)(block, components)

    def transposed_times(self, block: Block, weights: np.ndarray) -> np.ndarray:
        return select_backend(block, dense=super().transposed_times, csr=_csr_transposed_times)(
            block, weights
        )

    def update(
        self, products: np.ndarray, factor: Iterates, gram: np.ndarray, l1: float, momentum: float
    ) -> Totals:
        couplings = -np.ascontiguousarray(gram)
        np.fill_diagonal(couplings, 0)
        scales = (gram.diagonal() > EMPTY) / (gram.diagonal() + EMPTY)
        own_gram = np.zeros((products.shape[1],) * 2)
        products, tiles = np.require(products, requirements=["C", "W"]), _tiles(products)
        own_sum, overlap = _update(
            products, factor, couplings, scales, float(l1), float(momentum), tiles, own_gram
        )
        return own_gram, own_sum, overlap

    def least_squares(self, splitting: Splitting, targets: np.ndarray) -> np.ndarray:
        out = np.empty((len(targets), len(splitting.scales)))
        _least_squares(np.require(targets, requirements=["C", "W"]), *splitting[:-1], _tiles(targets), out)
        return out


def _tiles(factor: np.ndarray) -> np.ndarray:
    """Working space: four tiles of this factor."""
    return aligned((4, factor.shape[1] * TILE), factor.dtype)


def _csr_times(block: csr_array, components: np.ndarray) -> np.ndarray:
    """`matrix.blocks` multiplies CSR in float64, which would make a whole fit take twice as long."""
    out = np.empty((block.shape[0], components.shape[1]), components.dtype)
    _gather(csr_arrays(block), components, out)
    return out


def _csr_transposed_times(block: csr_array, weights: np.ndarray) -> np.ndarray:
    out = aligned((block.shape[1], weights.shape[1]), weights.dtype)
    _scatter(csr_arrays(block), weights, out)
    return out


@jit
def _gather(rows: CsrArrays, factor: np.ndarray, out: np.ndarray) -> None:
    """``out = rows · factor``, three registers at a time. The last ones may overlap."""
    starts, columns, values = rows
    width, lane = factor.shape[1], lanes(factor)
    for row in range(len(out)):
        for j0 in range(0, width, 3 * lane):
            j1, j2 = min(j0 + lane, width - lane), min(j0 + 2 * lane, width - lane)
            sum0 = sum1 = sum2 = splat(factor, 0)
            for entry in range(starts[row], starts[row + 1]):
                value, at = values[entry], np.int64(columns[entry]) * width
                ahead = np.int64(upcoming(columns, entry)) * width
                prefetch(factor, ahead + j0)
                prefetch(factor, ahead + j2)
                sum0 = fma(value, load(factor, at + j0), sum0)
                sum1 = fma(value, load(factor, at + j1), sum1)
                sum2 = fma(value, load(factor, at + j2), sum2)
            store(out, row * width + j0, sum0)
            store(out, row * width + j1, sum1)
            store(out, row * width + j2, sum2)


@jit
def _scatter(rows: CsrArrays, factor: np.ndarray, out: np.ndarray) -> None:
    """``out += rowsᵀ · factor``, likewise. Registers that overlap are all loaded before any is stored."""
    starts, columns, values = rows
    width, lane = factor.shape[1], lanes(factor)
    for row in range(len(factor)):
        for j0 in range(0, width, 3 * lane):
            j1, j2 = min(j0 + lane, width - lane), min(j0 + 2 * lane, width - lane)
            own0, own1, own2 = (
                load(factor, row * width + j0),
                load(factor, row * width + j1),
                load(factor, row * width + j2),
            )
            for entry in range(starts[row], starts[row + 1]):
                value, at = values[entry], np.int64(columns[entry]) * width
                ahead = np.int64(upcoming(columns, entry)) * width
                prefetch(out, ahead + j0)
                prefetch(out, ahead + j2)
                sum0 = fma(value, own0, load(out, at + j0))
                sum1 = fma(value, own1, load(out, at + j1))
                sum2 = fma(value, own2, load(out, at + j2))
                store(out, at + j0, sum0)
                store(out, at + j1, sum1)
                store(out, at + j2, sum2)


@jit
def _update(
    products: np.ndarray,
    factor: Iterates,
    couplings: np.ndarray,
    scales: np.ndarray,
    l1: float,
    momentum: float,
    tiles: np.ndarray,
    gram: np.ndarray,
) -> tuple[float, float]:
    """`HalsBackend.update`. It fills ``gram``, and returns the other two totals."""
    value, extrapolated = factor
    width, lane = value.shape[1], lanes(value)
    targets, coordinates, rows = tiles[0], tiles[1], tiles[2]
    own_sum = overlap = 0.0
    for top in range(0, len(value), TILE):
        count = min(TILE, len(value) - top)
        _transpose_in(products, top, rows, targets)
        _transpose_in(extrapolated, top, rows, coordinates)
        for _ in range(SWEEPS):
            _sweep(targets, coordinates, couplings, scales, l1)
        _transpose_out(coordinates, rows)
        sums = overlaps = splat(rows, 0)
        for at in range(0, count * width, lane):
            place, new = top * width + at, load(rows, at)
            ahead = maximum(fma(momentum, new - load(value, place), new), 0)
            store(value, place, new)
            store(extrapolated, place, ahead)
            sums, overlaps = sums + ahead, fma(ahead, load(products, place), overlaps)
        own_sum, overlap = own_sum + total(sums), overlap + total(overlaps)
        for i in range(0, width, _GRAM_ROWS):
            for j in range(0, i + _GRAM_ROWS, lane):
                left, right = (top * width + i, 1, width), (top * width + j, width)
                _add_gram_tile(gram, (i * width + j, width), extrapolated, left, extrapolated, right, count)
    for i in range(width):
        for j in range(i):
            gram[j, i] = gram[i, j]
    return own_sum, overlap


@jit
def _sweep(
    targets: np.ndarray, coordinates: np.ndarray, couplings: np.ndarray, scales: np.ndarray, l1: float
) -> None:
    for i in range(len(scales)):
        if scales[i]:
            running = load(targets, i * TILE, TILE) - l1
            for j in range(np.uint64(len(scales))):
                running = fma(couplings[i, j], load(coordinates, j * TILE, TILE), running)
            store(coordinates, i * TILE, maximum(running * scales[i], 0))


@jit
def _least_squares(
    targets: np.ndarray,
    guess: np.ndarray,
    offset: np.ndarray,
    reflection: np.ndarray,
    scales: np.ndarray,
    tiles: np.ndarray,
    out: np.ndarray,
) -> None:
    """`least_squares.solve`, for half a tile of rows at a time."""
    k, zeros = len(scales), splat(targets, 0, _HALF)
    transposed, points, offsets, sizes = tiles[0], tiles[1], tiles[2], tiles[3]
    for top in range(0, len(targets), _HALF):
        half = top % TILE
        if half == 0:
            _transpose_in(targets, top, sizes, transposed)
        for i in range(k):
            point = shift = zeros
            for j in range(np.uint64(k)):
                target = load(transposed, half + np.int64(j) * TILE, _HALF)
                point, shift = fma(guess[i, j], target, point), fma(offset[i, j], target, shift)
            store(points, i * TILE, point)
            store(offsets, i * TILE, shift)
        _iterate(reflection, points, offsets, sizes)
        for row in range(min(_HALF, len(targets) - top)):
            least = 0.0
            for i in range(k):
                least += TOLERANCE * sizes[i * TILE + row]
            for i in range(k):
                weight = points[i * TILE + row]
                out[top + row, i] = 2 * scales[i] * weight if weight > least else 0


@jit
def _iterate(reflection: np.ndarray, points: np.ndarray, offsets: np.ndarray, sizes: np.ndarray) -> None:
    """Step half a tile of ``points`` until all are solved. ``sizes`` is left with their absolute values."""
    k = len(reflection)
    for _ in range(MAX_STEPS):
        for at in range(0, k * TILE, TILE):
            point = load(points, at, _HALF)
            store(sizes, at, maximum(point, 0 - point))
        excess = splat(points, 0, _HALF)
        for i in range(k):
            before = load(points, i * TILE, _HALF)
            point = fma(DAMPING, before, load(offsets, i * TILE, _HALF))
            for j in range(np.uint64(k)):
                point = fma(reflection[i, j], load(sizes, np.int64(j) * TILE, _HALF), point)
            change = maximum(point - before, before - point)
            excess = fma(-TOLERANCE, load(sizes, i * TILE, _HALF), excess + change)
            store(points, i * TILE, point)
        if total(maximum(excess, 0)) == 0:
            break


@jit
def _transpose_in(factor: np.ndarray, top: int, spare: np.ndarray, columns: np.ndarray) -> None:
    """Transpose a tile of rows into ``columns``. A short last tile is first padded, in ``spare``."""
    width, lane = factor.shape[1], lanes(factor)
    cells, first = factor.ravel(), top * width
    if top + TILE > len(factor):
        for at in range(len(spare)):
            spare[at] = cells[first + at] if first + at < len(cells) else 0
        cells, first = spare, 0
    for i in range(0, TILE, lane):
        for j in range(0, width, lane):
            transpose(cells, first + i * width + j, width, columns, j * TILE + i, TILE)


@jit
def _transpose_out(columns: np.ndarray, rows: np.ndarray) -> None:
    width, lane = len(columns) // TILE, lanes(rows)
    for i in range(0, TILE, lane):
        for j in range(0, width, lane):
            transpose(columns, j * TILE + i, TILE, rows, i * width + j, width)
