"""From a path to a typed table, and from that to rows with roles."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..columns import as_labels
from ..dataset import Dataset
from ..options import ReadOptions
from ..scanning.scan import Scan, Site
from ..wording import advice, listing
from .checks import codes_for_missing, numbers_with_units, odd_columns
from .roles import DROPPED, NO_VALUES, Roles, Use, assign_roles
from .table import Table
from .table_parts import View

# "None" and "-" are not here, since they often name a category.
_NO_CATEGORY = {"NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "?", "."}


def table_scan(table: Table, options: ReadOptions, site: Site, use: Use) -> Scan:
    """The rows of a table, with a role for each column.

    ``options`` are those of the table, less any names that belong to a sample sheet or a file of labels.
    """
    own = table.options
    options = replace(options, id=options.id if options.id != own.id and not options.transpose else own.id)
    if options.transpose:
        options = replace(options, drop=tuple(name for name in options.drop if name in own.drop))
    use = replace(use, labelled=use.labelled or options.label != own.label)
    once = not (options.classes or options.annotations or use.labelled)
    roles = assign_roles(table, options, use)
    categories = roles.categorical if use.mixed else table.finder.present(options.categorical)
    text = [*categories, *use.documents, *([roles.id] if roles.id else [])]
    if roles.label and table.has_gaps(roles.label):  # "None" may be a class.
        text.append(roles.label)
    no_category = {name: _no_category(table, name) for name in categories}
    view = replace(table.view(roles.values, text), dates=roles.dates, no_category=no_category)
    like = _without_rows(table, options, roles, view)
    return Scan(like, table.parts(view), site, room=table.release(view) if once else None)


def _without_rows(table: Table, options: ReadOptions, roles: Roles, view: View) -> Dataset:
    """All that a data set says about the table, apart from its rows."""
    header, used = table.header, set(roles.values)
    others = (name for name in table.names if name not in used or name == roles.label)
    empty = {name: pd.Series(dtype=str if name in view.text else np.int64) for name in others}
    odd = [] if options.columns else odd_columns(table, roles.values)
    doubts = [] if options.as_is else _doubts(table, options, roles)
    descriptors = (name for name, why in roles.reasons.items() if why not in (DROPPED, NO_VALUES))
    is_image = header.image_shape is not None and len(used) == np.prod(header.image_shape)
    return Dataset(
        np.empty((0, len(roles.values)), view.dtype),
        tuple(roles.values),
        row_names=None if roles.id is None else np.empty(0, object),
        id_name=roles.id,
        labels=None if roles.label is None else as_labels(empty[roles.label]),
        label_name=roles.label,
        image_shape=header.image_shape if is_image else None,
        set_aside=roles.reasons,
        descriptors=() if options.columns else tuple(descriptors),
        extras=pd.DataFrame({name: cells for name, cells in empty.items() if name not in used}),
        layout=header.layout,
        notes=(*header.notes, *_odd_note(odd)),
        categorical=tuple(name for name in roles.categorical if name in view.text),
        times=None if roles.dates is None else np.empty(0, "datetime64[us]"),
        time_name=roles.dates.name if roles.dates else None,
        odd_columns=tuple(odd),
        omissions=(*header.omissions, *_omitted_columns(roles)),
        doubts=(*roles.doubts, *doubts),
    )


def _doubts(table: Table, options: ReadOptions, roles: Roles) -> list[str]:
    named = table.finder.present([options.id, options.label, *options.drop, *options.categorical])
    unused = (
        [] if options.columns or not roles.values else [name for name in table.texts if name not in named]
    )
    return [*table.header.doubts, *codes_for_missing(table, roles.values), *numbers_with_units(table, unused)]


def _no_category(table: Table, name: str) -> list[str]:
    """The cells that mean a missing value. Among two-letter codes, NA is Namibia."""
    levels = table.levels(name) - {"NA", "NO", "OK"}
    are_codes = bool(levels) and all(len(level) == 2 and level.isupper() for level in levels)
    return [*(_NO_CATEGORY - {"NA"} if are_codes else _NO_CATEGORY), *table.options.missing]


def _odd_note(odd: Sequence[str]) -> list[str]:
    if not odd:
        return []
    return [
        advice(
            f"Unlike the other columns: {listing(odd)}.",
            "To leave out what is no measurement, give $drop.",
            drop=list(odd) if len(odd) <= 12 else None,
        )
    ]


def _omitted_columns(roles: Roles) -> list[str]:
    if not roles.guessed:
        return []
    reasons = [f"{name!r} ({roles.reasons.get(name, 'it labels the rows')})" for name in roles.guessed[:8]]
    more = f" and {len(roles.guessed) - 8:,} more" if len(roles.guessed) > 8 else ""
    return [
        advice(
            f"Not among the values: {', '.join(reasons)}{more}.",
            "To use such a column as numbers, name it with the others in $columns.",
        )
    ]
