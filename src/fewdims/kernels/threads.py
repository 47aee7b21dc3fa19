"""The threads of the one pool. `fewdims.matrix.pool` shares work among them, and readers read ahead."""

import os
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from functools import cache
from typing import TypeVar

Item = TypeVar("Item")


@cache
def _executor() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="fewdims")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_executor.cache_clear)


def submit(work: Callable[[], Item]) -> Future[Item]:
    """Run work on another thread with the caller's settings, such as a memory limit."""
    return _executor().submit(copy_context().run, work)


def prefetched(items: Iterator[Item]) -> Generator[Item, None, None]:
    """The items, each made on the pool while the caller works on the one before. None of them is None."""
    item = next(items, None)
    while item is not None:
        coming = submit(lambda: next(items, None))
        try:
            yield item
        finally:
            not_started = coming.cancel()  # A busy pool must not leave the caller waiting.
            if not not_started:
                wait([coming])
        item = next(items, None) if not_started else coming.result()
