"""The one thread pool. Kernels are serial and run on it, while BLAS is held to one thread."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from itertools import repeat
from typing import Generic, TypeVar

import numpy as np
import scipy.linalg  # noqa: F401  # Loads SciPy's own BLAS, so that the controller finds it.
from threadpoolctl import LibController, ThreadpoolController

from fewdims.kernels.switch import is_reproducible, reproducible
from fewdims.kernels.threads import submit

from . import progress
from .overrides import Override
from .protocol import Total, add

Item = TypeVar("Item")

_WORTH_THREADS = 1024
_REPRODUCIBLE_SHARES = 4
_LIMIT_VARIABLES = ("OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


@cache
def cpus() -> int:
    """The CPUs that this process may use, after affinity and container quotas."""
    from joblib import cpu_count

    return cpu_count()


@cache
def _libraries(user_api: str) -> list[LibController]:
    return ThreadpoolController().select(user_api=user_api).lib_controllers


def _blas_threads() -> Iterable[int]:
    return [library.num_threads for library in _libraries("blas")]


def _set_blas_threads(counts: Iterable[int]) -> None:
    for library, count in zip(_libraries("blas"), counts, strict=False):
        library.set_num_threads(count)


_one_blas_thread = Override[Iterable[int]](_blas_threads, _set_blas_threads, repeat(1))


def _limits_beside_blas() -> list[int]:
    """The user's limits, where BLAS cannot be asked for them, as Apple's Accelerate cannot."""
    import sklearn  # noqa: F401  # Loads the OpenMP runtime, on which threadpool_limits also acts.

    settings = (os.environ.get(name, "").partition(",")[0] for name in _LIMIT_VARIABLES)
    from_environment = [int(setting) for setting in settings if setting.isdecimal() and int(setting)]
    return from_environment + [library.num_threads for library in _libraries("openmp")]


@contextmanager
def serial_blas() -> Iterator[int]:
    """Hold BLAS to one thread, and yield how many threads we may use instead.

    That is BLAS's own count, so ``threadpool_limits`` and ``OMP_NUM_THREADS`` apply to us too. Hold it
    across a whole iteration: after each threaded BLAS call, its idle threads spin on our cores.
    """
    with _one_blas_thread.held() as limits:
        yield min([cpus(), *(limits or _limits_beside_blas())])


def n_shares() -> int:
    """How many parts to cut a sum into. Its rounding follows the cut, which reproducible work must fix."""
    return _REPRODUCIBLE_SHARES if is_reproducible() else cpus()


@contextmanager
def same_rounding() -> Iterator[None]:
    """Make results agree to the last bit, whatever the threads and the compile cache, as a map needs."""
    with reproducible(), serial_blas():
        yield


def blas_for(side: int) -> AbstractContextManager[object]:
    """For work on matrices of this side: BLAS keeps its threads only where they gain more than they cost."""
    return serial_blas() if side < _WORTH_THREADS else nullcontext()


def fold(work: Callable[[int], Total], count: int, merge: Callable[[Total, Total], Total] = add) -> Total:
    """Run ``work(0) … work(count − 1)`` on the pool, and merge the results, which keep that order."""
    if count == 1:
        return work(0)
    job = _Fold(work, count, merge)
    with serial_blas() as threads:
        with progress.watching(None):
            helpers = [submit(job.run) for _ in range(min(threads, count) - 1)]
        try:
            job.run()  # The caller works too, so nested folds cannot starve.
        finally:
            started = [helper for helper in helpers if not helper.cancel()]
            wait(started)
    for helper in started:
        helper.result()
    return job.total


def each(work: Callable[[Item], Total], items: Iterable[Item]) -> list[Total]:
    """``[work(item) for item in items]``, on the pool."""
    listed = list(items)
    return fold(lambda index: [work(listed[index])], len(listed)) if listed else []


class _Fold(Generic[Total]):
    total: Total

    def __init__(
        self, work: Callable[[int], Total], count: int, merge: Callable[[Total, Total], Total]
    ) -> None:
        self.work, self.count, self.merge = work, count, merge
        self.lock = threading.Lock()
        self.claimed = 0
        self.waiting: dict[tuple[int, int], Total] = {}
        self.float_errors = np.geterr()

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

    def _deliver(self, index: int, result: Total) -> None:
        """Merge neighbours up a fixed binary tree, so that merges run in parallel and always round alike."""
        span = 1  # The result covers this many indices, from index · span on.
        while span < self.count:
            sibling = index ^ 1
            if sibling * span < self.count:
                with self.lock:
                    if (span, sibling) not in self.waiting:
                        self.waiting[span, index] = result
                        return
                    other = self.waiting.pop((span, sibling))
                result = self.merge(other, result) if sibling < index else self.merge(result, other)
            index, span = index // 2, 2 * span
        self.total = result
