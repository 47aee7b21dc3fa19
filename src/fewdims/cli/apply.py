"""`fewdims apply`: a saved model on new rows."""

from typing import Any

import click

import fewdims as fd

from . import COMMANDS, module_of
from .command import Input, command
from .outputs import Outputs, output_options
from .reading import Source, reading_options
from .recipe import read_like, recipe_of

# A model that was saved from Python names no command. These do more than transform rows.
_MAKERS = {
    "AnomalyDetector": "anomaly",
    "Eigenfaces": "faces",
    "FactorAnalysis": "factor",
    "KMeans": "kmeans",
    "LinearDiscriminantAnalysis": "fisher",
    "LSI": "lsi",
    "PCClassifier": "pcr",
    "PCRegressor": "pcr",
    "Recommender": "ratings",
}


@command()
@click.argument("model_file", metavar="MODEL", type=Input())
@output_options("the result for each row", charts=["rows"], model=False)
@reading_options(streams=True)
def apply(model_file: str, source: Source, outputs: Outputs) -> None:
    """Apply a saved model to new rows.

    FILE is read as the model's own file was, and its columns are matched by name.
    """
    if source.drop:
        raise click.UsageError("--drop is not needed here: the model takes only its own columns.")
    model = fd.load(model_file)
    made_by = str(recipe_of(model).get("command") or _MAKERS.get(type(model).__name__))
    getattr(module_of(made_by) if made_by in COMMANDS else None, "apply_model", apply_model)(
        model, source, outputs
    )


def apply_model(model: Any, source: Source, outputs: Outputs) -> None:
    """Transform the rows. A command whose models do more has its own function of this name."""
    from fewdims.report.applied import describe
    from fewdims.report.dataset import by_row, named
    from fewdims.report.per_row import PerRow
    from fewdims.report.words import numbered

    if not hasattr(model, "transform"):
        raise TypeError(
            f"'fewdims apply' cannot use a {type(model).__name__}. Open it in Python with fd.load."
        )

    def table(data: Any) -> Any:
        scores = model.transform(named(data, like=model))
        names = recipe_of(model).get("outputs") or numbered("score", scores.shape[1])
        return by_row(data, scores, names)

    rows = PerRow(read_like(model, source, stream=True), table)
    outputs.deliver(describe(model, rows.data, rows()), rows=rows)
