"""Face recognition by eigenfaces (Turk and Pentland, 1991) and Fisherfaces (Belhumeur and others, 1997)."""

from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin

from fewdims.base import Estimator, Projector, check_choice
from fewdims.decomposition import PCA
from fewdims.matrix import Block, InMemory, Matrix, as_matrix, blocks, pool, require_finite, require_in_memory
from fewdims.neighbors import Targets, search
from fewdims.neighbors.distances import spans
from fewdims.supervised.discriminant import LinearDiscriminantAnalysis
from fewdims.supervised.targets import as_labels, encoded, share_right, stratified_folds

from .pixels import grey_stack, is_table, white

_FOLDS = 5
_KNOWN_ACCEPTED = 0.95
# Images this many times brighter or darker than the fitted ones have another value for white.
_OTHER_SCALE = 16
_CACHED_CELLS = 2**16
_FEW_IMAGES, _FEW_PAIRS = 32, 2**19


class Matches(NamedTuple):
    """For each image: the nearest known person, the distance, and the number of that fitted image."""

    names: np.ndarray
    distances: np.ndarray
    images: np.ndarray


@dataclass(frozen=True)
class FaceSpace:
    """The eigenfaces, and the known images as directions in the space where they are compared."""

    mean: np.ndarray
    eigenfaces: np.ndarray  # a row each
    shares: np.ndarray
    fisher: np.ndarray | None  # eigenfaces × discriminant axes
    gallery: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, codes: np.ndarray, n_components: Any, discriminate: bool) -> "FaceSpace":
        if n_components == 0:
            raise ValueError("n_components must be at least 1: faces cannot be told apart by none.")
        pca, fisher = PCA(n_components), None
        scores = np.asarray(pca.fit_transform(rows), np.float64)
        if discriminate and 1 < len(np.unique(codes)) < len(codes):
            fisher = LinearDiscriminantAnalysis(shrinkage="auto").fit(scores, codes).scalings_
        return cls(
            pca.mean_, pca.components_, pca.explained_variance_ratio_, fisher, _directions(scores, fisher)
        )

    @cached_property
    def projector(self) -> Projector:
        return Projector(np.ascontiguousarray(self.eigenfaces.T), self.mean)

    @cached_property
    def _targets(self) -> Targets:
        return Targets(self.gallery)

    def match(self, matrix: Matrix) -> tuple[np.ndarray, np.ndarray]:
        """Each row's nearest known image by angle, and 1 less their likeness.

        That is the cosine, times the share of the row's length that the eigenfaces hold: with few people
        there are few axes, and anyone would point the same way as one of them.
        """
        # After a product on BLAS's own threads, they would spin on the pool's cores.
        with pool.serial_blas() if matrix.shape[0] > _FEW_IMAGES else nullcontext():
            scores = self.projector(matrix).astype(np.float64, copy=False)
            lengths = matrix.map(_lengths, self.mean).collect()[:, 0]
            directions = _directions(scores, self.fisher)
            if len(directions) * len(self.gallery) < _FEW_PAIRS:
                nearest = (directions @ self.gallery.T).argmax(axis=1)
            else:
                nearest = search(directions, self._targets)[0][:, 0]
        held = np.sqrt(np.vecdot(scores, scores)) / np.where(lengths > 0, lengths, np.inf)
        return nearest, np.maximum(1 - np.vecdot(directions, self.gallery[nearest]) * held, 0)


class Eigenfaces(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClassifierMixin, Estimator):
    """Name the person in an image by the nearest known image. Faces must be cropped and aligned alike.

    Parameters
    ----------
    n_components : int, float or None, default=0.95
        The eigenfaces to keep: a number, a share of the variance, or all.
    method : {"fisher", "eigen"}, default="fisher"
        Compare images on the axes that best part the people (Fisherfaces), or on the eigenfaces themselves.
    threshold : float or "auto", optional
        An image farther than this from every known one is a stranger's. Distances lie between 0 and 2.
        "auto" takes the distance that accepts 95% of held-out images of the known people.
    stranger : str, default="unknown"
        What ``predict`` calls a stranger.

    Attributes
    ----------
    classes_ : ndarray
        The people.
    mean_face_ : ndarray of shape ``image_shape_``
    eigenfaces_ : ndarray of shape (n_components_, *image_shape_)
    fisherfaces_ : ndarray of shape (n_axes, *image_shape_), or None
    explained_variance_ratio_ : ndarray of shape (n_components_,)
    method_ : str
        "eigen" also where Fisherfaces cannot be had: for one person, or one image of each.
    threshold_ : float or None
    image_shape_ : tuple
    n_components_ : int
    """

    def __init__(
        self,
        n_components: int | float | None = 0.95,
        *,
        method: str = "fisher",
        threshold: float | str | None = None,
        stranger: Any = "unknown",
    ) -> None:
        self.n_components = n_components
        self.method = method
        self.threshold = threshold
        self.stranger = stranger

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the images X, and y, the name of the person in each.

        Images may be arrays, Pillow images or paths, all of one size, or rows of pixels. Colour becomes grey.
        """
        check_choice("method", self.method, ("fisher", "eigen"))
        limit = self.threshold
        if not (0 <= float(limit) <= 2 if isinstance(limit, Real) else limit in (None, "auto")):
            raise ValueError(f"threshold must be a distance from 0 to 2, 'auto' or None; got {limit!r}.")
        stack = None if is_table(X) else grey_stack(X)
        table = X if stack is None else stack.reshape(len(stack), -1)
        rows = blocks.to_dense(require_in_memory(as_matrix(table), "Eigenfaces"))
        if not np.isfinite([rows.min(), brightest := float(rows.max())]).all():
            require_finite(as_matrix(rows))
        classes, codes = encoded(as_labels(y, len(rows)))
        if limit is not None and len(classes) < 2:
            raise ValueError(
                "A threshold needs at least two people, since distances are angles at their mean."
            )
        if limit is not None and self.stranger in classes.tolist():
            raise ValueError(f"A person is named {self.stranger!r}, as strangers are. Rename one of them.")
        space = FaceSpace.of(rows, codes, self.n_components, self.method == "fisher")
        self.threshold_ = self._held_out_limit(rows, codes) if limit == "auto" else limit

        self._space, self._codes, self.classes_ = space, codes, classes
        self._white, self._brightest = white(rows), brightest
        self.image_shape_ = rows.shape[1:] if stack is None else stack.shape[1:]
        self.n_components_ = self._n_features_out = len(space.eigenfaces)
        self.explained_variance_ratio_ = space.shares
        self.method_ = "eigen" if space.fisher is None else "fisher"
        self._learn_columns(table)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The person in each image, or ``stranger`` for one that is past the threshold."""
        names, distances, _ = self.match(X)
        if self.threshold_ is None:
            return names
        alike = names.dtype.kind == np.asarray(self.stranger).dtype.kind
        return np.where(distances > self.threshold_, self.stranger, names if alike else names.astype(object))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of images that are named rightly."""
        return share_right(self.predict(X), y, sample_weight, self.classes_)

    def match(self, X: Any) -> Matches:
        """The nearest known image of each image, whatever the threshold is."""
        matrix = self._rows(X)
        nearest, distances = self._space.match(matrix)
        return Matches(self.classes_[self._codes[nearest]], distances, nearest)

    def transform(self, X: Any) -> np.ndarray:
        """The weight of each eigenface in each image."""
        matrix = self._rows(X)
        return self._space.projector(matrix)

    def reconstruct(self, X: Any, n_components: int | None = None) -> np.ndarray:
        """Each image as the mean face plus the first eigenfaces, by default all of them."""
        weights = self.transform(X)[:, :n_components]
        back = Projector(self._space.eigenfaces[:n_components], intercept=(mean := self._space.mean))
        return self._as_images(back(InMemory(weights)) if weights.size else np.tile(mean, len(weights)))

    @property
    def mean_face_(self) -> np.ndarray:
        return self._space.mean.reshape(self.image_shape_)

    @property
    def eigenfaces_(self) -> np.ndarray:
        return self._as_images(self._space.eigenfaces)

    @property
    def fisherfaces_(self) -> np.ndarray | None:
        fisher = self._space.fisher
        return None if fisher is None else self._as_images(fisher.T @ self._space.eigenfaces)

    def _as_images(self, rows: np.ndarray) -> np.ndarray:
        return rows.reshape(-1, *self.image_shape_)

    def _rows(self, X: Any) -> Matrix:
        self._require_fitted()
        size, shape = self.image_shape_, tuple(getattr(X, "shape", []))
        grey = len(shape) == 2 and shape[1] != self.n_features_in_
        if len(size) == 2 and (grey or (len(shape) == 3 and shape[:2] == size != shape[1:])):
            X = X[None] if isinstance(X, np.ndarray) else [X]  # One image, not in a list.
        if not is_table(X):
            X = grey_stack(X, size if len(size) == 2 else None)
            X = X.reshape(len(X), -1)
            if not self._brightest / _OTHER_SCALE <= float(X.max()) <= self._brightest * _OTHER_SCALE:
                X = X * (self._white / white(X))
        return InMemory(blocks.to_dense(require_in_memory(self._matching(X), "Eigenfaces")))

    def _held_out_limit(self, rows: np.ndarray, codes: np.ndarray) -> float:
        folds, distances = stratified_folds(codes, _FOLDS, 0), []
        if len(rows) < 3 or (folds == _FOLDS).all():
            raise ValueError(
                "An automatic threshold needs several images of a person. Give a number instead."
            )
        for fold in np.unique(folds[folds < _FOLDS]):
            known, k = folds != fold, self.n_components
            k = k if k is None or k < 1 else min(k, int(known.sum()))
            space = FaceSpace.of(rows[known], codes[known], k, self.method == "fisher")
            distances.append(space.match(as_matrix(rows[~known]))[1])
        return float(np.quantile(np.concatenate(distances), _KNOWN_ACCEPTED, method="higher"))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = tags.input_tags.sparse = True
        return tags


def _directions(scores: np.ndarray, fisher: np.ndarray | None) -> np.ndarray:
    points = scores if fisher is None else scores @ fisher
    lengths = np.sqrt(np.vecdot(points, points))[:, None]
    return points / np.where(lengths > 0, lengths, 1)


def _lengths(block: Block, mean: np.ndarray) -> np.ndarray:
    lengths = np.empty((len(block), 1))
    for rows in spans(len(block), len(mean), _CACHED_CELLS):
        gaps = block[rows].astype(np.float64)
        gaps -= mean
        lengths[rows, 0] = np.sqrt(np.vecdot(gaps, gaps))
    return lengths
