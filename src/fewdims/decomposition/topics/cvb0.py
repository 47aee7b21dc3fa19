"""The updates of zeroth-order collapsed variational Bayes (CVB0; Asuncion and others, 2009).

A word's responsibility to topic k is proportional to (N_wk + β) · (N_dk + α) / (N_k + Vβ), with its own
share left out of the counts. That share is estimated from the counts afresh rather than stored, so memory
does not grow with the corpus. Counts are float32, with a row for each document or word.
"""

from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np
from scipy.sparse import csr_array

from fewdims.decomposition.nmf.factors import Iterates
from fewdims.decomposition.nmf.multiplicative import extrapolated

TINY = np.float32(1e-15)
# The share of a document's counts that may move from rounding alone.
ROUNDING = np.float32(2e-6)
_CELLS_AT_ONCE = 2**17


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
        fitted = np.empty(block.nnz, np.float32)
        starts = block.indptr.searchsorted(np.arange(0, block.nnz, max(1, _CELLS_AT_ONCE // len(scales))))
        for first, last in pairwise(sorted({0, *starts.tolist(), block.shape[0]})):
            _update_range(block, np.arange(first, last), documents, words, scales, rule, tallies, fitted)
        return fitted

    def update_words(self, tallies: np.ndarray, words: Iterates, rule: WordRule) -> np.ndarray:
        value, ahead = words
        new = rule.kept * value + rule.added * tallies
        np.add(
            _extrapolated_counts(new, value, rule.momentum) if rule.momentum else new, rule.beta, out=ahead
        )
        value[...] = new
        return np.ones(len(ahead)) @ ahead


def _update_range(
    block: csr_array,
    rows: np.ndarray,
    documents: Iterates,
    words: np.ndarray,
    scales: np.ndarray,
    rule: DocumentRule,
    tallies: np.ndarray | None,
    fitted: np.ndarray,
) -> None:
    """Update some consecutive documents. Each leaves ``rows``, with its entries, after its last step."""
    value, ahead = documents
    sizes, entries = (
        block.indptr[rows + 1] - block.indptr[rows],
        np.arange(*block.indptr[[rows[0], rows[-1] + 1]]),
    )
    counts, word_counts = block.data[entries].astype(np.float32), words.take(block.indices[entries], 0)
    by_document, is_last = _summing(sizes), np.full(len(rows), rule.max_steps == 1)
    for step in range(rule.max_steps):
        shares = _responsibilities(counts, word_counts, ahead[rows] + rule.alpha, sizes, scales, rule)
        fitted[entries] = norms = shares @ scales
        by_document.data = weights = counts / norms
        new, old = by_document @ shares * scales, value[rows]
        value[rows], ahead[rows] = new, _extrapolated_counts(new, old, rule.momentum)
        has_converged = (np.abs(new - old) - ROUNDING * new).sum(axis=1) <= rule.tol
        if is_last.any():
            done = is_last.repeat(sizes)
            if tallies is not None:
                used, places = np.unique(block.indices[entries], return_inverse=True)
                by_word = csr_array(
                    (weights * done, places, np.arange(len(places) + 1)), (len(places), len(used))
                )
                tallies[used] += by_word.T @ shares * scales
            if is_last.all():
                return
            rows, sizes, has_converged = rows[~is_last], sizes[~is_last], has_converged[~is_last]
            entries, counts, word_counts = entries[~done], counts[~done], word_counts.compress(~done, 0)
            by_document = _summing(sizes)
        is_last = has_converged | (step + 2 == rule.max_steps)


def _responsibilities(
    counts: np.ndarray,
    word_counts: np.ndarray,
    document_counts: np.ndarray,
    sizes: np.ndarray,
    scales: np.ndarray,
    rule: DocumentRule,
) -> np.ndarray:
    """(N_wk + β) · (N_dk + α) for each entry, with one occurrence of it left out."""
    own = (document_counts * scales).repeat(sizes, 0)
    own *= word_counts
    own *= (np.minimum(counts, 1) / (own @ np.ones_like(scales)))[:, None]
    shares = document_counts.repeat(sizes, 0)
    shares -= own
    shares.clip(rule.alpha, np.inf, out=shares)
    if rule.left_out:
        word_counts = np.subtract(word_counts, own, out=own).clip(rule.beta, np.inf, out=own)
    shares *= word_counts
    return shares


def _summing(sizes: np.ndarray) -> csr_array:
    """The matrix that adds up consecutive runs of these sizes."""
    starts = np.append(0, sizes.cumsum())
    return csr_array(
        (np.ones(starts[-1], np.float32), np.arange(starts[-1]), starts), (len(sizes), starts[-1])
    )


def _extrapolated_counts(new: np.ndarray, old: np.ndarray, momentum: float) -> np.ndarray:
    """Counts moved on along their last change, with the same total in each row."""
    ahead, ones = extrapolated(new + TINY, old, momentum), np.ones(new.shape[1], np.float32)
    ahead *= (new @ ones / (ahead @ ones))[:, None]
    return ahead
