"""Results as an AnnData file, each where scanpy looks for it."""

import os
import shutil
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from fewdims.typing import FilePath

from ..arrays.single_cell import anndata_library
from ..dataset import Dataset
from ..names import default_name, distinct_names
from .drafts import writing


def write_h5ad(
    path: FilePath,
    data: Dataset,
    *,
    source: FilePath | None = None,
    scores: ArrayLike | None = None,
    loadings: ArrayLike | None = None,
    variance: ArrayLike | None = None,
    variance_ratio: ArrayLike | None = None,
    embedding: ArrayLike | None = None,
    method: Literal["umap", "tsne"] = "umap",
    clusters: ArrayLike | None = None,
    distances: sparse.sparray | None = None,
    connectivities: sparse.sparray | None = None,
    n_neighbors: int | None = None,
) -> None:
    """Write data and results to an .h5ad file. Each result has a row for each row of the data.

    Parameters
    ----------
    path : str or path
    data : Dataset
        It gives X, the names and ``obs``. A streamed one gives no X.
    source : str or path, optional
        The file that ``data`` was read from, which is never changed. If it is an .h5ad file and ``data`` has
        all its rows, the output is a copy of it with the results added.
    scores : array of shape (n_rows, k), optional
        Goes to ``obsm["X_pca"]``.
    loadings : array of shape (n_columns, k), optional
        Goes to ``varm["PCs"]``, with zeros for the variables that ``data`` lacks.
    variance, variance_ratio : arrays of shape (k,), optional
        Go to ``uns["pca"]``.
    embedding : array of shape (n_rows, n_dimensions), optional
        Goes to ``obsm["X_umap"]`` or ``obsm["X_tsne"]``, by ``method``.
    clusters : array of shape (n_rows,), optional
        Goes to ``obs["cluster"]``, as categories.
    distances, connectivities : sparse arrays of shape (n_rows, n_rows), optional
        The neighbour graph. They go to ``obsp``, and ``n_neighbors`` to ``uns["neighbors"]``.
    """
    elements = anndata_library().io
    import h5py

    by_row = {"obsm/X_pca": scores, f"obsm/X_{method}": embedding, "obs/cluster": clusters}
    graphs = {"obsp/distances": distances, "obsp/connectivities": connectivities}
    for key, result in (by_row | graphs).items():
        if result is not None and np.shape(result)[0] != data.n_rows:
            raise ValueError(f"{key} has {np.shape(result)[0]:,} rows, and the data has {data.n_rows:,}.")
    results: dict[str, object] = {key: np.asarray(it) for key, it in by_row.items() if it is not None}
    results |= {key: sparse.csr_matrix(it) for key, it in graphs.items() if it is not None}
    if scores is not None:
        spectrum = {"variance": variance, "variance_ratio": variance_ratio}
        results["uns/pca"] = {key: np.asarray(it) for key, it in spectrum.items() if it is not None}
    if keys := {f"{name}_key": name for name in ("distances", "connectivities") if f"obsp/{name}" in results}:
        size = {"n_neighbors": n_neighbors} if n_neighbors else {}
        results["uns/neighbors"] = {**keys, "params": {"method": "umap", "metric": "euclidean", **size}}

    with writing(path, [source]) as draft:
        _write_data(draft, data, os.path.expanduser(source or ""))
        with h5py.File(draft, "r+") as file:
            if clusters is not None:
                results["obs/cluster"] = _categories(np.asarray(clusters))
                others = [name for name in file["obs"].attrs["column-order"] if name != "cluster"]
                file["obs"].attrs["column-order"] = [*others, "cluster"]
            if loadings is not None:
                genes = distinct_names(elements.read_elem(file["var"]).index.tolist())
                frame = pd.DataFrame(loadings, data.columns or genes)
                results["varm/PCs"] = frame.reindex(genes, fill_value=0).to_numpy()
            elif scores is not None:
                file.pop("varm/PCs", None)  # They were those of other scores.
            for key, result in results.items():
                elements.write_elem(file, key, result)


def _write_data(draft: Path, data: Dataset, source: str) -> None:
    anndata = anndata_library()
    import h5py

    if source.lower().endswith(".h5ad") and h5py.is_hdf5(source):
        with h5py.File(source) as file:
            if len(anndata.io.read_elem(file["obs"])) == data.n_rows:
                shutil.copyfile(source, draft)
                return
    names = data.row_names
    if data.whole is not None and data.is_sample:
        names = None if data.id_name is None else data.whole.gather("row_names")
    obs = pd.DataFrame(index=_index(np.arange(1, data.n_rows + 1) if names is None else names))
    labels = {} if data.labels is None else {data.label_name: data.labels}
    for name, cells in ({} if data.is_sample else dict(data.extras.items()) | labels).items():
        if name != data.id_name:
            cells = np.asarray(cells)
            obs[str(name).replace("/", "_")] = cells if cells.dtype.kind in "iuf" else _categories(cells)
    var = pd.DataFrame(index=_index(data.columns or list(map(default_name, range(data.values.shape[1])))))
    values = sparse.csr_matrix(data.values) if sparse.issparse(data.values) else data.values
    anndata.AnnData(None if data.is_sample else values, obs, var).write_h5ad(draft)


def _index(names: ArrayLike) -> pd.Index:
    """Of Python's strings, since anndata cannot write the string type of pandas 3."""
    return pd.Index(np.asarray(names).astype(str), dtype=object)


def _categories(cells: np.ndarray) -> pd.Categorical:
    codes, classes = pd.factorize(cells, sort=True)
    return pd.Categorical.from_codes(codes, _index(classes))
