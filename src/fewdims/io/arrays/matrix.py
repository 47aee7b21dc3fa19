"""A file's matrix, and the rows that the options make of it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from fewdims.typing import Block

from ..dataset import Dataset
from ..formats import Format
from ..names import ColumnFinder, default_name
from ..options import ReadOptions
from ..pieces import Piece
from ..scanning.parts import Loaded, Part, Rows, annotated
from ..scanning.scan import Scan, Site
from ..source import Source
from ..wording import advice, listing, quote
from .readers import Arrays, read_arrays


@dataclass(frozen=True, eq=False)
class Matrix:
    """``pieces`` give the rows, and ``like`` is a data set of none of them.

    ``variables`` are the file's other arrays, which may name or label the rows. The columns in ``unusual``
    are used only if they are asked for. ``n_stored`` counts the entries of sparse rows.
    """

    name: str
    pieces: Sequence[Piece]
    like: Dataset
    variables: Mapping[str, Block] = field(default_factory=dict)
    unusual: Sequence[str] = ()
    n_stored: int | None = None

    @property
    def finder(self) -> ColumnFinder:
        """Of all that has a name in the file."""
        return ColumnFinder(self.name, [*self.variables, *(self.like.columns or ())])


def load_matrix(source: Source, kind: Format, options: ReadOptions) -> Matrix:
    """The array that the options name, or else the only matrix, with any further axes flattened."""
    arrays = read_arrays(source, kind)
    variable = _chosen_array(source.name, arrays, options)
    array = arrays.pop(variable)
    require_numbers(source.name, array.shape, array.dtype)
    origin = f"Variable {quote(variable)} of {kind.with_article}" if variable else kind.sentence[:-1]
    storage = "" if isinstance(array, np.ndarray) else f", sparse with {array.nnz:,} entries"
    layout = [f"{origin}: {in_words(array.shape)}, {array.dtype}{storage}."]
    values = array.reshape(array.shape[0], math.prod(array.shape[1:]))
    if options.transpose:
        values = values.T if isinstance(values, np.ndarray) else values.T.tocsr()
        layout.append("It is transposed: each of its columns is a sample.")
    label = "label" if kind is Format.LIBSVM else None
    image_shape = array.shape[1:] if array.ndim > 2 and not options.transpose else None
    like = Dataset(values[:0], label_name=label, image_shape=image_shape, layout=tuple(layout))
    return Matrix(source.name, [Loaded(values.shape[0], Dataset(values))], like, arrays)


def _chosen_array(source: str, arrays: Arrays, options: ReadOptions) -> str:
    numeric = [key for key, array in arrays.items() if array.dtype.kind in "biufc" and key != options.label]
    matrices = [key for key in numeric if sum(side > 1 for side in arrays[key].shape) > 1]
    match [options.variable] if options.variable else matrices or list(arrays):
        case [name] if name in arrays:
            return name
    if "" in arrays:
        raise ValueError(advice(f"{source} holds one matrix, with no name.", "Leave out $variable."))
    contents = listing(f"{key} ({in_words(array.shape)})" for key, array in arrays.items())
    raise ValueError(advice(f"{source} holds {contents or 'no arrays'}.", "Choose one with $variable."))


def matrix_scan(matrix: Matrix, options: ReadOptions, site: Site) -> Scan:
    """The chosen columns, with row names and labels from a variable or from a column."""
    like, variables = matrix.like, ColumnFinder(matrix.name, matrix.variables)
    if len(variables.present(options.categorical)) < len(options.categorical):
        raise ValueError(
            advice(f"{matrix.name} holds a matrix.", "$categorical is for tables and annotations.")
        )
    # A variable of the same name comes before a column.
    id_name = [*variables.present([options.id]), options.id or like.id_name][0]
    label = [*variables.present([options.label]), options.label or like.label_name][0]
    roles = [name for name in (id_name, label) if name]
    choice = _choice(matrix, options, [name for name in roles if name not in matrix.variables])
    like = replace(
        like,
        values=choice.values(like.values),
        columns=like.columns and tuple(like.columns[at] for at in choice.kept or range(len(like.columns))),
        image_shape=None if choice.kept else like.image_shape,
        id_name=id_name,
        row_names=np.empty(0, object) if id_name else None,
        label_name=label,
        labels=np.empty(0, np.int64) if label else None,
    )
    scan = Scan(like, [Chosen(it.n_rows, it, choice) for it in matrix.pieces], site, n_stored=matrix.n_stored)
    vectors = {
        name: as_vector(matrix.variables[name], scan.n_rows, f"Variable {quote(name)} of {matrix.name}")
        for name in roles
        if name in matrix.variables
    }
    return replace(scan, parts=annotated(scan.parts, pd.DataFrame(vectors))) if vectors else scan


def _choice(matrix: Matrix, options: ReadOptions, roles: list[str]) -> Choice:
    drop = [name for name in options.drop if name not in matrix.variables]
    codes = np.asarray(pd.to_numeric(list(options.missing), errors="coerce"))
    if not (options.columns or drop or roles or matrix.unusual):
        return Choice(None, {}, codes)
    names = matrix.like.columns or list(map(default_name, range(matrix.like.values.shape[1])))
    columns = ColumnFinder(matrix.name, names, named=matrix.like.columns is not None)
    if matrix.like.columns:
        matrix.finder.require(roles)  # Its complaint names the annotations before the genes.
    unwanted = set(columns.places([*drop, *roles, *(() if options.columns else matrix.unusual)]))
    kept = [at for at in columns.places(options.columns) or range(len(names)) if at not in unwanted]
    if not kept:
        raise ValueError(f"No column of {matrix.name} is left to use.")
    return Choice(kept, {name: columns.places([name])[0] for name in roles}, codes)


class Choice(NamedTuple):
    """The places of the columns that are ``kept`` or have ``roles``, and the ``codes`` for missing values."""

    kept: list[int] | None
    roles: dict[str, int]
    codes: np.ndarray

    def values(self, block: Block) -> Block:
        block = block if self.kept is None else block[:, self.kept]
        if len(self.codes):
            block = block.astype(block.dtype if block.dtype.kind in "fc" else np.float64)
            cells = block if isinstance(block, np.ndarray) else block.data
            cells[np.isin(cells, self.codes.astype(cells.dtype))] = np.nan
        return block

    def column(self, block: Block, name: str) -> pd.Series:
        return pd.Series(
            as_vector(self._replace(kept=[self.roles[name]]).values(block), block.shape[0], name)
        )


@dataclass(frozen=True, eq=False)
class Chosen(Part):
    piece: Piece
    choice: Choice

    def rows(self, n_bytes: int, extras: Sequence[str]) -> Iterator[Rows]:
        for block in self.piece.blocks(n_bytes):
            yield Rows(self.choice.values(block), {name: self.choice.column(block, name) for name in extras})

    def take(self, numbers: np.ndarray) -> Block | None:
        """The values of the rows with these numbers. None if that would take a pass."""
        if isinstance(self.piece, Span) and self.piece.has_random_access:
            return self.choice.values(self.piece.read(self.piece.start + numbers))
        return None


class Span(NamedTuple):
    """A `pieces.Piece` of a file that gives any slice of its rows to ``read``."""

    n_rows: int
    start: int
    row_bytes: int
    read: Callable[..., Block]
    has_random_access: bool = False

    def split(self, n_bytes: int) -> list[Span]:
        stop, height = self.start + self.n_rows, max(1, n_bytes // max(1, self.row_bytes))
        starts = range(self.start, stop, height)
        return [self._replace(n_rows=min(height, stop - start), start=start) for start in starts]

    def blocks(self, n_bytes: int) -> Iterator[Block]:
        return (self.read(slice(span.start, span.start + span.n_rows)) for span in self.split(n_bytes))


def take(pieces: Sequence[Piece], numbers: np.ndarray) -> np.ndarray | None:
    """Rows by their numbers, in the file's order. None if that takes a pass, or they have names or labels."""
    taken, top = [], 0
    for part in pieces:
        own = numbers[(top <= numbers) & (numbers < top + part.n_rows)] - top
        if not isinstance(part, Chosen) or part.choice.roles or (rows := part.take(own)) is None:
            return None
        taken.append(rows)
        top += part.n_rows
    return np.concatenate(taken)


def as_vector(array: Block, n_rows: int, name: str) -> np.ndarray:
    """One label for each row. Whole numbers become integers and bytes become text."""
    if math.prod(array.shape) != n_rows or max(array.shape, default=1) != max(n_rows, 1):
        found = in_words(array.shape)
        raise ValueError(f"{name} holds {found} values, but one is needed for each of {n_rows:,} rows.")
    vector = (array if isinstance(array, np.ndarray) else array.toarray()).ravel()
    if vector.dtype.kind == "f" and np.all((np.abs(vector) < 2.0**53) & (vector == np.rint(vector))):
        return vector.astype(np.int64)
    return vector.astype(str).astype(object) if vector.dtype.kind in "SUb" else vector


def require_numbers(name: str, shape: tuple[int, ...], dtype: np.dtype) -> None:
    if dtype.kind not in "biufc":
        raise ValueError(f"{name} holds values of type {dtype}, not numbers.")
    if not shape or 0 in shape:
        raise ValueError(f"{name} holds no rows of numbers: its shape is {shape}.")


def in_words(shape: Sequence[int]) -> str:
    return " × ".join(f"{side:,}" for side in shape)
