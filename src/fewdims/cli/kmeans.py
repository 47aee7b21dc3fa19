"""`fewdims kmeans`."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Literal

import click

import fewdims as fd

from .command import command
from .mixed import read_for, read_mixed, supplementary_of, supplementary_option
from .options import check_count, count_option, metric_option, seed_option
from .outputs import Outputs, output_options
from .preparation import Preparation, preparation_options
from .reading import Source, reading_options
from .recipe import NewRows
from .runner import Result, run
from .single_cell import clusters_output

if TYPE_CHECKING:
    from fewdims.preprocessing.prepared import Prepared
    from fewdims.reports.findings import Findings


@command()
@count_option(
    "Clusters to find: a number, or the fewest with about the best silhouette (auto).", "auto", default="auto"
)
@metric_option
@click.option(
    "--starts",
    metavar="N",
    type=click.IntRange(1),
    help="Keep the best of this many starts.  [default: as many as are cheap]",
)
@seed_option
@supplementary_option
@preparation_options(reduce=True)
@output_options("each row's cluster and distance", charts=["clusters", "profile", "evidence"], h5ad=True)
@reading_options(streams=True, device=True)
def kmeans(
    source: Source,
    preparation: Preparation,
    outputs: Outputs,
    k: int | Literal["auto"],
    metric: Literal["euclidean", "cosine"],
    starts: int | None,
    seed: int,
    supplementary: tuple[str, ...],
) -> None:
    """k-means clustering of the rows.

    FILE has a sample in each row. It may be '-' for standard input, or a bundled sample such as sample:iris.
    A table with categorical columns besides its label is clustered through FAMD.
    """
    from fewdims.preprocessing.mixed import MixedTable
    from fewdims.reports.kmeans import assigned, describe

    def fit(table: Prepared) -> fd.KMeans:
        check_count("-k", k, table.used, by_columns=False)
        model = fd.KMeans(k, metric=metric, n_init=starts or "auto", random_state=seed)
        return model.fit(
            table.X, silhouette_weights=table.shared_variance if isinstance(table, MixedTable) else None
        )

    def findings(result: Result[fd.KMeans]) -> Findings:
        from fewdims.persistence.pipeline import split_steps

        table = result.table
        found = describe(result.model, table, result.rows, supplementary_of(table.data))
        if table.used.is_sample:
            delattr(split_steps(result.model)[1], "labels_")  # They would go to every worker.
        return found

    read = partial(read_mixed, supplementary=supplementary, label="if outnumbered")
    run(
        source,
        replace(preparation, mixed=True),
        outputs,
        read=read,
        fit=fit,
        rows=assigned,
        describe=findings,
        also=partial(clusters_output, source, outputs),
    )


def apply_model(model: fd.KMeans, new: NewRows, outputs: Outputs) -> None:
    """Give each new row its nearest centre."""
    from fewdims.reports.clusters import describe_new
    from fewdims.reports.kmeans import assigned
    from fewdims.reports.per_row import PerRow

    rows = PerRow(read_for(model, new), partial(assigned, model))
    outputs.deliver(describe_new(model, rows, "the nearest of the saved centres"), rows=rows)
