"""A table's blocks kept in memory, so that later passes need not read its file."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..memory import fits_in_memory, require_memory
from .block import Cells, Numbers, Plan, Position, Reader

_SPARE = 1.1


class Cached:
    """A `Reader` that reads another once, and again only for text that it did not keep.

    The numbers of a long file go to their rows of one array, ``store``. The last pass may write its result
    over them, as it never gets ahead of what it reads, and so the table is not held twice.
    """

    def __init__(self, reader: Reader) -> None:
        self.header, self._reader = reader.header, reader
        self._blocks: list[Cells] = []
        self._plan: Plan | None = None
        self.store: np.ndarray | None = None
        self.is_last_pass = False

    def blocks(self, plan: Plan, start: Position | None = None) -> Iterator[Cells]:
        if not self.serves(plan):
            yield from self._read(replace(plan, wanted=None))
        elif self.is_last_pass:
            self._plan = self.store = None
            while self._blocks:
                yield self._blocks.pop(0)
        else:
            yield from self._blocks

    def serves(self, plan: Plan) -> bool:
        if self._plan is None:
            return False
        if self.header.typed or not any(cells.numbers for cells in self._blocks):
            return True
        return plan.text <= self._plan.text and self._plan.decimal in (None, plan.decimal)

    def _read(self, plan: Plan) -> Iterator[Cells]:
        self._blocks, self._plan, self.store = [], None, None
        top, n_bytes = 0, 0
        for cells in self._reader.blocks(plan):
            n_bytes += cells.text.nbytes + sum(group.values.nbytes for group in cells.numbers)
            # Stop once there is no room for half as much again.
            require_memory(n_bytes // 2, f"Loading the rest of {self.header.source}")
            self._blocks.append(replace(cells, numbers=self._stored(cells, top), start=None))
            top += cells.n_rows
            yield self._blocks[-1]
        self._plan = plan

    def _stored(self, cells: Cells, top: int) -> list[Numbers]:
        if len(cells.numbers) != 1:
            return list(cells.numbers)
        (places, values), stop = cells.numbers[0], top + cells.n_rows
        if self.store is None and top and 0 < cells.progress < 1:
            height = int(_SPARE * stop / cells.progress)
            if fits_in_memory(height * values[:1].nbytes):
                self.store = np.empty((height, len(places)), values.dtype)
        if (
            self.store is None
            or (room := self.store[top:stop]).shape != values.shape
            or room.dtype != values.dtype
        ):
            return list(cells.numbers)
        room[:] = values
        return [Numbers(places, room)]
