"""The parts that any report on clusters can use: where they lie, and what marks each one out.

Reports number the clusters from 1.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from fewdims import plot
from fewdims.cluster.profile import Profile
from fewdims.io import Dataset
from fewdims.preprocessing.datasets import complete_rows

from .dataset import by_column, has_few_columns, has_telling_names, picture_shape, shape_facts, what_was_read
from .findings import Figure, Findings, Part, Section, Table
from .reduction import as_model_takes, principal_plane
from .words import by_sign, counted, numbered

_MOST_DESCRIBED, _MOST_COLUMNS, _MOST_PICTURES, _MOST_LABELS = 12, 25, 60, 40
# In standard deviations. Most cells of a sparse column are zero, so its means move less.
_NOTABLE, _NOTABLE_IF_SPARSE = 0.3, 0.1


def describe_new(model: Any, data: Dataset, result: pd.DataFrame, given: str) -> Findings:
    """New rows' clusters. ``given`` says how each got its own, as in "the nearest of 3 centres"."""
    used, clusters = complete_rows(data, least=1), result["cluster"].dropna().to_numpy(int)
    plane = plane_figure(lambda: as_model_takes(model, used), clusters, used, "rows")
    return Findings(
        "New rows",
        read=what_was_read(used),
        found=[
            f"Gave {counted(used.n_rows, 'row')} {given}; -o writes them.",
            *label_tables(clusters, used),
            Table("Rows", result),
        ],
        details=[Section("The rows", [plane])],
        facts=shape_facts(data)
        | {"row_names": data.row_names}
        | {f"{name}s": column.to_numpy(object, na_value=None) for name, column in result.items()},
    )


def size_table(sizes: np.ndarray, **more: np.ndarray) -> Table:
    columns = {"rows": sizes, "share": sizes / sizes.sum(), **more}
    frame = pd.DataFrame(columns, pd.RangeIndex(1, len(sizes) + 1, name="cluster"))
    return Table("Clusters", frame, formats={"share": ".1%"})


def plane_figure(
    rows: Callable[[], Any], clusters: np.ndarray, data: Dataset, name: str = "clusters"
) -> Figure:
    groups = pd.Series(clusters, name="cluster").astype(str)
    return Figure(
        name,
        "The clusters in the principal plane",
        lambda: plot.scatter(principal_plane(rows()), groups, names=data.row_names),
        "Clusters that overlap here may still lie apart along other components.",
    )


def in_words(found: Profile, data: Dataset) -> list[str]:
    """A sentence for each cluster, if they are few and the columns have names."""
    if not has_telling_names(data) or not 1 < len(found.sizes) <= _MOST_DESCRIBED:
        return []
    least = _NOTABLE if isinstance(data.values, np.ndarray) else _NOTABLE_IF_SPARSE
    return [
        f"Cluster {number} ({counted(size, 'row')}) is {_marks(pd.Series(standing, data.columns), least)}."
        for number, (size, standing) in enumerate(zip(found.sizes, found.z_scores, strict=True), 1)
        if size
    ]


def _marks(standing: pd.Series, least: float) -> str:
    """Name the columns that stand out at least half as far as the farthest."""
    said = by_sign(standing, max(standing.abs().max() / 2, least), "high in", "low in")
    return said or "near the overall mean in every column"


def profile_parts(found: Profile, data: Dataset) -> list[Part]:
    """The clusters' means as pictures if each row was one, and else as a chart of the telling columns."""
    if (shape := picture_shape(data)) is not None:
        shown = np.flatnonzero(found.sizes)[:_MOST_PICTURES]
        captions = [f"{number + 1}: {found.sizes[number]:,}" for number in shown]
        return [
            Figure(
                "profile",
                "The mean image of each cluster",
                lambda: plot.images(found.means[shown].reshape(-1, *shape), captions, side=68),
                "Under each is the cluster's number and size.",
            )
        ]
    # The share of a column's variance that lies between the clusters.
    telling = np.nansum(found.sizes[:, None] * found.z_scores**2, axis=0)
    order = np.argsort(-telling, stable=True)[:_MOST_COLUMNS]
    note = (
        "Each cluster's mean less the overall mean, in standard deviations. "
        "The columns that part the clusters most come first."
    )
    return [
        Figure(
            "profile",
            "What marks each cluster out",
            lambda: plot.heatmap(_by_cluster(found.z_scores, data).iloc[order], format=".1f"),
            note,
        )
    ]


def means_tables(found: Profile, data: Dataset) -> tuple[list[Table], list[Table]]:
    """The table of means: in the first list if it is small enough for the summary, else in the second."""
    note = "Of each cluster, in the file's own units."
    table = Table("Means", lambda: _by_cluster(found.means, data), note, units_by_row=True)
    return ([table], []) if has_few_columns(data) and len(found.sizes) <= _MOST_DESCRIBED else ([], [table])


def label_tables(clusters: np.ndarray, data: Dataset) -> list[Part]:
    """How the clusters match the file's own labels, if it has a few."""
    if data.labels is None or pd.Series(data.labels).nunique() > _MOST_LABELS:
        return []
    counts = pd.crosstab(pd.Series(clusters, name="cluster"), data.labels)
    counts = counts.rename(columns=lambda label: str(label) or "none")
    note = f"Rows by cluster and by {data.label_name}, which played no part in the clustering."
    return [Table("Clusters and labels", counts.rename_axis(columns=None), note)]


def _by_cluster(values: np.ndarray, data: Dataset) -> pd.DataFrame:
    return by_column(data, values.T, numbered("", len(values))).rename_axis(columns="cluster")
