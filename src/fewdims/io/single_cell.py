"""Single-cell data: AnnData's .h5ad files and 10x Genomics' folders. Both stay sparse, and can stream."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from fewdims.typing import Block

from .arrays import checked_csr, read_arrays
from .dataset import Dataset
from .formats import Format
from .matrices import kept_columns, without_codes
from .memory import require_memory
from .names import ColumnFinder, distinct_names
from .options import ReadOptions
from .paths import tenx_files
from .scanning import parts
from .scanning.parts import Loaded, Part, Rows, annotated
from .scanning.scan import Scan, Site
from .source import Source, changed, damage_reported, open_source
from .tabular.chunks import TextFile
from .wording import advice, count, listing, quote

if TYPE_CHECKING:
    import h5py

_BYTES_AN_ENTRY = 12


class CellMatrix(NamedTuple):
    """Cells by genes. ``parts`` give all the genes, ``obs`` is indexed by the cells' names."""

    parts: list[Part]
    example: Block
    n_stored: int | None
    genes: list[str]
    obs: pd.DataFrame
    layout: tuple[str, ...]
    usual: list[int] | None = None


def cell_scan(source: str, cells: CellMatrix, options: ReadOptions, site: Site) -> Scan:
    """The rows, named, with the genes that the options choose."""
    if options.transpose:
        raise ValueError(
            advice("Single-cell files are read with a cell in each row, so leave out $transpose.")
        )
    annotations = ColumnFinder(source, cells.obs.columns)
    annotations.require([name for name in (options.label, *options.categorical) if name])
    options = replace(options, drop=tuple(name for name in options.drop if name not in cells.obs))
    kept = cells.usual
    if options.columns or options.drop:
        chosen = kept_columns(ColumnFinder(source, cells.genes), options, [])
        kept = chosen if options.columns or kept is None else sorted(set(chosen) & set(kept))
    genes = cells.genes if kept is None else [cells.genes[at] for at in kept]
    chosen_parts = [_Genes(part.n_rows, part, kept, options.missing) for part in cells.parts]
    id_name = options.id or str(cells.obs.index.name or "cell")
    names = cells.obs[annotations.one(options.id)] if options.id else cells.obs.index
    example = without_codes(cells.example if kept is None else cells.example[:, kept], options.missing)
    like = Dataset(example, tuple(genes), np.empty(0, object), id_name, layout=cells.layout)
    named = annotated(chosen_parts, pd.DataFrame({id_name: np.asarray(names, object)}))
    return Scan(like, named, site, n_stored=cells.n_stored)


@dataclass(frozen=True, eq=False)
class _Genes(Part):
    part: Part
    kept: list[int] | None
    missing: tuple[str, ...]

    def rows(self, n_bytes: int, extras: Sequence[str]) -> Iterator[Rows]:
        for values in self.part.blocks(n_bytes):
            yield Rows(without_codes(values if self.kept is None else values[:, self.kept], self.missing), {})


def anndata_library() -> ModuleType:
    try:
        import anndata
    except ImportError:
        raise OSError(
            "An .h5ad file needs anndata. Install it with: pip install 'fewdims[anndata]'"
        ) from None
    return anndata


@contextmanager
def _opened(source: Source) -> Iterator[h5py.File]:
    anndata_library()
    import h5py

    with (
        damage_reported(source.name, Format.H5AD, KeyError, TypeError),
        source.unpacked().open() as stream,
        h5py.File(stream) as file,
    ):
        yield file


def _is_sparse(matrix: h5py.Group | h5py.Dataset) -> bool:
    return matrix.attrs.get("encoding-type") in ("csr_matrix", "csc_matrix")


def _n_bytes(matrix: h5py.Group | h5py.Dataset) -> int:
    return _BYTES_AN_ENTRY * len(matrix["data"]) if _is_sparse(matrix) else matrix.nbytes


def h5ad_bytes(source: Source) -> int | None:
    """How much memory X takes. None if it is stored by columns, and so cannot be streamed."""
    with _opened(source) as file:
        return (
            None
            if "X" not in file or file["X"].attrs.get("encoding-type") == "csc_matrix"
            else _n_bytes(file["X"])
        )


def read_h5ad(source: Source, variable: str | None, in_memory: bool) -> CellMatrix:
    """X, or else the layer, the ``obsm`` entry or the ``raw`` matrix of this name."""
    read = anndata_library().io.read_elem
    with _opened(source) as file:
        known = {"X": "X", "raw": "raw/X"} | {
            name: f"{group}/{name}" for group in ("obsm", "layers") for name in file.get(group, ())
        }
        known = {name: key for name, key in known.items() if key in file}
        if (variable or "X") not in known:
            raise ValueError(
                f"{source.name} has no matrix {quote(variable or 'X')}. It has {listing(known)}."
            )
        key, obs = known[variable or "X"], read(file["obs"])
        matrix, layout = file[key], file[key].attrs.get("encoding-type", "array")
        is_sparse = _is_sparse(matrix)
        n_rows, width = matrix.attrs["shape"] if is_sparse else matrix.shape
        genes = read(file["raw/var" if key == "raw/X" else "var"]).index
        genes = (
            [f"{variable}[{at}]" for at in range(width)]
            if key.startswith("obsm")
            else distinct_names(list(genes))
        )
        n_stored, n_bytes = len(matrix["data"]) if is_sparse else None, _n_bytes(matrix)
        dtype = (matrix["data"] if is_sparse else matrix).dtype
        if in_memory:
            require_memory(n_bytes, f"Loading {source.name}")
            values = checked_csr(read(matrix)) if is_sparse else read(matrix)
            pieces: list[Part] = [Loaded(int(n_rows), Dataset(values))]
        elif layout == "csc_matrix":
            raise ValueError(
                f"{source.name} is stored by columns, and cannot be read by rows. Save it as CSR."
            )
        else:
            starts = np.linspace(0, n_rows, 2 + n_bytes // parts.PART_BYTES).astype(int).tolist()
            pieces = [
                _Stored(stop - start, source, source.stamp, key, start) for start, stop in pairwise(starts)
            ]
    example = sparse.csr_array((0, width), dtype=dtype) if is_sparse else np.empty((0, width), dtype)
    sentence = f"{key} of an AnnData file: {n_rows:,} cells × {width:,} variables."
    return CellMatrix(pieces, example, n_stored, genes, _plain(obs), (sentence,))


def _plain(obs: pd.DataFrame) -> pd.DataFrame:
    """With numbers as NumPy's, and all else as text in which "" is missing."""
    columns = {}
    for name, cells in obs.items():
        if cells.dtype.kind in "iuf":
            columns[str(name)] = cells.to_numpy(float, na_value=np.nan) if cells.hasnans else cells.to_numpy()
        else:
            columns[str(name)] = cells.astype(object).where(cells.notna(), "").map(str).astype(str).array
    return pd.DataFrame(columns, obs.index)


@dataclass(frozen=True, eq=False)
class _Stored(Part):
    source: Source
    stamp: tuple[int, int]
    key: str
    start: int

    def rows(self, n_bytes: int, extras: Sequence[str]) -> Iterator[Rows]:
        if self.source.stamp != self.stamp:
            raise changed(self.source.name)
        with _opened(self.source) as file:
            stored, stop = file[self.key], self.start + self.n_rows
            n_rows, width = stored.attrs["shape"] if _is_sparse(stored) else stored.shape
            height = max(1, n_bytes * int(n_rows) // max(_n_bytes(stored), 1))
            for top, bottom in pairwise([*range(self.start, stop, height), stop]):
                if not _is_sparse(stored):
                    yield Rows(stored[top:bottom], {})
                    continue
                starts = stored["indptr"][top : bottom + 1]
                entries = slice(starts[0], starts[-1])
                arrays = stored["data"][entries], stored["indices"][entries], starts - starts[0]
                yield Rows(checked_csr(sparse.csr_array(arrays, (bottom - top, width))), {})


def tenx_size(matrix: Source) -> tuple[int, int, int, int]:
    """The numbers of genes, of cells and of entries, and the line that says so."""
    for number, line in enumerate(TextFile(matrix).lines(), 1):
        if not line.startswith("%") and line.strip():
            with damage_reported(matrix.name, Format.MATRIX_MARKET, ValueError):
                n_genes, n_cells, n_stored = map(int, line.split())
            return n_genes, n_cells, n_stored, number
    raise ValueError(f"{matrix.name} holds no matrix.")


def tenx_bytes(folder: Path) -> int:
    return _BYTES_AN_ENTRY * tenx_size(open_source(tenx_files(folder)[0]))[2]


def read_tenx(folder: Path, in_memory: bool) -> CellMatrix:
    """Cell Ranger writes a gene in each row, so the matrix is transposed."""
    matrix, barcodes, features = map(open_source, tenx_files(folder))
    n_genes, n_cells, n_stored, line = tenx_size(matrix)
    cells, genes = (
        [text.rstrip("\r\n").split("\t") for text in TextFile(file).lines() if text.strip()]
        for file in (barcodes, features)
    )
    if (len(genes), len(cells)) != (n_genes, n_cells):
        raise ValueError(
            f"{matrix.name} is {n_genes:,} × {n_cells:,}, but its folder names {len(genes):,} features and "
            f"{len(cells):,} barcodes."
        )
    if in_memory:
        values = sparse.csr_array(read_arrays(matrix, Format.MATRIX_MARKET)[""].T, dtype=np.float32)
        part: Part = Loaded(n_cells, Dataset(values))
    else:
        part = _Entries(n_cells, matrix, n_genes, line)
    layout = [
        f"A 10x folder of {n_genes:,} features × {n_cells:,} barcodes, read with a barcode in each row."
    ]
    usual = [at for at, gene in enumerate(genes) if gene[2:3] == ["Gene Expression"]]
    if 0 < len(usual) < n_genes:
        layout.append(
            f"{count(n_genes - len(usual), 'feature')} of other types than gene expression are not used "
            "unless named."
        )
    names = distinct_names([gene[:2][-1] for gene in genes])
    obs = pd.DataFrame(index=pd.Index([cell[0] for cell in cells], name="barcode"))
    example = sparse.csr_array((0, n_genes), dtype=np.float32)
    return CellMatrix(
        [part], example, n_stored, names, obs, tuple(layout), usual if len(layout) > 1 else None
    )


@dataclass(frozen=True, eq=False)
class _Entries(Part):
    """A Matrix Market file whose entries are in the order of their cells, as Cell Ranger writes them."""

    source: Source
    n_genes: int
    n_header_lines: int

    def rows(self, n_bytes: int, extras: Sequence[str]) -> Iterator[Rows]:
        import pyarrow as pa
        from pyarrow import csv

        types = {"gene": pa.int32(), "cell": pa.int32(), "count": pa.float32()}
        reading = csv.ReadOptions(
            column_names=list(types), skip_rows=self.n_header_lines, block_size=max(n_bytes // 8, 1 << 12)
        )
        top, held = 0, [np.empty(0, kind.to_pandas_dtype()) for kind in types.values()]
        with (
            damage_reported(self.source.name, Format.MATRIX_MARKET, pa.ArrowException),
            self.source.open() as stream,
        ):
            for batch in csv.open_csv(
                stream, reading, csv.ParseOptions(delimiter=" "), csv.ConvertOptions(column_types=types)
            ):
                held = [
                    np.concatenate([rest, new.to_numpy()])
                    for rest, new in zip(held, batch.columns, strict=True)
                ]
                if np.any(np.diff(held[1], prepend=top + 1) < 0):
                    raise ValueError(
                        f"The entries of {self.source.name} are not in the order of their cells, so it "
                        "cannot be streamed. Save it as .h5ad."
                    )
                last = int(held[1][-1])  # This cell may go on in the next batch.
                cut = np.searchsorted(held[1], last)
                yield self._block([entries[:cut] for entries in held], top, last - 1)
                top, held = last - 1, [entries[cut:] for entries in held]
        yield self._block(held, top, self.n_rows)

    def _block(self, entries: list[np.ndarray], top: int, stop: int) -> Rows:
        genes, cells, counts = entries
        return Rows(sparse.csr_array((counts, (cells - 1 - top, genes - 1)), (stop - top, self.n_genes)), {})
