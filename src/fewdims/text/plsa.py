"""Probabilistic latent semantic analysis (Hofmann, 1999): Kullback-Leibler NMF, read as probabilities."""

from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from fewdims.base import as_seed, check_count
from fewdims.decomposition.nmf import Objective, factorize, solve_weights, survey
from fewdims.decomposition.nmf.estimator import check_number
from fewdims.matrix import InMemory

from .mixtures import TopicMixture, count_matrix, lengths, normalised, require_words

_LIKELIHOOD = Objective("kullback-leibler")


class PLSA(TopicMixture):
    """Topics of greatest likelihood, by EM on a matrix of word counts.

    Parameters
    ----------
    n_components : int, default=10
        How many topics.
    tol : float, default=1e-4
        Stop once a round lowers the divergence of the model from the counts by less than this share.
    max_iter : int, default=1000
        The most rounds. Reaching it warns.
    random_state : int, default=0

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        P(word | topic). Each row sums to 1, and the largest topic comes first.
    topic_shares_ : ndarray of shape (n_components,)
        P(topic): each topic's share of the words.
    n_iter_ : int
    """

    def __init__(
        self, n_components: int = 10, *, tol: float = 1e-4, max_iter: int = 1000, random_state: Any = 0
    ) -> None:
        self.n_components = n_components
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the topics of X, which has a row of word counts for each document."""
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """``fit(X).transform(X)``."""
        return self._mixtures(self._fit(X))

    def transform(self, X: Any) -> np.ndarray:
        """P(topic | document), with the topics held fixed.

        A document with no known word gets ``topic_shares_``, and is counted in a warning.
        """
        return self._mixtures(self._counts(self._matching(X), X))

    def _fit(self, X: Any) -> csr_array:
        k, max_rounds = check_count("n_components", self.n_components), check_count("max_iter", self.max_iter)
        tol, seed = check_number("tol", self.tol), as_seed(self.random_state)
        counts = self._counts(count_matrix(X), X)
        require_words(counts)
        data = survey(InMemory(counts), "PLSA")
        found = factorize(data, k, _LIKELIHOOD, "counts", seed=seed, tol=tol, max_rounds=max_rounds)
        topics = normalised(found.parts)
        sizes = found.parts.sum(axis=1) * found.weight_sums
        order = np.argsort(-sizes, kind="stable")
        self.components_ = np.ascontiguousarray(topics[order], counts.dtype)
        self.topic_shares_, self.n_iter_ = (sizes[order] / sizes.sum()).astype(counts.dtype), found.n_rounds
        self._known_words = topics.any(axis=0)
        self._learn_columns(X)
        return counts

    def _fold_in(self, counts: csr_array) -> np.ndarray:
        data = survey(InMemory(counts), "PLSA")
        weights = solve_weights(data, self.components_, _LIKELIHOOD, np.dtype(np.float64))[0]
        weights[lengths(counts) == 0] = self.topic_shares_
        return weights
