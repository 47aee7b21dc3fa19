"""Whole scripts in a new process, beside the same script with scikit-learn's import."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import joblib
import numpy as np
from scipy.sparse import csr_array
from sklearn import cluster, decomposition

import fewdims as fd
from benchmarks.case import Case, Measure, Race, SelfTimed
from benchmarks.datasets import blobs, falling, mnist, scratch, tfidf
from benchmarks.measures import INERTIA
from benchmarks.programs import run_script

FIT = """
import pickle
from {module} import {estimator} as Estimator
X = pickle.load(open("input.pickle", "rb"))
model = Estimator({arguments}).fit(X)
print({figure})
"""
FIRST_CALL = """
import pickle, time
from {module} import load
X, model = pickle.load(open("input.pickle", "rb")), load("{path}")
start = time.perf_counter()
answer = model.{method}(X)
print(time.perf_counter() - start)
pickle.dump(answer, open("answer.pickle", "wb"))
"""
VARIANCE = Measure("explained variance ratio", "higher")


@dataclass(frozen=True)
class Script:
    """``figure`` is an expression for the accuracy of ``model``."""

    module: str
    estimator: str
    arguments: str
    figure: str
    measure: Measure
    peer_options: str = ""


def write_input(X: np.ndarray | csr_array) -> None:
    (scratch() / "input.pickle").write_bytes(pickle.dumps(X))


def fit(script: Script, load: Callable[[], np.ndarray | csr_array], cold: bool) -> Race:
    write_input(load())
    source = partial(FIT.format, estimator=script.estimator, figure=script.figure)
    ours = source(module="fewdims", arguments=script.arguments)
    peer = source(module=f"sklearn.{script.module}", arguments=f"{script.arguments}, {script.peer_options}")
    return Race(partial(run_script, ours, cold=cold), {"scikit-learn": partial(run_script, peer)}, float)


def first_call(kind: str) -> Race:
    """Only the first call of the loaded model is timed."""
    X = blobs(5_000, 200, 10)[0]
    write_input(X)
    module, method = {"PCA": (decomposition, "transform"), "KMeans": (cluster, "predict")}[kind]
    getattr(fd, kind)(10).fit(X).save(scratch() / "model.fdm")
    joblib.dump(getattr(module, kind)(10, random_state=0).fit(X), scratch() / "model.joblib")

    def call(module: str, path: str) -> SelfTimed[np.ndarray]:
        seconds = run_script(FIRST_CALL.format(module=module, path=path, method=method), cold=True)
        return SelfTimed(pickle.loads((scratch() / "answer.pickle").read_bytes()), float(seconds))

    def explained(answer: np.ndarray) -> float:
        """The share of the variance that the scores, or the clusters' indicators, explain."""
        design = answer if answer.ndim == 2 else np.eye(10)[answer]
        centred = X - X.mean(axis=0)
        return 1 - np.linalg.lstsq(design, centred)[1].sum() / np.sum(centred**2)

    peers = {"scikit-learn": partial(call, "joblib", "model.joblib")}
    return Race(partial(call, "fewdims", "model.fdm"), peers, explained)


def small() -> np.ndarray:
    return blobs(5_000, 200, 10)[0]


RATIO = "model.explained_variance_ratio_.sum()"
PCA = Script("decomposition", "PCA", "50", RATIO, VARIANCE)
SVD = Script("decomposition", "TruncatedSVD", "50", RATIO, VARIANCE, "algorithm='arpack', tol=1e-9")
NMF = Script(
    "decomposition", "NMF", "20", "model.reconstruction_err_", Measure("error", "lower"), "max_iter=20"
)
KMEANS = Script("cluster", "KMeans", "10", "model.inertia_", INERTIA, "random_state=0")
WARD = Script(
    "cluster",
    "AgglomerativeClustering",
    "10",
    "sum(X[model.labels_ == c].var(axis=0).sum() * (model.labels_ == c).sum() for c in range(10))",
    INERTIA,
)
SCRIPTS = [
    ("PCA, 5,000 × 200, k = 50", PCA, partial(falling, 5_000, 200)),
    ("PCA, 80,000 × 768 float64, k = 50", PCA, partial(falling, 80_000, 768)),
    ("PCA, MNIST uint8, k = 50", PCA, mnist),
    ("Truncated SVD, TF-IDF, k = 50", SVD, tfidf),
    ("NMF, TF-IDF, k = 20", NMF, tfidf),
    ("k-means, 5,000 × 200, k = 10", KMEANS, small),
    ("k-means, MNIST 30,000 × 784 float32, k = 10", KMEANS, lambda: mnist()[:30_000].astype(np.float32)),
    ("Ward linkage, 5,000 × 200", WARD, small),
]
CASES = [
    *(
        Case(name, "cold script" if cold else "script", partial(fit, script, load, cold), script.measure, 0.9)
        for cold in (True, False)
        for name, script, load in SCRIPTS
    ),
    *(
        Case(
            f"First {method} of a loaded {kind}, 5,000 × 200",
            "cold script",
            partial(first_call, kind),
            Measure("explained variance ratio", "higher", rtol=0.01),
            max_seconds=0.3,
        )
        for kind, method in (("PCA", "transform"), ("KMeans", "predict"))
    ),
]
