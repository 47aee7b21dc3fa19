"""`fewdims factor`."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import click

import fewdims as fd

from .command import command
from .options import Number, check_count, choice_option, count_option
from .outputs import Outputs, output_options
from .preparation import Preparation, preparation_options
from .reading import Source, reading_options
from .recipe import NewRows
from .runner import Result, run

if TYPE_CHECKING:
    from fewdims.preprocessing.prepared import Prepared
    from fewdims.report.findings import Findings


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
@preparation_options()
@output_options("the factor scores", charts=["loadings", "scores"])
@reading_options(streams=True, device=True)
def factor(
    source: Source,
    preparation: Preparation,
    outputs: Outputs,
    k: int | str,
    rotation: str,
    min_uniqueness: float,
) -> None:
    """Factor analysis: the common causes behind correlated columns.

    The fit is by maximum likelihood, and does not depend on the columns' units.
    """
    from fewdims.preprocessing.datasets import complete_rows
    from fewdims.report.factor import describe, factor_names
    from fewdims.report.per_row import losses

    def fit(table: Prepared) -> fd.FactorAnalysis:
        check_count("-k", k, table.used)
        chosen = None if rotation == "none" else rotation
        return fd.FactorAnalysis(k, rotation=chosen, min_uniqueness=min_uniqueness).fit(table.X)

    def findings(result: Result[fd.FactorAnalysis]) -> Findings:
        table = result.table
        return describe(result.model, table.used, result.rows, losses(table.data, table.used))

    run(
        source,
        preparation,
        outputs,
        select=complete_rows,
        fit=fit,
        names=factor_names,
        rows=_scores,
        describe=findings,
    )


def apply_model(model: Any, new: NewRows, outputs: Outputs) -> None:
    from fewdims.report.applied import describe
    from fewdims.report.per_row import PerRow

    rows = PerRow(new.stream(), partial(_scores, model))
    outputs.deliver(describe(model, rows.data, rows()), rows=rows)


def _scores(model: Any, data: Any) -> Any:
    import pandas as pd

    from fewdims.report.factor import factor_names
    from fewdims.report.per_row import for_every_row

    return for_every_row(data, model, lambda X: pd.DataFrame(model.transform(X), columns=factor_names(model)))
