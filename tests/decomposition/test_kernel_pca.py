import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn import decomposition
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils.estimator_checks import check_estimator

import fewdims as fd
from fewdims.base import TrainingDataWarning
from fewdims.matrix import memory_limit

X = np.random.default_rng(0).normal(size=(400, 6)) * np.linspace(0.5, 1.5, 6)
NEW = X[:30] + 0.2


@pytest.mark.parametrize("kind", [np.asarray, csr_array])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid", "cosine"])
def test_the_answer_is_scikit_learns(kernel, kind):
    options = {"kernel": kernel, "fit_inverse_transform": kernel != "sigmoid"}
    ours, theirs = fd.KernelPCA(4, **options), decomposition.KernelPCA(4, eigen_solver="dense", **options)
    assert_allclose(ours.fit_transform(kind(X)), theirs.fit_transform(X), atol=1e-7)
    assert_allclose(ours.eigenvalues_, theirs.eigenvalues_)
    scores = theirs.transform(NEW)
    assert_allclose(ours.transform(kind(NEW)), scores, atol=1e-7)
    if options["fit_inverse_transform"]:
        assert_allclose(ours.inverse_transform(scores), theirs.inverse_transform(scores), atol=1e-5)


def test_a_precomputed_or_callable_kernel_is_the_named_one():
    rows = X[:40]
    expected, given = fd.KernelPCA(3, kernel="rbf").fit(rows).transform(NEW), rbf_kernel(rows)
    assert_allclose(
        fd.KernelPCA(3, kernel="precomputed").fit(given).transform(rbf_kernel(NEW, rows)), expected
    )
    assert_array_equal(given, rbf_kernel(rows))
    model = fd.KernelPCA(
        3, kernel=lambda a, b, c: np.exp(-c * np.sum((a - b) ** 2)), kernel_params={"c": 1 / 6}
    )
    assert_allclose(model.fit(rows).transform(NEW), expected)


def test_the_linear_kernel_is_pca_even_beside_a_large_mean():
    model, pca = fd.KernelPCA().fit(X + 1e8), fd.PCA().fit(X)
    assert_allclose(model.explained_variance_ratio_, pca.explained_variance_ratio_, rtol=1e-6)
    assert_allclose(np.abs(model.transform(NEW + 1e8)), np.abs(pca.transform(NEW)), atol=1e-5)


def test_null_components_score_zero_or_are_dropped():
    assert_array_equal(fd.KernelPCA(8).fit(X).transform(NEW)[:, 6:], 0)
    assert fd.KernelPCA(8, remove_zero_eig=True).fit(X).transform(NEW).shape == (30, 6)


def test_gamma_scale_suits_any_units():
    model = fd.KernelPCA(3, kernel="rbf", gamma="scale")
    assert_allclose(model.fit_transform(X * 1e5), model.fit_transform(X), atol=1e-7)
    assert model.gamma_ == pytest.approx(1 / X.var(axis=0).sum())


def test_a_kernel_matrix_that_cannot_fit_is_refused_with_advice():
    with memory_limit(10**8), pytest.raises(MemoryError, match="Fit a sample"):
        fd.KernelPCA(2).fit(np.zeros((50_000, 2)))


def test_a_model_file_says_that_it_holds_the_rows(tmp_path):
    model = fd.KernelPCA(3, kernel="rbf", fit_inverse_transform=True).fit(X)
    with pytest.warns(TrainingDataWarning, match="training rows"):
        model.save(tmp_path / "kernel.fdm")
    loaded = fd.load(tmp_path / "kernel.fdm")
    assert_array_equal(loaded.transform(NEW), model.transform(NEW))
    assert_array_equal(loaded.inverse_transform(NEW[:, :3]), model.inverse_transform(NEW[:, :3]))


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_estimator_contract(kernel):
    check_estimator(fd.KernelPCA(kernel=kernel), on_skip=None)
