"""`fewdims pca`. Other commands follow this one's pattern."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import click

import fewdims as fd

from .command import command
from .factors import check_factors, factors_option, write_factors
from .mixed import refuse_mostly_categorical
from .options import choice_option, count_option
from .outputs import Outputs, output_options
from .preparation import Preparation, preparation_options
from .reading import Source, list_option, reading_options
from .runner import Result, run

if TYPE_CHECKING:
    from fewdims.preprocessing.prepared import Prepared
    from fewdims.report.findings import Findings

_CHARTS = ["scores", "grid", "circle", "biplot", "contributions", "images", "scree", "evidence"]


@command()
@count_option(
    "Components to keep: a number, a share of the variance, "
    "those above the noise (auto), or the best on held-out cells (cv).",
    "auto",
    "cv",
    default="auto",
    share=True,
)
@click.option("--whiten", is_flag=True, help="Give each component's scores unit variance.")
@choice_option("--rotation", ["varimax", "promax"], "Rotate towards simpler loadings.", optional=True)
@list_option("--supplementary", "A,B", "Columns to leave out of the fit, but relate to the components.")
@factors_option
@preparation_options(scale=True)
@output_options("the scores", charts=_CHARTS)
@reading_options(streams=True, device=True)
def pca(
    source: Source,
    preparation: Preparation,
    outputs: Outputs,
    k: int | float | str,
    whiten: bool,
    rotation: str | None,
    supplementary: tuple[str, ...],
    factors: str | None,
) -> None:
    """Principal components of a table, a matrix or images.

    FILE has a sample in each row. It may be a folder of images, '-' for standard input, or a bundled sample
    such as sample:iris.
    """
    from fewdims.plot.view import component_names
    from fewdims.report.pca import describe

    if factors and rotation:
        raise click.UsageError("--factors writes an SVD, which rotated components are not. Leave one out.")

    def fit(table: Prepared) -> fd.PCA:
        check_factors(factors, table.data)
        return fd.PCA(k, scale=table.scale, whiten=whiten, rotation=rotation).fit(table.X)

    def findings(result: Result[fd.PCA]) -> Findings:
        data = result.table.data
        set_apart = data.extras[list(dict.fromkeys(supplementary))] if supplementary else None
        return describe(result.model, data, result.rows.numbers, set_apart)

    run(
        source,
        preparation,
        outputs,
        read=lambda source: refuse_mostly_categorical(source, source.stream_apart(supplementary)[0]),
        fit=fit,
        names=component_names,
        describe=findings,
        also=lambda result: {factors: partial(write_factors, result.model, result.rows.numbers)},
    )
