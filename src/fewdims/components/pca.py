"""Principal component analysis."""

from typing import Any

import numpy as np

from fewdims.base import Projector, check_choice, column_labels
from fewdims.linalg import Decomposition
from fewdims.matrix import require_finite, require_memory

from .gaussian import LowRankGaussian
from .linear import LinearComponents
from .minka import most_likely_rank


class PCA(LinearComponents):
    """Find the few directions along which the centred rows vary most.

    Parameters
    ----------
    n_components : int, float, "mle" or None, default=None
        How many to keep; or the share of variance to exceed; or Minka's estimate; or None for all.
    scale : bool, default=False
        Give every column unit variance first. Sparse data stays sparse, and constant columns get weight 0.
    whiten : bool, default=False
        Give every score unit variance. Scores on null components are 0.
    svd_solver : {"auto", "direct", "gram", "lanczos"}, default="auto"
        The route to prefer; scikit-learn's names work too. All meet the same accuracy.
    tol : float, optional
        The residual to reach. By default (None or 0) 1e-9, or 1e-5 for float32.
    copy : bool, default=True
        Has no effect: the input is never written to.
    random_state : int, default=0
        Seeds the Lanczos start. It moves the answer only within ``tol``.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        Orthonormal axes, the largest entry of each positive.
    explained_variance_, explained_variance_ratio_, singular_values_ : ndarray of shape (n_components,)
    mean_, column_variance_ : ndarray of shape (n_features,)
        Of the input's columns, before any scaling.
    scale_ : ndarray of shape (n_features,) or None
    noise_variance_ : float
        The variance left over, spread over all the other directions.
    n_components_, n_samples_ : int
    diagnostics_ : Diagnostics
        The route that ran and why, its passes over the data and its residual.
    """

    _centres = True
    _solver_parameter = "svd_solver"

    def __init__(
        self,
        n_components: int | float | str | None = None,
        *,
        scale: bool = False,
        whiten: bool = False,
        svd_solver: str = "auto",
        tol: float | None = None,
        copy: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.scale = scale
        self.whiten = whiten
        self.svd_solver = svd_solver
        self.tol = tol
        self.copy = copy
        self.random_state = random_state

    def get_covariance(self) -> np.ndarray:
        """The covariance of the fitted model, in the original units: the components plus even noise."""
        return self._gaussian(square=True).covariance().astype(self.components_.dtype)

    def get_precision(self) -> np.ndarray:
        """The inverse of ``get_covariance()``, or its pseudo-inverse where no noise is left."""
        return self._gaussian(square=True).precision().astype(self.components_.dtype)

    def score_samples(self, X: Any) -> np.ndarray:
        """The log-likelihood of each row under probabilistic PCA (Tipping and Bishop, 1999)."""
        matrix = self._matching(X)
        scores = self._gaussian().log_density(matrix)
        if not np.isfinite(scores).all():
            require_finite(matrix, column_labels(X))
        return scores

    def score(self, X: Any, y: Any = None) -> float:
        """The mean of ``score_samples``."""
        return float(np.mean(self.score_samples(X)))

    def _wanted(self, shape: tuple[int, int]) -> int | float:
        check_choice("whiten", self.whiten, (False, True))
        if not self._by_likelihood():
            return super()._wanted(shape)
        if shape[0] < shape[1]:
            raise ValueError(
                "n_components='mle' needs at least as many rows as columns. Give a number or a share."
            )
        return shape[1]

    def _by_likelihood(self) -> bool:
        return isinstance(self.n_components, str) and self.n_components == "mle"

    def _keep(self, found: Decomposition, wanted: int | float, dtype: np.dtype) -> None:
        if self._by_likelihood():
            wanted = most_likely_rank(found.shares, found.count)
        super()._keep(found, wanted, dtype)
        k, n_columns = self.components_.shape
        root = np.sqrt(found.count - 1) if found.count > 1 else np.inf
        # Where the rest of the spectrum is at hand, its sum does not cancel.
        complete = len(found.values) >= min(found.count, n_columns)
        rest = found.shares[k:].sum() if complete else max(1 - found.shares[:k].sum(), 0)
        self.mean_ = found.mean.astype(dtype)
        self.explained_variance_ratio_ = found.shares[:k].astype(dtype)
        self._deviations = np.where(_is_null(found.top(k), dtype), 0, found.values[:k] / root)
        with np.errstate(over="ignore"):
            self.explained_variance_ = ((found.values[:k] / root) ** 2).astype(dtype)
            self.column_variance_ = ((found.spread / root) ** 2).astype(dtype)
            self.noise_variance_ = float((np.sqrt(rest / max(n_columns - k, 1)) * found.total / root) ** 2)

    def _projector(self) -> Projector:
        weights = self.components_.T if self.scale_ is None else (self.components_ / self.scale_).T
        if self.whiten:
            weights = weights / np.where(self._deviations > 0, self._deviations, np.inf)
        return Projector(weights, self.mean_)

    def _inverse_projector(self) -> Projector:
        weights = self.components_ * self._deviations[:, None] if self.whiten else self.components_
        return Projector(weights if self.scale_ is None else weights * self.scale_, intercept=self.mean_)

    def _gaussian(self, square: bool = False) -> LowRankGaussian:
        self._require_fitted()
        size = self.n_features_in_
        require_memory(
            24 * size**2 * square, f"A {size:,} × {size:,} matrix", "Work with components_ instead."
        )
        scale = np.ones(size) if self.scale_ is None else self.scale_
        parts = (part.astype(np.float64) for part in (self.mean_, scale, self.components_))
        return LowRankGaussian(*parts, variances=self._deviations**2, noise=self.noise_variance_)


def _is_null(found: Decomposition, dtype: np.dtype) -> np.ndarray:
    """Which values are only rounding: of the solver, or of the input along that axis."""
    eps = np.finfo(dtype).eps
    sizes = np.hypot(found.spread, np.sqrt(found.count) * found.mean) / (
        1 if found.scale is None else found.scale
    )
    unit = sizes.max() or 1
    of_input = eps * unit * np.sqrt(found.axes**2 @ (sizes / unit) ** 2)
    of_solver = max(1e-13, 8 * eps * found.diagnostics.measured) * found.values[0]
    return found.values <= np.maximum(of_input, of_solver)
