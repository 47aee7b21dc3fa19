"""The points that rows are measured against."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from fewdims.kernels.buffers import ceil_div
from fewdims.matrix import blocks, select_backend
from fewdims.typing import Block, FloatArray, IntArray

_SAMPLE_ROWS, _SAMPLE_CELLS = 63, 2**15


class Targets:
    """Finite points, as the rows of a NumPy array or CSR, with what a product needs, made on first use.

    A product gives ‖x − t‖² as ‖x‖² − 2x·t + ‖t‖², which cancels. Measuring from the middle of the targets
    keeps that rare, and whatever it leaves in doubt is measured again from the differences.
    """

    def __init__(self, points: Block) -> None:
        self.points: Block = select_backend(points, dense=_contiguous_floats, csr=csr_array)(points)
        # The search kernel keeps its own layout of the points here.
        self.packed: Packed | None = None

    def __len__(self) -> int:
        return self.points.shape[0]

    @cached_property
    def origin(self) -> FloatArray:
        """The median of a sample of dense points: an outlier cannot move it, and integers stay exact."""
        n_sampled = min(max(_SAMPLE_CELLS // self.points.shape[1], 5), _SAMPLE_ROWS)
        sample = self.points[:: ceil_div(len(self), n_sampled)]
        return np.sort(sample, axis=0)[len(sample) // 2]

    @cached_property
    def shifted(self) -> FloatArray:
        """Dense points less `origin`."""
        return self.points - self.origin

    @cached_property
    def norms(self) -> FloatArray:
        """The squared norms of `shifted`."""
        return blocks.row_squares(self.shifted)

    @cached_property
    def scale(self) -> float:
        """A power of two that puts the norms of `shifted` far from both ends of float32's range."""
        above = float(self.points.max()) - float(self.origin.min())
        below = float(self.origin.max()) - float(self.points.min())
        exponent = 24 - math.frexp(max(above, below))[1]
        return 2.0 ** min(max(exponent, -500), 500)

    @cached_property
    def columns(self) -> Block:
        """The points as float64 columns. Sparse rows are multiplied by these, since a shift fills them."""
        transposed = select_backend(self.points, dense=np.ascontiguousarray, csr=csr_array)(self.points.T)
        return transposed.astype(np.float64, copy=False)

    @cached_property
    def unshifted_norms(self) -> FloatArray:
        """The squared norms of the points, in float64."""
        return blocks.row_squares(self.points.astype(np.float64, copy=False))

    @cached_property
    def in_float64(self) -> "Targets":
        return Targets(self.points.astype(np.float64))

    def as_precise_as(self, dtype: np.dtype) -> "Targets":
        """These targets, in float64 unless both they and rows of this dtype are float32."""
        if self.points.dtype == np.float64 or blocks.float_dtype(dtype) == np.float32:
            return self
        return self.in_float64


def _contiguous_floats(points: Block) -> Block:
    return np.ascontiguousarray(points, blocks.float_dtype(points.dtype))


@dataclass(frozen=True)
class Packed:
    """Dense targets as the search kernel reads them."""

    panels: FloatArray  # panels × columns × points in a panel: −2 · scale · shifted, in float32
    norms: FloatArray  # lower bounds of the squared norms, and infinity for padding
    chunk_order: IntArray


@dataclass(frozen=True)
class Tags:
    """For the rows of a NumPy or CSR block, or for the targets: what changes which targets count as near.

    A row never finds a target of its own ``group``. With ``sizes``, the points stand for clusters, and a
    squared distance is divided by 1/m + 1/n to give Ward's cost of merging them.
    """

    group: IntArray
    sizes: FloatArray | None = None

    def __getitem__(self, rows: slice | IntArray) -> "Tags":
        return Tags(self.group[rows], None if self.sizes is None else self.sizes[rows])

    def inverse_sizes(self) -> FloatArray:
        """Each point's term of the divisor. Without sizes, two terms add up to 1."""
        return np.full(len(self.group), 0.5) if self.sizes is None else 1 / self.sizes.astype(np.float64)


def apply_tags(squares: FloatArray, own: Tags, other: Tags) -> FloatArray:
    """Squared distances over Ward's divisor, and infinite within a group. The tags' arrays broadcast."""
    if own.sizes is not None and other.sizes is not None:
        squares = squares / (1 / own.sizes + 1 / other.sizes)
    return np.where(own.group == other.group, np.inf, squares)
