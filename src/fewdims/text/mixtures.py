"""What PLSA and latent Dirichlet allocation share: each document's words come from a mixture of topics."""

import warnings
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from fewdims.base import column_labels
from fewdims.decomposition.nmf import survey
from fewdims.decomposition.nmf.estimator import NonNegative
from fewdims.decomposition.nmf.layout import as_csr, with_values
from fewdims.matrix import Matrix, as_matrix, blocks, require_in_memory

_LARGEST_COUNT = 1e12
_ENTRIES_AT_ONCE = 2**14


class TopicMixture(NonNegative):
    """Subclasses say which words they know, and fold documents in."""

    _known_words: Any  # a mask over the columns

    def perplexity(self, X: Any, sub_sampling: bool = False) -> float:
        """Held-out perplexity per word. Lower is better.

        A random half of each document gives its mixture, which then predicts the other half. Words that
        ``fit`` never saw are left out. ``sub_sampling`` has no effect: this rate does not depend on how much
        of the corpus X is.
        """
        return float(np.exp(-self._held_out(X)[0]))

    def score(self, X: Any, y: Any = None) -> float:
        """The log-likelihood of X's known words, at the rate that ``perplexity`` finds. Higher is better."""
        rate, n_words = self._held_out(X)
        return rate * n_words

    def _held_out(self, X: Any) -> tuple[float, float]:
        """The mean log-likelihood of a hidden word, and the count of all the known words."""
        counts = self._known(self._counts(self._matching(X), X))
        seen, hidden = halves(counts)
        if not hidden.data.any():
            raise ValueError("The documents have too few known words to hold any out.")
        mixtures, topics = normalised(self._fold_in(seen)), normalised(self.components_.astype(np.float64))
        n_hidden, n_words = (float(part.data.sum(dtype=np.float64)) for part in (hidden, counts))
        return log_likelihood(hidden, mixtures, topics) / n_hidden, n_words

    def _mixtures(self, counts: csr_array, normalize: bool = True) -> np.ndarray:
        """The weight of each topic in each document, with a warning for those that have no known word."""
        counts = self._known(counts)
        if n_empty := int(np.count_nonzero(lengths(counts) == 0)):
            warnings.warn(
                f"{n_empty:,} of {counts.shape[0]:,} documents have no known word. Each gets the "
                "model's prior mixture of topics, which says nothing about it.",
                stacklevel=4,
            )
        weights = self._fold_in(counts)
        return (normalised(weights) if normalize else weights).astype(counts.dtype, copy=False)

    def _counts(self, matrix: Matrix, X: Any) -> csr_array:
        """Checked counts as float CSR. They may be X itself, so they must not be written to."""
        name = type(self).__name__
        rows = require_in_memory(matrix, name)
        found = survey(matrix, name, column_labels(X))
        if found.peak * found.unit > _LARGEST_COUNT:
            raise ValueError(
                f"{name} takes word counts, and {found.peak * found.unit:g} is too large to be one."
            )
        return as_csr(rows, blocks.float_dtype(rows.dtype))

    def _known(self, counts: csr_array) -> csr_array:
        known = self._known_words
        if known.all() or (kept := known[counts.indices]).all():
            return counts
        return with_values(counts, counts.data * kept)

    def _fold_in(self, counts: csr_array) -> np.ndarray:
        raise NotImplementedError


def count_matrix(X: Any) -> Matrix:
    is_flat = isinstance(X, list | tuple) or getattr(X, "ndim", None) == 1
    if is_flat and isinstance(next(iter(X), None), str):
        raise TypeError(
            "Expected word counts, but got texts. Count their words with fd.TextVectorizer first."
        )
    return as_matrix(X)


def require_words(counts: csr_array) -> None:
    if not counts.data.any():
        raise ValueError("Every document is empty, so there are no topics to find. Check the vocabulary.")


def lengths(counts: csr_array) -> np.ndarray:
    return counts @ np.ones(counts.shape[1], counts.dtype)


def normalised(rows: np.ndarray) -> np.ndarray:
    """Rows that sum to 1. Zero rows stay zero."""
    totals = rows.sum(axis=1, keepdims=True)
    return rows / np.where(totals > 0, totals, 1)


def halves(counts: csr_array) -> tuple[csr_array, csr_array]:
    """Deal each word to one half or the other, by a seeded coin."""
    counts = counts.copy()
    counts.has_sorted_indices = False
    counts.sort_indices()
    random, (fraction, whole) = np.random.default_rng(0), np.modf(counts.data)
    first = random.binomial(whole.astype(np.int64), 0.5) + fraction * random.integers(2, size=len(whole))
    first = first.astype(counts.dtype)
    return with_values(counts, first), with_values(counts, counts.data - first)


def log_likelihood(counts: csr_array, mixtures: np.ndarray, topics: np.ndarray) -> float:
    entries, by_word, total = counts.tocoo(), np.ascontiguousarray(topics.T), 0.0
    used = np.flatnonzero(entries.data)
    for start in range(0, len(used), _ENTRIES_AT_ONCE):
        part = used[start : start + _ENTRIES_AT_ONCE]
        chances = np.einsum("ij,ij->i", mixtures[entries.row[part]], by_word[entries.col[part]])
        total += float(entries.data[part] @ np.log(chances))
    return total
