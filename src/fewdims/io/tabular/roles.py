"""Which columns of a table are measurements, which name or label its rows, and why the rest are neither."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..names import CLASS_HEADER, COUNTER_HEADER, DATE_HEADER, ID_HEADER
from ..options import ReadOptions
from ..wording import advice, listing, quote
from .dates import DateColumn, looks_like_a_date, numbered_dates, written_dates
from .faults import fault_in
from .profile import MOST_LEVELS
from .table import Table

NO_VALUES, DROPPED, NOT_ASKED_FOR = "it has no values", "it was dropped", "it was not asked for"
MOST_CLASSES = 20
# Whether a column names the rows or holds classes, and the form of its dates, are judged from this many.
_ROWS_JUDGED, _GLANCE = 1_000_000, 100


class Roles(NamedTuple):
    """``reasons`` says why each other column is set aside. A ``fault`` leaves a method nothing to go on."""

    values: list[str]
    id: str | None
    label: str | None
    dates: DateColumn | None
    reasons: dict[str, str]
    categorical: list[str]
    fault: str | None = None


class Use(NamedTuple):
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
    finder, label = table.finder, table.finder.one(options.label)
    wanted, given = finder.require(options.columns), finder.require(options.categorical)
    dropped = finder.present(options.drop) if wanted else finder.require(options.drop)
    taken = {*use.documents, *wanted, *given, *dropped, label}
    texts = {name: len(table.levels(name)) for name in table.texts if not table.is_faulty(name)}
    identifiers = [name for name in table.names if _identifies(table, name)]
    classes = [name for name in table.names if _holds_classes(table, name)]
    id_name = finder.one(options.id) or _find_id(table, {*texts, *identifiers}, taken)
    dates = _find_dates(table, set(dropped))
    no_categories = {*dropped, id_name, label, dates.name if dates else None}
    if label is None and not use.labelled:
        groups = [name for name, size in texts.items() if 2 <= size <= min(MOST_CLASSES, table.n_rows // 2)]
        labels = [table.header.label] if table.header.label else groups + classes
        label = next((name for name in labels if name not in taken and name != id_name), None)
    if use.documents:
        return Roles([], id_name, label, dates, {}, [])

    most = min(MOST_LEVELS, table.n_rows - 1)
    few = {name for name, size in texts.items() if 0 < size <= most and not ID_HEADER.fullmatch(name)}
    found = [name for name in wanted or table.names if name in (texts if wanted else few) or name in classes]
    categorical = [name for name in dict.fromkeys(found + given) if name not in no_categories]
    reasons = dict.fromkeys(identifiers, "it identifies rows") | dict.fromkeys(classes, "it holds classes")
    reasons |= _no_measurements(table, texts) | dict.fromkeys(given, "it is categorical")
    if wanted:
        unwanted = dict.fromkeys(set(table.names).difference(wanted), NOT_ASKED_FOR)
        reasons = unwanted | {name: reasons[name] for name in (categorical if use.mixed else given)}
    reasons |= dict.fromkeys(dropped, DROPPED)
    others = [name for name in table.names if name not in (id_name, label)]
    values = [name for name in wanted or others if name not in reasons]
    if fault := fault_in(table, values):
        reasons |= {name: "not all of its cells are numbers" for name in values if not table.is_numeric(name)}
    elif label is not None and not wanted:
        reasons |= dict.fromkeys(_restating(table, label, values), f"it restates {label}")
    values = [name for name in values if name not in reasons]
    reasons = {name: reasons[name] for name in others if name in reasons}
    if not (values or fault or (use.mixed and categorical)):
        lack = f"{table.name} has no numeric column to use among {listing(table.names)}."
        example = (f"Column {quote(name)}: {why}." for name, why in list(reasons.items())[:1])
        fix = "If the file was misread, give $sep, $decimal or $skip. For categories, use 'fewdims mca'."
        fault = advice(lack, *example, fix)
    if fault and not use.preview:
        raise ValueError(fault)
    return Roles(values, id_name, label, dates, reasons, categorical, fault)


def example_of(table: Table, name: str) -> str:
    """A cell of a column of text, or "". It is the least of those that the profile kept."""
    place = table.header.places[name]
    return min(table.profile.words[place] or table.profile.numerals[place], default="")


def _find_id(table: Table, candidates: set[str], taken: Collection[str | None]) -> str | None:
    """The file's own index, or else the first column that tells all rows apart and measures nothing."""
    index = table.header.index
    if len(index) == 1 and index[0] not in taken:
        return index[0]
    candidates = candidates.union(index).difference(taken, [table.header.label])
    for name in filter(candidates.__contains__, table.names):
        if table.is_numeric(name) or len(table.levels(name)) >= min(table.n_rows - 1, MOST_LEVELS):
            cells = table.frame([name], [name], _ROWS_JUDGED, in_arrow=True)[name]
            if cells.is_unique and (cells != "").any():
                return name
    return None


def _identifies(table: Table, name: str) -> bool:
    """Whether the header and the values of a column say together that it only numbers the rows."""
    is_unnamed, is_id = name in table.header.unnamed, bool(ID_HEADER.fullmatch(name))
    if not ((is_unnamed or is_id or COUNTER_HEADER.fullmatch(name)) and table.is_numeric(name)):
        return is_id
    numbers = pd.to_numeric(table.frame([name], n_rows=_ROWS_JUDGED)[name], "coerce").dropna().astype(float)
    is_corner = is_unnamed and name == table.names[0]
    if numbers.empty or not (numbers % 1 == 0).all():
        return is_corner and numbers.is_unique and len(numbers) > 3
    is_dense = len(numbers) > 2 and np.ptp(numbers) < 1.5 * numbers.nunique()
    if numbers.is_unique:
        return is_id or is_unnamed or is_dense
    return is_id or (is_dense and is_corner and numbers.min() <= 1)


def _holds_classes(table: Table, name: str) -> bool:
    """Whether a column is named as a class, and holds a few whole numbers that repeat."""
    if not (CLASS_HEADER.fullmatch(name) and table.is_numeric(name)):
        return False
    seen: set[float] = set()
    for rows in table.rows((), [name]):
        seen.update(rows.extras[name].dropna().unique()[: MOST_LEVELS + 1].astype(float).tolist())
        if len(seen) > min(MOST_LEVELS, table.n_rows // 2):
            return False
    return bool(seen) and all(value.is_integer() for value in seen)


def _find_dates(table: Table, dropped: Collection[str]) -> DateColumn | None:
    """The first column whose dates can be read in only one way."""
    for name in (name for name in table.names if name not in dropped):
        dates = None
        if table.is_numeric(name):
            dates = numbered_dates(name, *table.range(name)) if DATE_HEADER.fullmatch(name) else None
        elif looks_like_a_date(example_of(table, name)):
            dates = written_dates(name, table.frame([name], n_rows=_ROWS_JUDGED)[name])
        if dates:
            return dates
    return None


def _no_measurements(table: Table, texts: Collection[str]) -> dict[str, str]:
    dated = filter(DATE_HEADER.fullmatch, table.names)
    reasons = {name: "it holds dates" for name in dated if table.range(name)[0] > 10_000}
    for name in texts:
        holds = "codes" if (example := example_of(table, name)).isdecimal() else "text"
        reasons[name] = f"it holds {holds}, such as {quote(example)}" if example else NO_VALUES
    is_empty = table.types.is_numeric & np.isnan(table.profile.low)
    reasons |= {table.names[place]: NO_VALUES for place in np.flatnonzero(is_empty)}
    return reasons | dict.fromkeys(table.header.index, "it is part of the index")


def _restating(table: Table, label: str, names: list[str]) -> list[str]:
    """The columns with one value for each class, and another for every other. They would give it away."""
    suspects, firsts = np.arange(len(names)), pd.DataFrame(columns=range(len(names)), dtype=float)
    n_labelled = 0
    for rows in table.rows(names, [label], [label]):
        n_labelled += int(np.count_nonzero(rows.extras[label] != ""))
        for some in (slice(_GLANCE), slice(_GLANCE, None)):
            block = pd.DataFrame(rows.values[some][:, suspects], rows.extras[label][some], suspects, float)
            block = pd.concat([firsts[suspects], block.drop("", errors="ignore")])
            firsts = block[~block.index.duplicated()]
            suspects = suspects[(block.to_numpy() == firsts.loc[block.index].to_numpy()).all(axis=0)]
            if not len(suspects) or len(firsts) > MOST_LEVELS:
                return []
    found = [names[at] for at in suspects if firsts[at].is_unique]
    # Among many columns of few rows, some would agree by chance.
    is_telling = len(firsts) > 1 and n_labelled - len(firsts) >= np.log2(100 * len(names))
    return found if is_telling and len(found) < len(names) else []
