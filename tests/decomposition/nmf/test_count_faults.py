"""Faults that every model of non-negative data could have."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

import fewdims as fd
from fewdims.base import TrainingDataWarning

MODELS = {
    "frobenius": partial(fd.NMF, 4),
    "divergence": partial(fd.NMF, 4, beta_loss=1),
    "plsa": partial(fd.PLSA, 4),
    "dirichlet": partial(fd.LatentDirichletAllocation, 4),
}

pytestmark = [
    pytest.mark.parametrize("make", MODELS.values(), ids=MODELS),
    pytest.mark.filterwarnings("ignore:.*no known word"),
]


@pytest.fixture(scope="module")
def X():
    """Enough non-zeros to be cut into blocks."""
    random = np.random.default_rng(0)
    counts = csr_array(
        random.poisson(random.gamma(0.3, size=(900, 4)) @ random.gamma(0.3, size=(4, 500))) * 1.0
    )
    assert counts.nnz > 85_000
    return counts


def assert_alike(found, expected):
    np.testing.assert_allclose(found, expected, atol=2e-3 * expected.max())


def test_both_code_paths_agree(make, X):
    np.testing.assert_array_equal(make().fit_transform(X), make().fit(X).transform(X))


def test_a_row_does_not_depend_on_its_neighbours(make, X):
    model = make().fit(X)
    assert_alike(model.transform(X[5:8]), model.transform(X)[5:8])


def test_repeated_entries_are_summed(make, X):
    halves = csr_array((np.repeat(X.data / 2, 2), np.repeat(X.indices, 2), 2 * X.indptr), X.shape)
    assert_alike(make().fit_transform(halves), make().fit_transform(X))
    assert halves.nnz == 2 * X.nnz


def test_read_only_unsorted_rows_are_untouched(make, X):
    reverse = csr_array((X.data[::-1].copy(), X.indices[::-1].copy(), X.nnz - X.indptr[::-1]), X.shape)
    before = reverse.indices.copy()
    for part in (reverse.data, reverse.indices, reverse.indptr):
        part.flags.writeable = False
    model = make()
    assert_alike(model.fit_transform(reverse)[::-1], make().fit_transform(X))
    if hasattr(model, "perplexity"):
        assert model.perplexity(reverse) == pytest.approx(model.perplexity(X[::-1]), rel=1e-5)
    np.testing.assert_array_equal(reverse.indices, before)


def test_wide_indices_and_whole_numbers_are_accepted(make, X):
    small = X[:40, :30]
    wide = csr_array(
        (small.data.astype(np.int16), small.indices.astype(np.int64), small.indptr.astype(np.int64)),
        small.shape,
    )
    assert wide.indices.dtype == np.int64
    assert_alike(make().fit_transform(wide), make().fit_transform(small))


def test_reordered_columns_are_refused(make, X):
    frame = pd.DataFrame(X[:40, :6].toarray(), columns=range(2001, 2007))
    with pytest.raises(ValueError, match="same order"):
        make().fit(frame).transform(frame.iloc[:, ::-1])


def test_a_missing_cell_is_named(make, X):
    rows = X[:40, :6].toarray()
    rows[7, 2] = np.nan
    with pytest.raises(ValueError, match="NaN, first at row 7, column 2"):
        make().fit(rows)


def test_threads_do_not_change_the_answer(make, X):
    with threadpool_limits(1):
        alone = make().fit_transform(X)
    with threadpool_limits(2), ThreadPoolExecutor(2) as pool:
        for found in pool.map(lambda _: make().fit_transform(X), range(2)):
            np.testing.assert_allclose(found, alone, atol=1e-6 * alone.max())


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fit_works_after_a_fork(make, X):
    parent = make().fit(X).components_
    with multiprocessing.get_context("fork").Pool(1) as pool:
        child = pool.apply_async(make().fit, (X,)).get(timeout=120)
    np.testing.assert_allclose(child.components_, parent, atol=1e-6 * parent.max())


def test_a_model_file_holds_no_row_or_says_so(make, X, tmp_path, recwarn):
    rows = X[:60, :300].toarray() + np.random.default_rng(0).poisson(1, (60, 300))
    make().fit(rows).save(tmp_path / "model.fdm")
    assert not [warning for warning in recwarn if warning.category is TrainingDataWarning]
    arrays = [
        value for value in vars(fd.load(tmp_path / "model.fdm")).values() if isinstance(value, np.ndarray)
    ]
    assert all(len(rows) not in array.shape for array in arrays)
    basis = np.vstack([array for array in arrays if array.shape[-1] == 300]).T
    residuals = np.linalg.lstsq(basis, rows.T)[1]
    assert (residuals > 0.01 * (rows**2).sum(axis=1)).all()
    rows[0] = 300 * (np.arange(300) % 7 == 0)
    for revealed in (rows[1:5], rows):
        with pytest.warns(TrainingDataWarning, match="single training rows"):
            make().fit(revealed).save(tmp_path / "model.fdm")


def test_rows_of_zeros_change_nothing(make, X):
    rows = X[:200, :100].toarray()
    with_zeros = np.insert(rows, [0, 0, 77, 200], 0, axis=0)
    assert_alike(make().fit(with_zeros).components_, make().fit(rows).components_)
