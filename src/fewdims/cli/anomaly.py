"""`fewdims anomaly`."""

from typing import Any

import click

import fewdims as fd

from .command import command
from .options import Number, count_option
from .outputs import Outputs, output_options
from .reading import Source, reading_options
from .recipe import read_like, recipe_for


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
@output_options("each row's score, and the columns behind its alarm", charts=["rows", "columns"])
@reading_options(streams=True, device=True)
def anomaly(
    source: Source, outputs: Outputs, k: int | float | str, scale: bool, false_alarm_rate: float
) -> None:
    """Learn what normal rows are like, and raise alarms for others.

    FILE holds normal rows, in their order in time if they have one. Save a --model, and check new rows with
    'fewdims apply'.
    """
    from fewdims.report.anomaly import describe
    from fewdims.report.dataset import all_rows
    from fewdims.report.streamed_alarms import alarms_of
    from fewdims.report.usable import usable

    data = source.stream()
    used = usable(data)
    model = fd.AnomalyDetector(k, scale, false_alarm_rate).fit(all_rows(used))
    alarms, rows = alarms_of(model, data)
    outputs.deliver(describe(alarms, used), rows=rows, model=model, recipe=recipe_for(source, data))


def apply_model(model: Any, source: Source, outputs: Outputs) -> None:
    from fewdims.report.anomaly import describe_applied
    from fewdims.report.streamed_alarms import alarms_of

    alarms, rows = alarms_of(model, read_like(model, source, stream=True))
    outputs.deliver(describe_applied(alarms), rows=rows)
