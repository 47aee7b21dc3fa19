"""Each block product, compiled or not, against the plain expression that it stands for."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fewdims.matrix import blocks, dense, dense_compiled, sparse_compiled
from fewdims.matrix import sparse as plain_sparse

LAYOUTS = [np.asarray, np.asfortranarray, lambda X: np.repeat(np.repeat(X, 2, 0), 3, 1)[::2, ::3]]


@pytest.mark.parametrize(
    ("products", "dtype"),
    [
        (dense, "f8"),
        (dense_compiled, "f8"),
        (dense_compiled, "f4"),
        (plain_sparse, "f8"),
        (sparse_compiled, "f8"),
    ],
)
@given(
    shape=st.tuples(st.integers(1, 300), st.sampled_from([1, 5, 12, 24, 47, 130, 1100, 3300])),
    k=st.sampled_from([1, 4, 7, 12, 18, 70, 401]),
    density=st.sampled_from([0.05, 1]),
    layout=st.sampled_from(LAYOUTS),
    shifted=st.booleans(),
    weighted=st.booleans(),
)
def test_products(products, dtype, shape, k, density, layout, shifted, weighted):
    random = np.random.default_rng(0)
    X = (random.standard_normal(shape) * (random.random(shape) < density)).astype(dtype)
    block = layout(X) if products in (dense, dense_compiled) else sparse.csr_array(X)
    origin = (random.random(shape[1]) * shifted).astype(dtype)
    weights = random.random(shape[0]) if weighted else None
    left, right = (random.standard_normal((size, k)).astype(dtype) for size in shape)
    A = X.astype(float) - origin
    WA, maybe = A * weights[:, None] if weighted else A, origin if shifted else None
    room = np.full((len(X) + 20, k), 7, dtype)
    assert np.isfinite(products.times(block, maybe, right, right[0], room[: len(X)])).all()
    assert (room[len(X) :] == 7).all()
    pairs = [
        (products.times(block, maybe, right), A @ right),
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
    shape=st.tuples(st.integers(1, 200), st.sampled_from([1, 7, 30])),
    k=st.sampled_from([1, 5, 401]),
    place=st.floats(0, 1),
    fault=st.sampled_from([np.nan, np.inf]),
)
def test_the_witness_of_a_product_shows_any_bad_cell(shape, k, place, fault):
    X = np.ones(shape)
    X.flat[round(place * (X.size - 1))] = fault
    witness = dense_compiled.times(X, None, np.zeros((shape[1], k)), None, np.empty((len(X), k)))
    assert not np.isfinite(witness[:, 0]).all()


@given(
    shape=st.tuples(st.integers(1, 700), st.integers(1, 60)),
    values=st.sampled_from([(0, 255), (-2047, 2047), (0, 0, 0, 0, 0, 0, 0, 0, 0, 7), (-2047,)]),
    layout=st.sampled_from(LAYOUTS),
)
def test_whole_gram_is_exact(shape, values, layout):
    X = np.random.default_rng(0).choice(values, shape)
    products, sums = dense_compiled.whole_gram(layout(X.astype(np.float32)), np.zeros(shape[1]), 1)
    assert_array_equal(products, X.T @ X)
    assert_array_equal(sums, X.sum(axis=0))


@pytest.mark.parametrize("divisor", [1, 255])
@pytest.mark.parametrize("stray", [None, 0.4321, 1e-20, 1e6, np.nan, np.inf])
def test_one_stray_value_rules_out_integer_sums(stray, divisor):
    X = np.random.default_rng(0).integers(0, 256, (3001, 100)) / divisor
    if stray is None:
        origin, products, _ = blocks.exact_gram(X, X[:32])
        assert_allclose(products, (X - origin).T @ (X - origin), atol=1e-9)
    else:
        X[-1, -1] = stray
        assert blocks.exact_gram(X, X[:32]) is None
