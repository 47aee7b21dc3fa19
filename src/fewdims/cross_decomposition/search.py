"""What the estimators here share: their parameters for cross-validation, and the rows of each split."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fewdims.base import Estimator, aligned, as_seed, check_choice, check_count, column_labels, refusal
from fewdims.base.checks import require_two_rows
from fewdims.linalg.planner import checked_rank
from fewdims.matrix import Matrix, as_matrix, materialized, take_rows
from fewdims.messages import Message, Parameter
from fewdims.model_selection.components import in_row_space
from fewdims.model_selection.folds import CV, Folds, make_folds
from fewdims.model_selection.summaries import FoldedRows
from fewdims.preprocessing.imputation import Imputer, fit_imputing
from fewdims.typing import FloatArray, MatrixLike, RandomState

# A fold's imputer is fitted to at most about this many cells.
_MOST_IMPUTER_CELLS = 2**24


@dataclass(frozen=True)
class Search:
    """The rows of the final fit, with any missing values imputed, and the splits that choose its count."""

    rows: FoldedRows
    imputer: Imputer | None
    original: Matrix
    splits: Sequence[Folds]  # none if the count is given

    def folded(self) -> Iterator[FoldedRows]:
        """The rows of each set of folds. With missing values, each fold gets an imputer of its own."""
        if self.imputer is None and len(self.splits) == 1 and self.rows.folds is self.splits[0]:
            yield from in_row_space(self.rows)
            return
        for folds in self.splits:
            if self.imputer is None:
                yield self._like_final(self.original, folds)
                continue
            for split in map(folds.only, range(folds.count)):
                imputer = self._imputer_within(split) or self.imputer
                yield self._like_final(materialized(imputer.lazily(self.original)), split)

    def _like_final(self, matrix: Matrix, folds: Folds) -> FoldedRows:
        final = self.rows
        return FoldedRows(matrix, final.n_components, scale=final.scale, targets=final.targets, folds=folds)

    def _imputer_within(self, split: Folds) -> Imputer | None:
        """None if the training rows lack some column altogether."""
        training = np.flatnonzero(np.asarray(split.assignment) == 1)
        step = 1 + len(training) * self.original.shape[1] // _MOST_IMPUTER_CELLS
        try:
            return Imputer().fit(take_rows(self.original, training[::step]))
        except ValueError:
            return None


class ComponentSearch(Estimator):
    """An estimator whose ``n_components`` is given, or chosen by cross-validation."""

    n_components: int | Literal["cv"] | None
    scale: bool
    cv: CV
    max_components: int | None
    random_state: RandomState

    _fit_only_parameters = ("cv",)

    def _search(
        self,
        X: MatrixLike,
        y: np.ndarray,
        groups: MatrixLike | None,
        *,
        targets: FloatArray | None,
        stratify: bool,
        default_most: int,
        up_to: int | None = None,
    ) -> Search:
        """Check the parameters, and read the rows. With ``stratify``, ``y`` holds the indices of classes.

        With ``up_to``, the counts up to that are searched, whatever ``n_components`` is.
        """
        matrix, names = as_matrix(X), column_labels(X)
        check_choice("scale", self.scale, (False, True))
        require_two_rows(matrix.shape[0])
        splits: list[Folds] = []
        if up_to or isinstance(self.n_components, str):
            if not up_to and self.n_components != "cv":
                raise refusal("n_components", "a whole number or 'cv'", self.n_components)
            seed = as_seed(self.random_state)
            splits = make_folds(self.cv, matrix, y, aligned(groups, X, "groups"), seed, stratify=stratify)
            asked = up_to or (default_most if self.max_components is None else self.max_components)
            most = min(check_count("max_components", asked), matrix.shape[1], _fewest_training(splits) - 1)
            if most < 1:
                problem = f"{matrix.shape[0]} samples are too few to hold some out. Give $name a number."
                raise ValueError(Message(problem, name=Parameter("n_components")))
        else:
            most = checked_rank(self.n_components, matrix.shape, "n_components")
        # Folds that use every row also give the summary of all the rows.
        shared = splits[0] if len(splits) == 1 and splits[0].sizes.sum() == matrix.shape[0] else None
        rows, imputer = fit_imputing(
            lambda rows: FoldedRows(rows, most, scale=self.scale, targets=targets, folds=shared, names=names),
            matrix,
            names,
        )
        return Search(rows, imputer, matrix, splits)


def _fewest_training(splits: Sequence[Folds]) -> int:
    return min((folds.n_training(fold) for folds in splits for fold in range(folds.count)), default=0)
