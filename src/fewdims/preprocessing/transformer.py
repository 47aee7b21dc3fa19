"""What the preprocessing steps share."""

from __future__ import annotations

from typing import ClassVar, Self

from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags

from fewdims.base import Estimator, column_labels
from fewdims.base.state import State
from fewdims.matrix import (
    Matrix,
    as_matrix,
    blocks,
    host_rows,
    select_backend,
)
from fewdims.matrix.devices import cast, namespace, numpy_dtype
from fewdims.matrix.storage import collected_or_streamed
from fewdims.typing import Block, FloatArray, MatrixLike

Names = list[object] | None

# The temporaries of a block this small stay in cache.
_CACHED_CELLS = 2**18


class Transformer(OneToOneFeatureMixin, TransformerMixin, Estimator):
    """A step that prepares a table. Missing values stay missing, unless it says otherwise."""

    _state = State()
    # False for a step whose results have no zeros, so that it refuses sparse data.
    _keeps_sparse: ClassVar[bool] = True

    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Learn what the step needs from these rows.

        Parameters
        ----------
        X : array, frame, sparse matrix or scanned file of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        self
        """
        matrix, names = as_matrix(X), column_labels(X)
        self._check_storage(matrix)
        self._check_values(matrix, names)
        self._fit(matrix, names)
        self._learn_columns(X)
        return self

    def transform(self, X: MatrixLike) -> Block | Matrix:
        """Apply the step.

        Parameters
        ----------
        X : array, frame, sparse matrix or scanned file of shape (n_samples, n_features)

        Returns
        -------
        array or sparse matrix
            Sparse if X is. Rows that stream from a file stay a stream, which every estimator takes.
            `Difference` and `Returns` keep a pandas frame's labels.
        """
        return self._labelled(self._transform(self.checked(X)), X)

    def fit_transform(self, X: MatrixLike, y: object = None) -> Block | Matrix:
        """`fit` and `transform`, checking the values once.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
        y : None
            Ignored.

        Returns
        -------
        array or sparse matrix
            As from `transform`.
        """
        return self._labelled(self.fit(X)._transform(as_matrix(X)), X)

    def checked(self, X: MatrixLike) -> Matrix:
        """New rows as a matrix, if they have the fitted columns and values that the step can take.

        :meta private:
        """
        matrix = self._matching(X)
        self._check_storage(matrix)
        self._check_values(matrix, column_labels(X))
        return matrix

    def describe(self) -> str:
        """What the fitted step does, in a sentence.

        Returns
        -------
        str
        """
        raise NotImplementedError

    def _fit(self, matrix: Matrix, names: Names) -> None:
        """Set the fitted attributes."""

    def _check_values(self, matrix: Matrix, names: Names) -> None:
        """Refuse values that the step can neither fit nor transform."""

    def _transform(self, matrix: Matrix) -> Block | Matrix:
        raise NotImplementedError

    def _labelled(self, result: Block | Matrix, X: MatrixLike) -> Block | Matrix:
        """Override it where ``set_output`` cannot give the result the index of X."""
        return result

    def _check_storage(self, matrix: Matrix) -> None:
        if not select_backend(matrix, dense=True, csr=self._keeps_sparse):
            raise ValueError(
                f"{type(self).__name__} would fill every zero of this sparse matrix. "
                "Keep fewer columns and give it a dense array, or use 'log' or 'counts', which keep zeros."
            )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.allow_nan = self._keeps_sparse, True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class RowTransformer(Transformer):
    """A step that treats each row alone once it is fitted, and so works a block at a time."""

    def lazily(self, matrix: Matrix) -> Matrix:
        """The transformed rows, unchecked, worked out a block at a time whenever they are read.

        :meta private:
        """
        return matrix.map(self.transform_block)

    def transform_block(self, block: Block) -> Block:
        """`transform` of one block of rows, unchecked.

        :meta private:
        """
        raise NotImplementedError

    def _transform(self, matrix: Matrix) -> Block | Matrix:
        if host_rows(matrix) is None:
            return collected_or_streamed(self.lazily(matrix))
        return matrix.sweep(lambda block, _: (self.transform_block(block), None), cells=_CACHED_CELLS)[0]


def float_cells(block: Block) -> FloatArray:
    """The cells of a dense block, or the entries of a sparse one, as floats."""
    cells = blocks.stored_values(block)
    return cast(cells, blocks.float_dtype(numpy_dtype(cells)))


def observed_row_means(rows: FloatArray, ddof: int = 0) -> FloatArray:
    """The mean of each dense row over the cells that are not missing, as a column."""
    xp = namespace(rows)
    sums = xp.sum(rows, axis=1, keepdims=True)
    if not xp.any(xp.isnan(sums)):
        return sums / max(rows.shape[1] - ddof, 1)
    missing = xp.isnan(rows)
    counts = xp.sum(xp.astype(~missing, rows.dtype), axis=1, keepdims=True)
    return xp.sum(xp.where(missing, xp.zeros_like(rows), rows), axis=1, keepdims=True) / xp.clip(
        counts - ddof, 1, None
    )
