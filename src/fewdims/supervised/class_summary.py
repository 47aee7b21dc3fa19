"""The mergeable summary of labelled rows, from one pass."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from fewdims.matrix import Block, Matrix
from fewdims.matrix.moments import block_moments
from fewdims.matrix.protocol import BLOCK_CELLS, LARGE_BLOCK_CELLS
from fewdims.matrix.sparse import shifted

from .classifier import one_hot
from .joint import Joint, products_with

# Up to here, a product with dense indicators is faster than one with sparse ones.
_FEW_CLASSES = 32


@dataclass(frozen=True)
class ClassSummary(Joint):
    """The joint summary of rows and the indicators of their classes."""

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
    def counts(self) -> np.ndarray:
        return self.sums

    @property
    def gaps(self) -> np.ndarray:
        """Each class's mean less the mean of all the rows; zero for an empty class."""
        return self.cross / np.maximum(self.counts, 1)[:, None]

    def within(self) -> np.ndarray:
        """The pooled covariance about the class means."""
        between = self.gaps * np.sqrt(self.counts)[:, None]
        scatter = between.T @ between
        np.subtract(self.rows.scatter, scatter, out=scatter)
        scatter /= self.rows.count
        return scatter

    def within_variances(self) -> np.ndarray:
        return np.maximum(self.rows.squares - self.counts @ self.gaps**2, 0) / self.rows.count


def _class_sums(block: Block, origin: np.ndarray, codes: np.ndarray, n_classes: int) -> np.ndarray:
    if n_classes <= _FEW_CLASSES or not (issparse(block) or isinstance(block, np.ndarray)):
        return products_with(block, origin, one_hot(codes, n_classes, block))
    members = csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)), (len(codes), n_classes))
    if issparse(block):
        return (members.T @ shifted(block, origin)).toarray()
    height = max(BLOCK_CELLS // block.shape[1], n_classes)
    parts = (slice(start, start + height) for start in range(0, len(codes), height))
    return sum((members[rows].T @ (block[rows] - origin) for rows in parts), np.zeros((n_classes, 1)))
