"""On a Dask cluster of two single-threaded processes, with the rows already on the workers."""

import logging
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

import fewdims as fd
from benchmarks.case import Case, Race
from benchmarks.datasets import falling
from benchmarks.measures import INERTIA, RESIDUAL, inertia, pca_residual

if TYPE_CHECKING:
    from dask.array import Array
    from distributed import Client


def on_workers() -> tuple[np.ndarray, "Array", "Client"]:
    import dask.array
    from distributed import Client, wait

    client = Client(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        silence_logs=logging.ERROR,
    )
    X = falling(200_000, 256)
    parts = [dask.array.from_delayed(f, (25_000, 256), float) for f in client.scatter(np.split(X, 8))]
    rows = dask.array.concatenate(parts).persist()
    wait(rows)
    return X, rows, client


def pca() -> Race:
    from dask_ml.decomposition import PCA

    X, rows, client = on_workers()
    # Without power iterations its randomized solver is quick, but off in the first digit.
    peers = {
        "dask-ml full": lambda: PCA(20, svd_solver="full").fit(rows),
        "dask-ml randomized": lambda: PCA(20, svd_solver="randomized", iterated_power=2, random_state=0).fit(
            rows
        ),
    }
    return Race(
        lambda: fd.PCA(20).fit(rows),
        peers,
        partial(pca_residual, X),
        client.close,
    )


def kmeans() -> Race:
    from dask_ml.cluster import KMeans

    X, rows, client = on_workers()
    options = {"n_clusters": 20, "init": X[:20].copy(), "max_iter": 15, "tol": 0}
    return Race(
        lambda: fd.KMeans(**options).fit(rows),
        {"dask-ml": lambda: KMeans(**options).fit(rows)},
        lambda model: inertia(X, model.cluster_centers_),
        client.close,
    )


CASES = [
    Case("Dask PCA, 200,000 × 256, k = 20", "estimator", pca, RESIDUAL, 2),
    Case("Dask k-means, 200,000 × 256, k = 20, 15 iterations", "estimator", kmeans, INERTIA, 2),
]
