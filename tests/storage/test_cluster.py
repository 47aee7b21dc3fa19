import os
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import get_client
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fewdims as fd
from fewdims.matrix import as_matrix, as_vector, row_numbers, take_rows
from fewdims.matrix.sites import on_cluster
from tests.reference import assert_promise, centred, noise, with_spectrum

pytestmark = pytest.mark.usefixtures("client")

X = with_spectrum(900, 80, 0.9 ** np.arange(80)) + 5


def test_state_stays_on_the_workers_between_sweeps():
    def start(block, numbers):
        return (numbers * 2, block[:, :2].copy()), [int(numbers[0])]

    def advance(block, state):
        state[0][:] += 1
        return state, state[1].sum()

    matrix = as_matrix(da.from_array(X, chunks=(50, 30)))
    first, tops = matrix.sweep(start, state=row_numbers(matrix))
    second, total = matrix.sweep(advance, state=first)
    assert tops == sorted(tops)
    assert all(isinstance(part, da.Array) for part in second)
    assert_array_equal(first[0], 2 * np.arange(900))
    assert_array_equal(second[0], 2 * np.arange(900) + 1)
    assert total == pytest.approx(X[:, :2].sum())


def test_many_chunks_merge_in_order():
    matrix = as_matrix(da.from_array(X, chunks=((0, *[45] * 20), -1)))
    assert_array_equal(take_rows(matrix, np.arange(899, 0, -7)), X[899:0:-7])


def test_weights_of_other_chunks_and_unknown_heights():
    rows, weights = da.from_array(X, chunks=(200, -1)), np.arange(900) % 3
    pca = fd.PCA(3, scale=True).fit(rows[rows[:, 0] < 99], sample_weight=da.from_array(weights, chunks=350))
    assert_promise(centred(np.repeat(X, weights, axis=0), True), pca.singular_values_, pca.components_)


def test_frame_keeps_its_column_names():
    frame = dd.from_pandas(pd.DataFrame(X[:, :3], columns=list("abc")), npartitions=3)
    pca = fd.PCA(2).fit(frame)
    assert list(pca.feature_names_in_) == ["a", "b", "c"]
    with pytest.raises(ValueError, match="same order"):
        pca.transform(frame[["c", "b", "a"]])


def test_lanczos_with_locking_on_sparse_chunks():
    A = with_spectrum(300, 120, np.r_[1e7, np.linspace(2, 1, 119)])
    rows = da.from_array(A, chunks=(150, -1)).map_blocks(sparse.csr_matrix)
    model = fd.TruncatedSVD(3, algorithm="lanczos").fit(rows)
    assert model.diagnostics_.passes < 30
    assert_promise(A, model.singular_values_, model.components_)


def test_left_vectors_of_a_singular_matrix_stay_lazy():
    A = np.column_stack([noise(300, 2), np.zeros(300)])
    U, s, Vt = fd.svd(da.from_array(A, chunks=(100, -1)))
    assert isinstance(U, da.Array)
    assert_allclose((U.T @ U).compute(), np.eye(3), atol=1e-12)
    assert_allclose(U.compute() * s @ Vt, A, atol=1e-12)


def test_bad_cells_are_found():
    spoiled = X.copy()
    spoiled[777, 5] = np.inf
    with pytest.raises(ValueError, match="row 777, column 5"):
        fd.PCA(2).fit(da.from_array(spoiled, chunks=(200, -1)))
    with pytest.raises(ValueError, match="NaN or infinity"):
        fd.PCA(2).fit(X).transform(da.from_array(spoiled, chunks=(200, -1))).compute()


def test_a_worker_killed_in_mid_fit_changes_nothing(tmp_path):
    def die_once(block, marker, block_id):
        if block_id[0] == 4 and not Path(marker).exists():
            Path(marker).touch()
            os._exit(1)
        return block

    marker = tmp_path / "died"
    rows = da.from_array(X, chunks=(150, -1)).map_blocks(die_once, str(marker), meta=X[:0])
    assert_allclose(fd.PCA(4).fit(rows).components_, fd.PCA(4).fit(X).components_, atol=1e-10)
    assert marker.exists()


TABLE = pd.DataFrame(noise(1200, 6) @ noise(6, 6, seed=1), columns=list("abcdef"))
FRAME_STEPS = {
    "whole": lambda frame: frame,
    "two columns": lambda frame: frame[["b", "e"]],
    "filtered": lambda frame: frame[frame["a"] > 0][["b", "c", "e"]],
    "mostly empty": lambda frame: frame[frame["a"] > TABLE["a"].nlargest(6).min()][["b", "c"]],
    "derived": lambda frame: frame.assign(g=frame["a"] * frame["b"])[["b", "g"]],
}


@pytest.mark.parametrize("step", FRAME_STEPS)
@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_every_row_of_a_frame_read_from_files_counts_once(suffix, step, tmp_path):
    for number in range(12):
        part = TABLE.iloc[100 * number : 100 * (number + 1)]
        getattr(part, f"to_{suffix}")(tmp_path / f"part{number:02}.{suffix}", index=False)
    frame = FRAME_STEPS[step](getattr(dd, f"read_{suffix}")(str(tmp_path / f"*.{suffix}")))
    expected = FRAME_STEPS[step](TABLE)
    pca = fd.PCA(2).fit(frame, sample_weight=frame["b"].abs() + 1)
    reference = fd.PCA(2).fit(expected, sample_weight=expected["b"].abs() + 1)
    assert_allclose(pca.explained_variance_, reference.explained_variance_)
    assert_allclose(pca.transform(frame).compute(), reference.transform(expected), atol=1e-9)
    assert_allclose(as_vector(frame["b"]).compute(), expected["b"])


def test_targets_of_unknown_chunk_sizes():
    rows = da.from_array(X, chunks=(200, -1))
    assert_array_equal(as_vector(rows[rows[:, 0] > 5][:, 1])[:7].compute(), X[X[:, 0] > 5, 1][:7])


def test_chunks_with_fewer_rows_than_they_claim_are_refused():
    rows = da.from_array(X, chunks=(300, -1)).map_blocks(lambda block: block[:-1], dtype=float, meta=X[:0])
    with pytest.raises(ValueError, match="gave 299 rows where it was said to have 300"):
        fd.PCA(2).fit(rows)


@pytest.mark.parametrize("function", [fd.eigh, fd.eig, fd.polar, fd.sqrtm])
def test_functions_of_a_square_matrix_refuse_a_cluster(function):
    with pytest.raises(ValueError, match=f"fd.{function.__name__} needs all the rows .* on a cluster"):
        function(da.eye(6, chunks=3))


def test_a_local_cluster_closes_though_its_workers_are_too_busy_to_answer():
    with on_cluster(n_workers=1):
        workers = [psutil.Process(pid) for pid in get_client().run(os.getpid).values()]
        for worker in workers:
            worker.suspend()
    assert workers
    assert not any(worker.is_running() for worker in workers)
