"""The inverse of a positive definite matrix in float32, by tiles on the thread pool.

LAPACK is as fast, but its threads change the rounding, and with it the choices of the tuning.
"""

from functools import partial

import numpy as np
from scipy.linalg import lapack

from fewdims.kernels.buffers import spans
from fewdims.matrix import pool

_TILE = 256


def regularized_inverse(matrix: np.ndarray, ridge: np.ndarray) -> np.ndarray:
    """``inv(matrix + diag(ridge))``, as ZᵀZ, where Z is the inverse of the lower Cholesky factor."""
    tiles = list(spans(len(matrix), 1, _TILE))
    root, inverse = np.zeros(matrix.shape, np.float32), np.empty_like(matrix)
    factor = np.empty_like(matrix[:_TILE])

    def factor_tile(rows: slice, columns: slice) -> np.ndarray:
        """Fill a tile of the factor's current rows, and return what it takes from their diagonal tile."""
        tile = factor[: rows.stop - rows.start, columns]
        np.matmul(matrix[rows, : columns.stop], root[columns, : columns.stop].T, out=tile)
        return tile @ tile.T

    def root_tile(rows: slice, corner: np.ndarray, columns: slice) -> None:
        below = slice(columns.start, rows.start)
        root[rows, columns] = -corner @ (factor[: len(corner), below] @ root[below, columns])

    def inverse_stripe(rows: slice) -> None:
        stripe = inverse[rows, : rows.stop]
        np.matmul(root[rows.start :, rows].T, root[rows.start :, : rows.stop], out=stripe)
        inverse[: rows.start, rows] = stripe[:, : rows.start].T

    with pool.serial_blas():
        for done, rows in enumerate(tiles):
            taken = sum(pool.each(partial(factor_tile, rows), tiles[:done][::-1]))
            schur = matrix[rows, rows] + np.diag(ridge[rows]) - taken
            root[rows, rows] = corner = lapack.strtri(lapack.spotrf(schur, lower=True)[0], lower=True)[0]
            pool.each(partial(root_tile, rows, corner), tiles[:done])
        pool.each(inverse_stripe, tiles)
    return inverse
