"""Finishing touches for vectors: signs and orthonormality."""

import numpy as np
from scipy.linalg import cholesky, qr, solve_triangular

from fewdims.matrix import InMemory
from fewdims.matrix.devices import adjoint
from fewdims.matrix.standardized import project, uncentred_gram


def orient(vectors: np.ndarray, tie: float = 1e-8) -> np.ndarray:
    """The signs (or phases) that make each column's largest entry positive, the first of any that tie."""
    sizes = np.abs(vectors)
    first = np.argmax(sizes >= sizes.max(axis=0) * (1 - tie), axis=0)
    leaders = vectors[first, np.arange(vectors.shape[1])]
    return np.where(leaders == 0, 1, np.sign(leaders).conj())


def orthonormalize(vectors: np.ndarray) -> np.ndarray:
    """Make columns orthonormal, each changing only by those before it. Null columns get new directions."""
    gram = uncentred_gram(InMemory(vectors))
    norms = np.sqrt(gram.diagonal().real)
    if norms.all():
        cosines = gram / np.outer(norms, norms)
        # Cholesky QR is several times faster, and as good for columns this close to orthogonal.
        if np.linalg.norm(cosines - np.eye(len(gram)), 1) < 0.5:
            inverse = solve_triangular(
                cholesky(gram, check_finite=False), np.eye(len(gram)), check_finite=False
            )
            return project(InMemory(vectors), None, inverse, None, inverse.dtype).collect()
    basis, triangle = qr(vectors, mode="economic", check_finite=False)
    diagonal = triangle.diagonal()
    return basis * np.where(diagonal == 0, 1, np.sign(diagonal))


def graded_svd(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Singular values and right vectors of a matrix with nearly orthogonal columns, from its Gram matrix.

    Rounding in that Gram matrix is relative to each column's own norm, so a square root taken at unit
    diagonal keeps values far below the largest.
    """
    norms = np.sqrt(np.maximum(gram.diagonal().real, 0))
    divisor = np.where(norms > 0, norms, 1)
    values, vectors = np.linalg.eigh(gram / divisor / divisor[:, None])
    root = np.sqrt(np.maximum(values, 0))[:, None] * adjoint(vectors) * norms
    _, values, rotation = np.linalg.svd(root)
    return values, adjoint(rotation)
