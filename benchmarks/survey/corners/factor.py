"""Factor analysis, rotation, interpretation, the rules for a rank, and the autoencoder.

A factor fit's figure is the log-likelihood of a row. scikit-learn stops at its own, looser, tolerance.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn import decomposition
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.decomposition._factor_analysis import _ortho_rotation
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPRegressor

import fewdims as fd
from benchmarks.survey.inputs import frame, table
from benchmarks.survey.measure import Call, Corner, Growth
from benchmarks.survey.methods import estimator_calls, file_calls, size

EVERYTHING = ("transform", "transform one row", "score_samples", "save and load")


def planted(n_rows: int, n_columns: int, k: int, dtype: Any = np.float64) -> np.ndarray:
    """Each column follows one factor well and the others a little, under noise of its own size."""
    random = np.random.default_rng(5)
    loadings = np.eye(k)[:, np.arange(n_columns) % k] + random.normal(0, 0.5 / k**0.5, (k, n_columns))
    noise = random.standard_normal((n_rows, n_columns)) * random.uniform(0.5, 1.2, n_columns)
    return (random.standard_normal((n_rows, k)) @ loadings + noise + 3).astype(dtype, copy=False)


def factors(make: Callable[[], Any], k: int, solvers: str, *methods: str, **options: Any) -> Iterator[Call]:
    X, ours = make(), partial(fd.FactorAnalysis, k, **options)
    peers = {
        f"scikit-learn {solver}": partial(decomposition.FactorAnalysis, k, svd_method=solver, **options)
        for solver in solvers.split()
    }
    return estimator_calls(ours, peers, X, quality=lambda model: model.loglike_[-1] / len(X), methods=methods)


def squares(n_columns: int) -> Iterator[Call]:
    X = planted(2 * n_columns, n_columns, 5)
    ours, peer = fd.FactorAnalysis(5).fit(X), decomposition.FactorAnalysis(5).fit(X)
    for method in "get_covariance", "get_precision":
        yield Call(method, getattr(ours, method), {"scikit-learn": getattr(peer, method)}, size)


def rotated(make: Callable[[], Any], k: int) -> Iterator[Call]:
    """The figure is the varimax criterion. The peer is scikit-learn's PCA, and then a rotation."""
    from statsmodels.multivariate.factor_rotation import rotate_factors

    X = make()

    def unit_rows(loadings: np.ndarray) -> np.ndarray:
        return loadings / np.linalg.norm(loadings, axis=1, keepdims=True)

    def peer(rotate: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        model = decomposition.PCA(k, svd_solver="covariance_eigh").fit(X)
        return rotate(unit_rows(model.components_.T * np.sqrt(model.explained_variance_)))

    peers = {
        "scikit-learn": partial(peer, lambda loadings: _ortho_rotation(loadings).T),
        "statsmodels": partial(peer, lambda loadings: rotate_factors(loadings, "varimax")[0]),
    }
    yield Call(
        "fit",
        lambda: fd.PCA(k, rotation="varimax").fit(X).rotation_.loadings,
        peers,
        lambda loadings: float(np.var(unit_rows(loadings) ** 2, axis=0).sum()),
    )


def interpreted(n_rows: int, n_columns: int, k: int) -> Iterator[Call]:
    import prince

    X = frame(table(n_rows, n_columns))
    ours, peer = fd.PCA(k, scale=True).fit(X), prince.PCA(n_components=k).fit(X)

    def tables() -> Any:
        _ = peer.column_correlations, peer.column_contributions_, peer.column_cosine_similarities_
        _ = peer.row_coordinates(X) ** 2 / len(X) / peer.eigenvalues_, peer.eigenvalues_summary
        return peer.row_cosine_similarities(X)

    yield Call("interpret", lambda: ours.interpret(X).row_cos2, {"prince": tables}, size)


def ranks(n_rows: int, n_columns: int, k: int, *rules: str) -> Iterator[Call]:
    """The figure is the count chosen, and the truth is ``k``. Minka's is scikit-learn's only quick rule."""
    normal = np.random.default_rng(5).standard_normal
    X = normal((n_rows, k)) @ normal((k, n_columns)) + normal((n_rows, n_columns))
    peer = partial(decomposition.PCA, svd_solver="covariance_eigh")
    minka = {"scikit-learn mle": lambda: peer("mle").fit(X)}
    grid = {"n_components": range(1, 2 * k + 1)}
    search = {"GridSearchCV": lambda: GridSearchCV(peer(), grid).fit(X).best_estimator_}
    for rule in rules:
        peers = search if rule == "cv" else minka
        yield Call(rule, partial(fd.PCA(rule).fit, X), peers, lambda model: model.n_components_)


def autoencoder(n_rows: int, n_columns: int, k: int, files: bool = False) -> Iterator[Call]:
    """The figure is the root mean square error of the rebuilt rows."""
    X = table(n_rows, n_columns)
    ours = fd.LinearAutoencoder(k)
    peer = MLPRegressor(
        hidden_layer_sizes=[k], activation="identity", solver="lbfgs", alpha=0, tol=1e-6, random_state=0
    )

    def rebuilt(model: Any, rows: np.ndarray) -> np.ndarray:
        return (
            model.predict(rows) if hasattr(model, "predict") else ours.inverse_transform(ours.transform(rows))
        )

    def error(model: Any) -> float:
        return size(rebuilt(model, X) - X)

    yield Call("fit", partial(ours.fit, X), {"MLPRegressor": partial(peer.fit, X, X)}, error)
    if not hasattr(peer, "coefs_"):
        ours.fit(X), peer.fit(X, X)
    yield Call(
        "both transforms", partial(rebuilt, ours, X), {"MLPRegressor": partial(rebuilt, peer, X)}, size
    )
    if files:
        yield from file_calls(ours, peer, error)


def corner(name: str, calls: Callable[..., Iterator[Call]], *args: Any, **options: Any) -> Corner:
    return Corner(name, partial(calls, *args, **options))


BOTH = "lapack randomized"

CORNERS = [
    corner("wine", factors, lambda: load_wine().data, 3, BOTH, *EVERYTHING),
    corner("iris, a Heywood case", factors, lambda: load_iris().data, 1, BOTH),
    corner("breast cancer", factors, lambda: load_breast_cancer().data, 5, BOTH),
    corner("300 × 25 frame", factors, lambda: frame(planted(300, 25, 5)), 5, BOTH, rotation="varimax"),
    corner("2,000 × 100", factors, partial(planted, 2_000, 100, 8), 8, BOTH, "transform", "score_samples"),
    corner(
        "500,000 × 10", factors, partial(planted, 500_000, 10, 2), 2, "lapack", "transform", "score_samples"
    ),
    corner("20,000 × 200 float32", factors, partial(planted, 20_000, 200, 10, np.float32), 10, "randomized"),
    corner("20,000 × 50 Fortran", factors, lambda: np.asfortranarray(planted(20_000, 50, 4)), 4, BOTH),
    corner("1,000 × 1,000", factors, partial(planted, 1_000, 1_000, 10), 10, "randomized"),
    corner("100 × 5,000", factors, partial(planted, 100, 5_000, 5), 5, BOTH, "transform"),
    corner("1,000 × 60 flat", factors, partial(table, 1_000, 60, power=0), 4, BOTH),
    corner("2,000 × 40, k = 30", factors, partial(planted, 2_000, 40, 30), 30, "lapack"),
    corner("1,000 columns", squares, 1_000),
    corner("varimax 200 × 12", rotated, partial(planted, 200, 12, 3), 3),
    corner("varimax 5,000 × 300, k = 40", rotated, partial(table, 5_000, 300), 40),
    corner("interpret 50 × 10", interpreted, 50, 10, 3),
    corner("interpret 200,000 × 40", interpreted, 200_000, 40, 5),
    corner("rank of 150 × 10", ranks, 150, 10, 3, "mle", "auto", "cv"),
    corner("rank of 10,000 × 100", ranks, 10_000, 100, 8, "mle", "auto", "cv"),
    corner("autoencoder 100 × 8", autoencoder, 100, 8, 2, files=True),
    corner("autoencoder 5,000 × 100", autoencoder, 5_000, 100, 10),
    corner("autoencoder 100 × 2,000", autoencoder, 100, 2_000, 3),
]


def fitting(model: Any, make: Callable[[int], Any]) -> Callable[[int], Callable[[], Any]]:
    return lambda size: partial(model.fit_transform, make(size))


GROWTHS = [
    Growth("rows, factors", fitting(fd.FactorAnalysis(5), lambda n: planted(n, 50, 5)), 30_000),
    Growth("wide columns, factors", fitting(fd.FactorAnalysis(5), lambda p: planted(100, p, 5)), 2_000),
    Growth("rows, autoencoder", fitting(fd.LinearAutoencoder(5), lambda n: table(n, 50)), 30_000),
]
