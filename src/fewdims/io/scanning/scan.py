"""The passes that are made over a file's rows, with their names and labels."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import Literal, TypeAlias, TypeVar

import numpy as np

from fewdims.typing import Shaped

from ..columns import labels_as
from ..dataset import Dataset
from ..memory import free_bytes
from .parts import Part, Picked, Test

T = TypeVar("T")
Job: TypeAlias = Callable[[], Iterator[T]]
Label: TypeAlias = str | float

_BLOCK_BYTES, _BLOCKS_IN_MEMORY = 1 << 25, 16


class Site:
    """Where passes run and who hears of them: by default in this process, silently."""

    def run(self, jobs: Sequence[Job[T]]) -> Iterator[T]:
        """All that the jobs yield, in order."""
        return (result for job in jobs for result in job())

    def report(self, task: str, done: int, total: int) -> None:
        """Hear how far a pass is."""

    def matrix(self, scan: Scan, on_host: bool = False) -> Shaped:
        """The values, as estimators take them. The layers above know how."""
        raise NotImplementedError

    def labels(self, scan: Scan, convert: Callable[[np.ndarray], np.ndarray]) -> Shaped:
        """The converted labels of all the rows, where a fit can use them."""
        return convert(scan.gather("labels"))


@dataclass(frozen=True, eq=False)
class Scan:
    """``like`` has no rows. It gives each block its columns, its roles and the type of its labels.

    Once the rows have been sampled, ``label_counts`` holds those of a few labels. ``n_stored`` counts the
    entries of sparse rows.
    """

    like: Dataset
    parts: Sequence[Part]
    site: Site
    label_counts: dict[Label, int] | None = None
    n_stored: int | None = None

    @property
    def n_rows(self) -> int:
        return sum(part.n_rows for part in self.parts)

    def each(self, work: Callable[[Dataset, int], T], task: str) -> Iterator[T]:
        """``work(block, rows above it)`` for each block in order. It may run in another process."""
        return (result for _, result in self._results(work, task))

    def where(self, test: Test) -> Scan:
        """The rows for which ``test(block)`` is true. Counting them takes a pass."""
        counts, labels = [0] * len(self.parts), Counter[Label]()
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

    def gather(self, role: Literal["labels", "row_names"]) -> np.ndarray:
        """Those of all the rows."""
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


def _passing(test: Test, by_label: bool, block: Dataset, _: int) -> tuple[int, Counter[Label]]:
    keep = test(block)
    return int(keep.sum()), Counter(np.asarray(block.labels)[keep].tolist() if by_label else ())


def _worked(
    work: Callable[[Dataset, int], T], part: Part, like: Dataset, n_bytes: int, index: int, top: int
) -> Iterator[tuple[int, int, T]]:
    for block in part.datasets(n_bytes, like):
        if like.labels is not None and block.labels is not None:
            block = replace(block, labels=labels_as(block.labels, like.labels.dtype))
        result = work(block, top)
        top += block.n_rows
        yield index, top, result
