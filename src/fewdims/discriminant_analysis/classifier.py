"""What linear classifiers share: a score for each class, whose softmax is the probabilities."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeAlias

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from fewdims.base import Estimator, Projector, aligned, column_labels
from fewdims.base.projector import is_tiny
from fewdims.base.state import Floats, Labels, Record, State
from fewdims.matrix import InMemory, Matrix, blocks, require_finite
from fewdims.matrix.checks import require_rows
from fewdims.matrix.devices import cast, namespace, to_device, to_host
from fewdims.model_selection.targets import accuracy
from fewdims.preprocessing.imputation import IMPUTER, Imputer, apply_imputing
from fewdims.typing import FloatArray, IntArray, MatrixLike

_DOUBLE = np.dtype(np.float64)
# NumPy is slow along short rows, so the scores of this few classes are transposed.
_FEW_CLASSES = 32
# A mean that adds no more than this to any score costs only a few roundings if it is left in the rows.
_NEGLIGIBLE_MEAN = 16

# (a block's scores, the intercepts still to be added, the dtype of the result) -> a result for each row.
Finish: TypeAlias = Callable[[FloatArray, FloatArray, np.dtype], np.ndarray]


@dataclass(frozen=True)
class DecisionRule:
    """Class scores are ``(x − center) · weights + intercepts``. An impossible class has intercept −∞."""

    center: FloatArray
    weights: FloatArray  # columns × classes
    intercepts: FloatArray

    def evaluate(self, matrix: Matrix, finish: Finish, names: Sequence[object] | None) -> np.ndarray:
        """``finish`` of the rows' scores. Two classes have one: the second's less the first's."""
        (projector, intercepts), dtype = self._scoring, blocks.float_dtype(matrix.dtype)
        if is_tiny(matrix, len(intercepts)):
            rows = matrix if matrix.dtype == _DOUBLE else InMemory(matrix.collect().astype(_DOUBLE))
            return finish(projector(rows, names), intercepts, dtype)
        # One far class makes the scores huge beside the gaps between the others, so they are in float64.
        scores = projector.lazily(matrix, _DOUBLE if len(intercepts) > 2 else dtype)
        results = scores.map(lambda block: finish(_require_finite_scores(block), intercepts, dtype))
        require_rows(results)
        try:
            with np.errstate(invalid="ignore", over="ignore"):
                return results.collect()
        except ValueError:
            require_finite(matrix, names)
            raise

    @cached_property
    def _scoring(self) -> tuple[Projector, FloatArray]:
        weights = self.weights if len(self.intercepts) > 2 else self.weights[:, 1:] - self.weights[:, :1]
        if (np.abs(self.center) @ np.abs(self.weights)).max() > _NEGLIGIBLE_MEAN:
            return Projector(weights, self.center), self.intercepts
        return Projector(weights), self.intercepts - self.center @ self.weights


class LinearClassifier(ClassifierMixin, Estimator):
    """Subclasses find a `DecisionRule`."""

    classes_: np.ndarray
    imputer_: Imputer | None

    _state = State(
        rule=Record(DecisionRule, center=Floats("d"), weights=Floats("d c"), intercepts=Floats("c")),
        classes_=Labels("c"),
        coef_=Floats("r d"),
        intercept_=Floats("r"),
        imputer_=IMPUTER,
    )

    def decision_function(self, X: MatrixLike) -> FloatArray:
        """Each class's log-probability, up to a constant for each row.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes) or (n_samples,)
            For two classes, the log-odds of the second.
        """
        scores = self._evaluate(X, _decision)
        return scores if len(self.classes_) > 2 else scores[:, 0]

    def predict(self, X: MatrixLike) -> np.ndarray:
        """The most probable class of each row.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        self._require_fitted()
        return self._evaluate(X, partial(_most_probable, self.classes_))[:, 0]

    def predict_proba(self, X: MatrixLike) -> FloatArray:
        """The probability of each class.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of ``classes_``.
        """
        return self._evaluate(X, _softmax)

    def predict_log_proba(self, X: MatrixLike) -> FloatArray:
        """The logarithm of `predict_proba`, exact even where that underflows.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        return self._evaluate(X, _log_softmax)

    def score(self, X: MatrixLike, y: MatrixLike, sample_weight: MatrixLike | None = None) -> float:
        """Classification accuracy.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
        y : array of shape (n_samples,)
        sample_weight : array of shape (n_samples,), optional

        Returns
        -------
        float
        """
        weights = aligned(sample_weight, X, "sample_weight")
        return accuracy(self.predict(X), aligned(y, X), weights, self.classes_)

    @property
    def _training_mean(self) -> FloatArray:
        return self._rule.center

    def _evaluate(self, X: MatrixLike, finish: Finish) -> np.ndarray:
        matrix = self._matching(X)
        evaluate = partial(self._rule.evaluate, finish=finish, names=column_labels(X))
        return apply_imputing(evaluate, matrix, self.imputer_, self._training_mean)

    def _keep_rule(self, rule: DecisionRule, classes: np.ndarray, dtype: np.dtype) -> None:
        coef, intercept = rule.weights.T, rule.intercepts - rule.center @ rule.weights
        if len(classes) == 2:
            coef, intercept = np.diff(coef, axis=0), np.diff(intercept)
        self._rule, self.classes_ = rule, classes
        self.coef_, self.intercept_ = coef.astype(dtype), intercept.astype(dtype)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags


def take_classes(classes: np.ndarray, indices: IntArray) -> np.ndarray:
    """``classes[indices]``. Numbers stay on the device of the indices, which cannot hold text."""
    if classes.dtype.kind not in "biuf":
        return classes.take(to_host(indices))
    xp = namespace(indices)
    return xp.reshape(xp.take(to_device(indices, classes), xp.reshape(indices, (-1,))), indices.shape)


def _require_finite_scores(scores: FloatArray) -> FloatArray:
    # One score shows a bad cell anywhere in its row, since even 0 · NaN is NaN.
    xp, first = namespace(scores), scores[:, 0]
    if not (math.isfinite(first @ first) or xp.all(xp.isfinite(first))):
        raise ValueError("The data holds NaN, infinity or values too large to score. Drop or fill them.")
    return scores


def _decision(scores: FloatArray, intercepts: FloatArray, dtype: np.dtype) -> FloatArray:
    scores += to_device(scores, intercepts) if len(intercepts) > 2 else float(intercepts[1] - intercepts[0])
    return cast(scores, dtype)


def _most_probable(
    classes: np.ndarray, scores: FloatArray, intercepts: FloatArray, dtype: np.dtype
) -> np.ndarray:
    if len(intercepts) == 2:
        return take_classes(classes, cast(scores > float(intercepts[0] - intercepts[1]), np.dtype(np.intp)))
    best = namespace(scores).argmax(_decision(scores, intercepts, _DOUBLE), axis=1, keepdims=True)
    return take_classes(classes, best)


def _below_best(scores: FloatArray, intercepts: FloatArray) -> FloatArray:
    """Every class's score less the largest, as a row for each class."""
    xp, by_class = namespace(scores), cast(scores, _DOUBLE).T
    if len(intercepts) == 2:
        by_class = xp.concat([xp.zeros_like(by_class), by_class])
    elif len(intercepts) <= _FEW_CLASSES:  # Flattening puts each class's scores side by side in memory.
        by_class = xp.reshape(xp.reshape(by_class, (-1,)), by_class.shape)
    by_class += to_device(scores, intercepts[:, None])
    by_class -= xp.max(by_class, axis=0)
    return by_class


def _softmax(scores: FloatArray, intercepts: FloatArray, dtype: np.dtype) -> FloatArray:
    xp = namespace(scores)
    odds = xp.exp(cast(_below_best(scores, intercepts), dtype))
    odds /= xp.sum(odds, axis=0)
    return odds.T


def _log_softmax(scores: FloatArray, intercepts: FloatArray, dtype: np.dtype) -> FloatArray:
    xp, logs = namespace(scores), cast(_below_best(scores, intercepts), dtype)
    logs -= xp.log(xp.sum(xp.exp(logs), axis=0))
    return logs.T
