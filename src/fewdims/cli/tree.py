"""`fewdims tree`."""

from typing import Any

import click

import fewdims as fd

from .command import command
from .options import Number, check_count, choice_option, count_option, scale_option
from .outputs import Outputs, output_options
from .reading import Source, reading_options
from .recipe import read_like, recipe_for
from .reduce import reduce_option, reduced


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
@scale_option
@reduce_option
@output_options("each row's cluster", charts=["tree", "clusters", "profile"])
@reading_options()
def tree(
    source: Source,
    outputs: Outputs,
    k: int | str | None,
    height: float | None,
    method: str | None,
    metric: str,
    scale: bool,
    reduce: int | float | str | None,
) -> None:
    """Nested clusters of the rows, with a dendrogram.

    A saved model holds the rows, so that 'fewdims apply' can give a new row the cluster of the nearest.
    """
    from fewdims.cluster.hierarchy.build import checked_metric, checked_rows
    from fewdims.report.tree import describe, fitted_clusters
    from fewdims.report.usable import usable

    if k is not None and height is not None:
        raise click.UsageError("-k and --height both say where to cut. Leave one out.")
    if metric == "precomputed" and (scale or reduce):
        raise click.UsageError("--scale and --reduce need the rows themselves, not their distances.")
    method = method or ("ward" if metric == "euclidean" else "average")
    checked_metric(method, metric)
    whole = source.read()
    data = whole if metric == "precomputed" else usable(whole)
    check_count("-k", k, data, by_columns=False)
    fitted = reduced(data, reduce, scale)
    count = (k or "auto") if height is None else None
    model: Any = fd.AgglomerativeClustering(count, linkage=method, metric=metric, distance_threshold=height)
    model.fit(fitted.rows)
    if outputs.model and metric != "precomputed":
        model.rows_ = checked_rows(fitted.rows, None)
    model = fitted.keep(model)
    outputs.deliver(
        describe(model, data, fitted.rows, whole),
        rows=lambda: fitted_clusters(model, whole),
        model=model,
        recipe=recipe_for(source, data),
    )


def apply_model(model: Any, source: Source, outputs: Outputs) -> None:
    """Give each new row the cluster of the nearest old one."""
    from fewdims.report.clusters import describe_new
    from fewdims.report.tree import new_clusters

    data = read_like(model, source)
    result = new_clusters(model, data)
    given = "the cluster of the nearest in the tree"
    outputs.deliver(describe_new(model, data, result, given), rows=lambda: result)
