"""A table with a sample in each column, turned so that each is in a row."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from ..names import ID_HEADER, default_name
from ..options import ReadOptions
from ..wording import count, listing
from .block import Cells, Header, Held, Numbers, Reader
from .table import Table


def transposed(reader: Reader, options: ReadOptions) -> tuple[Reader, ReadOptions]:
    """A row for each numeric column and a column for each row, with the options that are left to apply.

    The first column of text names the variables, and each row of words becomes a column of text.
    """
    finder = reader.header.finder
    dropped, keys = finder.present(options.drop), finder.present([options.id])
    table = Table(
        [reader], replace(options, id=None, label=None, columns=(), drop=(), categorical=()), text=keys
    )
    header, first = table.header, table.names[0]
    keys += [*header.index, *([first] if first in header.unnamed or ID_HEADER.fullmatch(first) else [])]
    keys = [name for name in keys if table.levels(name) or header.typed]
    key = next(iter(keys + [name for name in table.texts if not table.is_faulty(name)]), None)
    others = [name for name in table.names if name != key and name not in dropped]
    table.require_numbers(list(filter(table.is_faulty, others)))
    is_sample = {name: table.is_numeric(name) and not np.isnan(table.range(name)[0]) for name in others}
    if not (samples := list(filter(is_sample.get, others))):
        raise ValueError(f"{table.name} has no numeric column to take for a sample.")

    worded = [dict(zip(table.names, row.filled, strict=False)) for row in header.subheadings]
    variables = table.frame([key], [key])[key] if key else map(default_name, range(table.n_rows))
    *names, id_name = Header.of(
        table.name, [*(row.get(key or "", "") for row in worded), *variables, "sample"]
    ).names
    texts = [samples, *([row.get(name, "") for name in samples] for row in worded)]
    values = np.concatenate([rows.values for rows in table.rows(samples)]).T
    numbers = Numbers(len(texts) + np.arange(table.n_rows), values)
    cells = Cells(
        len(samples), [numbers], {at: pa.array(text, pa.large_string()) for at, text in enumerate(texts)}
    )

    unused = [name for name in others if not is_sample[name]]
    notes = (
        [f"Left out {count(len(unused), 'column')} with no numbers: {listing(unused, 5)}."] if unused else []
    )
    layout = (*header.layout, "The table is transposed: each of its columns is a sample.")
    turned = Header(table.name, [id_name, *names], index=(id_name,), typed=True, layout=layout)
    turned = replace(turned, text=frozenset(turned.names[: len(texts)]), notes=(*header.notes, *notes))
    left = replace(
        options,
        id=None if finder.present([options.id]) else options.id,
        drop=tuple(name for name in options.drop if not finder.present([name])),
        transpose=False,
        keep_rows=True,
    )
    return Held(replace(turned, omissions=header.omissions, doubts=header.doubts), [cells]), left
