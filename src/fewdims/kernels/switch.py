"""The one switch between portable code and compiled kernels."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import numpy as np

from . import background, cache

Backend = TypeVar("Backend")

# All are seconds of portable work. Under this, a kernel's set-up eats its gain.
_TRIVIAL = 2e-4
# What repays loading cached code: the first kernel of a process, which imports Numba, and each later one.
_REPAYS_IMPORT, _REPAYS_LOAD = 0.3, 0.02
# What repays compiling while the user waits.
_REPAYS_COMPILING = 30.0
# What repays compiling once, where the first run may not differ from the rest.
_REPAYS_WAITING_ONCE = 0.25
# What is worth the background compiler's time.
_WORTH_REQUESTING = 0.05


@dataclass(eq=False)
class Job(Generic[Backend]):
    """A piece of work with a portable backend and a compiled one, which have the same interface.

    Attributes
    ----------
    name : str
        Its key in `fewdims.kernels.table.JOBS`.
    portable : Backend or None
        NumPy, SciPy and the array API. None if the job has no sensible array form. Its kernels must then
        be plain loops without intrinsics, so that they still run under ``NUMBA_DISABLE_JIT``.
    compiled : callable
        Imports the kernels, and so Numba, and returns their backend.
    example : callable
        ``example(backend, variant)`` runs the backend on small seeded input and returns the results. It must
        reach every kernel signature that the variant can need: it is what compiles them, and what the tests
        compare between the two backends.
    variants : sequence of str
        Those that `warm_up` compiles. Each is one word for what changes the signatures, such as a dtype.
    """

    name: str
    portable: Backend | None
    compiled: Callable[[], Backend]
    example: Callable[[Backend, str], Sequence[np.ndarray]]
    variants: Sequence[str] = ("float64",)
    _loaded: dict[str, Backend] = field(default_factory=dict, init=False)
    _portable_seconds: float = field(default=0.0, init=False)

    def choose(self, variant: str, seconds: float) -> Backend:
        """The backend that will finish sooner, for work that takes the portable one about ``seconds``."""
        if self.portable is None or self._prefers_kernels(variant, seconds):
            return self.load(variant)
        return self.portable

    def load(self, variant: str) -> Backend:
        """The compiled backend, which is compiled now if the cache lacks it."""
        if variant not in self._loaded:
            if not self.is_cached(variant):
                self.compile(variant)
            self._loaded[variant] = self.compiled()
        return self._loaded[variant]

    def compile(self, variant: str) -> None:
        """Put every kernel of a variant in this process and in the cache."""
        self.example(self.compiled(), variant)
        if cache.has_kept_everything() and not is_jit_disabled():
            cache.write(self._marker(variant), b"")

    def is_cached(self, variant: str) -> bool:
        return cache.read(self._marker(variant)) is not None

    def _marker(self, variant: str) -> str:
        return f"{self.name}-{variant}.ready"

    def _prefers_kernels(self, variant: str, seconds: float) -> bool:
        setting = _setting()
        if setting != "auto":
            return setting == "compiled"
        if (batch := _batch.get()) is None:
            return self._kernels_repay(variant, seconds)
        if batch.fixed_choice is not None:
            return batch.fixed_choice
        with batch.lock:
            if (self.name, variant) not in batch.choices:
                if seconds < _TRIVIAL:
                    return False
                batch.choices[self.name, variant] = self._kernels_repay(variant, seconds * batch.n_calls)
            return batch.choices[self.name, variant]

    def _kernels_repay(self, variant: str, seconds: float) -> bool:
        if seconds < _TRIVIAL:
            return False
        if variant in self._loaded:
            return True
        # Many short calls repay loading as well as one long one does.
        self._portable_seconds += seconds
        if self._portable_seconds < _REPAYS_LOAD:
            return False
        if self.is_cached(variant):
            return "numba" in sys.modules or self._portable_seconds >= _REPAYS_IMPORT
        if seconds >= _REPAYS_COMPILING:
            return True
        if self._portable_seconds >= _WORTH_REQUESTING:
            background.request(self.name, variant)
        return False


class Batch:
    """About ``n_calls`` calls of like size, such as one for each block of a pass.

    Each job chooses once for them all, from their total work, so the result does not depend on which thread
    gets there first. A batch made inside another is a part of it.
    """

    def __init__(self, n_calls: int) -> None:
        outer = _batch.get()
        self.n_calls: int = n_calls * (outer.n_calls if outer else 1)
        self.choices: dict[tuple[str, str], bool] = outer.choices if outer else {}
        self.fixed_choice: bool | None = outer.fixed_choice if outer else None
        self.lock: threading.Lock = outer.lock if outer else threading.Lock()

    @contextmanager
    def joined(self) -> Iterator[None]:
        """Count the calls that are made meanwhile, here or on the pool, as the batch's."""
        token = _batch.set(self)
        try:
            yield
        finally:
            _batch.reset(token)


_batch: ContextVar[Batch | None] = ContextVar("batch", default=None)


def reproducible(seconds: float = 0.0) -> AbstractContextManager[None]:
    """Make every job choose from this estimate of the whole work alone, whatever the cache holds.

    The two backends round differently. That matters only to a chaotic iteration, such as a map's, and to what
    feeds it: the first run must then take the same backends as later ones.
    """
    batch = Batch(1)
    batch.fixed_choice = seconds >= _REPAYS_WAITING_ONCE
    return batch.joined()


def is_reproducible() -> bool:
    """Whether this call is inside `reproducible`."""
    batch = _batch.get()
    return batch is not None and batch.fixed_choice is not None


def is_jit_disabled() -> bool:
    return os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("", "0")


def _setting() -> str:
    setting = os.environ.get("FEWDIMS_KERNELS") or "auto"
    if setting not in ("auto", "portable", "compiled"):
        raise ValueError(f"FEWDIMS_KERNELS must be auto, portable or compiled; got {setting!r}.")
    return "portable" if is_jit_disabled() else setting
