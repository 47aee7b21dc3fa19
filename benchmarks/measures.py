"""Measures of accuracy that several families share, worked out in float64."""

import numpy as np
from scipy.sparse import csr_array
from sklearn.decomposition import PCA
from sklearn.metrics import pairwise_distances_argmin_min

from .case import Measure

# The residuals that docs/accuracy.md promises.
RESIDUAL = Measure("residual", "lower", enough=1e-9)
RESIDUAL_32 = Measure("residual", "lower", enough=1e-5)
INERTIA = Measure("inertia", "lower", rtol=5e-3)


def residual(X: np.ndarray | csr_array, values: np.ndarray, axes: np.ndarray, centre: bool = False) -> float:
    """The largest ‖Cv − λv‖ / λ₁, from singular values and their axes as rows."""
    X = X.astype(np.float64, copy=False)
    V, squares = np.asarray(axes, np.float64).T, np.asarray(values, np.float64) ** 2
    scores = X @ V
    if centre:
        scores -= scores.mean(axis=0)
    return float(np.linalg.norm(X.T @ scores - V * squares, axis=0).max() / squares.max())


def pca_residual(X: np.ndarray | csr_array, model: PCA) -> float:
    return residual(X, model.singular_values_, model.components_, centre=True)


def inertia(X: np.ndarray | csr_array, centres: np.ndarray) -> float:
    distances = pairwise_distances_argmin_min(X.astype(np.float64), np.asarray(centres, np.float64))[1]
    return float(distances @ distances)
