"""Results as an AnnData file, each where scanpy looks for it."""

from __future__ import annotations

import os
import shutil
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from fewdims.typing import FilePath

from .dataset import Dataset
from .names import distinct_names
from .single_cell import anndata_library
from .writers import writing

if TYPE_CHECKING:
    from pathlib import Path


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
        The file that ``data`` was read from, which is never changed. If it is an .h5ad file, the output is a
        copy of all that it holds for these rows, with the results added.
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
    anndata = anndata_library()
    import h5py

    obsm = {"X_pca": scores, f"X_{method}": embedding}
    obsp = {"distances": distances, "connectivities": connectivities}
    for name, result in (obsm | obsp | {"cluster": clusters}).items():
        if result is not None and np.shape(result)[0] != data.n_rows:
            raise ValueError(f"{name} has {np.shape(result)[0]:,} rows, and the data has {data.n_rows:,}.")
    elements: dict[str, object] = {
        f"obsm/{name}": np.asarray(array) for name, array in obsm.items() if array is not None
    }
    elements |= {
        f"obsp/{name}": sparse.csr_matrix(graph) for name, graph in obsp.items() if graph is not None
    }
    spectrum = {"variance": variance, "variance_ratio": variance_ratio}
    if scores is not None:
        elements["uns/pca"] = {
            name: np.asarray(array) for name, array in spectrum.items() if array is not None
        }
    if distances is not None or connectivities is not None:
        keys = {f"{name}_key": name for name, graph in obsp.items() if graph is not None}
        parameters = {"method": "umap", "metric": "euclidean"} | (
            {"n_neighbors": n_neighbors} if n_neighbors else {}
        )
        elements["uns/neighbors"] = {**keys, "params": parameters}

    # pandas 3 makes its own type of all strings, which older releases of anndata cannot read.
    with writing(path, [source]) as draft, pd.option_context("future.infer_string", False):
        _write_data(draft, data, source)
        with h5py.File(draft, "r+") as file:
            if clusters is not None:
                classes, codes = np.unique(clusters, return_inverse=True)
                categories = pd.Categorical.from_codes(codes, pd.Index(classes.astype(str), dtype=object))
                elements["obs"] = anndata.io.read_elem(file["obs"]).assign(cluster=categories)
            if loadings is not None:
                elements["varm/PCs"] = _for_all(
                    anndata.io.read_elem(file["var"]).index, data, np.asarray(loadings)
                )
            elif scores is not None:
                file.get("varm", {}).pop("PCs", None)  # They were those of other scores.
            for key, element in elements.items():
                if "/" in key and key.split("/")[0] not in file:
                    anndata.io.write_elem(file, key.split("/")[0], {})
                anndata.io.write_elem(file, key, element)


def _write_data(draft: Path, data: Dataset, source: FilePath | None) -> None:
    anndata, names = anndata_library(), data.row_names
    if data.whole is not None and data.is_sample:
        names = None if data.id_name is None else data.whole.gather("row_names")
    index = pd.Index(
        np.arange(1, data.n_rows + 1).astype(str) if names is None else np.asarray(names).astype(str),
        dtype=object,
    )
    if source is not None and os.fspath(source).lower().endswith(".h5ad") and os.path.isfile(source):
        original = anndata.read_h5ad(source, backed="r")
        try:
            if original.n_obs == data.n_rows:
                shutil.copyfile(source, draft)
            else:
                keys = (
                    original.obs[data.id_name].astype(str)
                    if data.id_name in original.obs
                    else original.obs_names
                )
                original[keys.isin(index)].to_memory().write_h5ad(draft)
        finally:
            original.file.close()
        return
    obs = pd.DataFrame(index=index)
    if not data.is_sample:
        columns = dict(data.extras.items()) | (
            {} if data.labels is None else {data.label_name: pd.Series(data.labels)}
        )
        for name, cells in columns.items():
            if name != data.id_name:
                obs[str(name).replace("/", "_")] = cells.to_numpy(
                    None if cells.dtype.kind in "iuf" else object
                )
    variables = data.columns or [f"V{at + 1}" for at in range(data.values.shape[1])]
    values = sparse.csr_matrix(data.values) if sparse.issparse(data.values) else data.values
    var = pd.DataFrame(index=pd.Index(variables, dtype=object))
    anndata.AnnData(None if data.is_sample else values, obs, var).write_h5ad(draft)


def _for_all(variables: pd.Index, data: Dataset, loadings: np.ndarray) -> np.ndarray:
    if data.columns is None:
        return loadings
    names = distinct_names(list(variables))
    return pd.DataFrame(loadings, list(data.columns)).reindex(names, fill_value=0).to_numpy()
