"""The base of the estimators whose ``transform`` gives a column for each component."""

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from fewdims.matrix import Matrix, as_matrix
from fewdims.typing import MatrixLike

from .estimator import Estimator


class Reducer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Unless a subclass's tags say otherwise, it takes sparse rows, and float32 stays float32."""

    n_components_: int

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def _matching_scores(self, X: MatrixLike) -> Matrix:
        """The input of ``inverse_transform`` as a matrix, if it has a column for each component."""
        self._require_fitted()
        scores = as_matrix(X)
        if scores.shape[1] != self._n_features_out:
            raise ValueError(f"Expected {self._n_features_out} scores a row, but X has {scores.shape[1]}.")
        return scores

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
