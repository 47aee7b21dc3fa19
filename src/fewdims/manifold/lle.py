"""Locally linear embedding as an estimator."""

import warnings
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from fewdims.base import Estimator, as_seed, check_choice, check_count, column_labels
from fewdims.matrix import Block, as_matrix, require_finite, require_in_memory
from fewdims.neighbors import Distinct, distinct, in_memory, spans
from fewdims.neighbors.distinct import largest

from .embed import Settings, embed, place

_JOB = "Locally linear embedding"
_BATCH_CELLS = 2**24
_FARTHEST = 1e150


class LocallyLinearEmbedding(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Flatten a curved sheet of rows, so that each stays the same blend of its neighbours.

    Parameters
    ----------
    n_neighbors : int, default=5
        Repeats of a row count once. From 10 to 15 suits most sheets of two dimensions.
    n_components : int, default=2
    reg : float, default=1e-3
        Steadies the weights, as a share of each neighbourhood's spread.
    method : {"standard", "modified"}, default="standard"
        "modified" keeps several weight vectors for each row, and distorts less.
    eigen_solver : {"auto", "arpack", "dense"}, default="auto"
        The first two both mean a sparse factorisation and Lanczos steps, for all but a few rows.
    tol : float, default=1e-6
        The residual to reach, relative to each eigenvalue.
    max_iter : int, default=100
        The most Lanczos steps.
    random_state : int, default=0
        Seeds the Lanczos start. It moves the answer only within ``tol``.
    neighbors_algorithm, n_jobs
        Have no effect: neighbours are always exact, and threads follow ``threadpool_limits``.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components)
        Over the distinct rows its columns are orthonormal, with mean 0 and the largest entry positive.
    reconstruction_error_ : float
        The sum of squares by which the places miss the blends of their neighbours.
    n_distinct_ : int
        The rows that are left once repeats count once.
    n_islands_ : int
        The groups of rows that shared no neighbours. More than one are joined, with a warning.
    """

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        n_components: int = 2,
        reg: float = 1e-3,
        eigen_solver: str = "auto",
        tol: float = 1e-6,
        max_iter: int = 100,
        method: str = "standard",
        neighbors_algorithm: str = "auto",
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.n_components = n_components
        self.reg = reg
        self.eigen_solver = eigen_solver
        self.tol = tol
        self.max_iter = max_iter
        self.method = method
        self.neighbors_algorithm = neighbors_algorithm
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find a place for each row of X, an array, a frame or a sparse matrix."""
        settings = self._settings()
        points = distinct(in_memory(as_matrix(X), _JOB, column_labels(X)))
        _check_room(points, settings)
        found = embed(points.rows, settings)
        if found.n_islands > 1:
            warnings.warn(
                f"With {settings.n_neighbors} neighbours the rows form {found.n_islands:,} islands. "
                "They were joined by their shortest edges, so distances between islands mean nothing. "
                "Use more neighbours, or embed each island alone.",
                stacklevel=2,
            )
        self._points, self._places, self._blend = points, found.places, (settings.n_neighbors, settings.reg)
        self.embedding_, self.reconstruction_error_ = found.places[points.inverse], found.error
        self.n_distinct_, self.n_islands_ = found.n_used, found.n_islands
        self._learn_columns(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """``fit(X).transform(X)``, which is ``embedding_``."""
        return self.fit(X).embedding_.copy()

    def transform(self, X: Any) -> np.ndarray:
        """Place new rows among their nearest training rows. A training row gets its stored place."""
        new = require_in_memory(matrix := self._matching(X), _JOB)
        if not largest(new) <= _FARTHEST / self._points.unit:
            require_finite(matrix, column_labels(X))
            raise ValueError("Some rows lie too far from the training rows to be placed. Check their units.")
        width = self._blend[0] + (1 if issparse(self._points.rows) and issparse(new) else new.shape[1])
        return np.concatenate([self._place(new[part]) for part in spans(new.shape[0], width, _BATCH_CELLS)])

    @property
    def nbrs_(self) -> Any:
        """scikit-learn's ``NearestNeighbors`` of the training rows, built when it is asked for."""
        from sklearn.neighbors import NearestNeighbors

        points = self._points
        return NearestNeighbors(n_neighbors=self._blend[0]).fit(points.rows[points.inverse] / points.unit)

    def _place(self, new: Block) -> np.ndarray:
        rows, unit = self._points.rows, self._points.unit
        new = new.toarray() if issparse(new) and not issparse(rows) else new
        return place(new * np.float64(unit), rows, self._places, *self._blend)

    def _settings(self) -> Settings:
        if self.method in ("hessian", "ltsa"):
            raise ValueError(
                f"method={self.method!r} is not offered. Use 'modified', which serves the same end."
            )
        check_choice("method", self.method, ("standard", "modified"))
        check_choice("eigen_solver", self.eigen_solver, ("auto", "arpack", "dense"))
        for name in ("reg", "tol"):
            if not (isinstance(value := getattr(self, name), Real) and 0 <= float(value) < np.inf):
                raise ValueError(f"{name} must be a number from 0 up; got {value!r}.")
        return Settings(
            check_count("n_neighbors", self.n_neighbors),
            check_count("n_components", self.n_components),
            float(self.reg),
            modified=self.method == "modified",
            dense=self.eigen_solver == "dense",
            tol=max(float(self.tol), 1e-13),
            max_steps=check_count("max_iter", self.max_iter),
            seed=as_seed(self.random_state),
        )

    @property
    def _n_features_out(self) -> int:
        return self.embedding_.shape[1]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _check_room(points: Distinct, settings: Settings) -> None:
    k, count, n_columns = settings.n_neighbors, settings.n_components, points.rows.shape[1]
    if points.count <= max(k, count):
        raise ValueError(
            f"{k:,} neighbours and {count:,} components need more than {max(k, count):,} different rows, but "
            f"the data has {points.count:,} sample(s) once repeats count once. Ask for fewer."
        )
    if count > n_columns:
        raise ValueError(f"Cannot embed {n_columns} feature(s) in {count} components. Ask for fewer.")
    if settings.modified and k < count:
        raise ValueError(f"The modified method needs at least as many neighbours as components ({count}).")
