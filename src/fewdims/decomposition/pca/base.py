"""What PCA and TruncatedSVD share: fitting at once or in batches, projecting, and the printed table."""

from collections.abc import Callable
from numbers import Integral, Real
from types import FunctionType
from typing import TYPE_CHECKING, ClassVar, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from fewdims.base import (
    Projector,
    Reducer,
    aligned,
    as_seed,
    check_choice,
    column_labels,
    format_table,
    refusal,
)
from fewdims.base.checks import require_two_rows
from fewdims.base.records import DIAGNOSTICS, TRIANGLE
from fewdims.base.state import Floats, Length, OrNone, State
from fewdims.linalg import Decomposition, Diagnostics, Triangle
from fewdims.linalg.planner import checked_rank
from fewdims.matrix import Matrix, as_matrix, as_weights, blocks, host_rows, pool
from fewdims.typing import FloatArray, MatrixLike, RandomState

from .fitting import Names, Rule, Settings, Solution, solve_complete, solve_triangle

Solver: TypeAlias = Literal[
    "auto", "direct", "gram", "lanczos", "full", "covariance_eigh", "arpack", "randomized"
]
Normalizer: TypeAlias = Literal["auto", "QR", "LU", "none"]

# Every route is exact, so a solver's name only says which one to prefer.
ROUTES = {
    "auto": None,
    "randomized": None,
    "full": "direct",
    "covariance_eigh": "gram",
    "arpack": "lanczos",
    "direct": "direct",
    "gram": "gram",
    "lanczos": "lanczos",
}


class CannotContinueError(ValueError, AttributeError):
    """``partial_fit`` is not available. As an AttributeError, this makes ``hasattr`` say so."""


class _AvailableInBatches:
    """Like scikit-learn's ``available_if``, but with an error that says what to do."""

    def __init__(self, method: FunctionType) -> None:
        self.method = method

    def __get__(self, model: "LinearComponents | None", owner: type | None = None) -> Callable[..., object]:
        if model is not None and model.__sklearn_is_fitted__() and model._triangle is None:
            raise CannotContinueError(
                "This model keeps only its components, so rows cannot be added to it exactly. "
                "Use partial_fit from the first batch on, or call fit on all the rows."
            )
        return self.method.__get__(model, owner)


class LinearComponents(Reducer):
    """Subclasses say whether they centre, how they project, and which attributes they keep."""

    n_components: int | float | str | None
    scale: bool
    tol: float | None
    random_state: RandomState

    components_: FloatArray
    singular_values_: FloatArray
    explained_variance_: FloatArray
    explained_variance_ratio_: FloatArray
    scale_: FloatArray | None
    n_samples_: float | None
    diagnostics_: Diagnostics

    _triangle: Triangle | None  # of all the batches so far
    _n_rows: int | None

    _center: ClassVar[bool]
    _solver_parameter: ClassVar[str]
    _rules: ClassVar[tuple[Rule, ...]] = ()
    _shared_state = State(
        components_=Floats("k? d"),
        singular_values_=Floats("k?"),
        explained_variance_=Floats("k?"),
        explained_variance_ratio_=Floats("k?"),
        scale_=OrNone(Floats("d")),
        n_components_=Length("k?"),
        n_samples_=OrNone(float),
        diagnostics_=DIAGNOSTICS,
        n_rows=OrNone(int),
        saved_triangle=OrNone(TRIANGLE),
    )

    def fit(self, X: MatrixLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Find the components of X.

        Parameters
        ----------
        X : array, frame, sparse matrix or scanned file of shape (n_samples, n_features)
        y : ignored
        sample_weight : array of shape (n_samples,), optional
            How many times each row counts.

        Returns
        -------
        self
        """
        self._fit(X, as_matrix(X), sample_weight)
        return self

    def fit_transform(
        self, X: MatrixLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> FloatArray:
        """Fit, and return the scores of the same rows.

        Parameters
        ----------
        X : array, frame, sparse matrix or scanned file of shape (n_samples, n_features)
        y : ignored
        sample_weight : array of shape (n_samples,), optional
            How many times each row counts.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
        """
        matrix = as_matrix(X)
        found = self._fit(X, matrix, sample_weight)
        if found is None:
            raise ValueError("A covariance or correlation matrix holds no samples to transform. Call fit.")
        left = _accurate_left_vectors(found)
        if left is None or sample_weight is not None or self._is_robust or host_rows(matrix) is None:
            return self._scores(matrix, column_labels(X))
        # The projector's weights lie in the span of the axes, on which the rows' coordinates are known.
        weights = self._projector().weights * (1 if found.scale is None else found.scale[:, None])
        return (left * found.values @ (found.axes @ weights)).astype(self.components_.dtype)

    def partial_fit(self, X: MatrixLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Add a batch of rows.

        The result is that of one `fit` on all the batches so far, in any order and from any threads. It
        continues earlier calls of itself, and never a `fit`, which keeps only the components.

        Parameters
        ----------
        X : array, frame, sparse matrix or scanned file of shape (n_samples, n_features)
        y : ignored
        sample_weight : array of shape (n_samples,), optional
            How many times each row counts.

        Returns
        -------
        self
        """
        self._check_parameters()
        if self._is_robust:
            raise ValueError("robust=True needs all the rows at once. Call fit with them.")
        with self._batch_lock:
            fitted = self.__sklearn_is_fitted__()
            matrix = self._matching(X) if fitted else as_matrix(X)
            weights = as_weights(aligned(sample_weight, X, "sample_weight"), matrix.shape[0])
            with pool.blas_for(matrix.shape[1]):
                self._add_batch(matrix, weights, column_labels(X), fitted)
            if not fitted:
                self._learn_columns(X)
        return self

    if not TYPE_CHECKING:
        partial_fit = _AvailableInBatches(partial_fit)

    def transform(self, X: MatrixLike) -> FloatArray:
        """Project rows on the components.

        Parameters
        ----------
        X : array, frame, sparse matrix or scanned file of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            The scores. They stay on the device or the cluster that X is on.
        """
        return self._scores(self._matching(X), column_labels(X))

    def inverse_transform(self, X: MatrixLike) -> FloatArray:
        """Reconstruct rows from their scores.

        Parameters
        ----------
        X : array of shape (n_samples, n_components)

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            In the original units.
        """
        scores = self._matching_scores(X)
        return self._inverse_projector()(scores)

    def summary(self) -> str:
        """The explained variance of each component, as a table. ``print(model)`` shows the same.

        Returns
        -------
        str
        """
        self._require_fitted()
        ratios = self.explained_variance_ratio_
        table = {
            "component": [str(number + 1) for number in range(len(ratios))],
            "variance": [f"{variance:.6g}" for variance in self.explained_variance_],
            "proportion": [f"{ratio:.2%}" for ratio in ratios],
            "cumulative": [f"{ratio:.2%}" for ratio in np.cumsum(ratios)],
        }
        rows = "the covariances of" if self._n_rows is None else f"{self._n_rows:,} rows ×"
        return (
            f"{self!r} on {rows} {self.n_features_in_:,} columns\n{format_table(table)}\n{self.diagnostics_}"
        )

    def _fit(self, X: MatrixLike, matrix: Matrix, sample_weight: ArrayLike | None) -> Decomposition | None:
        """None stands for a fit to something other than rows."""
        self._check_parameters()
        weights = as_weights(aligned(sample_weight, X, "sample_weight"), matrix.shape[0])
        settings = self._settings(matrix.shape)
        if self._center or self.scale:
            _require_variance(matrix.shape[0], weights)
        solution = self._solve(matrix, settings, weights, column_labels(X))
        self._keep(solution, blocks.float_dtype(matrix.dtype))
        self._triangle, self._n_rows = None, matrix.shape[0]
        self._measure_scores(matrix, weights)
        self._learn_columns(X)
        return solution.decomposition

    def _add_batch(self, matrix: Matrix, weights: np.ndarray | None, names: Names, fitted: bool) -> None:
        triangle, (n_rows, n_columns) = Triangle.of(matrix, weights, names), matrix.shape
        dtype = blocks.float_dtype(matrix.dtype)
        if fitted and self._triangle is not None:
            triangle, n_rows = self._triangle + triangle, n_rows + (self._n_rows or 0)
            dtype = np.result_type(dtype, self.components_.dtype)
        # A number of components may exceed the rows so far: the rest are null until more come.
        shape = max(n_rows, n_columns) if isinstance(self.n_components, Integral) else n_rows, n_columns
        self._keep(solve_triangle(triangle, self._settings(shape), dtype, min(shape)), dtype)
        self._triangle, self._n_rows = triangle, n_rows
        self._measure_scores(triangle)

    def _check_parameters(self) -> None:
        check_choice(self._solver_parameter, getattr(self, self._solver_parameter), ROUTES)
        check_choice("scale", self.scale, (False, True))

    def _settings(self, shape: tuple[int, int]) -> Settings:
        rule = next((rule for rule in self._rules if rule == self.n_components), None)
        size = min(shape) if rule else self._size(shape)
        route = ROUTES[getattr(self, self._solver_parameter)]
        return Settings(size, rule, self._center, self.scale, self.tol, route, as_seed(self.random_state))

    def _size(self, shape: tuple[int, int]) -> int | float:
        """A number of components, or an explained variance ratio."""
        wanted = self.n_components
        if wanted is None or isinstance(wanted, Integral):
            return checked_rank(wanted, shape, "n_components")
        if not (isinstance(wanted, Real) and 0 < float(wanted) < 1):
            choices = ", ".join(["a whole number", "a ratio between 0 and 1", *map(repr, self._rules)])
            raise refusal("n_components", f"{choices} or None", wanted)
        return float(wanted)

    def _solve(
        self, matrix: Matrix, settings: Settings, weights: np.ndarray | None, names: Names
    ) -> Solution:
        return solve_complete(matrix, settings, weights, names)

    def _keep(self, solution: Solution, dtype: np.dtype) -> None:
        """Set the fitted attributes."""
        found = solution.decomposition
        kept = found.top(solution.n_components)
        self.components_ = kept.axes.astype(dtype, copy=kept is not found)
        self.singular_values_ = kept.values.astype(dtype)
        self.scale_ = None if found.scale is None else found.scale.astype(dtype)
        self.n_components_ = len(kept.values)
        self.n_samples_ = int(found.count) if found.count.is_integer() else found.count
        self.diagnostics_ = found.diagnostics

    def _measure_scores(self, rows: Matrix | Triangle, weights: np.ndarray | None = None) -> None:
        """Set any attributes that need another look at the rows."""

    def _scores(self, matrix: Matrix, names: Names) -> FloatArray:
        return self._projector()(matrix, names)

    def _projector(self) -> Projector:
        raise NotImplementedError

    def _inverse_projector(self) -> Projector:
        raise NotImplementedError

    @property
    def _is_robust(self) -> bool:
        """Whether the fit leaves out rows of its own choice."""
        return False

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    @property
    def _saved_triangle(self) -> Triangle | None:
        """With no more rows than columns, the factor spans the rows themselves, so files leave it out."""
        is_safe = self._n_rows is not None and self._n_rows > self.n_features_in_
        return self._triangle if is_safe else None

    @_saved_triangle.setter
    def _saved_triangle(self, triangle: Triangle | None) -> None:
        self._triangle = triangle


def _accurate_left_vectors(found: Decomposition) -> np.ndarray | None:
    """The left vectors of wide data, if they give its scores as exactly as another pass would."""
    is_accurate = found.diagnostics.route == "gram" and found.values[-1] > found.values[0] / 100
    return found.left if is_accurate else None


def _require_variance(n_rows: int, weights: np.ndarray | None) -> None:
    if weights is None:
        require_two_rows(n_rows)
    elif weights.sum() <= 1 + 1e-9:
        raise ValueError(
            f"The weights sum to {weights.sum():.3g}, but they count as repeated rows, and variance needs "
            "more than one. Multiply them so that they sum to the number of rows that they stand for."
        )
