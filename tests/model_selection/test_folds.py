import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array
from sklearn.datasets import load_digits, load_iris, load_wine
from sklearn.metrics import adjusted_rand_score

import fewdims as fd
from fewdims.io.archive.files import read_archive
from fewdims.matrix import as_matrix
from fewdims.model_selection.folds import UNUSED, consecutive_folds, make_folds, shuffled_folds
from fewdims.model_selection.replicates import replicate_groups
from tests.reference import noise


@given(st.lists(st.integers(0, 9), min_size=4, max_size=40), st.integers(2, 6), st.booleans())
def test_a_group_lies_in_one_fold_and_no_fold_is_empty(groups, count, stratify):
    groups = np.array(groups)
    folds = shuffled_folds(len(groups), count, 0, groups % 2 if stratify else None, groups)
    assert all(len(set(folds.assignment[groups == group])) == 1 for group in set(groups))
    assert folds.sizes[: folds.count].all()


@given(st.sets(st.integers(0, 49), max_size=30))
def test_consecutive_folds_share_the_used_rows_evenly(unused):
    unused = np.array(sorted(unused), int)
    folds = consecutive_folds(as_matrix(np.zeros((50, 1))), 10, unused)
    assert_array_equal(np.flatnonzero(folds.assignment == UNUSED), unused)
    assert (np.diff(np.delete(folds.assignment, unused)) >= 0).all()
    assert np.ptp(folds.sizes[:10]) <= 1


@pytest.mark.parametrize(
    "convert", [np.asarray, csr_array, lambda X: np.where(np.eye(*X.shape) * (np.arange(80) < 4), np.nan, X)]
)
@pytest.mark.parametrize("copies", [2, 5])
def test_near_copies_are_found_in_any_units(copies, convert):
    samples = np.random.default_rng(0).permutation(np.arange(30 * copies) // copies)
    X = (noise(30, 80)[samples] + 0.1 * noise(len(samples), 80, 1)) * np.geomspace(1, 1e6, 80)
    assert adjusted_rand_score(samples, replicate_groups(as_matrix(convert(X)))) > 0.95


@pytest.mark.parametrize("load", [load_iris, load_wine, load_digits])
def test_ordinary_tables_have_no_replicates(load):
    assert replicate_groups(as_matrix(load().data)) is None


def test_a_small_class_that_stands_apart_is_not_a_replicate():
    classes = np.arange(40) // 5
    X = 20 * noise(8, 10)[classes] + noise(40, 10, 1)
    assert replicate_groups(as_matrix(X), classes.astype(str), classes) is None


@pytest.mark.parametrize(
    ("cv", "groups", "message"),
    [
        (5, [1] * 6, "one group"),
        (5, [1, 2], "6 rows"),
        ([([0, 1], [1, 2])], None, "both"),
        ([], None, "at least one split"),
        (2.5, None, "whole number"),
    ],
)
def test_refusals(cv, groups, message):
    with pytest.raises(ValueError, match=message):
        make_folds(cv, as_matrix(noise(6, 2)), np.zeros(6), groups, 0, stratify=False)


def arrays_in(node):
    if isinstance(node, np.ndarray):
        yield node
    elif isinstance(node, dict | list | tuple):
        for item in node.values() if isinstance(node, dict) else node:
            yield from arrays_in(item)


@pytest.mark.parametrize("n_columns", [100, 300])
@pytest.mark.parametrize(
    "model",
    [
        fd.LinearDiscriminantAnalysis(),
        fd.PCRegressor(),
        fd.PCClassifier(),
        fd.PLSRegression(),
        fd.AnomalyDetector(2),
    ],
    ids=lambda model: type(model).__name__,
)
def test_no_training_row_can_be_rebuilt_from_a_model_file(model, n_columns, tmp_path):
    X = noise(21, n_columns)
    model.fit(X, np.arange(21) % 3).save(tmp_path / "model.fdm")
    arrays = [array for array in arrays_in(read_archive(tmp_path / "model.fdm")) if array.dtype.kind == "f"]
    assert not any(21 in array.shape for array in arrays)
    sides = (side for array in arrays for side in (np.atleast_2d(array), np.atleast_2d(array).T))
    vectors = np.vstack([side for side in sides if side.shape[1] == n_columns]).T
    residuals = X.T - vectors @ np.linalg.lstsq(vectors, X.T)[0]
    assert (np.linalg.norm(residuals, axis=0) > 0.3 * np.linalg.norm(X, axis=1)).all()
