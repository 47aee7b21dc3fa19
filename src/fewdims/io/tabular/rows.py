"""Rows of a typed table that are not samples: those with no value at all, and totals at the foot."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..table import Table
from ..wording import count, listing
from .cells import SUMMARY, kind_of


def without_empty_rows(table: Table) -> Table:
    frame, empty = table.frame, np.arange(len(table.frame))
    for name in sorted(frame, key=_is_text(frame).__getitem__):
        column = frame[name].iloc[empty]
        absent = column.isna() if column.dtype.kind in "iuf" else column.map(kind_of).isin(("blank", "mark"))
        if not len(empty := empty[absent.to_numpy(bool)]):
            return table
    if all(_is_text(frame).values()):  # Marks for missing mean nothing in a table of text.
        return table
    if len(empty) == len(frame):
        raise ValueError(f"{table.name} holds no values: every cell is blank or marked as missing.")
    return _without(table, empty, f"Left out {count(len(empty), 'row')} with no value at all.")


def without_totals(table: Table) -> Table:
    """Last rows named Total, Mean and so on go, if the figures of one bear its name out."""
    frame, first = table.frame, len(table.frame)
    texts = [name for name, is_text in _is_text(frame).items() if is_text]
    titles: list[str] = []
    while texts and first > 2 and (title := _title(frame[texts].iloc[first - 1])):
        titles, first = [title, *titles], first - 1
    if not titles:
        return table
    numbers = frame.drop(columns=texts).astype(float)
    summaries = numbers.iloc[:first].agg(["sum", "mean"]).to_numpy()[:, None]
    foot = numbers.iloc[first:].to_numpy()
    agree = np.isclose(foot, summaries, rtol=0.02).any(axis=0).sum(axis=1)
    if not np.any(2 * agree > np.isfinite(foot).sum(axis=1)):
        return table
    return _without(
        table, np.arange(first, len(frame)), f"Left out {listing(titles)} at the foot of the table."
    )


def _title(cells: pd.Series) -> str | None:
    title = next((cell for cell in cells if cell), "")
    return title if SUMMARY.fullmatch(title) else None


def _is_text(frame: pd.DataFrame) -> dict[str, bool]:
    return {name: dtype.kind not in "iuf" for name, dtype in frame.dtypes.items()}


def _without(table: Table, rows: np.ndarray, note: str) -> Table:
    return replace(
        table, frame=table.frame.drop(index=rows).reset_index(drop=True), notes=(*table.notes, note)
    )
