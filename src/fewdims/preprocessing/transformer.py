"""What the preprocessing steps share."""

from contextlib import suppress
from typing import Self

from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags

from fewdims.base import Estimator, column_labels
from fewdims.matrix import Matrix, MissingValueError, as_matrix, require_finite
from fewdims.matrix.storage import collected_or_streamed
from fewdims.typing import Block, MatrixLike


class RowTransformer(OneToOneFeatureMixin, TransformerMixin, Estimator):
    """A step that treats each row alone once it is fitted, and so works a block at a time."""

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
        self._fit(as_matrix(X), column_labels(X))
        self._learn_columns(X)
        return self

    def transform(self, X: MatrixLike) -> "Block | Matrix":
        """Apply the step.

        Parameters
        ----------
        X : array, frame, sparse matrix or scanned file of shape (n_samples, n_features)

        Returns
        -------
        array or sparse matrix
            Of the kind that X is. Rows that stream from a file stay a stream, which every estimator takes.
        """
        return collected_or_streamed(self.lazily(self._matching(X)))

    def lazily(self, matrix: Matrix) -> Matrix:
        """The transformed rows, worked out a block at a time whenever they are read."""
        return matrix.map(self._transform_block)

    def _fit(self, matrix: Matrix, names: list[object] | None) -> None:
        """Set the fitted attributes."""

    def _transform_block(self, block: Block) -> Block:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def refuse_infinity(matrix: Matrix, names: list[object] | None) -> None:
    """Raise for the first infinity, with its place. Missing values pass."""
    with suppress(MissingValueError):
        require_finite(matrix, names)
