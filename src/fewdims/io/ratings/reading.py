"""Logs and wide tables as pairs of ids with their values."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from fewdims.typing import FilePath, FloatArray

from ..arrays.matrix import Matrix, matrix_scan
from ..dataset import Dataset
from ..names import tidy_name
from ..opening import Opening, open_content
from ..options import ReadOptions
from ..scanning.scan import Site
from ..scanning.survey import every_row
from ..tabular.checks import codes_for_missing
from ..tabular.datasets import table_scan
from ..tabular.faults import require_numbers
from ..tabular.opening import open_table
from ..tabular.roles import Use
from ..tabular.table import Table
from ..wording import advice, count, quote
from .columns import COUNT_HEADER, HEADERS, find_columns, looks_like_a_log, times_in, usable_columns

_DEFAULTS = ReadOptions()
_MOST_LEVELS = 21


@dataclass(frozen=True, eq=False)
class Log:
    """Ratings, counts or events as read, in the file's order and with any repeats.

    Attributes
    ----------
    pairs : DataFrame
        The user and the item of each row. A column of ids holds integers, or else text as typed.
    values : ndarray
    notes : tuple of str
        Sentences on how the file was read. The first says which column has which role.
    times : ndarray or None
        A number for each row that grows with time: seconds since 1970, if the file has dates.
    kind : {"ratings", "counts", "events"}
        "counts" under a header such as "plays". A log of events has no column of values, and gets ones.
    """

    pairs: pd.DataFrame
    values: FloatArray
    notes: tuple[str, ...]
    times: FloatArray | None = None
    kind: Literal["ratings", "counts", "events"] = "ratings"


def read_ratings(
    source: FilePath,
    options: ReadOptions = _DEFAULTS,
    *,
    user: str | None = None,
    item: str | None = None,
    value: str | None = None,
    time: str | None = None,
    wide: bool = False,
) -> Log:
    """Read a log or a user × item table, for ``Recommender().fit(log.pairs, log.values)``.

    Parameters
    ----------
    source : str or path
    options : ReadOptions
    user, item, value, time : str, optional
        The columns of a log, if their names or their order do not tell. In a wide table, ``user`` is the
        column of user ids.
    wide : bool
        Take the file as a wide table, whatever it looks like.

    Returns
    -------
    Log
    """
    if wide and (item or value or time):
        fault = "A wide table has a column for each item, so $item, $value and $time do not apply to it."
        raise ValueError(advice(fault))
    content = open_content(os.fspath(source), options, Opening(), names_rows=wide)
    if isinstance(content, Matrix):
        return _from_cells(content.name, every_row(matrix_scan(content, options, Site())), None, wide)
    if wide or options.transpose or not (item or value or time or looks_like_a_log(content)):
        return _from_wide(content, user, wide or options.transpose)
    return _from_log(content, {"user": user, "item": item, "value": value, "time": time})


def read_pairs(source: FilePath, options: ReadOptions, names: Sequence[str]) -> pd.DataFrame:
    """The users and items in a file: the columns of these names if it has them, or else found as in a log."""
    table = open_table(os.fspath(source), options)
    user, item = (name if table.finder.present([name]) else None for name in names)
    columns, _ = find_columns(table, {"user": user, "item": item})
    return _pairs(table, [columns["user"], columns["item"]], slice(None))


def read_names(source: FilePath, key: str, encoding: str | None = None) -> pd.Series:
    """A name for each item. Ids are under ``key``, and names under "title" or "name", or else first."""
    table = open_table(os.fspath(source), ReadOptions(encoding=encoding))
    key = [*table.finder.present([key]), *table.names][0]
    if not (texts := [name for name in table.texts if name != key]):
        raise ValueError(f"{table.name} needs a column of item ids and a column of their names.")
    title = next((name for name in texts if re.search("(?i)title|name", name)), texts[0])
    frame = table.frame([key, title], [key]).drop_duplicates(key, keep="last")
    return pd.Series(frame[title].to_numpy(), _ids(frame[key]), name="name")


def ids_like(known: pd.Index, typed: Iterable[object]) -> pd.Index:
    """Ids from a file or a command line, each replaced by the known id that is written the same way."""
    places, distinct = pd.factorize(pd.Index(typed))
    if known.dtype.kind in "iu":
        wholes = [re.fullmatch(r"(-?\d+)(\.0)?", str(id_)) for id_ in distinct]
        return pd.Index([int(it[1]) if it else id_ for it, id_ in zip(wholes, distinct, strict=True)])[places]
    # A file of nothing but 007 and 12 is text, but one of 12 alone is not.
    spellings = {tidy_name(str(id_)): id_ for id_ in known} | {str(id_): id_ for id_ in known}
    found = [spellings.get(str(id_), spellings.get(tidy_name(str(id_)), str(id_))) for id_ in distinct]
    return pd.Index(found, tupleize_cols=False)[places]


def _from_log(table: Table, given: dict[str, str | None]) -> Log:
    columns, sentence = find_columns(table, given)
    notes, values = [sentence, *table.header.layout, *table.header.notes], np.ones(table.n_rows)
    kind: Literal["ratings", "counts", "events"] = "events"
    if name := columns.get("value"):
        require_numbers(table, [name])
        values = table.frame([name])[name].to_numpy(np.float64)
        kind = "counts" if COUNT_HEADER.fullmatch(name) else "ratings"
        if kind == "ratings" and not table.options.as_is:
            _check_scale(table, name, values)
    if n_blank := int(np.isnan(values).sum()):
        notes.append(f"Left out {count(n_blank, 'row')} with no rating.")
    rated = ~np.isnan(values) if n_blank else slice(None)
    times = times_in(table, columns["time"], insist=bool(given["time"])) if "time" in columns else None
    pairs = _pairs(table, [columns["user"], columns["item"]], rated)
    return Log(pairs, values[rated], tuple(notes), None if times is None else times[rated], kind)


def _check_scale(table: Table, name: str, values: FloatArray) -> None:
    """Refuse a code for "unrated": one far from the scale, or zeros that lie apart from high ratings."""
    doubts = codes_for_missing(table, [name])
    counts = pd.Series(values if table.range(name)[0] == 0 else []).value_counts().sort_index()
    if 3 <= len(counts) <= _MOST_LEVELS:
        levels, n_zeros, others = counts.index.to_numpy(), int(counts.iloc[0]), values[values > 0]
        are_apart = levels[1] > 2 * np.diff(levels[1:]).min() or n_zeros > 5 * counts.iloc[1]
        if are_apart and others.mean() > 0.6 * levels[-1]:  # Counts would be mostly low.
            sign = (
                f"Column {quote(name)} of {table.name} has 0 in {count(n_zeros, 'row')}, and its other "
                f"values are mostly near {np.median(others):g}."
            )
            doubts.append(advice(sign, "If 0 means unrated, give $missing.", missing=["0"]))
    if doubts:
        raise ValueError(advice(*doubts, "If it is a rating, give $as_is.", as_is=True))


def _pairs(table: Table, names: Sequence[str], rows: np.ndarray | slice) -> pd.DataFrame:
    frame = table.frame(names, in_arrow=True)
    # Ids that became fractions or NaN could make one user of two.
    if inexact := [name for name in names if frame[name].dtype.kind == "f"]:
        frame = table.frame(names, inexact, in_arrow=True)
    for name in names:
        if (blank := (frame[name] == "")[rows]).any():
            raise ValueError(f"Row {blank.idxmax() + 1:,} of the data in {table.name} has no {quote(name)}.")
    return pd.DataFrame({name: _ids(frame[name][rows]) for name in names}, copy=False)


def _ids(cells: Iterable[object]) -> pd.Index:
    """Integers where nothing typed is lost by that. Ids that differ only in a kind of space are one."""
    ids = pd.Index(cells)
    if ids.dtype.kind in "iu":
        return ids if ids.dtype == np.uint64 else ids.astype(np.int64)
    places, distinct = ids.factorize()
    distinct = pd.Index(distinct.tolist(), name=ids.name).str.normalize("NFC")
    are_whole = distinct.str.fullmatch(r"0|-?[1-9][0-9]{0,18}").all()
    if are_whole and all(abs(int(id_)) < 2**63 for id_ in distinct[distinct.str.len() > 18]):
        return distinct.astype(np.int64)[places]
    if not distinct.str.contains("[\xa0\u202f]").any():
        return distinct[places]
    spellings = {tidy_name(id_): id_ for id_ in distinct.sort_values(ascending=False)}
    return pd.Index([spellings[tidy_name(id_)] for id_ in distinct], name=ids.name)[places]


def _from_wide(table: Table, user: str | None, insist: bool) -> Log:
    user = user or table.options.id or (table.names[0] if HEADERS["user"].fullmatch(table.names[0]) else None)
    data = every_row(table_scan(table, replace(table.options, id=user), Site(), Use(labelled=True)))
    if data.doubts:
        raise ValueError(advice(*data.doubts, "Otherwise give $as_is.", as_is=True))
    if data.row_names is not None and "" in data.row_names:
        raise ValueError(f"A row of {table.name} has no {quote(data.id_name)}.")
    columns, usable = list(data.columns or ()), pd.Index(usable_columns(table)).drop(data.id_name, "ignore")
    # Words that repeat, with nothing to name the rows, are the ids of a log.
    if not insist and data.id_name is None and usable.isin(table.texts).any():
        raise ValueError(_neither_log_nor_wide(table.name))
    items = _ids(columns) if table.header.named else pd.Index(usable.get_indexer(columns) + 1)
    log = _from_cells(table.name, data, items, insist)
    _check_ends(table.name, np.asarray(data.values), columns)
    return log


def _from_cells(source: str, data: Dataset, items: pd.Index | None, insist: bool) -> Log:
    if isinstance(data.values, np.ndarray):
        rows, columns = np.nonzero(~np.isnan(data.values))
        values = data.values[rows, columns]
        if len(values) == data.values.size and not insist:
            raise ValueError(_neither_log_nor_wide(source))
    else:
        cells = data.values.tocoo()
        rated = ~np.isnan(cells.data)
        (rows, columns), values = np.array(cells.coords, np.int64)[:, rated], cells.data[rated]
    users = rows + 1 if data.row_names is None else _ids(data.row_names)[rows]
    pairs = pd.DataFrame(
        {"user": users, "item": columns + 1 if items is None else items[columns]}, copy=False
    )
    naming = f", named in {data.id_name}," if data.id_name else ""
    sentence = (
        f"A row for each user{naming} and a column for each item. Any with no name are numbered from 1."
    )
    set_aside = [f"Set aside {name}: {why}." for name, why in data.set_aside.items()][:5]
    return Log(pairs, values.astype(np.float64), (sentence, *set_aside, *data.layout, *data.notes))


def _neither_log_nor_wide(source: str) -> str:
    remedy = (
        "If it is one, give the code of an unrated cell, as in $missing, or give $wide. If each row is one "
        "rating, name the columns with $user, $item and $value."
    )
    fault = f"{source} does not look like a user × item table with empty cells."
    return advice(fault, remedy, missing=["0"], wide=True)


def _check_ends(source: str, values: np.ndarray, columns: list[str]) -> None:
    """Refuse a first or last column of ids, counts or totals, which would pass for an item."""
    for end, rest in ((0, values[:, 1:]), (-1, values[:, :-1])) if len(columns) > 2 else ():
        low, high = np.fmin.reduce(rest, None), np.fmax.reduce(rest, None)
        given = values[~np.isnan(values[:, end]), end]
        if 2 * np.count_nonzero((given < low) | (given > high)) > max(len(given), 4):
            sign = (
                f"Column {quote(columns[end])} of {source} runs from {given.min():g} to {given.max():g}, "
                f"and the others from {low:g} to {high:g}."
            )
            remedy = "Leave it out with $drop, or give $user if it holds ids."
            raise ValueError(advice(sign, remedy, drop=[columns[end]], user=columns[end]))
