"""A function of each row and the one before it, such as their difference."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from fewdims.typing import Block

from . import blocks
from .mapped import Mapped
from .protocol import Matrix
from .streamed import Streamed

# (earlier rows, later rows) -> a row for each pair. On a cluster it is given Dask arrays.
Pairwise = Callable[[Block, Block], Block]


def between_rows(matrix: Matrix, f: Pairwise) -> "Block | Matrix":
    """``f`` of all the consecutive rows: one row fewer, in the kind of array or stream that they came in."""
    if matrix.traits.resident or matrix.traits.distributed:
        rows = matrix.collect()
        return f(rows[:-1, :], rows[1:, :])
    example = matrix.example()
    return Streamed([_Lagged(matrix, f)], f(example, example))


def between_blocks(in_order: Iterable[Block], f: Pairwise, before: "Block | None" = None) -> Iterator[Block]:
    """``f`` of consecutive rows, a block for each block. ``before`` is the row above the first, if any."""
    for block in in_order:
        rows = block if before is None else blocks.stack([before, block])
        yield f(rows[:-1, :], rows[1:, :])
        before = rows[-1:, :].copy()


@dataclass(frozen=True)
class _Lagged:
    matrix: Matrix
    f: Pairwise

    @property
    def n_rows(self) -> int:
        return self.matrix.shape[0] - 1

    def blocks(self, n_bytes: int) -> Iterator[Block]:
        return between_blocks(_in_order(self.matrix), self.f)


def _in_order(matrix: Matrix) -> Iterator[Block]:
    if isinstance(matrix, Mapped):
        return map(matrix.f, _in_order(matrix.base))
    assert isinstance(matrix, Streamed)
    return (block for _, block in matrix.blocks())
