"""``python -m benchmarks.serial WORDS`` measures the share of a job that more cores could not shorten."""

import sys
import time
import warnings
from collections.abc import Callable
from contextlib import closing, suppress
from unittest.mock import patch

from threadpoolctl import threadpool_limits

from fewdims.matrix import pool

from .__main__ import all_cases
from .case import Unavailable
from .harness import compile_kernels
from .table import duration

_ROUNDS = 3


def serial_share(call: Callable[[], object]) -> tuple[float, float]:
    """The seconds of a call on one thread, and the share of them outside tasks that the pool could spread.

    BLAS calls outside the pool count as serial, though the large ones are not.
    """
    fold, pooled, depth = pool.fold, 0.0, 0

    def timed_fold(work, count, *merge):
        def timed_work(index):
            nonlocal pooled, depth
            start, depth = time.perf_counter(), depth + 1
            result = work(index)
            depth -= 1
            if depth == 0:
                pooled += time.perf_counter() - start
            return result

        return fold(timed_work if count > 1 else work, count, *merge)

    with threadpool_limits(1), patch.object(pool, "fold", timed_fold):
        start = time.perf_counter()
        call()
        seconds = time.perf_counter() - start
    return seconds, 1 - pooled / seconds


def main(words: list[str]) -> None:
    warnings.simplefilter("ignore")
    print("| Case | On one thread | Serial share |\n|---|---|---|")
    for key, case in all_cases().items():
        if case.interface in ("function", "estimator") and any(word in key for word in words):
            with suppress(Unavailable), closing(case.prepare()) as race:
                compile_kernels(race)
                seconds, share = min(serial_share(race.ours) for _ in range(_ROUNDS))
                print(f"| {case.name} | {duration(seconds)} | {share:.0%} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
