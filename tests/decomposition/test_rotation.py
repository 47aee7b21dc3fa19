import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.datasets import load_wine

import fewdims as fd
from fewdims.decomposition.rotation import METHODS, rotate

WINE = load_wine().data


def turned(loadings, seed=0):
    return loadings @ np.linalg.qr(np.random.default_rng(seed).normal(size=loadings.shape[1:] * 2))[0]


@pytest.mark.parametrize("method", ["varimax", "promax"])
def test_rotations_match_r(data, method):
    expected = json.loads((data / "tables/expected.json").read_text())["holzinger_swineford"]
    found = rotate(turned(np.array(expected["varimax_loadings"])), method)
    # R stops turning at a gain of 1e-5, which leaves its loadings this far from the optimum.
    assert_allclose(found.loadings, expected[f"{method}_loadings"], atol=2e-3)


@pytest.mark.parametrize("method", METHODS)
def test_simple_structure_is_recovered(method):
    simple = np.kron(np.diag([0.9, 0.8, 0.6]), np.linspace(0.6, 1, 4)[:, None])
    assert_allclose(rotate(turned(simple), method).loadings, simple, atol=1e-6)


def test_oblimin_recovers_correlated_factors():
    simple, correlations = np.kron(np.diag([0.9, 0.7]), np.ones((3, 1))), np.array([[1, 0.4], [0.4, 1]])
    found = rotate(turned(simple @ np.linalg.cholesky(correlations)), "oblimin")
    assert_allclose(found.loadings, simple, atol=1e-6)
    assert_allclose(found.correlations, correlations, atol=1e-6)
    assert_allclose(found.structure, simple @ correlations, atol=1e-6)


@given(st.integers(0, 1000), st.integers(2, 8), st.sampled_from(["varimax", "quartimax"]))
def test_no_angle_beats_the_one_found(seed, n_rows, method):
    loadings = np.random.default_rng(seed).normal(size=(n_rows, 2))

    def criterion(pairs):
        squares = np.stack([pairs.real, pairs.imag]) ** 2
        return np.sum(squares.var(axis=-1) if method == "varimax" else np.mean(squares**2, axis=-1), axis=0)

    best = criterion(np.outer(np.exp(1j * np.linspace(0, np.pi / 2, 500)), loadings @ [1, 1j])).max()
    assert criterion(rotate(loadings, method, normalize=False).loadings @ [1, 1j]) > best - 1e-9


def test_a_symmetric_start_is_left():
    loadings = rotate(np.array([[0.8, 0.6], [0.8, -0.6]]), "varimax").loadings
    assert_allclose(np.sort(loadings), np.array([[0.2, 1.4]] * 2) / np.sqrt(2), atol=1e-7)


@pytest.mark.parametrize("rotation", ["varimax", "promax"])
@pytest.mark.parametrize("whiten", [False, True])
def test_a_rotated_pca_is_the_same_model_on_other_axes(rotation, whiten):
    plain = fd.PCA(3, scale=True).fit(WINE)
    model = fd.PCA(3, scale=True, whiten=whiten, rotation=rotation).fit(WINE)
    scores, loadings = model.transform(WINE), plain.components_.T * np.sqrt(plain.explained_variance_)
    assert_allclose(model.inverse_transform(scores), plain.inverse_transform(plain.transform(WINE)))
    assert_allclose(model.score_samples(WINE), plain.score_samples(WINE))
    assert_allclose(model.rotation_.loadings, rotate(loadings, rotation).loadings, atol=1e-7)
    assert_allclose(np.corrcoef(scores.T), model.rotation_.correlations, atol=1e-10)
    assert_allclose(scores.var(axis=0, ddof=1), 1 if whiten else np.sum(model.rotation_.loadings**2, axis=0))
    assert_allclose(np.linalg.norm(model.components_, axis=1), 1)
    assert_allclose(model.explained_variance_ratio_.sum(), plain.explained_variance_ratio_.sum())
    assert (np.diff(model.explained_variance_) <= 0).all()


@pytest.mark.parametrize("rotation", ["varimax", "promax"])
def test_null_components_stay_out_of_the_rotation(rotation):
    X = np.column_stack([WINE[:, :3], WINE[:, 0] + WINE[:, 1], np.ones(len(WINE))])
    model = fd.PCA(rotation=rotation, whiten=True)
    scores = model.fit_transform(X)
    assert not scores[:, 3:].any()
    assert_allclose(model.inverse_transform(scores), X)


def test_an_unknown_rotation_is_refused():
    with pytest.raises(ValueError, match="rotation must be one of"):
        fd.PCA(2, rotation="spin").fit(WINE)
