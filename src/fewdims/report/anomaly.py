"""What an anomaly detector learnt, and which rows it raises an alarm for."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fewdims import plot
from fewdims.io import Dataset

from .dataset import column_names, shape_facts, what_was_read
from .findings import Figure, Findings, Section, Table
from .per_row import for_every_row
from .words import counted, listed

_MOST_CAUSES = 3
# A column is named if it adds at least this share of what the first one does.
_WORTH_NAMING = 0.25
_CHUNK_CELLS = 2**22
_WORST_IN_BRIEF = 10
_KINDS = np.array(["", "off the plane", "far within it", "both"], dtype=object)


class Alarms:
    """The score of every row of a file, and the columns behind each alarm."""

    def __init__(self, model: Any, data: Dataset) -> None:
        self.model, self.data = model, data
        self.names = np.array(column_names(data), dtype=object)
        self.rows = for_every_row(data, model, self._measure)
        self.checked = int(self.rows["score"].notna().sum())
        self.places = np.flatnonzero(self.rows["score"] > 1)
        self.numbers, self.count = self.places + 1, len(self.places)
        self.first = self.numbers[0] if self.count else np.inf

    def _measure(self, X: Any) -> pd.DataFrame:
        spe, t2 = self.model.statistics(X)
        score = -self.model.score_samples(X)
        alarmed = np.flatnonzero(score > 1)
        self.causes: list[list[str]] = []
        self.blame = np.zeros(len(self.names))
        for rows in np.array_split(alarmed, -(-len(alarmed) * len(self.names) // _CHUNK_CELLS) or 1):
            if len(rows):
                self._explain(self.model.contributions(X.iloc[rows] if hasattr(X, "iloc") else X[rows]))
        columns = np.full(len(score), "", dtype=object)
        columns[alarmed] = ["; ".join(cause) for cause in self.causes]
        kind = _KINDS[(spe > self.model.spe_limit_) + 2 * (t2 > self.model.t2_limit_)]
        found = {"alarm": (score > 1).astype(int), "score": score, "spe": spe, "t2": t2}
        return pd.DataFrame(found | {"where": kind, "columns": columns})

    def _explain(self, contributions: Any) -> None:
        parts = np.nan_to_num(np.asarray(contributions), nan=np.finfo(np.float64).tiny)
        parts /= parts.max(axis=1, keepdims=True)
        self.blame += np.sum(parts / parts.sum(axis=1, keepdims=True), axis=0)
        top = np.argsort(-parts, axis=1, kind="stable")[:, :_MOST_CAUSES]
        named = np.take_along_axis(parts, top, axis=1) >= _WORTH_NAMING
        self.causes += [names[keep].tolist() for names, keep in zip(self.names[top], named, strict=True)]

    def table(self) -> pd.DataFrame:
        """The alarms in the order of the file, with rows counted from 1."""
        found = self.rows.iloc[self.places][["score", "where", "columns"]]
        numbers = pd.Index(self.numbers, name="row")
        if found.index.names == [None]:
            return found.set_axis(numbers)
        levels = [found.index.get_level_values(level) for level in range(found.index.nlevels)]
        return found.set_axis(pd.MultiIndex.from_arrays([numbers, *levels]))

    def findings(self, title: str, read: list[str]) -> Findings:
        count, rate = self.count, self.model.false_alarm_rate
        lines: list[str | Table] = [
            f"{counted(count, 'alarm')} in {counted(self.checked, 'row')} ({count / self.checked:.1%}); "
            f"about {100 * rate:.3g}% of new normal rows raise one."
        ]
        details = [Section("Control charts", [self._control_chart()])]
        if count:
            blame = pd.Series(self.blame / count, self.names, name="mean share of an alarm's score")
            leaders = blame[blame >= _WORTH_NAMING * blame.max()].sort_values(ascending=False).index
            lines.append(f"The first is in row {self.first:,}. Behind them: {listed(leaders, 5)}.")
            note = "A score above 1 is an alarm. The rows that were read are counted from 1."
            every = Table("Alarms", self.table, note, units_by_row=True)
            worst = replace(
                every, title="Worst alarms", source=lambda: every.frame.nlargest(_WORST_IN_BRIEF, "score")
            )
            lines.append(every if count <= 2 * _WORST_IN_BRIEF else worst)
            bars = Figure("columns", "The columns behind the alarms", lambda: plot.bars(blame))
            details.append(Section("The alarms", [bars, *[every] * (count > 2 * _WORST_IN_BRIEF)]))
        appendix = [Table("Rows", self.rows)] * (not self.data.is_sample)
        return Findings(title, read, lines, details, appendix, self._cautions(), facts=self._facts())

    def _cautions(self) -> list[str]:
        blank = self.data.n_rows - self.checked
        return [f"{counted(blank, 'row')} with missing cells could not be checked."] * bool(blank)

    def _statistics(self) -> pd.DataFrame:
        return self.rows[["spe", "t2"]].set_axis(pd.RangeIndex(1, len(self.rows) + 1))

    def _control_chart(self) -> Figure:
        limits = {"SPE": self.model.spe_limit_, "T²": self.model.t2_limit_}
        statistics = self._statistics().set_axis(list(limits), axis=1).rename_axis("row")
        note = (
            "SPE is a row's squared distance from the plane of normal rows: its columns disagree with each "
            "other. T² is its squared distance within that plane: they agree, but on something extreme."
        )
        return Figure(
            "rows", "Each row against the limits", lambda: plot.control_chart(statistics, limits), note
        )

    def _facts(self) -> dict[str, Any]:
        model, names, scores = self.model, self.data.row_names, self.rows["score"].to_numpy()
        alarms = [
            {
                "row": number,
                "name": None if names is None else names[at],
                "score": scores[at],
                "columns": cause,
            }
            for at, number, cause in zip(self.places, self.numbers, self.causes, strict=True)
        ]
        fitted = {name: getattr(model, f"{name}_") for name in ("n_components", "spe_limit", "t2_limit")}
        counts = {"n_checked": self.checked, "n_alarms": self.count, "alarms": alarms}
        return shape_facts(self.data) | fitted | {"false_alarm_rate": model.false_alarm_rate} | counts


def describe(alarms: Alarms, used: Dataset) -> Findings:
    """For the rows that the detector was fitted to."""
    model, found = alarms.model, alarms.findings("Anomaly detection", what_was_read(used))
    plane = (
        f"These rows are taken as normal. Their plane has {counted(model.n_components_, 'component')}, with "
        f"{model.explained_variance_ratio_.sum():.1%} of the {'scaled ' * model.scale}variance."
    )
    limits = (
        f"The limits, {model.spe_limit_:.4g} for SPE and {model.t2_limit_:.4g} for T², come from blocks of "
        "consecutive rows, each held out in turn. Faults among the fitted rows loosen them."
    )
    return replace(found, found=[plane, *found.found], accuracy=limits)


def describe_applied(alarms: Alarms) -> Findings:
    return alarms.findings("Alarms in new rows", what_was_read(alarms.data))
