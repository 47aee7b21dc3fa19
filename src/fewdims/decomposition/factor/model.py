"""A fitted factor model as mathematics: its scores and its likelihood, with or without missing values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewdims.base import Projector
from fewdims.base.checks import has_missing
from fewdims.base.records import projector_record
from fewdims.base.state import Booleans, Floats, Record
from fewdims.matrix import Matrix, blocks

from ..gaussian import LowRankGaussian
from ..missing.conditional import ConditionalModel
from ..missing.model import LatentModel
from ..missing.observed import Scaling
from .correlations import Correlations
from .extraction import Factors, Method


@dataclass(frozen=True)
class FactorModel:
    """``gaussian`` covers the ``varying`` columns, each in units of its own noise."""

    varying: np.ndarray
    projector: Projector
    gaussian: LowRankGaussian

    @classmethod
    def of(
        cls, correlations: Correlations, factors: Factors, rotation_matrix: np.ndarray, method: Method
    ) -> "FactorModel":
        varying, roots = correlations.varying, np.sqrt(factors.uniquenesses)
        std, inverse = correlations.std[varying], correlations.inverse
        axes, lengths, turn = np.linalg.svd(factors.loadings / roots[:, None], full_matrices=False)
        # Regression scores weigh the columns by R⁻¹Λ. For maximum likelihood that equals Σ⁻¹Λ.
        if method == "ml" or inverse is None:
            weights = (axes * (lengths / (1 + lengths**2))) @ turn / roots[:, None]
        else:
            weights = inverse.matrix @ factors.loadings
        weights = weights @ np.linalg.inv(rotation_matrix).T / std[:, None]
        gaussian = LowRankGaussian(correlations.mean[varying], roots * std, axes.T, 1 + lengths**2, 1.0)
        return cls(varying, Projector(with_constants(weights, varying), correlations.mean), gaussian)

    @cached_property
    def imputer(self) -> ConditionalModel:
        gaussian = self.gaussian
        strong = gaussian.variances > 1
        loadings = gaussian.axes[strong].T * np.sqrt(gaussian.variances[strong] - 1)
        model = LatentModel(np.column_stack([loadings, np.zeros(len(loadings))]), 1.0)
        mean = np.asarray(self.projector.mean, np.float64)
        return ConditionalModel(
            Scaling(mean, with_constants(gaussian.scale, self.varying, 1), self.varying), model
        )

    def log_density(self, matrix: Matrix, names: Sequence[object] | None) -> tuple[np.ndarray, bool]:
        """Of each row's observed cells, and whether any were missing."""
        rows = matrix if self.varying.all() else matrix.map(blocks.take, np.flatnonzero(self.varying), 1)
        densities = self.gaussian.log_density(rows)
        if np.isfinite(densities).all() or not has_missing(matrix, names):
            return densities, False
        return self.imputer.log_density(matrix, names), True

    def square(self, of_varying: np.ndarray) -> np.ndarray:
        """A covariance or precision matrix, with zeros for the constant columns."""
        return with_constants(with_constants(of_varying, self.varying).T, self.varying)


FACTOR_MODEL = Record(
    FactorModel,
    varying=Booleans("d"),
    projector=projector_record("d", "k?"),
    gaussian=Record(
        LowRankGaussian,
        mean=Floats("v"),
        scale=Floats("v"),
        axes=Floats("r? v"),
        variances=Floats("r?"),
        noise=float,
    ),
)


def with_constants(rows: np.ndarray, varying: np.ndarray, fill: float = 0) -> np.ndarray:
    """From a row for each varying column, to a row for every column."""
    if len(rows) == len(varying):
        return rows
    whole = np.full((len(varying), *rows.shape[1:]), float(fill))
    whole[varying] = rows
    return whole
