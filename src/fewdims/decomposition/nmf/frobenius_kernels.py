"""Compiled least squares. A tile of rows is transposed, so that each lane of a vector is one row."""

from typing import Any

import numpy as np

from fewdims.kernels.simd import aligned, fma, inline, jit, lanes, load, maximum, splat, store, tile, total
from fewdims.kernels.simd.rows import (
    get_row,
    prefetch_row,
    set_row,
    transpose,
    upcoming,
    width_token,
    zero_row,
)
from fewdims.matrix import Block
from fewdims.matrix.sparse_compiled import rows_of
from fewdims.matrix.sparse_kernels import Rows

from .frobenius import DEAD
from .least_squares import DAMPING, MOST_STEPS, SOLVED

TILE = 64
# As many float64 rows as fit in the registers.
_HALF = TILE // 2
_GRAM_ROWS = 8
_add_gram_tile = tile(_GRAM_ROWS, 1)


def sparse_times(block: Block, parts: np.ndarray) -> np.ndarray:
    out = np.empty((block.shape[0], parts.shape[1]), parts.dtype)
    _gather(rows_of(block), parts, out, width_token(parts.shape[1]))
    return out


def sparse_transposed_times(block: Block, weights: np.ndarray) -> np.ndarray:
    out = aligned((block.shape[1], weights.shape[1]), weights.dtype)
    _scatter(rows_of(block), weights, out, width_token(weights.shape[1]))
    return out


@jit
def _gather(rows: Rows, parts: np.ndarray, out: np.ndarray, token: np.ndarray) -> None:
    starts, columns, values = rows
    for row in range(len(starts) - 1):
        running = zero_row(parts, token)
        for at in range(starts[row], starts[row + 1]):
            prefetch_row(parts, upcoming(columns, at), token)
            running = fma(values[at], get_row(parts, columns[at], token), running)
        set_row(out, row, running)


@jit
def _scatter(rows: Rows, weights: np.ndarray, out: np.ndarray, token: np.ndarray) -> None:
    starts, columns, values = rows
    for row in range(len(starts) - 1):
        own = get_row(weights, row, token)
        for at in range(starts[row], starts[row + 1]):
            prefetch_row(out, upcoming(columns, at), token)
            column = columns[at]
            set_row(out, column, fma(values[at], own, get_row(out, column, token)))


@jit
def advance(
    products: np.ndarray,
    latest: np.ndarray,
    ahead: np.ndarray,
    system: np.ndarray,
    k: int,
    l1: float,
    push: float,
    sweeps: int,
    gram: np.ndarray,
) -> tuple[float, float]:
    """Update ``latest`` from ``ahead``, then push ``ahead`` past it, and return its sum and its overlap."""
    width, lane = latest.shape[1], lanes(latest)
    (targets, columns, rows, _), (others, scales) = _tiles(latest), _descent(system)
    mass = overlap = 0.0
    for top in range(0, len(latest), TILE):
        count = min(TILE, len(latest) - top)
        _turn_in(products, top, rows, targets)
        _turn_in(ahead, top, rows, columns)
        for _ in range(sweeps):
            _sweep(targets, columns, others, scales, k, l1)
        _turn_out(columns, rows)
        masses = overlaps = splat(rows, 0)
        for at in range(0, count * width, lane):
            place, new = top * width + at, load(rows, at)
            pushed = maximum(fma(push, new - load(latest, place), new), 0)
            store(latest, place, new)
            store(ahead, place, pushed)
            masses, overlaps = masses + pushed, fma(pushed, load(products, place), overlaps)
        mass, overlap = mass + total(masses), overlap + total(overlaps)
        for i in range(0, width, _GRAM_ROWS):
            for j in range(0, i + _GRAM_ROWS, lane):
                left, right = (top * width + i, 1, width), (top * width + j, width)
                _add_gram_tile(gram, (i * width + j, width), ahead, left, ahead, right, count)
    for i in range(width):
        for j in range(i):
            gram[j, i] = gram[i, j]
    return mass, overlap


@jit
def least_squares(
    targets: np.ndarray, guess: np.ndarray, pull: np.ndarray, reflection: np.ndarray, scales: np.ndarray
) -> np.ndarray:
    """`Splitting.solve`, for half a tile of rows at a time."""
    k, (turned, points, offsets, sizes) = len(scales), _tiles(targets)
    out, zeros = np.empty((len(targets), k)), splat(targets, 0, _HALF)
    for top in range(0, len(targets), _HALF):
        half = top % TILE
        if half == 0:
            _turn_in(targets, top, sizes, turned)
        for i in range(k):
            store(points, i * TILE, _combined(guess, i, turned, half, zeros))
            store(offsets, i * TILE, _combined(pull, i, turned, half, zeros))
        for _ in range(MOST_STEPS):
            for at in range(0, k * TILE, TILE):
                store(sizes, at, _size(load(points, at, _HALF)))
            excess = zeros
            for i in range(k):
                before = load(points, i * TILE, _HALF)
                point = _combined(
                    reflection, i, sizes, 0, fma(DAMPING, before, load(offsets, i * TILE, _HALF))
                )
                excess = fma(-SOLVED, load(sizes, i * TILE, _HALF), excess + _size(point - before))
                store(points, i * TILE, point)
            if total(maximum(excess, 0)) == 0:
                break
        for row in range(min(_HALF, len(targets) - top)):
            for i in range(k):
                out[top + row, i] = 2 * scales[i] * max(points[i * TILE + row], 0.0)
    return out


@inline
def _combined(matrix: np.ndarray, i: int, columns: np.ndarray, first: int, running: Any) -> Any:
    for j in range(np.uint64(len(matrix))):
        running = fma(matrix[i, j], load(columns, first + np.int64(j) * TILE, _HALF), running)
    return running


@inline
def _size(vector: Any) -> Any:
    return maximum(vector, 0 - vector)


@jit
def _tiles(factor: np.ndarray) -> tuple[np.ndarray, ...]:
    """Room for four tiles of this factor, on whole cache lines."""
    size = factor.shape[1] * TILE
    tiles = np.zeros(4 * size + TILE, factor.dtype)
    tiles = tiles[-(np.int64(tiles.ctypes.data) // tiles.itemsize) % TILE :]
    return tiles[:size], tiles[size : 2 * size], tiles[2 * size : 3 * size], tiles[3 * size : 4 * size]


@jit
def _descent(system: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """−Gᵢⱼ off the diagonal, and 1 / Gᵢᵢ (0 for a dead part)."""
    others, scales = np.empty_like(system), np.empty(len(system), system.dtype)
    for i in range(len(system)):
        scales[i] = 1 / system[i, i] if system[i, i] > DEAD else 0
        for j in range(len(system)):
            others[i, j] = -system[i, j] if i != j else 0
    return others, scales


@jit
def _sweep(
    targets: np.ndarray, columns: np.ndarray, others: np.ndarray, scales: np.ndarray, k: int, l1: float
) -> None:
    for i in range(k):
        if scales[i]:
            running = load(targets, i * TILE, TILE) - l1
            for j in range(np.uint64(k)):
                running = fma(others[i, j], load(columns, j * TILE, TILE), running)
            store(columns, i * TILE, maximum(running * scales[i], 0))


@jit
def _turn_in(factor: np.ndarray, top: int, spare: np.ndarray, columns: np.ndarray) -> None:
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
def _turn_out(columns: np.ndarray, rows: np.ndarray) -> None:
    width, lane = len(columns) // TILE, lanes(rows)
    for i in range(0, TILE, lane):
        for j in range(0, width, lane):
            transpose(columns, j * TILE + i, TILE, rows, i * width + j, width)
