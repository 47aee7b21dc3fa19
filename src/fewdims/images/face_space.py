"""Eigenfaces (Turk and Pentland, 1991) and Fisherfaces (Belhumeur and others, 1997), on rows of pixels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewdims.base import Projector
from fewdims.decomposition import PCA
from fewdims.discriminant_analysis import LinearDiscriminantAnalysis
from fewdims.matrix import Matrix, as_matrix, pool
from fewdims.model_selection.folds import shuffled_folds
from fewdims.model_selection.replicates import replicate_groups
from fewdims.neighbors import Targets, search, spans
from fewdims.typing import FloatArray, IntArray

_FOLDS = 5
_KNOWN_ACCEPTED = 0.95
_CACHED_CELLS = 2**16


@dataclass(frozen=True)
class FaceSpace:
    """The eigenfaces, and the known images as unit vectors in the space where they are compared."""

    mean: FloatArray
    eigenfaces: FloatArray  # a row each
    explained_variance_ratio: FloatArray
    fisher: FloatArray | None  # eigenfaces × discriminant axes
    gallery: FloatArray

    @classmethod
    def of(
        cls, rows: np.ndarray, codes: IntArray, n_components: float | None, discriminate: bool
    ) -> "FaceSpace":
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

    def match(self, matrix: Matrix) -> tuple[IntArray, FloatArray]:
        """Each row's nearest known image by angle, and 1 less their similarity.

        That is the cosine, times the share of the row's length that the eigenfaces hold: with few people
        there are few axes, and anyone would point the same way as one of them.
        """
        # After a product on BLAS's own threads, they would spin on the pool's cores.
        with pool.serial_blas():
            scores = self.projector(matrix).astype(np.float64, copy=False)
            lengths = matrix.map(_centered_lengths, self.mean).collect()[:, 0]
            directions = _directions(scores, self.fisher)
            nearest = search(directions, self._targets)[0][:, 0]
        held = np.sqrt(np.vecdot(scores, scores)) / np.where(lengths > 0, lengths, np.inf)
        return nearest, np.maximum(1 - np.vecdot(directions, self.gallery[nearest]) * held, 0)


def held_out_threshold(
    rows: np.ndarray, codes: IntArray, n_components: float | None, discriminate: bool
) -> float:
    """The distance that accepts 95% of held-out images of the known people."""
    folds = shuffled_folds(len(codes), _FOLDS, 0, codes, replicate_groups(as_matrix(rows), classes=codes))
    if len(rows) < 3 or not folds.count:
        raise ValueError("An automatic threshold needs several images of a person. Give a number instead.")
    distances = []
    for fold in range(folds.count):
        known = folds.assignment != fold
        k = n_components if n_components is None or n_components < 1 else min(n_components, int(known.sum()))
        space = FaceSpace.of(rows[known], codes[known], k, discriminate)
        distances.append(space.match(as_matrix(rows[~known]))[1])
    return float(np.quantile(np.concatenate(distances), _KNOWN_ACCEPTED, method="higher"))


def _directions(scores: FloatArray, fisher: FloatArray | None) -> FloatArray:
    points = scores if fisher is None else scores @ fisher
    lengths = np.sqrt(np.vecdot(points, points))[:, None]
    return points / np.where(lengths > 0, lengths, 1)


def _centered_lengths(block: np.ndarray, mean: FloatArray) -> FloatArray:
    lengths = np.empty((len(block), 1))
    for rows in spans(len(block), len(mean), _CACHED_CELLS):
        centered = np.subtract(block[rows], mean, dtype=np.float64)
        lengths[rows, 0] = np.sqrt(np.vecdot(centered, centered))
    return lengths
