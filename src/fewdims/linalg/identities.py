"""Which columns were measured, where others are totals, differences or copies of them.

Any column of an identity follows from the rest. But a derived one that stayed would repeat their noise, and
that would pass for components. So keep the set whose partial correlations are weakest.
"""

import numpy as np
from scipy.linalg import lapack

_MOST_TRIALS = _MOST_INVOLVED = 64
# A column with a smaller coefficient than this is no part of an identity.
_INVOLVED = 1e-2


def free_columns(correlations: np.ndarray, n_free: int) -> tuple[np.ndarray, np.ndarray]:
    """That many independent columns, and the reciprocal of what the others leave unexplained of each."""
    triangle, order, _, _ = lapack.dpstrf(correlations, tol=0)
    free, bound = order[:n_free] - 1, order[n_free:] - 1
    root = lapack.dtrtri(np.triu(triangle[:n_free, :n_free]))[0]  # The inverse is root · rootᵀ.
    for trial in range(min(3 * len(bound), _MOST_TRIALS)):
        at = trial % len(bound)
        coefficients = root @ (correlations[bound[at], free] @ root)
        if (place := _better_left_out(root, coefficients)) is not None:
            row = root[place] / coefficients[place]
            root -= np.outer(coefficients, row)
            root[place], free[place], bound[at] = row, bound[at], free[place]
    precisions = np.vecdot(root, root)
    for column in bound[:_MOST_TRIALS]:
        precisions = _unbound(precisions, root, root @ (correlations[column, free] @ root))
    return free, precisions


def _better_left_out(root: np.ndarray, coefficients: np.ndarray) -> int | None:
    """The place of the column to exchange for the one that these coefficients make, if any is better.

    At a given determinant, the product of the inverse's diagonal is least where the rest of it is zero.
    """
    places = _involved(coefficients)
    inverse, ratios = root[places] @ root[places].T, coefficients[places, None] / coefficients[places]
    before = inverse.diagonal()
    growth = 1 + ratios * (ratios * before - 2 * inverse) / before[:, None]
    np.fill_diagonal(growth, 1)
    changes = np.log(np.maximum(growth, 1e-300)).sum(axis=0)
    return int(places[changes.argmin()]) if changes.min(initial=0) < -1e-6 else None


def _unbound(precisions: np.ndarray, root: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """Less what an identity adds if it binds measured columns alike, as where shares sum to 100%.

    That is a multiple of the coefficients' outer product, and shows off the diagonal. It is at most half.
    """
    if len(places := _involved(coefficients)) < 2:
        return precisions
    scaled = root[places] / coefficients[places, None]
    multiple = np.median((scaled @ scaled.T)[np.triu_indices(len(places), 1)])
    return np.clip(precisions - multiple * coefficients**2, precisions / 2, precisions)


def _involved(coefficients: np.ndarray) -> np.ndarray:
    places = np.argsort(-np.abs(coefficients))[:_MOST_INVOLVED]
    return places[np.abs(coefficients[places]) > _INVOLVED]
