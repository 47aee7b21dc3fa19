"""`fewdims factor`."""

from functools import partial
from typing import Any

import click

import fewdims as fd

from .command import command
from .options import Number, check_count, choice_option, count_option
from .outputs import Outputs, output_options
from .reading import Source, reading_options
from .recipe import read_like, recipe_for


@command()
@count_option("Factors to find: a number, or those above the noise (auto).", "auto", default="auto")
@choice_option(
    "--rotation",
    ["varimax", "quartimax", "promax", "oblimin", "none"],
    "Rotate towards simpler loadings. Promax and oblimin let the factors correlate.",
)
@click.option(
    "--min-uniqueness",
    metavar="SHARE",
    type=Number(min=1e-8, max=1, max_open=True),
    default=1e-6,
    show_default=True,
    help="The floor under each column's share of noise; R has 0.005.",
)
@output_options("the factor scores", charts=["loadings", "scores"])
@reading_options(streams=True, device=True)
def factor(source: Source, outputs: Outputs, k: int | str, rotation: str, min_uniqueness: float) -> None:
    """Factor analysis: the common causes behind correlated columns.

    The fit is by maximum likelihood, and does not depend on the columns' units.
    """
    from fewdims.report.dataset import all_rows
    from fewdims.report.factor import describe, factor_names
    from fewdims.report.per_row import PerRow
    from fewdims.report.usable import losses, usable

    data = source.stream()
    used = usable(data)
    check_count("-k", k, used)
    model = fd.FactorAnalysis(
        k, rotation=None if rotation == "none" else rotation, min_uniqueness=min_uniqueness
    )
    model.fit(all_rows(used))
    rows = PerRow(data, partial(_scores, model))
    outputs.deliver(
        describe(model, used, rows, losses(data, used)),
        rows=rows,
        model=model,
        recipe=recipe_for(source, data, outputs=factor_names(model)),
    )


def apply_model(model: Any, source: Source, outputs: Outputs) -> None:
    from fewdims.report.applied import describe
    from fewdims.report.per_row import PerRow

    rows = PerRow(read_like(model, source, stream=True), partial(_scores, model))
    outputs.deliver(describe(model, rows.data, rows()), rows=rows)


def _scores(model: Any, data: Any) -> Any:
    import pandas as pd

    from fewdims.report.factor import factor_names
    from fewdims.report.usable import for_every_row

    return for_every_row(data, model, lambda X: pd.DataFrame(model.transform(X), columns=factor_names(model)))
