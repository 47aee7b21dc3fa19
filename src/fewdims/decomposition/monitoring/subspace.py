"""The subspace that normal rows lie near."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fewdims.linalg import Decomposition
from fewdims.linalg.ranges import units
from fewdims.matrix import blocks
from fewdims.typing import FloatArray


class Statistics(NamedTuple):
    """The two monitoring statistics of each row.

    Attributes
    ----------
    spe : ndarray of shape (n_samples,)
        The squared prediction error: the squared distance from the model's subspace. ``q`` is the same.
    t2 : ndarray of shape (n_samples,)
        Hotelling's T²: the squared Mahalanobis distance within the subspace.
    """

    spe: FloatArray
    t2: FloatArray

    @property
    def q(self) -> FloatArray:
        """The SPE, by its name in chemometrics."""
        return self.spe


@dataclass(frozen=True)
class Subspace:
    """Components of the standardised rows z = (x − mean) · factor.

    A constant column has no deviation to be scaled by, and gets factor 0. When it moves in a new row, that
    adds ``constant_penalty`` to the SPE.
    """

    mean: FloatArray
    factor: FloatArray
    loadings: FloatArray  # components × columns; a row of zeros for a null component
    variances: FloatArray  # of the scores; 0 for a null component
    residual_variances: FloatArray  # what the components leave of each standardised column
    constant_penalty: float
    resolution: float  # the machine epsilon of the fitted rows
    # What gives the scores where the projection is oblique, as in PLS. Otherwise the loadings do.
    rotations: FloatArray | None = None
    # Unscaled columns share this power of two as their unit, so that no square overflows.
    unit: float = 1.0

    @classmethod
    def of(cls, found: Decomposition, dtype: np.dtype, unit: float | None = None) -> "Subspace":
        """The subspace of principal components that were found in rows of this dtype."""
        dtype = blocks.float_dtype(dtype)
        varies, root = found.varies(dtype), math.sqrt(found.count - 1)
        if unit is None:
            unit = float(units(found.column_norms / root, by_column=False)[0]) if found.scale is None else 1.0
        factor = np.full(len(varies), 1 / unit) if found.scale is None else varies / found.scale
        kept = ~found.is_null(dtype)
        return cls(
            found.mean,
            factor,
            found.axes * kept[:, None] * varies,
            (found.values * kept / unit / root) ** 2,
            (found.residual_norms() / unit / root) ** 2,
            found.count,
            float(np.finfo(dtype).eps),
            unit=unit,
        )

    @property
    def weights(self) -> FloatArray:
        """Components × columns: the scores are z · weightsᵀ."""
        return self.loadings if self.rotations is None else self.rotations

    @cached_property
    def precisions(self) -> FloatArray:
        return 1 / np.where(self.variances > 0, self.variances, np.inf)

    @cached_property
    def has_constants(self) -> bool:
        return self.constant_penalty > 0 and not self.factor.all()

    def tolerances(self, dtype: np.dtype) -> FloatArray:
        """How far each constant column may be off through rounding alone; infinite for the others."""
        resolution = max(self.resolution, float(np.finfo(blocks.float_dtype(dtype)).eps))
        return np.where(self.factor == 0, 4 * resolution * np.abs(self.mean), np.inf)

    @cached_property
    def rounding(self) -> float:
        """An SPE under this is only the rounding of the rows or of the fit."""
        total = float(self.variances.sum() + self.residual_variances.sum())
        mean = self.mean * self.factor
        return 16 * self.resolution**2 * (float(mean @ mean) + total) + 1e-18 * total
