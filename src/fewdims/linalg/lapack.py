"""The largest eigenpairs of a dense Hermitian matrix, by LAPACK."""

import numpy as np
import scipy.linalg

# Above this share of the pairs, it is as quick to find them all.
_SUBSET_SHARE = 0.2


def largest_eigenpairs(matrix: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The ``k`` largest values, descending, and their vectors as columns. Only the lower triangle is read."""
    size = len(matrix)
    if k < _SUBSET_SHARE * size:
        subset = (size - k, size - 1)
        # Inverse iteration loses digits on tiny entries.
        unit = np.ldexp(1.0, np.frexp(np.abs(matrix).max())[1])
        values, vectors = scipy.linalg.eigh(
            matrix / unit, subset_by_index=subset, driver="evx", overwrite_a=True, check_finite=False
        )
        # Where values tie at the subset's edge, bisection may find too few.
        if len(values) == k:
            return values[::-1] * unit, vectors[:, ::-1]
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1][:k], vectors[:, ::-1][:, :k]
