"""What hierarchical clustering found."""

from typing import Any

import numpy as np
import pandas as pd

from fewdims import plot
from fewdims.cluster.profile import profile
from fewdims.io import Dataset

from .clusters import in_words, label_tables, means_tables, plane_figure, profile_parts, size_table
from .dataset import labels_of, shape_facts, what_was_read
from .findings import Figure, Findings, Part, Section, Table
from .per_row import for_every_row, losses
from .reduction import for_new_rows, reduction_words, unit_cautions
from .words import counted

_MOST_CUTS = 10
# More clusters than this are counted, but not described one by one.
_MOST_PROFILED = 1_000


def describe(model: Any, data: Dataset, rows: Any, whole: Dataset) -> Findings:
    """``data`` holds the complete rows of ``whole``, and ``rows`` are those as the model took them."""
    clusters, sizes, given = model.labels_ + 1, np.bincount(model.labels_), model.metric == "precomputed"
    marks: list[str] = []
    figures: list[Part] = []
    brief: list[Table] = []
    long: list[Table] = []
    if not given and model.n_clusters_ <= _MOST_PROFILED:
        found = profile(data.values, model.labels_, model.n_clusters_)
        marks, figures = in_words(found, data), profile_parts(found, data)
        brief, long = means_tables(found, data)
    return Findings(
        "Hierarchical clustering",
        cautions=[*([] if given else unit_cautions(model, data)), *losses(whole, data), *_lopsided(model)],
        read=what_was_read(data),
        found=[*_in_words(model), *marks, size_table(sizes), *brief, *label_tables(clusters, data)],
        details=[
            Section("The tree", [_tree_figure(model, data), _cuts_table(model)]),
            Section("The rows", [] if given else [plane_figure(lambda: rows, clusters, data)]),
            Section("The clusters", figures),
        ],
        appendix=[*long, Table("Rows", lambda: fitted_clusters(model, whole)), _joins_table(model)],
        facts=shape_facts(data)
        | {"method": model.linkage, "metric": model.metric, "n_clusters": model.n_clusters_}
        | {"sizes": sizes},
    )


def fitted_clusters(model: Any, whole: Dataset) -> pd.DataFrame:
    """Each row's cluster, from 1; blank for a row with a missing cell."""
    return for_every_row(whole, model, lambda _: pd.DataFrame({"cluster": model.labels_ + 1}))


def new_clusters(model: Any, data: Dataset) -> pd.DataFrame:
    return for_new_rows(model, data, lambda rows: pd.DataFrame({"cluster": model.assign(rows) + 1}))


def _tree_figure(model: Any, data: Dataset) -> Figure:
    return Figure(
        "tree",
        "Every join, by its height",
        lambda: plot.dendrogram(model, names=data.row_names, labels=labels_of(data)),
        "Branches that join near the left are alike. The longer a branch, the more distinct its cluster.",
    )


def _in_words(model: Any) -> list[str]:
    count, heights = model.n_clusters_, model.distances_
    metric = {"precomputed": "the given", "cosine": "cosine"}.get(model.metric, model.metric.capitalize())
    lines = [
        f"{model.linkage.capitalize()} linkage on {metric} distances, cut into {counted(count, 'cluster')}."
    ]
    if 1 < count <= len(heights):
        lines.append(
            f"Any cut between the heights {heights[-count]:.4g} and {heights[1 - count]:.4g} gives them."
        )
    if model.n_clusters == "auto" and count > 1:
        lines.append("That is where the heights jump most, in proportion; -k or --height cuts elsewhere.")
    return [*reduction_words(model), *lines]


def _lopsided(model: Any) -> list[str]:
    share = np.bincount(model.labels_).max() / model.n_leaves_
    if model.n_clusters_ == 1 or share < 0.95:
        return []
    advice = "Cut lower with -k" + ("." if model.linkage == "ward" else ", or try --method ward.")
    return [f"The cut only parts a few outlying rows from all the rest. {advice}"]


def _cuts_table(model: Any) -> Table:
    heights = model.distances_[::-1][:_MOST_CUTS]
    counts = pd.RangeIndex(2, len(heights) + 1, name="clusters")
    frame = pd.DataFrame({"from height": heights[1:], "to height": heights[:-1]}, counts)
    frame["ratio"] = frame["to height"] / frame["from height"].where(frame["from height"] > 0)
    return Table("Cuts", frame, "The wider its range of heights, the more natural a cut.", {"ratio": ".2f"})


def _joins_table(model: Any) -> Table:
    def frame() -> pd.DataFrame:
        joins = pd.DataFrame(model.children_ + 1, columns=["first", "second"])
        joins = joins.assign(height=model.distances_, rows=model.linkage_[:, 3].astype(int))
        return joins.set_axis(pd.Index(joins.index + model.n_leaves_ + 1, name="makes"))

    return Table("Joins", frame, "The rows used are numbered from 1, and each join makes the next number.")
