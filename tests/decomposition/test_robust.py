import array_api_strict
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

import fewdims as fd
from fewdims.decomposition.robust import find_outliers, inlier_weights
from fewdims.matrix import as_matrix
from tests.reference import noise

FAULTY = np.arange(0, 600, 10)


def low_rank(n_rows=600, n_columns=20, seed=0):
    return noise(n_rows, 3, seed) @ noise(3, n_columns, 99) + 0.3 * noise(n_rows, n_columns, seed + 50)


def outliers(X):
    return find_outliers(as_matrix(X))


def with_faults(kind, seed=0):
    X = low_rank(seed=seed)
    if kind == "biased sensor":
        X[FAULTY, 3] += 5
    elif kind == "tight cluster":
        X[FAULTY] = 2 * noise(1, 20, 7) + X[FAULTY] / 100
    elif kind == "broken correlations":
        X[FAULTY] *= np.sign(noise(60, 20, 8))
        X[FAULTY] += noise(60, 20, 9)
    else:
        X[FAULTY, np.arange(60) % 20] = np.geomspace(100, 1e300, 60)
    return X


@pytest.mark.parametrize("kind", ["biased sensor", "tight cluster", "broken correlations", "gross values"])
@pytest.mark.parametrize("seed", range(3))
def test_a_tenth_of_faulty_rows_are_found(kind, seed):
    found = outliers(with_faults(kind, seed))
    assert np.isin(FAULTY, found).all()
    assert len(found) <= len(FAULTY) + 6


@pytest.mark.parametrize("shape", [(20, 6), (400, 3), (400, 30), (50, 100), (40, 600)])
def test_clean_rows_are_kept(shape):
    assert len(outliers(noise(*shape))) + len(outliers(low_rank(*shape))) <= 1


def test_heavy_tails_flags_and_counts_are_no_faults():
    random = np.random.default_rng(0)
    assert len(outliers(random.standard_t(4, (2000, 6)))) < 20
    assert not len(outliers(np.column_stack([low_rank(), random.random(600) < 0.05])))
    assert len(outliers(sparse.csr_array(random.poisson(0.05, (600, 100))))) <= 3


@pytest.mark.parametrize("in_subspace", [False, True])
def test_a_mode_of_a_fifth_of_the_rows_is_normal_and_the_faults_beside_it_are_not(in_subspace):
    X, faulty = low_rank(1000), np.arange(0, 1000, 33)
    X[800:] += 12 * noise(3, 20, 99)[0] if in_subspace else 5 * noise(1, 20, 4)
    assert len(outliers(X)) <= 5
    X[faulty, np.arange(len(faulty)) % 20] += 30
    found = outliers(X)
    assert np.isin(faulty, found).all()
    assert len(found) <= len(faulty) + 5


def test_a_fifth_of_scattered_faults_are_no_mode():
    X, faulty = low_rank(), np.arange(0, 600, 5)
    X[faulty] += 10 * noise(120, 20, 3)
    assert np.isin(faulty, outliers(X)).all()


def test_pca_and_the_detector_leave_out_the_same_rows_of_a_drifting_series():
    X = np.cumsum(noise(1000, 20), axis=0) + noise(1000, 20, 1)
    X[[5, 700], 3] += 200
    found = fd.PCA(3, robust=True).fit(X).outliers_
    assert_array_equal(found, [5, 700])
    assert_array_equal(fd.AnomalyDetector().fit(X).outliers_, found)


def test_the_few_rows_that_differ_from_a_resting_state_are_kept():
    assert not len(outliers(np.vstack([np.ones((50, 5)), noise(10, 5)])))


@settings(max_examples=8)
@given(st.lists(st.integers(-150, 150), min_size=20, max_size=20))
def test_free_of_units(powers):
    X = with_faults("tight cluster")[:200]
    assert_array_equal(outliers((X + 1000) * 10.0 ** np.array(powers)), outliers(X))


def test_missing_values_hide_no_fault():
    X = with_faults("tight cluster")
    X[noise(600, 20, 5) > 1] = np.nan
    X[1] = np.nan
    assert_array_equal(outliers(X), FAULTY)
    X[:, 4] = np.nan
    with pytest.raises(ValueError, match="Every value in column 4 is missing"):
        outliers(X)


def test_a_sample_finds_the_faults_of_all_the_rows_on_any_storage(tmp_path):
    X, faulty = low_rank(9000, 8), np.arange(0, 9000, 13)
    X[faulty, 2] += 20
    np.save(tmp_path / "rows.npy", X)
    expected = outliers(X)
    assert np.isin(faulty, expected).all()
    assert len(expected) <= len(faulty) + 9
    lazy = da.from_array(X, (2000, -1))
    for rows in (fd.scan(tmp_path / "rows.npy"), lazy, sparse.csr_array(X), array_api_strict.asarray(X)):
        assert_array_equal(outliers(rows), expected)
    assert_array_equal(np.flatnonzero(inlier_weights(as_matrix(lazy), expected).compute() == 0), expected)


def test_octane_has_six_samples_with_added_alcohol(data):
    spectra = pd.read_csv(data / "tables/octane.csv").drop(columns="y")
    assert_array_equal(outliers(spectra) + 1, [25, 26, 36, 37, 38, 39])
