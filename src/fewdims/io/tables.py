"""From a path to a typed table, and from that to rows with roles."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from . import samples
from .checks import codes_for_missing, odd_columns
from .columns import as_labels
from .dataset import Dataset
from .options import ReadOptions
from .roles import DROPPED, NO_VALUES, Roles, assign_roles
from .scanning.scan import Scan, Site
from .source import open_sources
from .tabular.block import Reader
from .tabular.readers import hive_readers, shard_readers
from .tabular.table import Table
from .wording import advice, listing, sentences

# "None" and "-" are not here, since they often name a category.
_NO_CATEGORY = {"NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "?", "."}


def readers_of(path: str, options: ReadOptions) -> list[Reader]:
    """Of a sample, a folder of Parquet files, a file or a pattern."""
    if path.startswith(samples.PREFIX):
        return [samples.sample_reader(path)]
    if os.path.isdir(folder := Path(path).expanduser()):
        return hive_readers(folder)
    return shard_readers(open_sources(path), options)


def table_scan(
    table: Table,
    options: ReadOptions,
    site: Site,
    *,
    mixed: bool = False,
    labelled: bool = False,
    documents: Sequence[str] = (),
) -> Scan:
    """The rows of a table, with a role for each column. The keywords are those of `assign_roles`."""
    roles, header = (
        assign_roles(table, options, mixed=mixed, labelled=labelled, documents=documents),
        table.header,
    )
    categories = roles.categorical if mixed else table.finder.present(options.categorical)
    text = [
        roles.id,
        *categories,
        *documents,
        roles.label if roles.label and table.has_gaps(roles.label) else None,
    ]
    view = table.view(roles.values, list(filter(None, text)))
    view = replace(
        view, dates=roles.dates, no_category={name: _no_category(table, name) for name in categories}
    )

    used = set(roles.values)
    others = [name for name in table.names if name not in used]
    extras = pd.DataFrame({name: pd.Series(dtype=str if name in view.text else np.int64) for name in others})
    odd = [] if options.columns else odd_columns(table, roles.values)
    doubts = [] if options.as_is else [*header.doubts, *codes_for_missing(table, roles.values)]
    is_image = header.image_shape is not None and len(roles.values) == np.prod(header.image_shape)
    like = Dataset(
        np.empty((0, len(roles.values)), view.dtype),
        tuple(roles.values),
        row_names=None if roles.id is None else np.empty(0, object),
        id_name=roles.id,
        labels=None
        if roles.label is None
        else as_labels(pd.Series(dtype=str if roles.label in view.text else np.int64)),
        label_name=roles.label,
        image_shape=header.image_shape if is_image else None,
        set_aside=roles.reasons,
        descriptors=()
        if options.columns
        else tuple(name for name, why in roles.reasons.items() if why not in (DROPPED, NO_VALUES)),
        extras=extras,
        layout=header.layout,
        notes=(*header.notes, *_odd_note(odd)),
        categorical=tuple(name for name in roles.categorical if name in view.text),
        times=None if roles.dates is None else np.empty(0, "datetime64[us]"),
        time_name=roles.dates.name if roles.dates else None,
        odd_columns=tuple(odd),
        omissions=(*header.omissions, *_omitted_columns(roles)),
        doubts=tuple(doubts),
    )
    return Scan(like, table.parts(view), site)


def _no_category(table: Table, name: str) -> list[str]:
    """The cells that mean a missing value. Among two-letter codes, NA is Namibia."""
    levels = table.levels(name) - {"NA", "NO", "OK"}
    are_codes = bool(levels) and all(len(level) == 2 and level.isupper() for level in levels)
    return [*(_NO_CATEGORY - {"NA"} if are_codes else _NO_CATEGORY), *table.options.missing]


def _odd_note(odd: Sequence[str]) -> list[str]:
    if not odd:
        return []
    fix = advice(
        "To leave out what is no measurement, give $drop.", drop=list(odd) if len(odd) <= 12 else ...
    )
    return [sentences([f"Unlike the other columns: {listing(odd)}.", fix])]


def _omitted_columns(roles: Roles) -> list[str]:
    if not roles.guessed:
        return []
    reasons = [f"{name!r} ({roles.reasons.get(name, 'it labels the rows')})" for name in roles.guessed[:8]]
    more = f" and {len(roles.guessed) - 8:,} more" if len(roles.guessed) > 8 else ""
    fix = advice("To use such a column as numbers, name it with the others in $columns.", columns=...)
    return [sentences([f"Not among the values: {', '.join(reasons)}{more}.", fix])]
