"""What linear classifiers share: a score for each class, whose softmax is the probabilities."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from fewdims.base import Estimator, Projector, column_labels
from fewdims.matrix import Block, as_matrix, blocks
from fewdims.matrix.checks import collect_finite
from fewdims.matrix.devices import beside, cast, namespace, to_host

DOUBLE = np.dtype(np.float64)


@dataclass(frozen=True)
class Rule:
    """Class scores are ``(x − mean) · weights + levels``. A class that cannot occur has level −∞."""

    mean: np.ndarray
    weights: np.ndarray  # columns × classes
    levels: np.ndarray


def log_softmax(scores: Block, dtype: np.dtype = DOUBLE) -> Block:
    xp = namespace(scores)
    scores = cast(scores - xp.max(scores, axis=1, keepdims=True), dtype)
    return scores - xp.log(xp.sum(xp.exp(scores), axis=1, keepdims=True))


def one_hot(codes: Any, n_classes: int, block: Block) -> Block:
    """A float64 row of indicators for each code, beside a dense block or on the host."""
    codes = beside(block, codes) if hasattr(block, "device") else codes
    return cast(beside(codes, np.arange(n_classes))[:, None] == codes, DOUBLE).T


class LinearClassifier(ClassifierMixin, Estimator):
    """Subclasses find a `Rule`."""

    classes_: np.ndarray

    def decision_function(self, X: Any) -> Any:
        """Each class's log-probability, up to a constant for each row. For two classes, the log-odds."""
        self._require_fitted()
        if len(self.classes_) > 2:
            return self._evaluate(X, cast)
        return self._evaluate(X, lambda scores, dtype: cast(scores[:, 1:] - scores[:, :1], dtype))[:, 0]

    def predict(self, X: Any) -> Any:
        """The likeliest class of each row."""
        self._require_fitted()
        classes = self.classes_

        def likeliest(scores: Block, _: np.dtype) -> np.ndarray:
            return classes[to_host(namespace(scores).argmax(scores, axis=1, keepdims=True))]

        return self._evaluate(X, likeliest)[:, 0]

    def predict_proba(self, X: Any) -> Any:
        """The probability of each class, in the order of ``classes_``."""
        return self._evaluate(X, lambda scores, dtype: namespace(scores).exp(log_softmax(scores, dtype)))

    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of ``predict_proba``, exact even where that underflows."""
        return self._evaluate(X, log_softmax)

    def _evaluate(self, X: Any, finish: Callable[[Block, np.dtype], Block]) -> Any:
        matrix = self._matching(X)
        rule, dtype = self._rule, blocks.float_dtype(matrix.dtype)
        # Always in double precision: one far class makes the scores huge beside the gaps between the others.
        lazy = Projector(rule.weights, rule.mean).lazily(matrix, DOUBLE)
        scores = as_matrix(collect_finite(lazy, matrix, column_labels(X)))
        return scores.map(lambda block: finish(block + beside(block, rule.levels), dtype)).collect()

    def _keep_rule(self, rule: Rule, classes: np.ndarray, dtype: np.dtype) -> None:
        weights, levels = rule.weights.T, rule.levels - rule.mean @ rule.weights
        if len(classes) == 2:
            weights, levels = np.diff(weights, axis=0), np.diff(levels)
        self._rule, self.classes_ = rule, classes
        self.coef_, self.intercept_ = weights.astype(dtype), levels.astype(dtype)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
