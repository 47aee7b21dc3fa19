"""The discriminant and regression on components. Accuracy is measured on rows that were not fitted."""

import gzip
from functools import partial

import numpy as np
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline

import fewdims as fd
from benchmarks.datasets import falling, mnist, path
from benchmarks.harness import Case, Race


def mnist_labels() -> np.ndarray:
    files = (path(f"mnist/{part}-labels-idx1-ubyte.gz") for part in ("train", "t10k"))
    return np.concatenate([np.frombuffer(gzip.decompress(f.read_bytes()), np.uint8, offset=8) for f in files])


def discriminant(whole: bool) -> Race:
    """Pixels are whole numbers, which we multiply exactly and faster; with noise added they are not."""
    X, y = mnist().astype(np.float64), mnist_labels()
    if not whole:
        X += np.random.default_rng(0).standard_normal(X.shape, np.float32)
    rows = X[:60_000], y[:60_000]
    # The default solver is several times slower, and "eigen" fails on constant pixels.
    solvers = ["lsqr"] if whole else ["lsqr", "eigen"]
    return Race(
        lambda: fd.LinearDiscriminantAnalysis().fit(*rows),
        {f"scikit-learn {name}": partial(LinearDiscriminantAnalysis(name).fit, *rows) for name in solvers},
        lambda model: model.score(X[60_000:], y[60_000:]),
    )


def regression() -> Race:
    X = falling(22_000, 500)
    y = X @ X[:30].sum(axis=0) + 3 * np.random.default_rng(2).standard_normal(len(X))
    rows = X[:20_000], y[:20_000]
    search = GridSearchCV(
        make_pipeline(PCA(svd_solver="covariance_eigh"), LinearRegression()),
        {"pca__n_components": range(1, 51)},
        scoring="neg_mean_squared_error",
        cv=KFold(5, shuffle=True, random_state=0),
    )
    return Race(
        lambda: fd.PCRegressor(max_components=50).fit(*rows),
        {"GridSearchCV": partial(search.fit, *rows)},
        lambda model: float(np.sqrt(np.mean((model.predict(X[20_000:]) - y[20_000:]) ** 2))),
    )


CASES = [
    Case("Discriminant, MNIST 60,000 × 784 float64", partial(discriminant, True), "share right", 2, 4),
    Case("Discriminant, the same with noise added", partial(discriminant, False), "share right", 2, 4),
    Case("Regression, 50 counts by 5 folds, 20,000 × 500", regression, "RMSE", 30, 100),
]
