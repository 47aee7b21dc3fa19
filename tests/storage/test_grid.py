"""Method × storage × dtype: each gives the in-memory answer or refuses, as the docs' table says."""

from functools import cache
from pathlib import Path

import anndata
import array_api_strict
import dask
import dask.array as da
import dask.dataframe as dd
import h5py
import numpy as np
import pandas as pd
import pytest
import zarr
from numpy.testing import assert_allclose
from scipy import sparse

import fewdims as fd
from fewdims.matrix import as_matrix, memory_limit, progress
from fewdims.matrix.clustered import Clustered
from tests.reference import assert_promise, centred, noise

GROUPS = np.arange(240) % 3
X = np.abs(noise(240, 3) @ noise(3, 9, seed=1) + noise(240, 9, seed=2) + 4 * noise(3, 9, seed=3)[GROUPS])
TARGET = X[:, 0] - 2 * X[:, 1] + noise(240, 1, seed=4)[:, 0]

# Each gives a result for every row. ``place`` puts per-row values beside the rows.
METHODS = {
    "svd": lambda X, place: fd.svd(X, 3).U,
    "PCA": lambda X, place: fd.PCA("auto", scale=True).fit_transform(X, sample_weight=place(GROUPS + 1)),
    "TruncatedSVD": lambda X, place: fd.TruncatedSVD(3).fit_transform(X),
    "FactorAnalysis": lambda X, place: fd.FactorAnalysis(2).fit_transform(X),
    "LinearDiscriminantAnalysis": lambda X, place: fd.LinearDiscriminantAnalysis().fit_transform(
        X, place(GROUPS)
    ),
    "PCRegressor": lambda X, place: fd.PCRegressor().fit(X, place(TARGET)).predict(X),
    "PLSRegression": lambda X, place: fd.PLSRegression().fit(X, place(TARGET)).predict(X),
    "PCClassifier": lambda X, place: fd.PCClassifier(2).fit(X, place(GROUPS)).predict_proba(X),
    "AnomalyDetector": lambda X, place: fd.AnomalyDetector(2).fit(X).score_samples(X),
    "CA": lambda X, place: fd.CA(2).fit_transform(X),
    "FAMD": lambda X, place: fd.FAMD(2).fit_transform(X),
    "KMeans": lambda X, place: fd.KMeans(3).fit(X).labels_,
    "NMF": lambda X, place: fd.NMF(2).fit_transform(X),
    "AgglomerativeClustering": lambda X, place: fd.AgglomerativeClustering(3).fit(X).labels_,
    "LocallyLinearEmbedding": lambda X, place: fd.LocallyLinearEmbedding(n_neighbors=90).fit_transform(X),
    # A long descent would magnify the rounding by which storages differ.
    "UMAP": lambda X, place: fd.UMAP(n_epochs=1).fit(X).distances_.sum(axis=1),
    "TSNE": lambda X, place: fd.TSNE(max_iter=1).fit(X).distances_.sum(axis=1),
    "KernelPCA": lambda X, place: fd.KernelPCA(3, kernel="rbf", gamma="scale").fit_transform(X),
    "ClassicalMDS": lambda X, place: fd.ClassicalMDS().fit_transform(X),
}


def documented():
    text = (Path(__file__).parents[2] / "docs/sizes.md").read_text(encoding="utf-8")
    header, _, *rows = (
        [cell.strip(" `") for cell in line.split("|")[1:-1]]
        for line in text.splitlines()
        if line.startswith("|")
    )
    return {row[0]: dict(zip(header[1:], row[1:], strict=True)) for row in rows}


def shards(X, folder, suffix):
    for number, part in enumerate(np.array_split(X, 3)):
        frame, path = pd.DataFrame(part).add_prefix("x"), folder / f"part{number}{suffix}"
        if suffix == ".npy":
            np.save(path, part)
        else:
            (frame.to_csv if suffix == ".csv" else frame.to_parquet)(path, index=False)
    return fd.scan(str(folder / f"part*{suffix}"))


def in_hdf5(X, folder):
    return h5py.File(folder / "x.h5", "w").create_dataset("x", data=X)


def in_anndata(X, folder):
    file = h5py.File(folder / "x.h5ad", "w")
    anndata.io.write_elem(file, "X", sparse.csr_matrix(X))
    return anndata.io.sparse_dataset(file["X"])


def mapped(X, folder):
    np.save(folder / "x.npy", X)
    return np.load(folder / "x.npy", mmap_mode="r")


def lazy(values, _=None):
    return da.from_array(values, chunks=(100, *values.shape[1:]))


def on_torch(values, _=None):
    return pytest.importorskip("torch").from_numpy(values)


def strict(values, _=None):
    """A stand-in for a GPU, which raises on any implicit transfer."""
    return array_api_strict.asarray(values, device=array_api_strict.Device("device1"))


# The column of the docs' table, how to store rows, and how to store per-row values.
STORAGES = {
    "sparse": ("Sparse", lambda X, _: sparse.csr_array(X), np.asarray),
    "npy": ("File", lambda X, folder: shards(X, folder, ".npy"), np.asarray),
    "dask": ("Cluster", lazy, lazy),
    "strict": ("Device", strict, strict),
    "torch": ("Device", on_torch, on_torch),
}
OTHER_STORES = {
    "parquet": lambda X, folder: shards(X, folder, ".parquet"),
    "csv": lambda X, folder: shards(X, folder, ".csv"),
    "memmap": mapped,
    "h5py": in_hdf5,
    "zarr": lambda X, folder: zarr.create_array(folder / "x.zarr", data=X, chunks=(2_000, 6)),
    "anndata": in_anndata,
    "dask sparse": lambda X, _: da.from_array(X, chunks=(8_000, -1)).map_blocks(sparse.csr_matrix),
    "dask frame": lambda X, _: dd.from_pandas(pd.DataFrame(X).add_prefix("x"), npartitions=3),
}


@cache
def in_memory(method, dtype):
    return METHODS[method](X.astype(dtype), np.asarray)


def test_the_table_lists_these_methods():
    assert list(documented()) == list(METHODS)


@pytest.mark.usefixtures("client")
@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("method", METHODS)
def test_grid(method, storage, dtype, tmp_path):
    column, store, place = STORAGES[storage]
    rows = store(X.astype(dtype), tmp_path)
    if documented()[method][column] == "no":
        with pytest.raises(ValueError, match="memory"):
            METHODS[method](rows, place)
        return
    result, expected = METHODS[method](rows, place), in_memory(method, dtype)
    assert type(result) is type(place(GROUPS))
    result = np.from_dlpack(result) if column == "Device" else np.asarray(result)
    assert result.dtype == expected.dtype
    assert_allclose(result, expected, atol=(1e-7 if dtype == "float64" else 1e-3) * np.abs(expected).max())


@pytest.mark.usefixtures("client")
@pytest.mark.parametrize("store", OTHER_STORES)
def test_tall_pca_takes_one_pass_over_any_store(store, tmp_path):
    A = noise(20_000, 12) * np.arange(1, 13) + 1e6
    rows = OTHER_STORES[store](A, tmp_path)
    with memory_limit(2**21):
        pca = fd.PCA(3).fit(rows)
        scores = pca.transform(rows)
        assert not as_matrix(rows).traits.resident
    assert pca.diagnostics_.passes == 1
    assert_promise(centred(A), pca.singular_values_, pca.components_)
    assert_allclose(scores, pca.transform(pd.DataFrame(A).add_prefix("x")), atol=1e-8)


def test_choosing_the_rank_shares_that_pass(tmp_path):
    ends = []
    with progress.watching(lambda task, done, total: ends.append(task == "reading rows" and done == total)):
        fd.PCA("auto").fit(shards(X, tmp_path, ".npy"))
    assert sum(ends) == 1


def test_krylov_takes_few_passes_where_the_covariance_will_not_fit(tmp_path):
    A = noise(900, 2_000) * np.arange(1, 2_001) ** -0.5
    with memory_limit(35e6):
        pca = fd.PCA(10).fit(shards(A, tmp_path, ".npy"))
    assert (pca.diagnostics_.route, pca.diagnostics_.passes <= 10) == ("lanczos", True)
    assert_promise(centred(A), pca.singular_values_, pca.components_)


def test_a_wide_file_is_not_given_the_gram_matrix_of_its_columns(tmp_path):
    A = sparse.random_array((200, 15_000), density=0.02, rng=0).toarray()
    pca = fd.PCA(50).fit(in_anndata(A, tmp_path))
    assert "200 × 200" in pca.diagnostics_.reason
    assert_promise(centred(A), pca.singular_values_, pca.components_)


@pytest.mark.usefixtures("client")
@pytest.mark.parametrize("storage", STORAGES)
def test_rows_of_weight_zero_are_absent_on_any_storage(storage, tmp_path):
    _, store, place = STORAGES[storage]
    rows = store(np.where(GROUPS[:, None] == 0, 1e200, X), tmp_path)
    pca = fd.PCA(3).fit(rows, sample_weight=place(GROUPS))
    assert_promise(centred(np.repeat(X, GROUPS, axis=0)), pca.singular_values_, pca.components_)


def test_anndata_goes_straight_into_fit():
    assert_allclose(fd.svd(anndata.AnnData(sparse.csr_matrix(X)), 3).s, np.linalg.svd(X)[1][:3])


def test_missing_cells_run_on_files_and_are_refused_elsewhere(tmp_path):
    gappy = np.where(noise(240, 9, seed=5) > 1.5, np.nan, X)
    assert_allclose(
        fd.PCA(2).fit_transform(shards(gappy, tmp_path, ".npy")), fd.PCA(2).fit_transform(gappy), atol=1e-6
    )
    for rows in lazy(gappy), strict(gappy):
        with pytest.raises(ValueError, match="cannot have missing values"):
            fd.PCA(2).fit(rows)


@pytest.mark.parametrize(
    "method", [name for name, places in documented().items() if places["Cluster"] == "yes"]
)
def test_no_per_row_values_pass_through_the_driver(method, monkeypatch):
    compute, split = da.Array.compute, Clustered._split

    def small_only(array, **options):
        assert len(X) not in array.shape
        return compute(array, **options)

    def lazy_only(matrix, state):
        assert not isinstance(state, np.ndarray)
        return split(matrix, state)

    monkeypatch.setattr("fewdims.model_selection.folds._MOST_SHUFFLED", 100)
    expected = METHODS[method](X, np.asarray)
    monkeypatch.setattr(da.Array, "compute", small_only)
    monkeypatch.setattr(Clustered, "_split", lazy_only)
    with dask.config.set(scheduler="synchronous"):
        result = compute(METHODS[method](lazy(X), lazy))
    assert_allclose(result, expected, atol=1e-7 * np.abs(expected).max())
