"""Factor analysis."""

from collections.abc import Callable
from contextlib import nullcontext
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from fewdims.base import Estimator, Projector, as_seed, check_choice, check_count, column_labels
from fewdims.linalg import warn_unconverged
from fewdims.linalg.rank import choose_rank
from fewdims.matrix import Matrix, as_matrix, blocks, pool, require_finite, require_memory
from fewdims.matrix.devices import to_host

from .correlations import Correlations, Inverse, degrees_of_freedom
from .factor_fit import HEYWOOD, Climb, Factors, best_factors
from .gaussian import LowRankGaussian
from .rotation import METHODS, Rotation, rotate_among

# The move of a uniqueness, relative to itself, at which the fit has converged.
_SETTLED = 1e-7
# Near the floor, rounding ends the search before that, but well under this.
_STALLED = 1e-3
# In precise data such as spectra, dozens of trifling components stand above the noise.
_LEAST_SHARE = 1e-3
# A factor with no loading above this is left over, and rotating it with the rest would be ill-posed.
_LEAST_LOADING = 0.01
# Up to here, the threads of BLAS gain less than their spinning costs our own.
_SERIAL_SIDE = 1024


class FactorAnalysis(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Explain the correlations by a few common factors, and noise of its own in each column.

    The fit is by maximum likelihood, and does not depend on the columns' units.

    Parameters
    ----------
    n_components : int, "auto" or None, default=None
        How many factors; or those that stand above the noise; or None for as many as there are columns.
    rotation : {"varimax", "quartimax", "promax", "oblimin"}, optional
        Of the standardised loadings. The last two let the factors correlate.
    min_uniqueness : float, default=1e-6
        The floor under each column's share of noise. R's ``factanal`` has 0.005.
    tol : float, optional
        Stop once a step of EM would add less than about this to the log-likelihood. By default, converge.
    max_iter : int, default=1000
    noise_variance_init : array of shape (n_features,), optional
        Start from these variances, and from nowhere else.
    svd_method : {"randomized", "lapack"}, default="randomized"
    copy : bool, default=True
        Neither has any effect: every step is exact, and the input is never written to.
    random_state : int, default=0
        Seeds the further starts that are tried where the likelihood shows signs of several peaks.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
    noise_variance_, mean_ : ndarray of shape (n_features,)
        These three are in the columns' units.
    loadings_ : ndarray of shape (n_features, n_components)
        Of the standardised columns. After an oblique rotation, the pattern.
    factor_correlations_ : ndarray of shape (n_components, n_components)
    explained_variance_ratio_ : ndarray of shape (n_components,)
        Each factor's share of the standardised variance.
    communalities_, uniquenesses_ : ndarray of shape (n_features,)
        The shares of each column's variance that the factors explain, and leave.
    heywood_, constant_ : ndarray
        The names, or else the numbers, of the columns with a uniqueness of at most 0.005, and of those that
        are constant and so were left out.
    kmo_, column_kmo_ : float, ndarray of shape (n_features,)
        The Kaiser–Meyer–Olkin measure of sampling adequacy.
    bartlett_, chi_square_ : ChiSquareTest
        Tests of no correlation at all, and of whether the factors suffice. These four are None where the
        correlation matrix is singular, and a test also where it has no degrees of freedom.
    loglike_ : list of float
        The log-likelihood after each step.
    n_components_, n_iter_, dof_ : int
    """

    def __init__(
        self,
        n_components: int | str | None = None,
        *,
        rotation: str | None = None,
        min_uniqueness: float = 1e-6,
        tol: float | None = None,
        max_iter: int = 1000,
        noise_variance_init: Any = None,
        svd_method: str = "randomized",
        copy: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.rotation = rotation
        self.min_uniqueness = min_uniqueness
        self.tol = tol
        self.max_iter = max_iter
        self.noise_variance_init = noise_variance_init
        self.svd_method = svd_method
        self.copy = copy
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the factors of X: an array, a frame or a sparse matrix."""
        matrix, names = as_matrix(X), column_labels(X)
        self._check(matrix)
        correlations = Correlations.of(matrix, names)
        if not correlations.size:
            raise ValueError("Every column is constant, so there are no correlations to explain.")
        k = self._count(matrix, correlations)
        with pool.serial_blas() if correlations.side <= _SERIAL_SIDE else nullcontext():
            inverse = correlations.inverse()
            found = self._climb(correlations, k, inverse)
        chosen = (np.abs(found.loadings).max(axis=0) > _LEAST_LOADING) & (self.rotation is not None)
        turned = rotate_among(found.loadings, chosen, str(self.rotation))
        self._keep(correlations, found, turned, blocks.float_dtype(matrix.dtype))
        self._judge(correlations, found, inverse, names)
        self._learn_columns(X)
        return self

    def transform(self, X: Any) -> Any:
        """The expected value of each factor, given each row (Thomson's regression scores)."""
        matrix = self._matching(X)
        if not self.n_components_:
            return np.empty((matrix.shape[0], 0), self.components_.dtype)
        return self._projector(matrix, column_labels(X))

    def get_covariance(self) -> np.ndarray:
        """The covariance of the fitted model."""
        return self._square(LowRankGaussian.covariance)

    def get_precision(self) -> np.ndarray:
        """The inverse of ``get_covariance()``, with zeros for constant columns."""
        return self._square(LowRankGaussian.precision)

    def score_samples(self, X: Any) -> Any:
        """The log-likelihood of each row, over the columns that were not constant."""
        matrix = self._matching(X)
        rows = matrix if self._live.all() else matrix.map(_columns, np.flatnonzero(self._live))
        scores = self._gaussian.log_density(rows)
        if not np.isfinite(scores).all():
            require_finite(matrix, column_labels(X))
        return scores

    def score(self, X: Any, y: Any = None) -> float:
        """The mean of ``score_samples``."""
        return float(np.mean(self.score_samples(X)))

    def _check(self, matrix: Matrix) -> None:
        check_choice("rotation", self.rotation, (None, *METHODS))
        check_choice("svd_method", self.svd_method, ("randomized", "lapack"))
        check_count("max_iter", self.max_iter)
        if not (isinstance(self.min_uniqueness, Real) and 1e-8 <= self.min_uniqueness < 1):
            raise ValueError(f"min_uniqueness must be from 1e-8 to under 1; got {self.min_uniqueness!r}.")
        if self.tol is not None and not (isinstance(self.tol, Real) and self.tol >= 0):
            raise ValueError(f"tol must be at least 0, or None; got {self.tol!r}.")
        if isinstance(wanted := self.n_components, str):
            if wanted != "auto":
                raise ValueError(f"n_components must be a whole number, 'auto' or None; got {wanted!r}.")
        elif self.n_components is not None:
            check_count("n_components", self.n_components, 0)
        if matrix.shape[0] < 2:
            raise ValueError("The data has only 1 sample, and correlations need at least two rows.")

    def _count(self, matrix: Matrix, correlations: Correlations) -> int:
        if not isinstance(self.n_components, str):
            return min(*matrix.shape, matrix.shape[1] if self.n_components is None else self.n_components)
        size = correlations.size
        values = correlations.top(np.ones(size), choose_rank(matrix).n_components)[0]
        counts = range(int(np.sum(values >= _LEAST_SHARE * size)), 1, -1)
        return next((count for count in counts if degrees_of_freedom(size, count) >= 0), 1)

    def _climb(self, correlations: Correlations, k: int, inverse: Inverse | None) -> Factors:
        size, live = correlations.size, correlations.live
        tol = max(np.sqrt(2 * (self.tol or 0) / correlations.count / size), _SETTLED)
        climb = Climb(correlations, k, self.min_uniqueness, tol, self.max_iter)
        if self.noise_variance_init is None:
            found = best_factors(climb, inverse, as_seed(self.random_state))
        else:
            start = np.asarray(self.noise_variance_init, np.float64)
            if start.shape != live.shape or not (start >= 0).all():
                raise ValueError(
                    f"noise_variance_init needs a variance for each of the {len(live)} features."
                )
            found = climb(start[live] / correlations.deviation[live] ** 2)
        if found.move > (tol if len(found.misfits) >= self.max_iter else max(tol, _STALLED)):
            warn_unconverged(
                f"Factor analysis stopped after {len(found.misfits):,} steps, with a uniqueness moving by "
                f"{found.move:.1e} of itself. Raise max_iter or min_uniqueness, or ask for fewer factors."
            )
        return found

    def _keep(self, correlations: Correlations, found: Factors, turned: Rotation, dtype: np.dtype) -> None:
        live, deviation, roots = correlations.live, correlations.deviation, np.sqrt(found.uniquenesses)
        # In units of the noise, the unrotated loadings are orthogonal.
        weighted = found.loadings / roots[:, None]
        signal = np.vecdot(weighted.T, weighted.T)
        axes, noise = (weighted / np.sqrt(np.where(signal > 0, signal, 1))).T, roots * deviation[live]
        weights = weighted / noise[:, None] / (1 + signal) @ np.linalg.inv(turned.matrix).T
        self._live, self._projector = live, Projector(_spread(weights, live), correlations.mean)
        self._gaussian = LowRankGaussian(correlations.mean[live], noise, axes, 1 + signal, 1.0)

        loadings, uniquenesses = _spread(turned.loadings, live), _spread(found.uniquenesses, live, 1)
        self.components_, self.loadings_ = (loadings.T * deviation).astype(dtype), loadings.astype(dtype)
        self.uniquenesses_, self.mean_ = uniquenesses.astype(dtype), correlations.mean.astype(dtype)
        self.communalities_ = _spread(np.vecdot(found.loadings, found.loadings), live).astype(dtype)
        self.factor_correlations_ = turned.correlations.astype(dtype)
        self.explained_variance_ratio_ = (turned.variances / correlations.size).astype(dtype)
        self.n_components_ = self._n_features_out = len(signal)
        with np.errstate(over="ignore"):
            self.noise_variance_ = (uniquenesses * deviation**2).astype(dtype)

    def _judge(self, correlations: Correlations, found: Factors, inverse: Inverse | None, names: Any) -> None:
        live, size, k = correlations.live, correlations.size, self.n_components_
        labels = np.arange(len(live)) if names is None else np.array([str(name) for name in names], object)
        self.heywood_ = labels[live][found.uniquenesses <= max(HEYWOOD, self.min_uniqueness) * (1 + 1e-6)]
        self.constant_, self.dof_ = labels[~live], degrees_of_freedom(size, k)
        self.n_iter_ = len(found.misfits)
        level = size * np.log(2 * np.pi) + 2 * np.log(correlations.deviation[live]).sum()
        self.loglike_ = (-correlations.count / 2 * (level + np.array(found.misfits))).tolist()
        self.kmo_ = self.column_kmo_ = self.bartlett_ = self.chi_square_ = None
        if inverse is not None:
            self.kmo_, by_column = correlations.sampling_adequacy(inverse)
            self.column_kmo_ = _spread(by_column, live, np.nan)
            self.bartlett_ = correlations.test(inverse, 0, size)
            self.chi_square_ = correlations.test(inverse, k, found.misfits[-1])

    def _square(self, of: Callable[[LowRankGaussian], np.ndarray]) -> np.ndarray:
        self._require_fitted()
        size = self.n_features_in_
        require_memory(32 * size**2, f"A {size:,} × {size:,} matrix", "Work with components_ instead.")
        square = _spread(_spread(of(self._gaussian), self._live).T, self._live)
        return square.astype(self.components_.dtype, copy=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _spread(rows: np.ndarray, live: np.ndarray, fill: float = 0) -> np.ndarray:
    """One row for each live column, to one for every column."""
    if len(rows) == len(live):
        return rows
    whole = np.full((len(live), *rows.shape[1:]), float(fill))
    whole[live] = rows
    return whole


def _columns(block: Any, numbers: np.ndarray) -> Any:
    return (block if issparse(block) else to_host(block))[:, numbers]
