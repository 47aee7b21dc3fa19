"""t-distributed stochastic neighbour embedding."""

import math
import sys
import warnings
from collections.abc import Mapping
from typing import Literal, Self

from scipy.sparse import csr_array

from fewdims.base import check_choice, check_count, check_number
from fewdims.messages import Message, Parameter
from fewdims.neighbors import Metric, MetricName, Neighbors
from fewdims.typing import FloatArray, MatrixLike, RandomState

from .layout.affinities import joint_probabilities
from .layout.optimizers import TsneSettings, optimize_tsne
from .neighbor_embedding import Init, NeighborEmbedding

_NEIGHBORS_PER_PERPLEXITY = 3
_LEAST_PERPLEXITY, _USUAL_PERPLEXITY = 1.5, 30.0


class TSNE(NeighborEmbedding):
    """t-distributed stochastic neighbour embedding: a map that keeps neighbours together.

    The same data and seed give the same map, on any number of threads and in any order of the rows.

    Parameters
    ----------
    n_components : int, default=2
        In two dimensions the time is linear in the rows, and in any other number it is quadratic.
    perplexity : float or "auto", default="auto"
        The effective number of neighbours. "auto" is 30, or a third of the neighbours that there are if that
        is less. A number that there are too few for becomes that third too, with a warning.
    early_exaggeration : float, default=12.0
        Multiplies the attraction in the first 250 iterations.
    learning_rate : float or "auto", default="auto"
        "auto" is n_samples/(4 · exaggeration), so it rises when the exaggeration ends.
    max_iter : int, default=750
        The iterations, with the exaggerated ones.
    metric : str or callable, default="euclidean"
        Any of scikit-learn's. Only "euclidean" and "cosine" can be approximate. With "precomputed", X is a
        square matrix of distances, or a sparse graph of them such as `kneighbors_graph` gives.
    metric_params : dict, optional
        Keyword arguments of the metric.
    init : {"pca", "spectral", "random"} or array of shape (n_samples, n_components), default="pca"
        Precomputed distances take "spectral" in place of "pca".
    verbose : int, default=0
        Whether to write progress to standard error.
    random_state : int, generator or None, default=0
        Seeds the start, and an approximate neighbour search.
    method : {"barnes_hut", "fft", "exact"}, default="barnes_hut"
        The first two both mean attraction to the nearest neighbours and repulsion by FFT on a grid. "exact"
        takes all pairs for both.
    angle, n_iter_without_progress, min_grad_norm, n_jobs : ignored
        Have no effect: there is no tree, every iteration runs, and threads follow ``threadpool_limits``.

    Attributes
    ----------
    embedding_ : float32 ndarray of shape (n_samples, n_components)
    kl_divergence_ : float
        The Kullback-Leibler divergence of the finished map.
    learning_rate_ : float
        The learning rate after the exaggeration.
    n_iter_ : int
    perplexity_ : float
        The perplexity that was used.
    recall_ : float
        The fraction of the true neighbours that the search found. It is 1 after an exact search.
    graph_ : csr_array of shape (n_samples, n_samples)
        The joint probabilities.
    distances_ : csr_array of shape (n_samples, n_samples)
        The distances to each row's neighbours.
    imputer_ : Imputer or None
        What filled the missing values, if the training rows had any.

    References
    ----------
    van der Maaten and Hinton (2008). Visualizing data using t-SNE. Journal of Machine Learning Research 9.

    Examples
    --------
    >>> import fewdims as fd
    >>> from sklearn.datasets import load_iris
    >>> X = load_iris().data
    >>> model = fd.TSNE(perplexity=15).fit(X[::2])
    >>> model.embedding_.shape, model.transform(X[1::2]).shape
    ((75, 2), (75, 2))
    """

    _state = NeighborEmbedding._state.plus(
        kl_divergence_=float, learning_rate_=float, n_iter_=int, perplexity_=float
    )
    # The first axis then has a standard deviation of about 1e-4.
    _start_radius = 2.5e-4

    def __init__(
        self,
        n_components: int = 2,
        *,
        perplexity: float | Literal["auto"] = "auto",
        early_exaggeration: float = 12.0,
        learning_rate: float | Literal["auto"] = "auto",
        max_iter: int = 750,
        n_iter_without_progress: int = 300,
        min_grad_norm: float = 1e-7,
        metric: MetricName = "euclidean",
        metric_params: Mapping[str, object] | None = None,
        init: Init = "pca",
        verbose: int = 0,
        random_state: RandomState = 0,
        method: Literal["barnes_hut", "fft", "exact"] = "barnes_hut",
        angle: float = 0.5,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.perplexity = perplexity
        self.early_exaggeration = early_exaggeration
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.n_iter_without_progress = n_iter_without_progress
        self.min_grad_norm = min_grad_norm
        self.metric = metric
        self.metric_params = metric_params
        self.init = init
        self.verbose = verbose
        self.random_state = random_state
        self.method = method
        self.angle = angle
        self.n_jobs = n_jobs

    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Lay out the map of the rows of X.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        self
        """
        check_choice("method", self.method, ("barnes_hut", "fft", "exact"))
        check_number("early_exaggeration", self.early_exaggeration, positive=True)
        check_count("max_iter", self.max_iter)
        if self.learning_rate != "auto":
            check_number("learning_rate", self.learning_rate, positive=True)
        is_auto = self.perplexity == "auto"
        perplexity = (
            _USUAL_PERPLEXITY if is_auto else check_number("perplexity", self.perplexity, positive=True)
        )
        n_neighbors = math.ceil(_NEIGHBORS_PER_PERPLEXITY * perplexity)
        self._fit_map(
            X,
            Metric(self.metric, self.metric_params),
            sys.maxsize if self.method == "exact" else n_neighbors,
            check_count("n_components", self.n_components),
        )
        if not is_auto and self.perplexity_ < perplexity:
            text = (
                f"The rows have too few neighbours for $asked, so it was lowered to {self.perplexity_:.3g}."
            )
            warnings.warn(Message(text, asked=Parameter("perplexity", self.perplexity)), stacklevel=2)
        return self

    def _usable_perplexity(self, neighbors: Neighbors) -> float:
        """Near the count of neighbours they all get about the same weight, and none can lie above it."""
        count = neighbors.indices.shape[1]
        third = max(count / _NEIGHBORS_PER_PERPLEXITY, _LEAST_PERPLEXITY)
        if self.perplexity == "auto":
            return min(_USUAL_PERPLEXITY, third)
        return float(self.perplexity) if self.perplexity < count else min(float(self.perplexity), third)

    def _edge_weights(self, neighbors: Neighbors) -> csr_array:
        return joint_probabilities(neighbors, self._usable_perplexity(neighbors))

    def _optimize(self, neighbors: Neighbors, weights: csr_array, start: FloatArray, seed: int) -> FloatArray:
        rate = None if self.learning_rate == "auto" else float(self.learning_rate)
        settings = TsneSettings(
            float(self.early_exaggeration), rate, int(self.max_iter), self.method == "exact", seed
        )
        layout = optimize_tsne(weights, start, settings)
        self.kl_divergence_, self.learning_rate_ = layout.kl_divergence, layout.learning_rate
        self.n_iter_, self.perplexity_ = settings.n_iterations, self._usable_perplexity(neighbors)
        return layout.points
