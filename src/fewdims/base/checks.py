"""Checks of the data that many estimators make. Each error says where the trouble is."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from fewdims.matrix import Matrix, MissingValueError, blocks, require_finite
from fewdims.matrix.devices import namespace, to_host
from fewdims.messages import Column, Message, Row
from fewdims.typing import Block, BoolArray, FloatArray


def require_two_rows(n_rows: int) -> None:
    if n_rows < 2:
        raise ValueError("The data has only 1 sample, and variance needs at least two rows.")


def has_missing(matrix: Matrix, names: Sequence[object] | None) -> bool:
    """Whether any cell is NaN. Infinity raises."""
    try:
        require_finite(matrix, names)
    except MissingValueError:
        return True
    return False


def refuse_infinity(matrix: Matrix, names: Sequence[object] | None) -> None:
    """Raise for the first infinity. Missing values pass."""
    has_missing(matrix, names)


@contextmanager
def locating_infinity(matrix: Matrix, names: Sequence[object] | None) -> Iterator[None]:
    """Give the place of an infinity that some block refuses. Only the whole matrix knows its row."""
    try:
        yield
    except ValueError:
        refuse_infinity(matrix, names)
        raise


def empty_column_error(index: int, names: Sequence[object] | None) -> ValueError:
    column = Column(index, None if names is None else names[index])
    return ValueError(Message("Every value in $column is missing. Leave it out.", column=column))


def refuse_cells(
    matrix: Matrix, names: Sequence[object] | None, is_bad: Callable[[FloatArray], BoolArray], problem: str
) -> None:
    """Raise for the first cell that ``is_bad``. ``problem`` may mention its $value, $row and $column."""
    top = 0
    for n_rows, cell in matrix.sweep(lambda block, _: (None, [(block.shape[0], _first(block, is_bad))]))[1]:
        if cell is not None:
            row, index, value = cell
            column = Column(index, None if names is None else names[index])
            raise ValueError(Message(problem, value=f"{value:g}", row=Row(top + row), column=column))
        top += n_rows


def _first(block: Block, is_bad: Callable[[FloatArray], BoolArray]) -> tuple[int, int, float] | None:
    values = blocks.stored_values(block)
    bad = is_bad(values)
    if not namespace(bad).any(bad):
        return None
    bad = np.asarray(to_host(bad))
    rows, columns = blocks.with_values(block, bad).nonzero()
    return int(rows[0]), int(columns[0]), float(to_host(values)[bad][0])
