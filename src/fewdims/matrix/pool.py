"""The one thread pool. Kernels are serial and run on it, while BLAS is held to one thread."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

import numpy as np
import scipy.linalg  # noqa: F401  # Loads SciPy's own BLAS, so that the controller finds it.
from threadpoolctl import ThreadpoolController

from .protocol import add

_WORTH_THREADS = 512


@cache
def cpus() -> int:
    """The CPUs that this process may use, after affinity and container quotas."""
    from joblib import cpu_count

    return cpu_count()


@cache
def _blas() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


class _Shared:
    """What concurrent fits have in common."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.executor = ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="fewdims")
        self.holders = 0
        self.blas_threads: list[int] = []

    def release_blas(self) -> None:
        for library, count in zip(_blas(), self.blas_threads, strict=True):
            library.set_num_threads(count)


_shared = _Shared()


def _start_afresh() -> None:
    global _shared
    if _shared.holders:
        _shared.release_blas()
    _shared = _Shared()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)


@contextmanager
def serial_blas() -> Iterator[int]:
    """Hold BLAS to one thread, and yield how many threads we may use instead.

    That is BLAS's own count, so ``threadpool_limits`` and ``OMP_NUM_THREADS`` apply to us too. Hold it
    across a whole iteration: after each threaded BLAS call, its idle threads spin on our cores.
    """
    shared = _shared
    with shared.lock:
        if not shared.holders:
            shared.blas_threads = [library.num_threads for library in _blas()]
            for library in _blas():
                library.set_num_threads(1)
        shared.holders += 1
    try:
        yield min([cpus(), *shared.blas_threads])
    finally:
        with shared.lock:
            shared.holders -= 1
            if not shared.holders:
                shared.release_blas()


def blas_for(side: int) -> AbstractContextManager[Any]:
    """For work on matrices of this side: BLAS keeps its threads only where they gain more than they cost."""
    return serial_blas() if side < _WORTH_THREADS else nullcontext()


def fold(work: Callable[[int], Any], count: int, merge: Callable[[Any, Any], Any] = add) -> Any:
    """Run ``work(0) … work(count − 1)`` on the pool, and merge the results in that order."""
    if count == 1:
        return work(0)
    job = _Fold(work, count, merge)
    with serial_blas() as threads:
        helpers = [_shared.executor.submit(job.run) for _ in range(min(threads, count) - 1)]
        try:
            job.run()  # The caller works too, so nested folds cannot starve.
        finally:
            started = [helper for helper in helpers if not helper.cancel()]
            wait(started)
    for helper in started:
        helper.result()
    return job.total


def each(work: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    """``[work(item) for item in items]``, on the pool."""
    listed = list(items)
    return fold(lambda index: [work(listed[index])], len(listed)) if listed else []


class _Fold:
    def __init__(self, work: Callable[[int], Any], count: int, merge: Callable[[Any, Any], Any]) -> None:
        self.work, self.count, self.merge = work, count, merge
        self.lock = threading.Lock()
        self.claimed = self.merged = 0
        self.waiting: dict[int, Any] = {}
        self.total: Any = None
        self.float_errors: Any = np.geterr()

    def run(self) -> None:
        try:
            with np.errstate(**self.float_errors):
                while (index := self._claim()) < self.count:
                    self._deliver(index, self.work(index))
        except BaseException:
            self.claimed = self.count
            raise

    def _claim(self) -> int:
        with self.lock:
            self.claimed += 1
            return self.claimed - 1

    def _deliver(self, index: int, result: Any) -> None:
        with self.lock:
            self.waiting[index] = result
            while self.merged in self.waiting:
                result = self.waiting.pop(self.merged)
                self.total = self.merge(self.total, result) if self.merged else result
                self.merged += 1
