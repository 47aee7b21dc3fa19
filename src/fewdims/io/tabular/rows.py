"""Rows of a typed table that are not samples: those with no value at all, and totals at the foot."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..table import Table
from ..wording import count, listing
from .cells import SUMMARY, kind_of


def without_empty_rows(table: Table) -> Table:
    if not len(empty := empty_rows(table.frame)):
        return table
    if len(empty) == len(table.frame):
        raise ValueError(f"{table.name} holds no values: every cell is blank or marked as missing.")
    return _without(table, empty, f"Left out {count(len(empty), 'row')} with no value at all.")


def empty_rows(frame: pd.DataFrame) -> np.ndarray:
    empty = np.arange(len(frame))
    for name in sorted(frame, key=_is_text(frame).__getitem__):
        column = frame[name].iloc[empty]
        absent = column.isna() if column.dtype.kind in "iuf" else column.map(kind_of).isin(("blank", "mark"))
        if not len(empty := empty[absent.to_numpy(bool)]):
            break
    return empty[:0] if all(_is_text(frame).values()) else empty  # Marks mean nothing in a table of text.


def without_totals(table: Table) -> Table:
    if not (titles := totals(table.frame)):
        return table
    rows = np.arange(len(table.frame) - len(titles), len(table.frame))
    return _without(table, rows, f"Left out {listing(titles)} at the foot of the table.")


def totals(frame: pd.DataFrame, sums_above: Any = 0, counts_above: Any = 0) -> list[str]:
    """The names of the last rows that are a Total, a Mean and so on, if the figures of one bear its name out.

    Where the frame is only the end of a table, give the sums and counts of the numbers in the rows above it.
    """
    first = len(frame)
    texts = [name for name, is_text in _is_text(frame).items() if is_text]
    titles: list[str] = []
    while texts and first > 2 and (title := _title(frame[texts].iloc[first - 1])):
        titles, first = [title, *titles], first - 1
    if not titles:
        return []
    numbers = frame.drop(columns=texts).astype(float)
    sums = numbers.iloc[:first].sum() + sums_above
    summaries = np.array([sums, sums / (numbers.iloc[:first].count() + counts_above)])[:, None]
    foot = numbers.iloc[first:].to_numpy()
    agree = np.isclose(foot, summaries, rtol=0.02).any(axis=0).sum(axis=1)
    return titles if np.any(2 * agree > np.isfinite(foot).sum(axis=1)) else []


def _title(cells: pd.Series) -> str | None:
    title = next((cell for cell in cells if cell), "")
    return title if SUMMARY.fullmatch(title) else None


def _is_text(frame: pd.DataFrame) -> dict[str, bool]:
    return {name: dtype.kind not in "iuf" for name, dtype in frame.dtypes.items()}


def _without(table: Table, rows: np.ndarray, note: str) -> Table:
    return replace(
        table, frame=table.frame.drop(index=rows).reset_index(drop=True), notes=(*table.notes, note)
    )
