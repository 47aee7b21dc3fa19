"""`fewdims fisher`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

import fewdims as fd

from .command import command
from .options import Number, count_option
from .outputs import Outputs, output_options
from .predictors import apply_model as apply_model
from .predictors import as_classes, run_predictor
from .preparation import Preparation, preparation_options
from .reading import Source, reading_options

if TYPE_CHECKING:
    from fewdims.preprocessing.prepared import Prepared


@command()
@count_option("Axes to keep. By default all: one fewer than the classes.")
@click.option(
    "--shrinkage",
    metavar="SHARE|auto",
    type=Number("auto", min=0, max=1),
    help="Shrink the covariance within classes. By default only if it is singular or rests on few rows.",
)
@click.option(
    "--equal-priors", is_flag=True, help="Take the classes as equally likely, whatever their sizes."
)
@preparation_options()
@output_options("the predictions and scores", charts=["planes", "confusion"])
@reading_options(streams=True, device=True)
def fisher(
    source: Source,
    preparation: Preparation,
    outputs: Outputs,
    k: int | None,
    shrinkage: float | str | None,
    equal_priors: bool,
) -> None:
    """The axes that part labelled classes, and a classifier.

    This is the linear discriminant. The classes come from --label, or else from the first text column with
    a few values.
    """
    import numpy as np

    from fewdims.report.fisher import describe

    def estimator(table: Prepared) -> fd.LinearDiscriminantAnalysis:
        count = len(np.unique(np.asarray(table.used.labels)))
        priors = [1 / count] * count if equal_priors else None
        return fd.LinearDiscriminantAnalysis(shrinkage=shrinkage, priors=priors, n_components=k)

    run_predictor(source, preparation, outputs, as_classes, estimator, describe)
