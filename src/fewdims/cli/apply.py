"""`fewdims apply`: a saved model on new rows."""

from __future__ import annotations

from functools import partial
from itertools import takewhile
from typing import TYPE_CHECKING

import click

import fewdims as fd

from .command import Input, command
from .outputs import Outputs, output_options
from .reading import Source, reading_options
from .recipe import NewRows, recipe_of
from .table import COMMAND_OF_ESTIMATOR, COMMANDS, module_of

if TYPE_CHECKING:
    from fewdims.base import Estimator


@command()
@click.argument("model_file", metavar="MODEL", type=Input())
@output_options("the result for each row", charts=["rows"], model=False)
@reading_options(streams=True)
def apply(model_file: str, source: Source, outputs: Outputs) -> None:
    """Apply a saved model to new rows.

    FILE is read as the model's own file was, and its columns are matched by name.
    """
    from fewdims.persistence.pipeline import split_steps, with_steps
    from fewdims.preprocessing.transformer import Transformer

    if source.drop:
        raise click.UsageError("--drop is not needed here: the model takes only its own columns.")
    saved = fd.load(model_file)
    recipe = recipe_of(saved)
    steps, estimator = split_steps(saved)
    made_by = str(recipe.get("command") or COMMAND_OF_ESTIMATOR.get(type(estimator).__name__))
    module = module_of(made_by) if made_by in COMMANDS else None
    # Preprocessing changes the table that a report describes. A reduction belongs with the estimator.
    first = list(takewhile(lambda step: step[0] != "reduction" and isinstance(step[1], Transformer), steps))
    new = NewRows(source, recipe, [step for _, step in first])
    getattr(module, "apply_model", apply_model)(with_steps(steps[len(first) :], estimator), new, outputs)


def apply_model(model: Estimator, new: NewRows, outputs: Outputs) -> None:
    """Transform the rows. A command whose models do more has its own function of this name."""
    from fewdims.persistence.pipeline import estimator_name
    from fewdims.reports.applied import describe
    from fewdims.reports.per_row import PerRow, scores_of

    if not hasattr(model, "transform"):
        raise TypeError(
            f"'fewdims apply' cannot use a {estimator_name(model)}. Open it in Python with fd.load."
        )
    rows = PerRow(new.stream(), partial(scores_of, model, new.recipe.get("outputs")))
    outputs.deliver(describe(model, rows.data, rows()), rows=rows)
