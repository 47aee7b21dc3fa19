"""`fewdims anomaly`."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Literal

import click

import fewdims as fd

from .command import command
from .options import Number, count_option
from .outputs import Outputs, output_options
from .preparation import Preparation, preparation_options
from .reading import Source, reading_options
from .recipe import NewRows
from .runner import Result, run

if TYPE_CHECKING:
    from fewdims.preprocessing.prepared import Prepared
    from fewdims.reports.findings import Findings


@command()
@count_option(
    "Components to keep: a number, an explained variance ratio, or those above the noise (auto).",
    "auto",
    default="auto",
    share=True,
)
@click.option("--scale/--no-scale", default=True, show_default=True, help="Give each column unit variance.")
@click.option(
    "--false-alarm-rate",
    metavar="SHARE",
    type=Number(min=0, max=1, min_open=True, max_open=True),
    default="1%",
    show_default=True,
    help="The share of new normal rows that may raise an alarm.",
)
@click.option(
    "--robust/--no-robust", default=True, show_default=True, help="Leave outlying rows out of the fit."
)
@preparation_options()
@output_options("each row's score, and the columns behind its alarm", charts=["rows", "columns"])
@reading_options(streams=True, device=True)
def anomaly(
    source: Source,
    preparation: Preparation,
    outputs: Outputs,
    k: int | float | Literal["auto"],
    false_alarm_rate: float,
    robust: bool,
) -> None:
    """Anomaly detection: learn what normal rows are like, and raise alarms for others.

    FILE holds rows that are mostly normal, in their order in time if they have one. Save a --model, and check
    new rows with 'fewdims apply'.
    """
    from fewdims.reports import anomaly as report
    from fewdims.reports.alarms import alarm_rows, check_rows

    def fit(table: Prepared) -> fd.AnomalyDetector:
        return fd.AnomalyDetector(k, table.scale, false_alarm_rate, robust=robust).fit(table.X)

    def describe(result: Result[fd.AnomalyDetector]) -> Findings:
        data = result.table.data
        return report.describe(result.model, data, *check_rows(result.model, data))

    run(source, preparation, outputs, fit=fit, rows=alarm_rows, describe=describe)


def apply_model(model: fd.AnomalyDetector, new: NewRows, outputs: Outputs) -> None:
    from fewdims.reports.alarms import alarm_rows, check_rows
    from fewdims.reports.anomaly import describe_applied
    from fewdims.reports.per_row import PerRow

    data = new.stream()
    rows, alarms = check_rows(model, data)
    per_row = PerRow(data, partial(alarm_rows, model) if data.is_sample else lambda _: rows)
    outputs.deliver(describe_applied(model, data, rows, alarms), rows=per_row)
