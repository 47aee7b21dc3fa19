"""The class means and the within-class scatter, as a summary that batches can be added to."""

from dataclasses import dataclass

import numpy as np

from fewdims.matrix import Matrix, Moments, blocks, select_backend
from fewdims.matrix.devices import cast, to_device
from fewdims.matrix.moments import block_moments
from fewdims.matrix.protocol import BLOCK_CELLS, LARGE_BLOCK_CELLS
from fewdims.model_selection.summaries import JointSummary
from fewdims.typing import Block, BoolArray, FloatArray, IntArray

# Up to here, a product with dense indicators is faster than one with sparse ones.
_FEW_CLASSES = 32
# A within-class variance that is this share of the total has lost too many digits as their difference.
_CANCELLED = 1e-6


@dataclass(frozen=True)
class ClassSummary:
    """``a + b`` summarises the rows of both.

    Each class's mean is kept as ``origin + offsets``: one float would round it by more than a small spread
    allows.
    """

    counts: IntArray
    origin: FloatArray
    offsets: FloatArray  # classes × columns; 0 for a class with no rows
    within: FloatArray  # the pooled scatter about the class means, or only its diagonal

    @property
    def n_rows(self) -> int:
        return int(self.counts.sum())

    @property
    def within_squares(self) -> FloatArray:
        return np.maximum(self.within if self.within.ndim == 1 else self.within.diagonal(), 0)

    @property
    def total(self) -> Moments:
        """The mean of all the rows, and the diagonal of their scatter."""
        offset = self.counts @ self.offsets / self.n_rows
        squares = self.within_squares + self.counts @ (self.offsets - offset) ** 2
        return Moments(float(self.n_rows), self.origin, offset, squares)

    @property
    def separated(self) -> BoolArray:
        """The columns in which the classes lie so far apart that their means must come off each row."""
        return self.within_squares < _CANCELLED * self.total.squares

    def __add__(self, other: "ClassSummary") -> "ClassSummary":
        counts = self.counts + other.counts
        gaps = (other.origin - self.origin) + other.offsets - self.offsets
        shares = other.counts / np.maximum(counts, 1)
        between = _scatter(gaps, self.counts * shares, self.within.ndim)
        offsets = self.offsets + gaps * shares[:, None]
        return ClassSummary(counts, self.origin, offsets, self.within + other.within + between)


def summarize_classes(matrix: Matrix, codes: IntArray, n_classes: int, full: bool) -> ClassSummary:
    """One pass, or two if some classes lie far apart. Without ``full``, only the scatter's diagonal."""
    with np.errstate(all="ignore"):
        first = _summarize(matrix, codes, n_classes, full, None)
        if not (first.separated.any() and np.isfinite(first.total.squares).all()):
            return first
        centers = class_centers(first)
        second = _summarize(matrix, codes, n_classes, full, centers)
    present = first.counts > 0
    middle = np.median(centers[present], axis=0)
    origin = middle + second.origin
    offsets = (centers - middle) + (second.origin - (origin - middle)) + second.offsets
    return ClassSummary(second.counts, origin, offsets * present[:, None], second.within)


def class_centers(summary: ClassSummary) -> FloatArray:
    """The class means in the separated columns, and 0 in the others, which keeps sparse rows sparse."""
    return (summary.origin + summary.offsets) * summary.separated


def subtract_centers(block: Block, codes: IntArray, centers: FloatArray) -> Block:
    """Each row less the center of its class."""
    return select_backend(block, dense=_dense_residuals, csr=_csr_residuals)(block, codes, centers)


def one_hot(codes: IntArray, n_classes: int) -> FloatArray:
    """A row of indicators for each code."""
    return (np.arange(n_classes)[:, None] == codes).astype(np.float64).T


def _dense_residuals(block: Block, codes: IntArray, centers: FloatArray) -> Block:
    return cast(block, centers.dtype) - blocks.take(to_device(block, centers), codes)


def _csr_residuals(block: Block, codes: IntArray, centers: FloatArray) -> Block:
    return block - blocks.take(blocks.to_csr(centers, centers.dtype), codes)


def _summarize(
    matrix: Matrix, codes: IntArray, n_classes: int, full: bool, centers: FloatArray | None
) -> ClassSummary:
    def step(block: Block, codes: IntArray) -> tuple[None, JointSummary]:
        if centers is not None:
            block = subtract_centers(block, codes, centers)
        rows, counts = block_moments(block, full=full), np.bincount(codes, minlength=n_classes).astype(float)
        return None, JointSummary(rows, counts, counts, _class_sums(block, rows.origin, codes, n_classes))

    joint = matrix.sweep(step, state=codes, cells=LARGE_BLOCK_CELLS if centers is None else BLOCK_CELLS)[1]
    counts, sizes = joint.sums.astype(np.int64), np.maximum(joint.sums, 1)[:, None]
    between = _scatter(joint.cross / sizes, counts, joint.rows.scatter.ndim)
    within = np.subtract(joint.rows.scatter, between, out=between)
    return ClassSummary(counts, joint.rows.origin, joint.products / sizes, within)


def _class_sums(block: Block, origin: FloatArray, codes: IntArray, n_classes: int) -> FloatArray:
    """The sum of each class's rows less the origin."""
    shift = origin if origin.any() else None
    if n_classes <= _FEW_CLASSES:
        return blocks.transposed_times(block, shift, one_hot(codes, n_classes)).T
    sums = np.zeros((n_classes, block.shape[1]))
    height = max(BLOCK_CELLS // block.shape[1], n_classes)
    for start in range(0, len(codes), height):
        rows = blocks.shifted(blocks.slice_rows(block, start, start + height), shift)
        sums += blocks.group_sums(rows, codes[start : start + height], n_classes)
    return sums


def _scatter(rows: FloatArray, weights: np.ndarray, ndim: int) -> FloatArray:
    weighted = rows * np.sqrt(weights)[:, None]
    return weighted.T @ weighted if ndim == 2 else np.einsum("ij,ij->j", weighted, weighted)
