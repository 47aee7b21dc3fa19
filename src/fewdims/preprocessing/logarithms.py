"""Logarithms of skewed measurements, of counts, and of compositions."""

import numpy as np
from sklearn.utils import Tags

from fewdims.base import check_number, column_labels
from fewdims.base.checks import locating_infinity, refuse_cells
from fewdims.base.state import State
from fewdims.matrix import Matrix, blocks, n_stored
from fewdims.matrix.devices import namespace, numpy_dtype, to_host
from fewdims.typing import Block, FloatArray, MatrixLike

from .observed import filled_with
from .transformer import Names, RowTransformer, float_cells, observed_row_means


class _OfNonNegative(RowTransformer):
    def _check_values(self, matrix: Matrix, names: Names) -> None:
        problem = "Negative values in data have no logarithm, first at $row, $column."
        with locating_infinity(matrix, names):
            refuse_cells(matrix, names, lambda cells: (cells < 0) | namespace(cells).isinf(cells), problem)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags


class LogTransform(_OfNonNegative):
    """The natural logarithm; or log(1 + x) if the training data has zeros, which then stay zeros.

    Attributes
    ----------
    pseudocount_ : float
        0 for positive data. Otherwise the result is log(1 + x / pseudocount), with a pseudocount of 1; or of
        the smallest positive value if none is over 1, as with proportions.

    See Also
    --------
    CountNormalizer : For counts whose rows have different totals.
    CenteredLogRatio : For compositions.

    Examples
    --------
    >>> from fewdims.preprocessing import LogTransform
    >>> LogTransform().fit_transform([[1, 10], [100, 1]]).round(2).tolist()
    [[0.0, 2.3], [4.61, 0.0]]
    """

    _state = State(pseudocount_=float)

    def describe(self) -> str:
        return f"Took {self._formula()} of each value."

    @np.errstate(divide="ignore")
    def transform_block(self, block: Block) -> Block:
        cells = float_cells(block)
        xp = namespace(cells)
        return blocks.with_values(
            block, xp.log1p(cells / self.pseudocount_) if self.pseudocount_ else xp.log(cells)
        )

    def _formula(self) -> str:
        if not self.pseudocount_:
            return "log(x)"
        return "log(1 + x)" if self.pseudocount_ == 1 else f"log(1 + x/{self.pseudocount_:.3g})"

    def _fit(self, matrix: Matrix, names: Names) -> None:
        ranges = np.array(matrix.sweep(lambda block, _: (None, [_value_range(block)]))[1])
        has_zero, smallest, largest = ranges[:, 0].any(), ranges[:, 1].min(), ranges[:, 2].max()
        self.pseudocount_ = 0.0
        if has_zero:
            self.pseudocount_ = float(smallest) if 0 < largest <= 1 else 1.0

    def checked(self, X: MatrixLike) -> Matrix:
        matrix, names = super().checked(X), column_labels(X)
        if self.pseudocount_:
            return matrix
        rule = "The step was fitted on positive values, and takes their plain logarithm. These rows hold 0"
        refuse_cells(matrix, names, lambda cells: cells == 0, f"{rule}, first at $row, $column.")
        if n_stored(matrix) < matrix.shape[0] * matrix.shape[1]:
            raise ValueError(f"{rule}.")
        return matrix


class CenteredLogRatio(LogTransform):
    """The centred log-ratio (CLR) of compositions: each row's logarithms, less their mean.

    Zeros get the pseudocount of `LogTransform`. Sparse data is refused, since the result has no zeros.

    Attributes
    ----------
    pseudocount_ : float

    References
    ----------
    Aitchison (1986). The Statistical Analysis of Compositional Data.

    Examples
    --------
    >>> from fewdims.preprocessing import CenteredLogRatio
    >>> CenteredLogRatio().fit_transform([[1, 4], [10, 40]]).round(2).tolist()
    [[-0.69, 0.69], [-0.69, 0.69]]
    """

    _keeps_sparse = False

    def describe(self) -> str:
        return f"Took centred log-ratios: {self._formula()}, less its mean in each row."

    @np.errstate(invalid="ignore")
    def transform_block(self, block: Block) -> Block:
        logarithms = super().transform_block(block)
        return logarithms - observed_row_means(logarithms)


class CountNormalizer(_OfNonNegative):
    """Scale each row of counts to the same total, and take log(1 + x). Zeros stay zeros.

    This is library-size normalisation, as Scanpy's ``normalize_total`` and then ``log1p`` do it.

    Parameters
    ----------
    total : float, optional
        By default the median total of the training rows that have any counts.

    Attributes
    ----------
    total_ : float

    References
    ----------
    Luecken and Theis (2019). Current best practices in single-cell RNA-seq analysis: a tutorial. Molecular
    Systems Biology 15(6).

    Examples
    --------
    >>> import numpy as np
    >>> from fewdims.preprocessing import CountNormalizer
    >>> np.expm1(CountNormalizer(8).fit_transform([[1, 3], [50, 50]])).round().tolist()
    [[2.0, 6.0], [4.0, 4.0]]
    """

    _state = State(total_=float)

    def __init__(self, total: float | None = None) -> None:
        self.total = total

    def describe(self) -> str:
        return f"Scaled each row to a total of {self.total_:,.10g}, and took log(1 + x)."

    def transform_block(self, block: Block) -> Block:
        counts = blocks.with_values(block, float_cells(block))
        totals = _row_totals(counts)
        factors = (self.total_ / np.where(totals > 0, totals, self.total_)).astype(numpy_dtype(counts))
        cells = blocks.stored_values(blocks.scale_rows(counts, factors))
        return blocks.with_values(block, namespace(cells).log1p(cells))

    def _fit(self, matrix: Matrix, names: Names) -> None:
        if self.total is not None:
            check_number("total", self.total, positive=True)
        totals = np.concatenate(matrix.sweep(lambda block, _: (None, [_row_totals(block)]))[1])
        median = np.median(totals[totals > 0]) if (totals > 0).any() else 1
        self.total_ = float(median if self.total is None else self.total)


def _row_totals(block: Block) -> FloatArray:
    """Of the cells that are not missing."""
    observed = filled_with(blocks.with_values(block, float_cells(block)), np.zeros(block.shape[1]))
    return to_host(blocks.row_sums(observed)).astype(np.float64)


def _value_range(block: Block) -> tuple[bool, float, float]:
    """Whether a cell is zero, and the smallest and the largest of those that are positive."""
    cells = to_host(float_cells(block))
    is_full, least = cells.size == block.shape[0] * block.shape[1], cells.min(initial=np.inf)
    if least > 0:
        return not is_full, least, cells.max(initial=0)
    positive = cells[cells > 0]
    return not is_full or bool((cells == 0).any()), positive.min(initial=np.inf), positive.max(initial=0)
