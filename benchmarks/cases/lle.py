"""Locally linear embedding with 12 neighbours. Accuracy is the reconstruction error that both minimise."""

from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.datasets import make_swiss_roll
from sklearn.manifold import LocallyLinearEmbedding
from sklearn.manifold._locally_linear import barycenter_kneighbors_graph

import fewdims as fd
from benchmarks.datasets import mnist
from benchmarks.harness import Case, Race

NEIGHBOURS = 12


def embedding(load: Callable[[], np.ndarray]) -> Race:
    X = load()
    weights = barycenter_kneighbors_graph(X, NEIGHBOURS)
    peer = LocallyLinearEmbedding(n_neighbors=NEIGHBOURS, n_jobs=-1, random_state=0)
    return Race(
        partial(fd.LocallyLinearEmbedding(n_neighbors=NEIGHBOURS).fit_transform, X),
        {"scikit-learn": partial(peer.fit_transform, X)},
        lambda places: float(np.sum((places - weights @ places) ** 2)),
    )


CASES = [
    Case(f"LLE, {name}", partial(embedding, load), "error", 2, 4)
    for name, load in [
        ("a Swiss roll of 20,000", lambda: make_swiss_roll(20_000, noise=0.05, random_state=1)[0]),
        ("MNIST 5,000 × 784", lambda: mnist()[-5_000:] / 255),
    ]
]
