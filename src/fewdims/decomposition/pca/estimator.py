"""Principal component analysis."""

from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Literal, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from fewdims.base import Projector, check_choice, column_labels, labelled_like
from fewdims.base.checks import has_missing
from fewdims.base.records import RANK
from fewdims.base.state import Floats, Integers, OrNone
from fewdims.linalg import Decomposition
from fewdims.matrix import Matrix, MissingValueError, as_matrix
from fewdims.messages import Message, Parameter
from fewdims.typing import FloatArray, IntArray, MatrixLike, RandomState

from ..covariance import as_covariance, is_labelled_covariance
from ..missing.conditional import warn_of_new_missing_values
from ..missing.observed import sample_has_missing
from ..rotation import METHODS, ROTATION, Rotation, RotationName
from .base import LinearComponents, Normalizer, Solver
from .fitting import Names, Rule, Settings, Solution, solve_covariance, solve_robustly, solve_rows
from .model import STANDARD_DEVIATIONS, ProbabilisticPCA, StandardDeviations, forward_map, inverse_map
from .rotated import ROTATED_SCORES, RotatedScores, rotate_components

if TYPE_CHECKING:
    import pandas as pd

    from ..supplementary import Supplementary
    from .interpretation import Interpretation


class PCA(LinearComponents):
    """Principal component analysis: the few directions along which the centred rows vary most.

    NaN is a missing value. The fit then uses the observed cells, by probabilistic PCA.

    Parameters
    ----------
    n_components : int, float, {"auto", "cv", "mle"} or None, default=None
        How many to keep; or the explained variance ratio to exceed; or those above the noise; or the choice
        of cross-validation; or Minka's estimate, which needs as many rows as columns; or None for all.
        0 fits noise alone, as a baseline for `score`.
    scale : bool, default=False
        Give every column unit variance first. Sparse data stays sparse, and constant columns get weight 0.
    whiten : bool, default=False
        Give every score unit variance. Scores on null components are 0.
    rotation : {"varimax", "quartimax", "promax", "oblimin"}, optional
        Rotate the kept components within their span, so that each has a few large loadings.
    robust : bool, default=False
        Leave out the rows that lie far from the subspace of the others. Three quarters must be sound.
    svd_solver : {"auto", "direct", "gram", "lanczos"}, default="auto"
        The route to prefer; scikit-learn's names work too. All meet the same accuracy.
    tol : float, optional
        The residual to reach. By default (None or 0) 1e-9, or 1e-5 for float32. With missing values, the
        gain in log-likelihood for each observed cell at which to stop: by default 1e-7.
    copy, iterated_power, n_oversamples, power_iteration_normalizer : ignored
        These have no effect: the input is never written to, and there is no randomised solver to tune.
    random_state : int, generator or None, default=0
        Seeds the Lanczos start, which moves the answer only within ``tol``, and the draws behind ``"cv"``,
        ``robust`` and a count chosen with missing values.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        Orthonormal axes, the largest entry of each positive. Rotated ones have unit length too, but are
        not orthogonal.
    loadings_ : ndarray of shape (n_features, n_components)
        The components times the standard deviations of their scores.
    explained_variance_, explained_variance_ratio_, singular_values_ : ndarray of shape (n_components,)
    mean_, column_variance_ : ndarray of shape (n_features,)
        Of the input's columns, before any scaling.
    scale_ : ndarray of shape (n_features,) or None
    noise_variance_ : float
        The variance left over, spread over all the other directions.
    n_components_, n_samples_, n_missing_ : int
    rank_ : Rank or None
        The evidence behind "auto" or "cv".
    rotation_ : Rotation or None
        The rotated ``loadings``, the ``matrix`` that gave them and the components' ``correlations``.
    outliers_ : ndarray of int, or None
        With ``robust``, the numbers of the rows that were left out.
    diagnostics_ : Diagnostics
        The route that ran and why, its passes over the data and its residual.

    References
    ----------
    Jolliffe (2002). Principal Component Analysis, 2nd edition. Springer.

    Tipping and Bishop (1999). Probabilistic principal component analysis. Journal of the Royal Statistical
    Society B 61(3).

    Examples
    --------
    >>> import fewdims as fd
    >>> pca = fd.PCA(2, scale=True).fit(fd.read("sample:iris"))
    >>> pca.explained_variance_ratio_.round(2)
    array([0.73, 0.23])
    """

    rotation_: Rotation | None
    outliers_: IntArray | None
    _rotated: RotatedScores | None

    _center = True
    _solver_parameter = "svd_solver"
    _rules = ("auto", "cv", "mle")
    _state = LinearComponents._shared_state.plus(
        mean_=Floats("d"),
        column_variance_=Floats("d"),
        noise_variance_=float,
        n_missing_=int,
        rank_=OrNone(RANK),
        rotation_=OrNone(ROTATION),
        outliers_=OrNone(Integers("*")),
        spread=STANDARD_DEVIATIONS,
        rotated=OrNone(ROTATED_SCORES),
    )

    def __init__(
        self,
        n_components: int | float | Rule | None = None,
        *,
        scale: bool = False,
        whiten: bool = False,
        rotation: RotationName | None = None,
        robust: bool = False,
        svd_solver: Solver = "auto",
        tol: float | None = None,
        copy: bool = True,
        iterated_power: int | Literal["auto"] = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: Normalizer = "auto",
        random_state: RandomState = 0,
    ) -> None:
        self.n_components = n_components
        self.scale = scale
        self.whiten = whiten
        self.rotation = rotation
        self.robust = robust
        self.svd_solver = svd_solver
        self.tol = tol
        self.copy = copy
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state

    def fit_covariance(self, covariance: MatrixLike, n_samples: int | None = None) -> Self:
        """Find the components of a covariance or correlation matrix.

        `fit` does this by itself for a symmetric frame with the same labels on both sides. ``mean_`` is 0,
        so `transform` takes centred rows, or standardised ones if the matrix held correlations.

        Parameters
        ----------
        covariance : array or frame of shape (n_features, n_features)
        n_samples : int, optional
            The rows behind it. Without it, ``"auto"`` follows Kaiser's rule, ``n_samples_`` is None, and
            ``singular_values_`` are the scores' standard deviations.

        Returns
        -------
        self
        """
        self._check_parameters()
        if self.robust:
            raise ValueError(
                Message("$robust needs rows, and not covariances.", robust=Parameter("robust", True))
            )
        values = as_covariance(covariance, n_samples)
        settings = self._settings((len(values), len(values)))
        self._keep(solve_covariance(values, settings, n_samples), values.dtype)
        self._triangle, self._n_rows, self.n_samples_ = None, None, n_samples
        self._learn_columns(covariance)
        return self

    def impute(self, X: MatrixLike) -> FloatArray:
        """Replace each NaN by its conditional mean, given the rest of its row.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)

        Returns
        -------
        ndarray or DataFrame
            A copy. A pandas frame keeps its labels. A row with nothing observed gets the column means.
        """
        matrix, names = self._matching(X), column_labels(X)
        try:
            imputed = self._model.imputer.impute(matrix, names)
        except MissingValueError:  # Storage that cannot have missing values is fine if it has none.
            if has_missing(matrix, names):
                raise
            return cast("FloatArray", deepcopy(X))
        return labelled_like(imputed, X)

    def inverse_transform(self, X: MatrixLike) -> FloatArray:
        """Reconstruct rows from their scores. NaN scores give NaN.

        Parameters
        ----------
        X : array of shape (n_samples, n_components)

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            In the original units.
        """
        self._require_fitted()
        if not self.n_components_ and np.asarray(X).shape[1:] == (0,):
            return np.tile(self.mean_, (len(np.asarray(X)), 1))
        try:
            return super().inverse_transform(X)
        except MissingValueError:
            return self._inverse_projector().lazily(as_matrix(X)).collect()

    def interpret(
        self, X: MatrixLike, supplementary: "Supplementary" = None, *, sample_weight: ArrayLike | None = None
    ) -> "Interpretation":
        """Describe what the components mean, in the labelled tables that FactoMineR gives.

        Parameters
        ----------
        X : array, frame or sparse matrix
            Usually the rows that were fitted.
        supplementary : frame, series or array, or names of columns of X, optional
            Further columns of the same rows, which took no part in the fit.
        sample_weight : array of shape (n_samples,), optional
            As in `fit`.

        Returns
        -------
        Interpretation
        """
        from .interpretation import interpret

        return interpret(self, X, supplementary, sample_weight)

    def unusual_rows(self, X: MatrixLike, count: int = 5) -> "pd.DataFrame":
        """Find the rows that are least likely under the model, and the columns that make them so.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
        count : int, default=5
            How many rows to list.

        Returns
        -------
        DataFrame
            Indexed by row number. ``distance`` is the Mahalanobis distance, which counts both a row's scores
            and its residuals. ``high`` and ``low`` list up to three columns in all whose values lie furthest
            above and below what the rest of the row predicts.
        """
        from .unusual import unusual_rows

        return unusual_rows(self._matching(X), self._model, count, column_labels(X))

    def get_covariance(self) -> FloatArray:
        """The model's covariance matrix, in the original units: the components plus isotropic noise.

        Returns
        -------
        ndarray of shape (n_features, n_features)
        """
        return self._model.gaussian.covariance().astype(self.components_.dtype)

    def get_precision(self) -> FloatArray:
        """The inverse of `get_covariance`, or its pseudo-inverse where no noise is left.

        Returns
        -------
        ndarray of shape (n_features, n_features)
        """
        return self._model.gaussian.precision().astype(self.components_.dtype)

    def score_samples(self, X: MatrixLike) -> FloatArray:
        """The log-likelihood of each row under probabilistic PCA.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
            Of each row's observed cells, or NaN if it has none.
        """
        matrix, names = self._matching(X), column_labels(X)
        scores = self._model.gaussian.log_density(matrix)
        if not np.isfinite(scores).all() and (sample_has_missing(matrix) or has_missing(matrix, names)):
            np.copyto(scores, self._model.marginals.log_density(matrix, names), where=np.isnan(scores))
            if not self.n_missing_:
                warn_of_new_missing_values(self)
        return scores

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

    @property
    def loadings_(self) -> FloatArray:
        """The components times the standard deviations of their scores."""
        self._require_fitted()
        return (self.components_.T * self._score_stds).astype(self.components_.dtype)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = self.n_components != "cv"
        return tags

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("whiten", self.whiten, (False, True))
        check_choice("robust", self.robust, (False, True))
        check_choice("rotation", self.rotation, (None, *METHODS))

    def _fit(self, X: MatrixLike, matrix: Matrix, sample_weight: ArrayLike | None) -> Decomposition | None:
        if is_labelled_covariance(X, matrix):
            if sample_weight is not None:
                raise ValueError("X is a covariance matrix, which has no samples for sample_weight to weigh.")
            self.fit_covariance(X)
            return None
        return super()._fit(X, matrix, sample_weight)

    def _settings(self, shape: tuple[int, int]) -> Settings:
        if self.n_components == "mle" and shape[0] < shape[1]:
            advice = "$mle needs at least as many rows as columns. Give a number, a ratio or 'auto'."
            raise ValueError(Message(advice, mle=Parameter("n_components", "mle")))
        return super()._settings(shape)

    def _size(self, shape: tuple[int, int]) -> int | float:
        return 1 if self._is_noise_alone else super()._size(shape)

    @property
    def _is_noise_alone(self) -> bool:
        """With no components the model is the baseline of a search over `score`."""
        wanted = self.n_components
        return isinstance(wanted, Integral) and wanted == 0 and not isinstance(wanted, bool)

    @property
    def _is_robust(self) -> bool:
        return self.robust

    def _solve(
        self, matrix: Matrix, settings: Settings, weights: np.ndarray | None, names: Names
    ) -> Solution:
        return (solve_robustly if self.robust else solve_rows)(matrix, settings, weights, names)

    def _keep(self, solution: Solution, dtype: np.dtype) -> None:
        if self._is_noise_alone:
            solution = replace(solution, n_components=0)
        kept = solution.decomposition.top(solution.n_components)
        stds = StandardDeviations.of(solution, dtype)
        rotated = None
        if self.rotation is not None and solution.n_components:
            rotated = rotate_components(kept.axes, stds.along, self.rotation)

        super()._keep(solution, dtype)
        if self.n_components == "mle":  # scikit-learn's is a NumPy integer, and its gallery relies on that.
            self.n_components_ = cast(int, np.intp(self.n_components_))
        self.__dict__.pop("_model", None)
        self.rank_, self.n_missing_, self.outliers_ = solution.rank, solution.n_missing, solution.outliers
        self.mean_, self._spread = kept.mean.astype(dtype), stds
        root = np.sqrt(kept.count - 1) if kept.count > 1 else np.inf
        with np.errstate(over="ignore"):
            variances, ratios = (kept.values / root) ** 2, kept.explained_variance_ratio
            self.rotation_ = self._rotated = None
            if rotated is not None:
                self.components_ = rotated.components.astype(dtype)
                self.rotation_, self._rotated = rotated.rotation, rotated.scores
                variances, ratios = rotated.fractions * variances.sum(), rotated.fractions * ratios.sum()
            self.explained_variance_ = variances.astype(dtype)
            self.explained_variance_ratio_ = ratios.astype(dtype)
            self.column_variance_ = ((kept.column_norms / root) ** 2).astype(dtype)
            self.noise_variance_ = float(np.square(stds.noise))

    def _scores(self, matrix: Matrix, names: Names) -> FloatArray:
        if not self.n_components_:
            return np.empty((matrix.shape[0], 0), self.components_.dtype)
        if not (self.n_missing_ and sample_has_missing(matrix)):
            with suppress(MissingValueError):
                return self._projector()(matrix, names)
        scores = self._model.imputer.project(matrix, names, self._projector())
        if not self.n_missing_:
            warn_of_new_missing_values(self)
        return scores

    @cached_property
    def _model(self) -> ProbabilisticPCA:
        self._require_fitted()
        scale = np.ones(self.n_features_in_) if self.scale_ is None else self.scale_
        axes = self.components_ if self._rotated is None else self._rotated.axes
        mean, scale, axes = (np.asarray(part, np.float64) for part in (self.mean_, scale, axes))
        return ProbabilisticPCA(mean, scale, axes, self._spread)

    @property
    def _score_stds(self) -> np.ndarray:
        """Before any whitening."""
        return self._spread.along if self._rotated is None else self._rotated.stds

    def _projector(self) -> Projector:
        weights = self.components_.T if self._rotated is None else self._rotated.weights
        return forward_map(weights, self.mean_, self.scale_, self._score_stds if self.whiten else None)

    def _inverse_projector(self) -> Projector:
        return inverse_map(
            self.components_, self.mean_, self.scale_, self._score_stds if self.whiten else None
        )
