"""PCA and TruncatedSVD. A fit's figure is the variance that it keeps."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn import decomposition

import fewdims as fd
from benchmarks.survey.inputs import frame, sparse, table
from benchmarks.survey.measure import Call, Corner, Growth
from benchmarks.survey.methods import estimator_calls

BOTH_WAYS = ("transform", "inverse_transform")
EVERYTHING = (*BOTH_WAYS, "transform one row", "inverse_transform one row", "score_samples", "save and load")


def kept(model: Any) -> float:
    return float(model.explained_variance_.sum())


def pca(make: Callable[[], Any], k: Any, solvers: str, *methods: str, **options: Any) -> Iterator[Call]:
    peers = {f"scikit-learn {s}": partial(decomposition.PCA, k, svd_solver=s) for s in solvers.split()}
    return estimator_calls(partial(fd.PCA, k), peers, make(), quality=kept, methods=methods, **options)


def truncated(make: Callable[[], Any], k: int, *methods: str) -> Iterator[Call]:
    peers = {"scikit-learn arpack": partial(decomposition.TruncatedSVD, k, algorithm="arpack")}
    return estimator_calls(partial(fd.TruncatedSVD, k), peers, make(), quality=kept, methods=methods)


def batches(n_batches: int, n_rows: int, n_columns: int, k: int) -> Iterator[Call]:
    parts = np.split(table(n_batches * n_rows, n_columns), n_batches)

    def fitted(kind: Any) -> Any:
        model = kind(k)
        for part in parts:
            model.partial_fit(part)
        return kept(model)

    peers = {"IncrementalPCA": partial(fitted, decomposition.IncrementalPCA)}
    yield Call("partial_fit", partial(fitted, fd.PCA), peers, float)


def corner(name: str, calls: Callable[..., Iterator[Call]], *args: Any, **options: Any) -> Corner:
    return Corner(name, partial(calls, *args, **options))


GRAM, SMALL, KRYLOV = "covariance_eigh", "covariance_eigh full", "arpack"

CORNERS = [
    corner("30 × 5", pca, partial(table, 30, 5), 2, SMALL, *EVERYTHING),
    corner("500 × 20", pca, partial(table, 500, 20), 5, SMALL, *BOTH_WAYS),
    corner("500 × 20 frame", pca, lambda: frame(table(500, 20)), 5, SMALL, "transform", "transform one row"),
    corner("2,000 × 64", pca, partial(table, 2_000, 64), 10, GRAM, *BOTH_WAYS),
    corner("20,000 × 300", pca, partial(table, 20_000, 300), 30, GRAM, *EVERYTHING),
    corner("5M × 10", pca, partial(table, 5_000_000, 10), 3, GRAM, *BOTH_WAYS),
    corner("1M × 40 float32", pca, partial(table, 1_000_000, 40, np.float32), 8, GRAM, *BOTH_WAYS),
    corner(
        "100,000 × 100 Fortran", pca, lambda: np.asfortranarray(table(100_000, 100)), 10, GRAM, "transform"
    ),
    corner("300,000 × 30 frame", pca, lambda: frame(table(300_000, 30)), 5, GRAM, "transform"),
    corner("50,000 × 200, 90% of the variance", pca, partial(table, 50_000, 200), 0.9, GRAM),
    corner("2,000 × 2,000", pca, partial(table, 2_000, 2_000), 20, KRYLOV, "transform"),
    corner("1,500 × 1,500 flat", pca, partial(table, 1_500, 1_500, power=0), 10, f"{KRYLOV} {GRAM}"),
    corner("60 × 1,000", pca, partial(table, 60, 1_000), 5, f"{KRYLOV} full"),
    corner("200 × 50,000", pca, partial(table, 200, 50_000), 10, KRYLOV, *BOTH_WAYS),
    corner("3,000 × 400, k = 390", pca, partial(table, 3_000, 400), 390, GRAM, "transform"),
    corner("600 × 600, all components", pca, partial(table, 600, 600), None, SMALL),
    corner(
        "CSC 30,000 × 10,000", pca, partial(sparse, 30_000, 10_000, 0.003, "csc"), 20, KRYLOV, "transform"
    ),
    corner("CSR 200,000 × 100", pca, partial(sparse, 200_000, 100, 0.05), 5, f"{KRYLOV} {GRAM}", "transform"),
    corner("20 batches of 50 × 10", batches, 20, 50, 10, 3),
    corner("10 batches of 5,000 × 200", batches, 10, 5_000, 200, 20),
    corner("SVD 100 × 40 sparse", truncated, partial(sparse, 100, 40, 0.1), 3, "transform"),
    corner("SVD very sparse", truncated, partial(sparse, 200_000, 100_000, 2e-5), 10, "transform one row"),
    corner("SVD nearly dense CSR", truncated, partial(sparse, 5_000, 800, 0.7), 20, *BOTH_WAYS),
    corner("SVD wide CSR", truncated, partial(sparse, 2_000, 200_000, 0.002), 30, "transform"),
    corner("SVD dense 10,000 × 1,000", truncated, partial(table, 10_000, 1_000), 5),
]


def fitting(make: Callable[[int], Any]) -> Callable[[int], Callable[[], Any]]:
    def prepare(size: int) -> Callable[[], Any]:
        X = make(size)
        return lambda: (fd.TruncatedSVD if issparse(X) else fd.PCA)(10).fit_transform(X)

    return prepare


GROWTHS = [
    Growth("rows of a tall table", fitting(lambda n: table(n, 100)), 50_000),
    Growth("columns of a wide table", fitting(lambda p: table(200, p)), 10_000),
    Growth("rows of a sparse matrix", fitting(lambda n: sparse(n, 20_000, 0.002)), 20_000),
]
