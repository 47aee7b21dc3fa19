"""Linear discriminant analysis."""

import warnings
from contextlib import nullcontext
from dataclasses import replace
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import csr_array, issparse, vstack
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone

from fewdims.base import Projector, check_choice, check_count, column_labels
from fewdims.linalg.ranges import in_units, summarise_in_range
from fewdims.matrix import Matrix, as_matrix, blocks, pool, require_finite, require_memory, take_rows

from .class_summary import ClassSummary
from .classifier import LinearClassifier
from .fisher import Shrinkage, discriminate, whiten_tall, whiten_wide
from .joint import is_wide
from .targets import as_classes, as_labels, codes_among

# Up to this many columns, `fit` keeps its summary, so that `partial_fit` can go on from it.
_KEPT_COLUMNS = 1024


class LinearDiscriminantAnalysis(ClassNamePrefixFeaturesOutMixin, TransformerMixin, LinearClassifier):
    """Find the directions that best part the classes, and classify by them.

    Parameters
    ----------
    solver : {"svd", "lsqr", "eigen"}, default="svd"
        All give the same answer. The last two keep ``covariance_``, unless the data is wide.
    shrinkage : None, "auto" or float, default=None
        How far to move the covariance within classes towards a diagonal one. None shrinks only where it
        is singular, or has under two rows a column. "auto" always estimates the amount. Both are free of
        units. A number from 0 to 1 moves it towards one variance for all the columns.
    priors : array of shape (n_classes,), optional
        By default each class's share of the rows.
    n_components : int, optional
        How many axes ``transform`` gives. By default all: min(n_classes − 1, n_features).
    store_covariance : bool, default=False
    tol : float, default=1e-4
        The covariance is singular if a unit mix of standardised columns has a smaller deviation than this.
    covariance_estimator : estimator, optional
        Fitted to a dense copy of each class, for its ``covariance_``. It replaces ``shrinkage``.

    Attributes
    ----------
    scalings_ : ndarray of shape (n_features, n_axes)
        Scores are ``(X − xbar_) @ scalings_``, with unit variance within classes.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        Each axis's share of the variance between classes.
    coef_, intercept_ : ndarray
        A row for each class, or one for two classes. Constant columns get weight 0.
    shrinkage_ : float
        The amount that was used.
    classes_, priors_, means_, xbar_, covariance_ : ndarray
    """

    _unsaved: ClassVar[tuple[str, ...]] = (*LinearClassifier._unsaved, "_rows")
    # What partial_fit adds to: a summary in some units or, while they are wide, the rows and their codes.
    _summary: tuple[ClassSummary, np.ndarray] | None = None
    _rows: tuple[Any, np.ndarray] | None = None

    def __init__(
        self,
        solver: str = "svd",
        shrinkage: float | str | None = None,
        priors: Any = None,
        n_components: int | None = None,
        store_covariance: bool = False,
        tol: float = 1e-4,
        covariance_estimator: Any = None,
    ) -> None:
        self.solver = solver
        self.shrinkage = shrinkage
        self.priors = priors
        self.n_components = n_components
        self.store_covariance = store_covariance
        self.tol = tol
        self.covariance_estimator = covariance_estimator

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to the rows of X (an array, a frame or a sparse matrix) and their classes y."""
        matrix = as_matrix(X)
        classes, codes = as_classes(y, matrix.shape[0])
        if len(classes) == matrix.shape[0]:
            raise ValueError("Every row is a class of its own. There must be more samples than classes.")
        self._check(len(classes), matrix.shape[1])
        summary, unit = self._summarise(matrix, codes, len(classes), column_labels(X))
        self._solve(summary, unit, matrix, codes, classes)
        kept = summary.rows.scatter.ndim == 2 and matrix.shape[1] <= _KEPT_COLUMNS
        self._summary, self._rows = (summary, unit) if kept else None, None
        self._learn_columns(X)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Add a batch of rows. The result is that of one ``fit`` on all the rows so far, in any order.

        The first call needs ``classes``, unless its batch holds them all.
        """
        fitted = self.__sklearn_is_fitted__()
        matrix = self._matching(X) if fitted else as_matrix(X)
        labels = as_labels(y, matrix.shape[0])
        classes = self._all_classes(labels, classes)
        codes, names = codes_among(classes, labels), column_labels(X)
        self._check(len(classes), matrix.shape[1])
        if self.covariance_estimator is not None:
            raise ValueError("A covariance_estimator needs all the rows at once. Use fit, or shrinkage.")
        if self._summary is not None:
            summary, unit = self._summary
            summary += ClassSummary.of(in_units(matrix, unit), codes, len(classes), full=True)
            if not np.isfinite(summary.rows.squares).all():
                require_finite(matrix, names)
                raise ValueError("These rows are too large beside the earlier ones. Check their units.")
        else:
            if fitted:
                require_finite(matrix, names)
                matrix, codes = self._after_earlier_rows(matrix, codes)
            summary, unit = self._summarise(matrix, codes, len(classes), names)
        self._solve(summary, unit, matrix, codes, classes)
        wide = summary.rows.scatter.ndim == 1
        self._summary = None if wide else (summary, unit)
        self._rows = (take_rows(matrix, np.arange(len(codes))), codes) if wide else None
        if not fitted:
            self._learn_columns(X)
        return self

    def transform(self, X: Any) -> Any:
        """The scores of rows on the discriminant axes."""
        matrix = self._matching(X)
        return Projector(self.scalings_[:, : self._n_features_out], self._rule.mean)(matrix, column_labels(X))

    def _check(self, n_classes: int, n_columns: int) -> None:
        check_choice("solver", self.solver, ("svd", "lsqr", "eigen"))
        asked = self.shrinkage
        if not (0 <= float(asked) <= 1 if isinstance(asked, Real) else asked in (None, "auto")):
            raise ValueError(f"shrinkage must be None, 'auto' or a number from 0 to 1; got {asked!r}.")
        if asked and self.covariance_estimator is not None:
            raise ValueError("Give shrinkage or a covariance_estimator, not both.")
        if not (isinstance(self.tol, Real) and 0 <= self.tol < 1):
            raise ValueError(f"tol must be at least 0 and under 1; got {self.tol!r}.")
        most = min(n_classes - 1, n_columns)
        if self.n_components is not None and check_count("n_components", self.n_components) > most:
            raise ValueError(
                f"n_components cannot be larger than min(n_features, n_classes - 1), which is {most} here."
            )

    def _summarise(
        self, matrix: Matrix, codes: np.ndarray, n_classes: int, names: Any
    ) -> tuple[ClassSummary, np.ndarray]:
        n_rows, n_columns = matrix.shape
        needed = self.store_covariance or self.covariance_estimator is not None
        full = needed or not is_wide(matrix)
        require_memory(
            8 * (5 * (n_columns if full else n_rows) ** 2 + 8 * n_classes * n_columns),
            f"The discriminant of {n_rows:,} × {n_columns:,} in {n_classes:,} classes",
            "Reduce the columns first, with PCA or TruncatedSVD.",
        )
        return summarise_in_range(
            matrix,
            lambda rows: ClassSummary.of(rows, codes, n_classes, full),
            lambda summary: summary.rows,
            by_column=not Shrinkage.is_even(self.shrinkage),
            names=names,
        )

    def _solve(
        self, summary: ClassSummary, unit: np.ndarray, matrix: Matrix, codes: np.ndarray, classes: np.ndarray
    ) -> None:
        """Set the fitted attributes. ``summary`` is in ``unit``."""
        priors, gaps, rows = self._priors(summary.counts), summary.gaps, in_units(matrix, unit)
        shrinkage, covariance = Shrinkage.of(self.shrinkage, self.tol, summary, matrix.dtype), None
        if self.covariance_estimator is not None:
            shrinkage = replace(shrinkage, asked=0)
            covariance = _estimated(self.covariance_estimator, rows, codes, priors)
        with pool.serial_blas() if min(summary.rows.count, len(unit)) <= _KEPT_COLUMNS else nullcontext():
            if summary.rows.scatter.ndim == 1:
                whitened = whiten_wide(rows, codes, summary, priors, shrinkage)
            else:
                covariance = summary.within() if covariance is None else covariance
                whitened = whiten_tall(covariance, gaps - priors @ gaps, shrinkage)
            centre = (summary.rows.mean + priors @ gaps) * unit
            found = discriminate(whitened, centre, priors, shrinkage.factor / unit)

        dtype = blocks.float_dtype(matrix.dtype)
        self._keep_rule(found.rule, classes, dtype)
        self._n_features_out = self.n_components or len(found.ratios)
        shares = found.ratios[: self._n_features_out] / (found.ratios.sum() or 1)
        self.scalings_, self.explained_variance_ratio_ = found.axes.astype(dtype), shares.astype(dtype)
        self.means_, self.xbar_ = ((summary.rows.mean + gaps) * unit).astype(dtype), centre.astype(dtype)
        self.priors_, self.shrinkage_ = priors.astype(dtype), whitened.shrinkage
        if covariance is not None and (self.store_covariance or self.solver != "svd"):
            with np.errstate(over="ignore"):
                shrunk = shrinkage.applied(covariance, whitened.shrinkage)
                self.covariance_ = (shrunk * unit * unit[:, None]).astype(dtype)
        elif hasattr(self, "covariance_"):
            del self.covariance_

    def _priors(self, counts: np.ndarray) -> np.ndarray:
        """Classes with no rows so far get none."""
        if self.priors is None:
            return counts / counts.sum()
        priors = np.asarray(self.priors, np.float64)
        if (
            priors.shape != counts.shape
            or not (np.isfinite(priors) & (priors >= 0)).all()
            or not priors.any()
        ):
            raise ValueError(
                f"priors must be non-negative, not all zero, and one for each of the {len(counts)} classes."
            )
        if abs(priors.sum() - 1) > 1e-5:
            warnings.warn("The priors do not sum to 1, so they were rescaled.", UserWarning, stacklevel=4)
        possible = priors * (counts > 0) if priors @ counts else counts
        return possible / possible.sum()

    def _all_classes(self, labels: np.ndarray, given: Any) -> np.ndarray:
        if not self.__sklearn_is_fitted__():
            if len(classes := np.unique(labels if given is None else given)) < 2:
                raise ValueError("There is only one class. Pass all that will occur as classes=.")
            return classes
        if given is not None and not np.array_equal(np.unique(given), self.classes_):
            raise ValueError(f"classes is not the same as in the first call, {self.classes_.tolist()}.")
        return self.classes_

    def _after_earlier_rows(self, matrix: Matrix, codes: np.ndarray) -> tuple[Matrix, np.ndarray]:
        if self._rows is None:
            raise ValueError(
                "This model kept too little to add rows exactly. "
                "Use partial_fit from the first batch on, or call fit on all the rows."
            )
        parts = [self._rows[0], take_rows(matrix, np.arange(len(codes)))]
        rows = vstack(list(map(csr_array, parts))) if any(map(issparse, parts)) else np.vstack(parts)
        return as_matrix(rows), np.concatenate([self._rows[1], codes])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _estimated(estimator: Any, matrix: Matrix, codes: np.ndarray, priors: np.ndarray) -> np.ndarray:
    classes = (
        blocks.to_dense(take_rows(matrix, np.flatnonzero(codes == code))) for code in range(len(priors))
    )
    parts = (_covariance_by(estimator, rows) for rows in classes)
    return sum((prior * part for prior, part in zip(priors, parts, strict=True)), np.zeros((1, 1)))


def _covariance_by(estimator: Any, rows: np.ndarray) -> np.ndarray:
    """Any object with ``fit`` will do, whatever that returns."""
    fitted = clone(estimator, safe=False)
    fitted.fit(rows)
    if not hasattr(fitted, "covariance_"):
        raise ValueError(
            f"{type(estimator).__name__} has no covariance_ after fit, so it cannot be the "
            "covariance_estimator. Use one from sklearn.covariance."
        )
    return fitted.covariance_
