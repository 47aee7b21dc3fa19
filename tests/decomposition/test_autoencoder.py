import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.linalg import subspace_angles
from sklearn.datasets import load_digits, load_wine
from sklearn.exceptions import ConvergenceWarning

import fewdims as fd
from tests.reference import assert_follows_scikit_learn, centred, noise


def test_follows_scikit_learn():
    assert_follows_scikit_learn(fd.LinearAutoencoder(1))


@pytest.mark.parametrize(
    ("X", "k", "scale"),
    [(load_digits().data, 10, False), (load_wine().data, 3, True), (noise(30, 200) + 1e6, 3, False)],
)
def test_it_reaches_the_subspace_and_error_of_pca(X, k, scale):
    model, unit = fd.LinearAutoencoder(k, scale=scale).fit(X), X.std(axis=0, ddof=1) if scale else 1
    _, values, axes = np.linalg.svd(centred(X, scale), full_matrices=False)
    error = np.mean(((model.inverse_transform(model.transform(X)) - X) / unit) ** 2)
    assert subspace_angles((model.decoder_ / unit).T, axes[:k].T).max() < 1e-4
    assert_allclose([error, model.loss_], np.sum(values[k:] ** 2) / X.size, rtol=1e-8)
    assert model.loss_curve_[0] == pytest.approx(np.sum(values**2) / X.size, rel=0.02)
    assert (np.diff(model.loss_curve_) <= 0).all()


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("X", [noise(20, 60), noise(80, 4) @ noise(4, 60, 1)], ids=["wide", "collinear"])
def test_new_rows_outside_the_span_of_the_old_are_rebuilt_as_by_pca(X, convert):
    new, models = noise(5, 60, 2), (fd.LinearAutoencoder(3).fit(convert(X)), fd.PCA(3).fit(X))
    assert_allclose(*(model.inverse_transform(model.transform(new)) for model in models), atol=1e-4)


def test_the_start_is_random_but_the_reconstruction_is_not():
    X = noise(60, 6) * np.arange(1, 7)
    first, second = (fd.LinearAutoencoder(random_state=seed).fit(X) for seed in (0, 1))
    assert not np.allclose(first.encoder_, second.encoder_, atol=0.01)
    assert_allclose(first.encoder_ @ first.decoder_, second.encoder_ @ second.decoder_, atol=1e-5)


@pytest.mark.parametrize("change", [sparse.csr_array, lambda X: X * 1e160])
def test_a_constant_column_gets_no_weight_in_any_storage_or_unit(change):
    X = np.column_stack([noise(60, 4) @ noise(4, 4, 1), np.full(60, 0.1)])
    model, plain = (fd.LinearAutoencoder(scale=True).fit(rows) for rows in (change(X), X[:, :4]))
    assert not model.encoder_[-1].any()
    assert_allclose((model.encoder_ @ model.decoder_)[:4, :4], plain.encoder_ @ plain.decoder_, atol=1e-5)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("shape", [(9, 1), (2, 5)])
def test_rows_on_a_line_are_rebuilt_exactly(shape, seed):
    assert fd.LinearAutoencoder(1, random_state=seed).fit(noise(*shape)).loss_ < 1e-12


def test_columns_of_very_different_sizes_need_few_steps():
    assert fd.LinearAutoencoder(3).fit(load_wine().data).n_iter_ < 500


def test_stopping_short_warns():
    with pytest.warns(ConvergenceWarning, match="After 3 steps"):
        fd.LinearAutoencoder(max_iter=3).fit(noise(50, 8))
