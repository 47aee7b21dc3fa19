"""The communalities of a single factor, which parallel analysis and omega need for many small matrices."""

import numpy as np

_TOL = 1e-8


def one_factor_communalities(correlations: np.ndarray, loadings: np.ndarray, max_iter: int) -> np.ndarray:
    """Principal axis factoring from rough ``loadings``, with a power step in place of each eigenproblem."""
    reduced, communalities = correlations.copy(), np.minimum(loadings**2, 1)
    for _ in range(max_iter):
        np.fill_diagonal(reduced, communalities)
        product = reduced @ loadings
        eigenvalue = loadings @ product
        if not eigenvalue > 0:
            break
        loadings = product / np.sqrt(eigenvalue)
        previous, communalities = communalities, np.minimum(loadings**2, 1)
        if np.abs(communalities - previous).max() < _TOL:
            break
    return communalities
