"""Compiled Gram-Schmidt of a block of rows against others of the same array, in place.

BLAS would copy the basis first, which doubles the cost of so thin a product. Ranges are pairs of
``(start, stop)``: the block holds whole fours of rows, and the columns whole runs of 24.
"""

import numpy as np

from fewdims.kernels import simd
from fewdims.kernels.simd import fma, jit, lanes, load, splat, tile, total

Range = tuple[int, int]

# The block stays in cache for this many columns, and the prefetcher follows this many rows.
_RUN = 3072
_STREAMS = 8

_tile = tile(4, 3)


@jit
def add_coefficients(store: np.ndarray, basis: Range, block: Range, columns: Range, out: np.ndarray) -> None:
    """``out += store[basis] · store[block]ᵀ``."""
    length = store.shape[1]
    for start in range(columns[0], columns[1], _RUN):
        for row in range(basis[0], basis[1], 2):
            for first in range(block[0], block[1], 4):
                p0 = p1 = p2 = p3 = q0 = q1 = q2 = q3 = splat(store, 0)
                for j in range(start, min(start + _RUN, columns[1]), lanes(store)):
                    p, q = load(store, row * length + j), load(store, (row + 1) * length + j)
                    at = first * length + j
                    w0, w1 = load(store, at), load(store, at + length)
                    w2, w3 = load(store, at + 2 * length), load(store, at + 3 * length)
                    p0, p1, p2, p3 = fma(p, w0, p0), fma(p, w1, p1), fma(p, w2, p2), fma(p, w3, p3)
                    q0, q1, q2, q3 = fma(q, w0, q0), fma(q, w1, q1), fma(q, w2, q2), fma(q, w3, q3)
                sums = total(p0), total(p1), total(p2), total(p3), total(q0), total(q1), total(q2), total(q3)
                for i in range(4 * min(2, basis[1] - row)):
                    out[row - basis[0] + i // 4, first - block[0] + i % 4] += sums[i]


@jit
def add_combination(store: np.ndarray, basis: Range, block: Range, columns: Range, mix: np.ndarray) -> None:
    """``store[block] += mixᵀ · store[basis]``."""
    length, width = store.shape[1], mix.shape[1]
    for start in range(columns[0], columns[1], _RUN):
        for row in range(basis[0], basis[1], _STREAMS):
            depth = min(_STREAMS, basis[1] - row)
            for first in range(block[0], block[1], 4):
                a = ((row - basis[0]) * width + first - block[0], 1, width)
                for j in range(start, min(start + _RUN, columns[1]), 3 * lanes(store)):
                    _tile(
                        store, (first * length + j, length), mix, a, store, (row * length + j, length), depth
                    )


@jit
def set_rows(store: np.ndarray, block: Range, columns: np.ndarray) -> None:
    """``store[block] = columnsᵀ``."""
    for first in range(0, block[1] - block[0], 4):
        at, row = np.uint64(first), block[0] + first
        r0, r1, r2, r3 = store[row], store[row + 1], store[row + 2], store[row + 3]
        for j in range(np.uint64(len(columns))):
            r0[j], r1[j] = columns[j, at], columns[j, at + np.uint64(1)]
            r2[j], r3[j] = columns[j, at + np.uint64(2)], columns[j, at + np.uint64(3)]


@jit
def mixed_columns(store: np.ndarray, block: Range, mix: np.ndarray, out: np.ndarray) -> None:
    """``out = store[block]ᵀ · mix``, for a block of four rows."""
    r0, r1, r2, r3 = store[block[0]], store[block[0] + 1], store[block[0] + 2], store[block[0] + 3]
    m0, m1, m2, m3 = load(mix, 0, 4), load(mix, 4, 4), load(mix, 8, 4), load(mix, 12, 4)
    for j in range(len(out)):
        at = np.uint64(j)
        simd.store(out, 4 * j, fma(r0[at], m0, m1 * r1[at]) + fma(r2[at], m2, m3 * r3[at]))
