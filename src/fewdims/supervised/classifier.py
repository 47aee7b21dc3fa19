"""What linear classifiers share: a score for each class, whose softmax is the probabilities."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from fewdims.base import Estimator, Projector, column_labels
from fewdims.base.projector import is_tiny
from fewdims.matrix import Block, blocks, require_finite
from fewdims.matrix.checks import require_rows
from fewdims.matrix.devices import cast, namespace, to_device, to_host

from .targets import share_right

DOUBLE = np.dtype(np.float64)
# NumPy is slow along short rows, so the scores of this few classes are turned on their side.
_FEW_CLASSES = 32
# For an argmax, that pays only with fewer classes, and many rows.
_VERY_FEW_CLASSES, _MANY_ROWS = 8, 1000
# A mean that adds no more than this to any score costs only a few roundings if it is left in the rows.
_NEAR = 16


@dataclass(frozen=True)
class Rule:
    """Class scores are ``(x − mean) · weights + levels``. A class that cannot occur has level −∞."""

    mean: np.ndarray
    weights: np.ndarray  # columns × classes
    levels: np.ndarray

    @cached_property
    def scoring(self) -> tuple[Projector, np.ndarray]:
        """The map to scores, and the levels to add. Of two classes it gives the second's less the first's."""
        weights = self.weights if len(self.levels) > 2 else self.weights[:, 1:] - self.weights[:, :1]
        if (np.abs(self.mean) @ np.abs(self.weights)).max() > _NEAR:
            return Projector(weights, self.mean), self.levels
        return Projector(weights), self.levels - self.mean @ self.weights


def one_hot(codes: Any, n_classes: int, block: Block) -> Block:
    """A float64 row of indicators for each code, beside a dense block or on the host."""
    codes = to_device(block, codes) if hasattr(block, "device") else codes
    return cast(to_device(codes, np.arange(n_classes))[:, None] == codes, DOUBLE).T


class LinearClassifier(ClassifierMixin, Estimator):
    """Subclasses find a `Rule`."""

    classes_: np.ndarray

    def decision_function(self, X: Any) -> Any:
        """Each class's log-probability, up to a constant for each row. For two classes, the log-odds."""
        scores = self._evaluate(X, lambda scores, levels, dtype: cast(_levelled(scores, levels), dtype))
        return scores if len(self.classes_) > 2 else scores[:, 0]

    def predict(self, X: Any) -> Any:
        """The likeliest class of each row."""
        self._require_fitted()
        classes = self.classes_

        def likeliest(scores: Block, levels: np.ndarray, _: np.dtype) -> np.ndarray:
            return classes.take(_best(scores, levels))

        return self._evaluate(X, likeliest, each_class=False)[:, 0]

    def predict_proba(self, X: Any) -> Any:
        """The probability of each class, in the order of ``classes_``."""
        return self._evaluate(X, _softmax)

    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of ``predict_proba``, exact even where that underflows."""
        return self._evaluate(X, _log_softmax)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows whose class is predicted rightly."""
        return share_right(self.predict(X), y, sample_weight, self.classes_)

    @np.errstate(invalid="ignore", over="ignore")
    def _evaluate(
        self, X: Any, finish: Callable[[Block, np.ndarray, np.dtype], Block], each_class: bool = True
    ) -> Any:
        matrix = self._matching(X)
        (line, levels), dtype = self._rule.scoring, blocks.float_dtype(matrix.dtype)
        try:
            if is_tiny(matrix, len(levels)) and not matrix.traits.sparse:
                rows = matrix.collect() if line.mean is None else matrix.collect() - line.mean
                return finish(_finite(rows @ line.weights), levels, dtype)
            # One far class makes the scores huge beside the gaps between the others, so they are in float64.
            lazy = line.lazily(matrix, DOUBLE if len(levels) > 2 else dtype)
            if each_class:
                require_rows(lazy)
            return lazy.map(lambda scores: finish(_finite(scores), levels, dtype)).collect()
        except ValueError:
            require_finite(matrix, column_labels(X))
            raise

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


def _finite(scores: Block) -> Block:
    # One score shows a bad cell anywhere in its row, since even 0 · NaN is NaN.
    xp, first = namespace(scores), scores[:, 0]
    if not (math.isfinite(first @ first) or xp.all(xp.isfinite(first))):
        raise ValueError(
            "The data holds NaN, infinity or values too large to score. Drop or fill those cells."
        )
    return scores


def _levelled(scores: Block, levels: np.ndarray) -> Block:
    scores += to_device(scores, levels) if len(levels) > 2 else float(levels[1] - levels[0])
    return scores


def _best(scores: Block, levels: np.ndarray) -> np.ndarray:
    if len(levels) == 2:
        return to_host(scores > float(levels[0] - levels[1])).view(np.uint8)
    if len(levels) > _VERY_FEW_CLASSES or scores.shape[0] < _MANY_ROWS or not isinstance(scores, np.ndarray):
        return to_host(namespace(scores).argmax(_levelled(scores, levels), axis=1, keepdims=True))
    top, best = scores[:, :1] + levels[0], np.zeros((len(scores), 1), np.uint8)
    for code in range(1, len(levels)):
        np.maximum(best, ((column := scores[:, code, None] + levels[code]) > top) * np.uint8(code), out=best)
        np.maximum(top, column, out=top)
    return best


def _below_best(scores: Block, levels: np.ndarray) -> Block:
    """Every class's score less the largest, as a row for each class."""
    xp, by_class = namespace(scores), cast(scores, DOUBLE).T
    if len(levels) == 2:
        by_class = xp.concat([xp.zeros_like(by_class), by_class])
    elif xp is np and len(levels) <= _FEW_CLASSES:
        by_class = np.ascontiguousarray(by_class)
    by_class += to_device(scores, levels[:, None])
    by_class -= xp.max(by_class, axis=0)
    return by_class


def _softmax(scores: Block, levels: np.ndarray, dtype: np.dtype) -> Block:
    xp = namespace(scores)
    odds = xp.exp(cast(_below_best(scores, levels), dtype))
    odds /= xp.sum(odds, axis=0)
    return odds.T


def _log_softmax(scores: Block, levels: np.ndarray, dtype: np.dtype) -> Block:
    xp, logs = namespace(scores), cast(_below_best(scores, levels), dtype)
    logs -= xp.log(xp.sum(xp.exp(logs), axis=0))
    return logs.T
