"""What a PCA found. Other methods' reports follow this one's pattern."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fewdims import plot
from fewdims.io import Dataset
from fewdims.plot.view import View, component_names
from fewdims.preprocessing.datasets import named

from .components import (
    component_facts,
    explained,
    image_figures,
    loadings_figure,
    n_visible,
    row_figures,
    scale_cautions,
    scores_table,
    supplementary_tables,
    weights_table,
)
from .counts import count_cautions
from .dataset import by_column, has_few_columns, has_telling_names, what_was_read
from .findings import Figure, Findings, Part, Section, Table
from .pca_columns import column_figures, curve_figures, interpretation_tables, loadings_table, meanings
from .pca_rows import outlier_lines, outlier_names, unusual_rows
from .words import counted, sentence

if TYPE_CHECKING:
    from fewdims.decomposition import PCA

_TITLE = "Principal component analysis"
# Up to this many cells, what needs another look at the rows is quick enough for the summary.
_QUICK_CELLS = 2_000_000
_PERCENT = {"proportion": ".2%", "cumulative": ".2%"}
_EVIDENCE = {
    "threshold": "With each column divided by its own noise, pure noise would stay under the level line.",
    "kaiser": "Kaiser's rule keeps the eigenvalues of the correlation matrix that are over 1.",
    "cv": "Some cells were held out, and then predicted from the rest with each number of components.",
}


def describe(
    model: PCA, data: Dataset, scores: Callable[[], np.ndarray], supplementary: pd.DataFrame | None = None
) -> Findings:
    """Charts and large tables are given as functions, so that only those that are shown cost anything."""
    view = View(model, named(data), scores, supplementary)
    is_quick = has_telling_names(data) and np.prod(data.values.shape) <= _QUICK_CELLS
    loadings, unusual = loadings_table(lambda: view.plane.model, model, data), unusual_rows(model, data)
    images = image_figures(model, data)

    found: list[Part] = [*_headline(model, data), *outlier_lines(model, data)]
    found += meanings(view.plane.model if is_quick else model, model.n_components_, data)
    found += _variance_parts(model)
    row_parts, column_parts = row_figures(view, data), images or column_figures(view, data)
    appendix = [weights_table(model, data), scores_table(view, data), *interpretation_tables(view, data)]
    if has_few_columns(data) and is_quick:
        found.append(loadings)
    elif images:
        appendix.append(loadings)
    else:
        column_parts.append(loadings)
    (found if is_quick else row_parts).extend(unusual)
    if supplementary is not None:
        notes = "Their correlations with the components.", "The mean scores of their rows."
        found += supplementary_tables(view.interpretation, *notes)
    cautions = [] if model.scale else scale_cautions(model.column_variance_, data)

    return Findings(
        _TITLE,
        cautions=[*cautions, *count_cautions(data, scores)],
        read=what_was_read(data),
        found=found,
        details=[
            Section("The rows", row_parts),
            Section("The columns", column_parts),
            Section("How many components", _count_parts(model, cache(view.shares))),
        ],
        appendix=appendix,
        accuracy=str(model.diagnostics_),
        facts=_facts(model, data),
    )


def describe_covariance(model: PCA, data: Dataset) -> Findings:
    """For a correlation or covariance matrix, which has no rows to show."""
    values = np.asarray(data.values, np.float64)
    stds = np.sqrt(values.diagonal()) if model.scale else np.ones(len(values))

    @cache
    def ratios() -> np.ndarray:
        eigenvalues = np.maximum(np.linalg.eigvalsh(values / stds / stds[:, None])[::-1], 0)
        return eigenvalues / eigenvalues.sum()

    found: list[Part] = [
        *_headline(model, data),
        *meanings(model, model.n_components_, data),
        *_variance_parts(model),
    ]
    heatmap = loadings_figure(by_column(data, model.loadings_, component_names(model)), "component")
    column_parts = [heatmap, *curve_figures(lambda: model, model, data)]
    (found if has_few_columns(data) else column_parts).append(loadings_table(lambda: model, model, data))
    return Findings(
        _TITLE,
        cautions=[] if model.scale else scale_cautions(model.column_variance_, data),
        read=what_was_read(data),
        found=found,
        details=[
            Section("The columns", column_parts),
            Section("How many components", _count_parts(model, ratios)),
        ],
        appendix=[weights_table(model, data)],
        accuracy=str(model.diagnostics_),
        facts=_facts(model, data),
    )


def _facts(model: PCA, data: Dataset) -> dict[str, object]:
    facts = component_facts(model, data) | {"n_missing": model.n_missing_, "rank": model.rank_}
    if has_telling_names(data):
        facts["loadings"] = model.loadings_
    if model.outliers_ is not None:
        facts["outliers"] = outlier_names(model, data)
    return facts


def _headline(model: PCA, data: Dataset) -> list[str]:
    variance = "the standardised variance" if model.scale or data.square == "correlation" else "the variance"
    lines = [explained("component", model.explained_variance_ratio_, model.rotation, variance)]
    if model.rank_ is not None:
        lines.append(sentence(model.rank_))
        if model.rank_.method == "kaiser":
            lines[-1] += " For a count against the noise, give --n-samples."
        elif model.n_components_ == 1 < min(data.values.shape) and not data.square:
            lines[-1] += " For two columns of scores, add -k 2."
    if model.n_missing_:
        lines.append(f"The fit uses only the observed cells, with {model.n_missing_:,} missing.")
    return lines


def _variance_parts(model: PCA) -> list[Part]:
    ratios, shown = model.explained_variance_ratio_, n_visible(model.explained_variance_ratio_)
    frame = pd.DataFrame(
        {"variance": model.explained_variance_, "proportion": ratios, "cumulative": ratios.cumsum()},
        pd.Index(component_names(model), name="component"),
    )
    table = Table("Variance", frame.iloc[:shown], formats=_PERCENT)
    if shown == len(frame):
        return [table]
    rest = counted(len(frame) - shown, "component")
    return [table, f"Not listed: {rest} with under 0.005% each. --tables and --report have every eigenvalue."]


def _count_parts(model: PCA, ratios: Callable[[], np.ndarray]) -> list[Part]:
    """``ratios`` gives the explained variance ratios before any rotation, on past the kept components."""

    def eigenvalues() -> pd.DataFrame:
        proportions = ratios().astype(np.float64)
        total = model.explained_variance_.sum(dtype=np.float64) / (model.explained_variance_ratio_.sum() or 1)
        with np.errstate(invalid="ignore"):
            columns = {
                "eigenvalue": total * proportions,
                "proportion": proportions,
                "cumulative": proportions.cumsum(),
            }
        return pd.DataFrame(columns, pd.RangeIndex(1, len(proportions) + 1, name="component"))

    parts: list[Part] = [Figure("scree", "Scree plot", lambda: plot.spectrum(ratios(), model.n_components_))]
    if model.rank_ is not None:
        note = _EVIDENCE[model.rank_.method]
        parts.append(Figure("evidence", "Why this many", lambda: plot.rank_evidence(model), note))
    note = "Before rotation." if model.rotation else ""
    return [*parts, Table("Eigenvalues", eigenvalues, note, _PERCENT | {"eigenvalue": "#.4g"})]
