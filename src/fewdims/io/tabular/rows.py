"""Rows of a typed table that are not samples: those with no value at all, and totals."""

import re
from dataclasses import replace
from itertools import filterfalse
from typing import Any

import numpy as np
import pandas as pd

from ..table import Table, text_columns
from ..wording import count, listing
from .cells import SUMMARY, kinds_of

_TOTAL = r"(?i)(sub|\b)totals?\b"
_COUNT = re.compile(r"(?i)n|count")


def without_empty_rows(table: Table) -> Table:
    if not len(empty := empty_rows(table.frame)):
        return table
    if len(empty) == len(table.frame):
        raise ValueError(f"{table.name} holds no values: every cell is blank or marked as missing.")
    return _without(table, empty, f"Left out {count(len(empty), 'row')} with no value at all.")


def empty_rows(frame: pd.DataFrame) -> np.ndarray:
    """Marks mean nothing in a table of text, which therefore has none."""
    texts = text_columns(frame)
    numbers = filterfalse(set(texts).__contains__, frame.columns)
    if (first := next(numbers, None)) is None:
        return np.arange(0)
    empty = np.flatnonzero(np.isnan(frame[first].to_numpy()))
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
    if found := _subtotals(table.frame):
        note = f"Left out {count(len(found), 'row')} with the sums of others: {listing(found.values(), 3)}."
        table = _without(table, np.array(list(found)), note)
    return table


def _subtotals(frame: pd.DataFrame) -> dict[int, str]:
    """Rows anywhere that say "total", and are the sum of the rows next above, next below, or of all."""
    texts = text_columns(frame)
    titles: dict[int, str] = {}
    for name in texts[:2]:
        titles |= frame[name][frame[name].str.contains("otal|OTAL", na=False)].to_dict()
    places = np.array(sorted(row for row, title in titles.items() if re.search(_TOTAL, title)), int)
    if not len(places) or len(texts) == frame.shape[1]:
        return {}
    numbers = frame.drop(columns=texts).to_numpy(float, copy=True)
    stated, numbers[places] = numbers[places], 0
    sums = np.add.reduceat(np.nan_to_num(numbers), [0, *places])
    heights = np.diff([-1, *places, len(frame)]) - 1
    agree = _add_up(stated, sums.sum(axis=0)) & (heights.sum() > 1)
    for side in (slice(None, -1), slice(1, None)):
        agree |= _add_up(stated, sums[side]) & (heights[side] > 1)
    if agree.any():  # A group of one row proves nothing alone.
        agree |= _add_up(stated, sums[:-1])
    return {row: titles[row] for row in places[agree].tolist()}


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
    if not (titles or (nameless and not any(frame[texts].iloc[-1]))):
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
    title = next((cell for cell in row[texts] if cell), "")
    is_count = _COUNT.fullmatch(title) and len(figures := row.drop(texts)) > 1 and figures.nunique() == 1
    return title if is_count or SUMMARY.fullmatch(title) else None


def _without(table: Table, rows: np.ndarray, note: str) -> Table:
    return replace(
        table, frame=table.frame.drop(index=rows).reset_index(drop=True), notes=(*table.notes, note)
    )
