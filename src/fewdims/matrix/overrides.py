"""A setting of the whole process that concurrent fits change together, and the last of them restores."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Override(Generic[Value]):
    """Holds a setting at ``value`` while anyone needs that. An interrupt at any point leaves it restored."""

    def __init__(self, read: Callable[[], Value], write: Callable[[Value], None], value: Value) -> None:
        self._read, self._write, self._value = read, write, value
        self._lock = threading.Lock()
        self._holders: set[object] = set()
        self._original: Value | None = None
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forget_holders)

    @contextmanager
    def held(self) -> Iterator[Value]:
        """Yields the setting as the user left it."""
        holder = object()
        try:
            with self._lock:
                self._holders.add(holder)
                if self._original is None:
                    self._original = self._read()
                if len(self._holders) == 1:
                    self._write(self._value)
                original = self._original
            yield original
        finally:
            try:
                self._release(holder)
            except BaseException:  # An interrupt in the midst of restoring.
                self._release(holder)
                raise

    def _release(self, holder: object) -> None:
        with self._lock:
            self._holders.discard(holder)
            if not self._holders and self._original is not None:
                self._write(self._original)
                self._original = None

    def _forget_holders(self) -> None:
        """Their threads do not exist in a forked child."""
        self._lock, self._holders = threading.Lock(), set()
        self._release(None)
