"""NMF under both losses. A figure is the loss, and the peer stops as soon as it has matched ours."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sklearn import decomposition
from sklearn.datasets import load_digits, load_wine

import fewdims as fd
from benchmarks.cases.parts import DIVERGENCE, divergence, squared_error
from benchmarks.survey.inputs import frame, sparse
from benchmarks.survey.measure import Call, Corner, Growth
from benchmarks.survey.methods import file_calls, size

# The peer's rounds are counted in tens, up to its default.
_STRIDE, _MOST_ROUNDS = 10, 200
_AS_GOOD = 1e-3
EVERYTHING = ("transform", "transform one row", "inverse_transform", "inverse_transform one row", "save")


def mixed(n_rows: int, n_columns: int, k: int, dtype: Any = np.float64) -> np.ndarray:
    """Sums of parts that overlap, with noise."""
    rng = np.random.default_rng(7)
    clean = rng.gamma(0.5, size=(n_rows, k)) @ rng.gamma(0.5, size=(k, n_columns))
    return (clean * rng.gamma(25, 1 / 25, clean.shape)).astype(dtype, copy=False)


def counted(n_rows: int, n_columns: int, k: int, mean: float) -> np.ndarray:
    rates = mixed(n_rows, n_columns, k)
    return np.random.default_rng(7).poisson(rates * (mean / rates.mean())).astype(float)


def loss_on(X: Any, options: dict[str, Any]) -> Callable[[Any], float]:
    cells = csr_array(X, dtype=float) if options or hasattr(X, "nnz") else np.asarray(X, float)
    loss = divergence if options else squared_error
    return lambda factors: loss(cells, tuple(np.asarray(factor, float) for factor in factors))


def factors(model: Any, X: Any, **start: Any) -> tuple[Any, Any]:
    return model.fit_transform(X, **start), model.components_


def matched_peer(X: Any, k: int, ours: float, options: dict[str, Any]) -> Any:
    """scikit-learn's NMF, with the fewest rounds that come within 0.1% of our loss or of what we explain."""
    loss, peer = loss_on(X, options), decomposition.NMF(k, max_iter=_STRIDE, random_state=0, **options)
    (W, H), rounds = factors(peer, X), _STRIDE
    enough = ours + _AS_GOOD * (ours if options else min(ours, loss((0 * W, H)) - ours))
    while loss((W, H)) > enough and rounds < _MOST_ROUNDS:
        (W, H), rounds = factors(peer.set_params(init="custom", tol=0), X, W=W, H=H), rounds + _STRIDE
    return decomposition.NMF(k, max_iter=rounds, random_state=0, **options)


def calls(make: Callable[[], Any], k: int, *methods: str, **options: Any) -> Iterator[Call]:
    """After ``fit_transform``, both libraries work with our parts."""
    X, ours = make(), fd.NMF(k, **options)
    loss, (W, H) = loss_on(X, options), factors(ours, X)
    peer = matched_peer(X, k, loss((W, H)), options)
    yield Call("fit_transform", partial(factors, ours, X), {"scikit-learn": partial(factors, peer, X)}, loss)
    peer.set_params(max_iter=1).fit(X).set_params(max_iter=_MOST_ROUNDS).components_ = H
    for method in methods:
        name, _, one_row = method.partition(" ")
        rows = X[:1] if one_row else X
        if name == "save":
            yield from file_calls(ours, peer, lambda model: size(model.components_))
            continue
        given = rows if name == "transform" else W[: rows.shape[0]]
        figure = partial(with_parts, loss_on(rows, options), H) if name == "transform" else size
        mine, theirs = (partial(getattr(model, name), given) for model in (ours, peer))
        yield Call(method, mine, {"scikit-learn": theirs}, figure)


def with_parts(loss: Callable[[Any], float], H: np.ndarray, W: np.ndarray) -> float:
    return loss((W, H))


def corner(name: str, *args: Any) -> Corner:
    return Corner(name, partial(calls, *args, **DIVERGENCE if name.startswith("KL") else {}))


ALL, ONE = "transform", "transform one row"

CORNERS = [
    corner("30 × 5", partial(mixed, 30, 5, 2), 2, ALL),
    corner("wine", lambda: load_wine().data, 3, *EVERYTHING),
    corner("500 × 20 frame", lambda: frame(mixed(500, 20, 5)), 5, ALL),
    corner("digits", lambda: load_digits().data, 10, ALL, ONE),
    corner("300,000 × 10", partial(mixed, 300_000, 10, 3), 3, ALL, "inverse_transform"),
    corner("1,200 × 1,200", partial(mixed, 1_200, 1_200, 20), 20, ALL, ONE),
    corner("100 × 20,000", partial(mixed, 100, 20_000, 8), 8, ALL),
    corner("2,000 × 40, k = 36", partial(mixed, 2_000, 40, 36), 36, ALL),
    corner("20,000 × 100 Fortran float32", lambda: np.asfortranarray(mixed(20_000, 100, 8, "f")), 8, ALL),
    corner("1,000 × 300 flat", lambda: np.random.default_rng(7).random((1_000, 300)), 10),
    corner("CSC 10,000 × 5,000", partial(sparse, 10_000, 5_000, 0.005, "csc"), 10, ALL, ONE),
    corner("very sparse", partial(sparse, 100_000, 50_000, 2e-5), 5, ALL),
    corner("nearly dense CSR", lambda: csr_array(counted(2_000, 400, 10, 2)), 10, ALL),
    corner("KL 30 × 5", partial(counted, 30, 5, 2, 10), 2, ALL),
    corner("KL digits", lambda: load_digits().data, 10, ALL, ONE),
    corner("KL 50,000 × 10", partial(counted, 50_000, 10, 3, 10), 3, ALL),
    corner("KL 800 × 800", partial(counted, 800, 800, 10, 3), 10, ALL),
    corner("KL CSR 200 × 300", lambda: csr_array(counted(200, 300, 5, 0.1)), 5, ALL),
    corner("KL wide CSR", lambda: csr_array(counted(300, 20_000, 8, 0.01)), 8, ALL, ONE),
]


def fitting(make: Callable[[int], Any], **options: Any) -> Callable[[int], Callable[[], Any]]:
    return lambda n: partial(fd.NMF(8, **options).fit, make(n))


GROWTHS = [
    Growth("rows of a tall table", fitting(lambda n: mixed(n, 50, 8)), 10_000),
    Growth("columns of a wide table", fitting(lambda p: mixed(100, p, 8)), 5_000),
    Growth("KL rows of counts", fitting(lambda n: csr_array(counted(n, 500, 8, 0.1)), **DIVERGENCE), 2_000),
]
