"""Findings as the sheets of a workbook."""

import warnings

import pandas as pd

from .findings import Findings, Table
from .grid import has_row_names

_MOST_CELLS, _MOST_COLUMNS = 1_000_000, 16_000


def sheets(findings: Findings) -> dict[str, pd.DataFrame]:
    """A first sheet with all of the sentences, and then a sheet for each table."""
    lines = list(findings.cautions)
    frames: dict[str, pd.DataFrame] = {}
    for part in (*findings.parts(), *findings.appendix):
        if isinstance(part, str):
            lines.append(part)
        elif isinstance(part, Table) and (
            part.frame.size > _MOST_CELLS or part.frame.shape[1] > _MOST_COLUMNS
        ):
            lines.append(
                f"The table '{part.title}' is too large for the workbook ({part.frame.size:,} cells)."
            )
            warnings.warn(lines[-1], stacklevel=2)
        elif isinstance(part, Table):
            frames[_free_name(part.title, ["Summary", *frames])] = _with_row_names(part.frame)
    return {"Summary": pd.DataFrame({findings.title: lines}), **frames}


def _free_name(title: str, taken: list[str]) -> str:
    """Sheets' names hold 31 characters, and case does not tell them apart."""
    names = (title[:31], *(f"{title[:27]} {number}" for number in range(2, len(taken) + 2)))
    return next(name for name in names if name.lower() not in map(str.lower, taken))


def _with_row_names(frame: pd.DataFrame) -> pd.DataFrame:
    """An index of numbers is written only if it has a name."""
    unnamed = has_row_names(frame) and frame.index.names == [None]
    return frame.rename_axis("") if unnamed else frame
