import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer

import fewdims as fd
from fewdims.matrix import as_matrix, require_finite
from fewdims.preprocessing import Imputer
from fewdims.preprocessing.imputation import apply_imputing, fit_imputing

rng = np.random.default_rng(0)
LOADINGS = rng.normal(size=(2, 10))
UNITS = 10.0 ** np.arange(-4, 6)
FULL = (rng.normal(size=(400, 2)) @ LOADINGS + 0.3 * rng.normal(size=(400, 10)) + 5) * UNITS
HIDDEN = rng.random(FULL.shape) < 0.1
X = np.where(HIDDEN, np.nan, FULL)


def column_means(matrix):
    require_finite(matrix)
    return matrix.collect().mean(axis=0)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_it_is_about_as_good_as_chained_regressions_in_any_units():
    filled = Imputer().fit_transform(X)
    assert_array_equal(filled[~HIDDEN], FULL[~HIDDEN])
    peers = IterativeImputer().fit_transform(X / UNITS)
    assert np.linalg.norm((filled - FULL) / UNITS) < 1.1 * np.linalg.norm(peers - FULL / UNITS)


def test_a_row_does_not_depend_on_its_batch_or_on_the_file(tmp_path):
    imputer = Imputer().fit(X)
    imputer.save(tmp_path / "imputer.fdm")
    loaded = fd.load(tmp_path / "imputer.fdm")
    assert_allclose(np.vstack([loaded.transform(row[None]) for row in X[:9]]), imputer.transform(X)[:9])
    assert_allclose(loaded.transform(np.full((1, 10), np.nan))[0] / UNITS, 5, atol=0.3)


@pytest.mark.parametrize("shape", [(3, 4), (4, 2), (30, 1), (5, 40)])
def test_tiny_tables(shape):
    table = np.random.default_rng(1).normal(size=shape)
    table[1, 0] = np.nan
    assert np.isfinite(Imputer().fit_transform(table)).all()


def test_sparse_data_gets_column_means():
    filled = Imputer().fit_transform(sp.csr_array([[0, 1.0], [np.nan, 0], [3, 0]]))
    assert (filled.nnz, filled.toarray().tolist()) == (3, [[0, 1], [1.5, 0], [3, 0]])


def test_an_empty_column_and_infinity_are_named():
    frame = pd.DataFrame({"a": [1.0, 2, 3], "b": np.nan})
    with pytest.raises(ValueError, match="Every value in column 'b' is missing"):
        Imputer().fit(frame)
    with pytest.raises(ValueError, match=r"infinity.*column 'b'"):
        Imputer().fit(frame.assign(b=[np.nan, np.inf, 1]))


def test_an_estimator_imputes_only_when_it_must():
    assert fit_imputing(column_means, as_matrix(FULL))[1] is None
    means, imputer = fit_imputing(column_means, as_matrix(X))
    assert_allclose(means, FULL.mean(axis=0), rtol=0.01)
    assert_allclose(apply_imputing(column_means, as_matrix(X), imputer, means), means)
    with pytest.warns(UserWarning, match="fitted on complete data"):
        found = apply_imputing(column_means, as_matrix(X), None, np.zeros(10))
    assert_allclose(found, np.nan_to_num(X).mean(axis=0))


def test_rows_of_weight_zero_are_as_if_absent():
    spoilt, weights = np.vstack([X, np.full((2, 10), 1e30)]), np.append(np.ones(len(X)), [0, 0])
    imputer = fit_imputing(column_means, as_matrix(spoilt), weights=weights)[1]
    assert_allclose(imputer.transform(X), Imputer().fit_transform(X), rtol=1e-3)
