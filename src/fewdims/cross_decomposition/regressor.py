"""What regression on principal components and on PLS components share."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from fewdims.base import Projector, aligned, column_labels
from fewdims.base.state import Floats, Integers, Length, OneOf, OrNone, Record, State
from fewdims.decomposition.monitoring import MONITOR, Monitor, Statistics, Subspace
from fewdims.linalg.ranges import units
from fewdims.matrix import as_matrix, blocks, pool
from fewdims.model_selection.components import Whitener
from fewdims.model_selection.summaries import FoldedRows
from fewdims.model_selection.targets import as_targets, per_row, r_squared
from fewdims.preprocessing.imputation import IMPUTER, apply_imputing
from fewdims.typing import BoolArray, FloatArray, IntArray, MatrixLike

from .least_squares import Predictor, Validation
from .search import ComponentSearch, Search

# The share of new samples like the training ones that `is_outlier` may flag.
_OUTLIER_RATE = 0.01


@dataclass(frozen=True)
class Targets:
    """A column for each target, near zero and of size about 1, so that no square cancels or overflows."""

    values: FloatArray
    origin: FloatArray
    unit: float
    is_vector: bool
    # Where the values are indicators: their classes, and each row's index among those.
    classes: np.ndarray | None = None
    codes: IntArray | None = None

    @classmethod
    def of(cls, given: FloatArray) -> "Targets":
        unit = float(units(np.array([max(float(given.max()), -float(given.min()))]), by_column=False)[0])
        values = given.reshape(given.shape[0], -1) / unit
        origin = np.asarray(values.mean(axis=0))
        return cls(values - origin, origin, unit, given.ndim == 1)


class ComponentRegressor(RegressorMixin, ComponentSearch):
    """Subclasses say how components are found."""

    coef_: FloatArray

    _state: ClassVar[State] = State(
        predictor=Record(Predictor, weights=Floats("d t"), mean=Floats("d"), intercept=Floats("t")),
        is_vector=bool,
        monitor=OrNone(MONITOR),
        coef_=OneOf(Floats("t d"), Floats("d")),
        intercept_=OneOf(Floats("t"), float),
        n_components_=Length("k"),
        cv_counts_=OrNone(Integers("v")),
        cv_errors_=OrNone(Floats("v")),
        cv_target_errors_=OrNone(Floats("v t")),
        q_limit_=OrNone(float),
        t2_limit_=OrNone(float),
        imputer_=IMPUTER,
    )

    def fit(self, X: MatrixLike, y: MatrixLike, groups: MatrixLike | None = None) -> Self:
        """Choose the number of components, if it is not given, and fit them to all the rows.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
        y : array of shape (n_samples,) or (n_samples, n_targets)
        groups : array of shape (n_samples,), optional
            Rows of one group share a fold. By default, near-copies do.

        Returns
        -------
        self
        """
        matrix = as_matrix(X)
        targets, search = self._read(X, y, groups)
        rows, k, validation = search.rows, search.rows.n_components, None
        with pool.blas_for(min(matrix.shape) // 2):
            if search.splits:
                validation = Validation.of(search.folded(), self._whitening)
                k = validation.chosen_count(rows.training(None).target_scatter / matrix.shape[0])
            predictor, subspace = self._fit_components(rows, k, targets)
            self._keep_validation(validation, k, targets)
            self._monitor: Monitor | None = Monitor.of_fitted_rows(subspace, rows.matrix, _OUTLIER_RATE)
        self.q_limit_, self.t2_limit_ = self._monitor.spe_limit, self._monitor.limits.t2
        self.n_components_, self.imputer_ = k, search.imputer
        self._keep_predictor(predictor, targets, blocks.float_dtype(matrix.dtype))
        self._learn_columns(X)
        return self

    def cross_validate(self, X: MatrixLike, y: MatrixLike, groups: MatrixLike | None = None) -> Self:
        """Set the ``cv_`` attributes of a model whose count was given, for the counts up to that.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
        y : array of shape (n_samples,) or (n_samples, n_targets)
        groups : array of shape (n_samples,), optional
            Rows of one group share a fold. By default, near-copies do.

        Returns
        -------
        self
        """
        self._matching(X)
        targets, search = self._read(X, y, groups, up_to=self.n_components_)
        self._keep_validation(Validation.of(search.folded(), self._whitening), self.n_components_, targets)
        return self

    def predict(self, X: MatrixLike) -> FloatArray:
        """Predict the targets.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_targets)
        """
        self._require_fitted()
        predictions = self._project(self._predictor, X)
        return predictions[:, 0] if self._is_vector else predictions

    def score(self, X: MatrixLike, y: MatrixLike, sample_weight: MatrixLike | None = None) -> float:
        """The coefficient of determination, R².

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
        y : array of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : array of shape (n_samples,), optional

        Returns
        -------
        float
            Of several targets, the mean.
        """
        return r_squared(self.predict(X), aligned(y, X), aligned(sample_weight, X, "sample_weight"))

    def statistics(self, X: MatrixLike) -> Statistics:
        """How far each sample lies from the training set: its Q residual and Hotelling's T².

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        Statistics
            ``q`` and ``t2``, to compare with ``q_limit_`` and ``t2_limit_``.
        """
        matrix = self._matching(X)
        return self._required_monitor().statistics(matrix, column_labels(X))

    def is_outlier(self, X: MatrixLike) -> BoolArray:
        """Which samples are unlike the training set, so that their predictions are extrapolations.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
            True past either limit, as about 1% of ordinary samples are, and for a row with no value at all.
        """
        matrix = self._matching(X)
        return ~(self._required_monitor().scores(matrix, column_labels(X)) <= 1)

    def _read(
        self, X: MatrixLike, y: MatrixLike, groups: MatrixLike | None, up_to: int | None = None
    ) -> tuple[Targets, Search]:
        shape, y = as_matrix(X).shape, aligned(y, X)
        targets = self._targets(y, shape[0])
        return targets, self._search(
            X,
            per_row(y, shape[0]) if targets.codes is None else targets.codes,
            groups,
            targets=targets.values,
            stratify=targets.codes is not None,
            default_most=self._default_most(shape),
            up_to=up_to,
        )

    def _targets(self, y: MatrixLike, n_rows: int) -> Targets:
        return Targets.of(as_targets(y, n_rows))

    def _default_most(self, shape: tuple[int, int]) -> int:
        """The largest count to try."""
        raise NotImplementedError

    def _whitening(self, rows: FoldedRows, k: int, fold: int) -> Whitener:
        raise NotImplementedError

    def _fit_components(self, rows: FoldedRows, k: int, targets: Targets) -> tuple[Predictor, Subspace]:
        """Fit all the rows, and set the attributes of the components. It predicts ``targets.values``."""
        raise NotImplementedError

    def _keep_validation(self, validation: Validation | None, k: int, targets: Targets) -> None:
        self.cv_counts_ = self.cv_errors_ = self.cv_target_errors_ = self.cv_predictions_ = None
        if validation is None:
            return
        squares = validation.mean_squared_errors
        self.cv_counts_ = np.arange(1, len(squares) + 1)
        self.cv_errors_ = np.sqrt(squares.mean(axis=1)) * targets.unit
        self.cv_target_errors_ = np.sqrt(squares) * targets.unit
        if k <= len(squares) and (predictions := validation.predictions(k)) is not None:
            predictions = (predictions + targets.origin) * targets.unit
            self.cv_predictions_ = predictions[:, 0] if targets.is_vector else predictions

    def _keep_predictor(self, predictor: Predictor, targets: Targets, dtype: np.dtype) -> None:
        weights = predictor.weights * targets.unit
        intercept = (predictor.intercept + targets.origin) * targets.unit
        self._predictor = replace(predictor, weights=weights, intercept=intercept)
        self._is_vector = targets.is_vector
        self.coef_ = weights.T.astype(dtype)
        self.intercept_ = (intercept - predictor.mean @ weights).astype(dtype)

    def _project(self, projector: Projector, X: MatrixLike) -> FloatArray:
        matrix = self._matching(X)
        project = partial(projector, names=column_labels(X))
        return apply_imputing(project, matrix, self.imputer_, self._predictor.mean)

    def _required_monitor(self) -> Monitor:
        if self._monitor is None:
            raise ValueError("This model was saved before fewdims kept limits for Q and T². Fit it again.")
        return self._monitor

    def _after_load(self) -> None:
        self.cv_predictions_ = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.target_tags.multi_output = True
        return tags
