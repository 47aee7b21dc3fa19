"""`fewdims fisher`."""

import click

import fewdims as fd

from .command import command
from .options import Number, count_option
from .outputs import Outputs, output_options
from .predictors import apply_model as apply_model
from .predictors import as_classes, deliver, read_labelled
from .reading import Source, reading_options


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
@output_options("the predictions and scores", charts=["planes", "confusion"])
@reading_options(streams=True, device=True)
def fisher(
    source: Source, outputs: Outputs, k: int | None, shrinkage: float | str | None, equal_priors: bool
) -> None:
    """The axes that part labelled classes, and a classifier.

    This is the linear discriminant. The classes come from --label, or else from the first text column with
    a few values.
    """
    import numpy as np

    data, used = read_labelled(source)
    from fewdims.report.fisher import describe  # After reading, which hides the import of scikit-learn.

    used, cautions = as_classes(used)
    count = len(np.unique(np.asarray(used.labels)))
    priors = [1 / count] * count if equal_priors else None
    model = fd.LinearDiscriminantAnalysis(shrinkage=shrinkage, priors=priors, n_components=k)
    deliver(model, describe, source, outputs, data, used, cautions)
