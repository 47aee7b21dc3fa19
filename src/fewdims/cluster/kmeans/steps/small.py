"""Steps for a small NumPy block, in as few calls as will do."""

from functools import partial
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from fewdims.matrix import InMemory, Matrix

from .afresh import Afresh, sizes

_ROUNDING = 16 * float(np.finfo(np.float64).eps)


def labeller(centres: np.ndarray) -> Any:
    return partial(_label, centres)


def _label(centres: np.ndarray, block: np.ndarray) -> tuple[np.ndarray, float]:
    squares = cdist(block, centres, "sqeuclidean")
    return squares.argmin(axis=1).astype(np.int32), squares[:, 0].max()


def own_squares(block: np.ndarray, centres: np.ndarray, labels: np.ndarray) -> np.ndarray:
    gaps = np.subtract(block, centres.take(labels, axis=0), dtype=np.float64)
    return np.einsum("ij,ij->i", gaps, gaps)


def tally(
    block: np.ndarray, weights: np.ndarray | None, centres: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    k, n_rows = len(centres), len(labels)
    found, members = np.empty((k, centres.shape[1] + 2)), np.zeros((k, n_rows))
    members[labels, np.arange(n_rows)] = 1.0 if weights is None else weights
    found[:, :-2] = members.dot(np.subtract(block, centres.take(labels, axis=0), dtype=np.float64))
    found[:, -2:] = sizes(labels, weights, k)
    return found


def tally_halves(block: np.ndarray, weights: Any, halves: np.ndarray, first: np.ndarray) -> np.ndarray:
    seconds = own_squares(block, halves, first + 1) < own_squares(block, halves, first)
    return tally(block, weights, halves, first + seconds)


def Rounds(matrix: Matrix, weights: Any) -> Any:
    if isinstance(matrix, InMemory) and isinstance(weights, np.ndarray | None):
        return _ByProducts(matrix.collect(), weights)
    return Afresh(labeller, tally, matrix, weights)


class _ByProducts:
    """One product scores every centre, and another sums each cluster. Differences decide a round in doubt."""

    def __init__(self, rows: np.ndarray, weights: np.ndarray | None) -> None:
        self.rows, self.weights = rows, weights
        self.members: Any = None
        # The columns about their means, and two of ones.
        self.columns = np.ones((rows.shape[1] + 2, len(rows)))
        self.origin = self.columns[-1].dot(rows) / len(rows)
        gaps = np.subtract(rows.T, self.origin[:, None], out=self.columns[:-2])
        self.doubt = _ROUNDING * (len(gaps) + 8) * np.vdot(gaps, gaps)
        self.terms = self.columns.T if weights is None else self.columns.T * weights[:, None]
        if weights is not None:
            self.terms[:, -1] = weights > 0

    def assign(self, centres: np.ndarray) -> int:
        shifted, before = centres - self.origin, self.members
        scores = shifted.dot(self.columns[:-2])
        scores -= np.vecdot(shifted, shifted)[:, None] * 0.5
        members = scores >= np.maximum.reduce(scores) - self.doubt
        if np.count_nonzero(members) == len(self.rows):
            self.tally, self.about = members.dot(self.terms), self.origin
        else:
            labels = _label(centres, self.rows)[0]
            members = labels == np.arange(len(centres))[:, None]
            self.tally, self.about = tally(self.rows, self.weights, centres, labels), centres
        self.members = members
        return len(self.rows) if before is None else int(np.count_nonzero(members > before))

    @property
    def labels(self) -> np.ndarray:
        return np.arange(len(self.tally), dtype=np.float32).dot(self.members).astype(np.int32)
