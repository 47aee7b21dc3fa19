"""Probabilistic PCA, and what a backend must compute for it.

A row is ``loadings · z + offset + noise`` with z standard normal, and u stands for (z, 1). Rows come
standardised, with 0 for a missing value. Each row has a small symmetric matrix of its own, which is stored
packed: its lower triangle, row by row.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Protocol

import numpy as np

# An observed zero is stored as this, so that one array holds both the values and the missingness pattern.
OBSERVED_ZERO = 1e-60
# Noise under this fraction of the variance is lost to rounding in the likelihood.
MIN_NOISE = 1e-12


@dataclass(frozen=True)
class LatentModel:
    """``coefficients`` has a row for each column of the data: its loadings, then its offset."""

    coefficients: np.ndarray
    noise_variance: float

    @property
    def loadings(self) -> np.ndarray:
        return self.coefficients[:, :-1]

    @classmethod
    def from_axes(
        cls, axes: np.ndarray, variances: np.ndarray, total: float, offset: np.ndarray
    ) -> "LatentModel":
        """The model with these variances along the columns of ``axes``. The rest of ``total`` is noise."""
        n_other_directions = max(len(axes) - len(variances), 1)
        noise = max((total - variances.sum()) / n_other_directions, MIN_NOISE * total)
        loadings = axes * np.sqrt(np.maximum(variances - noise, 0))
        return cls(np.column_stack([loadings, offset]), float(noise))


class SufficientStatistics(NamedTuple):
    """The weighted sums of an E-step."""

    deviance: float
    moments: np.ndarray  # Σ E[uuᵀ] over all rows, packed
    column_moments: np.ndarray  # the same over the rows in which each column is observed
    column_products: np.ndarray  # Σ x·E[u] for each column


class Posterior(Protocol):
    """The distribution of the latent scores given a row's observed cells, under one model."""

    def means(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """E[u] for each row, and its deviance: −2 log-likelihood, less log(2πσ²) for each observed cell."""

    def statistics(self, rows: np.ndarray, weights: np.ndarray) -> SufficientStatistics:
        """The E-step for these rows."""


class Backend(Protocol):
    """The steps that visit every cell. Rows are C-contiguous float64, with NaN for a missing value."""

    def column_sums(
        self, rows: np.ndarray, weights: np.ndarray, origin: np.ndarray, unit: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's NaN count, and each column's weighted sums of 1, z and z²; z = (x − origin) / unit."""

    def standardize(self, rows: np.ndarray, origin: np.ndarray, unit: np.ndarray) -> np.ndarray:
        """z, with 0 for a missing value and for nothing else."""

    def fill(self, rows: np.ndarray, means: np.ndarray, coefficients: np.ndarray) -> None:
        """Overwrite each NaN with its entry of ``means @ coefficients.T``."""

    def posterior(self, model: LatentModel) -> Posterior:
        """The model, prepared for many rows."""

    def solve(self, systems: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Solve a packed positive definite system for each row of ``targets``."""


@cache
def packed_entries(size: int) -> tuple[np.ndarray, np.ndarray]:
    """The row and the column of each packed entry."""
    return np.tril_indices(size)


@cache
def packed_positions(size: int) -> np.ndarray:
    """Where each entry of the square is packed, so that ``packed[positions]`` unpacks."""
    rows, columns = packed_entries(size)
    positions = np.empty((size, size), np.intp)
    positions[rows, columns] = positions[columns, rows] = np.arange(len(rows))
    return positions
