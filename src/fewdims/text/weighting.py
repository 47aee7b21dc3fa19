"""Weights for a CSR matrix of term counts."""

from copy import copy

import numpy as np
from scipy.sparse import csr_matrix


def inverse_document_frequency(frequencies: np.ndarray, n_documents: int) -> np.ndarray:
    """Smoothed, as scikit-learn defines it."""
    return np.log((1 + n_documents) / (1 + frequencies)) + 1


def term_frequencies(counts: np.ndarray, sublinear: bool) -> np.ndarray:
    """A new float64 array of the counts, or of 1 + log(count)."""
    return np.log(counts, dtype=np.float64) + 1 if sublinear else counts.astype(np.float64)


def tf_idf(counts: csr_matrix, idf: np.ndarray, sublinear: bool) -> csr_matrix:
    """Rows of unit length, which share their indices with ``counts``."""
    values = term_frequencies(counts.data, sublinear)
    values *= idf.take(counts.indices)
    sizes = counts.indptr[1:] - counts.indptr[:-1]
    lengths = np.sqrt(np.add.reduceat(values * values, counts.indptr[:-1][sizes > 0]))
    rows = copy(counts)
    rows.data = values / lengths.repeat(sizes[sizes > 0])
    return rows


def column_damping(rows: csr_matrix) -> np.ndarray:
    """One over the root of each column's total, with the mean total added so that rare terms stay small.

    It is the scaling of regularised spectral clustering. Without it, least squares spends a whole topic on
    each of the commonest words of short texts.
    """
    totals = np.bincount(rows.indices, rows.data, rows.shape[1])
    return (totals + totals.mean()) ** -0.5
