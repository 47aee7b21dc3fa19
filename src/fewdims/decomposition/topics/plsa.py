"""Probabilistic latent semantic analysis: Kullback-Leibler NMF, read as probabilities."""

from typing import Self

import numpy as np
from scipy.sparse import csr_array

from fewdims.base import as_seed, check_count, check_number
from fewdims.base.state import Floats
from fewdims.decomposition.nmf.factorize import KULLBACK_LEIBLER, Objective, factorize, solve_weights
from fewdims.decomposition.nmf.factors import FLOAT64
from fewdims.decomposition.nmf.validation import check_non_negative, reveals_rows
from fewdims.matrix import InMemory
from fewdims.typing import FloatArray, MatrixLike, RandomState

from .counts import document_lengths, normalised
from .mixtures import TopicModel

_LIKELIHOOD = Objective(KULLBACK_LEIBLER)


class PLSA(TopicModel):
    """Probabilistic latent semantic analysis: maximum-likelihood topics, by EM on a matrix of word counts.

    Parameters
    ----------
    n_components : int, default=10
        The number of topics.
    tol : float, default=1e-4
        Stop once an iteration lowers the divergence of the model from the counts by less than this share.
    max_iter : int, default=1000
        The most iterations. Reaching it warns.
    random_state : int, Generator or None, default=0
        Seeds the initial topics.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        P(word | topic). Each row sums to 1, and the largest topic comes first.
    topic_shares_ : ndarray of shape (n_components,)
        P(topic): each topic's share of the words.
    n_iter_ : int

    References
    ----------
    Hofmann (1999). Probabilistic latent semantic analysis. Uncertainty in Artificial Intelligence.

    Examples
    --------
    >>> import fewdims as fd
    >>> counts = [[4, 4, 0], [2, 2, 0], [0, 0, 4]]
    >>> fd.PLSA(2).fit(counts).components_.round(2)
    array([[0.5, 0.5, 0. ],
           [0. , 0. , 1. ]])
    """

    _state = TopicModel._state.plus(topic_shares_=Floats("k"))

    def __init__(
        self,
        n_components: int = 10,
        *,
        tol: float = 1e-4,
        max_iter: int = 1000,
        random_state: RandomState = 0,
    ) -> None:
        self.n_components = n_components
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Find the topics.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_documents, n_words)
            Word counts.
        y : ignored

        Returns
        -------
        self
        """
        self._fit(X)
        return self

    def fit_transform(self, X: MatrixLike, y: object = None) -> FloatArray:
        """Find the topics, and fold the same documents in.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_documents, n_words)
            Word counts.
        y : ignored

        Returns
        -------
        ndarray of shape (n_documents, n_components)
        """
        return self._mixtures(self._fit(X))

    def transform(self, X: MatrixLike) -> FloatArray:
        """Fold documents in, with the topics held fixed.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_documents, n_words)

        Returns
        -------
        ndarray of shape (n_documents, n_components)
            P(topic | document). One with no known word gets ``topic_shares_``, and is counted in a warning.
        """
        return self._mixtures(self._new_counts(X))

    def _fit(self, X: MatrixLike) -> csr_array:
        k, max_iter = check_count("n_components", self.n_components), check_count("max_iter", self.max_iter)
        tol, seed = check_number("tol", self.tol), as_seed(self.random_state)
        counts = self._training_counts(X)
        data = check_non_negative(InMemory(counts), "PLSA")
        found = factorize(data, k, _LIKELIHOOD, "counts", seed=seed, tol=tol, max_iter=max_iter)
        topics = normalised(found.components)
        weights = found.weights[:, :k]
        sizes = found.components.sum(axis=1) * weights.sum(axis=0, dtype=np.float64)
        order = np.argsort(-sizes, kind="stable")
        self.components_ = np.ascontiguousarray(topics[order], counts.dtype)
        self.topic_shares_ = (sizes[order] / sizes.sum()).astype(counts.dtype)
        self.n_iter_, self._known_words = found.n_iter, topics.sum(axis=0) > 0
        self._reveals_rows = reveals_rows(InMemory(weights), beta=1)
        self._learn_columns(X)
        return counts

    def _fold_in(self, counts: csr_array) -> np.ndarray:
        data = check_non_negative(InMemory(counts), "PLSA")
        weights = solve_weights(data, self.components_, _LIKELIHOOD, FLOAT64)[0]
        weights[document_lengths(counts) == 0] = self.topic_shares_
        return weights
