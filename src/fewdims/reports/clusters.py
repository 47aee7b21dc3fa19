"""The parts that any report on clusters can use: their sizes, their members and where they lie.

Reports number the clusters from 1.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from fewdims.decomposition import FAMD
from fewdims.io import Dataset
from fewdims.preprocessing.datasets import named
from fewdims.preprocessing.mixed import frame_for
from fewdims.typing import IntArray, MatrixLike

from .dataset import row_names, scatter_of, shape_facts, what_was_read
from .findings import Figure, Findings, Part, Section, Table
from .per_row import PerRow
from .reduction import principal_plane, reduction_words
from .words import counted, listed

_MOST_LABELS = 40
# A page lists so many clusters, and so many members of each. The summary lists the members of a small table.
_MOST_LISTED, _MOST_MEMBERS, _FEW_ROWS = 60, 200, 60


def rows_for(model: object, data: Dataset) -> MatrixLike:
    """The rows that are in memory, as the model's first step takes them."""
    first = getattr(model, "reduction_", model)
    return frame_for(first, data) if isinstance(first, FAMD) else named(data, like=first)


def preparation_words(model: object) -> list[str]:
    """What was done to the rows before they were clustered."""
    step = getattr(model, "reduction_", None)
    if not isinstance(step, FAMD):
        lines = reduction_words([step])
    else:
        kept, ratio = counted(step.n_components_, "FAMD dimension"), step.explained_variance_ratio_.sum()
        lines = [
            f"Numeric and categorical columns count alike, through {kept} with {ratio:.1%} of the inertia. "
            "--supplementary keeps a column out of the distances. Unless you set it, the number of "
            "clusters is judged on the variance that the columns share."
        ]
    if getattr(model, "imputer_", None) is not None:
        lines.append("Each missing value was imputed from the rest of its row.")
    return lines


def sizes_in_words(sizes: np.ndarray) -> str:
    """As in "3 clusters of 50, 62 and 38 rows"."""
    if len(sizes) > 8:
        return f"{len(sizes):,} clusters of {int(sizes.min()):,} to {int(sizes.max()):,} rows"
    return f"{counted(len(sizes), 'cluster')} of {listed((f'{int(size):,}' for size in sizes), 8)} rows"


def size_table(sizes: np.ndarray, **more: np.ndarray) -> Table:
    columns = {"rows": sizes, "share": sizes / sizes.sum(), **more}
    frame = pd.DataFrame(columns, pd.RangeIndex(1, len(sizes) + 1, name="cluster"))
    return Table("Clusters", frame, formats={"share": ".1%"})


def member_lists(clusters: IntArray, data: Dataset, distances: np.ndarray | None = None) -> list[str]:
    """A line of names for each cluster, by their ``distances`` from its centre if those are given."""
    names = row_names(data)
    order = np.arange(len(clusters)) if distances is None else np.argsort(distances, stable=True)
    what = "Sampled members" if data.is_sample else "Members"
    return [
        f"{what} of cluster {number}: {listed(names[order[clusters[order] == number]], _MOST_MEMBERS)}."
        for number in np.unique(clusters)[:_MOST_LISTED]
    ]


def member_parts(
    clusters: IntArray, data: Dataset, rows: PerRow, distances: np.ndarray | None = None
) -> tuple[list[Part], Section]:
    """What the summary says of the members, and the page's section on them."""
    lists: list[Part] = [*member_lists(clusters, data, distances)]
    table = Table("Rows", rows, "-o writes every row.")
    if data.row_names is not None and data.n_rows <= _FEW_ROWS:
        return lists, Section("Members", [table])
    order = [] if distances is None else ["Rows are listed from the nearest to the centre outwards."]
    return [], Section("Members", [*order, *lists, table])


def plane_figure(
    rows: Callable[[], MatrixLike], model: object, clusters: IntArray, data: Dataset, name: str = "clusters"
) -> Figure:
    groups, reduction = pd.Series(clusters, name="cluster").astype(str), getattr(model, "reduction_", None)
    return Figure.of_plane(
        name,
        "The clusters in the principal plane",
        lambda plane: scatter_of(principal_plane(rows(), max(plane.axes), reduction), data, plane, groups),
        "Clusters that overlap here may still lie apart along other components.",
    )


def label_tables(clusters: IntArray, data: Dataset) -> list[Part]:
    """How the clusters match the file's own labels, if it has a few."""
    if data.labels is None or pd.Series(data.labels).nunique() > _MOST_LABELS:
        return []
    counts = pd.crosstab(pd.Series(clusters, name="cluster"), data.labels)
    counts = counts.rename(columns=lambda label: str(label) or "none")
    note = f"Rows by cluster and by {data.label_name}, which played no part in the clustering."
    return [Table("Clusters and labels", counts.rename_axis(columns=None), note)]


def describe_new(model: object, rows: PerRow, given: str) -> Findings:
    """New rows' clusters. ``given`` says how each got its own, as in "the nearest of the saved centres"."""
    data, result = rows.data, rows()
    clusters, step = result["cluster"].to_numpy(), getattr(model, "reduction_", None)

    def prepared() -> MatrixLike:
        return data.values if step is None else step.transform(rows_for(model, data))

    return Findings(
        "New rows",
        read=what_was_read(data),
        found=[
            f"Gave {counted(data.n_rows, 'row')} {given}; -o writes them.",
            *label_tables(clusters, data),
            Table("Rows", result),
        ],
        details=[Section("The rows", [plane_figure(prepared, model, clusters, data, "rows")])],
        facts=shape_facts(data)
        | {"row_names": data.row_names}
        | {f"{name}s": column.to_numpy() for name, column in result.items()},
    )
