"""What the estimators share that embed the distinct training rows, and place new rows among them."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from scipy.sparse import csr_array
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from fewdims.base import Estimator
from fewdims.base.state import Data, Floats, Integers, OneOf, Record
from fewdims.matrix import blocks, select_backend
from fewdims.neighbors import Distinct, Targets, spans
from fewdims.neighbors.distinct import largest
from fewdims.typing import Block, FloatArray, MatrixLike

DISTINCT_ROWS = Record(
    Distinct, rows=OneOf(Floats("m w"), Data(csr_array, "m w")), inverse=Integers("n", into="m"), unit=float
)

_FARTHEST = 1e150
_BATCH_CELLS = 2**22


class Embedding(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """``_places`` holds the embedding of ``_points``, the distinct training rows."""

    embedding_: FloatArray
    _points: Distinct
    _places: FloatArray

    def fit(self, X: MatrixLike, y: object = None) -> Self:
        raise NotImplementedError

    def fit_transform(self, X: MatrixLike, y: object = None) -> FloatArray:
        """Embed the rows of X. This equals ``fit(X).transform(X)``.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            A copy of ``embedding_``.
        """
        return self.fit(X).embedding_.copy()

    def _keep(self, X: MatrixLike, points: Distinct, places: FloatArray) -> None:
        self._points, self._places = points, places
        self._after_load()
        self._learn_columns(X)

    def _after_load(self) -> None:
        self.embedding_ = self._places[self._points.inverse]
        self._targets = Targets(self._points.rows)

    def _training_data_kept(self) -> str | None:
        return "the training rows"

    def _batches(self, new: Block, n_neighbors: int) -> Iterator[Block]:
        """New rows, some at a time, in the units and the kind of block of the distinct training rows."""
        rows, unit = self._points.rows, self._points.unit
        if largest(new) > _FARTHEST / unit:
            raise ValueError("Some rows lie too far from the training rows to be placed. Check their units.")
        alike = select_backend(rows, dense=blocks.to_dense, csr=csr_array)
        for part in spans(new.shape[0], n_neighbors + rows.size // rows.shape[0], _BATCH_CELLS):
            batch = alike(blocks.slice_rows(new, part.start, part.stop))
            yield batch if unit == 1 else batch * np.float64(unit)

    @property
    def _n_features_out(self) -> int:
        return self.embedding_.shape[1]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
