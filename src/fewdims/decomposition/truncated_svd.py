"""The SVD of uncentred data, as an estimator."""

from typing import Any

import numpy as np

from fewdims.base import Projector
from fewdims.linalg import Decomposition, Triangle
from fewdims.matrix import Matrix, moments

from .linear import LinearComponents


class TruncatedSVD(LinearComponents):
    """Project rows on the top right singular vectors, without centring. It suits term matrices.

    Parameters
    ----------
    n_components : int, float or None, default=2
        How many to keep; or the share of the sum of squares to exceed; or None for all.
    scale : bool, default=False
        Divide each column by its standard deviation first. Constant columns get weight 0.
    algorithm : {"auto", "direct", "gram", "lanczos", "arpack", "randomized"}, default="auto"
        The route to prefer. All meet the same accuracy.
    tol : float, optional
        The residual to reach. By default (None or 0) 1e-9, or 1e-5 for float32.
    random_state : int, default=0
        Seeds the Lanczos start. It moves the answer only within ``tol``.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
    singular_values_ : ndarray of shape (n_components,)
    explained_variance_, explained_variance_ratio_ : ndarray of shape (n_components,)
        The variance of each score (dividing by n), and its share. They need not descend.
    scale_ : ndarray of shape (n_features,) or None
    diagnostics_ : Diagnostics
    """

    _centres = False
    _solver_parameter = "algorithm"

    def __init__(
        self,
        n_components: int | float | None = 2,
        *,
        scale: bool = False,
        algorithm: str = "auto",
        tol: float | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.scale = scale
        self.algorithm = algorithm
        self.tol = tol
        self.random_state = random_state

    def _keep(self, found: Decomposition, wanted: int | float, dtype: np.dtype) -> None:
        super()._keep(found, wanted, dtype)
        kept, unit = found.top(self.n_components_), found.total or 1
        scale = 1 if found.scale is None else found.scale
        # All in units of the total, so that huge values do not overflow when squared.
        self._unit = unit / np.sqrt(found.count)
        self._total_variance = float(np.sum((found.spread / scale / unit) ** 2))
        self._set_variance(kept.shares - (kept.axes @ (found.mean / scale) / self._unit) ** 2)

    def _describe_rows(self, rows: Matrix | Triangle, weights: Any = None) -> None:
        """Measure the scores' variance where a large mean would cancel it in σ² − n·mean²."""
        if self._total_variance > 0.1:
            return
        projector = Projector(self._projector().weights.astype(np.float64) / self._unit)
        if isinstance(rows, Triangle):
            self._set_variance(np.sum((rows.factor @ projector.weights) ** 2, axis=0) / rows.count)
        else:
            summary = moments(projector.lazily(rows, np.dtype(np.float64)), weights, full=False)
            self._set_variance(summary.squares / summary.count)

    def _set_variance(self, relative: np.ndarray) -> None:
        relative, dtype = np.maximum(relative, 0), self.components_.dtype
        self.explained_variance_ratio_ = (relative / (self._total_variance or np.inf)).astype(dtype)
        with np.errstate(over="ignore"):
            self.explained_variance_ = ((np.sqrt(relative) * self._unit) ** 2).astype(dtype)

    def _projector(self) -> Projector:
        return Projector((self.components_ if self.scale_ is None else self.components_ / self.scale_).T)

    def _inverse_projector(self) -> Projector:
        return Projector(self.components_ if self.scale_ is None else self.components_ * self.scale_)
