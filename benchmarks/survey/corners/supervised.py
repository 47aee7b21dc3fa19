"""The discriminant, and regression on components. A fit's figure is its score on the first rows."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import fewdims as fd
from benchmarks.survey.inputs import blobs, frame, sparse, table
from benchmarks.survey.measure import Call, Corner, Growth
from benchmarks.survey.methods import estimator_calls

_SCORED = 5_000
GRAM, KRYLOV = "covariance_eigh", "arpack"


def scored(X: Any, y: Any) -> Callable[[Any], float]:
    rows = X[:_SCORED]
    return lambda model: float(model.score(rows, y[:_SCORED]))


def calls(ours: Any, peers: dict[str, Any], X: Any, y: Any, methods: tuple[str, ...]) -> Iterator[Call]:
    shared = [method for method in methods if method != "score"]
    yield from estimator_calls(ours, peers, X, y, quality=scored(X, y), methods=shared)
    if "score" in methods:
        theirs = {name: partial(make().fit(X, y).score, X, y) for name, make in peers.items()}
        yield Call("score", partial(ours().fit(X, y).score, X, y), theirs, float)


def groups(*shape: Any, store: Callable[[Any], Any] = np.asarray, **options: Any) -> tuple[Any, Any]:
    X, y = blobs(*shape, **options)
    return store(X), y


def line(make: Callable[..., Any], *shape: Any, store: Any = None, **options: Any) -> tuple[Any, Any]:
    """Rows, and a noisy linear function of them."""
    X, rng = make(*shape, **options), np.random.default_rng(3)
    y = X @ (X[:20].T @ rng.standard_normal(20))
    return store(X) if store else X, y / y.std() + rng.standard_normal(len(y)) / 3


def bands(n_classes: int, *args: Any, **options: Any) -> tuple[Any, Any]:
    X, y = line(*args, **options)
    return X, y.argsort().argsort() * n_classes // len(y)


def discriminant(make: Callable[[], Any], solvers: str, *methods: str) -> Iterator[Call]:
    """Of scikit-learn's solvers, "lsqr" has no ``transform``, and none takes sparse rows."""
    X, y = make()

    def peer(solver: str) -> Any:
        model = LinearDiscriminantAnalysis(solver)
        dense = FunctionTransformer(lambda rows: rows.toarray(), accept_sparse=True)
        return make_pipeline(dense, model) if hasattr(X, "toarray") else model

    peers = {f"scikit-learn {solver}": partial(peer, solver) for solver in solvers.split()}
    return calls(fd.LinearDiscriminantAnalysis, peers, X, y, methods)


def batches(n_batches: int, n_rows: int, n_columns: int, n_classes: int) -> Iterator[Call]:
    """scikit-learn has no ``partial_fit`` here, so it keeps the rows and fits again after each batch."""
    X, y = blobs(n_batches * n_rows, n_columns, n_classes)
    stops = range(n_rows, len(X) + 1, n_rows)

    def ours() -> Any:
        model = fd.LinearDiscriminantAnalysis()
        return [model.partial_fit(X[stop - n_rows : stop], y[stop - n_rows : stop]) for stop in stops][-1]

    def refitted() -> Any:
        return [LinearDiscriminantAnalysis("lsqr").fit(X[:stop], y[:stop]) for stop in stops][-1]

    yield Call("partial_fit", ours, {"scikit-learn lsqr": refitted}, scored(X, y))


def least_squares(k: int | None, solver: str) -> Any:
    """Ridge with no penalty is several times faster than LinearRegression, and exact on orthogonal scores."""
    return make_pipeline(PCA(k, svd_solver=solver), Ridge(0, solver="cholesky", copy_X=False))


def logistic(k: int | None, solver: str, method: str = "lbfgs") -> Any:
    model = LogisticRegression(solver=method, tol=1e-6, max_iter=1000)
    return make_pipeline(PCA(k, whiten=True, svd_solver=solver), model)


def regressor(make: Callable[[], Any], k: int, solver: str, *methods: str) -> Iterator[Call]:
    peers = {f"pipeline, {solver}": partial(least_squares, k, solver)}
    return calls(partial(fd.PCRegressor, k), peers, *make(), methods)


def classifier(make: Callable[[], Any], k: int, solver: str, *methods: str) -> Iterator[Call]:
    peers = {f"pipeline, {how}": partial(logistic, k, solver, how) for how in ("lbfgs", "newton-cholesky")}
    return calls(partial(fd.PCClassifier, k), peers, *make(), methods)


def regressor_search(make: Callable[[], Any], most: int, solver: str) -> Iterator[Call]:
    """The peer decomposes once for each fold, which is many times faster than ``GridSearchCV``."""
    X, y = make()

    def by_folds() -> Any:
        errors = np.zeros(most)
        for known, held in KFold(5, shuffle=True, random_state=0).split(X):
            pca, level = PCA(most, svd_solver=solver), y[known].mean()
            slopes = (y[known] - level) @ pca.fit_transform(X[known]) / pca.singular_values_**2
            predictions = level + np.cumsum(pca.transform(X[held]) * slopes, axis=1)
            errors += np.sum((predictions - y[held, None]) ** 2, axis=0)
        return least_squares(1 + int(errors.argmin()), solver).fit(X, y)

    ours = fd.PCRegressor(max_components=most)
    yield Call("fit", partial(ours.fit, X, y), {"PCA of each fold": by_folds}, scored(X, y))


def classifier_search(make: Callable[[], Any], most: int) -> Iterator[Call]:
    X, y = make()
    ours = partial(fd.PCClassifier, max_components=most)
    counts = {"pca__n_components": ours().fit(X, y).cv_counts_.tolist()}
    search = GridSearchCV(logistic(None, GRAM, "newton-cholesky"), counts, scoring="neg_log_loss")

    def searched() -> Any:
        return search.fit(X, y).best_estimator_

    yield Call("fit", lambda: ours().fit(X, y), {"GridSearchCV": searched}, scored(X, y))


def corner(name: str, race: Callable[..., Iterator[Call]], *args: Any) -> Corner:
    return Corner(name, partial(race, *args))


ODDS = ("predict_proba", "predict_log_proba", "decision_function")
USUAL = ("predict", "predict one row", "score", "save and load")
FORTRAN = np.asfortranarray

CORNERS = [
    corner("LDA 60 × 4", discriminant, partial(groups, 60, 4, 3), "eigen svd", "transform", *ODDS, *USUAL),
    corner(
        "LDA 2,000 × 30 frame", discriminant, partial(groups, 2_000, 30, 5, store=frame), "lsqr", "predict"
    ),
    corner(
        "LDA 5M × 10", discriminant, partial(groups, 5_000_000, 10, 3), "lsqr", "predict", "predict_proba"
    ),
    corner(
        "LDA 100,000 × 100 Fortran",
        discriminant,
        partial(groups, 100_000, 100, 10, store=FORTRAN),
        "eigen",
        "transform",
        "predict",
    ),
    corner(
        "LDA 200,000 × 50 float32, 2 classes",
        discriminant,
        partial(groups, 200_000, 50, 2, np.float32),
        "lsqr",
        "predict",
        "decision_function",
    ),
    corner(
        "LDA 20,000 × 100, 500 classes", discriminant, partial(groups, 20_000, 100, 500), "lsqr", "predict"
    ),
    corner("LDA 1,000 × 1,000", discriminant, partial(groups, 1_000, 1_000, 4), "lsqr svd"),
    corner("LDA 150 × 20,000", discriminant, partial(groups, 150, 20_000, 5), "svd", "predict"),
    corner(
        "LDA CSR 50,000 × 300", discriminant, partial(bands, 4, sparse, 50_000, 300, 0.03), "lsqr", "predict"
    ),
    corner("LDA 10 batches of 1,000 × 40", batches, 10, 1_000, 40, 4),
    corner("regressor 40 × 6", regressor, partial(line, table, 40, 6), 3, GRAM, *USUAL),
    corner("regressor 5M × 10", regressor, partial(line, table, 5_000_000, 10), 4, GRAM, "predict"),
    corner(
        "regressor 50,000 × 100 frame", regressor, partial(line, table, 50_000, 100, store=frame), 20, GRAM
    ),
    corner("regressor 3,000 × 400, k = 390", regressor, partial(line, table, 3_000, 400), 390, GRAM),
    corner(
        "regressor 1,500 × 1,500 flat", regressor, partial(line, table, 1_500, 1_500, power=0), 10, KRYLOV
    ),
    corner("regressor 100 × 20,000", regressor, partial(line, table, 100, 20_000), 10, KRYLOV, "predict"),
    corner("regressor CSC", regressor, partial(line, sparse, 20_000, 5_000, 0.004, "csc"), 15, KRYLOV),
    corner("regressor's search, 100 × 10", regressor_search, partial(line, table, 100, 10), 10, GRAM),
    corner("regressor's search, 500,000 × 20", regressor_search, partial(line, table, 500_000, 20), 20, GRAM),
    corner("regressor's search, 80 × 2,000", regressor_search, partial(line, table, 80, 2_000), 40, "full"),
    corner(
        "classifier 90 × 6", classifier, partial(bands, 3, table, 90, 6), 3, GRAM, "predict_proba", *USUAL
    ),
    corner("classifier 1M × 10", classifier, partial(bands, 2, table, 1_000_000, 10), 5, GRAM, "predict"),
    corner(
        "classifier 20,000 × 200", classifier, partial(groups, 20_000, 200, 10), 30, GRAM, "predict_proba"
    ),
    corner("classifier 200 × 10,000", classifier, partial(bands, 4, table, 200, 10_000), 20, KRYLOV),
    corner("classifier's search, 300 × 12", classifier_search, partial(bands, 3, table, 300, 12), 12),
    corner("classifier's search, 10,000 × 40", classifier_search, partial(bands, 4, table, 10_000, 40), 16),
]


def fitting(make: Callable[[], Any], rows: Callable[[int], Any]) -> Callable[[int], Callable[[], Any]]:
    return lambda size: partial(make().fit, *rows(size))


GROWTHS = [
    Growth("rows, LDA", fitting(fd.LinearDiscriminantAnalysis, lambda n: blobs(n, 40, 5)), 50_000),
    Growth("columns, wide LDA", fitting(fd.LinearDiscriminantAnalysis, lambda p: blobs(100, p, 5)), 5_000),
    Growth("rows, regressor", fitting(fd.PCRegressor, lambda n: line(table, n, 40)), 50_000),
    Growth("columns, wide regressor", fitting(fd.PCRegressor, lambda p: line(table, 100, p)), 5_000),
    Growth("rows, classifier", fitting(partial(fd.PCClassifier, 8), lambda n: blobs(n, 40, 5)), 20_000),
]
