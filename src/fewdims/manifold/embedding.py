"""What the estimators share that embed the distinct training rows, and place new rows among them."""

from collections.abc import Iterator
from functools import partial
from typing import Self

import numpy as np
from scipy.sparse import csr_array
from sklearn.utils import Tags

from fewdims.base import Reducer, column_labels
from fewdims.base.state import Data, Floats, Integers, OneOf, Record, State
from fewdims.matrix import as_matrix, blocks, pool, select_backend
from fewdims.neighbors import Distinct, Targets, in_memory, spans
from fewdims.neighbors.distinct import largest
from fewdims.preprocessing.imputation import IMPUTER, Imputer, apply_imputing, fit_imputing
from fewdims.typing import Block, FloatArray, MatrixLike

_FARTHEST = 1e150
_BATCH_CELLS = 2**22


class Embedding(Reducer):
    """``_places`` holds the embedding of ``_points``, the distinct training rows."""

    _state = State(
        points=Record(
            Distinct,
            rows=OneOf(Floats("m w"), Data(csr_array, "m w")),
            inverse=Integers("n", into="m"),
            unit=float,
        ),
        places=Floats("m k"),
        mean=Floats("d"),
        imputer_=IMPUTER,
    )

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

    def _training_rows(self, X: MatrixLike) -> tuple[Block, Imputer | None]:
        """The rows in memory with missing values imputed, and the imputer if there were any."""
        names = column_labels(X)
        with pool.same_rounding():
            return fit_imputing(partial(in_memory, job=type(self).__name__, names=names), as_matrix(X), names)

    def _new_rows(self, X: MatrixLike) -> Block:
        matrix, job = self._matching(X), type(self).__name__
        finite = partial(in_memory, job=job, names=column_labels(X))
        return apply_imputing(finite, matrix, self.imputer_, self._mean)

    def _keep(
        self, X: MatrixLike, rows: Block, imputer: Imputer | None, points: Distinct, places: FloatArray
    ) -> None:
        """Finish a fit. ``rows`` and ``imputer`` are those of `_training_rows`."""
        self._points, self._places, self.imputer_ = points, places, imputer
        self._mean = np.asarray(rows.sum(axis=0, dtype=np.float64)) / rows.shape[0]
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
        tags.transformer_tags.preserves_dtype = ["float64"]
        tags.input_tags.allow_nan = True
        return tags
