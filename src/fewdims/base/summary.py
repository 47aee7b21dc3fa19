"""Plain tables for printed models."""

from collections.abc import Mapping, Sequence

_MOST_ROWS = 20


def format_table(columns: Mapping[str, Sequence[str]], most_rows: int = _MOST_ROWS) -> str:
    """Right-aligned columns under their names, with the middle of a long table left out."""
    rows = [list(columns), *map(list, zip(*columns.values(), strict=True))]
    if len(rows) > most_rows + 2:
        rows[most_rows - 1 : -2] = [["…"] * len(columns)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.rjust, row, widths)) for row in rows)
