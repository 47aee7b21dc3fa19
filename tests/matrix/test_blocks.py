"""Each block product, compiled or not, against the plain expression that it stands for."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fewdims.matrix import blocks
from fewdims.matrix.backends import CSR_PRODUCTS, DENSE_PRODUCTS

LAYOUTS = [np.asarray, np.asfortranarray, lambda X: np.repeat(np.repeat(X, 2, 0), 3, 1)[::2, ::3]]


@pytest.mark.parametrize("side", ["portable", "compiled"])
@pytest.mark.parametrize(("kind", "dtype"), [("dense", "float64"), ("dense", "float32"), ("csr", "float64")])
@given(
    shape=st.tuples(st.integers(1, 300), st.sampled_from([1, 5, 12, 24, 47, 130, 1100, 3300])),
    k=st.sampled_from([1, 4, 7, 12, 18, 70, 401]),
    density=st.sampled_from([0.05, 1]),
    layout=st.sampled_from(LAYOUTS),
    shifted=st.booleans(),
    weighted=st.booleans(),
)
def test_products(side, kind, dtype, shape, k, density, layout, shifted, weighted):
    job, variant = (DENSE_PRODUCTS, f"{dtype}-{dtype}") if kind == "dense" else (CSR_PRODUCTS, dtype)
    products = job.portable if side == "portable" else job.load(variant)
    random = np.random.default_rng(0)
    X = (random.standard_normal(shape) * (random.random(shape) < density)).astype(dtype)
    block = layout(X) if kind == "dense" else sparse.csr_array(X)
    origin = (random.random(shape[1]) * shifted).astype(dtype)
    weights = random.random(shape[0]) if weighted else None
    left, right = (random.standard_normal((size, k)).astype(dtype) for size in shape)
    A = X.astype(float) - origin
    WA, maybe = A * weights[:, None] if weighted else A, origin if shifted else None
    room = np.full((len(X) + 20, k), 7, dtype)
    assert np.isfinite(products.times(block, maybe, right, right[0], room[: len(X)])).all()
    assert (room[len(X) :] == 7).all()
    pairs = [
        (products.times(block, maybe, right, None, None), A @ right),
        (room[: len(X)], A @ right + right[0]),
        (products.transposed_times(block, maybe, left), A.T @ left),
        (products.normal(block, maybe, weights, right), WA.T @ (A @ right)),
        *zip(products.squares(block, origin, weights), ((A * WA).sum(axis=0), WA.sum(axis=0)), strict=True),
    ]
    if shape[1] < 2000:
        pairs += zip(products.gram(block, origin, weights), (A.T @ WA, WA.sum(axis=0)), strict=True)
    for found, expected in pairs:
        assert_allclose(
            found, expected, atol=100 * np.finfo(dtype).eps * (np.abs(expected).max() + 1), rtol=0
        )


@given(
    shape=st.tuples(st.integers(1, 700), st.integers(1, 60)),
    values=st.sampled_from([(0, 255), (-2047, 2047), (0, 0, 0, 0, 0, 0, 0, 0, 0, 7), (-2047,)]),
    layout=st.sampled_from(LAYOUTS),
)
def test_integer_gram_is_exact(shape, values, layout):
    X = np.random.default_rng(0).choice(values, shape)
    kernels = DENSE_PRODUCTS.load("float32-float64")
    products, sums = kernels.integer_gram(layout(X.astype(np.float32)), np.zeros(shape[1]), 1)
    assert_array_equal(products, X.T @ X)
    assert_array_equal(sums, X.sum(axis=0))


@pytest.mark.parametrize("divisor", [1, 255])
@pytest.mark.parametrize("stray", [None, 0.4321, 1e-20, 1e6, np.nan, np.inf])
def test_one_stray_value_rules_out_integer_sums(stray, divisor, compiled):
    X = np.random.default_rng(0).integers(0, 256, (3001, 100)) / divisor
    if stray is None:
        origin, products, _ = blocks.exact_gram(X, X[:32])
        assert_allclose(products, (X - origin).T @ (X - origin), atol=1e-9)
    else:
        X[-1, -1] = stray
        assert blocks.exact_gram(X, X[:32]) is None


@pytest.mark.parametrize("fill", [0, 255, None])
def test_the_gram_matrix_of_bytes_is_exact(fill, either_side):
    X = np.random.default_rng(0).integers(0, 256, (5000, 70), dtype=np.uint8)
    X[100:] = X[100:] if fill is None else fill
    origin, products, sums = blocks.exact_gram(X, X[:32].astype(float))
    A = X - origin.astype(np.int64)
    assert_array_equal(products, A.T @ A)
    assert_array_equal(sums, A.sum(axis=0))


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_row_operations(storage):
    X = np.array([[1.0, 0, 2], [0, 0, 0], [np.inf, 3, 0], [4, 5, 6]])
    block = blocks.zero_rows(storage(X), np.isinf(X).any(axis=1))
    X[2], factors = 0, np.array([1.0, 2, 3, 4])
    assert_array_equal(blocks.to_dense(blocks.scale_rows(block, factors)), X * factors[:, None])
    assert_array_equal(blocks.row_squares(block), [5, 0, 0, 77])
    assert_array_equal(
        blocks.group_sums(block, np.array([1, 0, 0, 1]), 2, factors), [[0, 0, 0], [17, 20, 26]]
    )
    both = blocks.stack([blocks.slice_rows(block, 3, 9), blocks.take(block, np.array([0]))])
    assert_array_equal(blocks.to_dense(both), X[[3, 0]])
