"""Weighted matrix factorisation of implicit feedback (Hu, Koren and Volinsky, 2008), by alternating steps.

Every cell is fitted: an empty one towards 0 with weight 1, and an observed one towards its strength with
weight 1 + confidence. With the other side rotated so that its Gram matrix is diagonal, all the empty cells
add only a ridge to a row's loss, so the step is that of `fewdims.recommend.descent`.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from fewdims.kernels.buffers import aligned
from fewdims.matrix import pool, progress, require_memory

from .backends import choose_descent
from .descent import RowBlock, Terms, padded_width, row_blocks, transposed

# A second penalty grows with a row's count of entries. Its weight is this over the entries of an average row,
# since it steadies a sparse log and only blurs a rich one.
_FREQUENCY_SCALE, _MAX_FREQUENCY_PENALTY = 0.8, 0.1
# The confidence is this over the density that a typical entry has around it.
_CONFIDENCE_SCALE, _CONFIDENCE_RANGE = 0.4, (1.0, 50.0)
# A factor is dropped once it is this much weaker than the first.
_NEGLIGIBLE = 1e-4
_FINAL_USER_STEPS, _TYPICAL_PASSES = 2, 15


@dataclass(frozen=True)
class ALS:
    """A preference is the dot product of a user's factors and an item's. The strongest factor is first."""

    users: np.ndarray
    items: np.ndarray
    confidence: float
    penalty: float
    frequency_penalty: float
    passes: int

    def fold_in(self, columns: np.ndarray, strengths: np.ndarray) -> np.ndarray:
        """The factors of a user with these interactions, with the items held fixed."""
        partners = self.items[columns].astype(np.float64)
        ridge = self.penalty + self.frequency_penalty * self.confidence * len(columns)
        hessian = self.items.T @ self.items + self.confidence * partners.T @ partners
        hessian += ridge * np.eye(len(hessian))
        return np.linalg.lstsq(hessian, (1 + self.confidence) * strengths @ partners)[0].astype(np.float32)


class ALSFit:
    """A fit in progress, which can go on under another penalty or from another fit's factors."""

    def __init__(self, strengths: csr_array, n_factors: int) -> None:
        width, (n_users, n_items) = padded_width(n_factors), strengths.shape
        job = f"A model of {n_users:,} users and {n_items:,} items"
        require_memory(16 * (n_users + n_items) * width, job, "Lower n_components.")
        self.n_factors, self.nnz, self.passes = n_factors, strengths.nnz, 0
        self.descend = choose_descent(self.nnz, width, _TYPICAL_PASSES)
        self.confidence = _confidence(strengths)
        self.frequency_penalty = min(
            _FREQUENCY_SCALE * (n_users + n_items) / self.nnz, _MAX_FREQUENCY_PENALTY
        )
        # The penalty that would remove every factor of a random matrix with this shape and density.
        noise_edge = (self.nnz / n_users) ** 0.5 + (self.nnz / n_items) ** 0.5
        self.penalty_unit = (1 + self.confidence) * noise_edge
        targets = strengths.data * np.float32(1 + 1 / self.confidence)
        by_user = csr_array((targets, strengths.indices, strengths.indptr), strengths.shape)
        self.users, self.items = _Side(by_user, width), _Side(transposed(by_user), width)

    def start(self, rng: np.random.Generator, earlier: ALS | None = None) -> None:
        """From the factors of an earlier fit, if there is one, and otherwise from random ones."""
        items = self.items.vectors[:, : self.n_factors]
        items[:] = (
            rng.standard_normal(items.shape, np.float32) * np.sqrt(self.items.counts / self.nnz)[:, None]
        )
        if earlier is not None:
            n_kept, self.passes = earlier.items.shape[1], earlier.passes
            # New factors start at about the size of the weakest old one, or they would take long to grow.
            items *= np.linalg.norm(earlier.items[:, -1:]) / 2
            self.users.vectors[:, :n_kept], items[:, :n_kept] = earlier.users, earlier.items

    def run(self, penalty: float, n_passes: int) -> ALS:
        with pool.serial_blas():
            for done in range(n_passes):
                self._step(self.users, self.items, penalty)
                self._step(self.items, self.users, penalty)
                progress.report("fitting the interactions", done + 1, n_passes)
            squares = self._step(self.users, self.items, penalty, _FINAL_USER_STEPS)
        self.passes += n_passes
        kept = min(np.count_nonzero(squares > _NEGLIGIBLE * squares[0]), self.n_factors)
        users, items = (side.vectors[:, :kept].copy() for side in (self.users, self.items))
        return ALS(users, items, self.confidence, penalty, self.frequency_penalty, self.passes)

    def _step(self, side: "_Side", other: "_Side", penalty: float, n_steps: int = 1) -> np.ndarray:
        """Rotate both sides and move one. Return the sum of squares of each of the other's factors."""
        squares, rotation = np.linalg.eigh(other.gram())
        squares, rotation = np.maximum(squares[::-1], 0), np.ascontiguousarray(rotation[:, ::-1], np.float32)
        zeros, ones = np.zeros(len(squares)), np.ones(len(squares))
        terms = Terms(
            penalty=(squares + penalty) / self.confidence,
            intercept=zeros,
            slope=zeros,
            variance=self.frequency_penalty * ones,
            mean_square=other.rotate(rotation) / self.nnz,
            free=squares > 1e-7 * squares[0],
        )
        stacked = np.array(terms, np.float32)

        def work(block: RowBlock) -> None:
            vectors = side.vectors[block.rows]
            vectors[:] = vectors @ rotation
            for _ in range(n_steps):
                self.descend(block, vectors, other.vectors, stacked)

        pool.each(work, side.blocks)
        return squares


class _Side:
    def __init__(self, targets: csr_array, width: int) -> None:
        self.counts = np.diff(targets.indptr).astype(np.float32)
        self.blocks = row_blocks(targets, np.zeros_like(self.counts))
        self.vectors = aligned((len(self.counts), width), np.float32)

    def gram(self) -> np.ndarray:
        def work(index: int) -> np.ndarray:
            vectors = self.vectors[self.blocks[index].rows]
            return (vectors.T @ vectors).astype(np.float64)

        return pool.fold(work, len(self.blocks))

    def rotate(self, rotation: np.ndarray) -> np.ndarray:
        """Return the sum of squares of each new column, over the entries."""

        def work(index: int) -> np.ndarray:
            rows = self.blocks[index].rows
            self.vectors[rows] = rotated = self.vectors[rows] @ rotation
            return self.counts[rows] @ np.square(rotated, out=rotated)

        return pool.fold(work, len(self.blocks))


def _confidence(strengths: csr_array) -> float:
    """The sparser the log, the less an empty cell says, and the more weight the observed ones get."""
    user_counts = np.diff(strengths.indptr).astype(np.float64)
    item_counts = np.bincount(strengths.indices).astype(np.float64)
    density = (user_counts @ user_counts) * (item_counts @ item_counts) / float(strengths.nnz) ** 3
    return float(np.clip(_CONFIDENCE_SCALE / density, *_CONFIDENCE_RANGE))
