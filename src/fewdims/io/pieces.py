"""Rows that are read when needed, a piece at a time."""

from collections.abc import Iterator
from typing import Protocol

from fewdims.typing import Block


class Piece(Protocol):
    """Consecutive rows that can be read on their own, again and again, in any process."""

    @property
    def n_rows(self) -> int: ...

    def blocks(self, n_bytes: int) -> Iterator[Block]:
        """The rows in order, as NumPy arrays or CSR matrices of about this size at most."""
