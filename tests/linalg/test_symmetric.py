import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fewdims.linalg.lapack import largest_eigenpairs
from fewdims.linalg.symmetric import top_eigenpairs

SPECTRA = {
    "falling": lambda ranks: ranks**-2,
    "tied in fives": lambda ranks: 1 / np.ceil(ranks / 5),
    "nearly tied": lambda ranks: 1 + 1e-13 * ranks,
    "of rank two": lambda ranks: (ranks < 3) * 1.0,
    "negative": lambda ranks: -ranks,
    "zero": np.zeros_like,
}


@pytest.mark.parametrize("spectrum", SPECTRA)
@given(st.integers(30, 90), st.integers(1, 25), st.sampled_from([1e-200, 1, 1e100]), st.booleans())
def test_largest_eigenpairs_are_those_that_were_planted(spectrum, size, k, unit, diagonal):
    planted = SPECTRA[spectrum](np.arange(1.0, size + 1))
    random = np.random.default_rng(size)
    turn = np.eye(size) if diagonal else np.linalg.qr(random.normal(size=(size, size)))[0]
    matrix, room = turn * planted @ turn.T, 1e-13 * np.abs(planted).max()
    values, vectors = largest_eigenpairs(np.tril(matrix) * unit, k)
    assert_allclose(values / unit, np.sort(planted)[::-1][:k], rtol=0, atol=room)
    assert_allclose(matrix @ vectors, vectors * (values[:k] / unit), rtol=0, atol=room)
    assert_allclose(vectors.T @ vectors, np.eye(k), rtol=0, atol=1e-13)


@pytest.mark.parametrize(("size", "order", "copies"), [(601, "C", 1), (1502, "F", 1), (803, "C", 6)])
def test_the_top_of_a_large_matrix_is_that_which_was_planted(size, order, copies):
    planted = 1 / np.ceil(np.arange(1, size + 1) / copies) ** 2
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(size, 60)))[0]
    matrix = np.asarray(turn * planted[:60] @ turn.T, order=order)
    values, vectors = top_eigenpairs(matrix, 8)
    assert_allclose(values, planted[:8], rtol=0, atol=1e-13)
    assert_allclose(matrix @ vectors, vectors * values, rtol=0, atol=1e-13)
