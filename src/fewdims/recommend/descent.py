"""One preconditioned gradient step for each user, with the items held fixed, or the other way round.

The loss of a row's vector p, over its ``count`` observed partners q, is::

    Σ (value − p·q)² + Σ penalty·(p − prior mean)² + count · Σ variance·p²

The gradient is divided by the diagonal of the Hessian and the step comes from an exact line search, so there
is no learning rate. The models of explicit and of implicit feedback are both fitted by this step.
"""

from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np
from scipy.sparse import csr_array

from fewdims.matrix import InMemory, pool

# Each side's step stops short of where both sides will meet. Any factor under 2 still lowers the loss.
OVER_RELAXATION = 1.3
TINY = 1e-20

_MIN_WIDTH = 8
# With up to so many cells for each entry, a dense product is quicker than gathering the partners.
_MAX_CELLS_PER_ENTRY = 16
_PAIRS_AT_ONCE = 4096
_BLOCK_WORK, _MAX_BLOCKS = 30_000, 8


class Terms(NamedTuple):
    """What the rows of one side share in a step. Each has an entry for each column of the vectors."""

    penalty: np.ndarray
    intercept: np.ndarray  # The prior mean is intercept + slope · activity.
    slope: np.ndarray
    variance: np.ndarray  # the posterior variance of the other side's entries, averaged over the observations
    mean_square: np.ndarray  # their mean square, likewise
    free: np.ndarray  # 1 where the column is fitted


class RowBlock(NamedTuple):
    """Consecutive rows of one side, which one thread steps."""

    rows: slice
    entries: csr_array  # float32
    activity: np.ndarray  # for each row, the centred logarithm of its count of entries


class Descent(Protocol):
    def __call__(
        self, block: RowBlock, own: np.ndarray, other: np.ndarray, terms: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """Move ``own``, the vectors of the block's rows, in place. ``terms`` is a stacked `Terms`.

        Return the sum of squared errors that is left, and the sums of p, activity·p, p² and count·p² over the
        rows that have entries. All arrays are float32 and contiguous.
        """


def padded_width(n_columns: int) -> int:
    """Vectors are padded with zeros to a power of two."""
    return max(_MIN_WIDTH, 1 << (n_columns - 1).bit_length())


def transposed(matrix: csr_array) -> csr_array:
    """The other side's rows, by a stable counting sort on the pool."""
    rows: csr_array = InMemory(matrix).transposed().collect()
    return rows


def row_blocks(matrix: csr_array, activity: np.ndarray) -> list[RowBlock]:
    """Blocks of about equal work. They do not depend on the threads, and so nor does the result."""
    work = matrix.indptr + 16 * np.arange(len(matrix.indptr))
    count = int(min(work[-1] // _BLOCK_WORK, _MAX_BLOCKS * (1 + work[-1] // 2**22)))
    count = max(count - count % 2, 1)
    edges = np.unique(np.searchsorted(work, np.arange(count + 1) * work[-1] // count)).tolist()
    blocks = []
    for start, stop in pairwise(edges):
        first, last = matrix.indptr[start], matrix.indptr[stop]
        # The constructor would copy a small part of a large array.
        entries = csr_array((stop - start, matrix.shape[1]), dtype=matrix.dtype)
        entries.data, entries.indices = matrix.data[first:last], matrix.indices[first:last]
        entries.indptr = matrix.indptr[start : stop + 1] - first
        blocks.append(RowBlock(slice(start, stop), entries, activity[start:stop]))
    return blocks


def descend(
    block: RowBlock, own: np.ndarray, other: np.ndarray, terms: np.ndarray
) -> tuple[float, np.ndarray]:
    """The portable `Descent`."""
    penalty, intercept, slope, variance, mean_square, free = terms
    entries, lengths = block.entries, np.diff(block.entries.indptr)
    owners = np.arange(len(own)).repeat(lengths)
    counts, activity = lengths.astype(np.float32)[:, None], block.activity[:, None]

    errors = entries.data - _entry_products(own, other, owners, entries.indices)
    pull = csr_array((errors, entries.indices, entries.indptr), entries.shape) @ other
    ridge = penalty + counts * variance
    gradient = pull - ridge * own + penalty * (intercept + activity * slope)
    direction = free * gradient / (counts * mean_square + ridge + TINY)
    curvature = np.bincount(owners, _entry_products(direction, other, owners, entries.indices) ** 2, len(own))

    observed = np.sign(counts[:, 0])
    step = OVER_RELAXATION * observed * np.vecdot(gradient, direction)
    step /= curvature + np.vecdot(direction * ridge, direction) + TINY
    own += step[:, None] * direction

    squares = errors @ errors - step @ (2 * np.vecdot(pull, direction) - step * curvature)
    own_squares = own * own
    sums = [
        observed @ own,
        observed * block.activity @ own,
        observed @ own_squares,
        counts[:, 0] @ own_squares,
    ]
    return max(float(squares), 0.0), np.array(sums)


def _entry_products(
    own: np.ndarray, other: np.ndarray, owners: np.ndarray, partners: np.ndarray
) -> np.ndarray:
    if len(own) * len(other) <= _MAX_CELLS_PER_ENTRY * len(owners):
        return (own @ other.T).take(owners * len(other) + partners)
    return paired_products(own, other, owners, partners)


def paired_products(left: np.ndarray, right: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """``(left @ right.T)[rows, columns]``, in memory that is linear in the pairs."""
    products = np.empty(len(rows), np.float32)

    def work(start: int) -> None:
        part = slice(start, start + _PAIRS_AT_ONCE)
        np.einsum("ij,ij->i", left.take(rows[part], 0), right.take(columns[part], 0), out=products[part])

    pool.each(work, range(0, len(rows), _PAIRS_AT_ONCE))
    return products
