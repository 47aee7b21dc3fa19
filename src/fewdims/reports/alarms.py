"""The alarms among some rows, in a tally that the next block of a file can be added to."""

from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add

import numpy as np
import pandas as pd

from fewdims.anomaly import AnomalyDetector
from fewdims.io import Dataset
from fewdims.kernels.buffers import ceil_div
from fewdims.matrix import blocks
from fewdims.preprocessing.datasets import is_complete, named
from fewdims.typing import FloatArray, IntArray

from .dataset import by_row, column_names

# Fewer alarms in a row than this often come about by chance.
SHORTEST_RUN = 3
# Of a streamed file, only so many alarms are listed, and so many points drawn.
MOST_LISTED, _MOST_DRAWN = 1000, 2000
_MOST_CAUSES = 3
# A column is named if it contributes at least this share of what the first one does.
_WORTH_NAMING = 0.25
_CHUNK_CELLS = 2**22
_STATISTICS_PASSED = np.array(["", "SPE", "T²", "both"], dtype=object)


@dataclass(frozen=True)
class Run:
    """Consecutive rows that all raise an alarm. Rows count from 1."""

    start: int
    end: int
    start_time: np.datetime64 | None
    end_time: np.datetime64 | None
    peak: float
    blame: FloatArray  # the sum of each column's shares of the scores

    @property
    def length(self) -> int:
        return self.end - self.start + 1

    def __add__(self, later: "Run") -> "Run":
        peak, blame = max(self.peak, later.peak), self.blame + later.blame
        return replace(self, end=later.end, end_time=later.end_time, peak=peak, blame=blame)


@dataclass(frozen=True)
class Alarms:
    n_checked: int
    n_incomplete: int  # among those
    count: int
    blame: FloatArray
    listed: pd.DataFrame  # name, time, score, where and causes, by row number
    stretches: list[Run]  # the runs, and shorter ones that the next block may prolong
    trace: pd.DataFrame  # the largest SPE and T², and the first time, of each point of the control charts

    @property
    def runs(self) -> list[Run]:
        return [run for run in self.stretches if run.length >= SHORTEST_RUN]

    def __add__(self, later: "Alarms") -> "Alarms":
        stretches = [*self.stretches, *later.stretches]
        if self.stretches and later.stretches and self.stretches[-1].end + 1 == later.stretches[0].start:
            stretches = [*self.stretches[:-1], self.stretches[-1] + later.stretches[0], *later.stretches[1:]]
        return Alarms(
            self.n_checked + later.n_checked,
            self.n_incomplete + later.n_incomplete,
            self.count + later.count,
            self.blame + later.blame,
            _worst(pd.concat([self.listed, later.listed])),
            stretches,
            _peaks(pd.concat([self.trace, later.trace])),
        )


def check_rows(model: AnomalyDetector, data: Dataset) -> tuple[pd.DataFrame, Alarms]:
    """The table that ``-o`` writes for the rows at hand, and the alarms of the whole file."""
    rows, alarms = _check(model, data, 0)
    if data.whole is None or not data.is_sample:
        return rows, alarms
    tally = partial(_tally, model, rows_per_point(data))
    return rows, reduce(add, data.whole.each(tally, "checking rows"))


def alarm_rows(model: AnomalyDetector, data: Dataset) -> pd.DataFrame:
    return _check(model, data, 0)[0]


def rows_per_point(data: Dataset) -> int:
    return ceil_div(data.n_rows, _MOST_DRAWN) if data.is_sample else 1


def leading_columns(blame: FloatArray, names: list[str], most: int = _MOST_CAUSES) -> list[str]:
    order = np.argsort(-blame, kind="stable")[:most]
    return [names[column] for column in order if blame[column] >= _WORTH_NAMING * blame[order[0]]]


def _tally(model: AnomalyDetector, per_point: int, block: Dataset, top: int) -> Alarms:
    alarms = _check(model, block, top)[1]
    trace = alarms.trace.set_axis((alarms.trace.index - 1) // per_point * per_point + 1)
    return replace(alarms, listed=_worst(alarms.listed), trace=_peaks(trace))


def _check(model: AnomalyDetector, data: Dataset, top: int) -> tuple[pd.DataFrame, Alarms]:
    """For rows that have ``top`` others above them in their file."""
    X, n_rows = named(data, like=model), data.values.shape[0]
    spe, t2 = model.statistics(X)
    scores = -model.score_samples(X)
    checked, places = ~np.isnan(scores), np.flatnonzero(scores > 1)

    # Each stretch of consecutive alarms is places[starts[i] : stops[i]].
    starts = np.flatnonzero(np.diff(places, prepend=-2) > 1)
    stops = np.append(starts[1:], len(places))[: len(starts)]
    kept = (stops - starts >= SHORTEST_RUN) | (places[starts] == 0) | (places[stops - 1] == n_rows - 1)
    run_of = np.repeat(np.where(kept, np.cumsum(kept), 0), stops - starts)
    causes, blames = _explain(model, data, places, run_of)

    def stretch(start: int, stop: int, blame: FloatArray) -> Run:
        first, last = int(places[start]), int(places[stop - 1])
        begins, ends = (None, None) if data.times is None else data.times[[first, last]]
        return Run(
            top + first + 1, top + last + 1, begins, ends, float(scores[first : last + 1].max()), blame
        )

    where = _STATISTICS_PASSED[(spe > model.spe_limit_) + 2 * (t2 > model.t2_limit_)]
    columns = np.full(n_rows, "", dtype=object)
    columns[places] = ["; ".join(names) for names in causes]
    alarm = (scores > 1).astype(int)
    if not checked.all():
        alarm = pd.arrays.IntegerArray(alarm, ~checked)
    rows = {"alarm": alarm, "score": scores, "spe": spe, "t2": t2, "where": where, "columns": columns}

    labels = {
        key: values for key, values in (("name", data.row_names), ("time", data.times)) if values is not None
    }
    listed = {key: values[places] for key, values in (labels | {"score": scores, "where": where}).items()}
    trace = {"spe": spe, "t2": t2} | ({} if data.times is None else {"time": data.times})
    return by_row(data, rows), Alarms(
        int(checked.sum()),
        int(np.count_nonzero(checked & ~is_complete(data))),
        len(places),
        blames.sum(axis=0),
        pd.DataFrame(listed | {"causes": causes}, top + places + 1),
        list(map(stretch, starts[kept], stops[kept], blames[1:])),
        pd.DataFrame(trace, pd.RangeIndex(top + 1, top + n_rows + 1)),
    )


def _explain(
    model: AnomalyDetector, data: Dataset, places: IntArray, run_of: IntArray
) -> tuple[list[list[str]], FloatArray]:
    """The columns behind each of these alarms, and each run's sum of the columns' shares of the scores."""
    names = np.array(column_names(data), dtype=object)
    causes: list[list[str]] = []
    blames = np.zeros((run_of.max(initial=0) + 1, len(names)))
    height = max(_CHUNK_CELLS // len(names), 1)
    for start in range(0, len(places), height):
        chunk = slice(start, start + height)
        rows = replace(data, values=blocks.take(data.values, places[chunk]))
        parts = np.nan_to_num(np.asarray(model.contributions(named(rows, like=model))), nan=1e-300)
        parts /= parts.max(axis=1, keepdims=True)
        blames += blocks.group_sums(parts / parts.sum(axis=1, keepdims=True), run_of[chunk], len(blames))
        leaders = np.argsort(-parts, axis=1, kind="stable")[:, :_MOST_CAUSES]
        worth_naming = np.take_along_axis(parts, leaders, axis=1) >= _WORTH_NAMING
        causes += [found[keep].tolist() for found, keep in zip(names[leaders], worth_naming, strict=True)]
    return causes, blames


def _worst(listed: pd.DataFrame) -> pd.DataFrame:
    return listed.nlargest(MOST_LISTED, "score").sort_index()


def _peaks(trace: pd.DataFrame) -> pd.DataFrame:
    return trace.groupby(level=0).agg({name: "first" if name == "time" else "max" for name in trace})
