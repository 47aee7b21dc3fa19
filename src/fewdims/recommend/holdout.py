"""Holding interactions out, and scoring lists on them."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from .ranking import Lists


def random_holdout(n_entries: int, share: float, rng: np.random.Generator) -> np.ndarray:
    """A mask of that share of the entries, which leaves at least one on each side."""
    held = np.zeros(n_entries, bool)
    held[: np.clip(round(share * n_entries), 1, n_entries - 1)] = True
    rng.shuffle(held)
    return held


def latest_holdout(
    matrix: csr_array, times: np.ndarray, share: float, rng: np.random.Generator
) -> np.ndarray:
    """A mask of the latest share of each user's entries, but never their first. Ties are broken at random."""
    counts = np.diff(matrix.indptr)
    users = np.arange(len(counts)).repeat(counts)
    # Rounding at random keeps the overall share right where users have few entries.
    n_held = np.minimum((share * counts + rng.random(len(counts))).astype(int), counts - 1)
    shuffled = rng.permutation(matrix.nnz)
    in_order = shuffled[np.lexsort((times[shuffled], users[shuffled]))]
    held = np.empty(matrix.nnz, bool)
    held[in_order] = np.arange(matrix.nnz) >= (matrix.indptr[1:] - n_held)[users]
    return held


def subset(matrix: csr_array, kept: np.ndarray) -> csr_array:
    """The entries that a mask keeps, stored zeros included."""
    starts = np.searchsorted(np.flatnonzero(kept), matrix.indptr).astype(matrix.indptr.dtype)
    return csr_array((matrix.data[kept], matrix.indices[kept], starts), matrix.shape)


@dataclass(frozen=True)
class Judge:
    """Scores the lists of some ``users`` by their held-out ``relevant`` items, which has a row for each."""

    users: np.ndarray
    relevant: csr_array

    @classmethod
    def of_sample(cls, relevant: csr_array, max_users: int, rng: np.random.Generator) -> "Judge":
        users = np.sort(rng.permutation(np.flatnonzero(np.diff(relevant.indptr)))[:max_users])
        return cls(users, relevant[users])

    def ndcg(self, lists: Lists) -> float:
        """The mean normalised discounted cumulative gain, with binary relevance."""
        hits = listed_entries(self.relevant, lists) >= 0
        discounts = 1 / np.log2(np.arange(hits.shape[1]) + 2)
        ideal = discounts.cumsum()[np.minimum(np.diff(self.relevant.indptr), len(discounts)) - 1]
        return float(np.mean(hits @ discounts / ideal))

    def recall(self, lists: Lists) -> float:
        """The mean share of a user's relevant items that are in their list."""
        hits = listed_entries(self.relevant, lists) >= 0
        return float(np.mean(hits.sum(axis=1) / np.diff(self.relevant.indptr)))


def listed_entries(matrix: csr_array, lists: Lists) -> np.ndarray:
    """For each listed item, its position among the entries of a matrix with sorted indices, or -1."""
    offsets = np.arange(matrix.shape[0]) * matrix.shape[1]
    stored, listed = offsets.repeat(np.diff(matrix.indptr)) + matrix.indices, offsets[:, None] + lists.columns
    positions = np.searchsorted(stored, listed).clip(max=len(stored) - 1)
    return np.where((stored[positions] == listed) & lists.filled, positions, -1)
