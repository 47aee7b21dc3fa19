"""Latent Dirichlet allocation, as an estimator."""

from typing import Any, Self

import numpy as np
from scipy import special
from scipy.sparse import csr_array

from fewdims.base import as_seed, check_choice, check_count
from fewdims.decomposition.nmf import column_sums
from fewdims.decomposition.nmf.estimator import check_number
from fewdims.matrix import InMemory, pool, require_memory

from .dirichlet import Priors, Schedule, Topics, fit_topics, fold_in
from .mixtures import TopicMixture, count_matrix, require_words

# Smaller priors would underflow in float32, and act the same.
_SMALLEST_PRIOR = 1e-8


class LatentDirichletAllocation(TopicMixture):
    """Topics with Dirichlet priors, by collapsed variational inference on a matrix of word counts.

    Parameters
    ----------
    n_components : int, default=10
        How many topics.
    doc_topic_prior, topic_word_prior : float, optional
        α and β: the pseudo-counts of each topic in a document, and of each word in a topic. Both default
        to ``1 / n_components``.
    learning_method : {"batch", "online"}, default="batch"
        Whether ``fit`` updates the topics after all the documents, or after every ``batch_size``. "batch"
        turns to large minibatches past 16 million non-zeros, or 512 MB of documents' own counts.
    learning_decay, learning_offset : float, default=0.7 and 10
        Minibatch t has the rate ``(learning_offset + t) ** -learning_decay``.
    max_iter : int, default=500
        The most passes over the documents. Reaching it warns.
    batch_size : int, default=128
        Documents in a minibatch.
    evaluate_every : int, default=-1
        Accepted for scikit-learn's sake. Every pass gives the perplexity.
    total_samples : float, default=1e6
        In ``partial_fit``, the counts stand for the documents seen so far, up to this many.
    perp_tol : float, optional
        Stop once a pass lowers the perplexity by less than this. By default, a small share of it.
    mean_change_tol : float, default=1e-3
        ``transform`` is done with a document once its topic counts move by less than this, on average.
    max_doc_update_iter : int, default=100
        The most steps that ``transform`` spends on a document.
    n_jobs : int, optional
        Accepted for scikit-learn's sake. Limit the threads with ``threadpoolctl``.
    verbose : int, default=0
        Print the passes and the perplexity at the end.
    random_state : int, default=0

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The expected count of each word in each topic, plus β. Divide a row by its sum for P(word | topic).
        After ``fit``, the largest topic comes first.
    bound_ : float
        The perplexity of the training words in the last pass, each predicted from the others.
    doc_topic_prior_, topic_word_prior_ : float
    n_iter_, n_batch_iter_ : int
        Passes of ``fit``, and updates of the topics.
    """

    def __init__(
        self,
        n_components: int = 10,
        *,
        doc_topic_prior: float | None = None,
        topic_word_prior: float | None = None,
        learning_method: str = "batch",
        learning_decay: float = 0.7,
        learning_offset: float = 10.0,
        max_iter: int = 500,
        batch_size: int = 128,
        evaluate_every: int = -1,
        total_samples: float = 1e6,
        perp_tol: float | None = None,
        mean_change_tol: float = 1e-3,
        max_doc_update_iter: int = 100,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.doc_topic_prior = doc_topic_prior
        self.topic_word_prior = topic_word_prior
        self.learning_method = learning_method
        self.learning_decay = learning_decay
        self.learning_offset = learning_offset
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.evaluate_every = evaluate_every
        self.total_samples = total_samples
        self.perp_tol = perp_tol
        self.mean_change_tol = mean_change_tol
        self.max_doc_update_iter = max_doc_update_iter
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the topics of X, which has a row of word counts for each document."""
        check_choice("learning_method", self.learning_method, ("batch", "online"))
        k, max_passes = check_count("n_components", self.n_components), check_count("max_iter", self.max_iter)
        tol = None if self.perp_tol is None else check_number("perp_tol", self.perp_tol)
        schedule = self._schedule() if self.learning_method == "online" else None
        priors, seed = self._priors(k), as_seed(self.random_state)
        counts = self._counts(count_matrix(X), X)
        require_words(counts)
        topics, history = fit_topics(counts, k, priors, schedule, seed=seed, tol=tol, max_passes=max_passes)
        self._keep(topics, np.argsort(-topics.counts.sum(axis=0), kind="stable"), counts.dtype)
        self._known_words = column_sums(InMemory(counts)) > 0
        self.n_iter_, self.bound_ = len(history), history[-1]
        self._learn_columns(X)
        if self.verbose:
            print(f"LatentDirichletAllocation: {self.n_iter_} passes, perplexity {self.bound_:.6g}")
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Learn from more documents, in minibatches. The topics keep their numbers."""
        fitted, schedule, seed = self.__sklearn_is_fitted__(), self._schedule(), as_seed(self.random_state)
        n_most = max(check_number("total_samples", self.total_samples), 1)
        counts = self._counts(self._matching(X) if fitted else count_matrix(X), X)
        if fitted:
            topics, known, dtype = self._topics(), self._known_words, self.components_.dtype
        else:
            k, known, dtype = check_count("n_components", self.n_components), False, counts.dtype
            require_words(counts)
            topics = Topics.from_sample(counts, k, self._priors(k), seed)
        with pool.serial_blas():
            topics.learn_in_minibatches(
                counts, schedule, min(n_most, fitted * topics.n_seen + counts.shape[0]), seed
            )
        self._keep(topics, np.arange(topics.layout.k), dtype)
        self._known_words = known | (column_sums(InMemory(counts)) > 0)
        if not fitted:
            self.n_iter_ = 0
            self._learn_columns(X)
        return self

    def transform(self, X: Any, *, normalize: bool = True) -> np.ndarray:
        """P(topic | document), or without ``normalize``, each topic's expected count plus α.

        A document with no known word gets even shares, and is counted in a warning.
        """
        return self._mixtures(self._counts(self._matching(X), X), normalize)

    def fit_transform(self, X: Any, y: Any = None, *, normalize: bool = True) -> np.ndarray:
        """``fit(X).transform(X)``."""
        return self.fit(X).transform(X, normalize=normalize)

    @property
    def exp_dirichlet_component_(self) -> np.ndarray:
        """exp E[log P(word | topic)]."""
        totals = self.components_.sum(axis=1, keepdims=True)
        return np.exp(special.digamma(self.components_) - special.digamma(totals))

    def _fold_in(self, counts: csr_array) -> np.ndarray:
        steps = check_count("max_doc_update_iter", self.max_doc_update_iter)
        n_rows, k = counts.shape[0], len(self.components_)
        require_memory(20 * n_rows * k, f"A result of {n_rows:,} × {k:,}", "Pass fewer rows at a time.")
        tol = check_number("mean_change_tol", self.mean_change_tol)
        priors = Priors(self.doc_topic_prior_, self.topic_word_prior_)
        return fold_in(counts, self.components_, priors, steps, tol) + priors.alpha

    def _topics(self) -> Topics:
        priors = Priors(self.doc_topic_prior_, self.topic_word_prior_)
        counts = np.maximum(self.components_ - self.components_.dtype.type(priors.beta), 0)
        return Topics(counts.T, priors, self.n_batch_iter_, self._n_seen)

    def _keep(self, topics: Topics, order: np.ndarray, dtype: np.dtype) -> None:
        self.doc_topic_prior_, self.topic_word_prior_ = topics.priors.alpha, topics.priors.beta
        self.components_ = np.ascontiguousarray(topics.counts.T[order], dtype)
        self.components_ += self.topic_word_prior_
        self.n_batch_iter_, self._n_seen = topics.n_batches, topics.n_seen

    def _priors(self, k: int) -> Priors:
        given = {"doc_topic_prior": self.doc_topic_prior, "topic_word_prior": self.topic_word_prior}
        values = (1 / k if value is None else check_number(name, value, 1e6) for name, value in given.items())
        return Priors(*(max(value, _SMALLEST_PRIOR) for value in values))

    def _schedule(self) -> Schedule:
        offset, decay = check_number("learning_offset", self.learning_offset), self.learning_decay
        return Schedule(
            check_count("batch_size", self.batch_size), offset, check_number("learning_decay", decay, 1)
        )
