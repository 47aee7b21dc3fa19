"""A scan of unit vectors is bound by memory, so this one reads a byte for each coordinate instead of four."""

import numpy as np

from fewdims.kernels.simd import jit, round_up
from fewdims.matrix import pool

_LEVELS = 127
# Rows lie in tiles, coordinate by coordinate, so that one instruction serves many rows.
_TILE = 256
_TILES_A_TASK = 256


def pack(vectors: np.ndarray) -> np.ndarray:
    """Bytes, as tiles × coordinates × rows, padded with zeros."""
    packed = np.zeros((-(-len(vectors) // _TILE), round_up(vectors.shape[1], 4), _TILE), np.int8)
    pool.each(lambda at: _pack(vectors[at.start * _TILE : at.stop * _TILE], packed[at]), _tasks(packed))
    return packed


def scan(packed: np.ndarray, query: np.ndarray) -> tuple[np.ndarray, float]:
    """The product of every packed row with a unit query, and a bound on its error."""
    query = np.pad(query.astype(np.float64), (0, packed.shape[1] - len(query)))
    # Rounding lengthens a vector by at most this, so the sums fit in 16 bits, which doubles the lanes.
    growth = np.sqrt(len(query)) / 2
    levels = max(32_700 / (_LEVELS + growth) - growth, 0.5)
    weights = np.rint(query * levels).astype(np.int16)
    unit, scores = 1 / (_LEVELS * levels), np.empty((len(packed), _TILE), np.float32)
    pool.each(lambda at: _scan(packed[at], weights, np.float32(unit), scores[at]), _tasks(packed))
    return scores.ravel(), float(np.abs(weights).sum() * unit / 2 + np.linalg.norm(query - weights / levels))


def _tasks(packed: np.ndarray) -> list[slice]:
    return [slice(start, start + _TILES_A_TASK) for start in range(0, len(packed), _TILES_A_TASK)]


@jit
def _pack(vectors: np.ndarray, packed: np.ndarray) -> None:
    for row in range(vectors.shape[0]):
        for axis in range(vectors.shape[1]):
            packed[row // _TILE, axis, row % _TILE] = np.int8(
                np.rint(vectors[row, axis] * np.float32(_LEVELS))
            )


@jit
def _scan(packed: np.ndarray, weights: np.ndarray, unit: np.float32, scores: np.ndarray) -> None:
    total = np.empty(_TILE, np.int16)
    for tile in range(len(packed)):
        total[:] = 0
        for axis in range(0, len(weights), 4):
            four = packed[tile, axis : axis + 4]
            p, q, r, s = weights[axis], weights[axis + 1], weights[axis + 2], weights[axis + 3]
            for row in range(_TILE):
                total[row] += p * four[0, row] + q * four[1, row] + r * four[2, row] + s * four[3, row]
        for row in range(_TILE):
            scores[tile, row] = np.float32(total[row]) * unit
