import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import decomposition

import fewdims as fd
from tests.reference import assert_follows_scikit_learn, noise


def test_follows_scikit_learn():
    assert_follows_scikit_learn(fd.TruncatedSVD())


@pytest.mark.parametrize("density", [0.02, 1])
def test_agrees_with_scikit_learn(density):
    X = sparse.random_array((400, 300), density=density, format="csr", rng=0)
    X.data += 3
    ours, theirs = fd.TruncatedSVD(5).fit(X), decomposition.TruncatedSVD(5, algorithm="arpack").fit(X)
    for name in "components_", "singular_values_", "explained_variance_", "explained_variance_ratio_":
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-8)
    scores = ours.transform(X)
    assert_allclose(scores, theirs.transform(X), atol=1e-7)
    assert_allclose(ours.inverse_transform(scores), theirs.inverse_transform(scores), atol=1e-7)


def test_share_is_of_the_sum_of_squares():
    assert fd.TruncatedSVD(0.8).fit(np.diag(np.sqrt([5, 2, 2, 1]))).n_components_ == 3


def test_nan_is_refused_with_its_place():
    X = noise(9, 4)
    X[3, 1] = np.nan
    with pytest.raises(ValueError, match="NaN, first at row 3, column 1"):
        fd.TruncatedSVD().fit(X)
