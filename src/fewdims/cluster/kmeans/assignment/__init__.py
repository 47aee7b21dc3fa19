"""The assignment step of k-means: a backend for each kind of block, and the choice among them."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fewdims.kernels.switch import Job
from fewdims.matrix import Matrix, as_matrix, n_stored, select_backend

from .csr import CSR_STEPS, CsrBackend
from .portable import PortableBackend
from .protocol import Backend, Entries

# What the portable backend spends in an iteration, in seconds: on each cell, on each pair of a row and a
# centre, on each multiplication, and on each multiplication of a sparse entry.
_CELL_SECONDS, _PAIR_SECONDS, _PRODUCT_SECONDS, _ENTRY_SECONDS = 4e-10, 1e-9, 1.5e-11, 5e-10


def _compiled() -> Backend:
    from .compiled import CompiledBackend

    return CompiledBackend()


def _example(backend: Backend, variant: str) -> list[np.ndarray]:
    """Two iterations on short rows and on long ones, which keep a bound for each centre."""
    rng, results = np.random.default_rng(0), []
    for n_columns in (3, 130):
        rows = (40 * rng.random((90, 3)) @ rng.random((3, n_columns))).astype(variant)
        centres = rows[:20].astype(np.float32 if variant == "float32" else np.float64)
        assigner = backend.assigner(centres, as_matrix(rows))
        first = assigner(rows, None, None)
        results.append(first.labels.copy())
        shifts = np.full(len(centres), 1.001 * n_columns**0.5)
        labels = assigner.moved(centres + 1, shifts)(rows, first.labels, first.bounds).labels
        entries = Entries(np.arange(len(rows)), labels, rng.normal(size=len(rows)))
        sums = backend.sums(rows, entries, centres.astype(np.float64), len(centres))
        results += [labels, backend.residuals(centres)(rows, labels), np.asarray(sums)]
    return results


KMEANS: Job[Backend] = Job("kmeans", PortableBackend(), _compiled, _example, ("float64", "float32", "uint8"))


def backend_for(matrix: Matrix, n_clusters: int, dtype: np.dtype, n_passes: int = 1) -> Backend:
    """The backend for about ``n_passes`` assignments of these rows to centres of this dtype."""
    cell_seconds = _CELL_SECONDS + n_clusters * _PRODUCT_SECONDS
    seconds = n_passes * (n_stored(matrix) * cell_seconds + matrix.shape[0] * n_clusters * _PAIR_SECONDS)
    variant = "uint8" if matrix.dtype == np.uint8 and dtype == np.float64 else dtype.name
    dense: Callable[[], Backend] = partial(KMEANS.choose, variant, seconds)

    def csr() -> Backend:
        return CsrBackend(
            CSR_STEPS.choose("float64", seconds + n_passes * n_stored(matrix) * n_clusters * _ENTRY_SECONDS)
        )

    return select_backend(matrix, dense=dense, csr=csr, device=PortableBackend)()
