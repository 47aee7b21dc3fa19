"""Arrays on disk that give rows when sliced: memory maps, h5py, Zarr and AnnData's backed matrices."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Protocol, TypeGuard

import numpy as np
from scipy.sparse import csr_array, issparse

from fewdims.io.memory import fits_in_memory
from fewdims.typing import Block

from ..streamed import Streamed

_LIBRARIES = {"anndata", "h5py", "zarr"}
_BYTES_AN_ENTRY = 16


class Store(Protocol):
    shape: tuple[int, ...]
    dtype: np.dtype

    def __getitem__(self, rows: slice) -> np.ndarray: ...


def is_store(data: object) -> TypeGuard[Store]:
    if isinstance(data, np.ndarray):
        return isinstance(data, np.memmap) and not fits_in_memory(2 * data.nbytes)
    library = type(data).__module__.partition(".")[0]
    return library in _LIBRARIES and hasattr(data, "dtype") and not issparse(data)


def from_store(store: Store, as_block: Callable[[object], Block]) -> Streamed:
    blank = np.zeros((1, store.shape[1]), store.dtype)
    layout, group = getattr(store, "format", None), getattr(store, "group", {})
    if layout == "csc":
        raise ValueError(
            "This sparse matrix is stored by columns, and cannot be read by rows. Save it as CSR."
        )
    if layout == "csr":
        piece = _CsrPiece(group, store.shape, as_block)
        return Streamed([piece], as_block(csr_array(blank)), stored=group["data"].shape[0])
    return Streamed([_DensePiece(store, as_block)], as_block(blank))


@dataclass(frozen=True)
class _DensePiece:
    store: Store
    as_block: Callable[[object], Block]

    @property
    def n_rows(self) -> int:
        return self.store.shape[0]

    def blocks(self, n_bytes: int) -> Iterator[Block]:
        height = max(1, n_bytes // (self.store.shape[1] * np.dtype(self.store.dtype).itemsize))
        chunk_height = (getattr(self.store, "chunks", None) or (1,))[0]
        if height >= chunk_height:  # Whole chunks, so that none is decompressed twice.
            height -= height % chunk_height
        for start in range(0, self.n_rows, height):
            yield self.as_block(self.store[start : start + height])


@dataclass(frozen=True)
class _CsrPiece:
    group: Mapping[str, Store]
    shape: tuple[int, ...]
    as_block: Callable[[object], Block]

    @property
    def n_rows(self) -> int:
        return self.shape[0]

    def blocks(self, n_bytes: int) -> Iterator[Block]:
        indptr, start = self.group["indptr"][:].astype(np.int64), 0
        while start < self.n_rows:
            last_entry = indptr[start] + n_bytes // _BYTES_AN_ENTRY
            stop = max(start + 1, int(np.searchsorted(indptr, last_entry, "right")) - 1)
            entries = slice(indptr[start], indptr[stop])
            data, indices = self.group["data"][entries], self.group["indices"][entries]
            rows = csr_array(
                (data, indices, indptr[start : stop + 1] - indptr[start]), (stop - start, self.shape[1])
            )
            yield self.as_block(rows)
            start = stop
