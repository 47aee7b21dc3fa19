"""Uniform manifold approximation and projection."""

from collections.abc import Mapping
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from fewdims.base import check_count, check_number
from fewdims.messages import Message, Parameter
from fewdims.neighbors import Metric, MetricName, Neighbors
from fewdims.typing import FloatArray, MatrixLike, RandomState

from .layout.affinities import fuzzy_union
from .layout.optimizers import UmapSettings, optimize_umap
from .neighbor_embedding import Init, NeighborEmbedding

_SMALL_MAP, _SMALL_EPOCHS, _LARGE_EPOCHS = 10_000, 500, 200


class UMAP(NeighborEmbedding):
    """Uniform manifold approximation and projection: a map that keeps neighbours together.

    The same data and seed give the same map, on any number of threads and in any order of the rows.

    Parameters
    ----------
    n_neighbors : int, default=15
        The size of a neighbourhood, with the row itself. More keep more of the overall shape. Copies of a row
        count once.
    n_components : int, default=2
        The dimensions of the embedding.
    metric : str or callable, default="euclidean"
        Any of scikit-learn's. Only "euclidean" and "cosine" can be approximate. With "precomputed", X is a
        square matrix of distances, or a sparse graph of them such as `kneighbors_graph` gives.
    metric_kwds : dict, optional
        Parameters of the metric.
    n_epochs : int, optional
        By default 500 for up to 10,000 rows, and 200 for more.
    learning_rate : float, default=1.0
        The length of the first steps. It falls linearly to 0.
    init : {"spectral", "pca", "random"} or array of shape (n_samples, n_components), default="spectral"
        "spectral" is the Laplacian eigenmap of the graph. Islands are arranged as PCA shows them.
    min_dist : float, default=0.1
        How closely points may pack. It is at most ``spread``.
    spread : float, default=1.0
        The scale of the clusters on the map.
    set_op_mix_ratio : float, default=1.0
        1 joins the two directions of an edge by their fuzzy union, and 0 by their intersection.
    local_connectivity : float, default=1.0
        How many neighbours of each row get full weight.
    repulsion_strength : float, default=1.0
        The weight of the repelling points.
    negative_sample_rate : int, default=5
        Repelling points for each unit of edge weight.
    a, b : float, optional
        The similarity on the map is 1/(1 + a·d²ᵇ). By default they follow ``min_dist`` and ``spread``.
    random_state : int, generator or None, default=0
        Seeds the start, the repelling points, and an approximate neighbour search.
    verbose : bool, default=False
        Whether to write progress to standard error.
    low_memory, n_jobs : ignored
        Have no effect: threads follow ``threadpool_limits``.

    Attributes
    ----------
    embedding_ : float32 ndarray of shape (n_samples, n_components)
    recall_ : float
        The fraction of the true neighbours that the search found. It is 1 after an exact search.
    graph_ : csr_array of shape (n_samples, n_samples)
        The fuzzy graph, which scanpy calls the connectivities.
    distances_ : csr_array of shape (n_samples, n_samples)
        The distances to each row's neighbours.
    imputer_ : Imputer or None
        What filled the missing values, if the training rows had any.

    References
    ----------
    McInnes, Healy and Melville (2018). UMAP: Uniform manifold approximation and projection for dimension
    reduction. arXiv:1802.03426.

    Examples
    --------
    >>> import fewdims as fd
    >>> from sklearn.datasets import load_iris
    >>> X = load_iris().data
    >>> model = fd.UMAP().fit(X[::2])
    >>> model.embedding_.shape, model.transform(X[1::2]).shape
    ((75, 2), (75, 2))
    """

    _start_radius = 10.0

    def __init__(
        self,
        n_neighbors: int = 15,
        n_components: int = 2,
        *,
        metric: MetricName = "euclidean",
        metric_kwds: Mapping[str, object] | None = None,
        n_epochs: int | None = None,
        learning_rate: float = 1.0,
        init: Init = "spectral",
        min_dist: float = 0.1,
        spread: float = 1.0,
        set_op_mix_ratio: float = 1.0,
        local_connectivity: float = 1.0,
        repulsion_strength: float = 1.0,
        negative_sample_rate: int = 5,
        a: float | None = None,
        b: float | None = None,
        random_state: RandomState = 0,
        verbose: bool = False,
        low_memory: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.n_components = n_components
        self.metric = metric
        self.metric_kwds = metric_kwds
        self.n_epochs = n_epochs
        self.learning_rate = learning_rate
        self.init = init
        self.min_dist = min_dist
        self.spread = spread
        self.set_op_mix_ratio = set_op_mix_ratio
        self.local_connectivity = local_connectivity
        self.repulsion_strength = repulsion_strength
        self.negative_sample_rate = negative_sample_rate
        self.a = a
        self.b = b
        self.random_state = random_state
        self.verbose = verbose
        self.low_memory = low_memory
        self.n_jobs = n_jobs

    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Lay out the map of the rows of X.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
        y : ignored
            The map is never supervised.

        Returns
        -------
        self
        """
        self._check_parameters()
        n_others = check_count("n_neighbors", self.n_neighbors, least=2) - 1
        metric = Metric(self.metric, self.metric_kwds)
        self._fit_map(X, metric, n_others, check_count("n_components", self.n_components))
        return self

    def _check_parameters(self) -> None:
        for name in ("learning_rate", "spread"):
            check_number(name, getattr(self, name), positive=True)
        for name in ("local_connectivity", "repulsion_strength"):
            check_number(name, getattr(self, name))
        check_number("min_dist", self.min_dist, most=self.spread)
        check_number("set_op_mix_ratio", self.set_op_mix_ratio, most=1)
        check_count("negative_sample_rate", self.negative_sample_rate, least=0)
        if self.n_epochs is not None:
            check_count("n_epochs", self.n_epochs, least=0)
        if (self.a is None) != (self.b is None):
            raise ValueError(Message("Give both $a and $b, or neither.", a=Parameter("a"), b=Parameter("b")))
        if self.a is not None:
            check_number("a", self.a, positive=True)
            check_number("b", self.b, positive=True)

    def _edge_weights(self, neighbors: Neighbors) -> csr_array:
        return fuzzy_union(neighbors, float(self.local_connectivity), float(self.set_op_mix_ratio))

    def _optimize(self, neighbors: Neighbors, weights: csr_array, start: FloatArray, seed: int) -> FloatArray:
        if self.a is None or self.b is None:
            a, b = similarity_curve(self.min_dist, self.spread)
        else:
            a, b = float(self.a), float(self.b)
        usual_epochs = _SMALL_EPOCHS if len(start) <= _SMALL_MAP else _LARGE_EPOCHS
        n_epochs = usual_epochs if self.n_epochs is None else int(self.n_epochs)
        rates = float(self.learning_rate), float(self.repulsion_strength), int(self.negative_sample_rate)
        return optimize_umap(weights, start, UmapSettings(a, b, n_epochs, *rates, seed))


def similarity_curve(min_dist: float, spread: float) -> tuple[float, float]:
    """The a and b for which 1/(1 + a·d²ᵇ) best fits 1 up to ``min_dist``, and an exponential beyond."""
    from scipy.optimize import least_squares

    # In units of the spread, one start suits every curve.
    distances = np.linspace(0, 3, 300)[1:]
    wanted = np.minimum(np.exp(min_dist / spread - distances), 1)
    a, b = least_squares(
        lambda ab: 1 / (1 + ab[0] * distances ** (2 * ab[1])) - wanted, [1, 1], bounds=(0, 9)
    ).x
    return float(a / spread ** (2 * b)), float(b)
