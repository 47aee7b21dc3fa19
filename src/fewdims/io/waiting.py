"""Work for the calling thread, while other threads parse a large file without the GIL."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_chore: ContextVar[Callable[[], object] | None] = ContextVar("chore", default=None)


@contextmanager
def while_waiting(chore: Callable[[], object]) -> Iterator[None]:
    """Within the block, a reader calls ``chore`` whenever it would otherwise wait for its threads."""
    token = _chore.set(chore)
    try:
        yield
    finally:
        _chore.reset(token)


def do_chore() -> None:
    if chore := _chore.get():
        chore()
