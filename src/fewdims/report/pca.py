"""What a PCA found. Other methods' reports follow this one's pattern."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from fewdims import plot
from fewdims.io import Dataset
from fewdims.plot.view import View, component_names
from fewdims.preprocessing.datasets import named

from .components import (
    component_facts,
    image_figures,
    row_figures,
    scale_cautions,
    scores_table,
    weights_table,
)
from .dataset import has_few_columns, has_telling_names, what_was_read
from .findings import Figure, Findings, Part, Section, Table
from .pca_columns import column_figures, interpretation_tables, loadings_table, supplementary_tables
from .words import by_sign, counted, sentence

_MOST_DESCRIBED = 3
_EVIDENCE = {
    "threshold": "With each column divided by its own noise, pure noise would stay under the level line.",
    "cv": "Some cells were hidden, and then predicted from the rest with each number of components.",
}


def describe(
    model: Any, data: Dataset, scores: Callable[[], np.ndarray], supplementary: pd.DataFrame | None = None
) -> Findings:
    """Charts and large tables are given as functions, so that only those that are shown cost anything."""
    view = View(model, named(data), scores, supplementary)
    weights, loadings = weights_table(model, data), loadings_table(view, data)
    few_columns = has_few_columns(data)
    as_images = image_figures(model, data)
    return Findings(
        "Principal components",
        cautions=[] if model.scale else scale_cautions(model.column_variance_, data),
        read=what_was_read(data),
        found=[
            *_in_words(model, data),
            _variance_table(model),
            *([weights] if few_columns else []),
            *supplementary_tables(view),
        ],
        details=[
            Section("The rows", row_figures(view, data)),
            Section("The columns", as_images or [*column_figures(view, data), loadings]),
            Section("How many components", _count_figures(view)),
        ],
        appendix=[
            *([] if few_columns else [weights]),
            *([loadings] if as_images else []),
            scores_table(view, data),
            *interpretation_tables(view, data),
        ],
        accuracy=str(model.diagnostics_),
        facts=component_facts(model, data) | {"n_missing": model.n_missing_, "rank": model.rank_},
    )


def _in_words(model: Any, data: Dataset) -> list[str]:
    kept, total = len(model.components_), model.explained_variance_ratio_.sum()
    of = "the variance, with each column scaled to count alike" if model.scale else "the variance"
    lines = [f"{counted(kept, 'component')} {'holds' if kept == 1 else 'hold'} {total:.1%} of {of}."]
    if model.rank_ is not None:
        more = " For two columns of scores, add -k 2." * (kept == 1 < min(data.values.shape))
        lines.append(sentence(model.rank_) + more)
    if model.rotation:
        lines.append(f"The components were rotated by {model.rotation}.")
    if missing := model.n_missing_:
        lines.append(f"The fit uses only the observed cells, with {missing:,} missing.")
    if has_telling_names(data):
        described = zip(component_names(model), model.components_[:_MOST_DESCRIBED], strict=False)
        lines += [_meaning(name, pd.Series(axis, data.columns)) for name, axis in described]
    return lines


def _meaning(name: str, weights: pd.Series) -> str:
    """Name the columns that weigh at least half as much as the heaviest."""
    return f"{name} {by_sign(weights, weights.abs().max() / 2, 'rises with', 'falls with')}."


def _variance_table(model: Any) -> Table:
    shares = model.explained_variance_ratio_
    frame = pd.DataFrame(
        {"variance": model.explained_variance_, "share": shares, "cumulative": shares.cumsum()},
        pd.Index(component_names(model), name="component"),
    )
    return Table("Variance", frame, formats={"share": ".2%", "cumulative": ".2%"})


def _count_figures(view: View) -> list[Part]:
    scree = Figure("scree", "What each component holds", lambda: plot.spectrum(view.shares(), view.n_axes))
    if view.model.rank_ is None:
        return [scree]
    note = _EVIDENCE[view.model.rank_.method]
    return [scree, Figure("evidence", "Why this many", lambda: plot.rank_evidence(view.model), note)]
