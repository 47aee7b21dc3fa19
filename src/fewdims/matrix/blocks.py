"""Operations on one block, of whatever kind. A sweep's step is written in terms of these.

The products work on A = block − origin, without forming it. Small operands and totals are NumPy arrays, and
per-row results stay on the block's device. The dtype of ``origin``, ``right`` or ``left`` sets the precision.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.sparse import csc_array, csr_array, issparse, vstack

from fewdims.typing import Block

from .backends import csr, dense_products, products_for
from .backends.protocol import Sums
from .devices import cast, namespace, numpy_dtype, to_device, to_host

_BYTE_LEVELS = 255


@cache
def float_dtype(dtype: np.dtype) -> np.dtype:
    """The dtype of results for input of this dtype."""
    return np.result_type(dtype, np.float32) if dtype.kind in "fc" else np.dtype(np.float64)


def gram(block: Block, origin: np.ndarray, weights: np.ndarray | None = None) -> Sums:
    """AᵀWA and the weighted column sums of A, in double precision."""
    _check_operands(block, origin, weights)
    # BLAS multiplies dense floats as fast as the kernel does, which saves only the shifting.
    width = len(stored_values(block)) // block.shape[0] if issparse(block) else 1
    return products_for(block, origin.dtype, width).gram(block, origin, weights)


def squares(block: Block, origin: np.ndarray, weights: np.ndarray | None = None) -> Sums:
    """The diagonal of `gram`, and the same sums."""
    _check_operands(block, origin, weights)
    return products_for(block, origin.dtype).squares(block, origin, weights)


def times(
    block: Block,
    origin: np.ndarray | None,
    right: np.ndarray,
    shift: np.ndarray | None = None,
    out: np.ndarray | None = None,
) -> np.ndarray:
    """A · right + shift. A block on the host may be given contiguous rows ``out`` to write that in."""
    _check_operands(block, origin, right=right)
    return products_for(block, right.dtype, right.shape[1]).times(block, origin, right, shift, out)


def transposed_times(block: Block, origin: np.ndarray | None, left: np.ndarray) -> np.ndarray:
    """Aᵀ · left."""
    _check_operands(block, origin, left)
    return products_for(block, numpy_dtype(left), left.shape[1]).transposed_times(block, origin, left)


def normal(
    block: Block, origin: np.ndarray | None, weights: np.ndarray | None, right: np.ndarray
) -> np.ndarray:
    """AᵀWA · right, reading the block once."""
    _check_operands(block, origin, weights, right)
    return products_for(block, right.dtype, right.shape[1], passes=2).normal(block, origin, weights, right)


def exact_gram(block: Block, sample: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """An origin and its `gram`, summed exactly and faster, or None if the values don't allow that.

    The kernel takes integers that are near each other, in any dtype, and bytes divided by 255.
    """
    if issparse(block) or not isinstance(block, np.ndarray) or sample.dtype.kind == "c":
        return None
    if (factor := integer_factor(sample)) is None:
        return None
    # Zeros stay zeros where they are common, since the kernel skips them.
    origin = np.where((sample == 0).mean(axis=0) > 0.2, 0, np.rint(sample.mean(axis=0) * factor))
    sums = dense_products(block, np.dtype(np.float64), block.shape[1]).integer_gram(block, origin, factor)
    return None if sums is None else (origin / factor, sums.products / factor**2, sums.totals / factor)


def integer_factor(sample: np.ndarray) -> int | None:
    """What makes these few rows integers: 1, or 255 for bytes that were divided by that."""
    if (sample == np.rint(sample)).all():
        return 1
    levels = sample[-1] * _BYTE_LEVELS
    are_levels = (np.abs(levels - np.rint(levels)) < 1e-3).all()
    # Across a few levels, the rounding of the division would count beside the spread.
    return _BYTE_LEVELS if are_levels and np.ptp(sample) >= 0.25 else None


def shifted(block: Block, origin: np.ndarray | None) -> Block:
    """``block − origin``. In a sparse block, that fills the columns where ``origin`` is not zero."""
    if issparse(block):
        return csr.shifted(block, origin)
    return block if origin is None else cast(block, origin.dtype) - to_device(block, origin)


def shifted_rows(block: Block, origin: np.ndarray) -> Block:
    """A dense block less one value for each row, in the dtype of those values."""
    if isinstance(block, np.ndarray):
        return block - origin[:, None]
    return cast(block, origin.dtype) - to_device(block, origin)[:, None]


def to_dense(block: Block) -> np.ndarray:
    """The block as a NumPy array on the host."""
    return _csr(block).toarray() if issparse(block) else to_host(block)


def affine(block: Block, factor: np.ndarray | None, shift: np.ndarray | None, dtype: np.dtype) -> Block:
    """``block · factor + shift``, column by column, as ``dtype``. A sparse block takes no shift."""
    if issparse(block):
        rows = _csr(block)
        values = rows.data if factor is None else rows.data * factor[rows.indices]
        return csr_array((values.astype(dtype), rows.indices.copy(), rows.indptr.copy()), shape=rows.shape)
    if factor is not None:
        block = cast(block, factor.dtype) * to_device(block, factor)
    if shift is not None:
        block = block + cast(to_device(block, shift), numpy_dtype(block))
    return cast(block, dtype)


def peaks(block: Block) -> np.ndarray:
    """The largest magnitude in each column; NaN where one is NaN."""
    if issparse(block):
        rows = _csr(block)
        largest = np.zeros(rows.shape[1])
        np.maximum.at(largest, rows.indices, np.abs(rows.data))
        return largest
    xp = namespace(block)
    return to_host(xp.max(xp.abs(cast(block, float_dtype(numpy_dtype(block)))), axis=0)).astype(np.float64)


def stored_values(block: Block) -> np.ndarray:
    """The cells of a dense block, or the entries of a sparse one."""
    return _csr(block).data if issparse(block) else block


def with_values(block: Block, values: np.ndarray) -> Block:
    """A block of the same shape and pattern, whose `stored_values` are these."""
    return csr.with_values(block, values) if issparse(block) else values


def slice_rows(block: Block, start: int, stop: int) -> Block:
    """``block[start:stop]`` as a view."""
    stop = min(stop, block.shape[0])
    return csr.row_range(block, start, stop) if issparse(block) else block[start:stop, :]


def take(block: Block, indices: np.ndarray, axis: int = 0) -> Block:
    """Some rows or columns by number, in a block of the same kind."""
    if issparse(block) or isinstance(block, np.ndarray):
        return block[:, indices] if axis else block[indices]
    return namespace(block).take(block, to_device(block, indices), axis=axis)


def stack(parts: Sequence[Block]) -> Block:
    """Blocks one under another. The result is sparse if any of them is."""
    if any(map(issparse, parts)):
        return vstack([csr_array(part) for part in parts], "csr")
    return namespace(parts[0]).concat(list(parts), axis=0)


def to_csr(block: Block, dtype: np.dtype) -> csr_array:
    """The block as CSR on the host, in this dtype. A sparse block shares its indices with the result."""
    if issparse(block):
        return block if block.dtype == dtype else with_values(block, stored_values(block).astype(dtype))
    # SciPy's own conversion goes through coordinates, and takes several times as long.
    rows = to_host(block)
    places, row_starts = np.flatnonzero(rows != 0), np.arange(len(rows) + 1) * rows.shape[1]
    indptr, index_dtype = places.searchsorted(row_starts), np.int32 if rows.size < 2**31 else np.int64
    columns = (places - row_starts[:-1].repeat(np.diff(indptr))).astype(index_dtype)
    values = rows.take(places).astype(dtype, copy=False)
    return csr_array((values, columns, indptr.astype(index_dtype)), rows.shape)


def scale_rows(block: Block, factors: np.ndarray) -> Block:
    """Each row times its factor."""
    if issparse(block):
        return with_values(block, stored_values(block) * np.repeat(factors, np.diff(_csr(block).indptr)))
    return block * to_device(block, factors)[:, None]


def zero_rows(block: Block, chosen: np.ndarray) -> Block:
    """The block with zeros in the rows that a mask picks, even where they held NaN or infinity."""
    values = stored_values(block)
    xp = namespace(values)
    mask = (
        np.repeat(chosen, np.diff(_csr(block).indptr))
        if issparse(block)
        else to_device(block, chosen)[:, None]
    )
    return with_values(block, xp.where(mask, xp.zeros((), dtype=values.dtype, device=values.device), values))


def row_sums(block: Block) -> np.ndarray:
    """The sum of each row, on the block's device."""
    return block.sum(axis=1) if issparse(block) else namespace(block).sum(block, axis=1)


def row_squares(block: Block) -> np.ndarray:
    """The squared length of each row, on the block's device, in its float dtype."""
    values = cast(stored_values(block), float_dtype(numpy_dtype(block)))
    if issparse(block):
        return row_sums(with_values(block, values * values))
    return namespace(block).vecdot(values, values)


def group_sums(
    block: Block, groups: np.ndarray, n_groups: int, weights: np.ndarray | None = None
) -> np.ndarray:
    """The weighted sum of the rows in each group, in double precision on the host."""
    groups, n_rows = to_host(groups), block.shape[0]
    weights = np.ones(n_rows) if weights is None else to_host(weights).astype(np.float64, copy=False)
    members = csc_array((weights, groups, np.arange(n_rows + 1)), shape=(n_groups, n_rows))
    if issparse(block) or isinstance(block, np.ndarray):
        return to_dense(members @ block)
    return transposed_times(block, None, members.T.toarray()).T


def add_into(out: np.ndarray, block: Block) -> None:
    """``out += block`` for a block on the host. A sparse one touches only its entries."""
    if issparse(block):
        rows = _csr(block)
        out[np.repeat(np.arange(len(out)), np.diff(rows.indptr)), rows.indices] += rows.data
    else:
        out += block


def _csr(block: Block) -> csr_array:
    """A block that is known to be sparse, for the type checker."""
    return block


def _check_operands(
    block: Block, origin: np.ndarray | None, left: np.ndarray | None = None, right: np.ndarray | None = None
) -> None:
    """Compiled loops check no bounds, and an operand may come from a model file."""
    n_rows, n_columns = block.shape
    for operand, length in ((origin, n_columns), (left, n_rows), (right, n_columns)):
        if operand is not None and operand.shape[: 2 if operand is origin else 1] != (length,):
            raise ValueError(
                f"An operand of shape {operand.shape} does not fit rows of shape {block.shape}. "
                "If the model came from a file, that file is damaged."
            )
