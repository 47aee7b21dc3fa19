"""Per-row state of a sweep: None, an array, or a tuple of these."""

import threading
from typing import Any

import numpy as np
from scipy.sparse import issparse, vstack

from .devices import to_host
from .protocol import Block


def rows_of(state: Any, rows: slice) -> Any:
    if isinstance(state, tuple):
        return tuple(rows_of(part, rows) for part in state)
    return None if state is None else state[rows]


class Gathered:
    """Writes the state that steps return into whole arrays as it comes, so that none is held twice."""

    def __init__(self, n_rows: int, state: Any) -> None:
        self.n_rows, self.state = n_rows, state
        self.lock = threading.Lock()
        self.parts: list[Gathered] | None = None
        self.sparse: dict[int, Block] = {}
        self.whole: Any = None

    def put(self, rows: slice, given: Any, returned: Any) -> None:
        if isinstance(returned, tuple):
            matched = isinstance(given, tuple) and len(given) == len(returned)
            blanks = (None,) * len(returned)
            with self.lock:
                self.parts = self.parts or [
                    Gathered(self.n_rows, s) for s in (self.state if matched else blanks)
                ]
            for part, *pair in zip(self.parts, given if matched else blanks, returned, strict=True):
                part.put(rows, *pair)
        elif returned is None or returned is given:
            self.whole = None if returned is None else self.state
        elif issparse(returned):
            self.sparse[rows.start] = returned
        else:
            returned = to_host(returned)
            with self.lock:
                if self.whole is None:
                    self.whole = np.empty((self.n_rows, *returned.shape[1:]), returned.dtype)
            self.whole[rows] = returned

    def result(self) -> Any:
        if self.parts is not None:
            return tuple(part.result() for part in self.parts)
        return (
            vstack([self.sparse[start] for start in sorted(self.sparse)], "csr")
            if self.sparse
            else self.whole
        )
