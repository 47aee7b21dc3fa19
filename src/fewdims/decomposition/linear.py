"""What PCA and TruncatedSVD share: fitting by the engine, at once or in batches, and projecting."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from fewdims.base import Estimator, Projector, as_seed, check_choice, column_labels, format_table
from fewdims.linalg import Decomposition, Diagnostics, Triangle, decompose
from fewdims.linalg.planner import checked_rank
from fewdims.matrix import Matrix, as_matrix, as_weights, blocks, pool

# Every route is exact, so a solver's name only says which one to prefer.
ROUTES = {
    "auto": None,
    "randomized": None,
    "full": "direct",
    "covariance_eigh": "gram",
    "arpack": "lanczos",
    **{route: route for route in ("direct", "gram", "lanczos")},
}


class LinearComponents(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Subclasses say whether they centre, how they project, and which attributes they keep."""

    n_components: Any
    scale: bool
    tol: float | None
    random_state: Any

    components_: np.ndarray
    explained_variance_: np.ndarray
    explained_variance_ratio_: np.ndarray
    diagnostics_: Diagnostics

    _triangle: Triangle | None
    _n_rows: int
    _centres: bool
    _solver_parameter: str
    _rules: tuple[str, ...] = ()  # the words that n_components may be

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the components of X.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
        y : ignored
        sample_weight : array of shape (n_samples,), optional
            How many times each row counts.
        """
        self._fit(X, as_matrix(X), sample_weight)
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """``fit(X).transform(X)``."""
        matrix = as_matrix(X)
        found = self._fit(X, matrix, sample_weight)
        if sample_weight is None and matrix.traits.host and _holds_scores(found):
            # The projector's weights lie in the span of the axes, on which the rows' coordinates are known.
            weights = self._projector().weights * (1 if found.scale is None else found.scale[:, None])
            return (found.left * found.values @ (found.axes @ weights)).astype(self.components_.dtype)
        return self._scores(matrix, column_labels(X))

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add a batch of rows. The result is that of one ``fit`` on all the rows so far, in any order."""
        self._check_parameters()
        fitted = self.__sklearn_is_fitted__()
        matrix = self._matching(X) if fitted else as_matrix(X)
        if fitted and self._triangle is None:
            raise ValueError(
                "fit kept only the top components, or had missing cells, so rows cannot be added exactly. "
                "Use partial_fit from the first batch on, or call fit on all the rows."
            )
        with pool.blas_for(matrix.shape[1]):
            self._add(matrix, as_weights(sample_weight, matrix.shape[0]), column_labels(X), fitted)
        if not fitted:
            self._learn_columns(X)
        return self

    def transform(self, X: Any) -> Any:
        """The scores of new rows: their coordinates along the components."""
        return self._scores(self._matching(X), column_labels(X))

    def inverse_transform(self, X: Any) -> Any:
        """The rows that these scores stand for, in the original columns and units."""
        self._require_fitted()
        scores = as_matrix(X)
        if scores.shape[1] != len(self.components_):
            raise ValueError(f"Expected {len(self.components_)} scores a row, but X has {scores.shape[1]}.")
        return self._inverse_projector()(scores)

    def _fit(self, X: Any, matrix: Matrix, sample_weight: Any) -> Decomposition:
        self._check_parameters()
        weights = as_weights(sample_weight, matrix.shape[0])
        wanted = self._wanted(matrix.shape)
        if self._centres or self.scale:
            _require_two_rows(matrix.shape[0], weights)
        found, wanted = self._find(matrix, wanted, weights, column_labels(X))
        self._keep(found, wanted, blocks.float_dtype(matrix.dtype))
        exact = found.diagnostics.route != "em"
        self._triangle = Triangle.behind(found, self._centres, matrix.shape) if exact else None
        self._n_rows = matrix.shape[0]
        self._describe_rows(matrix, weights)
        self._learn_columns(X)
        return found

    def _add(self, matrix: Matrix, weights: Any, names: Any, fitted: bool) -> None:
        triangle = Triangle.of(matrix, weights, names)
        triangle = self._triangle + triangle if fitted and self._triangle else triangle
        n_rows = matrix.shape[0] + (self._n_rows if fitted else 0)
        # A number of components may exceed the rows so far: the rest are null until more come.
        height = max(n_rows, matrix.shape[1]) if isinstance(self.n_components, Integral) else n_rows
        shape = height, matrix.shape[1]
        wanted = self._wanted(shape)
        dtype = np.result_type(
            blocks.float_dtype(matrix.dtype), self.components_.dtype if fitted else np.float32
        )
        found = triangle.decompose(
            int(wanted), dtype, centre=self._centres, scale=self.scale and triangle.count > 1
        )
        found = found.top(min(shape))
        self._keep(found, self._count_in_batches(found, wanted, triangle, dtype), dtype)
        self._triangle, self._n_rows = triangle, n_rows
        self._describe_rows(triangle)

    def _find(
        self, matrix: Matrix, wanted: int | float, weights: Any, names: Any
    ) -> tuple[Decomposition, int | float]:
        """The decomposition, and how much of it to keep."""
        return self._decompose(matrix, wanted, weights, names), wanted

    def _count_in_batches(
        self, found: Decomposition, wanted: int | float, rows: Triangle, dtype: np.dtype
    ) -> int | float:
        """How much to keep of the complete decomposition of all the batches so far."""
        return wanted

    def _decompose(
        self, matrix: Matrix, wanted: int | float, weights: Any, names: Any, summary: Any = None
    ) -> Decomposition:
        return decompose(
            matrix,
            wanted,
            centre=self._centres,
            scale=self.scale,
            weights=weights,
            tol=self.tol,
            route=ROUTES[getattr(self, self._solver_parameter)],
            seed=as_seed(self.random_state),
            names=names,
            summary=summary,
        )

    def _check_parameters(self) -> None:
        check_choice(self._solver_parameter, getattr(self, self._solver_parameter), ROUTES)
        check_choice("scale", self.scale, (False, True))

    def _wanted(self, shape: tuple[int, int]) -> int | float:
        """A number of components, or a share of the total."""
        wanted = self.n_components
        if wanted is None or isinstance(wanted, Integral):
            return checked_rank(wanted, shape, "n_components")
        if not (isinstance(wanted, Real) and 0 < float(wanted) < 1):
            rules = "".join(f"{rule!r}, " for rule in self._rules)
            raise ValueError(
                f"n_components must be a whole number, a share between 0 and 1, {rules}or None; "
                f"got {wanted!r}."
            )
        return float(wanted)

    def _keep(self, found: Decomposition, wanted: int | float, dtype: np.dtype) -> None:
        """Set the fitted attributes."""
        kept = found.top(wanted if isinstance(wanted, int) else found.count_for(wanted))
        self.components_ = kept.axes.astype(dtype, copy=kept is not found)
        self.singular_values_ = kept.values.astype(dtype)
        self.scale_ = None if found.scale is None else found.scale.astype(dtype)
        self.n_components_ = len(kept.values)
        self.n_samples_ = int(found.count) if found.count.is_integer() else found.count
        self.diagnostics_ = found.diagnostics

    def _describe_rows(self, rows: Matrix | Triangle, weights: Any = None) -> None:
        """Set any attributes that need another look at the rows."""

    def _scores(self, matrix: Matrix, names: Any) -> Any:
        return self._projector()(matrix, names)

    def _projector(self) -> Projector:
        raise NotImplementedError

    def _inverse_projector(self) -> Projector:
        raise NotImplementedError

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def summary(self) -> str:
        """The variance of each component, as a table. ``print(model)`` shows it too."""
        self._require_fitted()
        shares = self.explained_variance_ratio_
        table = {
            "component": [str(number + 1) for number in range(len(shares))],
            "variance": [f"{variance:.6g}" for variance in self.explained_variance_],
            "share": [f"{share:.2%}" for share in shares],
            "cumulative": [f"{share:.2%}" for share in np.cumsum(shares)],
        }
        heading = f"{self!r} on {self._n_rows:,} rows × {self.n_features_in_:,} columns"
        return f"{heading}\n{format_table(table)}\n{self.diagnostics_}"

    def __str__(self) -> str:
        return self.summary() if self.__sklearn_is_fitted__() else repr(self)


def _holds_scores(found: Decomposition) -> bool:
    """Whether wide data's left vectors give its scores as exactly as another pass would."""
    by_gram = found.left is not None and found.diagnostics.route == "gram"
    return by_gram and bool(found.values[-1] > found.values[0] / 100)


def _require_two_rows(n_rows: int, weights: np.ndarray | None) -> None:
    if weights is None and n_rows < 2:
        raise ValueError("The data has only 1 sample, and variance needs at least two rows.")
    if weights is not None and weights.sum() <= 1 + 1e-9:
        raise ValueError(
            f"The weights sum to {weights.sum():.3g}, but they count as repeated rows, and variance needs "
            "more than one. Multiply them so that they sum to the number of rows that they stand for."
        )
