"""The sweep operator (Goodnight, 1979) on many small packed matrices at once, one in each vector lane."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from fewdims.kernels.buffers import aligned, round_up
from fewdims.kernels.simd import REGISTER_BYTES, fma, inline, jit, load, splat, store
from fewdims.kernels.simd.rows import transpose

LANES, REGISTER = 16, REGISTER_BYTES // 8


class SweepBuffers(NamedTuple):
    packed: Array  # a matrix in each row
    deviances: Array
    lanes: Array  # `LANES` matrices, transposed
    spare: Array


def sweep_buffers(n_matrices: int, size: int) -> SweepBuffers:
    height, width = round_up(n_matrices, LANES), round_up(size * (size + 1) // 2, LANES)
    shapes = (height, width), (height,), (width, LANES), (size, LANES)
    return SweepBuffers(*(aligned(shape, np.float64) for shape in shapes))


def solve_packed(systems: Array, targets: Array) -> Array:
    """Solve a packed positive definite system for each row of ``targets``."""
    (count, size), start = targets.shape, systems.shape[1]
    buffers = sweep_buffers(count, size + 1)
    buffers.packed[:count, :start] = systems
    buffers.packed[:count, start : start + size] = targets
    sweep_rows(buffers, count)
    return buffers.packed[:count, start : start + size]


@jit
def sweep_rows(buffers: SweepBuffers, count: int) -> None:
    """Overwrite the first matrices ``[[P, b], [bᵀ, r]]`` with E[uuᵀ], where P is the precision of z."""
    packed, deviances, lanes, spare = buffers
    size, width = len(spare), packed.shape[1]
    last = size * (size + 1) // 2 - 1
    for start in range(0, count, LANES):
        for lane in range(0, LANES, REGISTER):
            for at in range(0, width, REGISTER):
                transpose(packed, (start + lane) * width + at, width, lanes, at * LANES + lane, LANES)
        store(deviances, start, splat(deviances, 0, LANES))
        # A logarithm is slow, and so few pivots cannot overflow.
        for first in range(0, size - 1, 8):
            product = splat(lanes, 1, LANES)
            for pivot in range(first, min(first + 8, size - 1)):
                product = product * load(lanes, pivot * (pivot + 3) // 2 * LANES, LANES)
                _sweep(lanes, pivot, spare)
            store(spare, 0, product)
            for lane in range(LANES):
                deviances[start + lane] += np.log(spare[0, lane])
        store(deviances, start, load(deviances, start, LANES) + load(lanes, last * LANES, LANES))
        _to_moments(lanes, size)
        for lane in range(0, LANES, REGISTER):
            for at in range(0, width, REGISTER):
                transpose(lanes, at * LANES + lane, LANES, packed, (start + lane) * width + at, width)


@inline
def _sweep(lanes: Array, pivot: int, spare: Array) -> None:
    size, diagonal = len(spare), _position(pivot, pivot)
    inverse, at = -1.0 / load(lanes, diagonal, LANES), 0
    for i in range(size):
        store(spare, i * LANES, load(lanes, _position(i, pivot), LANES))
    for i in range(size):
        factor = load(spare, i * LANES, LANES) * inverse
        for j in range(i + 1):
            store(lanes, at, fma(factor, load(spare, j * LANES, LANES), load(lanes, at, LANES)))
            at += LANES
    for i in range(size):
        store(lanes, _position(i, pivot), load(spare, i * LANES, LANES) * inverse * -1.0)
    store(lanes, diagonal, inverse)


@inline
def _to_moments(lanes: Array, size: int) -> None:
    means, at = _position(size - 1, 0), 0
    for i in range(size - 1):
        mean = load(lanes, means + i * LANES, LANES)
        for j in range(i + 1):
            store(lanes, at, mean * load(lanes, means + j * LANES, LANES) - load(lanes, at, LANES))
            at += LANES
    store(lanes, _position(size - 1, size - 1), splat(lanes, 1, LANES))


@inline
def _position(i: int, j: int) -> int:
    return (max(i, j) * (max(i, j) + 1) // 2 + min(i, j)) * LANES
