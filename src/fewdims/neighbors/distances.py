"""Squared Euclidean distances by a matrix product, with the pairs that cancel measured again."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import csr_array, random_array

from fewdims.kernels.buffers import spans
from fewdims.kernels.switch import Job
from fewdims.matrix import blocks, pool, progress, require_memory, select_backend
from fewdims.matrix.devices import cast, namespace, numpy_dtype, to_device
from fewdims.typing import Block, BoolArray, FloatArray, IntArray

from .targets import Targets

# By bytes of a float: under this fraction of the two squared norms, a product has lost too many digits.
CANCELLED = {4: 2.0**-6, 8: 2.0**-12}
_STRIPE_ROWS = 256
_SECONDS_PER_SPARSE_PRODUCT = 5e-9


def squared_distances(block: Block, targets: Targets) -> FloatArray:
    """The squared Euclidean distance from each row to each target.

    Parameters
    ----------
    block : array or CSR of shape (n_rows, n_columns)
        It may be on a device.
    targets : Targets

    Returns
    -------
    array of shape (n_rows, n_targets)
        On the block's device, right to about 11 digits (4 in float32), and 0 for equal points. It is float32
        only if both sides are dense and float32.
    """
    return _squared_distances(block, targets, len(targets))


def pairwise_distances(rows: Block, *, squared: bool = False) -> FloatArray:
    """The Euclidean distance between every two rows, computed on the thread pool.

    Parameters
    ----------
    rows : ndarray or CSR of shape (n_rows, n_columns)
    squared : bool, default=False

    Returns
    -------
    ndarray of shape (n_rows, n_rows)
        Float64, exactly symmetric, and as accurate as `squared_distances`.
    """
    n_rows = rows.shape[0]
    require_memory(8 * n_rows**2, f"The distances between {n_rows:,} rows", "Use a sample of the rows.")
    targets = Targets(rows.astype(np.float64, copy=False))
    whole = select_backend(rows, dense=_small_whole_numbers, csr=lambda _: None)(targets)

    def fill(out: FloatArray, stripe: slice) -> None:
        if whole is None:
            part = _squared_distances(targets.points[stripe], targets, stripe.stop)
        else:
            part = (-2 * whole[stripe]) @ whole[: stripe.stop].T + targets.norms[: stripe.stop]
            part += targets.norms[stripe, None]
        if squared:
            out[stripe, : stripe.stop] = part
        else:
            np.sqrt(part, out=out[stripe, : stripe.stop])

    return symmetric_matrix(n_rows, fill)


def symmetric_matrix(
    n_rows: int, fill: Callable[[FloatArray, slice], object], dtype: DTypeLike = np.float64
) -> FloatArray:
    """A matrix with a diagonal of zeros, from ``fill(out, stripe)``, which writes some rows up to it."""
    out, stripes = np.empty((n_rows, n_rows), dtype), list(spans(n_rows, 1, _STRIPE_ROWS))

    def fill_stripe(stripe: slice) -> None:
        fill(out, stripe)
        progress.report("distances", n_rows**2 - stripe.start**2, n_rows**2)

    def mirror(stripe: slice) -> None:
        triangle = np.tril(out[stripe, stripe], -1)
        out[stripe, stripe] = triangle + triangle.T
        for tile in spans(stripe.start, 1, _STRIPE_ROWS):
            out[tile, stripe] = out[stripe, tile].T

    # Mirroring at once would have the threads race to touch the same fresh pages.
    pool.each(fill_stripe, reversed(stripes))
    pool.each(mirror, reversed(stripes))
    return out


def _small_whole_numbers(targets: Targets) -> FloatArray | None:
    """The shifted points in float32 if their products are exact in it, as those of pixels and counts are."""
    # No partial sum of a product exceeds the largest squared norm.
    if targets.norms.max() >= 2**24 or (targets.shifted != np.rint(targets.shifted)).any():
        return None
    return targets.shifted.astype(np.float32)


def _squared_distances(block: Block, targets: Targets, n_targets: int) -> FloatArray:
    backend = _backend(block, targets)
    squares, own_norms, norms = backend.products(block, targets, n_targets)
    squares += own_norms[:, None]
    squares += norms
    xp, dtype = namespace(squares), numpy_dtype(squares)
    # Two points that cancel have about equal norms, so one norm will do for the sum of both.
    doubtful = squares < norms * (2.5 * CANCELLED[dtype.itemsize])
    cells = xp.nonzero(xp.reshape(doubtful, (-1,)))[0]
    if not cells.shape[0]:
        return squares
    measured = backend.paired(block, cells // n_targets, targets, cells % n_targets)
    put = select_backend(squares, dense=_put_in_place, csr=_put_in_place, device=_put_by_lookup)
    return put(squares, doubtful, cells, cast(measured, dtype))


def _put_in_place(squares: FloatArray, mask: BoolArray, cells: IntArray, values: FloatArray) -> FloatArray:
    squares.put(cells, values)
    return squares


def _put_by_lookup(squares: FloatArray, mask: BoolArray, cells: IntArray, values: FloatArray) -> FloatArray:
    """Arrays on a device may be immutable, so each masked cell looks up its own new value."""
    xp = namespace(squares)
    ranks = xp.cumulative_sum(xp.astype(xp.reshape(mask, (-1,)), cells.dtype)) - 1
    return xp.where(mask, xp.reshape(xp.take(values, xp.clip(ranks, min=0)), squares.shape), squares)


class _Backend(Protocol):
    def products(self, block: Block, targets: Targets, stop: int) -> tuple[FloatArray, ...]:
        """−2x·t for the targets up to ``stop``, the squared norms of the rows, and those of the targets."""

    def paired(self, block: Block, rows: IntArray, targets: Targets, columns: IntArray) -> FloatArray:
        """The squared distance from ``block[rows[i]]`` to target ``columns[i]``, from the differences."""


class DenseBackend:
    """Dense rows, on any device, against dense targets."""

    def products(self, block: Block, targets: Targets, stop: int) -> tuple[FloatArray, ...]:
        targets = targets.as_precise_as(numpy_dtype(block))
        rows = cast(block, targets.points.dtype) - to_device(block, targets.origin)
        own_norms, others = blocks.row_squares(rows), to_device(block, targets.shifted[:stop])
        # Scale whichever is smaller: the rows, or their products.
        if rows.shape[1] <= stop:
            rows *= -2
            products = rows @ others.T
        else:
            products = rows @ others.T
            products *= -2
        return products, own_norms, to_device(block, targets.norms[:stop])

    def paired(
        self, block: Block, rows: IntArray, targets: Targets, columns: IntArray, *, in_order: bool = False
    ) -> FloatArray:
        """With ``in_order``, the terms are added one by one, which a kernel can repeat to the last bit."""
        xp, points = namespace(block), to_device(block, targets.points)
        # A device may lack float64.
        dtype = np.dtype(np.float64) if xp is np else targets.as_precise_as(numpy_dtype(block)).points.dtype

        def measure(part: slice) -> FloatArray:
            steps = cast(xp.take(block, rows[part], axis=0), dtype)
            steps -= cast(xp.take(points, columns[part], axis=0), dtype)
            return np.cumsum(steps * steps, axis=1)[:, -1].copy() if in_order else blocks.row_squares(steps)

        return xp.concat([measure(part) for part in spans(rows.shape[0], block.shape[1], 2**16)])


class _SparseRowsBackend:
    """CSR rows against dense targets."""

    def products(self, block: Block, targets: Targets, stop: int) -> tuple[FloatArray, ...]:
        products = np.multiply(blocks.times(block, None, targets.columns)[:, :stop], -2, order="C")
        return products, blocks.row_squares(block.astype(np.float64)), targets.unshifted_norms[:stop]

    def paired(self, block: Block, rows: IntArray, targets: Targets, columns: IntArray) -> FloatArray:
        def measure(part: slice) -> FloatArray:
            picked = blocks.to_dense(block[rows[part]]).astype(np.float64)
            return blocks.row_squares(picked - targets.points[columns[part]])

        return np.concatenate([measure(part) for part in spans(len(rows), block.shape[1])])


class _SparseTargetsBackend:
    """Rows of either kind against CSR targets."""

    def products(self, block: Block, targets: Targets, stop: int) -> tuple[FloatArray, ...]:
        rows, columns = csr_array(block, dtype=np.float64), csr_array(targets.columns)
        n_products = float(np.diff(columns.indptr)[rows.indices].sum(dtype=np.float64))
        multiply = SPARSE_PRODUCT.choose("float64", n_products * _SECONDS_PER_SPARSE_PRODUCT)
        return (
            multiply(-2 * rows, columns)[:, :stop],
            blocks.row_squares(rows),
            targets.unshifted_norms[:stop],
        )

    def paired(self, block: Block, rows: IntArray, targets: Targets, columns: IntArray) -> FloatArray:
        own, width = csr_array(block, dtype=np.float64), targets.points.size // len(targets) + 1
        steps = (own[rows[part]] - targets.points[columns[part]] for part in spans(len(rows), width))
        return np.concatenate([blocks.row_squares(step) for step in steps])


def _backend(block: Block, targets: Targets) -> _Backend:
    dense: _Backend = DenseBackend()
    to_dense_targets = select_backend(block, dense=dense, csr=_SparseRowsBackend())
    return select_backend(targets.points, dense=to_dense_targets, csr=_SparseTargetsBackend())


# The dense product of two CSR matrices. SciPy builds a sparse result first, which is nearly full.
SparseProduct = Callable[[csr_array, csr_array], FloatArray]


def _compiled_product() -> SparseProduct:
    from .sparse_kernels import dense_product

    return dense_product


def _product_example(multiply: SparseProduct, variant: str) -> Sequence[np.ndarray]:
    rows = random_array((30, 20), density=0.2, format="csr", rng=np.random.default_rng(0))
    return [multiply(rows, csr_array(rows.T))]


SPARSE_PRODUCT: Job[SparseProduct] = Job(
    "sparse_distances", lambda rows, columns: (rows @ columns).toarray(), _compiled_product, _product_example
)
