"""Awkward input and processes, for the methods that stand on neighbours."""

import multiprocessing
import warnings

import numpy as np
import pytest
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits


def untidy_csr(X):
    """Read-only CSR with 64-bit indices in reverse, and each cell stored as two halves."""
    n_rows, n_columns = X.shape
    columns = np.arange(n_columns, dtype=np.int64)[::-1].repeat(2)
    parts = np.repeat(X[:, ::-1] / 2, 2), np.tile(columns, n_rows), len(columns) * np.arange(n_rows + 1)
    for part in parts:
        part.flags.writeable = False
    rows = csr_array(X.shape)
    rows.data, rows.indices, rows.indptr = parts
    return rows


def on_threads(count, work):
    with pytest.MonkeyPatch.context() as patch, threadpool_limits(count):
        patch.setattr("fewdims.matrix.pool.cpus", lambda: count)
        return work()


def after_fork(work):
    if "fork" not in multiprocessing.get_all_start_methods():
        pytest.skip("no fork here")
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        context.Process(target=lambda: results.put(work()), daemon=True).start()
    return results.get(timeout=120)
