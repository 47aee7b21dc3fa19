"""The alarms of a file that is streamed: all are counted, and the worst are listed."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fewdims.io import Dataset
from fewdims.io.scanning.survey import joined

from .anomaly import Alarms
from .findings import Figure
from .per_row import NoCompleteRowError, PerRow

_MOST_LISTED, _MOST_DRAWN = 1000, 2000


class _Tally(NamedTuple):
    """Of some rows. ``peaks`` has the largest statistics in each stretch of the file that they touch."""

    checked: int
    n_alarms: int
    blame: np.ndarray
    first: float
    worst: Dataset
    scores: pd.Series  # of the worst, by row number
    peaks: pd.DataFrame

    def joined(self, later: "_Tally") -> "_Tally":
        return _Tally(
            self.checked + later.checked,
            self.n_alarms + later.n_alarms,
            self.blame + later.blame,
            min(self.first, later.first),
            joined([self.worst, later.worst]),
            pd.concat([self.scores, later.scores]),
            pd.concat([self.peaks, later.peaks]).groupby(level=0).max(),
        ).trimmed()

    def trimmed(self) -> "_Tally":
        kept = np.sort(np.argsort(-self.scores.to_numpy(), stable=True)[:_MOST_LISTED])
        return self._replace(worst=self.worst.take(kept), scores=self.scores.iloc[kept])


def _tally(model: Any, stretch: int, block: Dataset, top: int) -> _Tally | None:
    try:
        found = Alarms(model, block)
    except NoCompleteRowError:
        return None
    numbers = top + found.numbers
    scores = pd.Series(found.rows["score"].to_numpy()[found.places], numbers)
    starts = (top + np.arange(len(found.rows))) // stretch * stretch + 1
    peaks = found.rows[["spe", "t2"]].groupby(starts).max()
    first = numbers[0] if found.count else np.inf
    return _Tally(
        found.checked, found.count, found.blame, first, block.take(found.places), scores, peaks
    ).trimmed()


class StreamedAlarms(Alarms):
    def __init__(self, model: Any, data: Dataset) -> None:
        assert data.whole is not None
        self._stretch = -(-data.n_rows // _MOST_DRAWN)
        tallies = filter(None, data.whole.each(partial(_tally, model, self._stretch), "checking rows"))
        if (total := next(tallies, None)) is None:
            raise NoCompleteRowError
        for tally in tallies:
            total = total.joined(tally)
        # What is listed of an alarm comes from its row alone, so the worst rows stand in for the file.
        super().__init__(model, total.worst if total.n_alarms else data)
        self.data, self._peaks = replace(data, row_names=self.data.row_names), total.peaks
        self.checked, self.count = total.checked, total.n_alarms
        self.blame, self.first = total.blame, total.first
        self.numbers = total.scores.index.to_numpy()[self.places] if total.n_alarms else self.numbers

    def _cautions(self) -> list[str]:
        cut = f"Only the worst {_MOST_LISTED:,} alarms are listed; -o writes them all."
        return super()._cautions() + [cut] * (self.count > _MOST_LISTED)

    def _statistics(self) -> pd.DataFrame:
        return self._peaks

    def _control_chart(self) -> Figure:
        figure = super()._control_chart()
        note = f"{figure.note} Each point is the largest of {self._stretch:,} consecutive rows."
        return replace(figure, note=note, of_all_rows=True)


def alarm_rows(model: Any, data: Dataset) -> pd.DataFrame:
    return Alarms(model, data).rows


def alarms_of(model: Any, data: Dataset) -> tuple[Alarms, PerRow]:
    """The alarms, and the table of every row."""
    if data.is_sample:
        return StreamedAlarms(model, data), PerRow(data, partial(alarm_rows, model))
    alarms = Alarms(model, data)
    return alarms, PerRow(data, lambda _: alarms.rows)
