"""Manifold learning."""

from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.datasets import make_swiss_roll
from sklearn.manifold import LocallyLinearEmbedding
from sklearn.manifold._locally_linear import barycenter_kneighbors_graph

import fewdims as fd
from benchmarks.case import Case, Measure, Race
from benchmarks.datasets import mnist

NEIGHBOURS = 12
RECONSTRUCTION = Measure("reconstruction error", "lower", rtol=0.01)


def lle(load: Callable[[], np.ndarray]) -> Race:
    X = load()
    weights = barycenter_kneighbors_graph(X, NEIGHBOURS)
    peer = LocallyLinearEmbedding(n_neighbors=NEIGHBOURS, n_jobs=-1, random_state=0)
    return Race(
        partial(fd.LocallyLinearEmbedding(n_neighbors=NEIGHBOURS).fit_transform, X),
        {"scikit-learn": partial(peer.fit_transform, X)},
        lambda embedding: np.sum((embedding - weights @ embedding) ** 2),
    )


def swiss_roll() -> np.ndarray:
    return make_swiss_roll(20_000, noise=0.05, random_state=1)[0]


CASES = [
    Case("LLE, a Swiss roll of 20,000", "estimator", partial(lle, swiss_roll), RECONSTRUCTION, 2),
    Case(
        "LLE, MNIST 3,000 × 784", "estimator", partial(lle, lambda: mnist()[-3_000:] / 255), RECONSTRUCTION, 2
    ),
]
