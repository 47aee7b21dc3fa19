"""`fewdims tree`."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

import fewdims as fd

from .command import command
from .options import Number, check_count, choice_option, count_option
from .outputs import Outputs, output_options
from .preparation import Preparation, preparation_options
from .reading import Source, reading_options
from .recipe import NewRows
from .runner import run

if TYPE_CHECKING:
    from fewdims.preprocessing.prepared import Prepared


@command()
@count_option(
    "Clusters to cut the tree into: a number, or where the heights jump most (auto).  [default: auto]", "auto"
)
@click.option("--height", type=Number(min=0), metavar="H", help="Cut at this height instead.")
@choice_option(
    "--method",
    ["ward", "average", "complete", "single"],
    "How far apart two clusters are.  [default: ward, or average if the metric is not euclidean]",
    optional=True,
)
@choice_option(
    "--metric",
    ["euclidean", "cosine", "manhattan", "precomputed"],
    "How far apart two rows are; precomputed if FILE is a square table of distances.",
)
@preparation_options(reduce=True)
@output_options("each row's cluster", charts=["tree", "clusters", "profile"])
@reading_options()
def tree(
    source: Source,
    preparation: Preparation,
    outputs: Outputs,
    k: int | str | None,
    height: float | None,
    method: str | None,
    metric: str,
) -> None:
    """Nested clusters of the rows, with a dendrogram.

    A saved model holds the rows, so that 'fewdims apply' can give a new row the cluster of the nearest.
    """
    from fewdims.cluster.hierarchy.build import checked_metric
    from fewdims.preprocessing.datasets import complete_rows
    from fewdims.report.tree import describe, fitted_clusters

    if k is not None and height is not None:
        raise click.UsageError("-k and --height both say where to cut. Leave one out.")
    if metric == "precomputed" and (preparation.scale or preparation.reduce):
        raise click.UsageError("--scale and --reduce need the rows themselves, not their distances.")
    method = method or ("ward" if metric == "euclidean" else "average")
    checked_metric(method, metric)
    given = metric == "precomputed"

    def fit(table: Prepared) -> fd.AgglomerativeClustering:
        check_count("-k", k, table.used, by_columns=False)
        count = (k or "auto") if height is None else None
        model = fd.AgglomerativeClustering(count, linkage=method, metric=metric, distance_threshold=height)
        model.fit(table.X)
        if outputs.model and not given:
            model.rows_ = model.imputed(table.X)
        return model

    run(
        source,
        replace(preparation, scale=False) if given else preparation,
        outputs,
        read=lambda source: source.read(square=("distance",) if given else ()),
        select=None if given else complete_rows,
        fit=fit,
        rows=fitted_clusters,
        describe=lambda result: describe(
            result.model, result.table.used, result.table.sample, result.table.data
        ),
    )


def apply_model(model: Any, new: NewRows, outputs: Outputs) -> None:
    """Give each new row the cluster of the nearest old one."""
    from fewdims.report.clusters import describe_new
    from fewdims.report.tree import new_clusters

    data = new.read()
    result = new_clusters(model, data)
    given = "the cluster of the nearest in the tree"
    outputs.deliver(describe_new(model, data, result, given), rows=lambda: result)
