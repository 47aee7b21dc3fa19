"""Robust PCA: find the rows that lie far from the subspace of the others, for a fit to leave out."""

from .outliers import find_outliers, fit_robustly, inlier_weights

__all__ = ["find_outliers", "fit_robustly", "inlier_weights"]
