"""On a Dask cluster of two single-threaded processes, with the rows already on the workers."""

import logging
from typing import Any

import numpy as np

import fewdims as fd
from benchmarks.cases.engine import residual
from benchmarks.datasets import falling
from benchmarks.harness import Case, Race


def on_workers() -> tuple[np.ndarray, Any, Any]:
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
        lambda m: residual(X, m.singular_values_, m.components_, True),
        client.close,
    )


def kmeans() -> Race:
    from dask_ml.cluster import KMeans
    from sklearn.metrics import pairwise_distances_argmin_min

    X, rows, client = on_workers()
    options = {"n_clusters": 20, "init": X[:20].copy(), "max_iter": 15, "tol": 0}
    return Race(
        lambda: fd.KMeans(**options).fit(rows),
        {"dask-ml": lambda: KMeans(**options).fit(rows)},
        lambda model: np.mean(pairwise_distances_argmin_min(X, np.asarray(model.cluster_centers_))[1] ** 2),
        client.close,
    )


CASES = [
    Case("Dask PCA, 200,000 × 256, k = 20", pca, "residual", 2, 5),
    Case("Dask k-means, the same, 15 rounds from one start", kmeans, "mean square", 2, 5),
]
