"""A column of dates or times, and the one format that all of its cells share."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

_ORDERS = ("%d %m %Y", "%m %d %Y", "%Y %m %d", "%d %b %Y", "%d %b %y")
_DAYS = ["%d.%m.%Y", "%d/%m/%y", "%m/%d/%y", *(day.replace(" ", mark) for day in _ORDERS for mark in "/- ")]
_FORMATS = [day + time for day in _DAYS for time in ("", " %H:%M", " %H:%M:%S")]
_ISO = re.compile(r"\d{4}-\d\d(-\d\d([T ]\d\d:\d\d.*)?)?")
_LIKE_A_DATE = re.compile(r"\d{1,4}([-/. ])(\d\d?|[A-Za-z]{3})\1\d{1,4}([T ]\d\d?:\d\d.*)?")
# Numbers under a header such as "date", by their range: a spreadsheet's days, 20200131, or Unix time.
_NUMBERED = {"D": (1e4, 1e5), "%Y%m%d": (1e7, 1e8), "s": (1e8, 1e10), "ms": (1e11, 1e13)}


class DateColumn(NamedTuple):
    """``form`` is a format for ``strptime``, "ISO8601", or the unit of a count."""

    name: str
    form: str

    def times(self, cells: pd.Series) -> np.ndarray:
        """As datetime64, with NaT for what is no date. Times with a zone are given in UTC."""
        if self.form in ("D", "s", "ms"):
            origin = "1899-12-30" if self.form == "D" else "unix"
            times = pd.to_datetime(pd.to_numeric(cells, "coerce"), unit=self.form, origin=origin, utc=True)
        else:
            text = cells.astype(str).str.removesuffix(".0")
            times = pd.to_datetime(text, format=self.form, errors="coerce", utc=True)
        return times.dt.tz_localize(None).to_numpy("datetime64[us]")


def looks_like_a_date(text: str) -> bool:
    return bool(_ISO.fullmatch(text) or _LIKE_A_DATE.fullmatch(text))


def written_dates(name: str, cells: pd.Series) -> DateColumn | None:
    """None unless exactly one format reads all of these cells, which 01/02/2024 alone does not show."""
    distinct = pd.Series(cells[cells.str.contains(r"\d")].unique())
    if distinct.empty:
        return None
    forms = ["ISO8601"] if _ISO.fullmatch(distinct.iloc[0]) else _FORMATS
    columns = [DateColumn(name, form) for form in forms]
    for some in (distinct.iloc[:1], distinct):
        columns = [column for column in columns if not np.isnat(column.times(some)).any()]
    return columns[0] if len(columns) == 1 else None


def numbered_dates(name: str, low: float, high: float) -> DateColumn | None:
    forms = (form for form, (least, most) in _NUMBERED.items() if least < low <= high < most)
    return next((DateColumn(name, form) for form in forms), None)
