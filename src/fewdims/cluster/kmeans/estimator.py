"""k-means as an estimator."""

import math
import warnings
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning

from fewdims import neighbors
from fewdims.base import Estimator, as_seed, check_choice, check_count, column_labels, format_table
from fewdims.cluster.directions import unit_rows
from fewdims.linalg.diagnostics import warn_unconverged
from fewdims.matrix import Block, InMemory, Matrix, as_matrix, as_weights, blocks, pool
from fewdims.matrix.checks import collect_finite, require_finite, require_memory
from fewdims.matrix.devices import cast, to_device

from . import fitting
from .lloyd import Clustering, Stopping, assign, label, lloyd
from .points import Points, Space, prepare, weigh_directions
from .steps import is_large

_STARTS = {"k-means++": fitting.from_seeds, "random": fitting.from_random_rows}
# Centres, their tallies and the temporaries of a round, in bytes for each cell of the centres.
_CENTRE_BYTES = 64


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):
    """Part the rows into clusters, so that each row is near the mean of its own.

    Parameters
    ----------
    n_clusters : int or "auto", default=8
        "auto" takes the number with the best silhouette, and keeps the evidence in ``choice_``.
    metric : {"euclidean", "cosine"}, default="euclidean"
        "cosine" compares directions only, which suits documents and embeddings.
    init : {"k-means++", "random"}, array of shape (n_clusters, n_features) or callable, default="k-means++"
        "k-means++" is greedy seeding followed by swaps that mend a bad start. The others start plain Lloyd
        rounds: from random rows, from these centres, or from ``init(X, n_clusters, random_state)``.
    n_init : int or "auto", default="auto"
        How many starts to make, keeping the best. "auto" is 1, or 10 for "random" or a callable.
    max_iter : int, default=300
        The most rounds in one run of Lloyd's iteration.
    tol : float, default=1e-4
        Stop once the centres' squared steps sum to less than this times the columns' mean variance.
    random_state : int, default=0
    algorithm : {"lloyd", "elkan"}, default="lloyd"
        Both give exact Lloyd rounds, which bounds speed up where they can.
    verbose : int, default=0
        Print the rounds and the inertia at the end.
    copy_x : bool, default=True
        Has no effect: X is never written to.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        Of unit length for "cosine".
    labels_ : ndarray of shape (n_samples,)
        What ``predict`` gives for the same rows.
    inertia_ : float
        The weighted sum of squared distances from the rows to their centres, or of 1 − cos for "cosine".
    cluster_sizes_, cluster_inertias_ : ndarray of shape (n_clusters,)
        The rows (or weight) in each cluster, and its part of ``inertia_``.
    n_clusters_ : int
    n_iter_ : int
        The rounds of the last run of Lloyd's iteration.
    choice_ : ClusterChoice or None
        Why "auto" chose as it did.
    """

    # A model file is for new rows, and must not grow with the old ones.
    _unsaved = (*Estimator._unsaved, "labels_")

    def __init__(
        self,
        n_clusters: int | str = 8,
        *,
        metric: str = "euclidean",
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Any = 0,
        copy_x: bool = True,
        algorithm: str = "lloyd",
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the clusters.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
        y : ignored
        sample_weight : array of shape (n_samples,), optional
            How many times each row counts.
        """
        matrix, stopping = as_matrix(X), self._stopping()
        k, n_starts, seed = self._count(matrix.shape), self._n_starts(), as_seed(self.random_state)
        weights = as_weights(sample_weight, matrix.shape[0])
        with pool.serial_blas():
            points = prepare(matrix, weights, self.metric == "cosine", column_labels(X))
            choice = None if k else fitting.choose_count(points, np.random.default_rng(seed))
            k = k if choice is None else choice.best
            runs = (self._run(X, points, k, stopping, (seed, start)) for start in range(n_starts))
            found = min(runs, key=lambda run: run.inertia)
        _warn_of_shortfalls(found)
        self._keep(found, points.space, matrix)
        self.choice_ = choice
        self._learn_columns(X)
        if self.verbose:
            print(f"KMeans: {self.n_iter_} rounds, inertia {self.inertia_:.6g}")
        return self

    def predict(self, X: Any) -> Any:
        """The number of the nearest centre to each row."""
        matrix = self._matching(X)
        labels, check = label(self._space.rows(matrix), self._centres(matrix))
        if not math.isfinite(check):
            require_finite(matrix, column_labels(X))
        return labels

    def nearest(self, X: Any) -> tuple[Any, Any]:
        """``predict``, and each row's distance to that centre, as ``transform`` would give it."""
        matrix = self._matching(X)
        labels, squares, _ = self._assigned(X, matrix)
        filled = matrix.sweep(weigh_directions)[0] if self._space.cosine else None
        return labels, self._space.distances(squares, filled)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of these rows about the fitted centres."""
        matrix = self._matching(X)
        weights = as_weights(sample_weight, matrix.shape[0])
        if self._space.cosine:
            weights = matrix.sweep(weigh_directions, state=weights)[0]
        return -float(self._space.inertia(self._assigned(X, matrix, weights)[2]))

    def transform(self, X: Any) -> Any:
        """The distance from each row to each centre: Euclidean, or 1 − cos."""
        matrix = self._matching(X)
        dtype, large = blocks.float_dtype(matrix.dtype), is_large(matrix, self.n_clusters_)
        targets = neighbors.Targets(self._centres(matrix), compiled=large)
        rows = self._space.rows(matrix)
        if not (isinstance(rows, InMemory) and rows.traits.host):
            distances = rows.map(_distances, targets, self._space, dtype)
            return collect_finite(distances, matrix, column_labels(X))
        n_rows, k = rows.shape[0], self.n_clusters_
        require_memory(n_rows * k * dtype.itemsize, f"A result of {n_rows:,} × {k:,}", "Ask for fewer rows.")
        out = np.empty((n_rows, k), dtype)
        with np.errstate(invalid="ignore"):
            check = rows.sweep(_fill, targets, state=out, cells=blocks.COMPILED_CELLS, outputs=k)[1]
        if not math.isfinite(check):
            require_finite(matrix, column_labels(X))
        return out

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """``fit(X).transform(X)``."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """``fit(X).labels_``."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def _stopping(self) -> Stopping:
        check_choice("metric", self.metric, ("euclidean", "cosine"))
        check_choice("algorithm", self.algorithm, ("lloyd", "elkan"))
        if not (isinstance(self.tol, Real) and self.tol >= 0):
            raise ValueError(f"tol must be a number from 0 up; got {self.tol!r}.")
        return Stopping(check_count("max_iter", self.max_iter), float(self.tol))

    def _count(self, shape: tuple[int, int]) -> int:
        """The number of clusters, or 0 if it is to be chosen."""
        if isinstance(self.n_clusters, str):
            check_choice("n_clusters, if not a number,", self.n_clusters, ("auto",))
            if not (isinstance(self.init, str) or callable(self.init)):
                raise ValueError('With centres as init, n_clusters must be their number, and not "auto".')
            return 0
        if (k := check_count("n_clusters", self.n_clusters)) > shape[0]:
            raise ValueError(f"n_samples={shape[0]} should be >= n_clusters={k}. Ask for fewer clusters.")
        job = f"{k:,} centres of {shape[1]:,} columns"
        require_memory(_CENTRE_BYTES * k * shape[1], f"Finding {job}", "Reduce the columns first.")
        return k

    def _n_starts(self) -> int:
        asked = None if self.n_init == "auto" else check_count("n_init", self.n_init)
        if isinstance(self.init, str):
            check_choice("init, if not centres or a callable,", self.init, _STARTS)
            return asked or (10 if self.init == "random" else 1)
        return asked or 10 if callable(self.init) else 1

    def _run(self, X: Any, points: Points, k: int, stopping: Stopping, seed: tuple[int, int]) -> Clustering:
        if isinstance(self.init, str):
            return _STARTS[self.init](points, k, stopping, np.random.default_rng(seed))
        init = self.init
        given = init(X, k, random_state=np.random.RandomState(seed)) if callable(init) else init
        centres = blocks.to_dense(as_matrix(given).collect())
        if centres.shape != (k, points.matrix.shape[1]) or not np.isfinite(centres).all():
            raise ValueError(
                f"init must be {k} centres of {points.matrix.shape[1]} finite numbers, to match n_clusters "
                f"and the features of X; got shape {centres.shape}."
            )
        centres = unit_rows(centres) if points.space.cosine else centres
        return lloyd(points, points.space.centres(centres), stopping)

    def _keep(self, found: Clustering, space: Space, matrix: Matrix) -> None:
        centres = np.ascontiguousarray(found.centres * space.unit, blocks.float_dtype(matrix.dtype))
        self.cluster_centers_, self.labels_ = centres, found.labels
        self.cluster_sizes_, self.cluster_inertias_ = found.sizes, space.inertia(found.inertias)
        self.inertia_ = float(self.cluster_inertias_.sum())
        self.n_clusters_, self.n_iter_, self._space = len(centres), found.rounds, space

    def _centres(self, matrix: Matrix) -> np.ndarray:
        """At least as precise as these rows, which are measured in the centres' dtype."""
        dtype = np.promote_types(self._space.dtype, blocks.float_dtype(matrix.dtype))
        return self._space.centres(self.cluster_centers_).astype(dtype, copy=False)

    def _assigned(self, X: Any, matrix: Matrix, weights: Any = None) -> tuple[Any, Any, float]:
        labels, squares, inertia = assign(self._space.rows(matrix), self._centres(matrix), weights)
        if not math.isfinite(inertia):
            require_finite(matrix, column_labels(X))
        return labels, squares, inertia

    @property
    def _n_features_out(self) -> int:
        return self.n_clusters_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def summary(self) -> str:
        """The size and inertia of each cluster, as a table. ``print(model)`` shows it too."""
        self._require_fitted()
        table = {
            "cluster": [str(number) for number in range(self.n_clusters_)],
            "size": [f"{size:,.10g}" for size in self.cluster_sizes_],
            "inertia": [f"{inertia:.6g}" for inertia in self.cluster_inertias_],
        }
        heading = f"{self!r} on {self.n_features_in_:,} columns: inertia {self.inertia_:.6g}"
        choice = [] if self.choice_ is None else [str(self.choice_)]
        return "\n".join([heading, format_table(table), *choice])

    def __str__(self) -> str:
        return self.summary() if self.__sklearn_is_fitted__() else repr(self)


def _fill(block: Block, out: np.ndarray, targets: neighbors.Targets) -> tuple[np.ndarray, float]:
    """`_distances` of rows that need no change of space, and a number that is not finite if a row is not."""
    return np.sqrt(neighbors.squared_distances(block, targets), out=out), float(out[:, 0].max())


def _distances(block: Block, targets: neighbors.Targets, space: Space, dtype: np.dtype) -> Block:
    squares = neighbors.squared_distances(block, targets)
    filled = weigh_directions(block, None)[0].astype(dtype)[:, None] if space.cosine else None
    return cast(space.distances(squares, to_device(squares, filled)), dtype)


def _warn_of_shortfalls(found: Clustering) -> None:
    if found.unsettled:
        warn_unconverged(
            f"k-means stopped at max_iter={found.rounds} with {found.unsettled:,} rows still moving. "
            "Raise max_iter or tol."
        )
    elif (filled := np.count_nonzero(found.sizes)) < len(found.sizes):
        warnings.warn(
            f"Number of distinct clusters ({filled}) found smaller than n_clusters ({len(found.sizes)}): "
            "the data has no more distinct rows.",
            ConvergenceWarning,
            stacklevel=3,
        )
