"""`fewdims pca`. Other commands follow this one's pattern."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Literal

import click

import fewdims as fd

from . import covariance
from .command import command
from .mixed import refuse_mostly_categorical
from .options import choice_option, count_option
from .outputs import Outputs, output_options
from .preparation import Preparation, preparation_options
from .reading import Source, list_option, reading_options
from .runner import Result, run
from .single_cell import h5ad_output
from .svd_factors import check_factors, factors_option, write_factors

if TYPE_CHECKING:
    from fewdims.decomposition.rotation import RotationName
    from fewdims.io import Dataset
    from fewdims.preprocessing.prepared import Prepared
    from fewdims.reports.findings import Findings

_CHARTS = [
    *("scores", "grid", "time", "circle", "biplot", "curves", "contributions", "loadings", "images"),
    *("scree", "evidence"),
]


@command()
@count_option(
    "Components to keep: a number, an explained variance ratio, "
    "those above the noise (auto), or the choice of cross-validation (cv).",
    "auto",
    "cv",
    default="auto",
    share=True,
)
@click.option("--whiten", is_flag=True, help="Give each component's scores unit variance.")
@choice_option(
    "--rotation",
    ["varimax", "quartimax", "promax", "oblimin"],
    "Rotate towards simple structure.",
    optional=True,
)
@click.option("--robust", is_flag=True, help="Leave outlying rows out of the fit, and list them.")
@list_option("--supplementary", "A,B", "Columns to leave out of the fit, but relate to the components.")
@covariance.n_samples_option
@factors_option
@preparation_options(scale=True)
@output_options("the scores", charts=_CHARTS, h5ad=True)
@reading_options(streams=True, device=True)
def pca(
    source: Source,
    preparation: Preparation,
    outputs: Outputs,
    k: int | float | Literal["auto", "cv"],
    whiten: bool,
    rotation: RotationName | None,
    robust: bool,
    supplementary: tuple[str, ...],
    n_samples: int | None,
    factors: str | None,
) -> None:
    """Principal component analysis of a table, a matrix or images.

    FILE has a sample in each row, or is a correlation or covariance matrix. It may be a folder of images, '-'
    for standard input, or a bundled sample such as sample:iris.
    """
    from fewdims.plot.view import component_names
    from fewdims.reports.pca import describe, describe_covariance

    if factors and (rotation or robust):
        raise click.UsageError(
            "--factors writes an SVD, which rotated or robust components are not. Leave one out."
        )

    def read(source: Source) -> Dataset:
        data = source.stream_apart(supplementary, square=covariance.KINDS)
        if data.square and (factors or supplementary):
            raise click.UsageError(
                f"--factors and --supplementary need rows, and FILE is a {data.square} matrix."
            )
        return covariance.checked(refuse_mostly_categorical(source, data), n_samples, preparation, outputs)

    def fit(table: Prepared) -> fd.PCA:
        check_factors(factors, table.data)
        model = fd.PCA(k, scale=table.scale, whiten=whiten, rotation=rotation, robust=robust)
        return model.fit_covariance(table.X, n_samples) if table.data.square else model.fit(table.X)

    def findings(result: Result[fd.PCA]) -> Findings:
        data = result.table.data
        if data.square:
            return describe_covariance(result.model, data)
        set_apart = data.extras[list(dict.fromkeys(supplementary))] if supplementary else None
        return describe(result.model, data, result.rows.numbers, set_apart)

    run(
        source,
        preparation,
        outputs,
        read=read,
        fit=fit,
        names=component_names,
        describe=findings,
        also=lambda result: {
            factors: partial(write_factors, result.model, result.rows.numbers),
            **h5ad_output(source, outputs, result),
        },
    )
