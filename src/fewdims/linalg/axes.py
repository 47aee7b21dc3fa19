"""Finishing touches for vectors: signs and orthonormality."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import cholesky, get_lapack_funcs

from fewdims.matrix import as_matrix, pool
from fewdims.matrix.devices import adjoint, namespace
from fewdims.matrix.projected import project
from fewdims.matrix.standardized import uncentred_gram

_MANY_CELLS = 10_000
_SIDE_BY_SIDE = 32
_ORTHOGONAL = 1e-12


def orient(vectors: np.ndarray, tie: float = 1e-8) -> np.ndarray:
    """The signs (or phases) that make each unit column's largest entry positive, the first if they tie."""
    if vectors.size > _MANY_CELLS and vectors.dtype.kind == "f":
        # NumPy is slow down short rows, so lay many side by side.
        k, split = vectors.shape[1], len(vectors) - len(vectors) % _SIDE_BY_SIDE
        long = vectors[:split].reshape(-1, _SIDE_BY_SIDE * k)
        extremes = [long.max(axis=0, initial=0).reshape(-1, k), long.min(axis=0, initial=0).reshape(-1, k)]
        candidates = np.vstack([*extremes, vectors[split:]])
        lead = candidates.max(axis=0) + candidates.min(axis=0)
        if (np.abs(lead) > 2 * tie).all():  # No entry of a unit vector exceeds 1, so there is no tie.
            return np.sign(lead)
    sizes = np.abs(vectors)
    first = (sizes >= sizes.max(axis=0) * (1 - tie)).argmax(axis=0)
    leaders = vectors[first, np.arange(vectors.shape[1])]
    return np.sign(leaders + (leaders == 0)).conj()


def other_side(
    times: Callable[[np.ndarray], np.ndarray], vectors: np.ndarray, values: np.ndarray, rounding: float
) -> np.ndarray:
    """The singular vectors that pair with these, as A·v/σ. ``rounding`` is that of the products behind v."""
    # Dividing by σ magnifies any rounding along the larger components.
    if values[-1] > values[0] * np.sqrt(rounding / _ORTHOGONAL):
        return times(vectors / values)
    return orthonormalize(times(vectors / (values[0] or 1)))


def orthonormalize(vectors: np.ndarray) -> np.ndarray:
    """Make columns orthonormal where they live, each changing only by those before it.

    Null columns get new directions.
    """
    matrix = as_matrix(vectors, allow_complex=True)
    gram = uncentred_gram(matrix)
    norms = np.sqrt(gram.diagonal().real)
    # Cholesky QR is several times faster, and as good for columns this close to orthogonal.
    if norms.all() and np.linalg.norm(gram / np.outer(norms, norms) - np.eye(len(gram)), 1) < 0.5:
        with pool.serial_blas():
            inverse = get_lapack_funcs("trtri", [gram])(cholesky(gram, check_finite=False))[0]
        return project(matrix, None, inverse, None, inverse.dtype).collect()
    xp = namespace(vectors)
    basis, triangle = xp.linalg.qr(vectors)
    signs = xp.sign(xp.linalg.diagonal(triangle))
    return basis * xp.where(signs == 0, xp.ones_like(signs), signs)


def graded_svd(gram: np.ndarray, floor: float = 0) -> tuple[np.ndarray, np.ndarray]:
    """Singular values and right vectors of a matrix with nearly orthogonal columns, from its Gram matrix.

    Rounding in that Gram matrix is relative to each column's own norm, so a square root taken at unit
    diagonal keeps values far below the largest. Eigenvalues there under ``floor`` of the top count as zero.
    """
    norms = np.sqrt(np.maximum(gram.diagonal().real, 0))
    divisor = np.where(norms > 0, norms, 1)
    values, vectors = np.linalg.eigh(gram / divisor / divisor[:, None])
    root = np.sqrt(np.where(values > floor * values[-1], values, 0))[:, None] * adjoint(vectors) * norms
    _, values, rotation = np.linalg.svd(root)
    return values, adjoint(rotation)
