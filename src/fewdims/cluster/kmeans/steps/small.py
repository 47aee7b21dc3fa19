"""Steps for a small NumPy block, in as few calls as will do."""

from functools import partial
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from fewdims.matrix import InMemory, Matrix

from .afresh import Afresh, sizes

_ROUNDING = 16 * float(np.finfo(np.float64).eps)
_FEW_PRODUCTS = 2**15


def labeller(centres: np.ndarray) -> Any:
    return partial(_label, centres)


def _label(centres: np.ndarray, block: np.ndarray) -> tuple[np.ndarray, float]:
    if block.size * len(centres) < _FEW_PRODUCTS or len(block) < 8 * len(centres):
        return _label_by_gaps(centres, block)
    rows, origin = block.astype(np.float64, copy=False), centres[0].astype(np.float64)
    shifted, square = centres - origin, float(np.vdot(rows, rows))
    scores = shifted.dot(rows.T)
    scores -= np.vecdot(shifted, shifted / 2 + origin)[:, None]
    reach = np.vdot(shifted, shifted) ** 0.5
    members = _members(scores, len(origin), reach * (reach + square**0.5 + origin.dot(origin) ** 0.5))
    return _label_by_gaps(centres, block) if members is None else (_numbers(members), square)


def _label_by_gaps(centres: np.ndarray, block: np.ndarray) -> tuple[np.ndarray, float]:
    squares = cdist(block, centres, "sqeuclidean")
    return squares.argmin(axis=1).astype(np.int32), np.add.reduce(squares[:, 0])


def _members(scores: np.ndarray, n_columns: int, size: float) -> np.ndarray | None:
    """Whether each centre has each row's best score, or None if rounding at this size leaves a doubt."""
    members = scores >= np.maximum.reduce(scores) - _ROUNDING * (n_columns + 8) * size
    return members if size < np.inf and np.count_nonzero(members) == scores.shape[1] else None


def _numbers(members: np.ndarray) -> np.ndarray:
    return np.arange(len(members), dtype=np.float32).dot(members).astype(np.int32)


def own_squares(block: np.ndarray, centres: np.ndarray, labels: np.ndarray) -> np.ndarray:
    gaps = centres.astype(np.float64, copy=False).take(labels, axis=0)
    gaps -= block
    gaps *= gaps
    return gaps.dot(np.ones(block.shape[1]))


def tally(
    block: np.ndarray, weights: np.ndarray | None, centres: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    k, n_rows = len(centres), len(labels)
    found, members = np.empty((k, centres.shape[1] + 2)), np.zeros((k, n_rows))
    members[labels, np.arange(n_rows)] = 1.0 if weights is None else weights
    found[:, :-2] = members.dot(np.subtract(block, centres.take(labels, axis=0), dtype=np.float64))
    found[:, -2:] = sizes(labels, weights, k)
    return found


def Rounds(matrix: Matrix, weights: Any) -> Any:
    if isinstance(matrix, InMemory) and isinstance(weights, np.ndarray | None):
        return _ByProducts(matrix.collect(), weights)
    return Afresh(labeller, tally, matrix, weights)


class _ByProducts:
    """One product scores every centre, and another sums each cluster. Differences decide a round in doubt."""

    def __init__(self, rows: np.ndarray, weights: np.ndarray | None) -> None:
        self.rows, self.weights = rows, weights
        self.members: Any = None
        # A line that takes half off the centres' squared lengths, the columns about their means, and ones.
        columns = np.empty((rows.shape[1] + 3, len(rows)))
        columns[0], columns[-2:] = -0.5, 1
        self.origin = columns[-1].dot(rows) / len(rows)
        gaps = np.subtract(rows.T, self.origin[:, None], out=columns[1:-2])
        self.columns, self.terms, self.scatter = columns[:-2], columns[1:].T, float(np.vdot(gaps, gaps))
        if weights is not None:
            self.terms = self.terms * weights[:, None]
            self.terms[:, -1] = weights > 0

    def assign(self, centres: np.ndarray) -> int:
        before = self.members
        members = _members(self._planes(centres).dot(self.columns), len(self.origin), self.scatter)
        if members is not None:
            self.tally, self.about = members.dot(self.terms), self.origin
        else:
            labels = _label_by_gaps(centres, self.rows)[0]
            members = labels == np.arange(len(centres))[:, None]
            self.tally, self.about = tally(self.rows, self.weights, centres, labels), centres
        self.members = members
        return len(self.rows) if before is None else int(np.count_nonzero(members > before))

    def halve(self, halves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        planes, members = self._planes(halves), np.empty((len(halves), len(self.rows)), bool)
        np.logical_and((planes[1::2] - planes[::2]).dot(self.columns) > 0, self.members, out=members[1::2])
        np.greater(self.members, members[1::2], out=members[::2])
        return members.dot(self.terms), self.origin

    def _planes(self, centres: np.ndarray) -> np.ndarray:
        planes = np.empty((len(centres), len(self.columns)))
        shifted = np.subtract(centres, self.origin, out=planes[:, 1:])
        np.vecdot(shifted, shifted, out=planes[:, 0])
        return planes

    @property
    def labels(self) -> np.ndarray:
        return _numbers(self.members)
