"""What hierarchical clustering found."""

import numpy as np
import pandas as pd

from fewdims import plot
from fewdims.cluster import AgglomerativeClustering
from fewdims.io import Dataset
from fewdims.preprocessing.prepared import Prepared

from . import clusters as parts
from .cluster_profiles import Profiles
from .dataset import by_row, labels_of, shape_facts, what_was_read
from .findings import Figure, Findings, Part, Section, Table
from .per_row import PerRow
from .reduction import unit_cautions

_MOST_CUTS = 10
# More clusters than this are counted, but not described one by one.
_MOST_PROFILED = 1_000


def describe(
    model: AgglomerativeClustering, table: Prepared, rows: PerRow, supplementary: pd.DataFrame | None
) -> Findings:
    data, clusters, sizes = table.data, model.labels_ + 1, np.bincount(model.labels_)
    members, member_section = parts.member_parts(clusters, data, rows)
    profiles, plane = None, list[Part]()
    if model.metric != "precomputed":
        plane.append(parts.plane_figure(lambda: table.sample, model, clusters, data))
        if model.n_clusters_ <= _MOST_PROFILED:
            profiles = Profiles(data, supplementary, model.labels_, clusters, sizes)
    return Findings(
        "Hierarchical clustering",
        cautions=[*unit_cautions(model, data), *_lopsided(model)],
        read=what_was_read(data),
        found=[
            *_in_words(model, sizes),
            *(profiles.sentences() if profiles else []),
            *members,
            *parts.preparation_words(model),
            parts.size_table(sizes),
            *(profiles.brief_tables() if profiles else []),
            *parts.label_tables(clusters, data),
        ],
        details=[
            Section("The dendrogram", [_dendrogram(model, data), _cuts_table(model)]),
            Section("The rows", plane),
            Section("The clusters", profiles.details() if profiles else []),
            member_section,
        ],
        appendix=[*(profiles.long_tables() if profiles else []), _merges_table(model)],
        facts=shape_facts(data)
        | {"method": model.linkage, "metric": model.metric, "n_clusters": model.n_clusters_, "sizes": sizes},
    )


def fitted_clusters(model: AgglomerativeClustering, data: Dataset) -> pd.DataFrame:
    return by_row(data, {"cluster": model.labels_ + 1})


def new_clusters(model: AgglomerativeClustering, data: Dataset) -> pd.DataFrame:
    return by_row(data, {"cluster": model.assign(parts.rows_for(model, data)) + 1})


def _dendrogram(model: AgglomerativeClustering, data: Dataset) -> Figure:
    return Figure(
        "tree",
        "Dendrogram",
        lambda: plot.dendrogram(model, names=data.row_names, labels=labels_of(data)),
        "Branches that merge near the left are alike. The longer a branch, the more distinct its cluster.",
    )


def _in_words(model: AgglomerativeClustering, sizes: np.ndarray) -> list[str]:
    count, heights, name = model.n_clusters_, model.distances_, str(model.metric)
    metric = {"precomputed": "the given", "cosine": "cosine"}.get(name, name.capitalize())
    lines = [
        f"{model.linkage.capitalize()} linkage on {metric} distances, cut into {parts.sizes_in_words(sizes)}."
    ]
    if 1 < count <= len(heights):
        lines.append(
            f"Any cut between the heights {heights[-count]:.4g} and {heights[1 - count]:.4g} gives them."
        )
    if model.n_clusters == "auto" and count > 1:
        lines.append(
            "That is the first of the widest jumps in height, as a ratio; -k or --height cuts elsewhere."
        )
    return lines


def _lopsided(model: AgglomerativeClustering) -> list[str]:
    share = np.bincount(model.labels_).max() / model.n_leaves_
    if model.n_clusters_ == 1 or share < 0.95:
        return []
    advice = "Cut lower with -k" + ("." if model.linkage == "ward" else ", or try --method ward.")
    return [f"The cut only separates a few outlying rows from all the rest. {advice}"]


def _cuts_table(model: AgglomerativeClustering) -> Table:
    heights = model.distances_[::-1][:_MOST_CUTS]
    counts = pd.RangeIndex(2, len(heights) + 1, name="clusters")
    frame = pd.DataFrame({"from height": heights[1:], "to height": heights[:-1]}, counts)
    frame["ratio"] = frame["to height"] / frame["from height"].where(frame["from height"] > 0)
    return Table("Cuts", frame, "The wider its range of heights, the more natural a cut.", {"ratio": ".2f"})


def _merges_table(model: AgglomerativeClustering) -> Table:
    def frame() -> pd.DataFrame:
        merges = pd.DataFrame(model.children_ + 1, columns=["first", "second"])
        merges = merges.assign(height=model.distances_, rows=model.linkage_[:, 3].astype(int))
        return merges.set_axis(pd.Index(merges.index + model.n_leaves_ + 1, name="makes"))

    return Table("Joins", frame, "The rows are numbered from 1, and each merge makes the next number.")
