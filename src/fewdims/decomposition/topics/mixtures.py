"""What PLSA and latent Dirichlet allocation share: each document's words come from a mixture of topics."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable

import numpy as np
from scipy.sparse import csr_array

from fewdims.base import column_labels
from fewdims.base.state import Booleans
from fewdims.decomposition.nmf.estimator import NonNegativeTransformer
from fewdims.decomposition.nmf.multiplicative import fitted_values, log_likelihood
from fewdims.decomposition.nmf.validation import check_non_negative
from fewdims.matrix import Matrix, as_matrix, blocks, require_in_memory
from fewdims.typing import BoolArray, FloatArray, MatrixLike

from .counts import document_lengths, normalised, random_halves

_LARGEST_COUNT = 1e12


class TopicModel(NonNegativeTransformer, ABC):
    """A model whose subclasses say which words they know, and fold documents in."""

    _known_words: BoolArray

    _state = NonNegativeTransformer._state.plus(known_words=Booleans("d"))

    def perplexity(self, X: MatrixLike, sub_sampling: bool = False) -> float:
        """Held-out perplexity per word, by document completion. Lower is better.

        A random half of each document gives its mixture, which then predicts the other half. Words that
        ``fit`` never saw are left out.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_documents, n_words)
        sub_sampling : bool, default=False
            Has no effect: this rate does not depend on how much of the corpus X is.

        Returns
        -------
        float
        """
        return float(np.exp(-self._document_completion(X)[0]))

    def score(self, X: MatrixLike, y: object = None) -> float:
        """The log-likelihood of X's known words, at the rate that `perplexity` finds. Higher is better.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_documents, n_words)
        y : ignored

        Returns
        -------
        float
        """
        rate, n_words = self._document_completion(X)
        return rate * n_words

    @abstractmethod
    def _fold_in(self, counts: csr_array) -> np.ndarray:
        """The unnormalised weight of each topic in each document."""

    def _document_completion(self, X: MatrixLike) -> tuple[float, float]:
        """The mean log-likelihood of a hidden word, and the count of all the known words."""
        counts = self._only_known(self._new_counts(X))
        seen, hidden = random_halves(counts)
        if not hidden.data.any():
            raise ValueError("The documents have too few known words to hold any out.")
        mixtures, topics = normalised(self._fold_in(seen)), normalised(self.components_.astype(np.float64))
        probabilities, is_hidden = fitted_values(hidden, mixtures, topics.T.copy()), hidden.data > 0
        likelihood = log_likelihood(hidden.data[is_hidden], probabilities[is_hidden])
        return likelihood / hidden.data.sum(dtype=np.float64), float(counts.data.sum(dtype=np.float64))

    def _mixtures(self, counts: csr_array, normalize: bool = True) -> FloatArray:
        """The weight of each topic in each document, with a warning for those that have no known word."""
        counts = self._only_known(counts)
        if n_empty := int(np.count_nonzero(document_lengths(counts) == 0)):
            warnings.warn(
                f"{n_empty:,} of {counts.shape[0]:,} documents have no known word. Each gets the "
                "model's prior mixture of topics, which says nothing about it.",
                stacklevel=4,
            )
        weights = self._fold_in(counts)
        return (normalised(weights) if normalize else weights).astype(counts.dtype, copy=False)

    def _training_counts(self, X: MatrixLike) -> csr_array:
        is_flat = isinstance(X, list | tuple) or getattr(X, "ndim", None) == 1
        if is_flat and isinstance(X, Iterable) and isinstance(next(iter(X), None), str):
            raise TypeError(
                "Expected word counts, but got texts. Count their words with fd.TextVectorizer first."
            )
        counts = self._checked_counts(as_matrix(X), X)
        if not counts.data.any():
            raise ValueError("Every document is empty, so there are no topics to find. Check the vocabulary.")
        return counts

    def _new_counts(self, X: MatrixLike) -> csr_array:
        return self._checked_counts(self._matching(X), X)

    def _checked_counts(self, matrix: Matrix, X: MatrixLike) -> csr_array:
        """Float CSR, which may share its arrays with X, and so must not be written to."""
        name = type(self).__name__
        rows = require_in_memory(matrix, name)
        data = check_non_negative(matrix, name, column_labels(X))
        if (largest := data.peak * data.unit) > _LARGEST_COUNT:
            raise ValueError(f"{name} takes word counts, and {largest:g} is too large to be one.")
        return blocks.to_csr(rows, blocks.float_dtype(rows.dtype))

    def _only_known(self, counts: csr_array) -> csr_array:
        is_known = self._known_words[counts.indices]
        return counts if is_known.all() else blocks.with_values(counts, counts.data * is_known)
