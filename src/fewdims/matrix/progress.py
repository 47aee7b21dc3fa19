"""Lets a caller watch long work. The mathematics only reports; it never prints."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Watcher = Callable[[str, int, int | None], None]

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def watching(watcher: Watcher | None) -> Iterator[None]:
    """Call ``watcher(task, done, total)`` as work in this context goes by. ``total`` may be None."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def report(task: str, done: int, total: int | None = None) -> None:
    if (watcher := _watcher.get()) is not None:
        watcher(task, done, total)
