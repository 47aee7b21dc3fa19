"""Multivariate process monitoring: SPE (or Q), Hotelling's T², and their control limits.

The robust fit, the anomaly detector and the regressions all measure rows with these.
"""

from .distances import Statistic, contributions, distances, outlier_scores
from .imputation import impute, observed_distances
from .limits import Limits, Residuals, leverage_corrected, validated_limits
from .monitor import MONITOR, Monitor
from .subspace import Statistics, Subspace

__all__ = [
    "MONITOR",
    "Limits",
    "Monitor",
    "Residuals",
    "Statistic",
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
