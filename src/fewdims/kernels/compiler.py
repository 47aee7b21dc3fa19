"""The decorators that compile kernels. Importing this imports Numba, so only kernel files do."""

import os
import pickle
from collections.abc import Callable
from types import FunctionType
from typing import ParamSpec, Protocol, TypeVar, cast

import numba
from numba.core import codegen, serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.cpu import CPUContext
from numba.core.runtime import rtsys

from . import cache

P = ParamSpec("P")
R = TypeVar("R")

# Sums may be reordered, but NaN and infinity survive.
_ARITHMETIC = {"error_model": "numpy", "fastmath": {"reassoc", "contract"}}
_SUBROUTINE = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def _register_bytes() -> int:
    if forced := os.environ.get("FEWDIMS_VECTOR_BYTES"):
        if forced not in ("32", "64"):
            raise ValueError(f"FEWDIMS_VECTOR_BYTES must be 32 or 64; got {forced!r}.")
        return int(forced)
    features = vars(numba.config)["CPU_FEATURES"]
    if features is None:
        features = codegen.get_host_cpu_features()
    # LLVM splits a 32-byte vector in two on NEON and SSE, so this is also right for them.
    return 64 if "+avx512bw" in features else 32


REGISTER_BYTES = _register_bytes()


def jit(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a serial kernel that releases the GIL, and keep its machine code in the cache."""
    kernel = _compile(function, nogil=True, no_cfunc_wrapper=True)
    if kernel is not function:  # It is the same under NUMBA_DISABLE_JIT.
        vars(kernel)["_cache"] = KernelCache(cast(FunctionType, function))
    return kernel


def subroutine(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a part of a kernel. It counts no references, so it makes and returns no array."""
    return _compile(function, **_SUBROUTINE)


def inline(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a `subroutine` that runs too often to be called, and is copied into its callers."""
    return _compile(function, forceinline=True, **_SUBROUTINE)


def exact_inline(function: Callable[P, R]) -> Callable[P, R]:
    """`inline`, with no reordered or fused arithmetic, so that it rounds exactly as NumPy does."""
    return _compile(function, forceinline=True, fastmath=False, **_SUBROUTINE)


def _compile(function: Callable[P, R], **options: bool) -> Callable[P, R]:
    njit = cast(Callable[..., Callable[P, R]], numba.njit)
    return njit(function, **_ARITHMETIC | options)


class _Compiled(Protocol):
    """What the cache needs of Numba's `CompileResult`."""

    library: codegen.CodeLibrary
    target_context: CPUContext

    def _reduce(self) -> tuple[object, ...]: ...


class KernelCache(NullCache):
    """One entry for each signature of a kernel.

    Numba's own cache misses a change to a helper in another file, and fails for good on a truncated file.
    """

    def __init__(self, function: FunctionType) -> None:
        self.function = function

    def load_overload(self, sig: object, target_context: CPUContext) -> CompileResult | None:
        content = cache.read(self.entry_name(sig, target_context))
        if content is None:
            return None
        rtsys.initialize(target_context)
        return CompileResult._rebuild(target_context, *pickle.loads(content))

    def save_overload(self, sig: object, cres: _Compiled) -> None:
        if not cres.library.has_dynamic_globals:
            cache.write(self.entry_name(sig, cres.target_context), serialize.dumps(cres._reduce()))

    def entry_name(self, signature: object, context: CPUContext) -> str:
        function = self.function
        constants = serialize.dumps([cell.cell_contents for cell in function.__closure__ or ()])
        target = (context.codegen().magic_tuple(), REGISTER_BYTES)
        key = (function.__module__, function.__qualname__, constants, str(signature), target)
        return f"{function.__name__}-{cache.digest(repr(key).encode())}.nbc"
