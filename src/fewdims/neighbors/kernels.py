"""A distance from the differences."""

import numpy as np

from fewdims.kernels.simd import inline


@inline
def squared_gap(first: np.ndarray, i: int, second: np.ndarray, j: int) -> float:
    square = 0.0
    for t in range(np.uint64(first.shape[1])):
        gap = np.float64(first[i, t]) - np.float64(second[j, t])
        square += gap * gap
    return square
