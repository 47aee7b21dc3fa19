"""A scan of unit vectors is bound by memory, so this one reads a byte for each coordinate instead of four."""

import numpy as np

from fewdims.matrix import pool
from fewdims.simd import jit, round_up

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
    """The product of every packed row with the query, and a bound on its error."""
    weights = np.zeros(packed.shape[1], np.float32)
    weights[: len(query)] = query / _LEVELS
    scores = np.empty((len(packed), _TILE), np.float32)
    pool.each(lambda at: _scan(packed[at], weights, scores[at]), _tasks(packed))
    return scores.ravel(), float(np.abs(weights).sum()) / 2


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
def _scan(packed: np.ndarray, weights: np.ndarray, scores: np.ndarray) -> None:
    for tile in range(len(packed)):
        total = scores[tile]
        for row in range(_TILE):
            total[row] = 0
        for axis in range(0, len(weights), 4):
            a, b, c, d = (
                packed[tile, axis],
                packed[tile, axis + 1],
                packed[tile, axis + 2],
                packed[tile, axis + 3],
            )
            p, q, r, s = weights[axis], weights[axis + 1], weights[axis + 2], weights[axis + 3]
            for row in range(_TILE):
                total[row] += (
                    p * np.float32(a[row])
                    + q * np.float32(b[row])
                    + r * np.float32(c[row])
                    + s * np.float32(d[row])
                )
