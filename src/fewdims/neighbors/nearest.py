"""The exact nearest targets of each row."""

from collections.abc import Callable, Sequence

import numpy as np

from fewdims.kernels.buffers import ceil_div, round_up, spans
from fewdims.kernels.switch import Job
from fewdims.matrix import pool, progress, select_backend
from fewdims.typing import Block

from .exact import DenseSearch, Found, PortableSearch, Search, SparseSearch, TagPair, concatenate
from .targets import Tags, Targets

# Portable seconds for a pair of a row and a target, for each of its columns, and for a column of a result.
_PAIR_SECONDS, _PRODUCT_SECONDS, _MEASURE_SECONDS = 5e-10, 2e-11, 2e-9
# A task ends soon enough for progress and Ctrl-C.
_TASK_PRODUCTS = 2**31
_FEWEST_ROWS = 128


def nearest(block: Block, targets: Targets, k: int = 1, tags: TagPair | None = None) -> Found:
    """The ``k`` nearest targets of each row, on one thread, so that a sweep's step can call it.

    Parameters
    ----------
    block : array or CSR of shape (n_rows, n_columns)
        It may be on a device.
    targets : Targets
    k : int, default=1
        At most the number of targets.
    tags : (Tags, Tags), optional
        Those of the rows and of the targets.

    Returns
    -------
    indices : array of shape (n_rows, k)
        Nearest first, and the lower index first in a tie.
    squares : array of shape (n_rows, k)
        Their squared distances, float64 on the host. They are not finite for a row that is not, and infinite
        where fewer than ``k`` targets qualify.
    """
    return _search_for(block, targets, k).nearest(block, targets, k, tags)


def search(rows: Block, targets: Targets, k: int = 1, tags: TagPair | None = None) -> Found:
    """`nearest` on the thread pool, for a NumPy array or a CSR matrix."""
    backend, n_rows = _search_for(rows, targets, k), rows.shape[0]
    most_rows = max(_TASK_PRODUCTS // max(targets.points.size, 16 * len(targets)), _FEWEST_ROWS)
    n_tasks = round_up(ceil_div(n_rows, most_rows), pool.cpus())

    def work(part: slice) -> Found:
        progress.report("neighbours", part.stop, n_rows)
        return backend.nearest(rows[part], targets, k, tags and (tags[0][part], tags[1]))

    return concatenate(pool.each(work, spans(n_rows, 1, max(ceil_div(n_rows, n_tasks), _FEWEST_ROWS))))


def dense_search(rows: Block, targets: Targets, k: int) -> DenseSearch:
    """The switch's choice for a search of all the dense targets from these dense rows."""
    dtype = targets.as_precise_as(rows.dtype).points.dtype
    return SEARCH.choose(dtype.name, search_seconds(rows, len(targets), k))


def search_seconds(rows: Block, n_targets: int, k: int) -> float:
    """About how long the portable search takes."""
    per_value = n_targets * _PRODUCT_SECONDS + k * _MEASURE_SECONDS
    return rows.shape[0] * n_targets * _PAIR_SECONDS + rows.size * per_value


def _search_for(block: Block, targets: Targets, k: int) -> Search:
    if block.shape[1] != targets.points.shape[1] or not 0 < k <= len(targets):
        raise ValueError(
            f"Cannot find {k} neighbours of rows of shape {block.shape} "
            f"among points of shape {targets.points.shape}."
        )
    on_host: Callable[[Block, Targets, int], Search] = dense_search
    for_block = select_backend(block, dense=on_host, csr=_sparse_search, device=_device_search)
    return select_backend(targets.points, dense=for_block, csr=_sparse_search)(block, targets, k)


def _sparse_search(block: Block, targets: Targets, k: int) -> Search:
    return SparseSearch()


def _device_search(block: Block, targets: Targets, k: int) -> Search:
    return PortableSearch()


def _compiled() -> DenseSearch:
    from .search_kernels import CompiledSearch

    return CompiledSearch()


def _example(backend: DenseSearch, variant: str) -> Sequence[np.ndarray]:
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(150, 7)).astype(variant)
    tags = Tags(np.arange(150) % 9, rng.integers(1, 9, 150).astype(float))
    found = backend.nearest(rows, Targets(rows[:100]), 5, None)
    backend.improve(rows, np.arange(0, 150, 2), Targets(rows[100:]), np.arange(100, 150), found)
    return [*found, *backend.nearest(rows, Targets(rows), 1, (tags, tags))]


SEARCH: Job[DenseSearch] = Job("nearest", PortableSearch(), _compiled, _example, ("float32", "float64"))
