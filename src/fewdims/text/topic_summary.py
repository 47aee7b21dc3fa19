"""A fitted topic model in a reader's terms: each topic's size, words, coherence and typical documents."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from .ranking import largest

N_WORDS = 10
# The λ that Sievert and Shirley (2014) found best: 1 ranks words by probability, and 0 by lift.
_RELEVANCE_WEIGHT = 0.6
_LEAST_LIFT = 0.9
_CANDIDATE_DOCUMENTS = 50
# Documents whose words have a higher cosine than this are copies.
_COPY = 0.98


@dataclass(frozen=True)
class TopicSummary:
    """Topics, and the documents that they were measured on."""

    words: np.ndarray  # topics × terms: P(word | topic)
    mixtures: np.ndarray  # documents × topics: each row sums to 1, or to 0 for a document with no known word
    counts: csr_array  # documents × terms

    @cached_property
    def lengths(self) -> np.ndarray:
        return self.counts.sum(axis=1)

    @property
    def shares(self) -> np.ndarray:
        """The share of all the words that each topic accounts for."""
        sizes = self.lengths @ self.mixtures
        return sizes / (sizes.sum() or 1)

    @cached_property
    def relevance(self) -> np.ndarray:
        """probability^λ · lift^(1 − λ), or 0 for a word that the topic uses less than the others do.

        Lift is beside the mean topic, so that it depends only on the model.
        """
        overall = self.words.mean(axis=0, dtype=np.float64)
        lift = self.words / np.where(overall > 0, overall, 1)
        return self.words**_RELEVANCE_WEIGHT * lift ** (1 - _RELEVANCE_WEIGHT) * (lift > _LEAST_LIFT)

    def top_words(self, count: int = N_WORDS) -> list[np.ndarray]:
        """The columns of each topic's most relevant words."""
        return [largest(row, count) for row in self.relevance]

    def typical_documents(self, count: int = 3) -> list[np.ndarray]:
        """For each topic, documents that are mostly about it, and that differ from each other.

        Short ones count for less, since one word makes them pure.
        """
        trust = self.lengths / (self.lengths + max(np.median(self.lengths), 1))
        return [self._diverse(column * trust, count) for column in self.mixtures.T]

    def coherence(self) -> np.ndarray:
        """The mean NPMI of the pairs of each topic's top words, by the documents that hold them."""
        present = (self.counts > 0).astype(np.float64).tocsc()
        n_documents = int(np.count_nonzero(self.lengths))
        return np.array([_npmi(present[:, top], n_documents) for top in self.top_words()])

    def _diverse(self, scores: np.ndarray, count: int) -> np.ndarray:
        """Take the best document, discount each of the rest by its likeness to those taken, and repeat."""
        candidates = largest(scores, _CANDIDATE_DOCUMENTS)
        rows = self.counts[candidates].astype(np.float64).sqrt()
        products = (rows @ rows.T).toarray()
        cosines = products / np.sqrt(np.outer(products.diagonal(), products.diagonal()))
        likeness, chosen = np.zeros(len(candidates)), list[int]()
        while len(chosen) < count and (likeness < _COPY).any():
            chosen.append(int(np.argmax(scores[candidates] * (1 - likeness) * (likeness < _COPY))))
            likeness = np.maximum(likeness, cosines[chosen[-1]])
        return candidates[chosen]


def _npmi(present: csr_array, n_documents: int) -> float:
    """From −1, for words that never meet, through 0 for chance, to 1 for words that are never apart."""
    together = (present.T @ present).toarray() / n_documents
    first, second = np.triu_indices(len(together), 1)
    both, chance = together[first, second], together[first, first] * together[second, second]
    with np.errstate(divide="ignore", invalid="ignore"):
        pairs = np.select([both == 0, both == 1], [-1, 1], np.log(both / chance) / -np.log(both))
    return float(pairs.mean()) if len(pairs) else np.nan
