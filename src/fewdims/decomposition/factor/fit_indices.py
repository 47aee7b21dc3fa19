"""Whether a correlation matrix suits factor analysis, and how well the factors fit it, as in psych."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special
from scipy.optimize import brentq

from fewdims.base.state import ListOf, OrNone, Record

from .correlations import Correlations, Inverse


@dataclass(frozen=True)
class ChiSquareTest:
    """A χ² test.

    Attributes
    ----------
    statistic : float
    dof : int
        Degrees of freedom.
    p_value : float
    """

    statistic: float
    dof: int
    p_value: float


@dataclass(frozen=True)
class FitIndices:
    """How well the factors reproduce the correlations.

    All but ``rmsr`` rest on the χ² test of fit, and are None where there is no such test.

    Attributes
    ----------
    rmsr : float
        The root mean square of the residual correlations.
    rmsea : float or None
        The root mean square error of approximation. Under about 0.06 is customarily a good fit.
    rmsea_interval : (float, float) or None
        Its 90% confidence interval.
    tli, cfi : float or None
        The Tucker–Lewis and comparative fit indices. Over about 0.95 is customarily a good fit.
    bic : float or None
        χ² − dof · log n. Among counts of factors, the least is best.
    """

    rmsr: float
    rmsea: float | None = None
    rmsea_interval: tuple[float, float] | None = None
    tli: float | None = None
    cfi: float | None = None
    bic: float | None = None


CHI_SQUARE_TEST = Record(ChiSquareTest, statistic=float, dof=int, p_value=float)
FIT_INDICES = Record(
    FitIndices,
    rmsr=float,
    rmsea=OrNone(float),
    rmsea_interval=OrNone(ListOf(float, "2", tuple)),
    tli=OrNone(float),
    cfi=OrNone(float),
    bic=OrNone(float),
)


@dataclass(frozen=True)
class Assessment:
    """The tests are None where the correlations are singular, or the sample size is unknown."""

    indices: FitIndices
    kmo: float | None = None
    column_kmo: np.ndarray | None = None
    bartlett: ChiSquareTest | None = None
    chi_square: ChiSquareTest | None = None


def degrees_of_freedom(size: int, n_factors: int) -> int:
    """Correlations less free loadings. Under zero, many solutions fit equally well."""
    return (max(size - n_factors, 0) ** 2 - size - n_factors) // 2


def assess(correlations: Correlations, loadings: np.ndarray, deviance: float) -> Assessment:
    """Judge unrotated loadings. ``deviance`` is log|Σ| + tr(Σ⁻¹R) for their model."""
    rmsr, inverse, n = _rmsr(correlations, loadings), correlations.inverse, correlations.n_samples
    if inverse is None:
        return Assessment(FitIndices(rmsr))
    kmo, column_kmo = _sampling_adequacy(correlations.values, inverse)
    if n is None:
        return Assessment(FitIndices(rmsr), kmo, column_kmo)
    size, k = loadings.shape
    bartlett = _likelihood_ratio_test(-inverse.log_determinant, n, size, 0)
    test = _likelihood_ratio_test(deviance - inverse.log_determinant - size, n, size, k)
    if test is None or bartlett is None:
        return Assessment(FitIndices(rmsr), kmo, column_kmo, bartlett)

    misfit, null_misfit = test.statistic - test.dof, bartlett.statistic - bartlett.dof
    null_ratio = -inverse.log_determinant * _bartlett_count(n, size, k) / bartlett.dof
    lower, upper = (math.sqrt(_noncentrality(test, level) / test.dof / (n - 1)) for level in (0.95, 0.05))
    indices = FitIndices(
        rmsr,
        rmsea=math.sqrt(max(test.statistic / test.dof / n - 1 / (n - 1), 0)),
        rmsea_interval=(lower, upper),
        tli=(null_ratio - test.statistic / test.dof) / (null_ratio - 1),
        cfi=1 - misfit / max(null_misfit, misfit) if misfit > 0 else 1.0,
        bic=test.statistic - test.dof * math.log(n),
    )
    return Assessment(indices, kmo, column_kmo, bartlett, test)


def normal_deviance(correlations: np.ndarray, loadings: np.ndarray, uniquenesses: np.ndarray) -> float:
    """log|Σ| + tr(Σ⁻¹R), for Σ = ΛΛᵀ + Ψ."""
    weighted = loadings / uniquenesses[:, None]
    inner = np.eye(loadings.shape[1]) + loadings.T @ weighted
    explained = np.trace(np.linalg.solve(inner, weighted.T @ correlations @ weighted))
    return float(np.sum(np.log(uniquenesses) + 1 / uniquenesses) + np.linalg.slogdet(inner)[1] - explained)


def _rmsr(correlations: Correlations, loadings: np.ndarray) -> float:
    values, size = correlations.values, correlations.size
    if correlations.is_root:  # ‖FFᵀ − ΛΛᵀ‖², with no matrix of that size.
        terms = correlations.small_square, values.T @ loadings, loadings.T @ loadings
        squares = np.dot([1, -2, 1], [np.vdot(term, term) for term in terms])
    else:
        squares = np.sum((values - loadings @ loadings.T) ** 2)
    on_diagonal = np.sum((1 - np.vecdot(loadings, loadings)) ** 2)
    return math.sqrt(max(squares - on_diagonal, 0) / max(size * (size - 1), 1))


def _sampling_adequacy(correlations: np.ndarray, inverse: Inverse) -> tuple[float, np.ndarray]:
    """Kaiser, Meyer and Olkin's measure, overall and by column: how small partial correlations are."""
    squares, inverse_squares = correlations**2, inverse.matrix**2
    np.fill_diagonal(squares, 0)
    np.fill_diagonal(inverse_squares, 0)
    plain, factor = squares.sum(axis=0), 1 / inverse.matrix.diagonal()
    both = plain + factor @ inverse_squares * factor
    with np.errstate(invalid="ignore"):
        return float(plain.sum() / both.sum()), plain / both


def _bartlett_count(n: int, size: int, n_factors: int) -> float:
    return n - 1 - (2 * size + 5) / 6 - 2 * n_factors / 3


def _likelihood_ratio_test(discrepancy: float, n: int, size: int, n_factors: int) -> ChiSquareTest | None:
    """Whether so many factors suffice, with Bartlett's correction. With 0 it is his test of sphericity."""
    statistic = max(float(_bartlett_count(n, size, n_factors) * discrepancy), 0.0)
    dof = degrees_of_freedom(size, n_factors)
    return ChiSquareTest(statistic, dof, float(special.chdtrc(dof, statistic))) if dof > 0 else None


def _noncentrality(test: ChiSquareTest, level: float) -> float:
    """The noncentrality at which the statistic is this quantile of its distribution, or 0."""
    if 1 - test.p_value <= level:
        return 0.0
    if test.statistic > 1e6:  # The exact distribution is slow here, and as good as normal.
        mean = max(test.statistic - test.dof, 0)
        return max(mean - special.ndtri(level) * math.sqrt(2 * test.dof + 4 * mean), 0.0)
    return brentq(lambda at: special.chndtr(test.statistic, test.dof, at) - level, 0, 2 * test.statistic + 50)
