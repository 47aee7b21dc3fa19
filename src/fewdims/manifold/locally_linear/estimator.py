"""Locally linear embedding as an estimator."""

import warnings
from typing import TYPE_CHECKING, Self, get_args

import numpy as np

from fewdims.base import as_seed, check_choice, check_count, check_number
from fewdims.neighbors import Distinct, distinct
from fewdims.typing import FloatArray, MatrixLike, RandomState

from ..embedding import Embedding
from .embed import EigenSolver, Method, Settings, embed, place

if TYPE_CHECKING:
    from sklearn.neighbors import NearestNeighbors

_LEAST_TOL = 1e-13


class LocallyLinearEmbedding(Embedding):
    """Locally linear embedding: unroll a manifold so that each row keeps its reconstruction weights.

    Parameters
    ----------
    n_neighbors : int, default=5
        Duplicates of a row count once. From 10 to 15 suits most manifolds of two dimensions: too many
        reach across the folds.
    n_components : int, default=2
        The dimensions of the embedding.
    reg : float, default=1e-3
        The regularisation of the weights, relative to the trace of each local Gram matrix.
    eigen_solver : {"auto", "arpack", "dense"}, default="auto"
        The first two both mean a sparse factorisation and Lanczos steps, for all but a few rows.
    tol : float, default=1e-6
        The residual to reach, relative to each eigenvalue.
    max_iter : int, default=100
        The most Lanczos steps.
    method : {"standard", "modified", "hessian", "ltsa"}, default="standard"
        "modified" keeps several weight vectors for each row, and distorts less. The last two align the
        neighbourhoods' tangent planes, and give one embedding, as they do in scikit-learn.
    hessian_tol : float, default=1e-4
        Has no effect: it guards a division that the method does not need.
    modified_tol : float, default=1e-12
        The threshold under which the modified method takes a vector for 0.
    random_state : int, generator or None, default=0
        Seeds the Lanczos start. It moves the answer only within ``tol``.
    neighbors_algorithm, n_jobs : ignored
        Have no effect: neighbours are always exact, and threads follow ``threadpool_limits``.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components)
        Over the distinct rows its columns are orthonormal, with mean 0 and the largest entry positive.
    reconstruction_error_ : float
        The sum of squares by which the embedding misses its reconstruction from neighbours.
    n_distinct_ : int
        The rows that are left once duplicates count once.
    n_islands_ : int
        The connected components of the neighbour graph. More than one are joined, with a warning.
    nbrs_ : NearestNeighbors
        scikit-learn's search of the training rows, built when it is asked for.
    imputer_ : Imputer or None
        What filled the missing values, if the training rows had any.

    References
    ----------
    Roweis and Saul (2000). Nonlinear dimensionality reduction by locally linear embedding. Science 290.

    Examples
    --------
    >>> import fewdims as fd
    >>> from sklearn.datasets import make_swiss_roll
    >>> X, _ = make_swiss_roll(500, random_state=0)
    >>> fd.LocallyLinearEmbedding(n_neighbors=10).fit_transform(X).shape
    (500, 2)
    """

    _state = Embedding._state.plus(
        n_neighbors=int,
        reg=float,
        reconstruction_error_=float,
        n_distinct_=int,
        n_islands_=int,
    )

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        n_components: int = 2,
        reg: float = 1e-3,
        eigen_solver: EigenSolver = "auto",
        tol: float = 1e-6,
        max_iter: int = 100,
        method: Method = "standard",
        hessian_tol: float = 1e-4,
        modified_tol: float = 1e-12,
        neighbors_algorithm: str = "auto",
        random_state: RandomState = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.n_components = n_components
        self.reg = reg
        self.eigen_solver = eigen_solver
        self.tol = tol
        self.max_iter = max_iter
        self.method = method
        self.hessian_tol = hessian_tol
        self.modified_tol = modified_tol
        self.neighbors_algorithm = neighbors_algorithm
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Embed the rows of X.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        self
        """
        settings = self._settings()
        rows, imputer = self._training_rows(X)
        points = distinct(rows)
        _check_sizes(points, settings)
        found = embed(points.rows, settings)
        if found.n_islands > 1:
            warnings.warn(
                f"With {settings.n_neighbors} neighbours the rows form {found.n_islands:,} islands. "
                "They were joined by their shortest edges, so distances between islands mean nothing. "
                "Use more neighbours, or embed each island alone.",
                stacklevel=2,
            )
        self._n_neighbors, self._reg = settings.n_neighbors, settings.reg
        self.reconstruction_error_, self.n_distinct_, self.n_islands_ = (
            found.error,
            found.n_used,
            found.n_islands,
        )
        self._keep(X, rows, imputer, points, found.coordinates)
        return self

    def transform(self, X: MatrixLike) -> FloatArray:
        """Place new rows among their nearest training rows. A training row gets its stored coordinates.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_components)
        """
        batches = self._batches(self._new_rows(X), self._n_neighbors)
        placed = [place(new, self._targets, self._places, self._n_neighbors, self._reg) for new in batches]
        return np.concatenate(placed)

    @property
    def nbrs_(self) -> "NearestNeighbors":
        """scikit-learn's ``NearestNeighbors`` of the training rows, built when it is asked for."""
        from sklearn.neighbors import NearestNeighbors

        points = self._points
        return NearestNeighbors(n_neighbors=self._n_neighbors).fit(points.rows[points.inverse] / points.unit)

    def _after_load(self) -> None:
        if not 0 < self._n_neighbors < self._points.count:
            raise ValueError("its count of neighbours does not fit its rows")
        super()._after_load()

    def _settings(self) -> Settings:
        check_choice("method", self.method, get_args(Method))
        check_choice("eigen_solver", self.eigen_solver, get_args(EigenSolver))
        return Settings(
            n_neighbors=check_count("n_neighbors", self.n_neighbors),
            n_components=check_count("n_components", self.n_components),
            reg=check_number("reg", self.reg),
            method=self.method,
            eigen_solver=self.eigen_solver,
            tol=max(check_number("tol", self.tol), _LEAST_TOL),
            max_iter=check_count("max_iter", self.max_iter),
            modified_tol=check_number("modified_tol", self.modified_tol),
            seed=as_seed(self.random_state),
        )


def _check_sizes(points: Distinct, settings: Settings) -> None:
    k, count, n_columns = settings.n_neighbors, settings.n_components, points.rows.shape[1]
    if points.count <= max(k, count):
        raise ValueError(
            f"{k:,} neighbours and {count:,} components need more than {max(k, count):,} different rows, but "
            f"the data has {points.count:,} sample(s) once duplicates count once. Ask for fewer."
        )
    if count > n_columns:
        raise ValueError(f"Cannot embed {n_columns} feature(s) in {count} components. Ask for fewer.")
    if settings.method == "modified" and k < count:
        raise ValueError(f"The modified method needs at least as many neighbours as components ({count}).")
