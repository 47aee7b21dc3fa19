"""From a typed table to rows with roles, and the account of how they were found."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..columns import as_labels
from ..dataset import Dataset
from ..options import ReadOptions
from ..scanning.parts import Loaded
from ..scanning.scan import Scan, Site
from ..scanning.survey import every_row
from ..wording import advice, listing
from .checks import codes_for_missing, numbers_with_units, odd_columns
from .roles import DROPPED, NO_VALUES, NOT_ASKED_FOR, Roles, Use, assign_roles, example_of
from .table import Table
from .table_parts import View

# "None" and "-" are not here, since they often name a category.
_NO_CATEGORY = {"NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "?", "."}


def table_scan(table: Table, options: ReadOptions, site: Site, use: Use) -> Scan:
    """The rows of a table, with a role for each column. If it is in memory, its cells go to the result.

    ``options`` are those of the table, less any names that belong to a sample sheet or a file of labels.
    """
    if options.transpose:  # Some named the columns that are now rows.
        drop = tuple(name for name in options.drop if name in table.options.drop)
        options = replace(options, id=table.options.id, drop=drop)
    is_labelled = use.labelled or options.label != table.options.label
    roles = assign_roles(table, options, use._replace(labelled=is_labelled))
    categories = roles.categorical if use.mixed else table.finder.present(options.categorical)
    text = [*categories, *use.documents, *([roles.id] if roles.id else [])]
    if roles.label and table.has_gaps(roles.label):  # "None" may be a class.
        text.append(roles.label)
    no_category = {name: _no_category(table, name) for name in categories}
    view = table.view(roles.values, text)
    view = view._replace(dates=roles.dates, no_category=no_category, is_last_pass=True)
    scan = Scan(_without_rows(table, options, roles, view), table.parts(view), site)
    return replace(scan, parts=[Loaded(table.n_rows, every_row(scan))]) if table.in_memory else scan


def _without_rows(table: Table, options: ReadOptions, roles: Roles, view: View) -> Dataset:
    """All that a data set says about the table, apart from its rows."""
    header, used = table.header, set(roles.values)
    others = (name for name in table.names if name not in used or name == roles.label)
    empty = {name: pd.Series(dtype=str if name in view.text else np.int64) for name in others}
    named = set(table.finder.present([options.id, options.label, *options.drop, *options.categorical]))
    doubts = [roles.fault] if roles.fault else []
    if not options.as_is:
        unused = [name for name in table.texts if name not in named and used and not options.columns]
        doubts += [*header.doubts, *codes_for_missing(table, roles.values)]
        doubts += numbers_with_units(table, unused)
    odd = [] if options.columns else odd_columns(table, roles.values)
    fix = "To leave out what is no measurement, give $drop."
    odd_note = advice(f"Unlike the other columns: {listing(odd)}.", fix, drop=odd if len(odd) <= 12 else None)
    descriptors = (name for name, why in roles.reasons.items() if why not in (DROPPED, NO_VALUES))
    return Dataset(
        np.empty((0, len(roles.values)), view.dtype),
        tuple(roles.values),
        row_names=None if roles.id is None else np.empty(0, object),
        id_name=roles.id,
        labels=None if roles.label is None else as_labels(empty[roles.label]),
        label_name=roles.label,
        image_shape=header.image_shape if len(used) == np.prod(header.image_shape or -1) else None,
        set_aside=roles.reasons,
        descriptors=() if options.columns else tuple(descriptors),
        extras=pd.DataFrame({name: cells for name, cells in empty.items() if name not in used}),
        layout=header.layout,
        notes=(*header.notes, odd_note) if odd else header.notes,
        categorical=tuple(name for name in roles.categorical if name in view.text),
        times=None if roles.dates is None else np.empty(0, "datetime64[us]"),
        time_name=roles.dates.name if roles.dates else None,
        odd_columns=tuple(odd),
        omissions=(*header.omissions, *_omitted_columns(table, roles, named)),
        doubts=tuple(doubts),
    )


def _no_category(table: Table, name: str) -> list[str]:
    """The cells that mean a missing value. Among two-letter codes, NA is Namibia."""
    levels = table.levels(name) - {"NA", "NO", "OK"}
    are_codes = bool(levels) and all(len(level) == 2 and level.isupper() for level in levels)
    return [*(_NO_CATEGORY - {"NA"} if are_codes else _NO_CATEGORY), *table.options.missing]


def _omitted_columns(table: Table, roles: Roles, named: set[str]) -> list[str]:
    """A sentence on the columns of numbers that are no values, though neither user nor file said so."""
    header, label = table.header, {roles.label: "it labels the rows"} if roles.label else {}
    declared = {*named, *header.index, *header.text, header.label}
    guessed = [
        f"{name!r} ({why})"
        for name, why in (roles.reasons | label).items()
        if name not in declared and why not in (NO_VALUES, NOT_ASKED_FOR)
        if table.is_numeric(name) or example_of(table, name).isdecimal()
    ]
    more = f" and {len(guessed) - 8:,} more" if len(guessed) > 8 else ""
    fix = "To use such a column as numbers, name it with the others in $columns."
    return [advice(f"Not among the values: {', '.join(guessed[:8])}{more}.", fix)] if guessed else []
