"""What a user can say about how a file is read."""

import os
from collections.abc import Container
from dataclasses import dataclass
from typing import Any

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. Whatever is left unset is worked out from the file.

    ``ReadOptions(**json.loads(json.dumps(dataclasses.asdict(options))))`` equals ``options``.

    Parameters
    ----------
    sep : str, optional
        What parts the cells. ``"tab"`` is a tab, and ``"space"`` any run of blanks.
    decimal : {".", ","}, optional
        The decimal mark.
    header : bool, optional
        Whether the table starts with column names.
    skip : int, optional
        Lines above the table.
    missing : sequence of str or numbers
        Further marks for a missing number, such as ``-200``.
    encoding : str, optional
        The text encoding, if it is not UTF-8.
    sheet : str, optional
        A workbook's sheet, by name or by number from 1.
    variable : str, optional
        The array to take from a .mat or .npz file.
    id : str, optional
        The column of row names.
    label : str, optional
        The column, variable or file that holds a label for each row.
    classes : sequence of str
        Keep only the rows with these labels.
    columns : sequence of str
        Use these columns, in this order. ``"a:d"`` is a range.
    drop : sequence of str
        Use all numeric columns but these.
    """

    sep: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip: int | None = None
    missing: tuple[str, ...] = ()
    encoding: str | None = None
    sheet: str | None = None
    variable: str | None = None
    id: str | None = None
    label: str | None = None
    classes: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()

    def label_file(self, columns: Container[str | None]) -> str | None:
        """``label``, if it names a file. One that also names one of these columns means the column."""
        return self.label if self.label and self.label not in columns and os.path.isfile(self.label) else None

    def __post_init__(self) -> None:
        for name in ("missing", "classes", "columns", "drop"):
            object.__setattr__(self, name, _texts(getattr(self, name)))
        for name in ("sheet", "id", "label"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, str(getattr(self, name)))
        object.__setattr__(self, "sep", _SEPARATOR_NAMES.get(self.sep or "", self.sep or None))
        if self.sep and set(self.sep) & set('"\r\n'):
            raise ValueError(f"--sep cannot hold a quote or a line end, but it is {self.sep!r}.")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal is '.' or ',', not {self.decimal!r}.")
        if self.header is not None and not isinstance(self.header, bool):
            raise TypeError(f"header is True or False, not {self.header!r}. To pass over lines, use skip.")
        if self.skip is not None and self.skip < 0:
            raise ValueError(f"--skip counts the lines above the table, so it cannot be {self.skip}.")


def _texts(given: Any) -> tuple[str, ...]:
    if given is None:
        return ()
    return (str(given),) if isinstance(given, str | int | float | os.PathLike) else tuple(map(str, given))
