"""How kernels are compiled, and buffers that suit them."""

import math
import os
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.core.codegen import get_host_cpu_features
from numpy.typing import DTypeLike

_CACHE_LINE = 64
_FEATURES = os.environ.get("NUMBA_CPU_FEATURES", get_host_cpu_features())
# LLVM splits a 32-byte vector in two on NEON and SSE, so this is also right for them.
REGISTER_BYTES = 64 if "+avx512bw" in _FEATURES else 32


def jit(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a serial kernel that releases the GIL. Sums may be reordered; NaN and infinity survive."""
    kernel: Any = numba.njit(function, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
    try:
        kernel.enable_caching()
    except RuntimeError:  # No folder is writable: compile in each process instead.
        return kernel
    return kernel


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """A `subroutine` that runs too often to be called, and is copied into its callers."""
    return subroutine(function, forceinline=True)


def subroutine(function: Callable[..., Any], forceinline: bool = False) -> Callable[..., Any]:
    """Compile a part of a kernel. It counts no references, so it makes and returns no array."""
    options: Any = {"error_model": "numpy", "fastmath": {"reassoc", "contract"}, "_nrt": False}
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(function, forceinline=forceinline, **options)


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Zeros that start on a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple
