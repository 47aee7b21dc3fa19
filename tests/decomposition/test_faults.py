"""Small inputs on which other libraries go wrong, mostly in silence."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from threadpoolctl import threadpool_info, threadpool_limits

import fewdims as fd
from tests.reference import assert_promise, centred, noise, with_spectrum

both = pytest.mark.parametrize("kind", [fd.PCA, fd.TruncatedSVD])
routes = pytest.mark.parametrize("route", ["direct", "gram", "lanczos"])


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("mean", "dtype"), [(1e4, np.float32), (1.7e9, np.float64)])
@pytest.mark.parametrize("n_rows", [2_000, 120_000])
def test_large_means(n_rows, mean, dtype, storage):
    X = (noise(n_rows, 5) * [5, 4, 3, 2, 1] + mean).astype(dtype)
    pca = fd.PCA(3)
    scores = pca.fit_transform(storage(X))
    assert pca.explained_variance_[0] == pytest.approx(25, rel=0.1)
    assert_promise(centred(X), pca.singular_values_, pca.components_)
    assert_allclose(scores, centred(X) @ pca.components_.T, atol=4 * np.finfo(dtype).eps * mean)
    model = fd.TruncatedSVD(3).fit(storage(X))
    assert_promise(X, model.singular_values_, model.components_)
    assert_allclose(model.explained_variance_, (centred(X) @ model.components_.T).var(axis=0), rtol=1e-4)


def test_long_sums():
    pca = fd.PCA().fit((noise(1_000_000, 2) + 1000).astype(np.float32))
    assert_allclose(pca.mean_, 1000, atol=0.01)
    assert_allclose(pca.explained_variance_, 1, atol=0.01)


@routes
@pytest.mark.usefixtures("serial_blas")
def test_flat_spectrum_and_two_code_paths(route):
    X = noise(1000, 600)
    for seed in (0, 1):
        pca = fd.PCA(10, svd_solver=route, random_state=seed)
        scores = pca.fit_transform(X)
        assert_promise(centred(X), pca.singular_values_, pca.components_)
        assert_allclose(scores, pca.transform(X), atol=1e-12)


@routes
@pytest.mark.parametrize("ties", [8, 30])
@pytest.mark.parametrize("storage", [np.diag, sparse.diags_array])
@pytest.mark.usefixtures("serial_blas")
def test_tied_values(storage, ties, route):
    diagonal = np.r_[np.full(ties, 10.0), np.linspace(9, 1, 500 - ties)]
    for k in ties, ties + 3:
        assert_allclose(
            fd.TruncatedSVD(k, algorithm=route).fit(storage(diagonal)).singular_values_, diagonal[:k]
        )
        assert_allclose(fd.eigh(storage(diagonal), k)[0], diagonal[:k])


@pytest.mark.parametrize("shape", [(20, 10), (300, 200), (200, 300), (30_000, 20_000)])
def test_zeros(shape):
    X = sparse.csr_array(shape)
    U, s, Vt = fd.svd(X, 3)
    pca = fd.PCA(3, whiten=True, scale=True).fit(X)
    assert_array_equal([s, pca.explained_variance_, pca.explained_variance_ratio_], 0)
    assert_array_equal(pca.transform(X), 0)
    for axes in U.T, Vt, pca.components_:
        assert_allclose(axes @ axes.T, np.eye(3), atol=1e-12)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("route", ["direct", "gram"])
def test_signs_survive_shuffling(route, dtype):
    X, random = (noise(200, 2) @ [[1, 0.5], [0, 1]]).astype(dtype), np.random.default_rng(0)
    for _ in range(100):
        pca = fd.PCA(scale=True, svd_solver=route).fit(random.permutation(X))
        assert_array_equal(np.sign(pca.components_), [[1, 1], [1, -1]])


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("route", ["direct", "gram"])
def test_null_components_whiten_to_zero(route, dtype):
    base = noise(300, 3) + 5
    X = np.column_stack([base, base.sum(axis=1), np.full(300, 0.1)]).astype(dtype)
    pca = fd.PCA(whiten=True, svd_solver=route).fit(X)
    scores = pca.transform(X + dtype(1e-6))
    assert_array_equal(scores[:, 3:], 0)
    assert_allclose(scores[:, :3].std(axis=0, ddof=1), 1, rtol=1e-4)


def test_whitening_leaves_the_covariance_alone():
    X = noise(200, 6) * np.arange(5, 11)
    assert_allclose(fd.PCA(3, whiten=True).fit(X).get_covariance(), fd.PCA(3).fit(X).get_covariance())


def test_wide_noise_is_spread_over_all_other_directions():
    X = noise(50, 500)
    rest = np.sum(np.linalg.svd(centred(X), compute_uv=False)[5:] ** 2) / 49
    assert fd.PCA(5).fit(X).noise_variance_ == pytest.approx(rest / 495)


@both
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_rows", [30, 100_000])
def test_constant_column_gets_no_weight(n_rows, storage, kind):
    X = np.column_stack([noise(n_rows, 3), np.full(n_rows, 0.1)])
    assert_allclose(kind(3, scale=True).fit(storage(X)).components_[:, 3], 0, atol=1e-15)


@both
@pytest.mark.parametrize("decades", [1, 11])
@pytest.mark.parametrize("k", [5, 50])
def test_streaming_equals_one_fit(k, decades, kind):
    X = with_spectrum(3000, 50, np.logspace(0, -decades, 50)) + 0.01
    streamed, whole = kind(k), kind(k).fit(X)
    for batch in np.split(X[::-1], [3, 4, 500, 2000]):
        streamed.partial_fit(batch)
    assert_promise(centred(X) if kind is fd.PCA else X, streamed.singular_values_, streamed.components_)
    assert_allclose(streamed.components_[:5], whole.components_[:5], atol=1e-8)
    assert_allclose(streamed.explained_variance_ratio_, whole.explained_variance_ratio_, atol=1e-9)


@routes
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("factor", "dtype"), [(1e160, "f8"), (1e-170, "f8"), (1e30, "f4"), (1e-30, "f4")])
def test_overflow_and_underflow(factor, dtype, storage, route):
    X = noise(200, 80)
    extreme, rtol = storage((X * factor).astype(dtype)), 1e-8 if dtype == "f8" else 1e-4
    assert_allclose(fd.svd(extreme, 3).s, np.linalg.svd(X, compute_uv=False)[:3] * factor, rtol=rtol)
    for options in {"whiten": True}, {"scale": True}:
        pca, usual = fd.PCA(3, svd_solver=route, **options), fd.PCA(3, **options)
        assert_allclose(pca.fit_transform(extreme), usual.fit_transform(X), atol=1e3 * rtol)
        assert_allclose(pca.explained_variance_ratio_, usual.explained_variance_ratio_, rtol=rtol)
    assert_allclose(
        fd.PCA(3).partial_fit(extreme).explained_variance_ratio_,
        fd.PCA(3).fit(X).explained_variance_ratio_,
        rtol=rtol,
    )


@pytest.fixture(params=[(60, 20), (3000, 300)], ids=["small", "compiled"])
def rows(request):
    return sparse.random_array(request.param, density=0.1, format="csr", rng=1)


@both
def test_repeated_entries_are_summed(rows, kind):
    parts = np.repeat(rows.data / 2, 2), np.repeat(rows.indices, 2), rows.indptr * 2
    halves = sparse.csr_array(parts, shape=rows.shape)
    assert_allclose(
        kind(3).fit(halves).explained_variance_ratio_, kind(3).fit(rows).explained_variance_ratio_
    )
    assert halves.nnz == 2 * rows.nnz


@both
@pytest.mark.parametrize("writeable", [False, True])
@pytest.mark.usefixtures("serial_blas")
def test_unsorted_input_is_accepted_and_untouched(rows, writeable, kind):
    order = np.lexsort((-rows.indices, np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))))
    X = sparse.csr_array((rows.data[order], rows.indices[order], rows.indptr), shape=rows.shape)
    for part in X.data, X.indices, X.indptr:
        part.flags.writeable = writeable
    assert_allclose(kind(3, scale=True).fit_transform(X), kind(3, scale=True).fit_transform(rows), atol=1e-6)
    kind(3).partial_fit(X)
    assert_array_equal(X.indices, rows.indices[order])
    assert_array_equal(X.data, rows.data[order])


@both
def test_64_bit_indices(rows, kind):
    X = rows.copy()
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    assert_allclose(kind(3).fit_transform(X), kind(3).fit_transform(rows), atol=1e-10)


@both
@pytest.mark.parametrize("columns", [[0, 1, 2], [2001, 2002, 2003], ["a", "b", "c"], ["a", 1, 2.5]])
def test_reordered_columns_are_refused(columns, kind):
    frame = pd.DataFrame(noise(20, 3), columns=columns)
    with pytest.raises(ValueError, match="same order"):
        kind(2).fit(frame).transform(frame[columns[::-1]])


LARGE = noise(12_000, 200) * 0.9 ** np.arange(200)


def large_fit(_=None):
    return fd.PCA(4, svd_solver="lanczos").fit_transform(LARGE)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
def test_fit_after_fork():
    expected, context = large_fit(), multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=lambda: results.put(large_fit()), daemon=True)
    child.start()
    assert_allclose(results.get(timeout=120), expected, atol=1e-12)
    child.join()


def test_same_answer_on_any_number_of_threads(monkeypatch):
    with threadpool_limits(1):
        expected = large_fit()
    monkeypatch.setattr("fewdims.matrix.pool.cpus", lambda: 8)
    with threadpool_limits(8):
        assert_allclose(large_fit(), expected, atol=1e-12)


def test_concurrent_fits_agree_and_restore_blas():
    expected, before = large_fit(), threadpool_info()
    with ThreadPoolExecutor(4) as threads:
        for scores in threads.map(large_fit, range(6)):
            assert_allclose(scores, expected, atol=1e-12)
    assert threadpool_info() == before
