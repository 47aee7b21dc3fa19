"""Principal components after a rotation: their directions, their scores and their shares."""

from dataclasses import dataclass

import numpy as np

from .rotation import Rotation, rotate_among


@dataclass(frozen=True)
class Turn:
    """What a rotated PCA needs beside its components, which are no longer orthogonal."""

    axes: np.ndarray  # the principal axes, a row each
    weights: np.ndarray  # from standardised columns to scores
    deviations: np.ndarray  # of the scores
    shares: np.ndarray  # of the variance that was kept


def rotate_components(
    axes: np.ndarray, deviations: np.ndarray, method: str
) -> tuple[np.ndarray, Rotation, Turn]:
    """Unit components that give the same reconstruction as the axes. Null ones stay as they are."""
    live, unit = deviations > 0, deviations.max() or 1
    sizes = np.where(live, deviations / unit, 1)
    found = rotate_among(axes.T * sizes, live, method)
    loadings, matrix, correlations = found.loadings, found.matrix, found.correlations
    lengths = np.sqrt(np.vecdot(loadings.T, loadings.T))
    weights = axes.T / sizes @ np.linalg.inv(matrix).T * lengths
    variances = Rotation(loadings * live, matrix, correlations).variances
    turn = Turn(axes, weights, lengths * live * unit, variances / (variances.sum() or 1))
    return (loadings / lengths).T, Rotation(loadings * live * unit, matrix, correlations), turn
