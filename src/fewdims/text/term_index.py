"""An inverted index of every word and number, scored by BM25 (Robertson and Zaragoza, 2009)."""

import math
import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import coo_array, csr_array, csr_matrix

from .counting import Sequences
from .ranking import Hits
from .words import Analyzer

# BM25's usual k1 and b: how soon a repeated term stops counting, and how much a long document is discounted.
_SATURATION, _LENGTH_NORMALISATION = 1.2, 0.75
# Each thread keeps a number for each document, since touching fresh memory would cost more than the search.
_SCRATCH = threading.local()


class Segment(NamedTuple):
    """Some consecutive documents. Row i of ``postings`` has the weight of ``terms[i]`` in each."""

    terms: np.ndarray  # in alphabetical order
    postings: csr_array

    def of_term(self, term: str) -> tuple[np.ndarray, np.ndarray]:
        """The documents that hold a term, and its weight in each."""
        row = int(self.terms.searchsorted(np.array(term, object)))
        is_known = row < len(self.terms) and self.terms[row] == term
        entries = slice(*self.postings.indptr[row : row + 2]) if is_known else slice(0)
        return self.postings.indices[entries], self.postings.data[entries]


@dataclass(frozen=True)
class TermIndex:
    """Segments are each over twice as large as the next, so many small additions stay cheap."""

    segments: list[Segment]
    mean_length: float  # of the first documents; it stays as it is when more are added

    @classmethod
    def of(cls, tokens: Sequences, analyzer: Analyzer) -> Self:
        """The index of some documents, at least one of which has a word."""
        terms, counts = _searchable_counts(tokens, analyzer)
        mean_length = float(counts.data.sum() / np.count_nonzero(np.diff(counts.indptr)))
        return cls([_segment(terms, counts, mean_length)], mean_length)

    def extended(self, tokens: Sequences, analyzer: Analyzer) -> "TermIndex":
        """An index with more documents, at the next positions."""
        segments = [*self.segments, _segment(*_searchable_counts(tokens, analyzer), self.mean_length)]
        while len(segments) > 1 and segments[-2].postings.shape[1] <= 2 * segments[-1].postings.shape[1]:
            segments[-2:] = [_merged(*segments[-2:])]
        return TermIndex(segments, self.mean_length)

    @property
    def n_documents(self) -> int:
        return sum(segment.postings.shape[1] for segment in self.segments)

    def fits(self, n_documents: int) -> bool:
        """Whether the shapes agree with each other, and with so many documents."""
        has_terms = all(len(segment.terms) == segment.postings.shape[0] for segment in self.segments)
        return has_terms and self.n_documents == n_documents

    def query_weights(self, query: str, analyzer: Analyzer) -> dict[str, float]:
        """The weight of each word and number of a query: higher for rare ones, and 0 for unknown ones."""
        tokens, weights = analyzer.tokens(query), {}
        for term, count in Counter(compress(tokens, analyzer.are_searchable(tokens))).items():
            frequency = sum(len(documents) for _, documents, _ in self._postings(term))
            idf = math.log1p((self.n_documents - frequency + 0.5) / (frequency + 0.5))
            weights[term] = (1 + math.log(count)) * idf if frequency else 0.0
        return weights

    def hits(self, query_weights: dict[str, float]) -> Hits:
        """The documents that hold any of the terms, in no order, with their BM25 scores.

        A document may also come again, with a score of 0.
        """
        documents, parts = [np.empty(0, np.intp)], [np.empty(0, np.float32)]
        for term, weight in query_weights.items():
            for first, holders, values in self._postings(term):
                documents.append(holders + np.intp(first) if first else holders)
                parts.append(weight * values)
        hits = Hits(np.concatenate(documents), np.concatenate(parts))
        return _summed(hits, self.n_documents) if len(query_weights) > 1 else hits

    def _postings(self, term: str) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """For each segment, the position of its first document, and `Segment.of_term`."""
        first = 0
        for segment in self.segments:
            yield first, *segment.of_term(term)
            first += segment.postings.shape[1]


def _summed(hits: Hits, n_documents: int) -> Hits:
    """Add each document's scores into one of its entries, in place, and leave 0 in its others."""
    positions, scores = hits
    if len(getattr(_SCRATCH, "entries", ())) < n_documents:
        _SCRATCH.entries = np.empty(n_documents, np.int32)
    entries = np.arange(len(positions), dtype=np.int32)
    _SCRATCH.entries[positions] = entries
    chosen = _SCRATCH.entries.take(positions)
    repeats = np.flatnonzero(chosen != entries)
    np.add.at(scores, chosen[repeats], scores[repeats])
    scores[repeats] = 0
    return hits


def _searchable_counts(tokens: Sequences, analyzer: Analyzer) -> tuple[np.ndarray, csr_matrix]:
    kept = tokens.alphabetical(np.flatnonzero(analyzer.are_searchable(tokens.terms.tolist())))
    return tokens.terms[kept], tokens.only(kept).counts()


def _segment(terms: np.ndarray, counts: csr_matrix, mean_length: float) -> Segment:
    relative_lengths = counts @ np.ones(counts.shape[1], counts.dtype) / mean_length
    half_weight_counts = _SATURATION * (1 - _LENGTH_NORMALISATION * (1 - relative_lengths))
    weights = counts.data.astype(np.float32)
    weights /= weights + half_weight_counts.astype(np.float32).repeat(np.diff(counts.indptr))
    return Segment(terms, csr_array((weights, counts.indices, counts.indptr), counts.shape).T.tocsr())


def _merged(first: Segment, second: Segment) -> Segment:
    terms, rows = np.unique(np.concatenate([first.terms, second.terms]), return_inverse=True)
    left, right = first.postings.tocoo(), second.postings.tocoo()
    term_rows = rows.astype(np.int32)[np.concatenate([left.row, right.row + len(first.terms)])]
    documents = np.concatenate([left.col, right.col + left.shape[1]])
    shape = len(terms), left.shape[1] + right.shape[1]
    return Segment(
        terms, coo_array((np.concatenate([left.data, right.data]), (term_rows, documents)), shape).tocsr()
    )
