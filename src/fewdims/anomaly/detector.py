"""The anomaly detector."""

import math
from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import OutlierMixin

from fewdims.base import Estimator, check_choice, check_count, column_labels
from fewdims.matrix import Block, Matrix, as_matrix, blocks, pool, require_finite, require_memory
from fewdims.matrix.devices import cast, namespace

from .folds import Folds
from .limits import alarm_limits
from .plane import Plane, contributions, measure_for, split_few

_FEWEST_ROWS = 4
_WHOLE = np.dtype(np.int64)


class Statistics(NamedTuple):
    """For each row, the squared distance from the plane, and the squared Mahalanobis distance within it."""

    spe: Any
    t2: Any


class AnomalyDetector(OutlierMixin, Estimator):
    """Learn the plane that normal rows lie near, and raise an alarm for rows far from it or far out in it.

    A row's score is the larger of SPE and T², each over its limit. Above 1 it is an alarm.

    Parameters
    ----------
    n_components : int, float or "auto", default="auto"
        The plane's dimensions: a number, a share of the variance, or as many as stand above the noise.
    scale : bool, default=True
        Give each column unit variance.
    false_alarm_rate : float, default=0.01
        The share of new normal rows that may pass either limit.

    Attributes
    ----------
    spe_limit_, t2_limit_ : float
        From a distribution fitted to held-out blocks of rows, and never tighter than the textbook's.
    components_ : ndarray of shape (n_components_, n_features)
    explained_variance_, explained_variance_ratio_ : ndarray of shape (n_components_,)
    mean_, scale_ : ndarray of shape (n_features,)
        ``scale_`` is None without ``scale``, and 1 for a constant column.
    n_components_ : int
        Fewer than were asked for if the rows span fewer dimensions.
    rank_ : Rank or None
        The evidence for "auto".
    offset_ : float
        −1, the value of ``score_samples`` at the limits.
    """

    def __init__(
        self, n_components: int | float | str = "auto", scale: bool = True, false_alarm_rate: float = 0.01
    ) -> None:
        self.n_components = n_components
        self.scale = scale
        self.false_alarm_rate = false_alarm_rate

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from rows that are normal. If they have an order in time, keep them in it."""
        matrix = as_matrix(X)
        self._check(*matrix.shape)
        with pool.serial_blas():
            folds = Folds(matrix, bool(self.scale), column_labels(X))
            rank = folds.rank() if self.n_components == "auto" else None
            plane, others, rest = folds.planes(rank.n_components if rank else self._count(folds))
            if not (k := int(np.count_nonzero(plane.variances))):
                raise ValueError("Every column is constant, so the rows show nothing of what is normal.")
            limits = alarm_limits(folds.held_out(others), float(self.false_alarm_rate), plane.count, k, rest)

        unit, dtype = 1.0 if self.scale else folds.unit[0], blocks.float_dtype(matrix.dtype)
        self._plane, self._limits, self._unit = plane, limits, float(unit)
        self.n_components_, self.rank_, self.offset_ = k, rank, -1.0
        self.components_, self.mean_ = plane.axes[:k].astype(dtype), plane.mean.astype(dtype)
        self.scale_ = (1 / np.where(plane.factor > 0, plane.factor, 1)).astype(dtype) if self.scale else None
        self.explained_variance_ratio_ = (plane.variances[:k] / rest.whole).astype(dtype)
        with np.errstate(over="ignore"):
            self.explained_variance_ = (plane.variances[:k] * unit * unit).astype(dtype)
            self.spe_limit_, self.t2_limit_ = float(limits[0] * unit * unit), float(limits[1])
        self._learn_columns(X)
        return self

    def predict(self, X: Any) -> Any:
        """−1 for an alarm, and 1 for a normal row."""
        scores = self.score_samples(X)
        return 2 * cast(scores >= -1, _WHOLE) - 1

    def score_samples(self, X: Any) -> Any:
        """Minus the score, so that lower is more abnormal, as in scikit-learn. Under −1 is an alarm."""
        matrix = self._matching(X)
        if few := split_few(matrix, self._plane):
            return _negated_score(few[1][0], few[1][1], self._limits)
        return self._of_rows(X, matrix, _negated_scores)[:, 0]

    def decision_function(self, X: Any) -> Any:
        """1 less the score: negative for an alarm."""
        return 1 + self.score_samples(X)

    @np.errstate(over="ignore")
    def statistics(self, X: Any) -> Statistics:
        """``spe`` and ``t2`` of each row, to compare with ``spe_limit_`` and ``t2_limit_``."""
        matrix, unit = self._matching(X), self._unit
        few = split_few(matrix, self._plane)
        both = few[1].T if few else self._of_rows(X, matrix, _distances)
        return Statistics(both[:, 0] if unit == 1 else both[:, 0] * unit * unit, both[:, 1])

    def contributions(self, X: Any, statistic: str | None = None) -> Any:
        """Each column's part in each row's score. The largest name the columns behind an alarm.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
        statistic : {"spe", "t2"}, optional
            Split this statistic over its limit, instead of whichever is the larger.

        Returns
        -------
        array of shape (n_samples, n_features)
            Not negative; each row sums to the score. A pandas frame gives a frame.
        """
        check_choice("statistic", statistic, (None, "spe", "t2"))
        matrix, limits = self._matching(X), self._limits
        if statistic is None and (few := split_few(matrix, self._plane)):
            size, by_spe = matrix.shape[1], few[1][0] / limits[0] >= few[1][1] / limits[1]
            parts = np.where(by_spe, few[0][:size] / limits[0], few[0][size:] / limits[1]).T
        else:
            if not matrix.traits.distributed:
                job = f"A result of {matrix.shape[0]:,} × {matrix.shape[1]:,}"
                require_memory(8 * math.prod(matrix.shape), job, "Ask for fewer rows, such as the alarms.")
            parts = self._of_rows(X, matrix, contributions, statistic)
        if type(X).__module__.startswith("pandas"):
            import pandas as pd

            return pd.DataFrame(parts, X.index, X.columns, copy=False)
        return parts

    def _of_rows(self, X: Any, matrix: Matrix, measure: Callable[..., Block], *options: Any) -> Any:
        try:
            return matrix.map(_checked, measure, self._plane, self._limits, *options).collect()
        except ValueError:
            require_finite(matrix, column_labels(X))
            raise

    def _check(self, n_rows: int, n_columns: int) -> None:
        check_choice("scale", self.scale, (False, True))
        rate, k = self.false_alarm_rate, self.n_components
        if not (isinstance(rate, Real) and 1e-12 <= float(rate) < 1):
            raise ValueError(f"false_alarm_rate must be a share from 1e-12 to under 1; got {rate!r}.")
        if n_rows < _FEWEST_ROWS:
            raise ValueError(f"The data has {n_rows} sample(s), and limits need at least {_FEWEST_ROWS}.")
        if k == "auto" or (isinstance(k, float | np.floating) and 0 < k < 1):
            return
        if not isinstance(k, int | np.integer):
            raise ValueError(f"n_components must be a whole number, a share under 1 or 'auto'; got {k!r}.")
        if check_count("n_components", k) > (most := min(n_rows - 2, n_columns)):
            raise ValueError(
                f"n_components={k} is out of range: {n_rows:,} sample(s) of {n_columns:,} feature(s) "
                f"allow at most {most}."
            )

    def _count(self, folds: Folds) -> int:
        wanted: Any = self.n_components
        return folds.count_for(float(wanted)) if wanted < 1 else int(wanted)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


@np.errstate(over="ignore", invalid="ignore")
def _checked(block: Block, measure: Callable[..., Block], *shared: Any) -> Block:
    """Infinity among the results is an alarm if the rows are finite, and otherwise an error."""
    found = measure(block, *shared)
    if not (math.isfinite(found[:, 0] @ found[:, 0]) or np.isfinite(blocks.peaks(block)).all()):
        raise ValueError("The data holds NaN or infinity. Drop or fill those cells.")
    return found


def _distances(block: Block, plane: Plane, _: np.ndarray) -> Block:
    spe, t2 = measure_for(block)(block, plane)
    return namespace(spe).concat([spe[:, None], t2[:, None]], axis=1)


def _negated_scores(block: Block, plane: Plane, limits: np.ndarray) -> Block:
    return _negated_score(*measure_for(block)(block, plane), limits)[:, None]


def _negated_score(spe: Block, t2: Block, limits: np.ndarray) -> Block:
    spe /= -float(limits[0])
    t2 /= -float(limits[1])
    return namespace(spe).minimum(spe, t2)
