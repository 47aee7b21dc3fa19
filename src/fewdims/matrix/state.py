"""Cuts the per-row state of a sweep for each block, and gathers what the steps return."""

import threading

import numpy as np
from scipy.sparse import issparse, vstack

from fewdims.typing import Block

from .devices import to_host
from .protocol import RowState


def rows_of(state: RowState, rows: slice) -> RowState:
    if isinstance(state, tuple):
        return tuple(rows_of(part, rows) for part in state)
    return None if state is None else state[rows]


class Gathered:
    """Writes the state that steps return into whole arrays as it comes, so that none is held twice."""

    def __init__(self, n_rows: int, state: RowState) -> None:
        self._n_rows, self._state = n_rows, state
        self._lock = threading.Lock()
        # One of these fills, by what the steps return.
        self._parts: list[Gathered] = []
        self._sparse: dict[int, Block] = {}
        self._dense: np.ndarray | None = None
        self._updated_in_place = False

    def put(self, rows: slice, given: RowState, returned: object) -> None:
        """Take what a step returned for these rows, when it was ``given`` that state."""
        if returned is None:
            return
        if isinstance(returned, tuple):
            with self._lock:
                if not self._parts:
                    self._parts = [
                        Gathered(self._n_rows, part) for part in _parts(self._state, len(returned))
                    ]
            for part, given_part, returned_part in zip(
                self._parts, _parts(given, len(returned)), returned, strict=True
            ):
                part.put(rows, given_part, returned_part)
        elif returned is given:
            self._updated_in_place = True
        elif issparse(returned):
            self._sparse[rows.start] = returned
        else:
            values = to_host(returned)
            with self._lock:
                if self._dense is None:
                    self._dense = np.empty((self._n_rows, *values.shape[1:]), values.dtype)
            self._dense[rows] = values

    def result(self) -> RowState:
        if self._parts:
            return tuple(part.result() for part in self._parts)
        if self._sparse:
            return vstack([self._sparse[start] for start in sorted(self._sparse)], "csr")
        return self._state if self._updated_in_place else self._dense


def _parts(state: RowState, count: int) -> tuple[RowState, ...]:
    """The state's parts if it has that many, and otherwise blanks."""
    return state if isinstance(state, tuple) and len(state) == count else (None,) * count
