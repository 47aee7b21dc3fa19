"""A table with a sample in each column, turned so that each is in a row."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..names import ID_HEADER, default_name, distinct_names
from ..options import ReadOptions
from ..wording import advice, count, listing, quote
from .block import Cells, Header, Held, Numbers, Reader
from .faults import require_numbers
from .records import texts_of
from .table import Table

# Fewer numbers than this may be in order, or all differ, by chance.
_FEWEST_KEYS = 10


def transposed(reader: Reader, options: ReadOptions) -> tuple[Reader, ReadOptions]:
    """A row for each numeric column and a column for each row, with the options that are left to apply.

    The first column of text names the variables, and each row of words becomes a column of text.
    """
    finder = reader.header.finder
    dropped, given = finder.present(options.drop), finder.present([options.id])
    inner = replace(options, id=None, label=None, columns=(), drop=(), categorical=())
    table = Table([reader], inner, text=given)
    header, first = table.header, table.names[0]
    corner = [first] if first in header.unnamed or ID_HEADER.fullmatch(first) else []
    keys = [name for name in (*given, *header.index, *corner) if table.levels(name) or header.typed]
    key = next(iter(keys + [name for name in table.texts if not table.is_faulty(name)]), "")
    others = [name for name in table.names if name != key and name not in dropped]
    require_numbers(table, list(filter(table.is_faulty, others)))
    samples = [name for name in others if table.is_numeric(name) and not np.isnan(table.range(name)[0])]
    if not samples:
        raise ValueError(f"{table.name} has no numeric column to take for a sample.")

    worded = [dict(zip(table.names, row.filled, strict=False)) for row in header.subheadings]
    variables = table.frame([key], [key])[key] if key else map(default_name, range(table.n_rows))
    titles = [row.get(key, "") for row in worded]
    *names, id_name = distinct_names([*titles, *variables, "sample"])
    texts = [texts_of(samples), *(texts_of(map(row.get, samples)) for row in worded)]
    values = np.concatenate([rows.values for rows in table.rows(samples)]).T
    numbers = Numbers(len(texts) + np.arange(table.n_rows), values)

    notes, doubts = header.notes, header.doubts
    if not key and list(map(_is_like_keys, values[:2])) == [True, False]:
        sign = f"Column {quote(samples[0])} of {table.name} may name the variables, and be no sample."
        doubts += (advice(sign, "If so, give $id.", id=samples[0]),)
    if unused := sorted(set(others).difference(samples), key=header.places.__getitem__):
        notes += (f"Left out {count(len(unused), 'column')} with no numbers: {listing(unused, 5)}.",)
    turned = Header(
        table.name,
        [id_name, *names],
        index=(id_name,),
        text=frozenset([id_name, *names[: len(worded)]]),
        typed=True,
        layout=(*header.layout, "The table is transposed: each of its columns is a sample."),
        notes=notes,
        omissions=header.omissions,
        doubts=doubts,
    )
    drop = tuple(name for name in options.drop if not finder.present([name]))
    left = replace(options, id=None if given else options.id, drop=drop, transpose=False, keep_rows=True)
    return Held(turned, [Cells(len(samples), [numbers], dict(enumerate(texts)))]), left


def _is_like_keys(numbers: np.ndarray) -> bool:
    """Whether they all differ, and are whole as the ids of genes are, or in order as wavelengths are."""
    keys = pd.Index(numbers)
    is_ordered = keys.is_monotonic_increasing or keys.is_monotonic_decreasing
    return len(keys) >= _FEWEST_KEYS and keys.is_unique and (is_ordered or not np.any(numbers % 1))
