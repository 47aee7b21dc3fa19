"""`fewdims tree`."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Literal

import click

import fewdims as fd

from .command import command
from .mixed import ANY_SQUARE, read_for, read_mixed, supplementary_of, supplementary_option
from .options import Number, check_count, choice_option, count_option
from .outputs import Outputs, output_options
from .preparation import Preparation, preparation_options
from .reading import Source, reading_options
from .recipe import NewRows
from .runner import Result, run

if TYPE_CHECKING:
    from fewdims.cluster.hierarchy.build import Method
    from fewdims.io import Dataset
    from fewdims.preprocessing.prepared import Prepared
    from fewdims.reports.findings import Findings


@command()
@count_option(
    "Clusters to cut into: a number, or where the heights jump most (auto).  [default: auto]", "auto"
)
@click.option("--height", type=Number(min=0), metavar="H", help="Cut at this height instead.")
@choice_option(
    "--method",
    ["ward", "average", "complete", "single"],
    "The linkage criterion.  [default: ward, or average if the metric is not euclidean]",
    optional=True,
)
@choice_option(
    "--metric",
    ["euclidean", "cosine", "manhattan", "precomputed"],
    "The distance between rows.  [default: euclidean, or precomputed for a distance or correlation matrix]",
    optional=True,
)
@supplementary_option
@preparation_options(reduce=True)
@output_options("each row's cluster", charts=["tree", "clusters", "profile"])
@reading_options()
def tree(
    source: Source,
    preparation: Preparation,
    outputs: Outputs,
    k: int | Literal["auto"] | None,
    height: float | None,
    method: Method | None,
    metric: str | None,
    supplementary: tuple[str, ...],
) -> None:
    """Hierarchical clustering of the rows, with a dendrogram.

    FILE may also be a distance, correlation or covariance matrix. A table with categorical columns besides
    its label is clustered through FAMD. A saved model holds the rows, so that 'fewdims apply' can give a new
    row the cluster of the nearest.
    """
    import numpy as np

    from fewdims.preprocessing.mixed import MixedTable
    from fewdims.reports.tree import describe, fitted_clusters

    if k is not None and height is not None:
        raise click.UsageError("-k and --height both say where to cut. Leave one out.")

    def read(source: Source) -> Dataset:
        data = read_mixed(source, supplementary, label="if outnumbered", streams=False, square=ANY_SQUARE)
        if not (data.square or metric == "precomputed"):
            return data
        if metric not in (None, "precomputed"):
            raise click.UsageError(
                f"{source.file} is a {data.square} matrix, so it takes no --metric {metric}."
            )
        if preparation.scale or preparation.reduce or preparation.preprocess or preparation.top_columns:
            raise click.UsageError(
                "Scaling, reducing and preprocessing need the rows themselves, not a matrix."
            )
        return _as_distances(replace(data, categorical=()), euclidean=method == "ward")

    def fit(table: Prepared) -> fd.AgglomerativeClustering:
        check_count("-k", k, table.used, by_columns=False)
        distance = "precomputed" if table.used.square else metric or "euclidean"
        model = fd.AgglomerativeClustering(
            (k or "auto") if height is None else None,
            linkage=method or ("ward" if distance == "euclidean" else "average"),
            metric=distance,
            distance_threshold=height,
        )
        if model.n_clusters == "auto" and isinstance(table, MixedTable):
            model.n_clusters = model.fit(np.asarray(table.X) * np.sqrt(table.shared_variance)).n_clusters_
        model.fit(table.X)
        if table.used.square:
            model._annotate(matrix_kind_=table.used.square)
        elif outputs.model:
            model.rows_ = model.imputed(table.X)
        return model

    def findings(result: Result[fd.AgglomerativeClustering]) -> Findings:
        return describe(result.model, result.table, result.rows, supplementary_of(result.table.data))

    run(
        source,
        replace(preparation, mixed=True),
        outputs,
        read=read,
        fit=fit,
        rows=fitted_clusters,
        describe=findings,
    )


def apply_model(model: fd.AgglomerativeClustering, new: NewRows, outputs: Outputs) -> None:
    """Give each new row the cluster of the nearest training row."""
    from fewdims.reports.clusters import describe_new
    from fewdims.reports.per_row import PerRow
    from fewdims.reports.tree import new_clusters

    if (kind := getattr(model, "matrix_kind_", "distance")) != "distance":
        raise ValueError(
            f"This model clusters the variables of a {kind} matrix, so it cannot place new rows."
        )
    if model.metric == "precomputed":  # Each new row holds its distances to the training rows.
        new = replace(new, source=replace(new.source, as_is=True))
    rows = PerRow(read_for(model, new, NewRows.read), partial(new_clusters, model))
    outputs.deliver(describe_new(model, rows, "the cluster of the nearest training row"), rows=rows)


def _as_distances(data: Dataset, euclidean: bool) -> Dataset:
    """A square matrix as distances. Between standardised variables, √(2(1 − r)) is a Euclidean one."""
    import numpy as np

    names = data.row_names if data.row_names is not None or data.columns is None else np.array(data.columns)
    if data.square in (None, "distance"):
        return replace(data, square="distance", row_names=names)
    deviations = np.sqrt(data.values.diagonal())
    distances = np.maximum(1 - data.values / deviations / deviations[:, None], 0)
    np.fill_diagonal(distances, 0)
    note = (
        f"The distance between two variables of correlation r is {'√(2(1 − r))' if euclidean else '1 − r'}."
    )
    values = np.sqrt(2 * distances) if euclidean else distances
    return replace(data, values=values, row_names=names, notes=(*data.notes, note))
