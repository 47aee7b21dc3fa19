"""What k-means found, and where a saved model puts new rows."""

from typing import Any

import numpy as np
import pandas as pd

from fewdims import plot
from fewdims.cluster.kmeans.points import unit_rows
from fewdims.cluster.profile import Profile, profile
from fewdims.io import Dataset
from fewdims.matrix import as_matrix

from .clusters import in_words, label_tables, means_table, plane_figure, profile_parts
from .dataset import all_rows, shape_facts, what_was_read
from .findings import Figure, Findings, Part, Section, Table
from .reduction import reduction_words, unit_cautions
from .usable import for_every_row, losses, usable
from .words import counted

# The most clusters and columns whose means the terminal shows.
_BRIEF_SHAPE = 12, 25


def describe(model: Any, data: Dataset, rows: Any, whole: Dataset) -> Findings:
    """``data`` holds the complete rows of ``whole``, and ``rows`` are those as the model took them."""
    found = profile(all_rows(data, on_host=True), model.labels_, model.n_clusters_)
    clusters = (model.labels_ if data.whole is None else model.predict(rows)) + 1
    brief = data.columns is not None and (np.array(found.means.shape) <= _BRIEF_SHAPE).all()
    means, metric = means_table(found, data), "cosine" if model.metric == "cosine" else "Euclidean"
    return Findings(
        "k-means clusters",
        cautions=[*unit_cautions(model, data), *losses(whole, data)],
        read=what_was_read(data),
        found=[
            *reduction_words(model),
            f"{counted(model.n_clusters_, 'cluster')} by {metric} distance; inertia {model.inertia_:.6g}.",
            *([] if model.choice_ is None else [str(model.choice_)]),
            *in_words(found, data),
            _size_table(model, found),
            *([means] if brief else []),
            *label_tables(clusters, data),
        ],
        details=[
            Section("The rows", [_plane(model, rows, clusters, data)]),
            Section("The clusters", profile_parts(found, data)),
            Section("How many clusters", _evidence(model.choice_)),
        ],
        appendix=[*([] if brief else [means]), Table("Rows", lambda: placed(model, whole))],
        facts=shape_facts(data)
        | {"n_clusters": model.n_clusters_, "inertia": model.inertia_, "rounds": model.n_iter_}
        | {"sizes": found.sizes, "means": found.means, "choice": model.choice_},
    )


def describe_new(model: Any, data: Dataset, result: pd.DataFrame) -> Findings:
    """``result`` comes from `placed`."""
    used, clusters = usable(data), result["cluster"].dropna().to_numpy(int)
    centres = counted(model.n_clusters_, "saved centre")
    return Findings(
        "New rows",
        read=what_was_read(used),
        found=[
            f"Gave {counted(used.n_rows, 'row')} the nearest of {centres}; -o writes them.",
            *label_tables(clusters, used),
            Table("Rows", result),
        ],
        details=[Section("The rows", [plane_figure(lambda: used.values, clusters, used, "rows")])],
        facts=shape_facts(data)
        | {"row_names": data.row_names}
        | {
            "clusters": result["cluster"].to_numpy(object, na_value=None),
            "distances": result["distance"].to_numpy(),
        },
    )


def placed(model: Any, data: Dataset) -> pd.DataFrame:
    """Each row's cluster and its distance from that centre; blanks for a row with a missing cell."""
    pca = getattr(model, "reduction_", None)

    def results(rows: Any) -> pd.DataFrame:
        labels, distances = model.nearest(rows if pca is None else pca.transform(rows))
        return pd.DataFrame({"cluster": labels + 1, "distance": distances})

    return for_every_row(data, model if pca is None else pca, results)


def _size_table(model: Any, found: Profile) -> Table:
    columns = {
        "rows": found.sizes,
        "share": found.sizes / found.sizes.sum(),
        "inertia": model.cluster_inertias_,
    }
    return Table(
        "Clusters",
        pd.DataFrame(columns, pd.RangeIndex(1, len(found.sizes) + 1, name="cluster")),
        formats={"share": ".1%"},
    )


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
