"""Migrations of the discriminant, regression, anomaly detection and Eigenfaces."""

from collections.abc import Callable

import numpy as np

from .saved import Saved


def _classifier(saved: Saved) -> None:
    rule = saved.state["rule"]
    saved.state["rule"] = {"center": rule["mean"], "weights": rule["weights"], "intercepts": rule["levels"]}


def _discriminant(saved: Saved) -> None:
    """None was the name of today's "adaptive". The scatter was the total one."""
    _classifier(saved)
    state = saved.state
    if saved.parameters["shrinkage"] is None:
        saved.parameters["shrinkage"] = "adaptive"
    state |= {"mean": state["rule"]["center"], "has_lone_row": False}
    if state.get("summary") is None:
        return
    old, unit = state["summary"]
    rows, counts = old["rows"], old["sums"]
    offsets = old["products"] / np.maximum(counts, 1)[:, None]
    between = (offsets - rows["offset"]) * np.sqrt(counts)[:, None]
    within = rows["scatter"] - between.T @ between
    summary = {"counts": counts, "origin": rows["origin"], "offsets": offsets, "within": within}
    state |= {"shareable": {"summary": summary, "unit": unit}, "has_lone_row": bool((counts == 1).any())}


def _regressor(saved: Saved) -> None:
    saved.state.update(predictor=saved.state["line"], is_vector=saved.state["coef_"].ndim == 1)


def _detector(saved: Saved) -> None:
    """It took every row as normal. Only the total of the columns' residual variances is known."""
    state, plane = saved.state, saved.state["plane"]
    saved.parameters["robust"] = False
    varies, explained = plane["factor"] > 0, plane["variances"] @ plane["axes"] ** 2
    total = explained.sum() / float(state["explained_variance_ratio_"].sum())
    residuals = (
        varies - explained if saved.parameters["scale"] else varies * (total - explained.sum()) / varies.sum()
    )
    subspace = {
        "mean": plane["mean"],
        "factor": plane["factor"],
        "loadings": plane["axes"],
        "variances": plane["variances"],
        "residual_variances": np.maximum(residuals, 0),
        "constant_penalty": plane["count"],
        "resolution": plane["resolution"],
        "rotations": None,
        "unit": state["unit"],
    }
    spe, t2 = state["limits"].tolist()
    state["monitor"] = {"subspace": subspace, "limits": {"spe": spe, "t2": t2}}
    state["outliers_"] = np.empty(0, np.intp)


def _eigenfaces(saved: Saved) -> None:
    saved.state["space"]["explained_variance_ratio"] = saved.state["space"]["shares"]


MIGRATIONS: dict[str, dict[int, Callable[[Saved], None]]] = {
    "AnomalyDetector": {0: _detector},
    "Eigenfaces": {0: _eigenfaces},
    "LinearDiscriminantAnalysis": {0: _discriminant},
    "PCClassifier": {0: _classifier},
    "PCRegressor": {0: _regressor},
}
