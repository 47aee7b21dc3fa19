"""The mergeable summary of some rows: count, mean and centred scatter, from one pass."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.sparse import issparse

from fewdims.kernels.buffers import ceil_div
from fewdims.typing import Block

from . import blocks
from .devices import numpy_dtype, to_host
from .protocol import LARGE_BLOCK_CELLS, Matrix

_FEWEST_SAMPLED, _MOST_SAMPLED, _SAMPLE_CELLS = 12, 32, 2**16
# A mean this many variances from the origin, squared, starts to cost digits.
_FAR = 4
# Shifting sparse rows copies them, which is worth it only where over two digits would be lost.
_FAR_IF_SPARSE = 256


@dataclass(frozen=True)
class Moments:
    """``first + second`` summarises the rows of both.

    The mean is kept as ``origin + offset``: one float would round it by more than a small spread allows.
    """

    count: float
    origin: np.ndarray
    offset: np.ndarray
    scatter: np.ndarray  # Σ w(x − mean)(x − mean)ᵀ, or only its diagonal
    rounding: float = 0.0  # the unit roundoff of its products; zero if they were exact

    @property
    def mean(self) -> np.ndarray:
        return self.origin + self.offset

    @property
    def squares(self) -> np.ndarray:
        """The diagonal of the scatter."""
        return np.maximum(self.scatter if self.scatter.ndim == 1 else self.scatter.diagonal().real, 0)

    def about_zero(self) -> np.ndarray:
        """The scatter of the uncentred rows."""
        return self.scatter + _square(self.mean, self.count, self.scatter.ndim)

    def constant(self, dtype: np.dtype) -> np.ndarray:
        """Which columns vary by no more than the rounding of data of this dtype."""
        resolution = np.finfo(blocks.float_dtype(dtype)).eps if dtype.kind in "fc" else 0
        return np.sqrt(self.squares / self.count) <= resolution * np.abs(self.mean)

    def is_far(self, offset: np.ndarray, sparse: bool = False) -> np.ndarray:
        """Which columns would lose digits in products about an origin this far from their mean."""
        return self.count * np.abs(offset) ** 2 > (_FAR_IF_SPARSE if sparse else _FAR) * self.squares

    def __add__(self, other: "Moments") -> "Moments":
        if not (self.count and other.count):
            return self if self.count else other
        count = self.count + other.count
        gap = (other.origin - self.origin) + (other.offset - self.offset)
        scatter = _square(gap, self.count * other.count / count, self.scatter.ndim)
        scatter += self.scatter
        scatter += other.scatter
        offset = self.offset + gap * (other.count / count)
        return Moments(count, self.origin, offset, scatter, max(self.rounding, other.rounding))


@np.errstate(all="ignore")
def moments(
    matrix: Matrix, weights: np.ndarray | None = None, *, full: bool = True, single: bool = False
) -> Moments:
    """Summarise a matrix in one pass. NaN or infinity in the data shows in the result.

    Without ``full``, only the scatter's diagonal is found. ``single`` lets float32 data be multiplied in
    float32, which is twice as fast; sums are always kept in float64.
    """

    def step(block: Block, block_weights: np.ndarray | None) -> tuple[None, Moments]:
        return None, block_moments(block, block_weights, full=full, single=single)

    return matrix.sweep(step, state=weights, cells=LARGE_BLOCK_CELLS)[1]


def block_moments(
    block: Block, weights: np.ndarray | None = None, *, full: bool = True, single: bool = False
) -> Moments:
    """Summarise one block, about an origin near its mean so that large means cost no digits."""
    if weights is not None:
        weights = to_host(weights)
        if not weights.any():
            zeros = np.zeros(block.shape[1])
            return Moments(0.0, zeros, zeros, np.zeros((len(zeros),) * (2 if full else 1)))
        if not weights.all():  # Rows of weight 0 are as if absent, whatever they hold.
            block, weights = blocks.take(block, np.flatnonzero(weights)), weights[weights > 0]
    dtype = blocks.float_dtype(numpy_dtype(block))
    wide = np.promote_types(dtype, np.float64)
    work = dtype if single and full and not issparse(block) else wide
    count = float(block.shape[0] if weights is None else weights.sum())
    if issparse(block):
        origin = np.zeros(block.shape[1], work)
    else:
        sample = sampled_rows(block)
        if full and weights is None and (exact := blocks.exact_gram(block, sample)):
            return centred_moments(count, *exact, rounding=0.0)
        origin = sampled_origin(sample).astype(work, copy=False)

    def summarise(origin: np.ndarray) -> Moments:
        products, sums = (blocks.gram if full else blocks.squares)(block, origin, weights)
        return centred_moments(count, origin.astype(wide), products, sums, float(np.finfo(work).eps))

    found = summarise(origin)
    far = found.is_far(found.offset, issparse(block) and not full)
    return summarise(np.where(far, found.mean, origin).astype(work)) if far.any() else found


def sampled_rows(block: np.ndarray) -> np.ndarray:
    """A few evenly spaced rows of a dense block, on the host in double precision."""
    count = min(max(_SAMPLE_CELLS // block.shape[1], _FEWEST_SAMPLED), _MOST_SAMPLED)
    rows = to_host(block[:: ceil_div(block.shape[0], count), :])
    return rows.astype(np.promote_types(rows.dtype, np.float64))


def sampled_origin(sample: np.ndarray) -> np.ndarray:
    """The mean, from differences to one row, so that a constant column gets its own value exactly."""
    return sample[0] + (sample - sample[0]).sum(axis=0) / len(sample)


def centred_moments(
    count: float, origin: np.ndarray, products: np.ndarray, sums: np.ndarray, rounding: float
) -> Moments:
    """The summary of rows whose products and sums were taken about ``origin``. It overwrites ``products``."""
    offset = sums / (count or 1)
    products -= _square(offset, count, products.ndim)
    return Moments(count, origin, offset, products, rounding)


def _square(vector: np.ndarray, weight: float, ndim: int) -> np.ndarray:
    root = vector * math.sqrt(weight)
    return np.abs(root) ** 2 if ndim == 1 else root.conj()[:, None] * root
