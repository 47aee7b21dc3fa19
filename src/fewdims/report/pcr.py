"""What a regression or a classifier on principal components found."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier

from fewdims import plot
from fewdims.io import Dataset
from fewdims.preprocessing.datasets import named

from .components import scale_cautions
from .dataset import column_names, has_few_columns, shape_facts, what_was_read
from .findings import Figure, Findings, Part, Section, Table
from .predictions import Confusion, fit_figure, root_mean_square
from .words import counted


def describe(model: Any, data: Dataset, rows: Callable[[], pd.DataFrame], cautions: list[str]) -> Findings:
    search = _search(model, data)
    found, figures, facts = (_classes if is_classifier(model) else _values)(model, data, search)
    coefficients = _coefficients(model, data)
    brief = has_few_columns(data)
    return Findings(
        f"{'Classification' if is_classifier(model) else 'Regression'} on principal components",
        cautions=[*cautions, *([] if model.scale else scale_cautions(model.column_variance_, data))],
        read=what_was_read(data),
        found=[*_count(model, data), *found, *[coefficients] * brief],
        details=[
            Section("How many components", [] if search is None else [_search_figure(model, search)]),
            Section("The predictions", figures),
            Section("The columns", [_weights_figure(model, coefficients)]),
        ],
        appendix=[
            *[coefficients] * (not brief),
            *([] if search is None else [Table("Held-out errors", search.to_frame())]),
            Table("Predictions", rows),
        ],
        accuracy=str(model.diagnostics_),
        facts=shape_facts(data)
        | {"target": data.label_name}
        | {name: getattr(model, f"{name}_") for name in ("n_components", "coef", "intercept")}
        | {"cv_counts": model.cv_counts_, "cv_errors": model.cv_errors_}
        | facts,
    )


def _search(model: Any, data: Dataset) -> pd.Series | None:
    """The held-out error by count; up to the given one, if there was no search."""
    if model.cv_counts_ is None:
        with suppress(ValueError):  # There may be too few rows.
            model = clone(model).set_params(n_components="cv", max_components=model.n_components_)
            model.fit(data.values, data.labels)
    if getattr(model, "cv_counts_", None) is None:
        return None
    name = "held-out log-loss" if is_classifier(model) else "held-out root mean square error"
    return pd.Series(model.cv_errors_, pd.Index(model.cv_counts_, name="components"), name=name)


def _count(model: Any, data: Dataset) -> list[str]:
    k, share = model.n_components_, model.explained_variance_ratio_.sum()
    lines = [
        f"{data.label_name} is predicted from {counted(k, 'component')}, with {share:.1%} of the variance."
    ]
    if model.cv_counts_ is not None:
        lines.append(f"Of the counts up to {model.cv_counts_[-1]:,}, that did best on held-out rows.")
        if k == model.cv_counts_[-1] < min(data.values.shape[1], data.values.shape[0] // 2):
            lines.append("More may do better still: raise --max-components.")
    return lines


def _values(model: Any, data: Dataset, search: Any) -> tuple[list[Part], list[Part], dict[str, Any]]:
    truth, predicted = np.asarray(data.labels, np.float64), model.predict(named(data))
    fitted, spread = root_mean_square(truth - predicted), root_mean_square(truth - truth.mean())
    held_out = None if search is None else search.get(model.n_components_)
    errors = {"fitted rows": fitted, "held-out rows": held_out, "the mean alone": spread}
    frame = (
        pd.Series(errors, dtype=float).dropna().rename_axis("predicting").to_frame("root mean square error")
    )
    frame["R²"] = 1 - (frame.iloc[:, 0] / spread) ** 2
    table = Table("Errors", frame, "Expect about the held-out error on new rows.", {"R²": "z.3f"})
    return [table], [fit_figure("fit", truth, predicted, data)], {"rmse": fitted, "held_out_rmse": held_out}


def _classes(model: Any, data: Dataset, search: Any) -> tuple[list[Part], list[Part], dict[str, Any]]:
    confusion = Confusion.held_out(clone(model).set_params(n_components=model.n_components_), data)
    if confusion is None:
        return ["There are too few rows to hold any out for a test."], [], {"classes": model.classes_}
    facts = {"classes": model.classes_} | confusion.facts("held_out_accuracy")
    return confusion.brief(), confusion.details(), facts


def _coefficients(model: Any, data: Dataset) -> Table:
    cells = np.vstack([model.intercept_, np.atleast_2d(model.coef_).T])
    names = list(map(str, model.classes_[-cells.shape[1] :])) if is_classifier(model) else ["coefficient"]
    what = "the log-odds of the class" if is_classifier(model) else data.label_name
    frame = pd.DataFrame(cells, pd.Index(["(intercept)", *column_names(data)], name="column"), names)
    return Table("Coefficients", frame, f"What one unit of each column adds to {what}.", "z.5g")


def _search_figure(model: Any, search: pd.Series) -> Figure:
    note = "Each fold was predicted by components of the other rows alone."
    return Figure(
        "errors", "Held-out error by count", lambda: plot.lines(search, chosen=model.n_components_), note
    )


def _weights_figure(model: Any, coefficients: Table) -> Figure:
    def draw() -> Any:
        effects = coefficients.frame.iloc[1:].mul(np.sqrt(model.column_variance_), axis=0)
        sizes = effects.iloc[:, 0] if effects.shape[1] == 1 else effects.max(axis=1) - effects.min(axis=1)
        return plot.bars(sizes.rename("Effect of one standard deviation"))

    return Figure("weights", "The columns that count most", draw)
