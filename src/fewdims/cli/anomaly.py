"""`fewdims anomaly`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

import fewdims as fd

from .command import command
from .options import Number, count_option
from .outputs import Outputs, output_options
from .preparation import Preparation, preparation_options
from .reading import Source, reading_options
from .recipe import NewRows
from .runner import run

if TYPE_CHECKING:
    pass


@command()
@count_option(
    "The plane's dimensions: a number, a share of the variance, or those above the noise (auto).",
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
@preparation_options()
@output_options("each row's score, and the columns behind its alarm", charts=["rows", "columns"])
@reading_options(streams=True, device=True)
def anomaly(
    source: Source, preparation: Preparation, outputs: Outputs, k: int | float | str, false_alarm_rate: float
) -> None:
    """Learn what normal rows are like, and raise alarms for others.

    FILE holds normal rows, in their order in time if they have one. Save a --model, and check new rows with
    'fewdims apply'.
    """
    from fewdims.preprocessing.datasets import complete_rows
    from fewdims.report.anomaly import describe
    from fewdims.report.streamed_alarms import alarm_rows, alarms_of

    run(
        source,
        preparation,
        outputs,
        select=complete_rows,
        fit=lambda table: fd.AnomalyDetector(k, table.scale, false_alarm_rate).fit(table.X),
        rows=alarm_rows,
        describe=lambda result: describe(alarms_of(result.model, result.table.data)[0], result.table.used),
    )


def apply_model(model: Any, new: NewRows, outputs: Outputs) -> None:
    from fewdims.report.anomaly import describe_applied
    from fewdims.report.streamed_alarms import alarms_of

    alarms, rows = alarms_of(model, new.stream())
    outputs.deliver(describe_applied(alarms), rows=rows)
