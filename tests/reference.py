"""Independent answers, from LAPACK on a dense copy, and matrices with a known spectrum."""

import warnings

import numpy as np
import pytest
import sklearn
from packaging.version import Version
from scipy.sparse import issparse
from sklearn.utils.estimator_checks import check_estimator

# For a test whose expected answer is scikit-learn's. Older releases divide LDA's scatter by n − k, for one.
against_current_scikit_learn = pytest.mark.skipif(
    Version(sklearn.__version__) < Version("1.9"), reason="compares with scikit-learn 1.9"
)


def dense(X):
    X = X.toarray() if issparse(X) else np.asarray(X)
    return X.astype(np.result_type(X.dtype, np.float64))


def centred(X, scale=False):
    X = dense(X)
    X = X - X[0]
    X -= X.mean(axis=0)
    return X / np.where(X.any(axis=0), X.std(axis=0, ddof=1), 1) if scale else X


def with_spectrum(n_rows, n_columns, values, seed=0):
    random = np.random.default_rng(seed)
    left, right = (
        np.linalg.qr(random.standard_normal((size, len(values))))[0] for size in (n_rows, n_columns)
    )
    return (left * values) @ right.T


def noise(n_rows, n_columns, seed=0):
    return np.random.default_rng(seed).standard_normal((n_rows, n_columns))


def assert_promise(A, values, axes):
    """The documented accuracy, for the right singular vectors of A."""
    single = values.dtype == np.float32
    relative, absolute, residual = (1e-4, 1e-5, 1e-5) if single else (1e-8, 1e-12, 1e-9)
    A, values, V = dense(A), dense(values), dense(axes).conj().T
    truth = np.linalg.svd(A, compute_uv=False)[: len(values)]
    assert np.all(np.abs(values - truth) <= relative * truth + absolute * truth[0]), (values - truth) / truth[
        0
    ]
    assert np.linalg.norm(A.conj().T @ (A @ V) - V * values**2, axis=0).max() <= residual * truth[0] ** 2
    np.testing.assert_allclose(V.conj().T @ V, np.eye(len(values)), atol=1e-5 if single else 1e-10)


def assert_follows_scikit_learn(estimator, weights_may_differ=None):
    """``weights_may_differ`` gives the reason, where weights cannot equal repeats in every output."""
    checks = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    expected = dict.fromkeys(checks, weights_may_differ) if weights_may_differ else None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        check_estimator(estimator, expected_failed_checks=expected, on_skip=None)
