"""k-means clustering as an estimator."""

import copy
import warnings
from collections.abc import Callable
from functools import partial
from typing import Literal, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClusterMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from fewdims.base import (
    Reducer,
    aligned,
    as_seed,
    check_choice,
    check_count,
    check_number,
    column_labels,
    format_table,
    refusal,
)
from fewdims.base.state import Data, Floats, Integers, Length, OrNone, Record, State
from fewdims.matrix import Matrix, as_matrix, as_weights, blocks, pool, require_memory
from fewdims.messages import Message, Parameter
from fewdims.preprocessing.imputation import IMPUTER, apply_imputing, fit_imputing
from fewdims.typing import FloatArray, IntArray, MatrixLike, RandomState

from .choice import ClusterChoice, CountSearch
from .fitting import Init, best_run
from .lloyd import Clustering, Stopping
from .points import Space, prepare
from .prediction import FittedCentres

T = TypeVar("T")

# Centres, their sums and the temporaries of an iteration, in bytes for each cell of the centres.
_CENTRE_BYTES = 64


class KMeans(ClusterMixin, Reducer):
    """k-means clustering: minimise the sum of squared distances from the rows to their cluster centres.

    Parameters
    ----------
    n_clusters : int or "auto", default=8
        "auto" takes the smallest number whose silhouette is about the best; ``choice_`` has the evidence.
    metric : {"euclidean", "cosine"}, default="euclidean"
        "cosine" is spherical k-means. It compares directions only, which suits documents and embeddings.
    init : {"k-means++", "random"}, array of shape (n_clusters, n_features) or callable, default="k-means++"
        "k-means++" is greedy seeding followed by split-and-merge swaps. The others start plain Lloyd
        iterations: from random rows, from these centres, or from ``init(X, n_clusters, random_state)``.
    n_init : int or "auto", default="auto"
        How many starts to make, keeping the best. For "k-means++", "auto" makes as many as are cheap: 12
        on a small table, and 1 on a large one. It makes 10 for "random" or a callable.
    max_iter : int, default=300
        The most iterations in one run of Lloyd's algorithm.
    tol : float, default=1e-4
        Stop once the centres' squared shifts sum to less than this times the columns' mean variance.
    verbose : int, default=0
        Print the iterations and the inertia at the end.
    random_state : int, generator or None, default=0
        Seeds the initial centres, the swaps and any sample of the rows.
    copy_x : bool, default=True
        Has no effect: X is never written to.
    algorithm : {"lloyd", "elkan"}, default="lloyd"
        Has no effect: iterations are exact, and bounds speed them up where they can.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        Of unit norm for "cosine".
    labels_ : ndarray of shape (n_samples,)
        What ``predict`` gives for the same rows. A model file leaves it out.
    inertia_ : float
        The weighted sum of squared distances from the rows to their centres, or of 1 − cos for "cosine".
    cluster_sizes_, cluster_inertias_ : ndarray of shape (n_clusters,)
        The rows (or weight) in each cluster, and its part of ``inertia_``.
    n_clusters_ : int
    n_iter_ : int
        The iterations of the last run of Lloyd's algorithm.
    choice_ : ClusterChoice or None
        Why "auto" chose as it did.
    imputer_ : Imputer or None
        What fills in missing values, if the training rows had any.

    References
    ----------
    Arthur and Vassilvitskii (2007). k-means++: the advantages of careful seeding. SODA.

    Elkan (2003). Using the triangle inequality to accelerate k-means. ICML.

    Examples
    --------
    >>> import fewdims as fd
    >>> model = fd.KMeans(2).fit([[0.0, 1], [0, 3], [9, 1], [9, 3]])
    >>> sorted(model.cluster_centers_.tolist())
    [[0.0, 2.0], [9.0, 2.0]]
    """

    _state = State(
        cluster_centers_=Floats("k d"),
        cluster_sizes_=Floats("k"),
        cluster_inertias_=Floats("k"),
        inertia_=float,
        n_clusters_=Length("k"),
        n_iter_=int,
        choice_=OrNone(
            Record(
                ClusterChoice,
                counts=Integers("c"),
                silhouettes=Floats("c"),
                explained=Floats("c"),
                n_rows=int,
                best=Length("k"),
            )
        ),
        space=Record(Space, cosine=bool, dtype=Data(np.dtype), unit=float),
        n_revealing=int,
        imputer_=IMPUTER,
        mean=Floats("d"),
    )
    _fit_only_parameters = ("init",)

    def __init__(
        self,
        n_clusters: int | Literal["auto"] = 8,
        *,
        metric: Literal["euclidean", "cosine"] = "euclidean",
        init: Init = "k-means++",
        n_init: int | Literal["auto"] = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: RandomState = 0,
        copy_x: bool = True,
        algorithm: Literal["lloyd", "elkan"] = "lloyd",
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

    def fit(
        self,
        X: MatrixLike,
        y: object = None,
        sample_weight: ArrayLike | None = None,
        *,
        silhouette_weights: ArrayLike | None = None,
    ) -> Self:
        """Find the clusters.

        Parameters
        ----------
        X : array, frame, sparse matrix, scanned file or Dask array of shape (n_samples, n_features)
            NaN is a missing value, and is imputed from the rest of its row.
        y : ignored
        sample_weight : array of shape (n_samples,), optional
            How many times each row counts. A row of weight 0 gets a label, and has no other effect.
        silhouette_weights : array of shape (n_features,), optional
            For ``n_clusters="auto"``, the weight of each column's squared differences in the silhouettes.
            The clustering itself weighs all columns alike.

        Returns
        -------
        self
        """
        matrix = as_matrix(X)
        self._check_parameters(matrix.shape)
        weights = as_weights(aligned(sample_weight, X, "sample_weight"), matrix.shape[0])
        names, is_cosine, seed = column_labels(X), self.metric == "cosine", as_seed(self.random_state)
        init = partial(self.init, X) if callable(self.init) else self.init
        stopping = Stopping(self.max_iter, float(self.tol))
        run = partial(best_run, init=init, n_init=self.n_init, stopping=stopping, seed=seed)
        with pool.serial_blas():
            points, imputer = fit_imputing(
                lambda rows: prepare(rows, weights, is_cosine, names), matrix, names, weights
            )
            if self.n_clusters == "auto":
                search = CountSearch(points, silhouette_weights)
                found = run(points, search.best, [search.trials[search.best].centres])
                choice = search.evidence(found)
            else:
                found, choice = run(points, int(self.n_clusters)), None
        _warn_of_shortfalls(found)
        self._space, self.choice_, self.labels_ = points.space, choice, found.labels
        self.imputer_, self._mean = imputer, points.mean
        centres = found.centres * points.space.unit
        self.cluster_centers_ = np.ascontiguousarray(centres, blocks.float_dtype(matrix.dtype))
        self.cluster_sizes_, self.cluster_inertias_ = found.sizes, points.space.inertia(found.inertias)
        self.inertia_ = float(self.cluster_inertias_.sum())
        self.n_clusters_, self.n_iter_ = len(centres), found.n_iter
        self._n_revealing = found.count_revealing(points.resolution)
        self._learn_columns(X)
        if self.verbose:
            print(f"KMeans: {self.n_iter_} iterations, inertia {self.inertia_:.6g}")
        return self

    def predict(self, X: MatrixLike) -> IntArray:
        """Assign each row to its nearest centre.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
            Row numbers of ``cluster_centers_``.
        """
        return self._on_rows(X, FittedCentres.labels)

    def nearest(self, X: MatrixLike) -> tuple[IntArray, FloatArray]:
        """The nearest centre to each row of X, without the table of all distances.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        labels : array of shape (n_samples,)
            As `predict` gives them.
        distances : array of shape (n_samples,)
            To that centre, as `transform` gives them.
        """
        return self._on_rows(X, FittedCentres.nearest)

    def score(self, X: MatrixLike, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """The negative inertia of rows about the fitted centres, so that higher is better.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
        y : ignored
        sample_weight : array of shape (n_samples,), optional
            How many times each row counts.

        Returns
        -------
        float
        """
        weights = aligned(sample_weight, X, "sample_weight")
        return -self._on_rows(
            X, lambda centres, rows: centres.inertia(rows, as_weights(weights, rows.shape[0]))
        )

    def transform(self, X: MatrixLike) -> FloatArray:
        """The distance from each row to each centre.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_clusters)
            Euclidean distances, or 1 − cos for "cosine".
        """
        return self._on_rows(X, FittedCentres.distances)

    def fit_transform(
        self, X: MatrixLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> FloatArray:
        """Find the clusters, and return the distance from each row to each centre.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
        y : ignored
        sample_weight : array of shape (n_samples,), optional
            How many times each row counts.

        Returns
        -------
        ndarray of shape (n_samples, n_clusters)
        """
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def fit_predict(
        self, X: MatrixLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> IntArray:
        """Find the clusters, and return ``labels_``.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
        y : ignored
        sample_weight : array of shape (n_samples,), optional
            How many times each row counts.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self.fit(X, sample_weight=sample_weight).labels_

    def summary(self) -> str:
        """The size and inertia of each cluster, as a table. ``print(model)`` shows the same.

        Returns
        -------
        str
        """
        self._require_fitted()
        table = {
            "cluster": [str(number) for number in range(self.n_clusters_)],
            "size": [f"{size:,.10g}" for size in self.cluster_sizes_],
            "inertia": [f"{inertia:.6g}" for inertia in self.cluster_inertias_],
        }
        heading = f"{self!r} on {self.n_features_in_:,} columns: inertia {self.inertia_:.6g}"
        choice = [] if self.choice_ is None else [str(self.choice_)]
        return "\n".join([heading, format_table(table), *choice])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]  # ClusterMixin clears it.
        return tags

    def _check_parameters(self, shape: tuple[int, int]) -> None:
        check_choice("metric", self.metric, ("euclidean", "cosine"))
        check_choice("algorithm", self.algorithm, ("lloyd", "elkan"))
        check_count("max_iter", self.max_iter)
        check_number("tol", self.tol)
        if self.n_init != "auto":
            check_count("n_init", self.n_init)
        if isinstance(self.init, str):
            check_choice("init", self.init, ("k-means++", "random"))
        asked = Parameter("n_clusters", self.n_clusters)
        if isinstance(self.n_clusters, str):
            if self.n_clusters != "auto":
                raise refusal("n_clusters", "a whole number or 'auto'", self.n_clusters)
            if not (isinstance(self.init, str) or callable(self.init)):
                raise ValueError('With centres as init, n_clusters must be their number, and not "auto".')
            return
        if check_count("n_clusters", self.n_clusters) > shape[0]:
            raise ValueError(
                Message(f"n_samples={shape[0]} should be >= $asked. Ask for fewer clusters.", asked=asked)
            )
        job = f"Finding {self.n_clusters:,} centres of {shape[1]:,} columns"
        require_memory(_CENTRE_BYTES * self.n_clusters * shape[1], job, "Reduce the columns first.")

    def _on_rows(self, X: MatrixLike, method: Callable[[FittedCentres, Matrix], T]) -> T:
        matrix = self._matching(X)
        centres = FittedCentres(self.cluster_centers_, self._space, column_labels(X))
        return apply_imputing(partial(method, centres), matrix, self.imputer_, self._mean)

    def _exported(self) -> dict[str, object]:
        """Initial centres are often training rows, so the file has the fitted ones in their place."""
        saved = copy.copy(self)
        if self.__sklearn_is_fitted__() and not (isinstance(self.init, str) or callable(self.init)):
            saved.init = self.cluster_centers_
        return super(KMeans, saved)._exported()

    def _after_load(self) -> None:
        if self._space.dtype not in (np.float32, np.float64):
            raise ValueError("its KMeans measures in a dtype that is not a float")

    def _training_data_kept(self) -> str | None:
        if self._n_revealing:
            return (
                f"{self._n_revealing:,} of the training rows, as the centres of clusters that have no other"
            )
        return None

    @property
    def _n_features_out(self) -> int:
        return self.n_clusters_


def _warn_of_shortfalls(found: Clustering) -> None:
    n_filled = np.count_nonzero(found.counts)
    if found.n_moving:
        message: str = Message(
            f"k-means stopped at $limit with {found.n_moving:,} rows still moving.",
            limit=Parameter("max_iter", found.n_iter),
        )
    elif n_filled < len(found.counts):
        message = (
            f"Number of distinct clusters ({n_filled}) found smaller than n_clusters ({len(found.counts)}): "
            "the data has no more distinct rows."
        )
    else:
        return
    warnings.warn(ConvergenceWarning(message), stacklevel=3)
