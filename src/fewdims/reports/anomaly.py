"""What an anomaly detector learnt, and which rows it raises an alarm for."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fewdims import plot
from fewdims.anomaly import AnomalyDetector
from fewdims.io import Dataset

from .alarms import MOST_LISTED, SHORTEST_RUN, Alarms, Run, leading_columns, rows_per_point
from .dataset import column_names, shape_facts, what_was_read
from .findings import Figure, Findings, Part, Section, Table
from .words import counted, listed

_IN_BRIEF = 10
# More left-out rows than this share may be a second mode of normal operation.
_MANY_LEFT_OUT = 0.2


def describe(model: AnomalyDetector, data: Dataset, rows: pd.DataFrame, alarms: Alarms) -> Findings:
    """For the rows that the detector was fitted to."""
    findings = describe_applied(model, data, rows, alarms)
    left_out, n_rows = model.outliers_ + 1, data.n_rows
    fitted = f"All {n_rows:,} rows were fitted as normal."
    if len(left_out):
        fitted = (
            f"Left {counted(len(left_out), 'outlier')} out of the fit, and took the other "
            f"{n_rows - len(left_out):,} rows as normal. Left out: {_ranges(left_out)}."
        )
    size = (
        f"The model has {counted(model.n_components_, 'component')}, with "
        f"{model.explained_variance_ratio_.sum():.1%} of the {'scaled ' if model.scale else ''}variance."
    )
    cautions = list(findings.cautions)
    if len(left_out) > _MANY_LEFT_OUT * n_rows:
        cautions.append(
            f"{len(left_out) / n_rows:.0%} of the rows were left out. If they are a second mode of normal "
            "operation, add --no-robust."
        )
    limits = (
        f"The control limits, {model.spe_limit_:.4g} for SPE and {model.t2_limit_:.4g} for T², come from "
        "blocks of consecutive rows, each held out in turn."
    )
    sentences = [part for part in findings.found if isinstance(part, str)]
    tables = [part for part in findings.found if not isinstance(part, str)]
    return replace(
        findings,
        title="Anomaly detection",
        found=[fitted, *sentences, size, *tables],
        cautions=cautions,
        accuracy=limits,
        facts={**findings.facts, "left_out": left_out},
    )


def describe_applied(model: AnomalyDetector, data: Dataset, rows: pd.DataFrame, alarms: Alarms) -> Findings:
    if not alarms.n_checked:
        raise ValueError("No row has a value in any of the columns that the model needs.")
    names = column_names(data)
    found: list[Part] = [*_headline(model, alarms, names)]
    if alarms.n_incomplete:
        found.append(
            f"{counted(alarms.n_incomplete, 'row')} with missing values: checked on the other columns."
        )
    details = [Section("Control charts", [_control_chart(model, data, alarms)])]
    if alarms.count:
        tables, brief = _tables(data, alarms, names)
        blame = pd.Series(alarms.blame / alarms.count, names, name="mean share of an alarm's score")
        bars = Figure("columns", "Contributions to the alarms", lambda: plot.bars(blame))
        found += brief
        details.append(Section("The alarms", [bars, *tables]))
    cautions = []
    if n_empty := data.n_rows - alarms.n_checked:
        cautions.append(f"{counted(n_empty, 'row')} with no value at all could not be checked.")
    if len(alarms.listed) < alarms.count:
        cautions.append(f"Only the worst {MOST_LISTED:,} alarms are listed; -o writes them all.")
    appendix = [] if data.is_sample else [Table("Rows", rows)]
    facts = _facts(model, data, alarms, names)
    return Findings(
        "Alarms in new rows", what_was_read(data), found, details, appendix, cautions, facts=facts
    )


def _headline(model: AnomalyDetector, alarms: Alarms, names: list[str]) -> list[str]:
    """A run of alarms is a fault, where lone ones are expected by chance, so the longest run comes first."""
    total = (
        f"{counted(alarms.count, 'alarm')} in {counted(alarms.n_checked, 'row')} "
        f"({alarms.count / alarms.n_checked:.1%}); about {100 * model.false_alarm_rate:.3g}% of new normal "
        "rows raise one."
    )
    if not alarms.count:
        return [total]
    if not (runs := alarms.runs):
        behind = listed(leading_columns(alarms.blame, names, 5))
        return [total, f"There is no run of {SHORTEST_RUN} or more in a row. Behind the alarms: {behind}."]
    longest = max(runs, key=lambda run: run.length)
    lines = [
        f"A run of {longest.length:,} alarms starts at {_place(longest.start, longest.start_time)} and lasts "
        f"to {_place(longest.end, longest.end_time)}. "
        f"Behind it: {listed(leading_columns(longest.blame, names))}."
    ]
    if len(runs) > 1:
        first = _place(runs[0].start, runs[0].start_time)
        lines.append(f"It is the longest of {len(runs):,} runs, of which the first starts at {first}.")
    return [*lines, total]


def _tables(data: Dataset, alarms: Alarms, names: list[str]) -> tuple[list[Table], list[Table]]:
    """Those for the details, and those for the summary."""
    frame = alarms.listed.assign(columns=alarms.listed["causes"].map("; ".join)).drop(columns="causes")
    if "time" in frame:
        frame = (
            frame.drop(columns="time")
            if data.time_name == data.id_name
            else frame.assign(time=frame["time"].map(_time))
        )
    frame = frame.rename_axis("row")
    if "name" in frame:
        frame = frame.set_index(frame.pop("name").rename(data.id_name), append=True)
    note = "A score above 1 is an alarm. The rows that were read are counted from 1."
    every = Table("Alarms", frame, note, units_by_row=True)
    worst = replace(every, title="Worst alarms", source=lambda: frame.nlargest(_IN_BRIEF, "score"))
    details, brief = ([every], [worst]) if alarms.count > 2 * _IN_BRIEF else ([], [every])
    if alarms.runs:
        runs = pd.DataFrame([_run_facts(run, names) for run in alarms.runs]).dropna(axis=1, how="all")
        runs = runs.assign(columns=runs["columns"].map("; ".join)).set_axis(
            pd.RangeIndex(1, len(runs) + 1, name="run")
        )
        runs.columns = runs.columns.str.replace("_", " ")
        note = f"{SHORTEST_RUN} or more alarms in a row, with the columns that contribute most."
        brief.insert(0, Table("Runs of alarms", runs, note, units_by_row=True))
    return details, brief


def _control_chart(model: AnomalyDetector, data: Dataset, alarms: Alarms) -> Figure:
    limits, trace = {"SPE": model.spe_limit_, "T²": model.t2_limit_}, alarms.trace
    axis = trace.index.rename("row")
    if "time" in trace and trace["time"].is_monotonic_increasing and trace["time"].is_unique:
        axis = pd.DatetimeIndex(trace["time"], name=data.time_name)
    statistics = trace[["spe", "t2"]].set_axis(list(limits), axis=1).set_axis(axis)
    note = (
        "SPE is a row's squared distance from the subspace of normal rows: its columns disagree with each "
        "other. Hotelling's T² is its squared distance within it: they agree, but on something extreme."
    )
    if data.is_sample:
        note += f" Each point is the largest of {rows_per_point(data):,} consecutive rows."
    title = "Each row against the control limits"
    return Figure("rows", title, lambda: plot.control_chart(statistics, limits), note, of_all_rows=True)


def _facts(model: AnomalyDetector, data: Dataset, alarms: Alarms, names: list[str]) -> dict[str, object]:
    each = [
        {
            "row": alarm.Index,
            "name": getattr(alarm, "name", None),
            "score": alarm.score,
            "columns": alarm.causes,
        }
        for alarm in alarms.listed.itertuples()
    ]
    return shape_facts(data) | {
        "n_components": model.n_components_,
        "spe_limit": model.spe_limit_,
        "t2_limit": model.t2_limit_,
        "false_alarm_rate": model.false_alarm_rate,
        "n_checked": alarms.n_checked,
        "n_alarms": alarms.count,
        "runs": [_run_facts(run, names) for run in alarms.runs],
        "alarms": each,
    }


def _run_facts(run: Run, names: list[str]) -> dict[str, object]:
    return {
        "start": run.start,
        "end": run.end,
        "start_time": _time(run.start_time),
        "end_time": _time(run.end_time),
        "alarms": run.length,
        "peak_score": run.peak,
        "columns": leading_columns(run.blame, names),
    }


def _time(time: np.datetime64 | None) -> str | None:
    return None if pd.isna(time) else str(pd.Timestamp(time)).removesuffix(" 00:00:00")


def _place(row: int, time: np.datetime64 | None) -> str:
    return f"row {row:,}" if pd.isna(time) else f"row {row:,} ({_time(time)})"


def _ranges(numbers: np.ndarray) -> str:
    """As in "rows 25, 26 and 36 to 39"."""
    words: list[str] = []
    for run in np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1):
        words += [f"{run[0]} to {run[-1]}"] if len(run) > 2 else map(str, run)
    return f"{'row' if len(numbers) == 1 else 'rows'} {listed(words, 8)}"
