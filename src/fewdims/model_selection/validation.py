"""Held-out predictions of any classifier, for an honest accuracy."""

import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.base import clone

from fewdims.base import Estimator
from fewdims.matrix import blocks
from fewdims.typing import Block, IntArray

from .folds import shuffled_folds

_FOLDS = 5
# One fold this large measures accuracy to half a point, so the others are not fitted.
_ENOUGH_HELD_OUT = 10_000


@dataclass(frozen=True)
class HeldOut:
    truth: np.ndarray
    predicted: np.ndarray


def held_out_classes(
    model: Estimator, rows: Block, labels: np.ndarray, groups: IntArray | None
) -> HeldOut | None:
    """Each row as a copy of the model predicts it from the other folds. None if there are too few rows."""
    folds = shuffled_folds(len(labels), _FOLDS, 0, np.unique(labels, return_inverse=True)[1], groups)
    truth, predicted = [], []
    for fold in range(folds.count):
        training, test = np.flatnonzero(folds.assignment != fold), np.flatnonzero(folds.assignment == fold)
        try:
            fitted = clone(model).fit(blocks.take(rows, training), labels[training])
        except ValueError:
            return None
        truth.append(labels[test])
        with warnings.catch_warnings():
            # Only this fold may have missing values, which is no news to the user.
            warnings.filterwarnings("ignore", "The model was fitted on complete data")
            predicted.append(fitted.predict(blocks.take(rows, test)))
        if sum(map(len, truth)) >= _ENOUGH_HELD_OUT:
            break
    return HeldOut(np.concatenate(truth), np.concatenate(predicted)) if truth else None
