import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.io
from numpy.testing import assert_allclose
from scipy import sparse

import fewdims as fd
from fewdims.matrix import Traits
from tests.reference import assert_promise, dense, noise, with_spectrum

pytestmark = pytest.mark.usefixtures("serial_blas")


def random_matrix(n_rows, n_columns, dtype):
    X = noise(n_rows, n_columns)
    return (X + 1j * noise(n_rows, n_columns, seed=1) if np.dtype(dtype).kind == "c" else X).astype(dtype)


any_dtype = pytest.mark.parametrize("dtype", ["f8", "f4", "c16", "c8"])


def accuracy(dtype):
    return 1e-4 if dtype in ("f4", "c8") else 1e-10


@any_dtype
@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (12, 5), (300, 70), (70, 300), (120, 120)])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_full_svd_rebuilds_the_matrix(storage, shape, dtype):
    X = random_matrix(*shape, dtype)
    U, s, Vt = fd.svd(storage(X))
    assert (U.dtype, s.dtype, Vt.dtype) == (X.dtype, X.real.dtype, X.dtype)
    assert_promise(X, s, Vt)
    assert_allclose(U * s @ Vt, X, atol=accuracy(dtype))
    assert_allclose(U.conj().T @ U, np.eye(len(s)), atol=accuracy(dtype))
    leaders = Vt[np.arange(len(s)), np.abs(Vt).argmax(axis=1)]
    assert_allclose(leaders, np.abs(leaders), atol=1e-6)


@pytest.mark.parametrize("shape", [(400, 90), (90, 400)])
@pytest.mark.parametrize("values", [np.logspace(0, -15, 90), np.r_[3.0, 2, np.zeros(88)]])
def test_both_sides_stay_orthonormal_when_ill_conditioned(values, shape):
    X = with_spectrum(*shape, values)
    U, s, Vt = fd.svd(X)
    assert_promise(X, s, Vt)
    assert_promise(X.T, s, U.T)
    assert_allclose(U * s @ Vt, X, atol=1e-12)


@any_dtype
@pytest.mark.parametrize("shape", [(1500, 1100), (1100, 1500)])
def test_truncation_error_is_the_dropped_values(shape, dtype):
    X = sparse.random_array(shape, density=0.06, dtype=dtype, rng=0)
    found = fd.svd(X, 2)
    U, s, Vt = map(dense, found)
    squares = np.linalg.eigvalsh(
        (dense(X).conj().T @ dense(X)) if shape[0] > shape[1] else dense(X) @ dense(X).conj().T
    )
    assert found.diagnostics.route == "lanczos"
    assert_allclose(s**2, squares[:-3:-1], rtol=accuracy(dtype))
    assert np.linalg.norm(dense(X) - U * s @ Vt) ** 2 == pytest.approx(
        squares[:-2].sum(), rel=accuracy(dtype)
    )


@pytest.mark.parametrize("name", ["bcsstk13", "jagmesh7", "lp_afiro"])
def test_real_sparse_matrices(data, name):
    X = scipy.io.mmread(data / f"matrices/{name}.mtx", spmatrix=False)
    assert_promise(X, *fd.svd(X, 12)[1:])


@any_dtype
@pytest.mark.parametrize(("size", "k"), [(6, None), (600, 5)])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_eigh_gives_the_algebraically_largest(storage, size, k, dtype):
    A = random_matrix(size, size, dtype)
    A = A + A.conj().T - 200 * np.eye(size, dtype=dtype)
    values, vectors = fd.eigh(storage(A), k)
    assert_allclose(values, np.linalg.eigvalsh(dense(A))[::-1][:k], rtol=accuracy(dtype))
    assert_allclose(A @ vectors, vectors * values, atol=100 * accuracy(dtype))


@any_dtype
def test_eig_sorts_by_falling_modulus(dtype):
    A = random_matrix(9, 9, dtype)
    values, vectors = fd.eig(A)
    assert_allclose(np.abs(values), np.sort(np.abs(np.linalg.eigvals(A)))[::-1], rtol=accuracy(dtype))
    assert_allclose(A @ vectors, vectors * values, atol=accuracy(dtype))
    assert_allclose(fd.eig([[1, 2], [0, -3]])[0], [-3.0, 1.0], strict=True)


@any_dtype
def test_polar_and_square_root(dtype):
    A = random_matrix(9, 5, dtype)
    isometry, positive = fd.polar(A)
    assert_allclose(isometry @ positive, A, atol=accuracy(dtype))
    assert_allclose(isometry.conj().T @ isometry, np.eye(5), atol=accuracy(dtype))
    assert_allclose(fd.sqrtm(A.conj().T @ A), positive, atol=accuracy(dtype))
    singular = A @ A.conj().T
    assert_allclose(fd.sqrtm(singular) @ fd.sqrtm(singular), singular, atol=accuracy(dtype))


@pytest.mark.parametrize(
    ("function", "A", "message"),
    [
        (fd.sqrtm, [[1, 0], [0, -2]], "negative eigenvalue -2"),
        (fd.sqrtm, [[1, 1], [0, 1]], "not symmetric"),
        (fd.eigh, sparse.csr_array([[1, 5], [0, 1]]), r"\[0, 1\] is 5.*fd.eig"),
        (fd.eig, np.ones((2, 3)), "square"),
        (fd.polar, [[1, np.nan]], "row 0, column 1"),
        (fd.svd, [[1, np.nan]], "NaN, first at row 0, column 1"),
        (lambda A: fd.svd(A, 3), np.eye(2), "Ask for 1 to 2"),
    ],
)
def test_refusals(function, A, message):
    with pytest.raises(ValueError, match=message):
        function(A)


@pytest.mark.parametrize(
    ("shape", "stored", "k", "route", "transposed"),
    [
        ((150, 4), None, 2, "direct", False),
        ((70_000, 784), None, 50, "gram", False),
        ((100, 50_000), None, 10, "gram", True),
        ((8_000, 6_000), None, 50, "lanczos", False),
        ((8_000, 6_000), None, 3_000, "gram", False),
        ((20_000, 50_000), 2_000_000, 100, "lanczos", True),
        ((1_000_000, 200), 5_000_000, 10, "gram", False),
    ],
)
def test_planner(shape, stored, k, route, transposed):
    traits = Traits(stored or shape[0] * shape[1], sparse=bool(stored))
    plan = fd.linalg.choose_route(SimpleNamespace(shape=shape, dtype=np.dtype(float), traits=traits), k)
    assert (plan.route, plan.transposed) == (route, transposed)


@pytest.mark.parametrize(("shape", "k", "route"), [((500, 40), 3, "gram"), ((110, 100), None, "direct")])
def test_the_plan_is_what_runs(shape, k, route):
    plan, ran = fd.linalg.plan(noise(*shape), k), fd.svd(noise(*shape), k).diagnostics
    assert (plan.route, plan.reason) == (ran.route, ran.reason) == (route, plan.reason)


@pytest.mark.parametrize(
    ("value", "message"), [(5.0, r"\[3, 555\] is"), (np.nan, "NaN"), (np.inf, "infinity")]
)
def test_a_fault_in_any_tile_of_a_large_matrix_is_found(value, message):
    A = np.eye(600)
    A[555, 3] = value
    with pytest.raises(ValueError, match=message):
        fd.eigh(A, 2)


def test_a_small_table_never_loads_numba():
    code = (
        "import sys, fewdims, numpy; fewdims.PCA(5).fit(numpy.eye(2000, 64)); print('numba' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"
