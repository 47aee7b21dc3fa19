"""Kernel PCA: kernel matrices, their principal axes, and the estimator."""
