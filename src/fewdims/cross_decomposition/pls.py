"""Partial least squares regression."""

from dataclasses import replace
from typing import Literal

import numpy as np

from fewdims.base import Projector, Reducer, aligned
from fewdims.base.state import Floats, Labels, OrNone
from fewdims.decomposition.monitoring import Subspace
from fewdims.discriminant_analysis.classifier import take_classes
from fewdims.matrix import as_matrix, blocks, host_rows
from fewdims.matrix.devices import namespace
from fewdims.model_selection.components import Whitener
from fewdims.model_selection.folds import CV
from fewdims.model_selection.summaries import FoldedRows
from fewdims.model_selection.targets import accuracy, as_classes, as_labels, as_targets, holds_classes
from fewdims.typing import FloatArray, MatrixLike, RandomState

from .least_squares import Predictor, regress
from .pls_components import PLSComponents, pls_components
from .regressor import ComponentRegressor, Targets

# PLS reaches least squares in far fewer components than PCA does.
_DEFAULT_MOST = 30


class PLSRegression(ComponentRegressor, Reducer):
    """Partial least squares (PLS) regression, on the components that covary most with the targets.

    It takes one or more targets. Text or categorical ``y`` is taken as classes (PLS-DA), which `predict` then
    gives. Missing values (NaN) in X are imputed from the rest of their row.

    Parameters
    ----------
    n_components : int, "cv" or None, default="cv"
        How many components; or the fewest whose cross-validated error is within a standard error of the
        least; or None for all.
    scale : bool, default=True
        Give every column and every target unit variance first. Spectra usually do better without.
    cv : int, splitter or iterable of splits, default=5
        A number of shuffled folds, or one of scikit-learn's splitters.
    max_components : int, optional
        The largest count to try; by default 30.
    max_iter, tol, copy : ignored
        Have no effect: each component is solved directly, and the input is never written to.
    random_state : int, default=0
        Seeds the folds.

    Attributes
    ----------
    coef_ : ndarray of shape (n_targets, n_features)
    intercept_ : ndarray of shape (n_targets,)
        In the original units: predictions are ``X @ coef_.T + intercept_``.
    vip_ : ndarray of shape (n_features,)
        The variable importance in projection. Columns above 1 count for more than the average.
    x_weights_, x_loadings_, x_rotations_ : ndarray of shape (n_features, n_components_)
    y_weights_, y_loadings_, y_rotations_ : ndarray of shape (n_targets, n_components_)
    x_scores_, y_scores_ : ndarray of shape (n_samples, n_components_) or None
        Of the training rows, for data in host memory. A model file leaves them out.
    explained_variance_ratio_, y_explained_variance_ratio_ : ndarray of shape (n_components_,)
        The explained variance ratio of each component, for X and for the targets, after any scaling.
    mean_, column_variance_ : ndarray of shape (n_features,)
    classes_ : ndarray or None
        For classes. Each is then a target of zeros and ones.
    n_components_, cv_counts_, cv_errors_, cv_target_errors_, cv_predictions_, q_limit_, t2_limit_, imputer_
        As in `PCRegressor`.
    n_iter_ : list of int
        1 for each component.

    References
    ----------
    Wold, Sjöström and Eriksson (2001). PLS-regression: a basic tool of chemometrics. Chemometrics and
    Intelligent Laboratory Systems 58(2).

    Dayal and MacGregor (1997). Improved PLS algorithms. Journal of Chemometrics 11(1).

    Examples
    --------
    >>> import fewdims as fd
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = fd.PLSRegression().fit(X, y)
    >>> model.n_components_, round(model.score(X, y), 2)
    (2, 0.51)
    """

    _state = ComponentRegressor._state.plus(
        **{f"x_{name}_": Floats("d k") for name in ("weights", "loadings", "rotations")},
        **{f"y_{name}_": Floats("t k") for name in ("weights", "loadings", "rotations")},
        vip_=Floats("d"),
        explained_variance_ratio_=Floats("k"),
        y_explained_variance_ratio_=Floats("k"),
        mean_=Floats("d"),
        column_variance_=Floats("d"),
        classes_=OrNone(Labels("t")),
        x_scale=Floats("d"),
        y_scale=Floats("t"),
    )

    def __init__(
        self,
        n_components: int | Literal["cv"] | None = "cv",
        *,
        scale: bool = True,
        cv: CV = 5,
        max_components: int | None = None,
        max_iter: int = 500,
        tol: float = 1e-6,
        copy: bool = True,
        random_state: RandomState = 0,
    ) -> None:
        self.n_components = n_components
        self.scale = scale
        self.cv = cv
        self.max_components = max_components
        self.max_iter = max_iter
        self.tol = tol
        self.copy = copy
        self.random_state = random_state

    def predict(self, X: MatrixLike, copy: bool = True) -> np.ndarray:
        """Predict the targets or, after a fit to classes, the class with the largest predicted indicator.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
        copy : ignored

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_targets)
        """
        predictions = super().predict(X)
        if self.classes_ is None:
            return predictions
        return as_matrix(predictions).map(_largest, self.classes_).collect()[:, 0]

    def score(self, X: MatrixLike, y: MatrixLike, sample_weight: MatrixLike | None = None) -> float:
        """R² or, after a fit to classes, the classification accuracy.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
        y : array of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : array of shape (n_samples,), optional

        Returns
        -------
        float
        """
        self._require_fitted()
        if self.classes_ is None:
            return super().score(X, y, sample_weight)
        weights = aligned(sample_weight, X, "sample_weight")
        return accuracy(self.predict(X), aligned(y, X), weights, self.classes_)

    def transform(
        self, X: MatrixLike, y: MatrixLike | None = None, copy: bool = True
    ) -> FloatArray | tuple[FloatArray, FloatArray]:
        """The scores of rows, and those of their targets if these are given.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
        y : array of shape (n_samples,) or (n_samples, n_targets), optional
        copy : ignored

        Returns
        -------
        ndarray of shape (n_samples, n_components_), or a pair of them
        """
        self._require_fitted()
        scores = self._project(self._projector(), X)
        if y is None:
            return scores
        y = aligned(y, X)
        if self.classes_ is not None:
            y = as_labels(y, scores.shape[0])[:, None] == self.classes_
        targets = as_matrix(as_targets(y, scores.shape[0]).reshape(scores.shape[0], -1))
        to_scores = Projector(self.y_rotations_ / self._y_scale[:, None], self._predictor.intercept)
        return scores, to_scores(targets)

    def fit_transform(
        self, X: MatrixLike, y: MatrixLike, groups: MatrixLike | None = None
    ) -> FloatArray | tuple[FloatArray, FloatArray]:
        """``fit(X, y, groups).transform(X, y)``.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
        y : array of shape (n_samples,) or (n_samples, n_targets)
        groups : array of shape (n_samples,), optional

        Returns
        -------
        x_scores, y_scores : ndarray of shape (n_samples, n_components_)
        """
        return self.fit(X, y, groups).transform(X, y)

    def inverse_transform(
        self, X: MatrixLike, y: MatrixLike | None = None
    ) -> FloatArray | tuple[FloatArray, FloatArray]:
        """The rows, and the targets, that these scores stand for.

        Parameters
        ----------
        X : array of shape (n_samples, n_components_)
        y : array of shape (n_samples, n_components_), optional

        Returns
        -------
        ndarray of shape (n_samples, n_features), or a pair with one of shape (n_samples, n_targets)
        """
        scores, predictor = self._matching_scores(X), self._predictor
        rows = Projector(self.x_loadings_.T * self._x_scale, intercept=predictor.mean)(scores)
        if y is None:
            return rows
        to_targets = Projector(self.y_loadings_.T * self._y_scale, intercept=predictor.intercept)
        return rows, to_targets(self._matching_scores(y))

    def _targets(self, y: MatrixLike, n_rows: int) -> Targets:
        if not holds_classes(y):
            return super()._targets(y, n_rows)
        classes, codes = as_classes(y, n_rows)
        indicators = (codes[:, None] == np.arange(len(classes))).astype(np.float64)
        return replace(Targets.of(indicators), codes=codes, classes=classes)

    def _projector(self) -> Projector:
        return Projector(self.x_rotations_ / self._x_scale[:, None], self._predictor.mean)

    def _default_most(self, shape: tuple[int, int]) -> int:
        return _DEFAULT_MOST

    def _whitening(self, rows: FoldedRows, k: int, fold: int) -> Whitener:
        return pls_components(rows, k, fold).whitening

    def _fit_components(self, rows: FoldedRows, k: int, targets: Targets) -> tuple[Predictor, Subspace]:
        found, dtype = pls_components(rows, k), blocks.float_dtype(rows.matrix.dtype)
        # Attributes are in the units that were given, unless the columns and the targets are scaled.
        x_unit = 1.0 if self.scale else float(rows.unit[0])
        y_unit = 1.0 if self.scale else targets.unit
        self._x_scale = 1 / np.where(found.factor > 0, found.factor * x_unit, 1)
        self._y_scale = found.target_scale * (targets.unit / y_unit)
        self.x_weights_, self.x_loadings_, self.x_rotations_ = (
            part.T.astype(dtype) for part in (found.weights, found.loadings, found.rotations)
        )
        loadings = found.target_loadings.T * (y_unit / x_unit)
        self.y_weights_ = self.y_loadings_ = loadings.astype(dtype)
        self.y_rotations_ = np.linalg.pinv(loadings.T).astype(dtype)
        self._keep_explained_variance(found, rows, dtype)
        self._keep_scores(found, rows, x_unit)
        self.classes_ = targets.classes
        predictor = regress(rows, found.whitening, from_summary=True)
        return predictor, found.subspace(dtype, x_unit)

    def _keep_explained_variance(self, found: PLSComponents, rows: FoldedRows, dtype: np.dtype) -> None:
        total = rows.training(None)
        explained = found.score_squares * (found.loadings**2).sum(axis=1)
        target_squares = np.sum(total.target_scatter / found.target_scale**2)
        self.explained_variance_ratio_ = (explained / (found.column_squares.sum() or 1)).astype(dtype)
        target_ratios = found.explained_target_squares / (target_squares or 1)
        self.y_explained_variance_ratio_ = target_ratios.astype(dtype)
        self.vip_, self.mean_ = found.vip.astype(dtype), found.mean.astype(dtype)
        with np.errstate(over="ignore"):
            variances = total.rows.squares / (found.n_rows - 1) * rows.unit * rows.unit
            self.column_variance_ = variances.astype(dtype)

    def _keep_scores(self, found: PLSComponents, rows: FoldedRows, unit: float) -> None:
        self.x_scores_ = self.y_scores_ = None
        if host_rows(rows.matrix) is None:
            return
        scores = Projector(found.rotations.T * found.factor[:, None], found.mean)(rows.matrix)
        # Each target score is that of the targets less what the earlier components explain.
        overlaps = found.target_loadings @ found.target_loadings.T
        products = np.asarray(rows.targets) / found.target_scale @ found.target_loadings.T
        products -= scores @ np.triu(overlaps, 1)
        self.x_scores_ = scores * unit
        self.y_scores_ = products * (unit / np.where(overlaps.diagonal() > 0, overlaps.diagonal(), np.inf))

    @property
    def n_iter_(self) -> list[int]:
        """The iterations of each component: 1, since each is solved directly."""
        return [1] * self.n_components_

    def _after_load(self) -> None:
        super()._after_load()
        self.x_scores_ = self.y_scores_ = None


def _largest(indicators: FloatArray, classes: np.ndarray) -> np.ndarray:
    return take_classes(classes, namespace(indicators).argmax(indicators, axis=1, keepdims=True))
