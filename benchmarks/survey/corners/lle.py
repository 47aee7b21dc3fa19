"""LocallyLinearEmbedding. A fit's figure is its reconstruction error."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn import manifold
from sklearn.datasets import make_s_curve

import fewdims as fd
from benchmarks.survey.inputs import frame, table
from benchmarks.survey.measure import Call, Corner, Growth
from benchmarks.survey.methods import estimator_calls


def sheet(n_rows: int, n_columns: int = 3, seed: int = 5) -> np.ndarray:
    """An S, turned into this many columns, with a little noise in all of them."""
    rng = np.random.default_rng(seed)
    axes = np.linalg.qr(np.random.default_rng(0).standard_normal((n_columns, 3)))[0]
    noise = rng.standard_normal((n_rows, n_columns)) * 0.02 / n_columns**0.5
    return make_s_curve(n_rows, random_state=seed)[0] @ axes.T + noise


def lle(make: Callable[..., Any], *methods: str, solvers: str = "arpack", **options: Any) -> Iterator[Call]:
    """``transform`` gets rows that the fit has not seen, since fewdims only looks the others up."""
    X, options = make(), {"n_neighbors": 10} | options
    ours = partial(fd.LocallyLinearEmbedding, **options)
    peer = partial(manifold.LocallyLinearEmbedding, n_jobs=-1 if len(X) > 999 else None, random_state=0)
    peers = {f"scikit-learn {s}": partial(peer, eigen_solver=s, **options) for s in solvers.split()}
    saving = [method for method in methods if method == "save and load"]
    yield from estimator_calls(ours, peers, X, quality=lambda m: m.reconstruction_error_, methods=saving)
    if placing := [method for method in methods if method not in saving]:
        mine, theirs, new = ours().fit(X), next(iter(peers.values()))().fit(X), X + 0.01
        for method in placing:
            rows = new[:1] if "one row" in method else new
            transforms = {"scikit-learn": partial(theirs.transform, rows)}
            yield Call(method, partial(mine.transform, rows), transforms, np.linalg.norm)


def corner(name: str, *args: Any, **options: Any) -> Corner:
    return Corner(name, partial(lle, *args, **options))


BOTH = ("transform", "transform one row")

CORNERS = [
    corner("60 × 3", partial(sheet, 60), *BOTH, solvers="dense arpack"),
    corner("500 × 5 frame", lambda: frame(sheet(500, 5)), "transform", solvers="arpack dense"),
    corner("2,000 × 3, modified", partial(sheet, 2_000), method="modified"),
    corner("10,000 × 3", partial(sheet, 10_000), *BOTH, "save and load"),
    corner("8,000 × 12 Fortran", lambda: np.asfortranarray(sheet(8_000, 12))),
    corner("5,000 × 100 float32", lambda: sheet(5_000, 100).astype(np.float32), *BOTH),
    corner("1,500 × 1,500", partial(sheet, 1_500, 1_500)),
    corner("200 × 20,000", partial(table, 200, 20_000), "transform one row", solvers="dense"),
    corner("2,000 × 20 flat", partial(table, 2_000, 20, power=0), solvers="arpack dense"),
    corner("3,000 × 10, 50 neighbours", partial(sheet, 3_000, 10), n_neighbors=50),
    corner("1,500 × 40, 30 components", partial(table, 1_500, 40), n_components=30, solvers="arpack dense"),
]


def fitting(make: Callable[[int], Any]) -> Callable[[int], Callable[[], Any]]:
    return lambda size: partial(fd.LocallyLinearEmbedding(n_neighbors=10).fit, make(size))


GROWTHS = [
    Growth("rows of a sheet", fitting(sheet), 5_000),
    Growth("columns", fitting(lambda p: sheet(2_000, p)), 300),
]
