"""A fitted topic model in a reader's terms: each topic's size, words, coherence and typical documents.

It serves any estimator whose ``components_`` hold a row of non-negative word weights for each topic.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fewdims.decomposition.topics.counts import normalised

from .vectorizer import warn_of_empty

N_WORDS = 10


@dataclass(frozen=True)
class TopicSummary:
    """Topics, and the documents that they were measured on."""

    words: np.ndarray  # topics × terms: P(word | topic)
    mixtures: np.ndarray  # documents × topics: each row sums to 1, or to 0 for a document with no known word
    counts: Any  # documents × terms

    @property
    def lengths(self) -> np.ndarray:
        return np.asarray(self.counts.sum(axis=1)).ravel()

    @property
    def shares(self) -> np.ndarray:
        """The share of all the words that each topic accounts for."""
        sizes = self.lengths @ self.mixtures
        return sizes / (sizes.sum() or 1)

    def top_words(self, count: int = N_WORDS) -> list[np.ndarray]:
        """The columns of each topic's likeliest words, less any that it never uses."""
        return [largest(row, count) for row in self.words]

    def typical_documents(self, count: int = 3) -> list[np.ndarray]:
        """Those most given to each topic. Short ones count for less, since one word makes them pure."""
        lengths = self.lengths
        trust = lengths / (lengths + max(np.median(lengths), 1))
        return [largest(column * trust, count) for column in self.mixtures.T]

    def coherence(self) -> np.ndarray:
        """The mean NPMI of the pairs of each topic's top words, by the documents that hold them."""
        present = (self.counts > 0).astype(np.float64).tocsc()
        n_documents = int(np.count_nonzero(self.lengths))
        return np.array([npmi(present[:, top], n_documents) for top in self.top_words()])


def npmi(present: Any, n_documents: int) -> float:
    """From −1, for words that never meet, through 0 for chance, to 1 for words that are never apart."""
    together = (present.T @ present).toarray() / n_documents
    first, second = np.triu_indices(len(together), 1)
    both, chance = together[first, second], together[first, first] * together[second, second]
    with np.errstate(divide="ignore", invalid="ignore"):
        pairs = np.select([both == 0, both == 1], [-1, 1], np.log(both / chance) / -np.log(both))
    return float(pairs.mean()) if len(pairs) else np.nan


def fit_to_texts(model: Any, vectorizer: Any, texts: list[str]) -> TopicSummary:
    """Fit both, put the model's largest topic first, and leave the vectorizer in it as ``vectorizer_``."""
    counts = vectorizer.fit_counts(texts)
    filled = np.diff(counts.indptr) > 0
    if model.n_components > (most := min(np.count_nonzero(filled), counts.shape[1])):
        raise ValueError(
            f"{np.count_nonzero(filled):,} documents with {counts.shape[1]:,} distinct words "
            f"cannot give {model.n_components:,} topics. Ask for at most {most:,}."
        )
    found = _topics(model, model.fit_transform(vectorizer.weigh(counts[filled])), counts)
    order = np.argsort(-found.shares, kind="stable")
    model.components_, model.vectorizer_ = model.components_[order], vectorizer
    if hasattr(model, "topic_shares_"):
        model.topic_shares_ = model.topic_shares_[order]
    return TopicSummary(found.words[order], found.mixtures[:, order], counts)


def apply_to_texts(model: Any, texts: list[str]) -> TopicSummary:
    """The topics of a model from `fit_to_texts`, in new texts."""
    counts = model.vectorizer_.counts(texts)
    rows = model.vectorizer_.weigh(counts[np.diff(counts.indptr) > 0])
    return _topics(
        model, model.transform(rows) if rows.nnz else np.empty((0, len(model.components_))), counts
    )


def _topics(model: Any, weights: np.ndarray, counts: Any) -> TopicSummary:
    """``weights`` has a row for each document with a known word."""
    is_factorisation = hasattr(model, "reconstruction_err_")  # Its weights count in units of its parts.
    mixtures = np.zeros((counts.shape[0], weights.shape[1]))
    masses = model.components_.sum(axis=1) if is_factorisation else 1
    mixtures[np.diff(counts.indptr) > 0] = normalised(weights * masses)
    warn_of_empty(mixtures)
    return TopicSummary(normalised(model.components_), mixtures, counts)


def largest(values: np.ndarray, count: int) -> np.ndarray:
    """The positions of the largest values, in order, as far as they are positive."""
    level = np.partition(values, -count)[-count] if count < len(values) else 0
    high = np.flatnonzero((values >= level) & (values > 0))
    return high[np.argsort(-values[high], kind="stable")[:count]]
