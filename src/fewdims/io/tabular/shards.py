"""The header of a table that comes in several files."""

from collections.abc import Sequence
from dataclasses import replace

from ..options import ReadOptions
from ..wording import advice, listing
from .block import Header, Reader


def common_header(readers: Sequence[Reader], options: ReadOptions) -> Header:
    """The files must have the same columns in any order or, if ``columns`` are named, at least those."""
    first, *others = (reader.header for reader in readers)
    if not first.names:
        raise ValueError(f"{first.source} holds no rows.")
    names, text = dict.fromkeys(first.names), set(first.text)
    expected = (
        first.finder.present([*options.columns, options.id, options.label])
        if options.columns
        else first.names
    )
    for other in others:
        faults = {
            "lacks": [name for name in expected if name not in other.places],
            "also has": [name for name in other.names if name not in first.places and not options.columns],
        }
        if said := [f"{fault} {listing(columns, 5)}" for fault, columns in faults.items() if columns]:
            fault = f"{other.source} has other columns than {first.source}: it {', and '.join(said)}."
            raise ValueError(
                advice(fault, "Leave that file out, or name in $columns some that all the files have.")
            )
        names |= dict.fromkeys(other.names)
        text |= other.text
    return replace(first, names=list(names), text=frozenset(text)) if others else first
