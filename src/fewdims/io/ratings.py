"""Files of ratings: a log with a user and an item in each row, or a wide user × item table."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from fewdims.typing import Block, BoolArray, FilePath, FloatArray

from .arrays import read_arrays
from .formats import format_of
from .log_columns import COUNT_HEADER, HEADERS, find_columns, looks_like_a_log, times_in, usable_columns
from .matrices import matrix_dataset
from .names import tidy_name
from .options import ReadOptions
from .scanning.scan import Site
from .scanning.survey import every_row
from .source import open_source
from .tabular.checks import codes_for_missing
from .tabular.datasets import table_scan
from .tabular.opening import open_table
from .tabular.roles import Use
from .tabular.table import Table
from .wording import advice, count, quote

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
    if os.path.isdir(source):
        table = open_table(os.fspath(source), options)
    elif (kind := format_of(opened := open_source(source), options.skip)).holds_arrays:
        data = matrix_dataset(opened.name, kind, read_arrays(opened, kind), options)
        return _from_matrix(opened.name, data.values, data.layout, wide)
    else:
        table = open_table([opened], options)
    options, wide = table.options, wide or options.transpose
    if wide or not (item or value or time or looks_like_a_log(table)):
        return _from_wide(table, replace(options, id=user or options.id), insist=wide)

    columns = find_columns(table, {"user": user, "item": item, "value": value, "time": time})
    notes = [columns.sentence, *table.header.layout]
    values, rated = np.ones(table.n_rows), np.ones(table.n_rows, bool)
    if columns.value is not None:
        table.require_numbers([columns.value])
        values = table.frame([columns.value])[columns.value].to_numpy(np.float64)
        if not (rated := ~np.isnan(values)).all():
            notes.append(f"Left out {count(int(np.sum(~rated)), 'row')} with no rating.")
        values = values[rated]
        if not (options.as_is or COUNT_HEADER.fullmatch(columns.value)):
            _check_scale(table, columns.value, values)
    times = None if columns.time is None else times_in(table, columns.time, insist=time is not None)
    pairs = _pairs(table, [columns.user, columns.item], rated)
    log = Log(pairs, values, (*notes, *table.header.notes), None if times is None else times[rated])
    if columns.value is None:
        return replace(log, kind="events")
    return replace(log, kind="counts") if COUNT_HEADER.fullmatch(columns.value) else log


def _check_scale(table: Table, name: str, values: FloatArray) -> None:
    """Refuse a code for "unrated": one far from the scale, or zeros that lie apart from high ratings."""
    doubts = codes_for_missing(table, [name])
    if (
        table.range(name)[0] == 0
        and 3 <= len(counts := pd.Series(values).value_counts().sort_index()) <= _MOST_LEVELS
    ):
        levels, n_zeros, n_lowest = counts.index.to_numpy(), counts.iloc[0], counts.iloc[1]
        are_apart = levels[1] > 2 * np.diff(levels[1:]).min() or n_zeros > 5 * n_lowest
        if are_apart and values[values > 0].mean() > 0.6 * levels[-1]:  # Counts would be mostly low.
            sign = (
                f"Column {quote(name)} of {table.name} has 0 in {count(int(n_zeros), 'row')}, and its "
                f"other values are mostly near {np.median(values[values > 0]):g}."
            )
            doubts.append(advice(sign, "If 0 means unrated, give $missing.", missing=["0"]))
    if doubts:
        raise ValueError(advice(*doubts, "If it is a rating, give $as_is.", as_is=True))


def read_pairs(source: FilePath, options: ReadOptions, names: Sequence[str]) -> pd.DataFrame:
    """The users and items in a file: the columns of these names if it has them, or else found as in a log."""
    table = open_table([open_source(source)], options)
    user, item = (name if table.finder.present([name]) else None for name in names)
    columns = find_columns(table, {"user": user, "item": item})
    return _pairs(table, [columns.user, columns.item], np.ones(table.n_rows, bool))


def read_names(source: FilePath, key: str, encoding: str | None = None) -> pd.Series:
    """A name for each item. Ids are in the column ``key`` or the first, and names in the next with text."""
    options = ReadOptions(encoding=encoding)
    table = open_table([open_source(source)], options)
    key = [*table.finder.present([key]), *table.names][0]
    texts = [name for name in table.texts if name != key]
    if not texts:
        raise ValueError(f"{table.name} needs a column of item ids and a column of their names.")
    frame = table.frame([key, texts[0]], [key]).drop_duplicates(key, keep="last")
    return pd.Series(frame[texts[0]].to_numpy(), _ids(frame[key]), name="name")


def ids_like(known: pd.Index, typed: Iterable[object]) -> pd.Index:
    """Ids from a file or a command line, each replaced by the known id that is written the same way."""
    places, distinct = pd.factorize(pd.Index(typed))
    if known.dtype.kind in "iu":
        return pd.Index([int(id_) if re.fullmatch(r"-?\d+", str(id_)) else id_ for id_ in distinct])[places]
    # A file of nothing but 007 and 12 is text, but one of 12 alone is not.
    spellings = {tidy_name(str(id_)): id_ for id_ in known} | {str(id_): id_ for id_ in known}
    found = [spellings.get(str(id_), spellings.get(tidy_name(str(id_)), str(id_))) for id_ in distinct]
    return pd.Index(found, tupleize_cols=False)[places]


def _pairs(table: Table, names: Sequence[str], rows: BoolArray) -> pd.DataFrame:
    frame = table.frame(names)
    # Ids that became fractions or NaN could make one user of two.
    if inexact := [name for name in names if frame[name].dtype.kind == "f"]:
        frame = table.frame(names, inexact)
    for name in names:
        if (blank := rows & (frame[name] == "").to_numpy()).any():
            raise ValueError(f"Row {blank.argmax() + 1:,} of the data in {table.name} has no {quote(name)}.")
    return pd.DataFrame(
        {name: _ids(frame[name] if rows.all() else frame[name][rows]) for name in names}, copy=False
    )


def _ids(cells: pd.Series | list[str]) -> pd.Index:
    """Integers where nothing typed is lost by that. Ids that differ only in a kind of space are one."""
    ids = pd.Index(cells)
    if ids.dtype.kind in "iu":
        return ids if ids.dtype == np.uint64 else ids.astype(np.int64)
    places, distinct = ids.factorize()
    are_whole = distinct.str.fullmatch(r"0|-?[1-9][0-9]{0,18}").all()
    if are_whole and all(abs(int(id_)) < 2**63 for id_ in distinct[distinct.str.len() > 18]):
        return distinct.astype(np.int64)[places].rename(ids.name)
    if not distinct.str.contains("[\xa0\u202f]").any():
        return ids
    spellings = {tidy_name(id_): id_ for id_ in distinct.sort_values(ascending=False)}
    return pd.Index([spellings[tidy_name(id_)] for id_ in distinct], name=ids.name)[places]


def _from_wide(table: Table, options: ReadOptions, insist: bool) -> Log:
    if options.id is None and HEADERS["user"].fullmatch(table.names[0]):
        options = replace(options, id=table.names[0])
    data = every_row(table_scan(table, options, Site(), Use(labelled=True)))
    values, columns, kept = np.asarray(data.values), list(data.columns or ()), usable_columns(table)
    if data.id_name is None:
        users, naming = pd.RangeIndex(1, table.n_rows + 1), "Users are numbered by row from 1"
    else:
        users = pd.Index(_pairs(table, [data.id_name], np.ones(table.n_rows, bool))[data.id_name])
        naming = f"Users are named in {data.id_name}"
    # Words that repeat, with nothing to name the rows, are the ids of a log.
    has_words = not set(table.texts).isdisjoint(kept)
    if not (insist or data.doubts) and ((has_words and data.id_name is None) or not np.isnan(values).any()):
        raise ValueError(
            advice(
                f"{table.name} does not look like a user × item table with empty cells.",
                "If it is one, give the code of an unrated cell, as in $missing, or give $wide. If each row "
                "is one rating, name the columns with $user, $item and $value.",
                missing=["0"],
                wide=True,
            )
        )
    if data.doubts:
        raise ValueError(advice(*data.doubts, "Otherwise give $as_is.", as_is=True))
    _check_ends(table.name, values, columns)
    notes = [f"A row for each user and a column for each item. {naming}."]
    if table.header.named:
        items = _ids(columns)
    else:
        items = pd.Index(pd.Index([name for name in kept if name != data.id_name]).get_indexer(columns) + 1)
        notes.append("Items are numbered from 1, in the order of their columns.")
    notes += [f"Set aside {name}: {why}." for name, why in data.set_aside.items()][:5]
    return _from_cells(values, users, items, (*notes, *data.layout, *table.header.notes))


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
            raise ValueError(
                advice(
                    sign,
                    "Leave it out with $drop, or give $user if it holds ids.",
                    drop=[columns[end]],
                    user=columns[end],
                )
            )


def _from_matrix(source: str, values: Block, layout: tuple[str, ...], insist: bool) -> Log:
    if isinstance(values, np.ndarray) and not (insist or np.isnan(values).any()):
        raise ValueError(
            advice(
                f"{source} has no empty cells.",
                "Give the code of an unrated one, as in $missing.",
                missing=["0"],
            )
        )
    users, items = (pd.RangeIndex(1, side + 1) for side in values.shape)
    note = "A row for each user and a column for each item, both numbered from 1."
    return _from_cells(values, users, items, (note, *layout))


def _from_cells(matrix: Block, users: pd.Index, items: pd.Index, notes: tuple[str, ...]) -> Log:
    if isinstance(matrix, np.ndarray):
        rows, columns = np.nonzero(~np.isnan(matrix))
        values = matrix[rows, columns]
    else:
        cells = matrix.tocoo()
        rated = ~np.isnan(cells.data)
        rows, columns, values = cells.row[rated], cells.col[rated], cells.data[rated]
    pairs = pd.DataFrame({"user": users.take(rows), "item": items.take(columns)}, copy=False)
    return Log(pairs, values.astype(np.float64), notes)
