import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.utils.estimator_checks import check_estimator

import fewdims as fd
from fewdims.base import TrainingDataWarning

X = np.random.default_rng(0).gamma(2, size=(300, 6)) * np.arange(1, 7)


def by_definition(distances, k):
    centring = np.eye(len(distances)) - 1 / len(distances)
    values, vectors = np.linalg.eigh(-0.5 * centring @ distances**2 @ centring)
    values, vectors = values[::-1][:k], vectors[:, ::-1][:, :k]
    return values, vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), range(k)]) * np.sqrt(values)


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "braycurtis", "seuclidean", "precomputed"])
def test_coordinates_are_those_of_the_doubly_centred_matrix(metric):
    name = "cityblock" if metric == "precomputed" else metric
    distances = cdist(X, X, name, **({"V": X.var(axis=0, ddof=1)} if name == "seuclidean" else {}))
    given = distances if metric == "precomputed" else X
    model, (values, coordinates) = fd.ClassicalMDS(3, metric=metric).fit(given), by_definition(distances, 3)
    assert_allclose(model.eigenvalues_, values)
    assert_allclose(model.explained_variance_ratio_, values / (distances**2).sum() * 600)
    assert_allclose(model.embedding_, coordinates, atol=1e-7)
    assert_allclose(model.transform(given[:9]), coordinates[:9], atol=1e-7)
    assert_allclose(model.dissimilarity_matrix_, distances, atol=1e-12)


def test_new_rows_keep_their_distances_where_the_space_has_room():
    model = fd.ClassicalMDS(6, metric="precomputed").fit(cdist(X[:50], X[:50]))
    distances = cdist(X[50:], X[:50])
    assert_allclose(cdist(model.transform(distances), model.embedding_), distances)


@pytest.mark.parametrize(
    ("given", "metric"), [([[0, 1, 5], [1, 0, 1], [5, 1, 0]], "precomputed"), ([[0], [1], [5]], "euclidean")]
)
def test_an_axis_that_does_not_exist_is_zero(given, metric):
    model = fd.ClassicalMDS(4, metric=metric).fit(given)
    assert model.eigenvalues_[0] > 0
    assert_array_equal(model.embedding_[:, 1:], np.zeros((3, 3)))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (X, "square"),
        ([[0, 1], [2, 0]], "symmetric"),
        ([[1, 0.5], [0.5, 1]], "to itself"),
        ([[0, -1], [-1, 0]], "Negative"),
        (csr_array([[0, 1], [1, 0]]), "sparse"),
    ],
)
def test_what_is_no_dissimilarity_matrix_is_refused(given, message):
    with pytest.raises(ValueError, match=message):
        fd.ClassicalMDS(metric="precomputed").fit(given)


@pytest.mark.parametrize(("metric", "holds_rows"), [("euclidean", False), ("seuclidean", True)])
def test_a_model_file_holds_the_rows_only_if_it_says_so(metric, holds_rows, tmp_path):
    model, path = fd.ClassicalMDS(metric=metric).fit(X), tmp_path / "mds.fdm"
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.save(path)
    assert [warning.category for warning in caught] == [TrainingDataWarning] * holds_rows
    assert (path.stat().st_size > X[:, :2].nbytes) == holds_rows
    assert_array_equal(fd.load(path).transform(X + 1), model.transform(X + 1))


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_estimator_contract(metric):
    check_estimator(fd.ClassicalMDS(metric=metric), on_skip=None)
