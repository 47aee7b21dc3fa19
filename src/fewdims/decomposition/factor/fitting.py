"""A whole factor analysis of a correlation matrix: the count, extraction, rotation and assessment."""

from contextlib import nullcontext
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fewdims.linalg import warn_unconverged
from fewdims.linalg.rank import kaiser_rank
from fewdims.matrix import pool
from fewdims.messages import Message, Parameter

from ..rotation import Rotation, RotationName, rotate_among
from .correlations import Correlations
from .extraction import Extraction, Factors, Method
from .fit_indices import Assessment, assess, degrees_of_freedom, normal_deviance
from .parallel import ObservedSpectrum

# The gradient at which the fit has converged. Near the floor, rounding ends the search well before that.
_CONVERGED, _STALLED = 1e-7, 1e-3
# A factor with no loading above this is left over, and rotating it with the rest would be ill-posed.
_MIN_ROTATED_LOADING = 0.01
# Up to this side, the threads of BLAS gain less than their spinning costs our own.
_MAX_SERIAL_SIDE = 1024
# Past this side the eigenvalues would cost more than the fit, so only a count of "auto" finds them.
_MAX_SPECTRUM_SIDE = 500


@dataclass(frozen=True)
class Settings:
    """The estimator's parameters. ``start`` holds noise variances, for every column."""

    n_factors: int | Literal["auto"]
    method: Method
    rotation: RotationName | None
    floor: float
    tol: float | None
    max_iter: int
    start: np.ndarray | None
    seed: int


@dataclass(frozen=True)
class Solution:
    factors: Factors  # before rotation
    rotation: Rotation
    eigenvalues: np.ndarray | None
    spectrum: ObservedSpectrum | None
    deviances: np.ndarray  # log|Σ| + tr(Σ⁻¹R): after each step of maximum likelihood, or else at the end
    assessment: Assessment


def solve(correlations: Correlations, settings: Settings) -> Solution:
    with pool.serial_blas() if correlations.max_rank <= _MAX_SERIAL_SIDE else nullcontext():
        k, eigenvalues, spectrum = settings.n_factors, None, None
        if k == "auto" or correlations.max_rank <= _MAX_SPECTRUM_SIDE:
            eigenvalues = correlations.eigenvalues()
            if correlations.effective_n is not None:
                spectrum = ObservedSpectrum.of(correlations, eigenvalues, settings.seed)
            if k == "auto":
                k = _count(eigenvalues, spectrum, correlations.size)
        factors = _extract(correlations, int(k), settings)
        deviances = np.array(factors.history)
        if settings.method != "ml":
            deviances = np.array(
                [normal_deviance(correlations.values, factors.loadings, factors.uniquenesses)]
            )
        assessment = assess(correlations, factors.loadings, float(deviances[-1]))
    chosen = np.abs(factors.loadings).max(axis=0) > _MIN_ROTATED_LOADING
    rotation = rotate_among(factors.loadings, chosen, settings.rotation)
    return Solution(factors, rotation, eigenvalues, spectrum, deviances, assessment)


def _count(eigenvalues: np.ndarray, spectrum: ObservedSpectrum | None, size: int) -> int:
    """By parallel analysis, or by Kaiser's rule if the sample size is unknown. All must be identified."""
    found = kaiser_rank(eigenvalues).n_components if spectrum is None else spectrum.analysis.n_factors
    return next((k for k in range(found, 1, -1) if degrees_of_freedom(size, k) >= 0), 1)


def _extract(correlations: Correlations, k: int, settings: Settings) -> Factors:
    # A gradient g in every uniqueness adds about n · size · g² / 2 to the log-likelihood.
    tol = max(
        np.sqrt(2 * (settings.tol or 0) / (correlations.n_samples or 1) / correlations.size), _CONVERGED
    )
    extraction = Extraction(correlations, k, settings.method, settings.floor, tol, settings.max_iter)
    if settings.start is None:
        factors = extraction.best(settings.seed)
    else:
        factors = extraction.run(
            settings.start[correlations.varying] / correlations.std[correlations.varying] ** 2
        )
    n_iter = len(factors.history)
    if factors.residual > (tol if n_iter >= settings.max_iter else max(tol, _STALLED)):
        warn_unconverged(
            Message(
                f"Factor analysis stopped after {n_iter:,} steps, with a gradient of {factors.residual:.1e}. "
                "Ask for fewer factors, or raise $floor or max_iter.",
                floor=Parameter("min_uniqueness"),
            )
        )
    return factors
