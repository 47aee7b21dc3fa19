"""PCA with missing cells. The figure is the error on the hidden cells, as a share of that of mean filling.

Each call of cmfrec spends some milliseconds looking for BLAS, which is most of its time on a few rows.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.decomposition import PCA

import fewdims as fd
from benchmarks.survey.inputs import frame, table
from benchmarks.survey.measure import Call, Corner, Growth
from benchmarks.survey.methods import size


def hide(truth: np.ndarray, share: float) -> np.ndarray:
    hidden = np.random.default_rng(3).random(truth.shape) < share
    hidden[:, 0] &= ~hidden.all(axis=1)  # statsmodels refuses an empty row.
    return np.where(hidden, np.nan, truth)


def gappy(
    make: Callable[[], np.ndarray], k: int, share: float, *methods: str, form: Any = np.asarray
) -> Iterator[Call]:
    """A fit ends with the filled table, which is all that the peers give."""
    from cmfrec import CMF_imputer
    from statsmodels.multivariate import pca

    truth = make()
    cells = hide(truth, share)
    X, hidden, ours = form(cells), np.isnan(cells), fd.PCA(k)
    # Its default penalty suits ratings. This one fills these tables about as well as ours does.
    imputer = partial(CMF_imputer, k=k, lambda_=1.0, user_bias=False, use_float=truth.dtype == np.float32)
    models = {"cmfrec": imputer(verbose=False), "cmfrec, one thread": imputer(verbose=False, nthreads=1)}

    def error(filled: Any) -> float:
        return size((np.asarray(filled) - truth)[hidden]) / size((np.nanmean(cells, axis=0) - truth)[hidden])

    def filled(peer: Any, rows: np.ndarray = cells) -> np.ndarray:
        return peer.transform(rows.copy())  # It writes to its input.

    def of_each(call: Callable[[Any], Any]) -> dict[str, Callable[[], Any]]:
        return {name: partial(call, peer) for name, peer in models.items()}

    peers = of_each(lambda peer: filled(peer.fit(cells.copy())))
    if (~hidden).sum(axis=1).min() >= k:  # Or statsmodels refuses.
        method = "eig" if len(truth) >= truth.shape[1] else "svd"
        fit = partial(pca.PCA, X, k, standardize=False, method=method, missing="fill-em")
        peers["statsmodels"] = lambda: fit().projection
    yield Call("fit", lambda: ours.fit(X).impute(X), peers, error)
    if not methods:
        return
    plain, row = PCA(k).fit(ours.fit(X).impute(cells)), cells[[hidden.any(axis=1).argmax()]]
    for peer in models.values():
        if not peer.is_fitted_:
            peer.fit(cells.copy())
    others = {
        "impute": (partial(ours.impute, X), filled, error),
        "transform": (partial(ours.transform, X), lambda peer: plain.transform(filled(peer)), size),
        "impute one row": (partial(ours.impute, row), partial(filled, rows=row), size),
        "score_samples": (partial(ours.score, X), lambda peer: plain.score(filled(peer)), float),
    }
    for name in methods:
        mine, theirs, figure = others[name]
        yield Call(name, mine, of_each(theirs), figure)


def corner(name: str, shape: tuple[int, int], *args: Any, form: Any = np.asarray, **kind: Any) -> Corner:
    return Corner(name, partial(gappy, partial(table, *shape, **kind), *args, form=form))


NEW_ROWS = ("impute", "transform", "impute one row")

CORNERS = [
    corner("30 × 5, 10%", (30, 5), 2, 0.1, *NEW_ROWS),
    corner("500 × 20 frame, 5%", (500, 20), 4, 0.05, "impute", form=frame),
    corner("3,000 × 80, 15%", (3_000, 80), 8, 0.15, *NEW_ROWS, "score_samples"),
    corner("100,000 × 10, 10%", (100_000, 10), 3, 0.1, "impute", "transform"),
    corner("20,000 × 100, 0.1%", (20_000, 100), 10, 0.001, "impute", "transform"),
    corner("2,000 × 100, 70%", (2_000, 100), 4, 0.7, "impute"),
    corner("600 × 600, 20%", (600, 600), 10, 0.2),
    corner("60 × 3,000, 10%", (60, 3_000), 5, 0.1, "impute"),
    corner("2,000 × 30, k = 25, 5%", (2_000, 30), 25, 0.05, "impute"),
    corner("1,000 × 60 flat, 10%", (1_000, 60), 5, 0.1, power=0),
    corner("5,000 × 60 float32 Fortran, 10%", (5_000, 60), 5, 0.1, form=np.asfortranarray, dtype=np.float32),
]


def fitting(shape: Callable[[int], tuple[int, int]]) -> Callable[[int], Callable[[], Any]]:
    return lambda size: partial(fd.PCA(5).fit_transform, hide(table(*shape(size)), 0.1))


GROWTHS = [
    Growth("rows", fitting(lambda n: (n, 50)), 10_000),
    Growth("columns of a wide table", fitting(lambda p: (100, p)), 2_000),
]
