"""Rows that stay on disk, and the passes that are made over them with their names and labels."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import Any, TypeVar

import numpy as np

from ..dataset import Dataset
from ..memory import free_bytes
from ..roles import as_text
from .parts import Part, Picked, Test

T = TypeVar("T")
Job = Callable[[], Iterator[Any]]

_BLOCK_BYTES, _BLOCKS_IN_MEMORY = 1 << 24, 16


class Site:
    """Where passes run and who hears of them: by default in this process, silently."""

    def run(self, jobs: Sequence[Job]) -> Iterator[Any]:
        """All that the jobs yield, in order."""
        return (result for job in jobs for result in job())

    def report(self, task: str, done: int, total: int) -> None:
        pass

    def matrix(self, scan: Scan, on_host: bool = False) -> Any:
        """The values, as estimators take them. The layers above know how."""
        raise NotImplementedError

    def labels(self, scan: Scan, convert: Callable[[np.ndarray], np.ndarray]) -> Any:
        """The converted labels of all the rows, where a fit can use them."""
        return convert(scan.gather("labels"))


@dataclass(frozen=True, eq=False)
class Scan:
    """``like`` has no rows. It gives each block its columns, its roles and the type of its labels.

    Once the rows have been surveyed, ``label_counts`` holds those of a few labels, and ``complete`` says that
    no cell is missing. Without a survey neither is known.
    """

    like: Dataset
    parts: Sequence[Part]
    site: Site
    label_counts: dict[Any, int] | None = None
    complete: bool = False

    @property
    def n_rows(self) -> int:
        return sum(part.n_rows for part in self.parts)

    def each(self, work: Callable[[Dataset, int], T], task: str) -> Iterator[T]:
        """``work(block, rows above it)`` for each block in order. It may run in another process."""
        return (result for _, result in self._results(work, task))

    def where(self, test: Test) -> Scan:
        """The rows for which ``test(block)`` is true. Counting them takes a pass."""
        counts, labels = [0] * len(self.parts), Counter[Any]()
        work = partial(_passing, test, self.label_counts is not None)
        for index, (n_rows, found) in self._results(work, "choosing rows"):
            counts[index] += n_rows
            labels.update(found)
        parts = [
            part if n_rows == part.n_rows else Picked(n_rows, part, self.like, test)
            for part, n_rows in zip(self.parts, counts, strict=True)
            if n_rows
        ]
        return replace(self, parts=parts, label_counts=dict(labels) or None)

    def gather(self, role: str) -> np.ndarray:
        """The ``"labels"`` or the ``"row_names"`` of all the rows."""
        return np.concatenate(list(self.each(lambda block, _: getattr(block, role), f"reading {role}")))

    def _results(self, work: Callable[[Dataset, int], T], task: str) -> Iterator[tuple[int, T]]:
        tops = list(accumulate((part.n_rows for part in self.parts), initial=0))
        n_bytes = int(min(_BLOCK_BYTES, free_bytes() / _BLOCKS_IN_MEMORY))
        jobs = [
            partial(_worked, work, part, self.like, n_bytes, index, tops[index])
            for index, part in enumerate(self.parts)
        ]
        for index, done, result in self.site.run(jobs):
            self.site.report(task, done, tops[-1])
            yield index, result


def _passing(test: Test, by_label: bool, block: Dataset, _: int) -> tuple[int, Counter[Any]]:
    keep = test(block)
    return int(keep.sum()), Counter(np.asarray(block.labels)[keep].tolist() if by_label else ())


def _worked(
    work: Callable[[Dataset, int], T], part: Part, like: Dataset, n_bytes: int, index: int, top: int
) -> Iterator[tuple[int, int, T]]:
    for block in part.datasets(n_bytes, like):
        if like.labels is not None and block.labels is not None:
            block = replace(block, labels=labels_as(block.labels, like.labels.dtype))
        result = work(block, top)
        yield index, (top := top + len(block.values)), result


def labels_as(labels: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Labels in a type that is at least as wide: whole numbers, any numbers, or text."""
    import pandas as pd

    if dtype.hasobject and not labels.dtype.hasobject:
        return as_text(pd.Series(labels))
    return labels.astype(np.result_type(labels.dtype, dtype), copy=False)
