"""Parallel analysis (Horn, 1965): keep the factors whose eigenvalues exceed those of random data.

Like psych's ``fa.parallel``, it compares reduced correlation matrices, whose diagonal holds the communalities
of one factor. That finds correlated factors more often than Horn's own comparison of principal components,
which serves where there are too many columns.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import eigvalsh_tridiagonal

from fewdims.base.state import Floats, Record

from .correlations import Correlations
from .one_factor import one_factor_communalities

_MAX_REDUCED_SIZE = 200
# Eigenvalues of large matrices vary little, so there are as many samples as fit in so much work.
_WORK, _MIN_SAMPLES, _MAX_SAMPLES = 3e7, 5, 200
_Z_95 = 1.645
_REFINEMENTS = 4


@dataclass(frozen=True)
class ParallelAnalysis:
    """The evidence for a number of factors.

    Attributes
    ----------
    n_factors : int
        How many of the leading eigenvalues exceed their thresholds. It may be 0.
    eigenvalues : ndarray
        The data's, descending.
    thresholds : ndarray
        The 95th percentile of each in independent normal data of the same size.
    reduced : bool
        Whether they are those of the reduced correlation matrix, or of the correlations themselves.
    """

    n_factors: int
    eigenvalues: np.ndarray
    thresholds: np.ndarray
    reduced: bool


@dataclass(frozen=True)
class ObservedSpectrum:
    """All that parallel analysis needs of the data."""

    eigenvalues: np.ndarray
    reduced: bool
    n_rows: int
    n_columns: int
    seed: int

    @classmethod
    def of(cls, correlations: Correlations, eigenvalues: np.ndarray, seed: int) -> "ObservedSpectrum":
        reduced = correlations.size <= _MAX_REDUCED_SIZE
        values = (
            _reduced_eigenvalues(correlations.among(np.arange(correlations.size))) if reduced else eigenvalues
        )
        return cls(values, reduced, max(round(correlations.effective_n or 0), 3), correlations.size, seed)

    @cached_property
    def analysis(self) -> ParallelAnalysis:
        random, dof, size = np.random.default_rng(self.seed), self.n_rows - 1, self.n_columns
        work = size**3 if self.reduced else 30 * min(dof, size) ** 2
        simulate = _random_reduced_spectrum if self.reduced else _random_wishart_spectrum
        n_samples = int(np.clip(_WORK // work, _MIN_SAMPLES, _MAX_SAMPLES))
        spectra = [simulate(random, dof, size) for _ in range(n_samples)]
        length = min(len(self.eigenvalues), len(spectra[0]))
        observed = self.eigenvalues[:length]
        thresholds = (np.mean(spectra, axis=0) + _Z_95 * np.std(spectra, axis=0, ddof=1))[:length]
        exceeds = observed > np.maximum(thresholds, 1e-9)
        return ParallelAnalysis(int(np.argmin(np.append(exceeds, False))), observed, thresholds, self.reduced)


OBSERVED_SPECTRUM = Record(
    ObservedSpectrum, eigenvalues=Floats("*"), reduced=bool, n_rows=int, n_columns=int, seed=int
)


def _random_reduced_spectrum(random: np.random.Generator, dof: int, size: int) -> np.ndarray:
    """Of normal noise. Bartlett's decomposition gives its correlations without drawing any rows."""
    height = min(dof, size)
    root = np.triu(random.standard_normal((height, size)), 1)
    root[range(height), range(height)] = np.sqrt(random.chisquare(dof - np.arange(height)))
    root /= np.linalg.norm(root, axis=0)
    return _reduced_eigenvalues(root.T @ root)


def _random_wishart_spectrum(random: np.random.Generator, dof: int, size: int) -> np.ndarray:
    """Of normal noise, from a bidiagonal model of its covariances (Dumitriu and Edelman, 2002).

    With many columns, covariances and correlations have all but the same spectrum.
    """
    short, long = sorted((dof, size))
    diagonal = random.chisquare(long - np.arange(short))
    below = random.chisquare(np.arange(short - 1, 0, -1))
    values = eigvalsh_tridiagonal(
        diagonal + np.append(0, below), np.sqrt(diagonal[:-1] * below), lapack_driver="sterf"
    )
    return values[::-1] / dof


def _reduced_eigenvalues(correlations: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(correlations)
    loadings = vectors[:, -1] * np.sqrt(max(values[-1] - values[:-1].sum() / max(len(values) - 1, 1), 0))
    reduced = correlations.copy()
    np.fill_diagonal(reduced, one_factor_communalities(correlations, loadings, _REFINEMENTS))
    return np.linalg.eigvalsh(reduced)[::-1]
