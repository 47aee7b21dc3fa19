"""Regression and classification on principal components."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from fewdims.base import Estimator, as_seed, check_choice, check_count, column_labels
from fewdims.linalg import Decomposition
from fewdims.linalg.planner import checked_rank
from fewdims.linalg.ranges import units
from fewdims.matrix import Matrix, as_matrix, blocks

from .bases import Bases
from .classifier import LinearClassifier
from .logistic import Logistic, ladder
from .regression import held_out_errors, regress
from .targets import as_classes, as_targets, share_explained, shuffled_folds, stratified_folds

# The regressor tries every count for data of up to this rank. Other searches stop at _USUAL_MOST.
_ALL_COUNTS = 1000
_USUAL_MOST = 100
# Held-out errors closer than this share of the targets' variance differ only by rounding.
_TIE = 1e-13


class _OnComponents(Estimator):
    n_components: int | str
    scale: bool
    cv: int
    max_components: int | None
    random_state: Any

    def _bases(
        self, X: Any, matrix: Matrix, usual_most: int, deal: Callable[[int, int], Any], targets: Any = None
    ) -> tuple[Bases, int]:
        """Check the parameters and read the rows. The number of folds is 0 for a given count."""
        check_choice("scale", self.scale, (False, True))
        (n_rows, n_columns), seed = matrix.shape, as_seed(self.random_state)
        if n_rows < 2:
            raise ValueError("The data has only 1 sample, and variance needs at least two rows.")
        if isinstance(self.n_components, str):
            if self.n_components != "cv":
                raise ValueError(f"n_components must be a whole number or 'cv'; got {self.n_components!r}.")
            folds = deal(wanted := check_count("cv", self.cv, 2), seed)
            sizes = np.asarray(np.bincount(folds, minlength=wanted + 1))[:wanted]
            if (n_folds := int(np.count_nonzero(sizes))) < 2 or n_rows - sizes.max() < 2:
                raise ValueError(
                    f"{n_rows} samples are too few to hold some out. Give n_components a number."
                )
            asked = usual_most if self.max_components is None else self.max_components
            most = min(check_count("max_components", asked), n_columns, int(n_rows - sizes.max()) - 1)
        else:
            most, folds, n_folds = checked_rank(self.n_components, matrix.shape, "n_components"), None, 0
        names = column_labels(X)
        return Bases(matrix, most, self.scale, targets=targets, folds=folds, seed=seed, names=names), n_folds

    def _keep_components(self, found: Decomposition, counts: Any, errors: Any, dtype: np.dtype) -> None:
        self.n_components_, self.cv_counts_, self.cv_errors_ = len(found.values), counts, errors
        self.components_, self.mean_ = found.axes.astype(dtype), found.mean.astype(dtype)
        self.scale_ = None if found.scale is None else found.scale.astype(dtype)
        self.explained_variance_ratio_, self.diagnostics_ = found.shares.astype(dtype), found.diagnostics
        with np.errstate(over="ignore"):
            self.column_variance_ = (found.spread**2 / (found.count - 1)).astype(dtype)


class PCRegressor(RegressorMixin, _OnComponents):
    """Least squares on the top principal components, for many or correlated columns.

    Parameters
    ----------
    n_components : int, "cv" or None, default="cv"
        How many components; or the count with the least held-out error; or None for all.
    scale : bool, default=False
        Give every column unit variance first.
    cv : int, default=5
        The number of shuffled folds. Each is predicted by means, scales and components of the other rows.
    max_components : int, optional
        The largest count to try. By default all, or 100 if the data has over 1,000 rows and columns.
    random_state : int, default=0
        Seeds the folds, which are those of ``KFold(cv, shuffle=True, random_state=random_state)``.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
    intercept_ : float or ndarray of shape (n_targets,)
        Both are in the original units.
    n_components_ : int
    cv_counts_, cv_errors_ : ndarray or None
        The counts that were tried, and the root mean square error of each on held-out rows.
    components_, explained_variance_ratio_, mean_, scale_, column_variance_, diagnostics_
        As in `PCA`.
    """

    coef_: np.ndarray

    def __init__(
        self,
        n_components: int | str = "cv",
        *,
        scale: bool = False,
        cv: int = 5,
        max_components: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.scale = scale
        self.cv = cv
        self.max_components = max_components
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to the rows of X (an array, a frame or a sparse matrix) and one or more target columns y."""
        matrix = as_matrix(X)
        n_rows, dtype = matrix.shape[0], blocks.float_dtype(matrix.dtype)
        given = as_targets(y, n_rows)
        # Near zero and of size about 1, so that their squares neither cancel nor overflow.
        unit = units(np.array([max(float(given.max()), -float(given.min()))]), by_column=False)[0]
        targets = given.reshape(n_rows, -1) / unit
        origin = np.asarray(targets.mean(axis=0))
        targets -= origin
        most = _ALL_COUNTS if min(matrix.shape) <= _ALL_COUNTS else _USUAL_MOST
        bases, n_folds = self._bases(X, matrix, most, partial(shuffled_folds, matrix), targets)
        k, counts, errors = bases.most, None, None
        if n_folds:
            squares = held_out_errors(bases, n_folds)
            k = 1 + int(np.argmax(squares <= squares.min() + _TIE * float(np.mean(targets**2))))
            counts, errors = np.arange(1, bases.most + 1), np.sqrt(squares) * unit
        found, line = regress(bases, k)

        self._keep_components(found, counts, errors, dtype)
        self._line = line = replace(
            line, weights=line.weights * unit, intercept=(line.intercept + origin) * unit
        )
        coef, intercept = (
            line.weights.T.astype(dtype),
            (line.intercept - found.mean @ line.weights).astype(dtype),
        )
        self.coef_, self.intercept_ = (coef[0], intercept[0]) if given.ndim == 1 else (coef, intercept)
        self._learn_columns(X)
        return self

    def predict(self, X: Any) -> Any:
        """The predicted target of each row."""
        matrix = self._matching(X)
        predictions = self._line(matrix, column_labels(X))
        return predictions[:, 0] if self.coef_.ndim == 1 else predictions

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², the share of the variance of y that the predictions explain; of several targets, the mean."""
        return share_explained(self.predict(X), y, sample_weight)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.multi_output = True
        return tags


class PCClassifier(LinearClassifier, _OnComponents):
    """Logistic regression on the top principal components, for any number of classes.

    Parameters
    ----------
    n_components : int, "cv" or None, default="cv"
        How many components; or the best on held-out rows of 1, 2, 3, 4, 6, 8, 11…; or None for all.
    scale : bool, default=False
        Give every column unit variance first.
    C : float, default=1.0
        The inverse weight of the L2 penalty. Scores have unit variance, so it does not depend on the unit.
    cv : int, default=5
        The number of shuffled, stratified folds.
    max_components : int, optional
        The largest count to try; by default 100.
    tol : float, default=1e-6
        The gradient of the mean loss at which to stop.
    max_iter : int, default=1000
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
    components_, explained_variance_ratio_, mean_, scale_, column_variance_, diagnostics_
        As in `PCA`.
    """

    def __init__(
        self,
        n_components: int | str = "cv",
        *,
        scale: bool = False,
        C: float = 1.0,
        cv: int = 5,
        max_components: int | None = None,
        tol: float = 1e-6,
        max_iter: int = 1000,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.scale = scale
        self.C = C
        self.cv = cv
        self.max_components = max_components
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to the rows of X (an array, a frame or a sparse matrix) and their classes y."""
        matrix = as_matrix(X)
        classes, codes = as_classes(y, matrix.shape[0])
        for name, value in (("C", self.C), ("tol", self.tol)):
            if not (isinstance(value, Real) and value > 0):
                raise ValueError(f"{name} must be a positive number; got {value!r}.")
        problem = Logistic(codes, len(classes), self.C, self.tol, check_count("max_iter", self.max_iter))
        bases, n_folds = self._bases(X, matrix, _USUAL_MOST, partial(stratified_folds, codes, matrix=matrix))
        k, counts, errors = bases.most, None, None
        if n_folds:
            errors = problem.held_out_losses(bases, n_folds, counts := ladder(bases.most))
            k = int(counts[np.argmin(errors)])
        found, rule, self.n_iter_ = problem.fit(bases, k)

        self._keep_components(found, counts, errors, blocks.float_dtype(matrix.dtype))
        self._keep_rule(rule, classes, blocks.float_dtype(matrix.dtype))
        self._learn_columns(X)
        return self
