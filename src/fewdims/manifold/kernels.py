"""Compiled loops: the Gram matrices of long rows' neighbourhoods, and solves with sparse factors."""

import numpy as np

from fewdims.kernels.simd import fma, jit, lanes, load, splat, store, total

# The steps to all of a row's neighbours stay in the nearest cache over this many columns.
_STRETCH = 256


@jit
def grams(own: np.ndarray, rows: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    count, k = neighbours.shape
    found, steps = np.zeros((count, k + 3, k + 3)), np.zeros((k + 3, _STRETCH))
    for start in range(0, rows.shape[1], _STRETCH):
        width = min(_STRETCH, rows.shape[1] - start)
        for a in range(k):
            for t in range(width, _STRETCH):
                steps[a, t] = 0
        for i in range(count):
            centre, gram = own[i, start:], found[i]
            for a in range(k):
                other = rows[neighbours[i, a], start:]
                for t in range(np.uint64(width)):
                    steps[a, t] = other[t] - centre[t]
            for a in range(0, k, 2):
                for b in range(0, a + 2, 4):
                    s = u = v = w = x = y = z = q = splat(steps, 0)
                    for at in range(0, width, lanes(steps)):
                        first, second = load(steps, a * _STRETCH + at), load(steps, (a + 1) * _STRETCH + at)
                        c, d = load(steps, b * _STRETCH + at), load(steps, (b + 1) * _STRETCH + at)
                        e, f = load(steps, (b + 2) * _STRETCH + at), load(steps, (b + 3) * _STRETCH + at)
                        s, u, v, w = fma(first, c, s), fma(first, d, u), fma(first, e, v), fma(first, f, w)
                        x, y = fma(second, c, x), fma(second, d, y)
                        z, q = fma(second, e, z), fma(second, f, q)
                    for place, sums in enumerate((s, u, v, w, x, y, z, q)):
                        gram[a + place // 4, b + place % 4] += total(sums)
    for gram in found:
        for a in range(k):
            for b in range(a):
                gram[b, a] = gram[a, b]
    return found[:, :k, :k]


@jit
def substitute(factor: tuple, rows: np.ndarray, lower: bool, transposed: bool) -> None:
    """Solve in place for four columns at once. ``factor`` is a triangle's CSC arrays and its diagonal."""
    starts, places, values, diagonal = factor
    for j in range(len(rows)) if lower != transposed else range(len(rows) - 1, -1, -1):
        own, entries = load(rows, 4 * j, 4), range(np.uint64(starts[j]), np.uint64(starts[j + 1]))
        if transposed:
            store(rows, 4 * j, splat(rows, 0, 4))  # The diagonal is among the entries.
            for at in entries:
                own = fma(-values[at], load(rows, 4 * places[at], 4), own)
        own = own / diagonal[j]
        if not transposed:
            for at in entries:
                store(rows, 4 * places[at], fma(-values[at], own, load(rows, 4 * places[at], 4)))
        store(rows, 4 * j, own)
