"""What a user can say about how a file is read."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias, TypedDict

from fewdims.messages import Message, Parameter

if TYPE_CHECKING:
    from fewdims.typing import FilePath

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}

OneOrMore: TypeAlias = str | float | Iterable[str | float]
DetectionLimit: TypeAlias = Literal["half", "limit", "zero"]


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. Whatever is left unset is worked out from the file.

    ``ReadOptions(**json.loads(json.dumps(dataclasses.asdict(options))))`` equals ``options``.

    Parameters
    ----------
    sep : str, optional
        The field separator. ``"tab"`` is a tab, and ``"space"`` any run of blanks.
    decimal : {".", ","}, optional
        The decimal mark.
    header : bool, optional
        Whether the table starts with column names.
    skip : int, optional
        The number of lines above the table.
    missing : sequence of str or numbers
        Further codes for a missing value, such as ``-200``.
    encoding : str, optional
        The text encoding, if it is not UTF-8.
    sheet : str, optional
        A workbook's sheet, by name or by number from 1.
    variable : str, optional
        The array to take from a .mat or .npz file, or the layer of an .h5ad file.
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
    categorical : sequence of str
        Columns that hold categories, even if those are written as numbers.
    transpose : bool
        The file has a sample in each column. The options that name columns then mean its rows.
    annotations : str or path, optional
        A sample sheet, whose columns are joined to the rows by row name.
    table : int, optional
        Which of several stacked tables to read, from 1.
    header_rows : int, optional
        The number of header rows, whose cells are joined to name the columns.
    detection_limit : {"half", "limit", "zero"}, optional
        What stands for a value below a detection limit, such as ``<0.5``.
    keep_rows : bool
        Keep totals, and rows that have no value at all.
    as_is : bool
        Take the file at face value where it is ambiguous, instead of stopping or warning.

    Examples
    --------
    >>> from fewdims.io import ReadOptions, read_dataset
    >>> read_dataset("sample:iris", ReadOptions(classes=["setosa"])).values.shape
    (50, 4)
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
    categorical: tuple[str, ...] = ()
    transpose: bool = False
    annotations: str | None = None
    table: int | None = None
    header_rows: int | None = None
    detection_limit: DetectionLimit | None = None
    keep_rows: bool = False
    as_is: bool = False

    @classmethod
    def of(cls, keywords: Mapping[str, object]) -> ReadOptions:
        """From keywords in any of the forms that `ReadKeywords` allows."""
        return cls(**keywords)  # type: ignore[arg-type]  # `__post_init__` brings them to one form.

    def __post_init__(self) -> None:
        for name in ("missing", "classes", "columns", "drop", "categorical"):
            object.__setattr__(self, name, _texts(getattr(self, name)))
        for name in ("sheet", "id", "label", "annotations"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, str(getattr(self, name)))
        object.__setattr__(self, "sep", _SEPARATOR_NAMES.get(self.sep or "", self.sep or None))
        if self.header is not None and not isinstance(self.header, bool):
            raise TypeError(f"header is True or False, not {self.header!r}. To pass over lines, use skip.")
        self._require("sep", not set(self.sep or "") & set('"\r\n'), "cannot hold a quote or a line end")
        self._require("decimal", self.decimal in (None, ".", ","), "must be '.' or ','")
        self._require("skip", (self.skip or 0) >= 0, "counts the lines above the table")
        self._require("table", self.table is None or self.table > 0, "counts from 1")
        self._require("header_rows", self.header_rows is None or self.header_rows > 0, "must be 1 or more")
        self._require("header_rows", not (self.header_rows and self.header is False), "needs a header")
        known = self.detection_limit in (None, "half", "limit", "zero")
        self._require("detection_limit", known, "must be 'half', 'limit' or 'zero'")

    def _require(self, name: str, holds: bool, rule: str) -> None:
        if not holds:
            value = repr(getattr(self, name))
            raise ValueError(
                Message(f"$option {rule}, but it is $value.", option=Parameter(name), value=value)
            )


class ReadKeywords(TypedDict, total=False):
    """`ReadOptions` as the keyword arguments of `fewdims.read` and `fewdims.scan`."""

    sep: str | None
    decimal: Literal[".", ","] | None
    header: bool | None
    skip: int | None
    missing: OneOrMore
    encoding: str | None
    sheet: str | int | None
    variable: str | None
    id: str | int | None
    label: FilePath | int | None
    classes: OneOrMore
    columns: OneOrMore
    drop: OneOrMore
    categorical: OneOrMore
    transpose: bool
    annotations: FilePath | None
    table: int | None
    header_rows: int | None
    detection_limit: DetectionLimit | None
    keep_rows: bool
    as_is: bool


def _texts(given: OneOrMore | FilePath | None) -> tuple[str, ...]:
    if isinstance(given, Iterable) and not isinstance(given, str):
        return tuple(map(str, given))
    return () if given is None else (str(given),)
