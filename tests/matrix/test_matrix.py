import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from threadpoolctl import threadpool_limits

from fewdims.matrix import as_matrix, blocks, moments, progress, sample_rows, take_rows
from fewdims.matrix.projected import project
from tests.reference import centred, dense, noise


@pytest.fixture(params=[np.asarray, sparse.csr_array])
def matrix(request):
    return as_matrix(request.param(noise(20_000, 60)))


def test_sweep_carries_state_and_merges_in_order(matrix):
    def step(block, state, factor):
        numbers, in_place = state
        in_place += 1
        return (numbers * factor, in_place), [numbers[0]]

    numbers, counters = np.arange(20_000), np.zeros(20_000)
    (doubled, same), firsts = matrix.sweep(step, 2, state=(numbers, counters), cells=2**18)
    assert len(firsts) > 2
    assert firsts == sorted(firsts)
    assert_array_equal(doubled, 2 * numbers)
    assert same is counters
    assert_array_equal(counters, 1)


def test_map_is_lazy_and_row_wise(matrix):
    calls = []
    mapped = matrix.map(lambda block: calls.append(1) or block[:, :3] * 2)
    assert not calls
    assert mapped.shape == (20_000, 3)
    assert_array_equal(dense(mapped.collect()), noise(20_000, 60)[:, :3] * 2)


def test_transposed(matrix, either_side):
    assert_array_equal(blocks.to_dense(matrix.transposed().collect()), noise(20_000, 60).T)


def test_rows_by_number(matrix):
    numbers = np.array([19_999, 3, 3, 12_000])
    for source in matrix, matrix.map(lambda block: block):
        assert_array_equal(dense(take_rows(source, numbers)), noise(20_000, 60)[numbers])
    rows, numbers = sample_rows(matrix, 10, seed=0)
    assert_array_equal(dense(rows), noise(20_000, 60)[np.unique(numbers)])


def test_progress_is_reported(matrix):
    seen = []
    with threadpool_limits(1), progress.watching(lambda *event: seen.append(event)):
        moments(matrix)
    assert seen[-1][1] == seen[-1][2] == len(seen)


@given(cut=st.integers(1, 49), mean=st.sampled_from([0, 1e9]), full=st.booleans())
def test_moments_of_parts_merge_into_those_of_the_whole(cut, mean, full):
    X = np.sort(noise(50, 3), axis=0) + mean
    merged = moments(as_matrix(X[:cut]), full=full) + moments(as_matrix(X[cut:]), full=full)
    scatter = centred(X).T @ centred(X)
    assert_allclose(merged.scatter, scatter if full else scatter.diagonal(), rtol=1e-12)
    assert_allclose(merged.mean, X.mean(axis=0), rtol=1e-15, atol=1e-15)


def test_an_outlier_of_no_weight_costs_no_digits():
    X, weights = noise(50, 3), np.r_[0, np.ones(49)]
    X[0] = 1e9
    assert_allclose(moments(as_matrix(X), weights).scatter, 48 * np.cov(X[1:].T), rtol=1e-12)


def test_indices_out_of_range_are_refused():
    with pytest.raises(ValueError, match="damaged"):
        as_matrix(sparse.csr_array(([1.0], [9], [0, 1]), shape=(1, 3)))


@pytest.mark.parametrize("layout", [sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize("repeated", [False, True])
def test_a_large_sparse_matrix_keeps_its_cells(layout, repeated, either_side):
    X = layout(sparse.random_array((900, 800), density=0.2, rng=0))
    if repeated:
        X.indices[X.indptr[-2] + 1] = X.indices[X.indptr[-2]]
    rows = as_matrix(X).collect()
    assert rows.nnz == X.nnz - repeated
    np.testing.assert_array_equal(rows.toarray(), X.toarray())


@pytest.mark.parametrize(("shape", "k"), [((70_001, 9), 3), ((1_503, 3), 401), ((41, 13_000), 5)])
def test_a_bad_cell_spoils_only_its_own_row_of_a_product(shape, k, either_side):
    random = np.random.default_rng(0)
    X, right = random.random(shape), random.random((shape[1], k))
    X[len(X) // 2, -1] = np.nan
    found = project(as_matrix(X), X[0], right, right[0], X.dtype).collect()
    np.testing.assert_allclose(found, (X - X[0]) @ right + right[0], atol=1e-9)
