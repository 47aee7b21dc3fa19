"""Multivariate process monitoring: SPE (or Q), Hotelling's T², and their control limits.

The robust fit, the anomaly detector and the regressions all measure rows with these.
"""

from .distances import contributions, distances, outlier_scores
from .imputation import impute, observed_distances
from .limits import Limits, Residuals, leverage_corrected, validated_limits
from .subspace import Statistics, Subspace

__all__ = [
    "Limits",
    "Residuals",
    "Statistics",
    "Subspace",
    "contributions",
    "distances",
    "impute",
    "leverage_corrected",
    "observed_distances",
    "outlier_scores",
    "validated_limits",
]
