"""`fewdims pcr` and `fewdims pls`."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

import click

import fewdims as fd

from .command import Input, command
from .options import choice_option, count_option
from .outputs import Outputs, output_options
from .predictors import Supervision, Task, groups_option
from .predictors import apply_model as apply_model
from .preparation import Preparation, preparation_options
from .reading import Source, reading_options, split_names
from .runner import Result, run

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from fewdims.io import Dataset
    from fewdims.preprocessing.prepared import Prepared
    from fewdims.reports.findings import Findings
    from fewdims.reports.regression import Model

_task_option = choice_option(
    "--task",
    ["regress", "classify"],
    "By default text, two values, and the codes 0, 1, 2… are classes; other numbers are quantities.",
    optional=True,
)
_count_option = count_option(
    "Components to use: a number, or chosen by cross-validation (cv).", "cv", default="cv"
)
_most_option = click.option(
    "--max-components", metavar="N", type=click.IntRange(1), help="The largest count for cv to try."
)
_CHARTS = ["errors", "fit", "confusion", "weights"]


@command()
@click.option("--target", metavar="COLUMN|FILE", type=Input(), required=True, help="What to predict.")
@_task_option
@_count_option
@_most_option
@groups_option
@preparation_options(scale=True)
@output_options("the predictions", charts=_CHARTS)
@reading_options(streams=True, device=True)
def pcr(
    source: Source,
    preparation: Preparation,
    outputs: Outputs,
    target: str,
    task: Task | None,
    k: int | Literal["cv"],
    max_components: int | None,
    groups: str | None,
) -> None:
    """Principal component regression: predict a number or a class."""
    supervision = Supervision(_labelled_by(target, source), task, groups)

    def estimator(table: Prepared) -> Model:
        kind = fd.PCClassifier if supervision.task == "classify" else fd.PCRegressor
        return kind(k, scale=table.scale, max_components=max_components)

    _run(supervision, preparation, outputs, estimator)


@command()
@click.option(
    "--target",
    "targets",
    metavar="A,B|FILE",
    type=Input(),
    multiple=True,
    required=True,
    callback=split_names,
    help="What to predict: one or more columns, or a file with a value for each row.",
)
@_task_option
@_count_option
@_most_option
@groups_option
@preparation_options(scale=True)
@output_options("the predictions", charts=[*_CHARTS, "vip"])
@reading_options(streams=True, device=True)
def pls(
    source: Source,
    preparation: Preparation,
    outputs: Outputs,
    targets: tuple[str, ...],
    task: Task | None,
    k: int | Literal["cv"],
    max_components: int | None,
    groups: str | None,
) -> None:
    """Partial least squares regression: calibrate numbers, or tell classes apart.

    Named columns are standardised, unless they are ordered, as wavelengths are, or --no-scale is given.
    """
    if not targets:
        raise click.UsageError("--target names no column.")
    first, *more = dict.fromkeys(targets)
    if more and task == "classify":
        raise click.UsageError("--task classify takes one --target.")
    supervision = Supervision(_labelled_by(first, source), task, groups, more, text_classes=True)

    def estimator(table: Prepared) -> Model:
        from fewdims.reports.dataset import column_positions, has_telling_names

        may_mix_units = has_telling_names(table.used) and column_positions(table.used) is None
        scale = table.scale or (preparation.scale is None and may_mix_units)
        return fd.PLSRegression(k, scale=scale, max_components=max_components)

    _run(supervision, preparation, outputs, estimator)


def _labelled_by(target: str, source: Source) -> Source:
    if source.label not in (None, target):
        raise click.UsageError("The target labels the rows here. Leave --label out.")
    return replace(source, label=target)


def _run(
    supervision: Supervision,
    preparation: Preparation,
    outputs: Outputs,
    estimator: Callable[[Prepared], Model],
) -> None:
    from sklearn.base import clone

    from fewdims.reports import regression
    from fewdims.reports.predictions import prediction_rows

    groups: np.ndarray | None = None

    def fit(table: Prepared) -> Model:
        nonlocal groups
        used = table.used
        groups = supervision.groups(used)
        model = estimator(table).fit(
            table.X, supervision.all_targets(used), supervision.all_groups(used, groups)
        )
        if supervision.more_targets:
            model._annotate(target_names_=[used.label_name, *supervision.more_targets])
        return model

    def describe(result: Result[Model]) -> Findings:
        model, used = result.model, result.table.used
        fixed = clone(model).set_params(n_components=model.n_components_)
        evaluation = supervision.evaluation(used, groups, fixed if supervision.task == "classify" else None)
        errors = _errors_by_count(model, used, evaluation.targets, groups)
        return regression.describe(model, used, result.rows, replace(evaluation, errors=errors))

    run(
        supervision.source,
        preparation,
        outputs,
        read=supervision.read,
        select=supervision.select,
        fit=fit,
        rows=prediction_rows,
        describe=describe,
    )


def _errors_by_count(
    model: Model, used: Dataset, targets: pd.DataFrame, groups: np.ndarray | None
) -> pd.Series | None:
    """A given count is cross-validated now, on the rows at hand. None if those are too few."""
    from fewdims.reports.regression import errors_by_count

    if model.cv_counts_ is None:
        with suppress(ValueError):
            model.cross_validate(
                used.values,
                targets.to_numpy() if targets.shape[1] > 1 else targets.iloc[:, 0].to_numpy(),
                groups,
            )
    return errors_by_count(model)
