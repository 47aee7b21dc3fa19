"""What k-means clustering found."""

import numpy as np
import pandas as pd

from fewdims import plot
from fewdims.cluster import KMeans
from fewdims.cluster.directions import unit_rows
from fewdims.cluster.kmeans.choice import ClusterChoice
from fewdims.io import Dataset
from fewdims.matrix import as_matrix
from fewdims.preprocessing.prepared import Prepared
from fewdims.typing import MatrixLike

from . import clusters as parts
from .cluster_profiles import Profiles
from .dataset import by_row, shape_facts, what_was_read
from .findings import Figure, Findings, Part, Section, Table
from .per_row import PerRow
from .reduction import unit_cautions
from .words import counted


def describe(model: KMeans, table: Prepared, rows: PerRow, supplementary: pd.DataFrame | None) -> Findings:
    data, sizes = table.data, np.rint(model.cluster_sizes_).astype(int)
    if sizes.sum() != data.n_rows:  # Rows of zeros have no weight under the cosine.
        sizes = np.bincount(np.asarray(model.labels_), minlength=model.n_clusters_)
    clusters, distances = rows()["cluster"].to_numpy(), rows()["distance"].to_numpy()
    profiles = Profiles(data, supplementary, model.labels_, clusters, sizes)
    members, member_section = parts.member_parts(clusters, data, rows, distances)
    metric = "cosine" if model.metric == "cosine" else "Euclidean"

    def clustered_rows() -> MatrixLike:
        matrix = as_matrix(table.sample)
        matrix = matrix if model.imputer_ is None else model.imputer_.lazily(matrix)
        return matrix.map(unit_rows) if model.metric == "cosine" else matrix

    return Findings(
        "k-means clustering",
        cautions=unit_cautions(model, data),
        read=what_was_read(data),
        found=[
            f"Found {parts.sizes_in_words(sizes)}, by {metric} distance; inertia {model.inertia_:.6g}.",
            *([] if model.choice_ is None else [str(model.choice_)]),
            *profiles.sentences(),
            *members,
            *parts.preparation_words(model),
            parts.size_table(sizes, inertia=model.cluster_inertias_),
            *profiles.brief_tables(),
            *parts.label_tables(clusters, data),
        ],
        details=[
            Section("The rows", [parts.plane_figure(clustered_rows, model, clusters, data)]),
            Section("The clusters", profiles.details()),
            member_section,
            Section("How many clusters", _evidence(model.choice_)),
        ],
        appendix=profiles.long_tables(),
        accuracy=f"The last run of Lloyd's algorithm took {counted(model.n_iter_, 'iteration')}.",
        facts=shape_facts(data)
        | {"n_clusters": model.n_clusters_, "inertia": model.inertia_, "n_iter": model.n_iter_}
        | {"sizes": sizes, "means": profiles.numeric.means, "choice": model.choice_},
    )


def assigned(model: KMeans, data: Dataset) -> pd.DataFrame:
    """Each row's cluster, and its distance from that centre."""
    labels, distances = model.nearest(parts.rows_for(model, data))
    return by_row(data, {"cluster": labels + 1, "distance": distances})


def _evidence(choice: ClusterChoice | None) -> list[Part]:
    if choice is None or len(choice.counts) < 2:
        return []
    frame = pd.DataFrame(
        {"silhouette": choice.silhouettes, "variance explained": choice.explained},
        pd.Index(choice.counts, name="clusters"),
    ).iloc[1:]
    note = (
        "A silhouette near 1 says that rows lie much nearer their own cluster than the next, and one near 0 "
        "that they do not. The variance explained always rises: look for an elbow. "
        f"Both were judged on {counted(choice.n_rows, 'row')}."
    )
    return [
        Figure("evidence", "Why this many", lambda: plot.lines(frame, chosen=choice.best), note),
        Table("Evidence", frame, formats={"silhouette": ".3f", "variance explained": ".1%"}),
    ]
