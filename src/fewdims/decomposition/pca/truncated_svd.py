"""The SVD of uncentred data, as an estimator."""

import numpy as np

from fewdims.base import Projector
from fewdims.linalg import Triangle
from fewdims.matrix import Matrix, moments
from fewdims.typing import RandomState

from .base import LinearComponents, Normalizer, Solver
from .fitting import Solution

# Where variance is less of the sum of squares than this, σ² − n·mean² cancels.
_SAFE_VARIANCE = 0.1


class TruncatedSVD(LinearComponents):
    """Truncated singular value decomposition: project rows on the top right singular vectors.

    The columns are not centred, which suits term matrices, where it is known as latent semantic analysis.

    Parameters
    ----------
    n_components : int, float or None, default=2
        How many to keep; or the fraction of the sum of squares to exceed; or None for all.
    scale : bool, default=False
        Divide each column by its standard deviation first. Constant columns get weight 0.
    algorithm : {"auto", "direct", "gram", "lanczos", "arpack", "randomized"}, default="auto"
        The route to prefer. All meet the same accuracy.
    tol : float, optional
        The residual to reach. By default (None or 0) 1e-9, or 1e-5 for float32.
    n_iter, n_oversamples, power_iteration_normalizer : ignored
        These have no effect: they tune scikit-learn's randomised solver.
    random_state : int, generator or None, default=0
        Seeds the Lanczos start. It moves the answer only within ``tol``.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
    singular_values_ : ndarray of shape (n_components,)
    explained_variance_, explained_variance_ratio_ : ndarray of shape (n_components,)
        The variance of each score (dividing by n), and its ratio to the total. They need not descend.
    scale_ : ndarray of shape (n_features,) or None
    n_components_, n_samples_ : int
    diagnostics_ : Diagnostics
        The route that ran and why, its passes over the data and its residual.

    References
    ----------
    Eckart and Young (1936). The approximation of one matrix by another of lower rank. Psychometrika 1(3).

    Examples
    --------
    >>> import fewdims as fd
    >>> fd.TruncatedSVD(2).fit([[3, 0, 0], [0, 2, 0], [0, 0, 1], [0, 0, 0]]).singular_values_
    array([3., 2.])
    """

    _center = False
    _solver_parameter = "algorithm"
    _state = LinearComponents._shared_state

    def __init__(
        self,
        n_components: int | float | None = 2,
        *,
        scale: bool = False,
        algorithm: Solver = "auto",
        tol: float | None = None,
        n_iter: int = 5,
        n_oversamples: int = 10,
        power_iteration_normalizer: Normalizer = "auto",
        random_state: RandomState = 0,
    ) -> None:
        self.n_components = n_components
        self.scale = scale
        self.algorithm = algorithm
        self.tol = tol
        self.n_iter = n_iter
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state

    def _keep(self, solution: Solution, dtype: np.dtype) -> None:
        super()._keep(solution, dtype)
        kept = solution.decomposition.top(self.n_components_)
        scale, total = 1 if kept.scale is None else kept.scale, kept.total or 1
        # Variances are relative to the rows' mean square, so that huge values do not overflow.
        self._root_mean_square = total / np.sqrt(kept.count)
        self._relative_variance = float(np.sum((kept.column_norms / scale / total) ** 2))
        mean_scores = kept.axes @ (kept.mean / scale) / self._root_mean_square
        self._set_variances(kept.explained_variance_ratio - mean_scores**2)

    def _measure_scores(self, rows: Matrix | Triangle, weights: np.ndarray | None = None) -> None:
        if self._relative_variance > _SAFE_VARIANCE:
            return
        projector = Projector(self._projector().weights.astype(np.float64) / self._root_mean_square)
        if isinstance(rows, Triangle):
            self._set_variances(np.sum((rows.factor @ projector.weights) ** 2, axis=0) / rows.count)
        else:
            summary = moments(projector.lazily(rows, np.dtype(np.float64)), weights, full=False)
            self._set_variances(summary.squares / summary.count)

    def _set_variances(self, relative: np.ndarray) -> None:
        relative, dtype = np.maximum(relative, 0), self.components_.dtype
        self.explained_variance_ratio_ = (relative / (self._relative_variance or np.inf)).astype(dtype)
        with np.errstate(over="ignore"):
            self.explained_variance_ = ((np.sqrt(relative) * self._root_mean_square) ** 2).astype(dtype)

    def _projector(self) -> Projector:
        return Projector((self.components_ if self.scale_ is None else self.components_ / self.scale_).T)

    def _inverse_projector(self) -> Projector:
        return Projector(self.components_ if self.scale_ is None else self.components_ * self.scale_)
