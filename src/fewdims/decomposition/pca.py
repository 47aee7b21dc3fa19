"""Principal component analysis."""

import math
from contextlib import suppress
from copy import deepcopy
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from fewdims.base import Projector, as_seed, check_choice, column_labels
from fewdims.linalg import Decomposition, Triangle
from fewdims.linalg.rank import rank_and_summary, rank_of_triangle
from fewdims.matrix import Matrix, MissingValueError, as_matrix, require_finite, require_memory
from fewdims.matrix.pool import serial_blas

from .filling import Filler, filler_of
from .gaussian import LowRankGaussian
from .linear import LinearComponents
from .minka import most_likely_rank
from .missing import Incomplete
from .observed import Survey, Units, has_gaps, require_dense, shows_gaps
from .rotated import Turn, rotate_components
from .rotation import Rotation

if TYPE_CHECKING:
    from .interpretation import Interpretation


class PCA(LinearComponents):
    """Find the few directions along which the centred rows vary most.

    NaN is a missing cell. The fit then uses the observed ones, by probabilistic PCA.

    Parameters
    ----------
    n_components : int, float, "auto", "cv", "mle" or None, default=None
        How many to keep; or the share of variance to exceed; or those above the noise; or the number that
        predicts held-out cells best; or Minka's estimate; or None for all.
    scale : bool, default=False
        Give every column unit variance first. Sparse data stays sparse, and constant columns get weight 0.
    whiten : bool, default=False
        Give every score unit variance. Scores on null components are 0.
    rotation : {"varimax", "promax"}, optional
        Turn the kept components within their span, so that each has a few large loadings.
    svd_solver : {"auto", "direct", "gram", "lanczos"}, default="auto"
        The route to prefer; scikit-learn's names work too. All meet the same accuracy.
    tol : float, optional
        The residual to reach. By default (None or 0) 1e-9, or 1e-5 for float32. With missing cells, the
        gain in log-likelihood for each observed cell at which to stop: by default 1e-7.
    copy : bool, default=True
        Has no effect: the input is never written to.
    random_state : int, default=0
        Seeds the Lanczos start, which moves the answer only within ``tol``, and the draws that choose a
        rank from held-out or missing cells.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        Orthonormal axes, the largest entry of each positive. Rotated ones have unit length too, but are
        not orthogonal.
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
    diagnostics_ : Diagnostics
        The route that ran and why, its passes over the data and its residual.
    """

    _centres = True
    _solver_parameter = "svd_solver"
    _rules = ("auto", "cv", "mle")

    def __init__(
        self,
        n_components: int | float | str | None = None,
        *,
        scale: bool = False,
        whiten: bool = False,
        rotation: str | None = None,
        svd_solver: str = "auto",
        tol: float | None = None,
        copy: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.scale = scale
        self.whiten = whiten
        self.rotation = rotation
        self.svd_solver = svd_solver
        self.tol = tol
        self.copy = copy
        self.random_state = random_state

    def impute(self, X: Any) -> Any:
        """A copy of X with each NaN replaced by its expected value, given the rest of its row.

        A pandas frame keeps its labels. A row with nothing observed gets the column means.
        """
        matrix = self._matching(X)
        if (matrix.traits.sparse or not matrix.traits.host) and not has_gaps(matrix, column_labels(X)):
            return deepcopy(X)
        require_dense(matrix)
        filled = self._filler.filled(matrix, column_labels(X))
        return type(X)(filled, X.index, X.columns, copy=False) if hasattr(X, "iloc") else filled

    def inverse_transform(self, X: Any) -> Any:
        """The rows that these scores stand for, in the original columns and units. NaN scores give NaN."""
        self._require_fitted()
        if not self.n_components_ and np.shape(X)[1:] == (0,):
            return np.tile(self.mean_, (len(X), 1))
        try:
            return super().inverse_transform(X)
        except MissingValueError:
            return self._inverse_projector().lazily(as_matrix(X)).collect()

    def interpret(self, X: Any, supplementary: Any = None, *, sample_weight: Any = None) -> "Interpretation":
        """Labelled tables of what the components mean, as FactoMineR gives them.

        Parameters
        ----------
        X : array, frame or sparse matrix
            Usually the rows that were fitted.
        supplementary : frame, series or array, or names of columns of X, optional
            Further columns of the same rows, which took no part in the fit.
        sample_weight : array of shape (n_samples,), optional
            As in ``fit``.
        """
        from .interpretation import interpret

        return interpret(self, X, supplementary, sample_weight)

    def get_covariance(self) -> np.ndarray:
        """The covariance of the fitted model, in the original units: the components plus even noise."""
        return self._for_square().covariance().astype(self.components_.dtype)

    def get_precision(self) -> np.ndarray:
        """The inverse of ``get_covariance()``, or its pseudo-inverse where no noise is left."""
        return self._for_square().precision().astype(self.components_.dtype)

    def score_samples(self, X: Any) -> np.ndarray:
        """The log-likelihood of each row's observed cells under probabilistic PCA, or NaN if it has none."""
        matrix = self._matching(X)
        scores = self._gaussian.log_density(matrix)
        if not np.isfinite(scores).all() and (shows_gaps(matrix) or has_gaps(matrix, column_labels(X))):
            require_dense(matrix)
            np.copyto(scores, self._even_filler.log_density(matrix, column_labels(X)), where=np.isnan(scores))
        return scores

    def score(self, X: Any, y: Any = None) -> float:
        """The mean of ``score_samples``, over the rows that have any value."""
        return float(np.nanmean(self.score_samples(X)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = self._rule != "cv"
        return tags

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("whiten", self.whiten, (False, True))
        check_choice("rotation", self.rotation, (None, "varimax", "promax"))

    def _wanted(self, shape: tuple[int, int]) -> int | float:
        if self._keeps_none:
            return 1
        if self._rule is None:
            return super()._wanted(shape)
        if self._rule == "mle" and shape[0] < shape[1]:
            raise ValueError(
                "n_components='mle' needs at least as many rows as columns. Give a number, a share or 'auto'."
            )
        return min(shape)

    @property
    def _rule(self) -> str | None:
        wanted = self.n_components
        return wanted if isinstance(wanted, str) and wanted in self._rules else None

    @property
    def _keeps_none(self) -> bool:
        """A model of noise alone, which searches over ``score`` start from."""
        wanted = self.n_components
        return isinstance(wanted, Integral) and wanted == 0 and not isinstance(wanted, bool)

    def _find(
        self, matrix: Matrix, wanted: int | float, weights: Any, names: Any
    ) -> tuple[Decomposition, int | float]:
        if not shows_gaps(matrix):
            with suppress(MissingValueError):
                return self._find_in_complete(matrix, wanted, weights, names)
        with serial_blas():
            table = self._incomplete(matrix, weights, names)
            found, wanted, self.rank_ = table.find(self._rule or wanted)
        self.n_missing_ = table.survey.n_missing
        return found, wanted

    def _find_in_complete(
        self, matrix: Matrix, wanted: int | float, weights: Any, names: Any
    ) -> tuple[Decomposition, int | float]:
        rank = summary = None
        if self._rule == "auto":
            rank, summary = rank_and_summary(matrix, weights, names)
        elif self._rule == "cv":
            require_finite(matrix, names)
            with serial_blas():
                rank = self._incomplete(matrix, weights, names).cross_validated_rank()
        wanted = rank.n_components if rank else wanted
        found = self._decompose(matrix, wanted, weights, names, summary)
        self.rank_, self.n_missing_ = rank, 0
        return found, most_likely_rank(found) if self._rule == "mle" else wanted

    def _incomplete(self, matrix: Matrix, weights: Any, names: Any) -> Incomplete:
        return Incomplete(Survey.of(matrix, weights, names), self.scale, self.tol, as_seed(self.random_state))

    def _count_in_batches(
        self, found: Decomposition, wanted: int | float, rows: Triangle, dtype: np.dtype
    ) -> int | float:
        if self._rule == "cv":
            raise ValueError("n_components='cv' needs all the rows at once. Call fit, or use 'auto'.")
        self.n_missing_ = 0
        self.rank_ = rank_of_triangle(rows, dtype) if self._rule == "auto" else None
        if self._rule == "mle":
            return most_likely_rank(found)
        return self.rank_.n_components if self.rank_ else wanted

    def _keep(self, found: Decomposition, wanted: int | float, dtype: np.dtype) -> None:
        super()._keep(found, 0 if self._keeps_none else wanted, dtype)
        k, n_columns = self.components_.shape
        root = math.sqrt(found.count - 1) if found.count > 1 else np.inf
        # Where the rest of the spectrum is at hand, its sum does not cancel.
        complete = len(found.values) >= min(found.count, n_columns)
        shares = found.shares
        rest = shares[k:].sum() if complete else max(1 - shares[:k].sum(), 0)
        self.mean_ = found.mean.astype(dtype)
        self.explained_variance_ratio_ = shares[:k].astype(dtype)
        kept = found.top(k)
        self._deviations = np.where(kept.is_null(dtype), 0, kept.values / root)
        self._noise_deviation = math.sqrt(rest / max(n_columns - k, 1)) * float(found.total) / root
        self._varies, self._misfit = found.spread > 0, kept.left_over() / root
        with np.errstate(over="ignore"):
            self.explained_variance_ = ((kept.values / root) ** 2).astype(dtype)
            self.column_variance_ = ((found.spread / root) ** 2).astype(dtype)
            self.noise_variance_ = float(np.square(self._noise_deviation))
        for of_earlier_fit in "_filler", "_even_filler", "_gaussian":
            self.__dict__.pop(of_earlier_fit, None)
        self.rotation_: Rotation | None = None
        self._turn: Turn | None = None
        if self.rotation is not None and k:
            self._rotate(found.axes[:k], dtype)

    def _rotate(self, axes: np.ndarray, dtype: np.dtype) -> None:
        components, self.rotation_, self._turn = rotate_components(axes, self._deviations, str(self.rotation))
        self.components_, shares = components.astype(dtype), self._turn.shares.astype(dtype)
        self.explained_variance_ = shares * self.explained_variance_.sum()
        self.explained_variance_ratio_ = shares * self.explained_variance_ratio_.sum()

    @property
    def _score_deviations(self) -> np.ndarray:
        """Before any whitening."""
        return self._deviations if self._turn is None else self._turn.deviations

    def _scores(self, matrix: Matrix, names: Any) -> Any:
        if not self.n_components_:
            return np.empty((matrix.shape[0], 0), self.components_.dtype)
        try:
            if not shows_gaps(matrix, likely=self.n_missing_ > 0):
                return self._projector()(matrix, names)
        except MissingValueError:
            pass
        require_dense(matrix)
        return self._filler.scores(matrix, names, self._projector())

    def _completed(self, matrix: Matrix) -> Matrix:
        """With its gaps filled, except in rows that have nothing else."""
        plain = matrix.traits.sparse or not matrix.traits.host or matrix.dtype.kind != "f"
        return matrix if plain else matrix.map(self._filler.fill, True)

    @cached_property
    def _filler(self) -> Filler:
        return self._filler_for(self._misfit)

    @cached_property
    def _even_filler(self) -> Filler:
        return self._filler_for(None)

    def _filler_for(self, misfit: np.ndarray | None) -> Filler:
        scale = np.ones(self.n_features_in_) if self.scale_ is None else self.scale_
        units = Units(self.mean_.astype(np.float64), scale.astype(np.float64), self._varies)
        return filler_of(units, self._axes, self._deviations, self._noise_deviation, misfit)

    @property
    def _axes(self) -> np.ndarray:
        """Before any rotation."""
        return self.components_ if self._turn is None else self._turn.axes

    def _projector(self) -> Projector:
        weights = self.components_.T if self._turn is None else self._turn.weights
        if self.scale_ is not None:
            weights = weights / self.scale_[:, None]
        if self.whiten:
            weights = weights / np.where(self._score_deviations > 0, self._score_deviations, np.inf)
        return Projector(weights, self.mean_)

    def _inverse_projector(self) -> Projector:
        weights = self.components_ * self._score_deviations[:, None] if self.whiten else self.components_
        return Projector(weights if self.scale_ is None else weights * self.scale_, intercept=self.mean_)

    def _for_square(self) -> LowRankGaussian:
        self._require_fitted()
        size = self.n_features_in_
        require_memory(24 * size**2, f"A {size:,} × {size:,} matrix", "Work with components_ instead.")
        return self._gaussian

    @cached_property
    def _gaussian(self) -> LowRankGaussian:
        scale = np.ones(self.n_features_in_) if self.scale_ is None else self.scale_
        mean, scale, axes = (part.astype(np.float64, copy=False) for part in (self.mean_, scale, self._axes))
        return LowRankGaussian(mean, scale, axes, self._deviations**2, self.noise_variance_)
