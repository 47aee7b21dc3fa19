"""The rank with the greatest evidence under probabilistic PCA (Minka, 2000)."""

import numpy as np
from scipy import special

from fewdims.linalg import Decomposition


def most_likely_rank(found: Decomposition) -> int:
    """From a complete decomposition. Constant columns are left out, since they hold no noise."""
    variances, n_rows = found.explained_variance_ratio, found.count
    values = variances[variances > 1e-15 * variances[0]] / (variances[0] or 1)
    size = len(values)
    room = min(int(np.count_nonzero(found.column_norms)), n_rows - 1)
    if size < 2 or size < room:  # An exact rank leaves no noise, and so has infinite evidence.
        return max(size, 1)
    ranks = np.arange(1, size)
    noise = np.cumsum(values[::-1])[::-1][1:] / (size - ranks)
    halves = (size - ranks + 1) / 2
    prior = np.cumsum(special.gammaln(halves) - halves * np.log(np.pi) - np.log(2))
    likelihood = -n_rows / 2 * (np.cumsum(np.log(values))[:-1] + (size - ranks) * np.log(noise))
    n_angles = size * ranks - ranks * (ranks + 1) / 2

    def summed_logs(terms: np.ndarray) -> np.ndarray:
        """Σ log terms[i, j] over i < j, for each j. Exact ties count as the smallest visible gap."""
        return np.triu(np.log(np.maximum(terms, 1e-15)), 1).sum(axis=0)

    gaps = np.triu(np.log(np.maximum(values[:, None] - values, 1e-15)), 1).sum(axis=1)
    among_kept = summed_logs(1 / values - 1 / values[:, None])
    against_noise = summed_logs(1 / np.concatenate([[1], noise]) - 1 / values[:, None])[1:]
    curvature = np.cumsum(gaps + among_kept)[:-1] + (size - ranks) * against_noise + n_angles * np.log(n_rows)
    volume = (n_angles + ranks) / 2 * np.log(2 * np.pi) - curvature / 2 - ranks / 2 * np.log(n_rows)
    return int(ranks[np.argmax(prior + likelihood + volume)])
