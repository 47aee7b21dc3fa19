"""What k-means found."""

from typing import Any

import numpy as np
import pandas as pd

from fewdims import plot
from fewdims.cluster.directions import unit_rows
from fewdims.cluster.profile import profile
from fewdims.io import Dataset
from fewdims.matrix import as_matrix
from fewdims.preprocessing.datasets import all_rows

from .clusters import in_words, label_tables, means_tables, plane_figure, profile_parts, size_table
from .dataset import shape_facts, what_was_read
from .findings import Figure, Findings, Part, Section, Table
from .per_row import losses
from .reduction import for_new_rows, reduction_words, unit_cautions
from .words import counted


def describe(model: Any, data: Dataset, rows: Any, whole: Dataset) -> Findings:
    """``data`` holds the complete rows of ``whole``, and ``rows`` are those as the model took them."""
    found = profile(all_rows(data, on_host=True), model.labels_, model.n_clusters_)
    clusters = (model.labels_ if data.whole is None else model.predict(data.values)) + 1
    brief, long = means_tables(found, data)
    metric = "cosine" if model.metric == "cosine" else "Euclidean"
    return Findings(
        "k-means clusters",
        cautions=[*unit_cautions(model, data), *losses(whole, data)],
        read=what_was_read(data),
        found=[
            *reduction_words(model),
            f"{counted(model.n_clusters_, 'cluster')} by {metric} distance; inertia {model.inertia_:.6g}.",
            *([] if model.choice_ is None else [str(model.choice_)]),
            *in_words(found, data),
            size_table(found.sizes, inertia=model.cluster_inertias_),
            *brief,
            *label_tables(clusters, data),
        ],
        details=[
            Section("The rows", [_plane(model, rows, clusters, data)]),
            Section("The clusters", profile_parts(found, data)),
            Section("How many clusters", _evidence(model.choice_)),
        ],
        appendix=[*long, Table("Rows", lambda: placed(model, whole))],
        accuracy=f"Ran {counted(model.n_iter_, 'round')}. Other starts (--starts, --seed) may fit better.",
        facts=shape_facts(data)
        | {"n_clusters": model.n_clusters_, "inertia": model.inertia_, "n_iter": model.n_iter_}
        | {"sizes": found.sizes, "means": found.means, "choice": model.choice_},
    )


def placed(model: Any, data: Dataset) -> pd.DataFrame:
    """Each row's cluster and its distance from that centre; blanks for a row with a missing cell."""

    def results(rows: Any) -> pd.DataFrame:
        labels, distances = model.nearest(rows)
        return pd.DataFrame({"cluster": labels + 1, "distance": distances})

    return for_new_rows(model, data, results)


def _plane(model: Any, rows: Any, clusters: np.ndarray, data: Dataset) -> Figure:
    def clustered() -> Any:
        return as_matrix(rows).map(unit_rows) if model.metric == "cosine" else rows

    return plane_figure(clustered, clusters, data)


def _evidence(choice: Any) -> list[Part]:
    if choice is None or len(choice.counts) < 2:
        return []
    frame = pd.DataFrame(
        {"silhouette": choice.silhouettes, "scatter explained": choice.explained},
        pd.Index(choice.counts, name="clusters"),
    ).iloc[1:]
    note = (
        "A silhouette near 1 says that rows lie much nearer their own cluster than the next, and one near 0 "
        "that they do not. The scatter explained always rises: look for a bend. "
        f"Both were judged on {counted(choice.n_rows, 'row')}."
    )
    return [
        Figure("evidence", "Why this many", lambda: plot.lines(frame, chosen=choice.best), note),
        Table("Evidence", frame, formats={"silhouette": ".3f", "scatter explained": ".1%"}),
    ]
