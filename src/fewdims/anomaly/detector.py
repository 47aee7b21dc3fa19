"""The anomaly detector."""

from numbers import Integral, Real
from typing import Literal, Self

import numpy as np
from sklearn.base import OutlierMixin
from sklearn.utils import Tags

from fewdims.base import Estimator, as_seed, check_choice, check_count, column_labels, labelled_like, refusal
from fewdims.base.records import RANK
from fewdims.base.state import Floats, Integers, Length, OrNone, State
from fewdims.decomposition.monitoring import MONITOR, Statistic, Statistics
from fewdims.matrix import as_matrix, blocks, pool
from fewdims.matrix.devices import cast
from fewdims.messages import Message, Parameter
from fewdims.typing import FloatArray, IntArray, MatrixLike, RandomState

from .training import FEWEST_ROWS, train


class AnomalyDetector(OutlierMixin, Estimator):
    """Anomaly detection by PCA, with Hotelling's T² and the squared prediction error (SPE).

    It learns the subspace that normal rows lie near. A row's score is the larger of SPE and T², each over its
    control limit, and above 1 it is an alarm. Rows with missing values (NaN) are fitted and scored on the
    values that they have.

    Parameters
    ----------
    n_components : int, float or "auto", default="auto"
        A number of components, an explained variance ratio, or as many as stand above the noise.
    scale : bool, default=True
        Give each column unit variance.
    false_alarm_rate : float, default=0.01
        The share of new normal rows that may pass either limit.
    robust : bool, default=True
        Leave out training rows that lie far from the others, so that they cannot hide later faults.
    random_state : int, default=0
        Seeds the sample from which large data gets its robust start.

    Attributes
    ----------
    spe_limit_, t2_limit_ : float
        From a distribution fitted to held-out blocks of rows, and never tighter than the textbook's.
    outliers_ : ndarray of int
        The positions of the training rows that were left out.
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

    References
    ----------
    Jackson and Mudholkar (1979). Control procedures for residuals associated with principal component
    analysis. Technometrics 21(3).

    Examples
    --------
    >>> import numpy as np
    >>> import fewdims as fd
    >>> random = np.random.default_rng(0)
    >>> X = random.normal(size=(300, 1)) + 0.1 * random.normal(size=(300, 4))
    >>> X[7, 2] = 99
    >>> detector = fd.AnomalyDetector().fit(X)
    >>> detector.outliers_.tolist()
    [7]
    >>> detector.predict([[1, 1, 1, 1], [1, -1, 1, np.nan]]).tolist()
    [1, -1]
    """

    _state = State(
        monitor=MONITOR,
        spe_limit_=float,
        t2_limit_=float,
        outliers_=Integers("*"),
        components_=Floats("k d"),
        explained_variance_=Floats("k"),
        explained_variance_ratio_=Floats("k"),
        mean_=Floats("d"),
        scale_=OrNone(Floats("d")),
        n_components_=Length("k"),
        rank_=OrNone(RANK),
        offset_=float,
    )

    def __init__(
        self,
        n_components: int | float | Literal["auto"] = "auto",
        scale: bool = True,
        false_alarm_rate: float = 0.01,
        *,
        robust: bool = True,
        random_state: RandomState = 0,
    ) -> None:
        self.n_components = n_components
        self.scale = scale
        self.false_alarm_rate = false_alarm_rate
        self.robust = robust
        self.random_state = random_state

    def fit(self, X: MatrixLike, y: None = None) -> Self:
        """Learn from rows that are mostly normal.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            If the rows have an order in time, keep them in it.
        y : ignored

        Returns
        -------
        self
        """
        matrix = as_matrix(X)
        wanted = self._checked_count(*matrix.shape)
        with pool.serial_blas():
            trained = train(
                matrix,
                wanted,
                scale=self.scale,
                rate=self._checked_rate(),
                robust=self.robust,
                seed=as_seed(self.random_state),
                names=column_labels(X),
            )
        found, subspace = trained.components, trained.monitor.subspace
        dtype = blocks.float_dtype(matrix.dtype)
        self._monitor, self.rank_, self.outliers_ = trained.monitor, trained.rank, trained.outliers
        self.spe_limit_, self.t2_limit_ = trained.monitor.spe_limit, trained.monitor.limits.t2
        self.n_components_, self.offset_ = len(found.values), -1.0
        self.components_, self.mean_ = subspace.loadings.astype(dtype), found.mean.astype(dtype)
        self.scale_ = None if found.scale is None else found.scale.astype(dtype)
        self.explained_variance_ratio_ = found.explained_variance_ratio.astype(dtype)
        with np.errstate(over="ignore"):
            self.explained_variance_ = (found.values**2 / (found.count - 1)).astype(dtype)
        self._learn_columns(X)
        return self

    def predict(self, X: MatrixLike) -> IntArray:
        """Tell alarms from normal rows.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
            1 for a normal row. −1 for an alarm, and for a row with no value at all.
        """
        return 2 * cast(self.score_samples(X) >= -1, np.dtype(np.int64)) - 1

    def score_samples(self, X: MatrixLike) -> FloatArray:
        """Minus the score, so that lower is more abnormal, as in scikit-learn.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
            Under −1 is an alarm. A row with no value at all gets NaN.
        """
        matrix = self._matching(X)
        return -self._monitor.scores(matrix, column_labels(X))

    def decision_function(self, X: MatrixLike) -> FloatArray:
        """1 less the score.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
            Negative for an alarm.
        """
        return 1 + self.score_samples(X)

    def statistics(self, X: MatrixLike) -> Statistics:
        """The SPE and Hotelling's T² of each row.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        Statistics
            ``spe`` and ``t2``, to compare with ``spe_limit_`` and ``t2_limit_``.
        """
        matrix = self._matching(X)
        return self._monitor.statistics(matrix, column_labels(X))

    def contributions(self, X: MatrixLike, statistic: Statistic | None = None) -> FloatArray:
        """Each column's contribution to each row's score. The largest name the columns behind an alarm.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
        statistic : {"spe", "t2"}, optional
            Split this statistic over its limit, instead of whichever is the larger.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            Not negative; each row sums to the score. A pandas frame gives a frame.
        """
        check_choice("statistic", statistic, (None, "spe", "t2"))
        matrix = self._matching(X)
        return labelled_like(self._monitor.contributions(matrix, statistic, column_labels(X)), X)

    def _checked_rate(self) -> float:
        rate = self.false_alarm_rate
        if not (isinstance(rate, Real) and 1e-12 <= float(rate) < 1):
            raise refusal("false_alarm_rate", "a share from 1e-12 to under 1", rate)
        return float(rate)

    def _checked_count(self, n_rows: int, n_columns: int) -> int | float | Literal["auto"]:
        check_choice("scale", self.scale, (False, True))
        check_choice("robust", self.robust, (False, True))
        if n_rows < FEWEST_ROWS:
            raise ValueError(f"The data has {n_rows} sample(s), and limits need at least {FEWEST_ROWS}.")
        k = self.n_components
        if isinstance(k, float | np.floating) and 0 < k < 1:
            return float(k)
        if isinstance(k, str) and k == "auto":
            return k
        if not isinstance(k, Integral):
            raise refusal("n_components", "a whole number, a share under 1 or 'auto'", k)
        if check_count("n_components", k) > (most := min(n_rows - 2, n_columns)):
            problem = (
                f"$count is out of range: {n_rows:,} sample(s) of {n_columns:,} feature(s) "
                f"allow at most {most}."
            )
            raise ValueError(Message(problem, count=Parameter("n_components", int(k))))
        return int(k)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags
