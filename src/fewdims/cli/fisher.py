"""`fewdims fisher`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import click

import fewdims as fd

from .command import command
from .options import Number, count_option
from .outputs import Outputs, output_options
from .predictors import Supervision, groups_option
from .predictors import apply_model as apply_model
from .preparation import Preparation, preparation_options
from .reading import Source, reading_options
from .runner import Result, run

if TYPE_CHECKING:
    from fewdims.preprocessing.prepared import Prepared
    from fewdims.reports.findings import Findings


@command()
@count_option("Axes to keep. By default all: one fewer than the classes.")
@click.option(
    "--shrinkage",
    metavar="SHARE|auto",
    type=Number("auto", min=0, max=1),
    help="Shrink the within-class covariance. By default only if it is singular or rests on few rows.",
)
@click.option(
    "--equal-priors", is_flag=True, help="Take the classes as equally likely, whatever their sizes."
)
@groups_option
@preparation_options()
@output_options("the predictions and scores", charts=["planes", "confusion"])
@reading_options(streams=True, device=True)
def fisher(
    source: Source,
    preparation: Preparation,
    outputs: Outputs,
    k: int | None,
    shrinkage: float | Literal["auto"] | None,
    equal_priors: bool,
    groups: str | None,
) -> None:
    """Linear discriminant analysis: the axes that separate classes, and a classifier.

    The classes come from --label, or else from the first text column with a few values.
    """
    import numpy as np

    from fewdims.reports import fisher as report
    from fewdims.reports.predictions import prediction_rows

    supervision = Supervision(source, "classify", groups)

    def fit(table: Prepared) -> fd.LinearDiscriminantAnalysis:
        count = len(np.unique(np.asarray(table.used.labels)))
        model = fd.LinearDiscriminantAnalysis(
            shrinkage="adaptive" if shrinkage is None else shrinkage,
            priors=[1 / count] * count if equal_priors else None,
            n_components=k,
        )
        return model.fit(table.X, supervision.all_targets(table.used))

    def describe(result: Result[fd.LinearDiscriminantAnalysis]) -> Findings:
        used = result.table.used
        evaluation = supervision.evaluation(used, supervision.groups(used), result.model)
        return report.describe(result.model, used, result.rows, evaluation)

    run(
        source,
        preparation,
        outputs,
        read=supervision.read,
        select=supervision.select,
        fit=fit,
        rows=prediction_rows,
        describe=describe,
    )
