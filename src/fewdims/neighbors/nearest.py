"""The nearest targets of each row. A product rules most out, and differences decide among the rest."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array, issparse

from fewdims.matrix import Block, pool, progress
from fewdims.matrix.devices import namespace, numpy_dtype, to_device
from fewdims.matrix.protocol import BLOCK_CELLS

from .distances import are_few, between, estimate, spans, squared_distances
from .targets import Tags, Targets

Found = tuple[Block, Block]

_TASK_PRODUCTS = 2**29
_FEW_SORTED = 2**10


def nearest(block: Block, targets: Targets, k: int = 1, tags: tuple[Tags, Tags] | None = None) -> Found:
    """The numbers of the ``k`` nearest targets of each row, and their squared distances, both rows × k.

    They ascend, with the lower number first in a tie, and lie beside the block. Distances are float64 on the
    host. They are NaN or infinite for a row that is, and infinite where fewer than ``k`` targets qualify.
    ``tags`` are those of the rows and of the targets.
    """
    if issparse(targets.points):
        form, cells = _among_all, BLOCK_CELLS
    elif issparse(block):
        form, cells = _of_sparse, BLOCK_CELLS
    elif targets.repay_compiling(block):
        from . import compiled

        return compiled.nearest(block, targets, k, tags)
    elif isinstance(block, np.ndarray) and are_few(block, targets):
        form, cells = _among_all, BLOCK_CELLS
    else:
        form, cells = _of_dense, 16 * BLOCK_CELLS
    with np.errstate(invalid="ignore", over="ignore"):
        if block.shape[0] * len(targets) <= cells:
            return form(block, targets, k, tags)
        parts = spans(block.shape[0], len(targets), cells)
        return _joined([form(block[at, :], targets, k, tags and (tags[0][at], tags[1])) for at in parts])


def search(rows: Block, targets: Targets, k: int = 1, tags: tuple[Tags, Tags] | None = None) -> Found:
    """`nearest` on all threads, for a NumPy array or CSR matrix."""
    find: Callable[..., Found]
    if issparse(rows) or issparse(targets.points):
        find, _ = nearest, targets.columns
    elif targets.repay_compiling(rows):
        from . import compiled

        find, _ = compiled.nearest, targets.packed
    else:
        return nearest(rows, targets, k, tags)
    n_rows, most = rows.shape[0], max(_TASK_PRODUCTS // max(targets.points.size, len(targets)), 256)
    n_tasks = -(-n_rows // (most * pool.cpus())) * pool.cpus()

    def work(part: slice) -> Found:
        progress.report("neighbours", part.stop, n_rows)
        return find(rows[part], targets, k, tags and (tags[0][part], tags[1]))

    return _joined(pool.each(work, spans(n_rows, 1, max(-(-n_rows // n_tasks), 16))))


def _joined(parts: list[Found]) -> Found:
    xp, (numbers, squares) = namespace(parts[0][0]), zip(*parts, strict=True)
    return parts[0] if len(parts) == 1 else (xp.concat(numbers), xp.concat(squares))


def _bounds(block: Block, targets: Targets) -> tuple[Block, Block]:
    """Squared distances, and how far rounding can have moved them at the very most."""
    squares, own, norms = estimate(block, targets)
    slack = own[:, None] + norms
    precision = np.finfo(numpy_dtype(squares))
    slack *= (block.shape[1] + 8) * float(precision.eps)
    slack += float(precision.tiny)
    return squares, slack


def _contenders(squares: Block, slack: Block, k: int) -> Block:
    """Which targets may be among the nearest. NaN rules nothing out."""
    xp, upper = namespace(squares), squares + slack
    if k == 1:
        bar = xp.min(upper, axis=1, keepdims=True)
    else:
        bar = (np.partition(upper, k - 1) if xp is np else xp.sort(upper, axis=1, stable=False))[:, k - 1 : k]
    return ~(squares - slack > bar)


def _of_dense(block: Block, targets: Targets, k: int, tags: tuple[Tags, Tags] | None) -> Found:
    """In the array API, but for the tags."""
    xp, points = namespace(block), to_device(block, targets.points)
    squares, slack = _bounds(block, targets)
    dtype = np.dtype(np.float64) if xp is np else numpy_dtype(squares)
    if tags:
        divisors = _divisors(*tags)
        squares, slack = np.where(divisors > 0, squares, np.inf) / np.abs(divisors), slack / np.abs(divisors)
    contending = _contenders(squares, slack, k)
    most = int(xp.max(xp.count_nonzero(contending, axis=1)))
    losing = xp.astype(~contending, xp.int8)
    numbers = xp.argmin(losing, axis=1)[:, None] if most == 1 else xp.argsort(losing, stable=True)[:, :most]
    contenders = (xp.take(points, numbers[:, j], axis=0) for j in range(most))
    exact = xp.stack([between(block, each, dtype) for each in contenders], axis=1)
    if tags:
        divisors = np.take_along_axis(divisors, numbers, axis=1)
        exact = np.where(divisors > 0, exact / divisors, np.inf)
    if most == 1:
        return numbers, exact
    order = xp.argsort(exact, axis=1, stable=True)[:, :k]
    return xp.take_along_axis(numbers, order, axis=1), xp.take_along_axis(exact, order, axis=1)


def _divisors(rows: Tags, targets: Tags) -> np.ndarray:
    """What each squared distance is divided by, and −1 within a group."""
    own, other = rows.sizes, targets.sizes
    sized = 1.0 if own is None or other is None else 1 / own[:, None] + 1 / other
    return np.where(rows.group[:, None] == targets.group, -1.0, sized)


def _of_sparse(block: Block, targets: Targets, k: int, tags: tuple[Tags, Tags] | None) -> Found:
    """Only rows in doubt are made dense, a few at a time."""
    if tags:
        raise TypeError("Tags need dense rows.")
    squares, slack = _bounds(block, targets)
    numbers, found = least_of(squares, k)
    cancelled = np.take_along_axis(slack, numbers, axis=1) > 1e-7 * found
    doubtful = np.flatnonzero(cancelled.any(axis=1) | (_contenders(squares, slack, k).sum(axis=1) > k))
    for part in spans(len(doubtful), block.shape[1]):
        rows = doubtful[part]
        numbers[rows], found[rows] = nearest(block[rows].toarray(), targets, k)
    return numbers, found


def _among_all(block: Block, targets: Targets, k: int, tags: tuple[Tags, Tags] | None) -> Found:
    """Every distance is measured, since they are few or the targets are sparse."""
    if issparse(targets.points):
        squares = squared_distances(csr_array(block), targets)
    else:
        from scipy.spatial.distance import cdist

        squares = cdist(block, targets.points, "sqeuclidean")
    if tags:
        divisors = _divisors(*tags)
        squares = np.where(divisors > 0, squares / divisors, np.inf)
    return least_of(squares, k)


def least_of(squares: np.ndarray, k: int) -> Found:
    """The places and values of the ``k`` least in each row, in order."""
    if k == 1:
        return squares.argmin(axis=1, keepdims=True), squares.min(axis=1, keepdims=True)
    if squares.size <= _FEW_SORTED:
        return squares.argsort(axis=1, stable=True)[:, :k], np.sort(squares, axis=1)[:, :k]
    places = np.flatnonzero(~(squares > np.partition(squares, k - 1)[:, k - 1 : k]))
    rows = places // squares.shape[1]
    places = places[np.lexsort((squares.take(places), rows))]
    places = places[rows.searchsorted(np.arange(len(squares)))[:, None] + np.arange(k)]
    return places % squares.shape[1], squares.take(places)
