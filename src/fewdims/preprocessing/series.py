"""Changes from each row to the next, for rows in time order. The result has one row fewer."""

from __future__ import annotations

import numpy as np

from fewdims.base import labelled_like
from fewdims.base.checks import refuse_cells, refuse_infinity
from fewdims.matrix import Matrix, blocks
from fewdims.matrix.devices import cast, numpy_dtype
from fewdims.matrix.lagged import between_rows
from fewdims.typing import Block, MatrixLike

from .transformer import Names, Transformer


class LagTransformer(Transformer):
    """A step that compares each row with the one before it. The first row has no result."""

    def change(self, earlier: Block, later: Block) -> Block:
        """The results for consecutive rows, unchecked.

        :meta private:
        """
        raise NotImplementedError

    def _check_values(self, matrix: Matrix, names: Names) -> None:
        if matrix.shape[0] < 2:
            raise ValueError("A change from row to row needs two rows. Put the row before this one above it.")
        refuse_infinity(matrix, names)

    def _transform(self, matrix: Matrix) -> Block | Matrix:
        return between_rows(matrix, self.change)

    def _labelled(self, result: Block | Matrix, X: MatrixLike) -> Block | Matrix:
        return labelled_like(result, X, first_row=1) if isinstance(result, np.ndarray) else result


class Difference(LagTransformer):
    """First differences: each row less the one before it. The result has one row fewer.

    See Also
    --------
    Returns : Relative changes, for prices.

    Examples
    --------
    >>> from fewdims.preprocessing import Difference
    >>> Difference().fit_transform([[1, 10], [4, 8], [9, 8]]).tolist()
    [[3.0, -2.0], [5.0, 0.0]]
    """

    def describe(self) -> str:
        return "Took first differences: each row less the one before it. The first row has none."

    def change(self, earlier: Block, later: Block) -> Block:
        return _as_floats(later) - _as_floats(earlier)


class Returns(LagTransformer):
    """Simple returns of positive prices: each row over the one before it, less 1. There is one row fewer.

    For log returns, use `LogTransform` and then `Difference`.

    See Also
    --------
    Difference : Absolute changes, for rates and yields.

    Examples
    --------
    >>> from fewdims.preprocessing import Returns
    >>> Returns().fit_transform([[100], [150], [75]]).tolist()
    [[0.5], [-0.5]]
    """

    _keeps_sparse = False

    def describe(self) -> str:
        return "Took simple returns: each row's relative change from the one before. The first row has none."

    @np.errstate(invalid="ignore")
    def change(self, earlier: Block, later: Block) -> Block:
        earlier = _as_floats(earlier)
        return (_as_floats(later) - earlier) / earlier

    def _check_values(self, matrix: Matrix, names: Names) -> None:
        super()._check_values(matrix, names)
        problem = "Returns need positive prices (for rates, use 'diff'), and $row, $column holds $value."
        refuse_cells(matrix, names, lambda cells: cells <= 0, problem)


def _as_floats(rows: Block) -> Block:
    """Unsigned integers would wrap round."""
    dtype = blocks.float_dtype(numpy_dtype(rows))
    return rows.astype(dtype, copy=False) if hasattr(rows, "astype") else cast(rows, dtype)
