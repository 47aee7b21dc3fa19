"""The compiled twin of ``posterior._condition``. Each lane of a vector works on the matrix of one row."""

import numpy as np

from fewdims.simd import aligned, fma, jit, load, splat, store

_LANES = 16


def condition(packed: np.ndarray, size: int) -> np.ndarray:
    misfit = np.zeros(packed.shape[1])
    _condition(
        packed, misfit, *(aligned((height, _LANES), np.float64) for height in (len(packed), size, size))
    )
    return misfit


@jit
def _condition(
    packed: np.ndarray, misfit: np.ndarray, tile: np.ndarray, column: np.ndarray, ratio: np.ndarray
) -> None:
    size, n_entries = len(column), len(packed)
    zero = np.intp(0)  # A literal would have _copy compiled once for each place it stands in.
    for start in range(0, len(misfit), _LANES):
        width = min(_LANES, len(misfit) - start)
        for at in range(n_entries):
            store(tile, at * _LANES, splat(tile, 0, _LANES))
        _copy(packed, start, tile, zero, width)
        for pivot in range(size - 1):
            for lane in range(_LANES):
                tile[_place(pivot, pivot), lane] += 1
        for pivot in range(size - 1):
            _sweep(tile, pivot, column, ratio)
            for lane in range(width):
                misfit[start + lane] += np.log(column[pivot, lane])
        for lane in range(width):
            misfit[start + lane] += tile[n_entries - 1, lane]
        _to_moments(tile, size)
        _copy(tile, zero, packed, start, width)


@jit
def _sweep(tile: np.ndarray, pivot: int, column: np.ndarray, ratio: np.ndarray) -> None:
    size, diagonal = len(column), _place(pivot, pivot)
    for lane in range(_LANES):
        ratio[pivot, lane] = -1 / tile[diagonal, lane]
    inverse = load(ratio, pivot * _LANES, _LANES)
    for i in range(size):
        entry = load(tile, _place(i, pivot) * _LANES, _LANES)
        store(column, i * _LANES, entry)
        store(ratio, i * _LANES, entry * inverse)
    at = 0
    for i in range(size):
        factor = load(ratio, i * _LANES, _LANES)
        for j in range(i + 1):
            store(tile, at, fma(factor, load(column, j * _LANES, _LANES), load(tile, at, _LANES)))
            at += _LANES
    for i in range(size):
        store(tile, _place(i, pivot) * _LANES, load(ratio, i * _LANES, _LANES) * -1.0)
    store(tile, diagonal * _LANES, inverse)


@jit
def _to_moments(tile: np.ndarray, size: int) -> None:
    means, at = (len(tile) - size) * _LANES, 0
    for i in range(size - 1):
        mean = load(tile, means + i * _LANES, _LANES)
        for j in range(i + 1):
            store(tile, at, fma(mean, load(tile, means + j * _LANES, _LANES), load(tile, at, _LANES) * -1.0))
            at += _LANES
    store(tile, (len(tile) - 1) * _LANES, splat(tile, 1, _LANES))


@jit
def _copy(source: np.ndarray, start: int, target: np.ndarray, to: int, width: int) -> None:
    for entry in range(len(source)):
        if width == _LANES:
            store(target, entry * target.shape[1] + to, load(source, entry * source.shape[1] + start, _LANES))
        else:
            for lane in range(width):
                target[entry, to + lane] = source[entry, start + lane]


@jit
def _place(i: int, j: int) -> int:
    return max(i, j) * (max(i, j) + 1) // 2 + min(i, j)
