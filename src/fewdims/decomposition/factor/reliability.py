"""The reliability of the scale that each factor defines: Cronbach's alpha and McDonald's omega."""

import numpy as np

from .correlations import Correlations
from .one_factor import one_factor_communalities

# An item belongs to the factor on which it loads most, if its loading is at least this.
MIN_LOADING = 0.3
# Longer lists of columns are no questionnaire's scales.
_MAX_ITEMS = 100
_MAX_ITER = 500


def scale_reliabilities(
    correlations: Correlations, loadings: np.ndarray, stds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each factor's alpha and omega, or NaN if it has under two items. Negative items are reversed.

    ``stds`` are those of the items as they would be summed. Omega is that of the standardised items.
    """
    alphas, omegas = np.full((2, loadings.shape[1]), np.nan)
    sizes = np.abs(loadings)
    for factor in range(loadings.shape[1]):
        items = np.flatnonzero((sizes.argmax(axis=1) == factor) & (sizes[:, factor] >= MIN_LOADING))
        if 2 <= len(items) <= _MAX_ITEMS:
            signs = np.sign(loadings[items, factor])
            keyed = correlations.among(items) * signs * signs[:, None]
            alphas[factor], omegas[factor] = _alpha(keyed, stds[items] / stds[items].max()), _omega(keyed)
    return alphas, omegas


def _alpha(correlations: np.ndarray, stds: np.ndarray) -> float:
    total = stds @ correlations @ stds
    return len(stds) / (len(stds) - 1) * (1 - stds @ stds / total) if total > 0 else np.nan


def _omega(correlations: np.ndarray) -> float:
    """The part of the sum's variance that one common factor accounts for."""
    size = len(correlations)
    if size == 2:  # Two loadings are determined only if they are equal, and omega is then alpha.
        return _alpha(correlations, np.ones(2))
    communalities = one_factor_communalities(correlations, np.full(size, 0.7), _MAX_ITER)
    total = correlations.sum()
    return 1 - (size - communalities.sum()) / total if total > 0 else np.nan
