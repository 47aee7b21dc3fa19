"""Cross-validation folds, and the choice of a count from their errors."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, TypeAlias, runtime_checkable

import numpy as np

from fewdims.base import check_count
from fewdims.matrix import Matrix, blocks, map_vector, row_numbers
from fewdims.matrix.hashing import hashed_uniform
from fewdims.messages import Message, Parameter
from fewdims.typing import Block, FloatArray, IntArray, MatrixLike

from .replicates import replicate_groups
from .targets import per_row

UNUSED = -1
# Shuffling needs every row's number in one place. Among more rows than this, chance makes folds even enough.
_MOST_SHUFFLED = 1_000_000

Split: TypeAlias = tuple[IntArray, IntArray]


@runtime_checkable
class Splitter(Protocol):
    """One of scikit-learn's, such as ``GroupKFold`` or ``TimeSeriesSplit``."""

    def split(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None) -> Iterable[Split]: ...


CV: TypeAlias = int | Splitter | Iterable[Split]


@dataclass(frozen=True)
class Folds:
    """Each row's fold. Folds 0 to ``count`` − 1 are held out in turn.

    A row in fold ``count`` is always among the training rows, and one in `UNUSED` takes no part.
    """

    assignment: IntArray  # lazy on a cluster
    count: int
    n_groups: int | None = None

    @property
    def n_samples(self) -> int:
        """How many independent samples the rows are."""
        return self.n_groups or int(self.sizes.sum())

    @cached_property
    def sizes(self) -> IntArray:
        """Of folds 0 to ``count``."""
        return np.asarray(np.bincount(self.assignment - UNUSED, minlength=self.count + 2))[1:]

    def n_training(self, fold: int) -> int:
        return int(self.sizes.sum() - self.sizes[fold])

    def training_weights(self, fold: int | None) -> FloatArray:
        """1 for the used rows outside a fold, or for all the used rows, and 0 for the others."""
        used = self.assignment != UNUSED
        return (used if fold is None else used & (self.assignment != fold)).astype(np.float64)

    def only(self, fold: int) -> "Folds":
        """The split that holds this one fold out."""
        return Folds(np.where(self.assignment == UNUSED, UNUSED, self.assignment != fold), 1, self.n_groups)


def fold_parts(block: Block, assignment: IntArray) -> Iterator[tuple[int, IntArray | slice, Block]]:
    """Each fold that has rows in this block, where they lie in it, and those rows."""
    for fold in range(int(assignment.max(initial=UNUSED)) + 1):
        places = np.flatnonzero(assignment == fold)
        if not len(places):
            continue
        start, stop = int(places[0]), int(places[-1]) + 1
        if stop - start == len(places):
            yield fold, slice(start, stop), blocks.slice_rows(block, start, stop)
        else:
            yield fold, places, blocks.take(block, places)


def make_folds(
    cv: CV, matrix: Matrix, y: np.ndarray, groups: MatrixLike | None, seed: int, *, stratify: bool
) -> list[Folds]:
    """The folds that an estimator's ``cv`` asks for. With ``stratify``, ``y`` holds the indices of classes.

    There is one item, unless a splitter's test sets are no partition of the rows: then one for each split.
    """
    n_rows = matrix.shape[0]
    group_of = None if groups is None else group_indices(groups, n_rows)
    if isinstance(cv, Splitter):
        splits = cv.split(np.empty((n_rows, 0)), np.asarray(y), group_of)
        return _from_splits(splits, n_rows)
    if isinstance(cv, Iterable) and not isinstance(cv, str):
        return _from_splits(cv, n_rows)
    count = check_count("cv", cv, 2)
    if group_of is None and n_rows > _MOST_SHUFFLED:
        return [Folds((hashed_uniform(row_numbers(matrix), seed) * count).astype(np.intp), count)]
    classes = np.asarray(y) if stratify else None
    if group_of is None:
        group_of = replicate_groups(matrix, classes=classes)
    return [shuffled_folds(n_rows, count, seed, classes, group_of)]


def shuffled_folds(
    n_rows: int, count: int, seed: int, classes: IntArray | None = None, groups: IntArray | None = None
) -> Folds:
    """Up to ``count`` random folds, stratified by any ``classes``, that keep any ``groups`` whole.

    With neither, they are those of scikit-learn's ``KFold(count, shuffle=True, random_state=seed)``. The only
    row or group of a class is never held out, since nothing could predict it.
    """
    if groups is not None:
        _, first_rows, group_of = np.unique(groups, return_index=True, return_inverse=True)
        # Groups that hold several classes cannot be stratified.
        of_groups = None if classes is None else classes[first_rows]
        if classes is not None and of_groups is not None and (of_groups[group_of] != classes).any():
            of_groups = None
        folds = shuffled_folds(len(first_rows), count, seed, of_groups)
        return Folds(folds.assignment[group_of], folds.count, len(first_rows))
    order = np.random.RandomState(seed).permutation(n_rows)
    if classes is not None:
        order = order[np.bincount(classes)[classes[order]] > 1]
    count = min(count, len(order))
    assignment = np.full(n_rows, count)
    if classes is None:
        for fold, rows in enumerate(np.array_split(order, count)):
            assignment[rows] = fold
    elif count:
        assignment[order[np.argsort(classes[order], kind="stable")]] = np.arange(len(order)) % count
    return Folds(assignment, count)


def consecutive_folds(matrix: Matrix, count: int, unused: IntArray) -> Folds:
    """Runs of consecutive rows with equally many used ones each, as suits a time series."""
    numbers, n_used = row_numbers(matrix), matrix.shape[0] - len(unused)
    count = min(count, n_used)
    edges = np.arange(1, count) * n_used // count
    edges += np.searchsorted(unused - np.arange(len(unused)), edges, "right")

    def fold_of(rows: IntArray) -> IntArray:
        """A block's rows are consecutive."""
        start, stop = (int(rows[0]), int(rows[-1]) + 1) if len(rows) else (0, 0)
        bounds = np.clip(np.concatenate([[start], edges, [stop]]), start, stop)
        sizes = bounds[1:] - bounds[:-1]
        assignment = np.repeat(np.arange(count, dtype=np.int8), sizes)
        assignment[unused[(unused >= start) & (unused < stop)] - start] = UNUSED
        return assignment

    return Folds(map_vector(numbers, fold_of, np.int8), count)


def one_standard_error_rule(errors: FloatArray, sizes: IntArray) -> int:
    """The index of the simplest model whose error is within a standard error of the least.

    ``errors`` has a row for each fold, of these ``sizes``, and a column for each model from the simplest on.
    """
    means = np.average(errors, axis=0, weights=sizes)
    best = int(np.argmin(means))
    variance = np.average((errors[:, best] - means[best]) ** 2, weights=sizes) / max(len(sizes) - 1, 1)
    return int(np.argmax(means <= means[best] + np.sqrt(variance)))


def group_indices(groups: MatrixLike, n_rows: int) -> IntArray:
    """A number from 0 up for each row's group."""
    from pandas import factorize

    indices, names = factorize(np.asarray(per_row(groups, n_rows, "groups")).reshape(n_rows))
    # A row with no group is a group of its own.
    indices[indices < 0] = len(names) + np.arange(np.count_nonzero(indices < 0))
    if not indices.any():
        problem = "$groups puts every row in one group, so none can be held out."
        raise ValueError(Message(problem, groups=Parameter("groups")))
    return indices


def _from_splits(splits: Iterable[Split], n_rows: int) -> list[Folds]:
    each = []
    for training, test in splits:
        assignment = np.full(n_rows, UNUSED, np.int8)
        assignment[training] = 1
        if (assignment[test] == 1).any():
            raise ValueError("A split of cv has a row among both its training rows and its test rows.")
        assignment[test] = 0
        each.append(Folds(assignment, 1))
    if not each or not all(folds.sizes.all() for folds in each):
        raise ValueError("cv must give at least one split, each with some training rows and some test rows.")
    held_out = np.array([folds.assignment == 0 for folds in each])
    if (held_out.sum(axis=0) == 1).all() and all(folds.sizes.sum() == n_rows for folds in each):
        return [Folds(held_out.argmax(axis=0), len(each))]
    return each
