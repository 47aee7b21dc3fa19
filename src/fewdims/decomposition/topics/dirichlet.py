"""Latent Dirichlet allocation, as an estimator."""

from copy import deepcopy
from typing import Literal, Self

import numpy as np
from scipy import special
from scipy.sparse import csr_array

from fewdims.base import as_seed, check_choice, check_count, check_number
from fewdims.base.state import IfSet
from fewdims.decomposition.nmf.validation import reveals_rows
from fewdims.matrix import InMemory, pool, require_memory
from fewdims.typing import FloatArray, MatrixLike, RandomState

from .counts import word_totals
from .inference import fit_topics, topics_of_sample, warn_if_unconverged
from .mixtures import TopicModel
from .steps import MINIBATCH_STEPS, Priors, Schedule, Topics, choose_backend, fold_in

# Smaller priors would underflow in float32, and act the same.
_SMALLEST_PRIOR, _LARGEST_PRIOR = 1e-8, 1e6


class LatentDirichletAllocation(TopicModel):
    """Latent Dirichlet allocation, by collapsed variational inference on a matrix of word counts.

    Parameters
    ----------
    n_components : int, default=10
        The number of topics.
    doc_topic_prior, topic_word_prior : float, optional
        α and β: the pseudo-counts of each topic in a document, and of each word in a topic. Both default
        to ``1 / n_components``. Smaller means fewer topics in a document, or fewer words in a topic.
    learning_method : {"batch", "online"}, default="batch"
        Whether ``fit`` updates the topics after all the documents, or after every ``batch_size``. "batch"
        turns to large minibatches past 16 million non-zeros, or 512 MB of documents' own counts.
    learning_decay, learning_offset : float, default=0.7 and 10
        Minibatch t has the learning rate ``(learning_offset + t) ** -learning_decay``.
    max_iter : int, default=500
        The most passes over the documents. Reaching it warns.
    batch_size : int, default=128
        Documents in a minibatch.
    evaluate_every : int, default=-1
        Has no effect: every pass gives the perplexity.
    total_samples : float, default=1e6
        In ``partial_fit``, the counts stand for the documents seen so far, up to this many.
    perp_tol : float, optional
        Stop once a pass lowers the perplexity by less than this. By default, a small share of it.
    mean_change_tol : float, default=1e-3
        ``transform`` is done with a document once its topic counts move by less than this, on average.
    max_doc_update_iter : int, default=100
        The most steps that ``transform`` spends on a document.
    n_jobs : int, optional
        Has no effect. Limit the threads with ``threadpoolctl``.
    verbose : int, default=0
        Print the passes and the perplexity at the end.
    random_state : int, Generator or None, default=0
        Seeds the initial topics and the order of minibatches.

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
    exp_dirichlet_component_ : ndarray of shape (n_components, n_features)
        The exponential of E[log P(word | topic)].
    random_state_ : RandomState
        Seeded from ``random_state``. Drawing from it does not affect the model.

    References
    ----------
    Blei, Ng and Jordan (2003). Latent Dirichlet allocation. Journal of Machine Learning Research 3.

    Asuncion, Welling, Smyth and Teh (2009). On smoothing and inference for topic models. Uncertainty in
    Artificial Intelligence.

    Examples
    --------
    >>> import fewdims as fd
    >>> counts = [[9, 7, 0, 0], [8, 9, 0, 0], [0, 0, 4, 6], [0, 0, 5, 5]]
    >>> fd.LatentDirichletAllocation(2).fit_transform(counts).argmax(axis=1)
    array([0, 0, 1, 1])
    """

    _state = TopicModel._state.plus(
        doc_topic_prior_=float, topic_word_prior_=float, n_batch_iter_=int, bound_=IfSet(float), n_seen=float
    )

    def __init__(
        self,
        n_components: int = 10,
        *,
        doc_topic_prior: float | None = None,
        topic_word_prior: float | None = None,
        learning_method: Literal["batch", "online"] = "batch",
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
        random_state: RandomState = 0,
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
        check_choice("learning_method", self.learning_method, ("batch", "online"))
        k, max_iter = check_count("n_components", self.n_components), check_count("max_iter", self.max_iter)
        tol = None if self.perp_tol is None else check_number("perp_tol", self.perp_tol)
        schedule = self._schedule() if self.learning_method == "online" else None
        priors, seed = self._priors(k), as_seed(self.random_state)
        counts = self._training_counts(X)
        found = fit_topics(counts, k, priors, schedule, seed=seed, tol=tol, max_iter=max_iter)
        warn_if_unconverged(found)
        self._keep(found.topics, np.argsort(-found.topics.counts.sum(axis=0), kind="stable"), counts.dtype)
        self._known_words = word_totals(counts) > 0
        self.n_iter_, self.bound_ = len(found.perplexities), found.perplexities[-1]
        self._learn_columns(X)
        if self.verbose:
            print(f"LatentDirichletAllocation: {self.n_iter_} passes, perplexity {self.bound_:.6g}")
        return self

    def partial_fit(self, X: MatrixLike, y: object = None) -> Self:
        """Learn from more documents, in minibatches. The topics keep their numbers.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_documents, n_words)
        y : ignored

        Returns
        -------
        self
        """
        schedule, seed = self._schedule(), as_seed(self.random_state)
        max_seen = max(check_number("total_samples", self.total_samples), 1)
        if is_first := not self.__sklearn_is_fitted__():
            counts, k = self._training_counts(X), check_count("n_components", self.n_components)
            backend = choose_backend(counts, k, 2 * MINIBATCH_STEPS)
            topics = topics_of_sample(counts, k, self._priors(k), backend, seed)
            known, dtype, n_earlier = np.zeros(counts.shape[1], bool), counts.dtype, 0.0
        else:
            counts = self._new_counts(X)
            topics = self._resumed(counts)
            known, dtype, n_earlier = self._known_words, self.components_.dtype, topics.n_seen
        with pool.serial_blas():
            topics.learn_minibatches(counts, schedule, min(max_seen, n_earlier + counts.shape[0]), seed)
        self._keep(topics, np.arange(topics.k), dtype)
        self._known_words = known | (word_totals(counts) > 0)
        if is_first:
            self.n_iter_ = 0
            self._learn_columns(X)
        return self

    def transform(self, X: MatrixLike, *, normalize: bool = True) -> FloatArray:
        """Infer the topics of documents.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_documents, n_words)
        normalize : bool, default=True
            If False, give each topic's expected count plus α.

        Returns
        -------
        ndarray of shape (n_documents, n_components)
            P(topic | document). One with no known word gets even shares, and is counted in a warning.
        """
        return self._mixtures(self._new_counts(X), normalize)

    def fit_transform(self, X: MatrixLike, y: object = None, *, normalize: bool = True) -> FloatArray:
        """Find the topics, and infer those of the same documents.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_documents, n_words)
            Word counts.
        y : ignored
        normalize : bool, default=True
            If False, give each topic's expected count plus α.

        Returns
        -------
        ndarray of shape (n_documents, n_components)
        """
        return self.fit(X).transform(X, normalize=normalize)

    @property
    def exp_dirichlet_component_(self) -> FloatArray:
        """The exponential of E[log P(word | topic)]."""
        totals = self.components_.sum(axis=1, keepdims=True)
        return np.exp(special.digamma(self.components_) - special.digamma(totals))

    @property
    def random_state_(self) -> np.random.RandomState:
        """A generator seeded from ``random_state``. Drawing from it does not affect the model."""
        self._require_fitted()
        return np.random.RandomState(np.random.MT19937(as_seed(deepcopy(self.random_state))))

    def _fold_in(self, counts: csr_array) -> np.ndarray:
        max_steps = check_count("max_doc_update_iter", self.max_doc_update_iter)
        tol = check_number("mean_change_tol", self.mean_change_tol)
        n_rows, k = counts.shape[0], len(self.components_)
        require_memory(20 * n_rows * k, f"A result of {n_rows:,} × {k:,}", "Pass fewer rows at a time.")
        priors = Priors(self.doc_topic_prior_, self.topic_word_prior_)
        return fold_in(counts, self.components_, priors, max_steps, tol) + priors.alpha

    def _resumed(self, counts: csr_array) -> Topics:
        """The fitted topics, ready to learn from these documents."""
        priors = Priors(self.doc_topic_prior_, self.topic_word_prior_)
        word_counts = np.maximum(self.components_ - self.components_.dtype.type(priors.beta), 0).T
        backend = choose_backend(counts, len(self.components_), MINIBATCH_STEPS)
        return Topics(word_counts, priors, backend, self._n_seen, self.n_batch_iter_)

    def _keep(self, topics: Topics, order: np.ndarray, dtype: np.dtype) -> None:
        self.doc_topic_prior_: float = topics.priors.alpha
        self.topic_word_prior_: float = topics.priors.beta
        self.components_ = np.ascontiguousarray(topics.counts.T[order], dtype)
        self.components_ += self.topic_word_prior_
        self.n_batch_iter_: int = topics.n_batches
        self._n_seen: float = topics.n_seen
        if topics.documents:
            self._reveals_rows = reveals_rows(InMemory(topics.document_counts), beta=1)
        else:  # Minibatches keep no counts of their documents.
            self._reveals_rows = topics.n_seen <= topics.k

    def _priors(self, k: int) -> Priors:
        def checked(name: str, value: float | None) -> float:
            return max(1 / k if value is None else check_number(name, value, _LARGEST_PRIOR), _SMALLEST_PRIOR)

        return Priors(
            checked("doc_topic_prior", self.doc_topic_prior),
            checked("topic_word_prior", self.topic_word_prior),
        )

    def _schedule(self) -> Schedule:
        return Schedule(
            check_count("batch_size", self.batch_size),
            check_number("learning_offset", self.learning_offset),
            check_number("learning_decay", self.learning_decay, 1),
        )
