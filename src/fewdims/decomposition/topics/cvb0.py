"""The updates of zeroth-order collapsed variational Bayes (CVB0; Asuncion and others, 2009).

A word's responsibility to topic k is proportional to (N_wk + β) · (N_dk + α) / (N_k + Vβ), with its own
share left out of the counts. That share is estimated from the counts afresh rather than stored, so memory
does not grow with the corpus. Blocks and counts are float32, with a row for each
document or word.
"""

from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np
from scipy.sparse import csc_array, csr_array

from fewdims.decomposition.nmf.factors import Iterates
from fewdims.decomposition.nmf.multiplicative import extrapolated
from fewdims.matrix import blocks

TINY = np.float32(1e-15)
# The share of a document's counts that may move from rounding alone.
ROUNDING = np.float32(2e-6)
_CELLS_AT_ONCE = 2**19


class DocumentRule(NamedTuple):
    """How documents are updated."""

    alpha: float
    beta: float
    left_out: float  # 1 if a word's own share is part of N_wk and must be taken out of it, or else 0
    momentum: float
    tol: float  # A document has converged once its counts move by no more than this in all.
    max_steps: int


class WordRule(NamedTuple):
    """N_wk becomes ``kept · N_wk + added · tallies``, and is then extrapolated."""

    kept: float
    added: float
    momentum: float
    beta: float


class Cvb0Backend(Protocol):
    """The steps of CVB0. Counts are padded to a multiple of ``lanes`` columns, whose ``scales`` are 0."""

    lanes: int

    def update_documents(
        self,
        block: csr_array,
        documents: Iterates,
        words: np.ndarray,
        scales: np.ndarray,
        rule: DocumentRule,
        tallies: np.ndarray | None,
    ) -> np.ndarray:
        """Step each document's N_dk until it converges, and once more. That last step adds to ``tallies``.

        ``words`` is N_wk + β, and ``scales`` is 1 / (N_k + Vβ). Returns the sum of each entry's
        unnormalised responsibilities in its last step.
        """

    def update_words(self, tallies: np.ndarray, words: Iterates, rule: WordRule) -> np.ndarray:
        """Apply the rule, add β to the extrapolated counts, and return their column sums."""


class PortableCvb0:
    """`Cvb0Backend` in NumPy and SciPy."""

    lanes = 1

    def update_documents(
        self,
        block: csr_array,
        documents: Iterates,
        words: np.ndarray,
        scales: np.ndarray,
        rule: DocumentRule,
        tallies: np.ndarray | None,
    ) -> np.ndarray:
        # Each range of rows makes tallies of its own, so it must not be much smaller than those.
        n_entries = max(_CELLS_AT_ONCE, 0 if tallies is None else tallies.size) // len(scales) + 1
        firsts = block.indptr.searchsorted(np.arange(0, block.nnz, n_entries)).tolist()
        edges, fitted = sorted({0, *firsts, block.shape[0]}), []
        # Fresh memory for each step would cost a fifth of the time.
        scratch = np.empty((2, np.diff(block.indptr[edges]).max(), len(scales)), np.float32)
        for first, end in pairwise(edges):
            rows: csr_array = blocks.slice_rows(block, first, end)
            numbers = np.arange(first, end)
            entries = _Entries(rows.data, words.take(rows.indices, 0), np.diff(rows.indptr), scratch)
            _converge(entries, numbers, documents, scales, rule)
            shares, norms, _ = _step(entries, numbers, documents, scales, rule)
            if tallies is not None:
                by_word = csc_array(
                    (entries.counts / norms, rows.indices, np.arange(len(norms) + 1)),
                    (len(words), len(norms)),
                )
                tallies += by_word @ shares * scales
            fitted.append(norms)
        return np.concatenate(fitted)

    def update_words(self, tallies: np.ndarray, words: Iterates, rule: WordRule) -> np.ndarray:
        value, ahead = words
        new = rule.kept * value + rule.added * tallies
        np.add(
            _extrapolated_counts(new, value, rule.momentum) if rule.momentum else new, rule.beta, out=ahead
        )
        value[...] = new
        return np.ones(len(ahead)) @ ahead


class _Entries:
    """The stored entries of some documents: their counts, their words' N_wk + β, and how many each has."""

    def __init__(
        self, counts: np.ndarray, word_counts: np.ndarray, sizes: np.ndarray, scratch: np.ndarray
    ) -> None:
        self.counts, self.word_counts, self.sizes = counts, word_counts, sizes
        self.documents, self.scratch = np.arange(len(sizes)).repeat(sizes), scratch[:, : len(counts)]
        starts = np.append(0, sizes.cumsum())
        self._by_document = csr_array((counts, np.arange(len(counts)), starts), (len(sizes), len(counts)))

    def of_documents(self, is_kept: np.ndarray) -> "_Entries":
        entries = np.flatnonzero(is_kept.repeat(self.sizes))
        word_counts = self.word_counts.take(entries, 0)
        return _Entries(self.counts[entries], word_counts, self.sizes[is_kept], self.scratch)

    def document_sums(self, weights: np.ndarray, shares: np.ndarray) -> np.ndarray:
        self._by_document.data = weights
        return self._by_document @ shares


def _converge(
    entries: _Entries, rows: np.ndarray, documents: Iterates, scales: np.ndarray, rule: DocumentRule
) -> None:
    """All the steps but the last. A document leaves the work once it has converged."""
    for _ in range(rule.max_steps - 1):
        is_moving = _step(entries, rows, documents, scales, rule)[2]
        if not is_moving.any():
            return
        if not is_moving.all():
            entries, rows = entries.of_documents(is_moving), rows[is_moving]


def _step(
    entries: _Entries, rows: np.ndarray, documents: Iterates, scales: np.ndarray, rule: DocumentRule
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Update N_dk. Returns the `_responsibilities`, their scaled sums, and which documents still move."""
    value, ahead = documents
    shares = _responsibilities(entries, ahead[rows] + rule.alpha, scales, rule)
    norms = shares @ scales
    new, old = entries.document_sums(entries.counts / norms, shares) * scales, value[rows]
    value[rows], ahead[rows] = new, _extrapolated_counts(new, old, rule.momentum)
    return shares, norms, (np.abs(new - old) - ROUNDING * new).sum(axis=1) > rule.tol


def _responsibilities(
    entries: _Entries, document_counts: np.ndarray, scales: np.ndarray, rule: DocumentRule
) -> np.ndarray:
    """(N_wk + β) · (N_dk + α) for each entry, with one occurrence of it left out, in the scratch."""
    word_counts, (own, shares) = entries.word_counts, entries.scratch
    (document_counts * scales).take(entries.documents, 0, out=own, mode="clip")  # "raise" would buffer.
    own *= word_counts
    own *= (np.minimum(entries.counts, 1) / (own @ np.ones_like(scales)))[:, None]
    document_counts.take(entries.documents, 0, out=shares, mode="clip")
    shares -= own
    shares.clip(rule.alpha, np.inf, out=shares)
    if rule.left_out:
        word_counts = np.subtract(word_counts, own, out=own).clip(rule.beta, np.inf, out=own)
    shares *= word_counts
    return shares


def _extrapolated_counts(new: np.ndarray, old: np.ndarray, momentum: float) -> np.ndarray:
    """Counts moved on along their last change, with the same total in each row."""
    ahead, ones = extrapolated(new + TINY, old, momentum), np.ones(new.shape[1], np.float32)
    ahead *= (new @ ones / (ahead @ ones))[:, None]
    return ahead
