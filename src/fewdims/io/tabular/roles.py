"""Which columns of a table are measurements, which name or label its rows, and why the rest are neither."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..names import CLASS_HEADER, COUNTER_HEADER, DATE_HEADER, ID_HEADER
from ..options import ReadOptions
from ..wording import advice, listing, quote
from .dates import DateColumn, looks_like_a_date, numbered_dates, written_dates
from .profile import MOST_LEVELS
from .table import Table

NO_VALUES, DROPPED, NOT_ASKED_FOR = "it has no values", "it was dropped", "it was not asked for"
MOST_CLASSES = 20
# Whether a column names the rows, and the form of its dates, are judged from this many.
_ROWS_JUDGED, _GLANCE = 1_000_000, 1000


@dataclass(frozen=True)
class Roles:
    """``reasons`` says why each other column is set aside. Those ``guessed`` are numeric, but not used."""

    values: list[str]
    id: str | None
    label: str | None
    reasons: dict[str, str]
    guessed: list[str]
    categorical: list[str]
    dates: DateColumn | None
    doubts: tuple[str, ...] = ()


@dataclass(frozen=True)
class Use:
    """What the rows are for.

    With ``mixed``, a method takes categorical variables too. If they are ``labelled`` elsewhere, no column is
    taken for the labels. If some columns hold ``documents``, none holds values. For a ``preview``, what would
    stop a method is only recorded.
    """

    mixed: bool = False
    labelled: bool = False
    documents: Sequence[str] = ()
    preview: bool = False


def assign_roles(table: Table, options: ReadOptions, use: Use) -> Roles:
    finder = table.finder
    wanted, given = finder.require(options.columns), finder.require(options.categorical)
    dropped = set(finder.present(options.drop) if wanted else finder.require(options.drop))
    given_label = label = finder.one(options.label)
    taken = {*use.documents, *wanted, *given, *dropped, label}
    identifiers = [name for name in table.names if _identifies(table, name)]
    id_name = finder.one(options.id) or _find_id(table, identifiers, taken)
    classes = [name for name in table.names if _holds_classes(table, name)]
    if label is None and not use.labelled:
        label = _find_label(table, classes, {*taken, id_name})
    dates = _find_dates(table, dropped)
    if use.documents:
        return Roles([], id_name, label, {}, [], [], dates)

    others = {*dropped, id_name, given_label, dates.name if dates else None}
    found = (
        name
        for name in wanted or table.names
        if name in classes or _is_categorical(table, name, bool(wanted))
    )
    categorical = [name for name in dict.fromkeys([*found, *given]) if name not in others]
    reasons = _not_measurements(table, identifiers, classes) | dict.fromkeys(given, "it is categorical")
    if wanted:
        unwanted = dict.fromkeys(set(table.names).difference(wanted), NOT_ASKED_FOR)
        reasons = unwanted | {name: reasons[name] for name in (categorical if use.mixed else given)}
    reasons |= dict.fromkeys(dropped, DROPPED)
    candidates = wanted or [name for name in table.names if name not in (id_name, label)]
    values = [name for name in candidates if name not in reasons]

    doubts = [fault] if (fault := table.fault(values)) else []
    reasons |= {name: "not all of its cells are numbers" for name in values if not table.is_numeric(name)}
    if label is not None and not (wanted or doubts):
        reasons |= dict.fromkeys(_restating(table, label, values), f"it restates {label}")
    values = [name for name in values if name not in reasons]
    reasons = {
        name: reasons[name] for name in table.names if name in reasons and name not in (id_name, label)
    }
    if not (values or doubts or (use.mixed and categorical)):
        doubts.append(_nothing_to_use(table, reasons))
    if doubts and not use.preview:
        raise ValueError(doubts[0])
    guessed = _guessed(table, [*reasons, label], reasons, taken)
    return Roles(values, id_name, label, reasons, guessed, categorical, dates, tuple(doubts))


def _guessed(
    table: Table, unused: list[str | None], reasons: dict[str, str], taken: set[str | None]
) -> list[str]:
    """The columns of numbers that are no values, though neither the user nor the file said so."""
    declared = {*taken, *table.header.index, table.header.label}
    unasked = (name for name in unused if name and name not in declared)
    return [
        name
        for name in unasked
        if reasons.get(name) not in (NO_VALUES, NOT_ASKED_FOR) and _holds_numbers(table, name)
    ]


def _holds_numbers(table: Table, name: str) -> bool:
    return table.is_numeric(name) or (name not in table.header.text and _example(table, name).isdecimal())


def _example(table: Table, name: str) -> str:
    """A cell of a column of text, or "". It is the least of those that the profile kept."""
    place = table.header.places[name]
    return min(table.profile.words[place] or table.profile.numerals[place], default="")


def _find_id(table: Table, identifiers: list[str], taken: Collection[str | None]) -> str | None:
    """The file's own index, or else the first column that tells all rows apart and measures nothing."""
    index = [name for name in table.header.index if name not in taken]
    if len(table.header.index) == len(index) == 1:
        return index[0]
    candidates = {*(name for name in table.texts if not table.is_faulty(name)), *identifiers, *index}
    for name in table.names:
        if (
            name in candidates
            and name not in taken
            and name != table.header.label
            and _is_unique(table, name)
        ):
            return name
    return None


def _is_unique(table: Table, name: str) -> bool:
    if not table.is_numeric(name) and len(table.levels(name)) < min(table.n_rows - 1, MOST_LEVELS):
        return False
    for n_rows in (_GLANCE, _ROWS_JUDGED)[: 1 + (table.n_rows > _GLANCE)]:
        cells = table.frame([name], [name], n_rows)[name]
        if not cells.is_unique or (cells == "").all():
            return False
    return True


def _identifies(table: Table, name: str) -> bool:
    """Whether the header and the values of a column say together that it only numbers the rows."""
    is_unnamed = name in table.header.unnamed
    if not (is_unnamed or ID_HEADER.fullmatch(name) or COUNTER_HEADER.fullmatch(name)):
        return False
    if not table.is_numeric(name):
        return bool(ID_HEADER.fullmatch(name))
    if np.isnan(table.range(name)[0]):
        return False
    numbers = (
        pd.to_numeric(table.frame([name], [name], _ROWS_JUDGED)[name], "coerce").dropna().to_numpy(float)
    )
    is_unique = len(np.unique(numbers)) == len(numbers) > 0
    if not np.all(np.isfinite(numbers) & (numbers == np.rint(numbers))):
        return is_unnamed and is_unique and len(numbers) > 3 and name == table.names[0]
    if ID_HEADER.fullmatch(name) or (is_unnamed and is_unique):
        return True
    is_dense = len(numbers) > 2 and np.ptp(numbers) < 1.5 * len(np.unique(numbers))
    return is_dense and (is_unique or (is_unnamed and name == table.names[0] and numbers.min() <= 1))


def _holds_classes(table: Table, name: str) -> bool:
    """Whether a column is named as a class, and holds a few whole numbers that repeat."""
    if not (CLASS_HEADER.fullmatch(name) and table.is_numeric(name)):
        return False
    seen: set[float] = set()
    for rows in table.rows([name]):
        values = np.asarray(rows.values)
        seen.update(np.unique(values[~np.isnan(values)])[: MOST_LEVELS + 1].tolist())
        if len(seen) > min(MOST_LEVELS, table.n_rows // 2):
            return False
    return bool(seen) and all(value.is_integer() for value in seen)


def _find_label(table: Table, classes: list[str], taken: Collection[str | None]) -> str | None:
    """The file's own, or else the first column of text, then of class codes, that has a few groups."""
    if table.header.label is not None:
        return None if table.header.label in taken else table.header.label
    most = min(MOST_CLASSES, table.n_rows // 2)
    texts = [
        name for name in table.texts if not table.is_faulty(name) and 2 <= len(table.levels(name)) <= most
    ]
    return next((name for name in (*texts, *classes) if name not in taken), None)


def _is_categorical(table: Table, name: str, is_wanted: bool) -> bool:
    if table.is_numeric(name) or table.is_faulty(name):
        return False
    return is_wanted or (
        0 < len(table.levels(name)) <= min(MOST_LEVELS, table.n_rows - 1) and not ID_HEADER.fullmatch(name)
    )


def _find_dates(table: Table, dropped: Collection[str]) -> DateColumn | None:
    """The first column whose dates can be read in only one way."""
    for name in (name for name in table.names if name not in dropped):
        dates = None
        if table.is_numeric(name):
            dates = numbered_dates(name, *table.range(name)) if DATE_HEADER.fullmatch(name) else None
        elif looks_like_a_date(_example(table, name)):
            dates = written_dates(name, table.frame([name], n_rows=_ROWS_JUDGED)[name])
        if dates:
            return dates
    return None


def _not_measurements(table: Table, identifiers: list[str], classes: list[str]) -> dict[str, str]:
    reasons = dict.fromkeys(identifiers, "it identifies rows") | dict.fromkeys(classes, "it holds classes")
    for name in filter(DATE_HEADER.fullmatch, table.names):
        if table.range(name)[0] > 10_000:
            reasons[name] = "it holds dates"
    for name in (name for name in table.texts if not table.is_faulty(name)):
        example = _example(table, name)
        holds = "codes" if example.isdecimal() else "text"
        reasons[name] = f"it holds {holds}, such as {quote(example)}" if example else NO_VALUES
    is_empty = table.types.is_numeric & np.isnan(table.profile.low)
    reasons |= {table.names[place]: NO_VALUES for place in np.flatnonzero(is_empty)}
    return reasons | dict.fromkeys(table.header.index, "it is part of the index")


def _restating(table: Table, label: str, names: list[str]) -> list[str]:
    """The columns with one value for each class, and another for every other. They would give it away."""
    if not names:
        return []
    suspects = np.flatnonzero([low < high for low, high in map(table.range, names)])
    firsts: dict[str, np.ndarray] = {}
    for rows in table.rows(names, [label], [label]):
        codes, classes = rows.extras[label].factorize()
        values = np.asarray(rows.values)
        if len({*firsts, *classes[: MOST_LEVELS + 1]}) > MOST_LEVELS:
            return []
        for name, row in zip(classes, np.unique(codes, return_index=True)[1], strict=True):
            firsts.setdefault(name, values[row])
        expected = np.array([firsts[name] for name in classes])
        for some in (slice(_GLANCE // 10), slice(None)):
            agree = values[some][:, suspects] == expected[:, suspects][codes[some]]
            suspects = suspects[(agree | (rows.extras[label] == "").to_numpy()[some, None]).all(axis=0)]
        if not len(suspects):
            return []
    firsts.pop("", None)
    # Among many columns of few rows, some would agree by chance.
    if len(firsts) < 2 or table.n_rows - len(firsts) < np.log2(100 * len(names)):
        return []
    found = [names[at] for at in suspects if len({row[at] for row in firsts.values()}) == len(firsts)]
    return found if len(found) < len(names) else []


def _nothing_to_use(table: Table, reasons: dict[str, str]) -> str:
    example = "".join(f" Column {quote(name)}: {why}." for name, why in list(reasons.items())[:1])
    fault = f"{table.name} has no numeric column to use among {listing(table.names)}.{example}"
    return advice(
        fault, "If the file was misread, give $sep, $decimal or $skip. For categories, use 'fewdims mca'."
    )
