"""The functions on plain matrices. The figure is the sum of the values, or the size of the result."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.linalg
from scipy.sparse import issparse
from scipy.sparse.linalg import eigsh, svds

import fewdims as fd
from benchmarks.survey.inputs import sparse, table
from benchmarks.survey.measure import Call, Corner, Growth
from benchmarks.survey.methods import size


def svd(make: Callable[[], Any], k: int | None = None, passes_through: bool = False) -> Iterator[Call]:
    X, peers = make(), {}
    if not issparse(X) and (k is None or min(X.shape) <= 1_000):
        peers["NumPy"] = partial(np.linalg.svd, X, full_matrices=False)
    if k is not None and 4 * k < min(X.shape):
        peers["PROPACK"] = partial(svds, X, k, solver="propack", maxiter=max(10 * k, 400), rng=0)
        peers["ARPACK"] = partial(svds, X, k, rng=0)
    yield Call("svd", partial(fd.svd, X, k), peers, lambda found: top_sum(found[1], k), passes_through)


def eigh(make: Callable[[], Any], k: int | None = None) -> Iterator[Call]:
    A = make()
    A, peers = A + A.T if issparse(A) else A.T @ A, {}
    if k is None:
        peers["NumPy"] = partial(np.linalg.eigh, A)
    else:
        peers["ARPACK"] = partial(eigsh, A, k, which="LA", rng=0)
        if not issparse(A):
            peers["SciPy"] = partial(scipy.linalg.eigh, A, subset_by_index=(len(A) - k, len(A) - 1))
    yield Call("eigh", partial(fd.eigh, A, k), peers, lambda found: top_sum(found[0], k), k is None)


def square(side: int) -> Iterator[Call]:
    A = table(side, side)
    positive = A.T @ A + np.eye(side)
    peers = {"SciPy": partial(scipy.linalg.eig, A), "NumPy": partial(np.linalg.eig, A)}
    yield Call("eig", partial(fd.eig, A), peers, lambda found: top_sum(np.abs(found[0]), None), True)
    peers = {"SciPy": partial(scipy.linalg.polar, A)}
    yield Call("polar", partial(fd.polar, A), peers, lambda found: size(found[1]), True)
    yield Call("sqrtm", partial(fd.sqrtm, positive), {"SciPy": partial(scipy.linalg.sqrtm, positive)}, size)


def top_sum(values: np.ndarray, k: int | None) -> float:
    return float(np.sort(values)[::-1][:k].sum())


CORNERS = [
    Corner("40 × 12", partial(svd, partial(table, 40, 12), passes_through=True)),
    Corner("2,000 × 50", partial(svd, partial(table, 2_000, 50))),
    Corner("2M × 10", partial(svd, partial(table, 2_000_000, 10))),
    Corner("500 × 500", partial(svd, partial(table, 500, 500))),
    Corner("100 × 20,000", partial(svd, partial(table, 100, 20_000))),
    Corner("2,000 × 500, k = 480", partial(svd, partial(table, 2_000, 500), 480)),
    Corner("3,000 × 3,000 float32, k = 3", partial(svd, partial(table, 3_000, 3_000, np.float32), 3)),
    Corner("4,000 × 1,200 flat, k = 15", partial(svd, partial(table, 4_000, 1_200, power=0), 15)),
    Corner("CSC 50,000 × 8,000, k = 25", partial(svd, partial(sparse, 50_000, 8_000, 0.002, "csc"), 25)),
    Corner("CSR 800 × 600, k = 6", partial(svd, partial(sparse, 800, 600, 0.02), 6)),
    Corner("symmetric 20", partial(eigh, partial(table, 40, 20))),
    Corner("symmetric 700", partial(eigh, partial(table, 1_400, 700))),
    Corner("symmetric 2,500, k = 10", partial(eigh, partial(table, 2_500, 2_500), 10)),
    Corner("sparse symmetric 20,000, k = 8", partial(eigh, partial(sparse, 20_000, 20_000, 0.001), 8)),
    Corner("square 10", partial(square, 10)),
    Corner("square 400", partial(square, 400)),
]

GROWTHS = [Growth("rows of a thin SVD", lambda n: partial(fd.svd, table(n, 50)), 50_000)]
