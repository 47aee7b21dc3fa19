"""A file's matrix, and the rows that the options make of it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from fewdims.typing import Block

from ..dataset import Dataset
from ..formats import Format
from ..names import ColumnFinder, default_name
from ..options import ReadOptions
from ..pieces import Piece
from ..scanning import parts
from ..scanning.parts import Loaded, Part, Rows, annotated
from ..scanning.scan import Scan, Site
from ..source import Source, changed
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
    is_transposed: bool = False

    @property
    def finder(self) -> ColumnFinder:
        """Of all that has a name in the file."""
        return ColumnFinder(self.name, [*self.variables, *(self.like.columns or ())])


def load_matrix(source: Source, kind: Format, options: ReadOptions) -> Matrix:
    """The array that the options name, or else the only matrix, with any further axes flattened."""
    arrays = read_arrays(source, kind)
    variable = options.variable or ("" if "" in arrays else _only_matrix(source.name, arrays, options.label))
    if variable not in arrays:
        known = "one array with no name" if "" in arrays else _contents(arrays)
        raise ValueError(f"{source.name} has no variable {quote(variable)}. It holds {known}.")
    array = arrays.pop(variable)
    require_numbers(source.name, array.shape, array.dtype)
    origin = f"Variable {quote(variable)} of {kind.with_article}" if variable else kind.sentence[:-1]
    storage = "" if isinstance(array, np.ndarray) else f", sparse with {array.nnz:,} entries"
    layout = [f"{origin}: {in_words(array.shape)}, {array.dtype}{storage}."]
    values = array.reshape(array.shape[0], math.prod(array.shape[1:]))
    if options.transpose:
        values = values.T if isinstance(values, np.ndarray) else values.T.tocsr()
        layout.append("It is transposed: each of its columns is a sample.")
    like = Dataset(
        values[:0],
        label_name="label" if kind is Format.LIBSVM else None,
        image_shape=array.shape[1:] if array.ndim > 2 and not options.transpose else None,
        layout=tuple(layout),
    )
    return Matrix(
        source.name, [Loaded(values.shape[0], Dataset(values))], like, arrays, is_transposed=options.transpose
    )


def matrix_scan(matrix: Matrix, options: ReadOptions, site: Site) -> Scan:
    """The chosen columns, with row names and labels from a variable or from a column."""
    name, like, variables = matrix.name, matrix.like, ColumnFinder(matrix.name, matrix.variables)
    if options.transpose and not matrix.is_transposed:
        raise ValueError(
            advice("$transpose is not for shards, nor for single cells, which come a cell a row.")
        )
    if like.columns:
        matrix.finder.require([key for key in (options.id, options.label) if key])
    if len(variables.present(options.categorical)) < len(options.categorical):
        raise ValueError(
            advice(f"{name} holds a matrix.", "$categorical names a table's columns, or annotations.")
        )
    names = like.columns or list(map(default_name, range(like.values.shape[1])))
    columns = ColumnFinder(name, names, named=like.columns is not None)
    id_name, label = (
        next(iter(variables.present([given])), given) or own
        for given, own in ((options.id, like.id_name), (options.label, like.label_name))
    )
    roles = [key for key in (id_name, label) if key]
    within = {key: columns.places([key])[0] for key in roles if key not in matrix.variables}
    drop = [key for key in (*options.drop, *within) if not variables.present([key])]
    unwanted = set(columns.places(drop if options.columns else [*drop, *matrix.unusual]))
    kept = [at for at in columns.places(options.columns) or range(len(names)) if at not in unwanted]
    if not kept:
        raise ValueError(f"No column of {name} is left to use.")
    codes = np.asarray(pd.to_numeric(list(options.missing), errors="coerce"))
    choice = Choice(kept if unwanted or options.columns else None, within, codes)
    like = replace(
        like,
        values=choice.values(like.values),
        columns=like.columns and tuple(names[at] for at in kept),
        row_names=np.empty(0, object) if id_name else None,
        id_name=id_name,
        labels=np.empty(0, np.int64) if label else None,
        label_name=label,
        image_shape=None if choice.kept else like.image_shape,
    )
    scan = Scan(like, [Chosen(it.n_rows, it, choice) for it in matrix.pieces], site, n_stored=matrix.n_stored)
    beside = {
        key: as_vector(matrix.variables[key], scan.n_rows, f"Variable {quote(key)} of {name}")
        for key in roles
        if key not in within
    }
    return replace(scan, parts=annotated(scan.parts, pd.DataFrame(beside))) if beside else scan


@dataclass(frozen=True, eq=False)
class Choice:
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
        cells = replace(self, kept=[self.roles[name]]).values(block)
        return pd.Series(as_vector(cells, block.shape[0], name))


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
            return self.choice.values(self.piece.checked_read(self.piece.start + numbers))
        return None


@dataclass(frozen=True, eq=False)
class Span:
    """A `pieces.Piece` of a file that gives any slice of its rows to ``read``."""

    n_rows: int
    start: int
    row_bytes: int
    read: Callable[[slice | np.ndarray], Block]
    has_random_access: bool
    source: Source
    stamp: tuple[int, int]

    def blocks(self, n_bytes: int) -> Iterator[Block]:
        cuts = _cuts(self.start, self.start + self.n_rows, n_bytes // self.row_bytes)
        return (self.checked_read(slice(start, stop)) for start, stop in cuts)

    def checked_read(self, rows: slice | np.ndarray) -> Block:
        if self.source.stamp != self.stamp:
            raise changed(self.source.name)
        return self.read(rows)


def spans(
    source: Source, read: Callable[..., Block], n_rows: int, n_bytes: int, has_random_access: bool = False
) -> list[Span]:
    """All the rows of a file, in pieces that a worker can hold."""
    row_bytes = max(1, n_bytes // max(n_rows, 1))
    return [
        Span(stop - start, start, row_bytes, read, has_random_access, source, source.stamp)
        for start, stop in _cuts(0, n_rows, parts.PART_BYTES // row_bytes)
    ]


def _cuts(start: int, stop: int, height: int) -> Iterator[tuple[int, int]]:
    return pairwise([*range(start, stop, max(height, 1)), stop])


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


def _only_matrix(name: str, arrays: Arrays, label: str | None) -> str:
    numeric = [key for key, array in arrays.items() if array.dtype.kind in "biufc" and key != label]
    matrices = [key for key in numeric if sum(side > 1 for side in arrays[key].shape) > 1] or list(arrays)
    if len(matrices) != 1:
        raise ValueError(advice(f"{name} holds {_contents(arrays)}.", "Choose one with $variable."))
    return matrices[0]


def _contents(arrays: Arrays) -> str:
    return listing(f"{key} ({in_words(array.shape)})" for key, array in arrays.items()) or "no arrays"
