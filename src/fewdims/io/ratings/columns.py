"""Whether a table is a log, and which of its columns hold the users, the items, the values and the times."""

import re

import numpy as np
import pandas as pd

from fewdims.typing import FloatArray

from ..tabular.dates import looks_like_a_date, written_dates
from ..tabular.table import Table
from ..wording import advice, listing, quote

_COUNTS = r"(play|click|view|listen|purchase|visit)s?[\W_]?(count)?|counts?|quantity"
COUNT_HEADER = re.compile(rf"(?i)(.*[\W_])?({_COUNTS})")
_USERS = "user|customer|reviewer|reader|member|person|listener|visitor|用户"
_ITEMS = "item|movie|film|product|book|song|joke|game|artist|track"
HEADERS = {
    "user": re.compile(rf"(?i)({_USERS})[\W_]?(id|name)?|uid"),
    "item": re.compile(rf"(?i)({_ITEMS})[\W_]?(id)?|iid|isbn|asin"),
    "value": re.compile(rf"(?i)(.*[\W_])?(ratings?|score|stars|value|overall|评分|{_COUNTS})"),
}
_PLURALS = {"user": "Users come", "item": "items", "value": "ratings", "time": "times"}
_TIME_HEADER = re.compile(r"(?i).*(?<![a-z])(time|timestamp|date|datetime)|unix.*time|created[\W_]?at")
# User, item, rating and time, as in MovieLens.
_MOST_COLUMNS = 4
# Unix time since 1973. No rating or count is this large in every row.
_EARLIEST = 1e8
# A rating scale has no more steps than this, and a column with more whole values holds ids.
_MOST_STEPS = 11


def usable_columns(table: Table) -> list[str]:
    unwanted = {*table.finder.require(table.options.drop), *table.header.unnamed}
    last = table.names[-1]
    if not table.header.named and table.is_numeric(last) and np.isnan(table.range(last)[0]):
        unwanted.add(last)  # Each line ends in a separator.
    return [name for name in table.names if name not in unwanted]


def looks_like_a_log(table: Table) -> bool:
    names = usable_columns(table)
    has_header = {role: any(map(pattern.fullmatch, names)) for role, pattern in HEADERS.items()}
    if has_header["item"] and (has_header["value"] or has_header["user"]):
        return True
    if not 2 <= len(names) <= _MOST_COLUMNS:
        return False
    ids = table.frame(names[:2], in_arrow=True)
    numbers = ids.select_dtypes("number")
    is_unique, has_fractions = ids[names[0]].is_unique, (numbers % 1 > 0).any(axis=None)
    if not ids.isna().any(axis=None):
        return not ((table.header.named and is_unique) or (len(names) == 2 and has_fractions))
    # A blank is a lost id among ids, but an unrated item among ratings.
    are_ids = not (is_unique or has_fractions) and numbers.nunique().max() > _MOST_STEPS
    return bool(are_ids and ids.isna().mean().max() < 0.1)


def find_columns(table: Table, given: dict[str, str | None]) -> tuple[dict[str, str], str]:
    """The column of each role, and a sentence on that. It is given, or named so, or the next in order."""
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
    in_order = not table.header.named and len(names) <= _MOST_COLUMNS
    if lacking and (len(left) < len(lacking) or not (in_order or len(left) == len(lacking))):
        options = advice(" and ".join(f"${role}" for role in lacking))
        choice = f"to pick among the columns of {table.name}, {listing(table.names)};"
        raise ValueError(advice("Give", options, choice, "or $wide, if each column is an item.", wide=True))
    found |= zip(lacking, left, strict=False)
    if times:
        found.setdefault("time", times[0])
    *parts, last = (f"{_PLURALS[role]} from {found[role]}" for role in _PLURALS if role in found)
    sentence = f"{', '.join(parts)} and {last}."
    if "user" in lacking and "item" in lacking:
        guess = "That is a guess from their order: if items come first, give $user $item."
        sentence = advice(sentence, guess, user=found["item"], item=found["user"])
    return found, sentence


def _holds_times(table: Table, name: str, may_be_ids: bool) -> bool:
    if _TIME_HEADER.fullmatch(name):
        return True
    if not table.is_numeric(name):
        return any(map(looks_like_a_date, table.levels(name)))
    may_be_ids = may_be_ids or any(HEADERS[role].fullmatch(name) for role in ("user", "item"))
    return table.range(name)[0] > _EARLIEST and not may_be_ids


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
