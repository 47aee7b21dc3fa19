"""The calls that most estimators share, beside a peer that has scikit-learn's interface."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import joblib
import numpy as np

import fewdims as fd

from .measure import Call

Maker = Callable[[], Any]


def estimator_calls(
    ours: Maker,
    peers: dict[str, Maker],
    X: Any,
    y: Any = None,
    *,
    quality: Callable[[Any], float],
    methods: Iterable[str] = (),
    passes_through: bool = False,
) -> Iterator[Call]:
    """``fit``, scored by ``quality(model)``, and then each of ``methods`` on the fitted models.

    Besides method names, ``methods`` may hold ``"NAME one row"`` and ``"save and load"``.
    """
    models: dict[str, Any] = {}

    def fit(name: str, make: Maker) -> Any:
        models[name] = make().fit(X, y)
        return models[name]

    fits = {name: partial(fit, name, make) for name, make in {"fewdims": ours, **peers}.items()}
    yield _call("fit", fits, quality, passes_through)
    for method in methods:
        fitted = {name: models[name] if name in models else fits[name]() for name in fits}
        if method == "save and load":
            yield from file_calls(fitted["fewdims"], fitted[next(iter(peers))], quality)
        else:
            yield _call(method, {name: _bound(model, method, X) for name, model in fitted.items()}, size)


def file_calls(ours: Any, peer: Any, quality: Callable[[Any], float]) -> Iterator[Call]:
    """The peer's file is joblib's, which scikit-learn's manual suggests. It is an unchecked pickle."""
    with TemporaryDirectory() as folder:
        mine, theirs = Path(folder, "ours.fdm"), Path(folder, "peer.joblib")

        def saved(save: Callable[[Path], Any], path: Path) -> Path:
            save(path)
            return path

        saves = partial(saved, ours.save, mine), partial(saved, partial(joblib.dump, peer), theirs)
        for save in saves:
            save()
        yield Call("save", saves[0], {"joblib": saves[1]}, lambda path: path.stat().st_size)
        yield Call("load", partial(fd.load, mine), {"joblib": partial(joblib.load, theirs)}, quality)


def size(result: Any) -> float:
    """The root mean square, which no sign or order of components changes."""
    return float(np.sqrt(np.mean(np.square(np.asarray(result, np.float64)))))


def _bound(model: Any, method: str, X: Any) -> Callable[[], Any]:
    name, _, one_row = method.partition(" ")
    rows = X[:1] if one_row else X
    return partial(getattr(model, name), model.transform(rows) if name == "inverse_transform" else rows)


def _call(name: str, runners: dict[str, Maker], figure: Callable[[Any], float], *rest: Any) -> Call:
    peers = {peer: runner for peer, runner in runners.items() if peer != "fewdims"}
    return Call(name, runners["fewdims"], peers, figure, *rest)
