import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose

from fewdims.kernels.buffers import aligned
from fewdims.kernels.simd import fma, jit, lanes, load, maximum, minimum, splat, store, total


@numba.njit
def mixed(x, y, out):
    running = splat(x, 0)
    for at in range(0, len(x), lanes(x)):
        a, b = load(x, at), load(y, at)
        store(out, at, maximum(a * b - 1, 0) + minimum(2 / b, a))
        running = fma(a, b, running)
    return total(running) + total(fma(3, load(x, 1, 2), splat(x, 0.5, 2)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_vector_arithmetic(dtype):
    x, y = np.random.default_rng(0).uniform(0.5, 2, (2, 32)).astype(dtype)
    out = aligned((32,), dtype)
    assert mixed(x, y, out) == pytest.approx(x @ y + 3 * x[1:3].sum() + 1, rel=1e-5)
    assert_allclose(out, np.maximum(x * y - 1, 0) + np.minimum(2 / y, x), rtol=1e-5)
    assert out.ctypes.data % 64 == 0


def test_kernels_run_where_nothing_can_be_cached():
    assert jit(eval("lambda x: x + 1"))(1) == 2


@pytest.mark.parametrize("position", [-1, 31, 32])
def test_bounds_checks_cover_vectors(position):
    read = numba.njit(lambda x, at: total(load(x, at, 2)), boundscheck=True)
    assert read(np.ones(32), 30) == 2
    with pytest.raises(IndexError, match="out of bounds"):
        read(np.ones(32), position)
