"""Files of ratings: a log with a user, an item and a rating in each row, or a wide user × item table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from .arrays import array_format, read_arrays
from .matrices import matrix_dataset
from .options import ReadOptions
from .reading import PathLike
from .roles import assign_roles
from .source import Source, open_source
from .table import Table, with_integers
from .tabular.load import load_table
from .wording import count, listing, quote

_HEADERS = {
    "user": re.compile(r"(?i)(user|customer|reviewer|reader|member|person|用户)[\W_]?(id|name)?|uid"),
    "item": re.compile(r"(?i)(item|movie|film|product|book|song|joke|game)[\W_]?(id)?|iid|isbn|asin"),
    "value": re.compile(r"(?i)(.*[\W_])?(ratings?|score|stars|value|overall|评分)"),
}
_TIME = re.compile(r"(?i)(?<![a-z])(time|timestamp|date|datetime)$")
# User, item, rating and time, as in MovieLens.
_MOST_LOG_COLUMNS = 4
_DEFAULTS = ReadOptions()


@dataclass(frozen=True, eq=False)
class Log:
    """Ratings as read.

    Attributes
    ----------
    pairs : DataFrame
        The user and the item of each rating. A column of ids holds integers, or else text as typed.
    values : ndarray
    notes : tuple of str
        Sentences on how the file was read.
    """

    pairs: pd.DataFrame
    values: np.ndarray
    notes: tuple[str, ...]
    kind: Literal["ratings", "counts", "events"] = "ratings"
    times: np.ndarray | None = None


def read_ratings(
    source: PathLike,
    options: ReadOptions = _DEFAULTS,
    *,
    user: str | None = None,
    item: str | None = None,
    value: str | None = None,
    time: str | None = None,
    wide: bool = False,
) -> Log:
    """Read a log of ratings or a user × item table, for ``Recommender().fit(log.pairs, log.values)``.

    Parameters
    ----------
    source : str or path
    options : ReadOptions
    user, item, value : str, optional
        The columns of a log, if their names or their order do not tell. In a wide table, ``user`` is the
        column of user ids.
    wide : bool
        Take the file as a wide table, whatever it looks like.
    """
    if wide and (item or value):
        raise ValueError("A wide table has a column for each item, so --item and --value do not apply to it.")
    opened = open_source(source)
    if kind := array_format(opened):
        return _from_matrix(
            opened.name, matrix_dataset(opened.name, kind, read_arrays(opened, kind), options)
        )
    table = load_table(opened, options)
    given = {"user": user, "item": item, "value": value}
    if wide or not (item or value or _looks_like_a_log(table, options)):
        return _from_wide(opened, table, replace(options, id=user or options.id), insist=wide)
    names = _columns(table, options, given)
    table = _with_ids_as_typed(opened, table, options, names[:2])
    table.check_numeric(names[2:])
    values = table.frame[names[2]].to_numpy(np.float64)
    rated = ~np.isnan(values)
    notes = [f"Users come from {names[0]}, items from {names[1]} and ratings from {names[2]}.", *table.layout]
    if not rated.all():
        notes.append(f"Left out {count(int(np.sum(~rated)), 'row')} with no rating.")
    return Log(_pairs(table, names[:2], rated), values[rated], (*notes, *table.notes))


def read_pairs(source: PathLike, options: ReadOptions, names: Sequence[str]) -> pd.DataFrame:
    """The users and items in a file: the columns of these names if it has them, or else found as in a log."""
    opened = open_source(source)
    table = load_table(opened, options)
    given = [name if table.finder.present([name]) else None for name in names]
    found = _columns(table, options, dict(zip(("user", "item"), given, strict=True)))
    return _pairs(_with_ids_as_typed(opened, table, options, found), found, np.ones(len(table.frame), bool))


def read_names(source: PathLike, key: str, encoding: str | None = None) -> pd.Series:
    """A name for each item. Ids are in the column ``key`` or the first, and names in the next with text."""
    opened, options = open_source(source), ReadOptions(encoding=encoding)
    table = load_table(opened, options)
    key = [*table.finder.present([key]), *table.names][0]
    texts = [name for name in table.texts if name != key]
    if not texts:
        raise ValueError(f"{table.name} needs a column of item ids and a column of their names.")
    frame = _with_ids_as_typed(opened, table, options, [key]).frame.drop_duplicates(key, keep="last")
    return pd.Series(frame[texts[0]].to_numpy(), _ids(frame[key]), name="name")


def ids_like(known: pd.Index, typed: Any) -> pd.Index:
    """Ids from a file or a command line, each replaced by the known id that is written the same way."""
    places, distinct = pd.factorize(pd.Index(typed))
    if known.dtype.kind not in "iu":  # A file of nothing but 007 and 12 is text, but one of 12 alone is not.
        spellings = dict(zip(map(str, known), known, strict=True))
        return pd.Index([spellings.get(str(id_), str(id_)) for id_ in distinct], tupleize_cols=False)[places]
    return pd.Index([int(id_) if re.fullmatch(r"-?\d+", str(id_)) else id_ for id_ in distinct])[places]


def _looks_like_a_log(table: Table, options: ReadOptions) -> bool:
    names = _kept(table, options)
    if all(any(map(_HEADERS[role].fullmatch, names)) for role in ("item", "value")):
        return True
    return (
        2 < len(names) <= _MOST_LOG_COLUMNS
        and not table.frame[names[:2]].isna().any(axis=None)
        and not (table.named and table.frame[names[0]].is_unique)
    )


def _kept(table: Table, options: ReadOptions) -> list[str]:
    unwanted = {*table.finder.require(options.drop), *table.unnamed, table.index}
    return [name for name in table.names if name not in unwanted]


def _columns(table: Table, options: ReadOptions, given: dict[str, str | None]) -> list[str]:
    """The column for each role: the one given, the one whose header says so, or the next in order."""
    found = {role: table.finder.require([name])[0] for role, name in given.items() if name}
    if len(set(found.values())) < len(found):
        raise ValueError("--user, --item and --value must name different columns.")
    left = [name for name in _kept(table, options) if name not in found.values() and not _TIME.search(name)]
    for role in [role for role in given if role not in found]:
        if len(matches := list(filter(_HEADERS[role].fullmatch, left))) == 1:
            found[role] = matches[0]
            left.remove(matches[0])
    if lacking := [role for role in given if role not in found]:
        in_order = not table.named and len(table.frame.columns) <= _MOST_LOG_COLUMNS
        if len(left) < len(lacking) or not (in_order or len(left) == len(lacking)):
            raise ValueError(
                f"Give {' and '.join(f'--{role}' for role in lacking)} to pick among the columns of "
                f"{table.name}, {listing(table.frame.columns)}; or --wide, if each column is an item."
            )
        found |= zip(lacking, left, strict=False)
    return [found[role] for role in given]


def _with_ids_as_typed(opened: Source, table: Table, options: ReadOptions, names: Sequence[str]) -> Table:
    """Read again if ids became fractions, NaN or rounded numbers, which could make one user of two."""
    numbers = [
        name for name, dtype in with_integers(table.frame[list(names)]).dtypes.items() if dtype.kind == "f"
    ]
    return load_table(opened, options, text=numbers) if numbers else table


def _pairs(table: Table, names: Sequence[str], rows: np.ndarray) -> pd.DataFrame:
    for name in names:
        if (blank := rows & (table.frame[name].isna() | (table.frame[name] == "")).to_numpy()).any():
            raise ValueError(f"Row {blank.argmax() + 1:,} of the data in {table.name} has no {quote(name)}.")
    frame = table.frame if rows.all() else table.frame.loc[rows, list(names)]
    return pd.DataFrame({name: _ids(frame[name]) for name in names}, copy=False)


def _ids(cells: Any) -> pd.Index:
    """Integers where nothing typed is lost by that."""
    ids = pd.Index(cells)
    if ids.dtype.kind in "iuf":
        return ids if ids.dtype == np.uint64 else ids.astype(np.int64)
    whole = ids.unique().astype(str).str.fullmatch(r"0|-?[1-9][0-9]{0,17}").all()
    return ids.astype(np.int64) if whole else ids


def _from_wide(opened: Source, table: Table, options: ReadOptions, insist: bool) -> Log:
    if options.id is None and _HEADERS["user"].fullmatch(first := table.frame.columns[0]):
        options = replace(options, id=first)
    data = assign_roles(table, options)
    if data.id_name is not None and data.row_names is not None:
        typed = _with_ids_as_typed(opened, table, options, [data.id_name])
        users = pd.Index(_pairs(typed, [data.id_name], np.ones(len(data.values), bool))[data.id_name])
        naming = f"Users are named in {data.id_name}"
    else:
        users, naming = pd.RangeIndex(1, len(data.values) + 1), "Users are numbered by row from 1"
    columns = list(data.columns or ())
    # Words that repeat, with nothing to name the rows, are the ids of a log.
    has_words = not set(table.texts).isdisjoint(_kept(table, options))
    if not insist and ((has_words and data.id_name is None) or not np.isnan(data.values).any()):
        raise ValueError(
            f"{table.name} does not look like a user × item table with empty cells. If it is one, give the "
            "mark of an unrated cell, as in --missing 0, or give --wide. If each row is one rating, name the "
            "columns with --user, --item and --value."
        )
    _check_ends(table.name, data.values, columns)
    if table.named:
        items = _ids(columns)
    else:
        numbered = pd.Index([name for name in _kept(table, options) if name != data.id_name])
        items = pd.Index(numbered.get_indexer(pd.Index(columns)) + 1)
    notes = [f"A row for each user and a column for each item. {naming}."]
    notes += ["Items are numbered from 1, in the order of their columns."] * (not table.named)
    notes += [f"Set aside {name}: {why}." for name, why in data.set_aside.items()][:5]
    notes += [f"Set aside {data.label_name}: it holds text."] * (data.label_name is not None)
    return _from_cells(data.values, users, items, (*notes, *data.layout, *data.notes))


def _check_ends(source: str, values: np.ndarray, columns: list[str]) -> None:
    """Refuse a first or last column of ids, counts or totals, which would pass for an item."""
    for end, rest in ((0, values[:, 1:]), (-1, values[:, :-1])) if len(columns) > 2 else ():
        low, high = np.fmin.reduce(rest, None), np.fmax.reduce(rest, None)
        given = values[~np.isnan(values[:, end]), end]
        if 2 * np.count_nonzero((given < low) | (given > high)) > max(len(given), 4):
            raise ValueError(
                f"Column {quote(columns[end])} of {source} runs from {given.min():g} to {given.max():g}, "
                f"and the others from {low:g} to {high:g}. Leave it out with --drop, or give it as --user if "
                "it holds ids."
            )


def _from_matrix(source: str, data: Any) -> Log:
    users, items = (pd.RangeIndex(1, side + 1) for side in data.values.shape)
    note = "A row for each user and a column for each item, both numbered from 1."
    if isinstance(data.values, np.ndarray) and not np.isnan(data.values).any():
        raise ValueError(f"{source} has no empty cells. Give the mark of an unrated one, as in --missing 0.")
    return _from_cells(data.values, users, items, (note, *data.layout, *data.notes))


def _from_cells(matrix: Any, users: pd.Index, items: pd.Index, notes: tuple[str, ...]) -> Log:
    if isinstance(matrix, np.ndarray):
        rows, columns = np.nonzero(~np.isnan(matrix))
        values = matrix[rows, columns]
    else:
        cells = matrix.tocoo()
        (rows, columns), values = cells.coords, cells.data
    pairs = pd.DataFrame({"user": users.take(rows), "item": items.take(columns)}, copy=False)
    return Log(pairs, values.astype(np.float64), notes)
