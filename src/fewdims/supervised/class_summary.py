"""The mergeable summary of labelled rows, from one pass."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from fewdims.matrix import Block, Matrix, Moments, blocks
from fewdims.matrix.moments import block_moments
from fewdims.matrix.protocol import BLOCK_CELLS, LARGE_BLOCK_CELLS
from fewdims.matrix.sparse import shifted

from .classifier import one_hot

# Up to here, a product with dense indicators is faster than one with sparse ones.
_FEW_CLASSES = 32


@dataclass(frozen=True)
class ClassSummary:
    """The moments of all the rows, and each class's count and sum about ``total.origin``."""

    total: Moments
    counts: np.ndarray
    sums: np.ndarray

    @classmethod
    def of(cls, matrix: Matrix, codes: Any, n_classes: int, full: bool) -> "ClassSummary":
        """Without ``full``, only the scatter's diagonal is found."""

        def step(block: Block, codes: np.ndarray) -> tuple[None, ClassSummary]:
            total = block_moments(block, full=full)
            sums = _class_sums(block, total.origin, codes, n_classes)
            return None, cls(total, np.bincount(codes, minlength=n_classes), sums)

        with np.errstate(all="ignore"):
            return matrix.sweep(step, state=codes, cells=LARGE_BLOCK_CELLS)[1]

    @property
    def gaps(self) -> np.ndarray:
        """Each class's mean less the mean of all the rows; zero for an empty class."""
        counts = self.counts[:, None]
        return (self.sums - counts * self.total.offset) / np.maximum(counts, 1)

    def within(self) -> np.ndarray:
        """The pooled covariance about the class means."""
        between = self.gaps * np.sqrt(self.counts)[:, None]
        scatter = between.T @ between
        np.subtract(self.total.scatter, scatter, out=scatter)
        scatter /= self.total.count
        return scatter

    def within_variances(self) -> np.ndarray:
        return np.maximum(self.total.squares - self.counts @ self.gaps**2, 0) / self.total.count

    def __add__(self, other: "ClassSummary") -> "ClassSummary":
        moved = other.sums + np.outer(other.counts, other.total.origin - self.total.origin)
        return ClassSummary(self.total + other.total, self.counts + other.counts, self.sums + moved)


def _class_sums(block: Block, origin: np.ndarray, codes: np.ndarray, n_classes: int) -> np.ndarray:
    if n_classes <= _FEW_CLASSES or not (issparse(block) or isinstance(block, np.ndarray)):
        return blocks.transposed_times(
            block, origin if origin.any() else None, one_hot(codes, n_classes, block)
        ).T
    members = csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)), (len(codes), n_classes))
    if issparse(block):
        return (members.T @ shifted(block, origin)).toarray()
    height = max(BLOCK_CELLS // block.shape[1], n_classes)
    parts = (slice(start, start + height) for start in range(0, len(codes), height))
    return sum((members[rows].T @ (block[rows] - origin) for rows in parts), np.zeros((n_classes, 1)))
