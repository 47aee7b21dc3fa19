"""Regression and classification on principal components."""

from numbers import Real
from typing import Literal, Self

import numpy as np

from fewdims.base import aligned, check_count, refusal
from fewdims.base.records import DIAGNOSTICS
from fewdims.base.state import Floats, Integers, Length, OrNone
from fewdims.decomposition.monitoring import Subspace
from fewdims.discriminant_analysis.classifier import LinearClassifier
from fewdims.linalg import Decomposition
from fewdims.matrix import as_matrix, blocks
from fewdims.model_selection.components import Whitener, is_well_resolved, principal_components, whitening
from fewdims.model_selection.folds import CV, one_standard_error_rule
from fewdims.model_selection.summaries import FoldedRows
from fewdims.model_selection.targets import as_classes
from fewdims.typing import FloatArray, IntArray, MatrixLike, RandomState

from .least_squares import Predictor, regress
from .logistic import Logistic, counts_to_try
from .regressor import ComponentRegressor, Targets
from .search import ComponentSearch, Search

# The regressor tries every count for data of up to this rank. Other searches stop at _DEFAULT_MOST.
_ALL_COUNTS = 1000
_DEFAULT_MOST = 100

_COMPONENTS = {
    "components_": Floats("k d"),
    "explained_variance_ratio_": Floats("k"),
    "mean_": Floats("d"),
    "scale_": OrNone(Floats("d")),
    "column_variance_": Floats("d"),
    "diagnostics_": DIAGNOSTICS,
}


class _KeepsComponents:
    def _keep_components(self, found: Decomposition, dtype: np.dtype) -> None:
        self.components_, self.mean_ = found.axes.astype(dtype), found.mean.astype(dtype)
        self.scale_ = None if found.scale is None else found.scale.astype(dtype)
        self.explained_variance_ratio_ = found.explained_variance_ratio.astype(dtype)
        self.diagnostics_ = found.diagnostics
        with np.errstate(over="ignore"):
            self.column_variance_ = (found.column_norms**2 / (found.count - 1)).astype(dtype)


class PCRegressor(_KeepsComponents, ComponentRegressor):
    """Principal component regression: least squares on the top components, for many or correlated columns.

    Missing values (NaN) are imputed from the rest of their row.

    Parameters
    ----------
    n_components : int, "cv" or None, default="cv"
        How many components; or the fewest whose cross-validated error is within a standard error of the
        least; or None for all.
    scale : bool, default=False
        Give every column unit variance first.
    cv : int, splitter or iterable of splits, default=5
        A number of shuffled folds, or one of scikit-learn's splitters. Each fold is predicted by the means,
        scales and components of the other rows.
    max_components : int, optional
        The largest count to try. By default all, or 100 if the data has over 1,000 rows and columns.
    random_state : int, default=0
        Seeds the folds. Without groups they are those of ``KFold(cv, shuffle=True, random_state=...)``.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
    intercept_ : float or ndarray of shape (n_targets,)
        Both are in the original units.
    n_components_ : int
    cv_counts_, cv_errors_ : ndarray or None
        The counts that were tried, and the root mean square error of cross-validation (RMSECV) of each.
    cv_target_errors_ : ndarray of shape (n_counts, n_targets) or None
        The RMSECV of each target.
    cv_predictions_ : ndarray or None
        Each training row's held-out prediction, for data in memory. A model file leaves them out.
    q_limit_, t2_limit_ : float
        The limits of `statistics`.
    imputer_ : Imputer or None
        None if no training value was missing.
    components_, explained_variance_ratio_, mean_, scale_, column_variance_, diagnostics_
        As in `PCA`.

    References
    ----------
    Jolliffe (2002). Principal Component Analysis, 2nd edition, chapter 8.

    Examples
    --------
    >>> import fewdims as fd
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = fd.PCRegressor().fit(X, y)
    >>> model.n_components_, round(model.score(X, y), 2)
    (4, 0.5)
    """

    _state = ComponentRegressor._state.plus(**_COMPONENTS)

    def __init__(
        self,
        n_components: int | Literal["cv"] | None = "cv",
        *,
        scale: bool = False,
        cv: CV = 5,
        max_components: int | None = None,
        random_state: RandomState = 0,
    ) -> None:
        self.n_components = n_components
        self.scale = scale
        self.cv = cv
        self.max_components = max_components
        self.random_state = random_state

    def _default_most(self, shape: tuple[int, int]) -> int:
        return _ALL_COUNTS if min(shape) <= _ALL_COUNTS else _DEFAULT_MOST

    def _whitening(self, rows: FoldedRows, k: int, fold: int) -> Whitener:
        return whitening(principal_components(rows, k, fold).top(k), rows.matrix.dtype)

    def _fit_components(self, rows: FoldedRows, k: int, targets: Targets) -> tuple[Predictor, Subspace]:
        found, dtype = principal_components(rows, k).top(k), rows.matrix.dtype
        predictor = regress(rows, whitening(found, dtype), from_summary=is_well_resolved(found))
        self._keep_components(found, blocks.float_dtype(dtype))
        return predictor, Subspace.of(found, dtype)

    def _keep_predictor(self, predictor: Predictor, targets: Targets, dtype: np.dtype) -> None:
        super()._keep_predictor(predictor, targets, dtype)
        if targets.is_vector:
            self.coef_, self.intercept_ = self.coef_[0], self.intercept_[0]


class PCClassifier(_KeepsComponents, LinearClassifier, ComponentSearch):
    """Logistic regression on the top principal components, for any number of classes.

    Missing values (NaN) are imputed from the rest of their row.

    Parameters
    ----------
    n_components : int, "cv" or None, default="cv"
        How many components; or the fewest of 1, 2, 3, 4, 6, 8, 11… whose cross-validated log-loss is within
        a standard error of the least; or None for all.
    scale : bool, default=False
        Give every column unit variance first.
    C : float, default=1.0
        The inverse strength of L2 regularisation. Scores have unit variance, so it is free of units.
    cv : int, splitter or iterable of splits, default=5
        A number of shuffled, stratified folds, or one of scikit-learn's splitters.
    max_components : int, optional
        The largest count to try; by default 100.
    tol : float, default=1e-6
        The gradient of the mean loss at which to stop.
    max_iter : int, default=1000
        The most iterations of the optimiser.
    random_state : int, default=0
        Seeds the folds.

    Attributes
    ----------
    coef_, intercept_ : ndarray
        In the original units: a row for each class, or one for two classes.
    classes_ : ndarray
    n_components_, n_iter_ : int
    cv_counts_, cv_errors_ : ndarray or None
        The counts that were tried, and the mean log-loss of each on held-out rows.
    imputer_ : Imputer or None
        None if no training value was missing.
    components_, explained_variance_ratio_, mean_, scale_, column_variance_, diagnostics_
        As in `PCA`.

    References
    ----------
    Aguilera, Escabias and Valderrama (2006). Using principal components for estimating logistic regression
    with high-dimensional multicollinear data. Computational Statistics & Data Analysis 50(8).

    Examples
    --------
    >>> import fewdims as fd
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> fd.PCClassifier(scale=True).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """

    _fit_only_parameters = ComponentSearch._fit_only_parameters
    _state = LinearClassifier._state.plus(
        n_components_=Length("k"),
        n_iter_=int,
        cv_counts_=OrNone(Integers("v")),
        cv_errors_=OrNone(Floats("v")),
        **_COMPONENTS,
    )

    def __init__(
        self,
        n_components: int | Literal["cv"] | None = "cv",
        *,
        scale: bool = False,
        C: float = 1.0,
        cv: CV = 5,
        max_components: int | None = None,
        tol: float = 1e-6,
        max_iter: int = 1000,
        random_state: RandomState = 0,
    ) -> None:
        self.n_components = n_components
        self.scale = scale
        self.C = C
        self.cv = cv
        self.max_components = max_components
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: MatrixLike, y: MatrixLike, groups: MatrixLike | None = None) -> Self:
        """Choose the number of components, if it is not given, and fit the classifier.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
        y : array of shape (n_samples,)
            The class of each row.
        groups : array of shape (n_samples,), optional
            Rows of one group share a fold. By default, near-copies do.

        Returns
        -------
        self
        """
        classes, logistic, search = self._read(X, y, groups)
        rows, dtype = search.rows, blocks.float_dtype(as_matrix(X).dtype)
        k, counts, errors = rows.n_components, None, None
        if search.splits:
            k, counts, errors = self._choose(logistic, search)
        found = principal_components(rows, k).top(k)
        rule, self.n_iter_ = logistic.fit(rows.matrix, found)

        self.n_components_, self.cv_counts_, self.cv_errors_ = k, counts, errors
        self.imputer_ = search.imputer
        self._keep_components(found, dtype)
        self._keep_rule(rule, classes, dtype)
        self._learn_columns(X)
        return self

    def cross_validate(self, X: MatrixLike, y: MatrixLike, groups: MatrixLike | None = None) -> Self:
        """Set the ``cv_`` attributes of a model whose count was given, for the counts up to that.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
        y : array of shape (n_samples,)
        groups : array of shape (n_samples,), optional
            Rows of one group share a fold. By default, near-copies do.

        Returns
        -------
        self
        """
        self._matching(X)
        _, logistic, search = self._read(X, y, groups, up_to=self.n_components_)
        _, self.cv_counts_, self.cv_errors_ = self._choose(logistic, search)
        return self

    def _read(
        self, X: MatrixLike, y: MatrixLike, groups: MatrixLike | None, up_to: int | None = None
    ) -> tuple[np.ndarray, Logistic, Search]:
        classes, codes = as_classes(aligned(y, X), as_matrix(X).shape[0])
        for name, value in (("C", self.C), ("tol", self.tol)):
            if not (isinstance(value, Real) and value > 0):
                raise refusal(name, "a positive number", value)
        logistic = Logistic(codes, len(classes), self.C, self.tol, check_count("max_iter", self.max_iter))
        search = self._search(
            X, codes, groups, targets=None, stratify=True, default_most=_DEFAULT_MOST, up_to=up_to
        )
        return classes, logistic, search

    @staticmethod
    def _choose(logistic: Logistic, search: Search) -> tuple[int, IntArray, FloatArray]:
        """The count by the one-standard-error rule, those that were tried, and their mean losses."""
        counts = counts_to_try(search.rows.n_components)
        losses = np.vstack([logistic.held_out_losses(rows, counts) for rows in search.folded()])
        sizes = np.concatenate([folds.sizes[: folds.count] for folds in search.splits])
        return int(counts[one_standard_error_rule(losses, sizes)]), counts, np.average(losses, 0, sizes)
