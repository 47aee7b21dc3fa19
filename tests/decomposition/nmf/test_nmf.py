"""Small inputs are worked in float64, and large ones in float32 and in several blocks."""

import warnings

import array_api_strict as xp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.optimize import lsq_linear, minimize, nnls
from scipy.sparse import csr_array
from scipy.special import kl_div
from sklearn import decomposition
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import fewdims as fd
from fewdims.decomposition.nmf.initialization import initial_factors
from fewdims.decomposition.nmf.validation import check_non_negative
from tests.reference import assert_follows_scikit_learn, dense

LOSSES = ["frobenius", "kullback-leibler"]
SHAPES = {"small": (80, 30), "large": (701, 403)}


def planted(n_rows, n_columns, k=5, seed=0):
    random = np.random.default_rng(seed)
    return random.gamma(0.4, size=(n_rows, k)) @ random.gamma(0.4, size=(k, n_columns))


def counts(size, seed=0):
    return np.random.default_rng(seed).poisson(planted(*SHAPES[size], seed=seed) / 2).astype(float)


def loss_of(X, W, H, loss):
    X, Y = dense(X), dense(W) @ dense(H)
    return np.sum((X - Y) ** 2) / 2 if loss == "frobenius" else kl_div(X, np.maximum(Y, 1e-300)).sum()


def peer(k, loss, **options):
    return decomposition.NMF(k, beta_loss=loss, solver="cd" if loss == "frobenius" else "mu", **options)


@pytest.fixture(autouse=True)
def _warnings_are_errors():
    with warnings.catch_warnings():
        warnings.simplefilter("error", ConvergenceWarning)
        yield


@pytest.mark.parametrize("loss", LOSSES)
def test_scikit_learns_contract(loss):
    assert_follows_scikit_learn(fd.NMF(2, beta_loss=loss))


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("size", SHAPES)
@pytest.mark.parametrize("store", [np.asarray, csr_array])
def test_the_loss_is_reported_truly_and_is_as_low_as_scikit_learns(loss, size, store):
    X, model = counts(size), fd.NMF(5, beta_loss=loss)
    W = model.fit_transform(store(X))
    assert min(W.min(), model.components_.min()) >= 0
    ours = loss_of(X, W, model.components_, loss)
    assert model.reconstruction_err_ == pytest.approx(np.sqrt(2 * ours), rel=1e-5)
    with warnings.catch_warnings(action="ignore"):
        assert ours <= 1.002 * peer(5, loss, random_state=0).fit(X).reconstruction_err_ ** 2 / 2
    np.testing.assert_array_equal(W, model.transform(store(X)))
    np.testing.assert_allclose(model.inverse_transform(W), W @ model.components_, atol=1e-10)


@pytest.mark.parametrize("size", SHAPES)
def test_weights_are_the_non_negative_least_squares(size):
    model, new = fd.NMF(7).fit(counts(size)), counts(size, seed=1)
    exact = [nnls(model.components_.T, row)[0] for row in new]
    np.testing.assert_allclose(model.transform(new), exact, atol=1e-7)
    np.testing.assert_allclose(model.transform(csr_array(new)), exact, atol=1e-7)
    for count in (1, 9):
        np.testing.assert_allclose(model.transform(new[:count]), exact[:count], atol=1e-7)
        np.testing.assert_allclose(model.transform(csr_array(new[:count])), exact[:count], atol=1e-7)


@pytest.mark.parametrize("loss", LOSSES)
def test_one_sparse_row_pays_for_the_columns_that_it_lacks(loss):
    X = counts("small")
    model = fd.NMF(5, beta_loss=loss, alpha_W=0.01, l1_ratio=0.5).fit(X)
    for row in (X[:1], X[1:2], 0 * X[:1]):
        np.testing.assert_allclose(model.transform(csr_array(row)), model.transform(row), atol=1e-9)


@pytest.mark.parametrize("n_rows", [50, 9000], ids=SHAPES)
def test_weights_are_exact_for_parts_that_are_nearly_alike(n_rows, either_side):
    random, model = np.random.default_rng(0), fd.NMF(8, max_iter=1, tol=0).fit(counts("small"))
    model.components_ = H = 1 + 0.02 * random.random((8, 30))
    X = random.gamma(0.2, size=(n_rows, 8)) @ H + 0.01 * random.random((n_rows, 30))
    np.testing.assert_allclose(model.transform(X)[-50:], [nnls(H.T, row)[0] for row in X[-50:]], atol=1e-6)


@settings(max_examples=40)
@given(
    arrays(float, st.tuples(st.integers(1, 6), st.just(4)), elements=st.integers(0, 3)),
    arrays(float, 4, elements=st.integers(0, 9)),
)
def test_repeated_and_dead_parts_still_give_the_least_error(H, row):
    model = fd.NMF(len(H), max_iter=1, tol=0).fit(np.ones((2, 4)))
    model.components_ = H
    error = np.linalg.norm(model.transform([row]) @ H - row)
    assert error == pytest.approx(lsq_linear(H.T, row, (0, np.inf), "bvls").cost ** 0.5 * 2**0.5, abs=1e-7)


@pytest.mark.parametrize("size", SHAPES)
@pytest.mark.parametrize(("alpha", "share"), [(0, 0), (0.05, 1), (0.05, 0.3)])
def test_divergence_weights_match_a_general_optimiser(size, alpha, share):
    X = counts(size)
    model = fd.NMF(5, beta_loss=1, alpha_W=alpha, alpha_H=0.001, l1_ratio=share).fit(csr_array(X))
    H, strength = model.components_, alpha * X.shape[1]

    def cost(w, row):
        return loss_of(row, w, H, 1) + strength * (share * w.sum() + (1 - share) * w @ w / 2)

    for row, w in zip(X[:6], model.transform(csr_array(X)), strict=False):
        best = minimize(cost, np.ones(5), (row,), bounds=[(1e-12, None)] * 5)
        assert cost(w, row) <= best.fun + 1e-4 * row.sum() + 1e-9


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("size", SHAPES)
def test_penalties_mean_what_scikit_learns_do(loss, size):
    X, options = counts(size), {"alpha_W": 0.004, "alpha_H": 0.002, "l1_ratio": 0.4}

    def cost(model):
        factors = model.fit_transform(X), model.components_
        strengths = 0.004 * X.shape[1], 0.002 * len(X)
        penalties = [
            a * (0.4 * F.sum() + 0.3 * np.sum(F**2)) for a, F in zip(strengths, factors, strict=True)
        ]
        return loss_of(X, *factors, loss) + sum(penalties)

    with warnings.catch_warnings(action="ignore"):
        theirs = cost(peer(5, loss, random_state=0, tol=1e-6, max_iter=300, **options))
    assert cost(fd.NMF(5, beta_loss=loss, tol=1e-5, **options)) <= 1.001 * theirs


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("init", ["rotated", "nndsvd", "nndsvda", "nndsvdar", "random", "counts"])
def test_every_start_recovers_planted_parts(loss, init):
    X = planted(80, 30)
    model = fd.NMF(5, init=init, beta_loss=loss)
    assert np.linalg.norm(X - model.fit_transform(X) @ model.components_) < 0.01 * np.linalg.norm(X)


@pytest.mark.parametrize("n_columns", [12, 3000])
def test_the_default_start_points_at_parts_that_do_not_overlap(n_columns):
    random = np.random.default_rng(0)
    H = random.random(n_columns) * (np.arange(n_columns) % 4 == np.arange(4)[:, None])
    X = random.gamma(1, size=(30, 4)) @ H
    parts = initial_factors(check_non_negative(fd.matrix.as_matrix(X), "NMF"), 4, "rotated", 0)[1]
    assert np.corrcoef(H, parts.T)[:4, 4:].max(axis=1).min() > 0.999


def test_there_may_be_more_parts_than_the_rank():
    X = np.array([[1, 1, 0, 0], [1, 0, 1, 0], [0, 1, 0, 1], [0, 0, 1, 1]])  # Its rank is 3, and it needs 4.
    assert fd.NMF(4).fit(X).relative_error_ < 1e-3


def test_a_custom_start_is_used_and_left_alone():
    random = np.random.default_rng(0)
    W, H = random.random((40, 3)), random.random((3, 9))
    W.flags.writeable = H.flags.writeable = False
    np.testing.assert_allclose(fd.NMF(init="custom").fit(W @ H, W=W, H=H).components_, H, atol=1e-9)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("scale", [255, 1e-9, 1e160, 1e-160])
def test_units_do_not_matter(loss, scale):
    X = planted(80, 30)

    def error(unit):
        model = fd.NMF(5, beta_loss=loss)
        return np.linalg.norm(model.inverse_transform(model.fit_transform(X * unit)) / unit - X)

    assert error(scale) == pytest.approx(error(1), rel=0.01)
    assert error(scale) < 0.01 * np.linalg.norm(X)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_large_exact_matrix_is_not_held_back_by_single_precision(dtype):
    X = 255 * planted(*SHAPES["large"]).astype(dtype)
    model = fd.NMF(5)
    W = model.fit_transform(X)
    assert W.dtype == model.components_.dtype == dtype
    assert np.linalg.norm(X - W @ model.components_) < 1.5e-4 * np.linalg.norm(X)


@pytest.mark.parametrize(("loss", "k"), [("frobenius", 20), ("frobenius", 70), ("kullback-leibler", 20)])
def test_kernels_on_sparse_rows_match_portable_code_on_dense_rows(loss, k, request):
    X, model = counts("large"), fd.NMF(k, beta_loss=loss, init="random", max_iter=4, tol=0.5)
    with warnings.catch_warnings(action="ignore"):
        expected = model.fit(X).components_, model.reconstruction_err_
        request.getfixturevalue("compiled")
        weights = model.fit_transform(csr_array(X))
    np.testing.assert_allclose(model.components_, expected[0], atol=1e-3 * expected[0].max())
    assert model.reconstruction_err_ == pytest.approx(expected[1], rel=1e-4)
    np.testing.assert_allclose(model.transform(X), weights, atol=1e-2 * weights.max())


@pytest.mark.parametrize("beta", ["itakura-saito", 1.5])
def test_other_losses_are_scikit_learns(beta, tmp_path):
    X, options = planted(40, 12) + 0.1, {"beta_loss": beta, "tol": 0.01, "max_iter": 900, "alpha_W": 1e-3}
    model, theirs = fd.NMF(3, **options), decomposition.NMF(3, solver="mu", random_state=0, **options).fit(X)
    np.testing.assert_allclose(model.fit_transform(X), theirs.transform(X))
    assert model.reconstruction_err_ == pytest.approx(theirs.reconstruction_err_)
    assert 0 < model.relative_error_ < 1
    model.save(tmp_path / "model.fdm")
    np.testing.assert_allclose(fd.load(tmp_path / "model.fdm").transform(X[:3]), theirs.transform(X[:3]))


@pytest.mark.parametrize("loss", LOSSES)
def test_arrays_of_another_library_stay_there(loss):
    X = counts("small")
    host, model = fd.NMF(3, beta_loss=loss).fit(X), fd.NMF(3, beta_loss=loss)
    W = model.fit_transform(xp.asarray(X))
    assert type(W) is type(xp.asarray(X))
    np.testing.assert_allclose(np.from_dlpack(W), host.transform(X), atol=1e-3)


@pytest.mark.parametrize("loss", LOSSES)
def test_a_file_gives_the_answer_of_memory(loss, tmp_path):
    X = counts("large")
    np.save(tmp_path / "X.npy", X)
    with fd.matrix.memory_limit(4e6):
        streamed = fd.NMF(5, beta_loss=loss).fit(fd.scan(tmp_path / "X.npy"))
    np.testing.assert_allclose(streamed.components_, fd.NMF(5, beta_loss=loss).fit(X).components_, atol=2e-3)


@pytest.mark.parametrize("store", [np.asarray, csr_array, pd.DataFrame])
def test_a_negative_cell_is_named(store):
    X = counts("large")
    model = fd.NMF(2, max_iter=1, tol=0).fit(store(X))
    before = model.components_.copy()
    X[600, 7], X[650, 2] = -1.5, -9
    for call in (model.fit, model.transform):
        with pytest.raises(ValueError, match=r"Negative values .* -1\.5, at row 600, column 7"):
            call(store(X))
    np.testing.assert_array_equal(model.components_, before)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"beta_loss": "euclidean"}, "beta_loss must be one of"),
        ({"n_components": 0}, "n_components must be"),
        ({"n_components": 31, "init": "nndsvd"}, "at most 30 components"),
        ({"init": "custom"}, "need all three"),
        ({"l1_ratio": 2}, "l1_ratio must be a number from 0 to 1"),
        ({"alpha_H": -1}, "alpha_H must be"),
        ({"tol": np.nan}, "tol must be"),
    ],
)
def test_bad_parameters_are_named(options, message):
    model = fd.NMF(**options)
    with pytest.raises(ValueError, match=message):
        model.fit(counts("small"))
    with pytest.raises(NotFittedError):
        model.transform(counts("small"))


def test_a_negative_zero_is_not_negative():
    X = counts("small")
    model = fd.NMF(2).fit(X)
    np.testing.assert_array_equal(model.transform(np.where(X == 0, -0.0, X)), model.transform(X))


def test_a_job_that_cannot_fit_is_refused():
    with pytest.raises(MemoryError, match="Set n_components lower"):
        fd.NMF().fit(csr_array(([1.0], ([0], [0])), (10, 2_000_000)))


def test_stopping_short_warns_with_the_figure():
    with pytest.warns(ConvergenceWarning, match=r"max_iter=7, with the loss still moving by \d"):
        fd.NMF(10, max_iter=7).fit(load_digits().data[:200])


@pytest.mark.parametrize("loss", LOSSES)
def test_zeros_give_zeros(loss):
    for X in (np.zeros((6, 4)), csr_array((700, 400))):
        model = fd.NMF(2, beta_loss=loss)
        assert not model.fit_transform(X).any()
        assert not model.components_.any()
    X = counts("small")
    X[3], X[:, 5] = 0, 0
    assert not model.fit_transform(X)[3].any()
    assert not model.components_[:, 5].any()


@settings(max_examples=30)
@given(
    arrays(float, st.tuples(st.integers(1, 6), st.integers(1, 5)), elements=st.integers(0, 9)),
    st.integers(1, 6),
    st.sampled_from(LOSSES),
)
def test_any_small_table_does_no_worse_than_one_part(X, k, loss):
    model = fd.NMF(k, beta_loss=loss)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        W = model.fit_transform(X)
    if loss == "frobenius":
        one_part = np.sum(np.linalg.svd(X, compute_uv=False)[1:] ** 2) / 2
    else:
        one_part = loss_of(
            X, X.sum(axis=1, keepdims=True), X.sum(axis=0, keepdims=True) / (X.sum() or 1), loss
        )
    assert min(W.min(), model.components_.min()) >= 0
    assert loss_of(X, W, model.components_, loss) <= one_part * 1.001 + 1e-4 * X.sum()


def test_a_row_that_is_one_part_has_exact_zeros_for_the_others():
    model = fd.NMF(4).fit(np.random.default_rng(0).random((40, 9)))
    assert np.array_equal(model.transform(3 * model.components_) > 0, np.eye(4, dtype=bool))
