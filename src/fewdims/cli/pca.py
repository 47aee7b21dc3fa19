"""`fewdims pca`. Other commands follow this one's pattern."""

from functools import partial

import click

import fewdims as fd

from .command import command
from .factors import check_factors, factors_option, write_factors
from .options import choice_option, count_option, scale_option
from .outputs import Outputs, output_options
from .reading import Source, list_option, reading_options
from .recipe import recipe_for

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
@scale_option
@click.option("--whiten", is_flag=True, help="Give each component's scores unit variance.")
@choice_option("--rotation", ["varimax", "promax"], "Rotate towards simpler loadings.", optional=True)
@list_option("--supplementary", "A,B", "Columns to leave out of the fit, but relate to the components.")
@factors_option
@output_options("the scores", charts=_CHARTS)
@reading_options(streams=True, device=True)
def pca(
    source: Source,
    outputs: Outputs,
    k: int | float | str,
    scale: bool,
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
    from fewdims.report.dataset import all_rows
    from fewdims.report.pca import describe
    from fewdims.report.per_row import PerRow, scores_of

    if factors and rotation:
        raise click.UsageError("--factors writes an SVD, which rotated components are not. Leave one out.")
    data, beside = source.stream_apart(supplementary)
    check_factors(factors, data)
    model = fd.PCA(k, scale=scale, whiten=whiten, rotation=rotation).fit(all_rows(data))
    rows = PerRow(data, partial(scores_of, model, component_names(model)))
    outputs.deliver(
        describe(model, data, rows.numbers, beside),
        rows=rows,
        model=model,
        recipe=recipe_for(source, data, outputs=component_names(model)),
        also={factors: partial(write_factors, model, rows.numbers)},
    )
