"""Single-cell data: AnnData's .h5ad files and 10x Genomics' folders. Both stay sparse, and can stream."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv
from scipy import sparse

from fewdims.typing import Block

from ..dataset import Dataset
from ..formats import Format
from ..memory import require_memory
from ..names import distinct_names
from ..paths import tenx_files
from ..scanning import parts
from ..scanning.parts import Loaded
from ..source import Source, damage_reported, open_source
from ..tabular.chunks import TextFile
from ..wording import count, listing, quote
from .matrix import Matrix, Span
from .readers import checked_csr, read_arrays

if TYPE_CHECKING:
    import h5py

_BYTES_AN_ENTRY = 12


def anndata_library() -> ModuleType:
    try:
        import anndata
    except ImportError:
        raise OSError("An .h5ad file needs anndata. Install it: pip install 'fewdims[anndata]'") from None
    return anndata


@contextmanager
def _opened(source: Source) -> Iterator[h5py.File]:
    anndata_library()
    import h5py

    content = pa.BufferReader(source.content) if isinstance(source.content, bytes) else source.path
    with (
        damage_reported(source.name, Format.H5AD, LookupError, TypeError, AttributeError),
        h5py.File(content) as file,
    ):
        yield file


def _size(matrix: h5py.Group | h5py.Dataset) -> tuple[int, int | None]:
    """The bytes that it takes in memory, and the count of its entries if it is sparse."""
    if "shape" not in matrix.attrs:
        return matrix.nbytes, None
    return _BYTES_AN_ENTRY * len(matrix["data"]), len(matrix["data"])


def _is_by_columns(matrix: h5py.Group | h5py.Dataset) -> bool:
    return matrix.attrs.get("encoding-type") == "csc_matrix"


def h5ad_bytes(source: Source) -> int:
    """How much memory X takes. 0 if it cannot be streamed."""
    with _opened(source) as file:
        return 0 if "X" not in file or _is_by_columns(file["X"]) else _size(file["X"])[0]


def _h5ad_rows(source: Source, key: str, rows: slice) -> Block:
    """anndata's own slicing rests on private parts of SciPy, and breaks with newer releases of that."""
    with _opened(source) as file, damage_reported(source.name, Format.H5AD, ValueError):
        if "shape" not in (stored := file[key]).attrs:
            return stored[rows]
        if _is_by_columns(stored):
            return checked_csr(anndata_library().io.read_elem(stored))
        starts = stored["indptr"][rows.start : rows.stop + 1]
        arrays = (stored[name][starts[0] : starts[-1]] for name in ("data", "indices"))
        shape = len(starts) - 1, stored.attrs["shape"][1]
        return checked_csr(sparse.csr_array((*arrays, starts - starts[0]), shape))


def h5ad_matrix(source: Source, variable: str, in_memory: bool) -> Matrix:
    """X, or else the layer, the ``obsm`` entry or the ``raw`` matrix of this name, with ``obs``."""
    source, read = source.unpacked(), anndata_library().io.read_elem
    with _opened(source) as file:
        others = {name: f"{group}/{name}" for group in ("obsm", "layers") for name in file.get(group, ())}
        known = {name: key for name, key in ({"X": "X", "raw": "raw/X"} | others).items() if key in file}
        if (key := known.get(variable)) is None:
            raise ValueError(f"{source.name} has no matrix {quote(variable)}. It has {listing(known)}.")
        if _is_by_columns(file[key]) and not in_memory:
            raise ValueError(f"{source.name} is stored by columns, and cannot be streamed. Save it as CSR.")
        obs, genes = read(file["obs"]), read(file["raw/var" if key == "raw/X" else "var"]).index
        n_bytes, n_stored = _size(file[key])
        n_rows, width = map(int, file[key].shape if n_stored is None else file[key].attrs["shape"])
    names = [f"{variable}[{at}]" for at in range(width)] if key.startswith("obsm") else genes.tolist()
    layout = f"{key} of an AnnData file: {n_rows:,} cells × {width:,} variables."
    whole = Span(n_rows, 0, n_bytes // max(n_rows, 1), partial(_h5ad_rows, source, key))
    require_memory(n_bytes if in_memory else 0, f"Loading {source.name}")
    values, id_name = whole.read(slice(0, n_rows if in_memory else 1)), str(obs.index.name or "cell")
    pieces = [Loaded(n_rows, Dataset(values))] if in_memory else whole.split(parts.PART_BYTES)
    like = Dataset(values[:0], tuple(distinct_names(names)), id_name=id_name, layout=(layout,))
    variables = {str(name): _plain(cells) for name, cells in obs.items()} | {id_name: np.asarray(obs.index)}
    return Matrix(source.name, pieces, like, variables, n_stored=n_stored)


def _plain(cells: pd.Series) -> np.ndarray:
    """Numbers as NumPy's, and all else as text in which "" is missing."""
    if cells.dtype.kind in "iuf":
        return cells.to_numpy(float, na_value=np.nan) if cells.hasnans else cells.to_numpy()
    return cells.astype(str).where(cells.notna(), "").to_numpy(object)


@dataclass(frozen=True, eq=False)
class _Entries:
    """The Matrix Market file of a 10x folder, in which Cell Ranger writes a gene a row, cell after cell."""

    source: Source
    n_header_lines: int
    n_genes: int
    n_rows: int
    n_stored: int

    @classmethod
    def of(cls, source: Source) -> _Entries:
        lines = enumerate(TextFile(source).lines(), 1)
        with damage_reported(source.name, Format.MATRIX_MARKET, ValueError, TypeError, StopIteration):
            number, sizes = next((at, line) for at, line in lines if line.strip() and line[0] != "%")
            return cls(source, number, *map(int, sizes.split()))

    def blocks(self, n_bytes: int) -> Iterator[Block]:
        types = {"gene": pa.int32(), "cell": pa.int32(), "count": pa.float32()}
        size = max(n_bytes // 8, 2**12)
        reading = csv.ReadOptions(column_names=list(types), skip_rows=self.n_header_lines, block_size=size)
        settings = reading, csv.ParseOptions(delimiter=" "), csv.ConvertOptions(column_types=types)
        top, n_read, held = 0, 0, pa.schema(types).empty_table()
        with (
            damage_reported(self.source.name, Format.MATRIX_MARKET, pa.ArrowException),
            self.source.open() as stream,
        ):
            for batch in csv.open_csv(stream, *settings):
                held, n_read = pa.concat_tables([held, pa.table(batch)]), n_read + len(batch)
                if np.any(np.diff(cells := held["cell"].to_numpy(), prepend=top + 1) < 0):
                    raise ValueError(
                        f"The entries of {self.source.name} are not in the order of their cells, so it "
                        "cannot be streamed. Save it as .h5ad."
                    )
                cut = np.searchsorted(cells, cells[-1])  # The last cell may go on in the next batch.
                yield self._block(held[:cut], top, cells[-1] - 1)
                top, held = cells[-1] - 1, held[cut:]
            if n_read != self.n_stored:
                raise EOFError(f"it has {n_read:,} of {self.n_stored:,} entries")
        yield self._block(held, top, self.n_rows)

    def _block(self, entries: pa.Table, top: int, stop: int) -> Block:
        genes, cells, counts = (column.to_numpy() for column in entries.columns)
        return sparse.csr_array((counts, (cells - 1 - top, genes - 1)), (stop - top, self.n_genes))


def tenx_bytes(folder: Path) -> int:
    return _BYTES_AN_ENTRY * _Entries.of(open_source(tenx_files(folder)[0])).n_stored


def tenx_matrix(folder: Path, in_memory: bool) -> Matrix:
    """A barcode in each row."""
    matrix, *lists = map(open_source, tenx_files(folder))
    entries = _Entries.of(matrix)
    cells, genes = ([it.split("\t") for it in TextFile(file).whole().strip().splitlines()] for file in lists)
    sizes = f"{len(genes):,} features × {len(cells):,} barcodes"
    if (entries.n_genes, entries.n_rows) != (len(genes), len(cells)):
        raise ValueError(
            f"{matrix.name} is {entries.n_genes:,} × {entries.n_rows:,}, but its folder has {sizes}."
        )
    names = distinct_names([gene[:2][-1] for gene in genes])
    layout = f"A 10x folder of {sizes}, read with a barcode in each row."
    others = [name for name, gene in zip(names, genes, strict=True) if gene[2:3] != ["Gene Expression"]]
    if others := others if len(others) < len(genes) else []:
        layout += f" Not used unless named: {count(len(others), 'feature')} other than gene expression."
    piece: Loaded | _Entries = entries
    if in_memory:
        values = sparse.csr_array(read_arrays(matrix, Format.MATRIX_MARKET)[""].T, dtype=np.float32)
        piece = Loaded(len(cells), Dataset(values))
    example = sparse.csr_array((0, len(genes)), dtype=np.float32)
    like = Dataset(example, tuple(names), id_name="barcode", layout=(layout,))
    barcodes = {"barcode": np.array([cell[0] for cell in cells])}
    return Matrix(str(folder), [piece], like, barcodes, others, entries.n_stored)
