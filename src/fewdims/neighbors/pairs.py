"""The distance between every two rows, as a square float64 matrix. Half is computed, and then mirrored."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import issparse

from fewdims.kernels.simd import round_up
from fewdims.matrix import Block, pool, progress

from . import gap_kernels, pair_kernels
from .compiled import fixed
from .distances import CANCELLED, spans, squared_distances
from .targets import Targets

_STRIPE, _FEWEST_STRIPES = 256, 4


def euclidean_pairs(rows: Block, *, squared: bool) -> np.ndarray:
    """As accurate as `squared_distances`, for float64 rows."""
    targets = Targets(rows)

    def sparse(out: np.ndarray, stripe: slice) -> None:
        squares = squared_distances(rows[stripe], Targets(rows[: stripe.stop]))
        out[stripe, : stripe.stop] = squares if squared else np.sqrt(squares)

    if issparse(rows):
        return by_stripes(len(targets), sparse)
    shifted, norms = targets.shifted, targets.norms
    whole = _as_16_bits(shifted, norms)

    def dense(out: np.ndarray, stripe: slice) -> None:
        if whole:
            pair_kernels.whole_products(out, stripe.start, stripe.stop, *whole)
        else:
            np.matmul(shifted[stripe], shifted[: stripe.stop].T, out=out[stripe, : stripe.stop])
        pair_kernels.finish(out, stripe.start, stripe.stop, norms, targets.points, CANCELLED[8], squared)

    return by_stripes(len(targets), dense)


def pairs_by_gaps(rows: np.ndarray, metric: int) -> np.ndarray:
    """In one of the metrics of `gap_kernels`."""
    kernel, panels, rows = gap_kernels.across(metric), Targets(rows).panels, fixed(rows)
    return by_stripes(len(rows), lambda out, stripe: kernel(out[stripe], rows[stripe], panels, stripe.stop))


def _as_16_bits(rows: np.ndarray, norms: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Rows and panels for the integer kernel, if the rows are whole and short, as pixels and counts are."""
    # No value then exceeds 2¹⁵, and no partial sum of products 2³⁰.
    if norms.max() >= 2**30 or (norms != np.rint(norms)).any():
        return None
    n_rows, n_columns = rows.shape
    height = round_up(n_rows, pair_kernels.PANEL) + pair_kernels.PANEL
    small = np.zeros((height, round_up(n_columns, 2)), np.int16)
    small[:n_rows, :n_columns] = rows
    if (small[:n_rows, :n_columns] != rows).any():
        return None
    pairs = small.view(np.int32)
    return pairs, np.ascontiguousarray(pairs.reshape(-1, pair_kernels.PANEL, pairs.shape[1]).mT)


def by_stripes(n_rows: int, fill: Callable[[np.ndarray, slice], None]) -> np.ndarray:
    """``fill`` writes some rows, at least up to the diagonal."""
    out = np.empty((n_rows, n_rows))

    def work(stripe: slice) -> None:
        fill(out, stripe)
        pair_kernels.mirror(out, stripe.start, stripe.stop)
        progress.report("distances", n_rows**2 - stripe.start**2, n_rows**2)

    pool.each(work, reversed(list(spans(n_rows, 1, min(_STRIPE, -(-n_rows // _FEWEST_STRIPES))))))
    return out
