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
    """That many independent columns, and the diagonal of the inverse of their correlations."""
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
    return free, np.vecdot(root, root)


def _better_left_out(root: np.ndarray, coefficients: np.ndarray) -> int | None:
    """The place of the column to exchange for the one that these coefficients make, if any is better.

    At a given determinant, the product of the inverse's diagonal is least where the rest of it is zero.
    """
    places = np.argsort(-np.abs(coefficients))[:_MOST_INVOLVED]
    places = places[np.abs(coefficients[places]) > _INVOLVED]
    inverse, ratios = root[places] @ root[places].T, coefficients[places, None] / coefficients[places]
    before = inverse.diagonal()
    growth = 1 + ratios * (ratios * before - 2 * inverse) / before[:, None]
    np.fill_diagonal(growth, 1)
    changes = np.log(np.maximum(growth, 1e-300)).sum(axis=0)
    return int(places[changes.argmin()]) if changes.min(initial=0) < -1e-6 else None
