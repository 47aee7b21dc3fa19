"""All the eigenvalues of a dense Hermitian matrix and the vectors of the largest, by LAPACK's own steps.

Its driver for a subset finds the values by bisection, which takes several times as long as finding them all.
"""

import numpy as np
from scipy.linalg import lapack

from .promise import EPS, NOISE

# Below this size, or above this share of the vectors, it is as quick to find them all.
_FEWEST, _SHARE = 40, 0.25
_BLOCK = 16


def leading_pairs(matrix: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Every value, descending, and the first ``k`` vectors as columns. Only the lower triangle is read."""
    few = matrix.dtype == np.float64 and max(_FEWEST, k / _SHARE) < len(matrix)
    values, vectors = (few and _by_inverse_iteration(matrix, k)) or np.linalg.eigh(matrix)
    return values[::-1], vectors[:, ::-1][:, :k]


def _by_inverse_iteration(matrix: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray] | None:
    """Ascending pairs, or None where close ties spoil the vectors."""
    size = len(matrix)
    reflectors, diagonal, beside, scales, _ = lapack.dsytrd(matrix, lower=1, lwork=_BLOCK * size)
    # Inverse iteration is not safe from overflow or underflow by itself.
    unit = max(np.abs(diagonal).max(), np.abs(beside).max()) or 1
    diagonal, beside = diagonal / unit, beside / unit
    values, failed = lapack.dsterf(diagonal, beside)
    one_block = np.ones(size, np.int32), np.full(size, size, np.int32)
    vectors, unfinished = lapack.dstein(diagonal, beside, values[-k:], *one_block)
    misfit = (diagonal[:, None] - values[-k:]) * vectors
    misfit[1:] += beside[:, None] * vectors[:-1]
    misfit[:-1] += beside[:, None] * vectors[1:]
    overlap = vectors.T @ vectors - np.eye(k)
    if failed or unfinished or not (np.abs(misfit).max() < 2 * NOISE * EPS and np.abs(overlap).max() < 1e-13):
        return None
    room = 64 * (k + 65)
    vectors[1:] = lapack.dormqr("L", "N", reflectors[1:, :-1], scales, vectors[1:], room)[0]
    return values * unit, vectors
