"""Principal components after a rotation: their directions, their scores and their variances."""

from dataclasses import dataclass, replace

import numpy as np

from fewdims.base.state import Floats, Record

from ..rotation import Rotation, RotationName, rotate_among


@dataclass(frozen=True)
class RotatedScores:
    """What a rotated PCA needs beside its components, which are no longer orthogonal."""

    axes: np.ndarray  # the principal axes, a row each
    weights: np.ndarray  # from standardised columns to scores
    stds: np.ndarray  # of the scores


ROTATED_SCORES = Record(RotatedScores, axes=Floats("k d"), weights=Floats("d k"), stds=Floats("k"))


@dataclass(frozen=True)
class RotatedComponents:
    components: np.ndarray  # of unit length, a row each
    fractions: np.ndarray  # of the variance that was kept
    rotation: Rotation
    scores: RotatedScores


def rotate_components(axes: np.ndarray, stds: np.ndarray, method: RotationName) -> RotatedComponents:
    """Components that give the same reconstruction as the axes. Null ones stay as they are."""
    nonnull, unit = stds > 0, stds.max() or 1
    sizes = np.where(nonnull, stds / unit, 1)
    rotation = rotate_among(axes.T * sizes, nonnull, method)
    lengths = np.linalg.norm(rotation.loadings, axis=0)
    weights = axes.T / sizes @ np.linalg.inv(rotation.matrix).T * lengths
    variances = rotation.variances * nonnull
    return RotatedComponents(
        (rotation.loadings / lengths).T,
        variances / (variances.sum() or 1),
        replace(rotation, loadings=rotation.loadings * nonnull * unit),
        RotatedScores(axes, weights, lengths * nonnull * unit),
    )
