"""Whether a table is a log, and which of its columns hold the users, the items, the values and the times."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fewdims.typing import FloatArray

from .tabular.dates import looks_like_a_date, written_dates
from .tabular.table import Table
from .wording import advice, listing, quote

_COUNTS = r"(play|click|view|listen|purchase|visit)s?[\W_]?(count)?|counts?|quantity"
COUNT_HEADER = re.compile(rf"(?i)(.*[\W_])?({_COUNTS})")
HEADERS = {
    "user": re.compile(
        r"(?i)(user|customer|reviewer|reader|member|person|listener|visitor|用户)[\W_]?(id|name)?|uid"
    ),
    "item": re.compile(
        r"(?i)(item|movie|film|product|book|song|joke|game|artist|track)[\W_]?(id)?|iid|isbn|asin"
    ),
    "value": re.compile(rf"(?i)(.*[\W_])?(ratings?|score|stars|value|overall|评分|{_COUNTS})"),
}
_TIME_HEADER = re.compile(r"(?i).*(?<![a-z])(time|timestamp|date|datetime)|unix.*time|created[\W_]?at")
# User, item, rating and time, as in MovieLens.
_MOST_COLUMNS = 4
# Unix time since 1973. No rating or count is this large in every row.
_EARLIEST = 1e8
# A rating scale has no more steps than this, and a column with more whole values holds ids.
_MOST_STEPS = 11


@dataclass(frozen=True)
class LogColumns:
    user: str
    item: str
    value: str | None
    time: str | None
    sentence: str


def usable_columns(table: Table) -> list[str]:
    unwanted = {*table.finder.require(table.options.drop), *table.header.unnamed}
    return [name for name in table.names if name not in unwanted]


def looks_like_a_log(table: Table) -> bool:
    names = usable_columns(table)
    has_header = {role: any(map(pattern.fullmatch, names)) for role, pattern in HEADERS.items()}
    if has_header["item"] and (has_header["value"] or has_header["user"]):
        return True
    if not 2 <= len(names) <= _MOST_COLUMNS:
        return False
    ids = table.frame(names[:2])
    if table.header.named and ids[names[0]].is_unique:
        return False
    if len(names) == 2 and any(cells.dtype.kind == "f" and (cells % 1 > 0).any() for _, cells in ids.items()):
        return False
    if not ids.isna().any(axis=None):
        return True
    # A blank is a lost id among ids, but an unrated item among ratings.
    numbers = [cells for _, cells in ids.select_dtypes("number").items()]
    are_whole = not any((cells % 1 > 0).any() for cells in numbers)
    are_many = max(cells.nunique() for cells in numbers) > _MOST_STEPS
    return are_whole and are_many and ids.isna().mean().max() < 0.1 and not ids[names[0]].is_unique


def find_columns(table: Table, given: dict[str, str | None]) -> LogColumns:
    """For each role: the column that is given, the one whose header says so, or else the next in order."""
    found = {role: table.finder.require([name])[0] for role, name in given.items() if name}
    if len(set(found.values())) < len(found):
        raise ValueError(advice("$user, $item, $value and $time must name different columns."))
    names = usable_columns(table)
    times = [name for at, name in enumerate(names) if _holds_times(table, name, may_be_ids=at < 2)]
    if found.get("value") in times and not table.options.as_is:
        fault = f"Column {quote(found['value'])} of {table.name} holds times, which are no ratings."
        raise ValueError(advice(fault, "Give it as $time, or give $as_is.", time=found["value"], as_is=True))
    times = [name for name in times if name not in found.values()]
    left = [name for name in names if name not in (*found.values(), *times)]
    for role in [role for role in given if role in HEADERS and role not in found]:
        if len(matches := list(filter(HEADERS[role].fullmatch, left))) == 1:
            found[role] = matches[0]
            left.remove(matches[0])
    lacking = [role for role in given if role in HEADERS and role not in found]
    spare = left[len({"user", "item"}.intersection(lacking)) :]
    if "value" in lacking and not any(table.is_numeric(name) or table.is_faulty(name) for name in spare):
        lacking.remove("value")
    in_order = not table.header.named and len(table.names) <= _MOST_COLUMNS
    if lacking and (len(left) < len(lacking) or not (in_order or len(left) == len(lacking))):
        options = advice(" and ".join(f"${role}" for role in lacking))
        choice = f"to pick among the columns of {table.name}, {listing(table.names)};"
        raise ValueError(advice("Give", options, choice, "or $wide, if each column is an item.", wide=True))
    found |= zip(lacking, left, strict=False)
    time = found.get("time", next(iter(times), None))
    return LogColumns(found["user"], found["item"], found.get("value"), time, _sentence(found, time, lacking))


def _sentence(found: dict[str, str], time: str | None, guessed: list[str]) -> str:
    parts = [f"Users come from {found['user']}", f"items from {found['item']}"]
    parts += [f"ratings from {found['value']}"] if "value" in found else []
    sentence = f"{', '.join(parts[:-1])} and {parts[-1]}." + (f" Times come from {time}." if time else "")
    if "user" not in guessed or "item" not in guessed:
        return sentence
    return advice(
        sentence,
        "That is a guess from their order: if items come first, give $user $item.",
        user=found["item"],
        item=found["user"],
    )


def _holds_times(table: Table, name: str, may_be_ids: bool) -> bool:
    if _TIME_HEADER.fullmatch(name):
        return True
    if table.is_numeric(name):
        return table.range(name)[0] > _EARLIEST and not (
            may_be_ids or HEADERS["item"].fullmatch(name) or HEADERS["user"].fullmatch(name)
        )
    return any(map(looks_like_a_date, table.levels(name)))


def times_in(table: Table, name: str, insist: bool) -> FloatArray | None:
    """Numbers that grow with time. None unless every row has a time, which is an error if we ``insist``."""
    cells = table.frame([name])[name]
    times = pd.to_numeric(cells, "coerce").to_numpy(np.float64)
    if np.isnan(times).any() and cells.dtype.kind not in "iuf" and (dates := written_dates(name, cells)):
        times = (dates.times(cells) - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    if not np.isnan(times).any():
        return times
    if insist:
        raise ValueError(
            f"Row {np.isnan(times).argmax() + 1:,} of {table.name} has no time in {quote(name)} that can be "
            "read in only one way. Write dates as 2024-01-31."
        )
    return None
