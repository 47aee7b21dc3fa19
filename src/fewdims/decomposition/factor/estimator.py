"""Exploratory factor analysis."""

import warnings
from contextlib import suppress
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from fewdims.base import (
    Reducer,
    as_seed,
    check_choice,
    check_count,
    check_number,
    column_labels,
    format_table,
    refusal,
)
from fewdims.base.checks import require_two_rows
from fewdims.matrix import MissingValueError, as_matrix, blocks
from fewdims.typing import FloatArray, MatrixLike, RandomState

from ..covariance import as_covariance, is_labelled_covariance
from ..missing.conditional import warn_of_new_missing_values
from ..missing.observed import sample_has_missing
from ..rotation import METHODS, OBLIQUE, RotationName
from .correlations import Correlations, from_covariance, from_rows
from .extraction import HEYWOOD, Method
from .fit_indices import FitIndices, degrees_of_freedom
from .fitting import Settings, Solution, solve
from .model import FactorModel, with_constants
from .parallel import ParallelAnalysis
from .reliability import scale_reliabilities
from .state import STATE
from .tables import describe_indices, describe_test, factor_cells, loading_cells

_MAX_PRINTED_ROWS = 100


class HeywoodWarning(UserWarning):
    """The factors leave almost no unique variance in some column, so the solution is improper."""


class FactorAnalysis(Reducer):
    """Exploratory factor analysis: explain the correlations by a few common factors and unique noise.

    The fit does not depend on the columns' units. NaN is a missing value: each correlation then uses the rows
    that have both columns, and each row is scored on the cells that it has.

    Parameters
    ----------
    n_components : int, "auto" or None, default=None
        How many factors; or the choice of parallel analysis; or None for as many as there are columns.
    method : {"ml", "minres", "principal"}, default="ml"
        Maximum likelihood, minimum residual, or principal axis factoring. Run to convergence, as here, the
        last two give the same least-squares solution.
    correlation : {"pearson", "polychoric"}, default="pearson"
        Polychoric correlations suit ordinal answers, such as Likert items, with up to 12 categories.
    rotation : {"varimax", "quartimax", "promax", "oblimin"}, optional
        Of the standardised loadings. The last two are oblique: they let the factors correlate.
    min_uniqueness : float, default=1e-6
        The floor under each uniqueness. R's ``factanal`` has 0.005.
    tol : float, optional
        Stop once a step of EM would add less than about this to the log-likelihood. By default, converge.
    max_iter : int, default=1000
        The most steps of the optimiser.
    noise_variance_init : array of shape (n_features,), optional
        Start from these variances, and from nowhere else.
    svd_method, iterated_power, copy : ignored
        These have no effect: every step is exact, and the input is never written to.
    random_state : int, generator or None, default=0
        Seeds parallel analysis, and the further starts that are tried where there may be several optima.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
    noise_variance_, mean_ : ndarray of shape (n_features,)
        These three are in the columns' units.
    loadings_, structure_ : ndarray of shape (n_features, n_components)
        The pattern matrix of the standardised columns, and their correlations with the factors. They differ
        only after an oblique rotation.
    factor_correlations_ : ndarray of shape (n_components, n_components)
    explained_variance_ratio_ : ndarray of shape (n_components,)
        Each factor's part of the standardised variance.
    communalities_, uniquenesses_ : ndarray of shape (n_features,)
        The parts of each column's variance that the factors explain, and leave.
    alpha_, omega_ : ndarray of shape (n_components,)
        Cronbach's alpha and McDonald's omega of the items that load most, and at least 0.3, on each factor.
    eigenvalues_ : ndarray or None
        Of the correlation matrix, descending. Past 500 rows and columns, only a count of "auto" finds them.
    parallel_analysis_ : ParallelAnalysis or None
        None without the eigenvalues, or without a sample size.
    fit_indices_ : FitIndices
        ``rmsea`` and ``rmsea_interval``, ``tli``, ``cfi``, ``rmsr`` and ``bic``.
    heywood_, constant_ : ndarray
        The names, or else the numbers, of the columns with a uniqueness of at most 0.005, and of those that
        are constant and so were left out.
    kmo_, column_kmo_ : float, ndarray of shape (n_features,)
        The Kaiser–Meyer–Olkin measure of sampling adequacy.
    bartlett_, chi_square_ : ChiSquareTest
        Tests of sphericity, and of whether the factors suffice. These four are None where the correlation
        matrix is singular, and a test also without a sample size or degrees of freedom.
    loglike_ : list of float
        The log-likelihood after each step, or for least squares at the end.
    dof_ : int
        Degrees of freedom. Under 0, there are too many factors for the loadings to be determined.
    n_components_, n_iter_, n_missing_ : int
    n_samples_ : int or None
        The sample size of the tests.

    Warns
    -----
    HeywoodWarning
        If ``heywood_`` is not empty.

    References
    ----------
    Jöreskog (1967). Some contributions to maximum likelihood factor analysis. Psychometrika 32.

    Examples
    --------
    >>> import fewdims as fd
    >>> model = fd.FactorAnalysis("auto", rotation="oblimin").fit(fd.read("sample:wine"))
    >>> model.loadings_.shape
    (13, 3)
    """

    fit_indices_: FitIndices | None
    _state = STATE

    def __init__(
        self,
        n_components: int | Literal["auto"] | None = None,
        *,
        method: Method = "ml",
        correlation: Literal["pearson", "polychoric"] = "pearson",
        rotation: RotationName | None = None,
        min_uniqueness: float = 1e-6,
        tol: float | None = None,
        max_iter: int = 1000,
        noise_variance_init: ArrayLike | None = None,
        svd_method: Literal["randomized", "lapack"] = "randomized",
        iterated_power: int = 3,
        copy: bool = True,
        random_state: RandomState = 0,
    ) -> None:
        self.n_components = n_components
        self.method = method
        self.correlation = correlation
        self.rotation = rotation
        self.min_uniqueness = min_uniqueness
        self.tol = tol
        self.max_iter = max_iter
        self.noise_variance_init = noise_variance_init
        self.svd_method = svd_method
        self.iterated_power = iterated_power
        self.copy = copy
        self.random_state = random_state

    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Find the factors of X.

        Parameters
        ----------
        X : array, frame, sparse matrix or scanned file of shape (n_samples, n_features)
            A symmetric frame with the same labels on both sides goes to `fit_covariance`.
        y : ignored

        Returns
        -------
        self
        """
        matrix = as_matrix(X)
        if is_labelled_covariance(X, matrix):
            return self.fit_covariance(X)
        settings = self._settings(matrix.shape)
        require_two_rows(matrix.shape[0])
        polychoric, allow_root = self.correlation == "polychoric", self.method == "ml"
        correlations = from_rows(matrix, column_labels(X), polychoric=polychoric, allow_root=allow_root)
        return self._fit(X, correlations, settings, blocks.float_dtype(matrix.dtype))

    def fit_covariance(self, covariance: MatrixLike, n_samples: int | None = None) -> Self:
        """Find the factors of a covariance or correlation matrix.

        ``mean_`` is 0, so `transform` takes centred rows, or standardised ones if the matrix held
        correlations.

        Parameters
        ----------
        covariance : array or frame of shape (n_features, n_features)
        n_samples : int, optional
            The rows behind it. The tests need this, and without it ``"auto"`` follows Kaiser's rule.

        Returns
        -------
        self
        """
        if self.correlation == "polychoric":
            raise ValueError(
                "Polychoric correlations need the answers themselves, and not their correlations."
            )
        values = as_covariance(covariance, n_samples)
        settings = self._settings((len(values), len(values)))
        return self._fit(covariance, from_covariance(values, n_samples), settings, values.dtype)

    def transform(self, X: MatrixLike) -> FloatArray:
        """Estimate each row's factor scores, by Thomson's regression method.

        Parameters
        ----------
        X : array, frame, sparse matrix or scanned file of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            A row with missing values is scored on the rest, and one with no value gets NaN.
        """
        matrix, names, model = self._matching(X), column_labels(X), self._model
        if not self.n_components_:
            return np.empty((matrix.shape[0], 0), self.components_.dtype)
        if not (self.n_missing_ and sample_has_missing(matrix)):
            with suppress(MissingValueError):
                return model.projector(matrix, names)
        scores = model.imputer.project(matrix, names, model.projector)
        if not self.n_missing_:
            warn_of_new_missing_values(self)
        return scores

    def get_covariance(self) -> FloatArray:
        """The model's covariance matrix.

        Returns
        -------
        ndarray of shape (n_features, n_features)
        """
        self._require_fitted()
        return self._model.square(self._model.gaussian.covariance()).astype(self.components_.dtype)

    def get_precision(self) -> FloatArray:
        """The inverse of `get_covariance`, with zeros for constant columns.

        Returns
        -------
        ndarray of shape (n_features, n_features)
        """
        self._require_fitted()
        return self._model.square(self._model.gaussian.precision()).astype(self.components_.dtype)

    def score_samples(self, X: MatrixLike) -> FloatArray:
        """The log-likelihood of each row.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
            Of the observed cells in the columns that were not constant, or NaN if a row has no value.
        """
        matrix = self._matching(X)
        densities, has_missing = self._model.log_density(matrix, column_labels(X))
        if has_missing and not self.n_missing_:
            warn_of_new_missing_values(self)
        return densities

    def score(self, X: MatrixLike, y: object = None) -> float:
        """The mean log-likelihood of the rows that have any value; see `score_samples`.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        float
        """
        return float(np.nanmean(self.score_samples(X)))

    def summary(self) -> str:
        """The sorted loadings, the factors and the fit, as tables. ``print(model)`` shows the same.

        Returns
        -------
        str
        """
        self._require_fitted()
        names = list(self._fitted_labels or range(self.n_features_in_))
        loadings = loading_cells(names, self.loadings_, self.communalities_, self.uniquenesses_)
        oblique = self.factor_correlations_ if self.rotation in OBLIQUE else None
        factors = factor_cells(self.explained_variance_ratio_, self.alpha_, self.omega_, oblique)
        lines = [repr(self), format_table(loadings, _MAX_PRINTED_ROWS), "", format_table(factors), ""]
        if self.chi_square_ is not None:
            lines.append(describe_test(self.chi_square_))
        if self.fit_indices_ is not None:
            lines.append(describe_indices(self.fit_indices_))
        return "\n".join(lines)

    @property
    def structure_(self) -> FloatArray:
        """The correlations of the columns with the factors."""
        self._require_fitted()
        return self.loadings_ @ self.factor_correlations_

    @property
    def parallel_analysis_(self) -> ParallelAnalysis | None:
        """The evidence for a number of factors."""
        self._require_fitted()
        return None if self._spectrum is None else self._spectrum.analysis

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _settings(self, shape: tuple[int, int]) -> Settings:
        check_choice("method", self.method, ("ml", "minres", "principal"))
        check_choice("correlation", self.correlation, ("pearson", "polychoric"))
        check_choice("rotation", self.rotation, (None, *METHODS))
        check_choice("svd_method", self.svd_method, ("randomized", "lapack"))
        max_iter = check_count("max_iter", self.max_iter)
        if not 1e-8 <= check_number("min_uniqueness", self.min_uniqueness) < 1:
            raise refusal("min_uniqueness", "from 1e-8 to under 1", self.min_uniqueness)
        if self.tol is not None:
            check_number("tol", self.tol)
        wanted = shape[1] if self.n_components is None else self.n_components
        if not isinstance(wanted, str):
            wanted = min(check_count("n_components", wanted, 0), *shape)
        elif wanted != "auto":
            raise refusal("n_components", "a whole number, 'auto' or None", wanted)
        start = None if self.noise_variance_init is None else np.asarray(self.noise_variance_init, np.float64)
        if start is not None and (start.shape != shape[1:] or not (start >= 0).all()):
            raise ValueError(f"noise_variance_init needs a variance for each of the {shape[1]} features.")
        seed = as_seed(self.random_state)
        return Settings(
            wanted, self.method, self.rotation, self.min_uniqueness, self.tol, max_iter, start, seed
        )

    def _fit(self, X: MatrixLike, correlations: Correlations, settings: Settings, dtype: np.dtype) -> Self:
        solution = solve(correlations, settings)
        self._keep_factors(correlations, solution, dtype)
        self._keep_statistics(correlations, solution, column_labels(X))
        self._learn_columns(X)
        if len(self.heywood_):
            columns = ", ".join(map(repr, self.heywood_[:6].tolist())) + (
                ", …" if len(self.heywood_) > 6 else ""
            )
            warnings.warn(
                f"Heywood case: the factors leave almost no unique variance in these columns: {columns}. "
                "That often means too many factors, too few rows, or columns that repeat each other.",
                HeywoodWarning,
                stacklevel=3,
            )
        return self

    def _keep_factors(self, correlations: Correlations, solution: Solution, dtype: np.dtype) -> None:
        varying, std = correlations.varying, correlations.std
        factors, rotation = solution.factors, solution.rotation
        loadings = with_constants(rotation.loadings, varying)
        uniquenesses = with_constants(factors.uniquenesses, varying, 1)
        self._model = FactorModel.of(correlations, factors, rotation.matrix, self.method)
        self.components_ = (loadings.T * std).astype(dtype)
        self.loadings_ = loadings.astype(dtype)
        self.mean_ = correlations.mean.astype(dtype)
        self.uniquenesses_ = uniquenesses.astype(dtype)
        self.communalities_ = with_constants(np.sum(factors.loadings**2, axis=1), varying).astype(dtype)
        self.factor_correlations_ = rotation.correlations.astype(dtype)
        self.explained_variance_ratio_ = (rotation.variances / correlations.size).astype(dtype)
        self.n_components_ = loadings.shape[1]
        with np.errstate(over="ignore"):
            self.noise_variance_ = (uniquenesses * std**2).astype(dtype)

    def _keep_statistics(
        self, correlations: Correlations, solution: Solution, names: list[object] | None
    ) -> None:
        varying, size, assessment = correlations.varying, correlations.size, solution.assessment
        labels = np.arange(len(varying)) if names is None else np.array([str(name) for name in names], object)
        is_heywood = solution.factors.uniquenesses <= max(HEYWOOD, self.min_uniqueness) * (1 + 1e-6)
        self.heywood_, self.constant_ = labels[varying][is_heywood], labels[~varying]
        self.n_samples_, self.n_missing_ = correlations.n_samples, correlations.n_missing
        self.dof_, self.n_iter_ = degrees_of_freedom(size, self.n_components_), len(solution.factors.history)
        self.eigenvalues_, self._spectrum = solution.eigenvalues, solution.spectrum

        stds = correlations.std[varying]
        constant = size * np.log(2 * np.pi) + 2 * np.log(stds).sum()
        self.loglike_ = (-(correlations.n_samples or 1) / 2 * (constant + solution.deviances)).tolist()
        self.fit_indices_, self.kmo_ = assessment.indices, assessment.kmo
        self.bartlett_, self.chi_square_ = assessment.bartlett, assessment.chi_square
        by_column = assessment.column_kmo
        self.column_kmo_ = None if by_column is None else with_constants(by_column, varying, np.nan)
        # With polychoric correlations these are the ordinal alpha and omega, of standardised latent items.
        item_stds = stds if self.correlation == "pearson" else np.ones(size)
        self.alpha_, self.omega_ = scale_reliabilities(correlations, solution.rotation.loadings, item_stds)
