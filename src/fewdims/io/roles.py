"""Which columns of a table are measurements, which name or label its rows, and why the rest are neither."""

from __future__ import annotations

import re
from contextlib import suppress
from itertools import filterfalse
from typing import TYPE_CHECKING

import numpy as np

from .dataset import Dataset
from .options import ReadOptions
from .table import ID_HEADER, Table, with_integers
from .wording import count, listing, quote

if TYPE_CHECKING:
    import pandas as pd

# Headers that may mean a running number, or a measurement (NO is a gas).
_COUNTER = re.compile(
    r"(?i)(.*[\W_])?(#|№|n[or°º]?|num|number|index|idx|row|obs|observation|case|sample|subject|patient"
    r"|participant|respondent|record|serial|序号|编号)\.?|\.\.\.1"
)
# Dates that were saved as numbers: 20200131, a spreadsheet's day count, or seconds since 1970.
_DATE = re.compile(r"(?i)(.*[\W_])?(date|datetime|timestamp|datum|日期)")
NO_VALUES = "it has no values"
_MOST_CLASSES = 20
# So many rows rule most columns out of a role, and spare the count of all their values.
_GLANCE = 1000
_SENTINELS = (-99, -200, -999, -9999, -99999, -99.9, -99.99, -999.9, 999, 9999, 99999)


def assign_roles(table: Table, options: ReadOptions, mixed: bool = False) -> Dataset:
    """``options.label`` is a column here. The caller deals with a file of labels."""
    frame, names, finder = table.frame, table.names, table.finder
    wanted = finder.require(options.columns)
    dropped = set(finder.present(options.drop) if wanted else finder.require(options.drop))
    counters = [name for name in names if _identifies(table, name)]
    label = finder.require([options.label])[0] if options.label else None
    taken = {*wanted, *dropped, label}
    id_name = finder.require([options.id])[0] if options.id else _find_id(table, counters, taken)
    texts = [name for name in wanted or names if name in table.texts and name not in table.strays]
    categorical = [name for name in texts if name not in {*dropped, label, id_name}]
    label = label or (None if mixed else _find_label(table, {*taken, id_name}))

    roles = {id_name, label}
    reasons = {name: "it was dropped" for name in names if name in dropped}
    if wanted:
        reasons = {name: "it was not asked for" for name in names if name not in taken} | reasons
    else:
        reasons = _unusable(table, counters, {*dropped, *roles}) | reasons
    used = [name for name in wanted or names if name not in reasons and (wanted or name not in roles)]
    set_aside = {name: reasons[name] for name in names if name in reasons and name not in roles}
    used = [name for name in used if not (mixed and name in categorical)]
    table.check_numeric(used)
    if not (used or mixed):
        raise ValueError(_nothing_to_use(table, set_aside))

    others = list(filterfalse(set(used).__contains__, names))
    values = _values(frame if used == names else frame[used])
    extras = with_integers(frame[others]) if others else frame.iloc[:, :0]
    return Dataset(
        values,
        tuple(used),
        row_names=None if id_name is None else as_text(frame[id_name]),
        id_name=id_name,
        labels=None if label is None else as_labels(frame[label]),
        label_name=label,
        image_shape=table.image_shape
        if table.image_shape and len(used) == np.prod(table.image_shape)
        else None,
        set_aside=set_aside,
        descriptors=tuple(
            name for name, why in set_aside.items() if not (wanted or name in dropped or why == NO_VALUES)
        ),
        extras=extras,
        categorical=tuple(categorical),
        layout=table.layout,
        notes=(*table.notes, *_sentinel_notes(values)),
    )


def _find_id(table: Table, counters: list[str], taken: set[str | None]) -> str | None:
    """The file's own index, or else the first column that tells all rows apart and measures nothing."""
    if table.index is not None and table.index not in taken:
        return table.index
    candidates = (set(table.texts) - table.strays.keys()).union(counters) - {*taken, table.label}
    for name in filter(candidates.__contains__, table.names):
        column = table.frame[name]
        if (
            column.iloc[:_GLANCE].is_unique
            and column.is_unique
            and not (column.isna() | (column == "")).all()
        ):
            return name
    return None


def _identifies(table: Table, name: str) -> bool:
    """Whether the header and the values of a column say together that it only numbers the rows."""
    certain = bool(ID_HEADER.fullmatch(name))
    blank = name in table.unnamed
    if not (certain or blank or _COUNTER.fullmatch(name)):
        return False
    column = table.frame[name]
    if column.dtype.kind not in "iuf":
        return certain
    numbers = column.dropna().to_numpy(float)
    steps = np.diff(numbers[np.isfinite(numbers)])
    if not np.all(np.isfinite(numbers) & (numbers == np.rint(numbers))):
        return bool(blank and len(steps) > 2 and np.all(steps > 0))
    if certain or (blank and column.is_unique):
        return True
    running = 2 * np.count_nonzero(steps == 1) > len(steps) > 1
    shuffled = len(steps) > 4 and np.ptp(numbers) == len(steps)
    return bool((running or shuffled) and (blank or column.is_unique))


def _find_label(table: Table, taken: set[str | None]) -> str | None:
    """The first text column that sorts the rows into a few groups."""
    if table.label is not None:
        return None if table.label in taken else table.label
    most = min(_MOST_CLASSES, len(table.frame) // 2)
    for name in (name for name in table.texts if name not in taken and name not in table.strays):
        if _n_values(table.frame[name].iloc[:_GLANCE]) <= most and 2 <= _n_values(table.frame[name]) <= most:
            return name
    return None


def _n_values(column: pd.Series) -> int:
    return len(set(column.unique().tolist()) - {""})


def _unusable(table: Table, counters: list[str], taken: set[str | None]) -> dict[str, str]:
    frame, texts = table.frame, table.texts
    reasons = {name: "it identifies rows" for name in counters if name not in taken}
    for name in filter(_DATE.fullmatch, table.names):
        if name not in texts and frame[name].min() > 10_000:
            reasons[name] = "it holds dates"
    for name in texts:
        if name not in taken and name not in table.strays:
            example = next((cell for cell in frame[name].dropna() if cell != ""), "")
            holds = "codes" if example.isdecimal() else "text"
            reasons[name] = f"it holds {holds}, such as {quote(example)}" if example else NO_VALUES
    if not (starts_blank := (top := frame.iloc[:1].to_numpy()[0]) != top).any():
        return reasons
    unsure = frame.loc[:, starts_blank]
    return reasons | dict.fromkeys(unsure.columns[unsure.isna().all()], NO_VALUES)


def _nothing_to_use(table: Table, set_aside: dict[str, str]) -> str:
    example = "".join(f" Column {quote(name)}: {why}." for name, why in list(set_aside.items())[:1])
    return (
        f"{table.name} has no numeric column to use among {listing(table.frame.columns)}.{example} "
        "If the file was misread, give --sep, --decimal or --skip."
    )


def _values(numbers: pd.DataFrame) -> np.ndarray:
    if (values := numbers.to_numpy()).dtype != np.float64 and len(set(numbers.dtypes.tolist())) > 1:
        values = numbers.to_numpy(np.float64)
    with suppress(ValueError):  # pandas lends its memory read-only, but this frame is ours alone.
        values.flags.writeable = True
    return values


def as_text(column: pd.Series) -> np.ndarray:
    if column.dtype.kind == "f":
        return np.array(["" if cell != cell else f"{cell:.16g}" for cell in column.tolist()], object)
    return column.astype(str).to_numpy(object)


def as_labels(column: pd.Series) -> np.ndarray:
    """Numbers if every row has one, or else text."""
    if column.dtype == "str":
        codes, classes = column.factorize(use_na_sentinel=False)  # The rows of a class share one string.
        return classes.to_numpy(object)[codes]
    if column.dtype.kind not in "iuf" or column.hasnans:
        return as_text(column)
    return with_integers(column.to_frame()).iloc[:, 0].to_numpy()


def _sentinel_notes(values: np.ndarray) -> list[str]:
    """Point out a number such as -999 that lies far from all the other values of some column."""
    if not values.size:
        return []
    sample = values[: 1 + 200_000 // values.shape[1]]
    low, high = np.fmin.reduce(sample, None), np.fmax.reduce(sample, None)
    for sentinel in (sentinel for sentinel in _SENTINELS if low <= sentinel <= high):
        marked = sample == sentinel
        for position in np.flatnonzero(marked.any(axis=0)):
            rest = sample[~marked[:, position] & np.isfinite(sample[:, position]), position]
            if len(rest) > 2 and np.abs(rest - sentinel).min() > np.ptp(rest):
                cells = count(int(np.count_nonzero(values == sentinel)), "cell")
                return [
                    f"{sentinel} stands in {cells}. If it marks a missing value, give --missing {sentinel}."
                ]
    return []
