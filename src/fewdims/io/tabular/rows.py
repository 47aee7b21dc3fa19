"""Rows of a typed table that are not samples: those with no value at all, and totals."""

import re
from dataclasses import replace
from itertools import islice, pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..table import Table, text_columns
from ..wording import count, listing
from .cells import SUMMARY, kinds_of

_TOTAL = r"(?i)(sub|\b)totals?\b"
_MOST_UNPROVEN = 10_000
_COUNT = re.compile(r"(?i)n|count")


def without_empty_rows(table: Table) -> Table:
    if not len(empty := empty_rows(table.frame, table.texts)):
        return table
    if len(empty) == len(table.frame):
        raise ValueError(f"{table.name} holds no values: every cell is blank or marked as missing.")
    return _without(table, empty, f"Left out {count(len(empty), 'row')} with no value at all.")


def empty_rows(frame: pd.DataFrame, texts: list[str] | None = None) -> np.ndarray:
    """Marks mean nothing in a table of text, which therefore has none. ``texts`` saves finding those."""
    texts = text_columns(frame) if texts is None else texts
    if (first := next((column for name, column in frame.items() if name not in texts), None)) is None:
        return np.arange(0)
    empty = np.flatnonzero(np.isnan(first.to_numpy()))
    if len(empty):
        empty = empty[frame.iloc[empty].drop(columns=texts).isna().all(axis=1).to_numpy()]
    for name in texts if len(empty) else ():
        empty = empty[np.isin(kinds_of(frame[name].iloc[empty].tolist()), ("blank", "mark"))]
    return empty


def without_totals(table: Table) -> Table:
    if not table.texts:
        return table
    if titles := totals(table.frame):
        rows = np.arange(len(table.frame) - len(titles), len(table.frame))
        table = _without(table, rows, f"Left out {listing(titles)} at the foot of the table.")
    subtotals = Subtotals()
    if named := titles_with_total(table.frame[table.texts]):
        subtotals.add(table.frame.drop(columns=table.texts).to_numpy(float), named)
    if found := subtotals.found():
        table = _without(table, np.array(list(found)), subtotals.note())
    return table


def titles_with_total(texts: pd.DataFrame) -> dict[int, str]:
    """The rows, by position, that say "total" in one of the first two of these columns."""
    titles: dict[int, str] = {}
    for _, cells in islice(texts.items(), 2):
        # Most columns have no such word, which a search of their bytes shows many times sooner.
        column = cells.astype(str).reset_index(drop=True)
        content = pa.table({"": column})[0].cast(pa.large_string()).combine_chunks().buffers()[2].to_pybytes()
        if b"otal" in content or b"OTAL" in content:
            titles |= column[column.str.contains("otal|OTAL", na=False)].to_dict()
    return {row: titles[row] for row in sorted(titles) if re.search(_TOTAL, titles[row])}


class Subtotals:
    """Rows anywhere that say "total", and are the sum of the rows next above, next below, or of all.

    The table may come in blocks. Only the rows that say so are kept, with the sums of those between.
    """

    def __init__(self) -> None:
        self.n_rows, self._on_trial = 0, True
        self._titles: dict[int, str] = {}
        self._stated: list[np.ndarray] = []
        self._sums: list[Any] = [0]

    def add(self, numbers: np.ndarray, titles: dict[int, str]) -> None:
        """``titles`` comes from `titles_with_total`."""
        if self._on_trial and len(self._titles) > _MOST_UNPROVEN:
            # Where so many rows say "total protein" or the like and none is a sum, memory must stop growing.
            self._on_trial, self._titles = False, self._titles if self.found() else {}
        if not (self._on_trial or self._titles):
            return
        self._titles |= {self.n_rows + row: title for row, title in titles.items()}
        self._stated.append(numbers[list(titles)])
        first, *others = (
            _sums(numbers[top + 1 : stop]) for top, stop in pairwise([-1, *titles, len(numbers)])
        )
        self._sums += [self._sums.pop() + first, *others]
        self.n_rows += len(numbers)

    def found(self) -> dict[int, str]:
        if not self._titles:
            return {}
        places, stated, sums = (
            np.array(list(self._titles)),
            np.concatenate(self._stated),
            np.array(self._sums),
        )
        heights = np.diff([-1, *places, self.n_rows]) - 1
        agree = _add_up(stated, sums.sum(axis=0)) & (heights.sum() > 1)
        for side in (slice(None, -1), slice(1, None)):
            agree |= _add_up(stated, sums[side]) & (heights[side] > 1)
        if agree.any():  # A group of one row proves nothing alone.
            agree |= _add_up(stated, sums[:-1])
        return {row: self._titles[row] for row in places[agree].tolist()}

    def note(self, of: str = "") -> str:
        titles = self.found().values()
        return f"Left out {count(len(titles), 'row')}{of} with the sums of others: {listing(titles, 3)}."


def _sums(numbers: np.ndarray) -> Any:
    with np.errstate(all="ignore"):
        sums = np.einsum("ij->j", numbers, dtype=np.float64)
        return np.nansum(numbers, axis=0, dtype=np.float64) if np.isnan(sums).any() else sums


def _add_up(stated: np.ndarray, sums: Any) -> np.ndarray:
    """For each row, whether most of its figures are these sums."""
    telling = np.isfinite(stated) & (stated != 0)
    return 2 * (telling & np.isclose(stated, sums, rtol=0.002)).sum(axis=1) > telling.sum(axis=1)


def totals(frame: pd.DataFrame, sums_above: Any = 0, counts_above: Any = 0) -> list[str]:
    """The names of the last rows that are a Total, a Mean and so on, if the figures of one bear its name out.

    Where the frame is only the end of a table, give the sums and counts of the numbers in the rows above it.
    """
    first = len(frame)
    texts = text_columns(frame)
    titles: list[str] = []
    while texts and first > 2 and (title := _title(frame.iloc[first - 1], texts)):
        titles, first = [title, *titles], first - 1
    nameless = not titles and first > 2 and 0 < len(texts) < frame.shape[1] - 1
    if not (titles or (nameless and not any(frame[name].iloc[-1] for name in texts))):
        return []
    numbers = frame.drop(columns=texts).astype(float)
    if not titles:
        sums = (numbers.iloc[:-1].sum() + sums_above).to_numpy()
        exact = np.allclose(numbers.iloc[-1], sums) and np.count_nonzero(sums) > 1
        return ["(no name)"] if exact else []
    sums = numbers.iloc[:first].sum() + sums_above
    summaries = np.array([sums, sums / (numbers.iloc[:first].count() + counts_above)])[:, None]
    foot = numbers.iloc[first:].to_numpy()
    agree = np.isclose(foot, summaries, rtol=0.02).any(axis=0).sum(axis=1)
    return titles if np.any(2 * agree > np.isfinite(foot).sum(axis=1)) else []


def may_end_in_totals(texts: pd.DataFrame) -> bool:
    """Whether the last row's text leaves it open that ``totals`` finds any."""
    title = next((cell for cell in texts.iloc[-1] if cell), "")
    return bool(not title or SUMMARY.fullmatch(title) or _COUNT.fullmatch(title))


def _title(row: pd.Series, texts: list[str]) -> str | None:
    title = next((row[name] for name in texts if row[name]), "")
    is_count = _COUNT.fullmatch(title) and len(figures := row.drop(texts)) > 1 and figures.nunique() == 1
    return title if is_count or SUMMARY.fullmatch(title) else None


def _without(table: Table, rows: np.ndarray, note: str) -> Table:
    return replace(
        table, frame=table.frame.drop(index=rows).reset_index(drop=True), notes=(*table.notes, note)
    )
