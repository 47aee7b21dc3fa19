"""A compiled product with a symmetric matrix, which reads only its lower triangle."""

import numpy as np

from fewdims.kernels.simd import fma, jit, load, splat, store


@jit
def add_product(matrix: np.ndarray, first: int, stop: int, right: np.ndarray, out: np.ndarray) -> None:
    """Add the share of these rows of the triangle to ``out = matrix · right``, which has four columns."""
    fours = stop - (stop - first) % 4
    for i in range(first, fours, 4):
        r0, r1, r2, r3 = matrix[i], matrix[i + 1], matrix[i + 2], matrix[i + 3]
        x0, x1 = load(right, 4 * i, 4), load(right, 4 * i + 4, 4)
        x2, x3 = load(right, 4 * i + 8, 4), load(right, 4 * i + 12, 4)
        s0 = s1 = s2 = s3 = splat(right, 0, 4)
        for j in range(i + 4):
            at, x = np.uint64(j), load(right, 4 * j, 4)
            a0, a1, a2, a3 = r0[at], r1[at], r2[at], r3[at]
            s0, s1, s2, s3 = fma(a0, x, s0), fma(a1, x, s1), fma(a2, x, s2), fma(a3, x, s3)
            if j < i:
                store(out, 4 * j, fma(a0, x0, fma(a1, x1, fma(a2, x2, fma(a3, x3, load(out, 4 * j, 4))))))
        for row, found in enumerate((s0, s1, s2, s3)):
            store(out, 4 * (i + row), load(out, 4 * (i + row), 4) + found)
    for i in range(fours, stop):
        for j in range(i + 1):
            store(out, 4 * i, fma(matrix[i, j], load(right, 4 * j, 4), load(out, 4 * i, 4)))
            if j < i:
                store(out, 4 * j, fma(matrix[i, j], load(right, 4 * i, 4), load(out, 4 * j, 4)))
