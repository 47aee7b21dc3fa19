"""PCA of a file on disk. FEWDIMS_FILE_GB sets its size. Accuracy is the largest residual ‖Cv − λv‖ / λ₁."""

import atexit
import os
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from sklearn.decomposition import IncrementalPCA

import fewdims as fd
from benchmarks.harness import Case, Race

GIGABYTES = float(os.environ.get("FEWDIMS_FILE_GB", 0.5))
_ROWS_AT_ONCE = 20_000
_PEER_BATCH = 10_000


def write_file(path: Path, n_columns: int, dtype: Any) -> np.ndarray:
    """Write rows with a falling spectrum, a block at a time, and return their scatter matrix."""
    rng = np.random.default_rng(0)
    axes = np.linalg.qr(rng.normal(size=(n_columns, n_columns)))[0]
    mixing = (axes / np.sqrt(1 + np.arange(n_columns))[:, None]).astype(dtype)
    n_blocks = max(1, round(GIGABYTES * 1e9 / (_ROWS_AT_ONCE * n_columns * mixing.itemsize)))
    shape, products, sums = (n_blocks * _ROWS_AT_ONCE, n_columns), 0, 0
    with path.open("wb") as stream:
        header = {"descr": mixing.dtype.str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(stream, header)
        for _ in range(n_blocks):
            block = (rng.random((_ROWS_AT_ONCE, n_columns), dtype) - 0.4) @ mixing
            stream.write(block.data)
            wide = block.astype(np.float64)
            products, sums = products + wide.T @ wide, sums + wide.sum(axis=0)
    return products - np.outer(sums, sums) / shape[0]


def from_npy(n_columns: int, dtype: Any, k: int) -> Race:
    folder = TemporaryDirectory()
    atexit.register(folder.cleanup)
    scatter = write_file(path := Path(folder.name, "rows.npy"), n_columns, dtype)

    def incremental() -> Any:
        # Its fit would copy the whole map. Batches this tall are faster than its default of 5 × columns.
        rows, model = np.load(path, mmap_mode="r"), IncrementalPCA(k)
        for start in range(0, len(rows), _PEER_BATCH):
            model.partial_fit(rows[start : start + _PEER_BATCH])
        return model

    def residual(model: Any) -> float:
        V, squares = model.components_.T.astype(np.float64), model.singular_values_.astype(np.float64) ** 2
        return float(np.linalg.norm(scatter @ V - V * squares, axis=0).max() / squares.max())

    return Race(lambda: fd.PCA(k).fit(fd.scan(path)), {"IncrementalPCA": incremental}, residual)


CASES = [
    Case(f"PCA of a {GIGABYTES:g} GB .npy file, {name}", partial(from_npy, *shape), "residual", 10, 25)
    for name, shape in {
        "768 float32 columns, k = 50": (768, np.float32, 50),
        "100 float64 columns, k = 10": (100, np.float64, 10),
    }.items()
]
