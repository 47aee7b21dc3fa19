"""Operations on a CSR matrix of word counts, which has a row for each document."""

import numpy as np
from scipy.sparse import csr_array

from fewdims.matrix import blocks


def document_lengths(counts: csr_array) -> np.ndarray:
    """The number of words in each document."""
    return counts @ np.ones(counts.shape[1], counts.dtype)


def word_totals(counts: csr_array) -> np.ndarray:
    """How often each word occurs in the corpus, in double precision."""
    return np.bincount(counts.indices, counts.data, counts.shape[1])


def normalised(rows: np.ndarray) -> np.ndarray:
    """Rows that sum to 1. Zero rows stay zero."""
    totals = rows.sum(axis=1, keepdims=True)
    return rows / np.where(totals > 0, totals, 1)


def random_halves(counts: csr_array) -> tuple[csr_array, csr_array]:
    """Deal each occurrence of a word to one half or the other, by a seeded coin."""
    counts = counts.copy()
    counts.has_sorted_indices = False
    counts.sort_indices()
    random = np.random.default_rng(0)
    fraction, whole = np.modf(counts.data)
    first = random.binomial(whole.astype(np.int64), 0.5) + fraction * random.integers(2, size=len(whole))
    first = first.astype(counts.dtype)
    return blocks.with_values(counts, first), blocks.with_values(counts, counts.data - first)
