"""The estimator of linear discriminant analysis."""

import warnings
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from fewdims.base import Projector, Reducer, aligned, check_choice, check_count, check_number, column_labels
from fewdims.base.state import Floats, IfSet, Integers, OrNone, Record
from fewdims.linalg.ranges import in_units
from fewdims.matrix import Matrix, as_matrix, blocks, pool, require_finite
from fewdims.matrix.devices import to_host
from fewdims.messages import Message, Parameter
from fewdims.model_selection.targets import as_classes, as_labels, class_indices
from fewdims.preprocessing.imputation import apply_imputing, fit_imputing
from fewdims.typing import FloatArray, IntArray, MatrixLike

from .classifier import LinearClassifier
from .fisher import Shrinkage, ShrinkageOption, discriminate, has_isotropic_target, whiten_tall, whiten_wide
from .summary import ClassSummary
from .training import CovarianceEstimator, TrainingSummary, pooled_covariance

# A model file holds the scatter matrix of up to this many columns, for `partial_fit`.
_MOST_SAVED_COLUMNS = 1024

_SUMMARY = Record(
    ClassSummary, counts=Integers("c"), origin=Floats("d"), offsets=Floats("c d"), within=Floats("d d")
)


class LinearDiscriminantAnalysis(LinearClassifier, Reducer):
    """Linear discriminant analysis: the directions that best separate the classes, and a classifier.

    Missing values (NaN) are imputed from the rest of their row.

    Parameters
    ----------
    solver : {"svd", "lsqr", "eigen"}, default="svd"
        All give the same answer. The last two keep ``covariance_``, unless the data is wide.
    shrinkage : "adaptive", "auto", float or None, default="adaptive"
        How far to move the within-class covariance towards a diagonal one. "auto" estimates the amount, and
        "adaptive" does so only with under two rows a column. Both are free of units. A number from 0 to 1
        moves it towards one variance for all the columns. None is 0.
    priors : array of shape (n_classes,), optional
        By default each class's share of the rows.
    n_components : int, optional
        How many axes ``transform`` gives. By default all: min(n_classes − 1, n_features).
    store_covariance : bool, default=False
        Keep ``covariance_``, whatever the solver and the shape.
    tol : float, default=1e-4
        The covariance is singular if a unit mix of standardised columns has a smaller deviation than this.
        It is then shrunk by at least ``tol**2``.
    covariance_estimator : estimator, optional
        Fitted to a dense copy of each class, for its ``covariance_``. It replaces ``shrinkage``.

    Attributes
    ----------
    scalings_ : ndarray of shape (n_features, n_axes)
        Scores are ``(X − xbar_) @ scalings_``, with unit variance within classes.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        Each axis's share of the between-class variance.
    coef_, intercept_ : ndarray
        A row for each class, or one for two classes. Constant columns get weight 0.
    shrinkage_ : float
        The amount that was used.
    classes_, priors_, means_, xbar_, covariance_ : ndarray
    imputer_ : Imputer or None
        None if no training value was missing.

    References
    ----------
    Fisher (1936). The use of multiple measurements in taxonomic problems. Annals of Eugenics 7(2).

    Examples
    --------
    >>> import fewdims as fd
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = fd.LinearDiscriminantAnalysis().fit(X, y)
    >>> model.transform(X).shape, model.score(X, y)
    ((150, 2), 0.98)
    """

    _fit_only_parameters = ("covariance_estimator", "priors")
    _state = LinearClassifier._state.plus(
        mean=Floats("d"),
        scalings_=Floats("d *"),
        explained_variance_ratio_=Floats("*"),
        means_=Floats("c d"),
        xbar_=Floats("d"),
        priors_=Floats("c"),
        shrinkage_=float,
        covariance_=IfSet(Floats("d d")),
        shareable=OrNone(Record(TrainingSummary, summary=_SUMMARY, unit=Floats("d"))),
        has_lone_row=bool,
    )

    def __init__(
        self,
        solver: Literal["svd", "lsqr", "eigen"] = "svd",
        shrinkage: ShrinkageOption = "adaptive",
        priors: ArrayLike | None = None,
        n_components: int | None = None,
        store_covariance: bool = False,
        tol: float = 1e-4,
        covariance_estimator: CovarianceEstimator | None = None,
    ) -> None:
        self.solver = solver
        self.shrinkage = shrinkage
        self.priors = priors
        self.n_components = n_components
        self.store_covariance = store_covariance
        self.tol = tol
        self.covariance_estimator = covariance_estimator

    def fit(self, X: MatrixLike, y: MatrixLike) -> Self:
        """Find the discriminant axes and the classifier.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
        y : array of shape (n_samples,)
            The class of each row.

        Returns
        -------
        self
        """
        matrix, names = as_matrix(X), column_labels(X)
        classes, codes = as_classes(aligned(y, X), matrix.shape[0])
        if len(classes) == matrix.shape[0]:
            raise ValueError("Every row is a class of its own. There must be more samples than classes.")
        self._check_parameters(len(classes), matrix.shape[1])
        fit = partial(self._add, None, codes=codes, classes=classes, names=names)
        _, self.imputer_ = fit_imputing(fit, matrix, names)
        self._learn_columns(X)
        return self

    def partial_fit(self, X: MatrixLike, y: MatrixLike, classes: ArrayLike | None = None) -> Self:
        """Add a batch of rows. Without missing values, the result is that of one ``fit`` on all so far.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
        y : array of shape (n_samples,)
        classes : array, optional
            Every class that will occur. The first call needs it, unless its batch holds them all.

        Returns
        -------
        self
        """
        with self._batch_lock:
            fitted = self.__sklearn_is_fitted__()
            matrix, names = self._matching(X) if fitted else as_matrix(X), column_labels(X)
            labels = as_labels(aligned(y, X), matrix.shape[0])
            classes = self._all_classes(labels, None if classes is None else to_host(classes))
            self._check_parameters(len(classes), matrix.shape[1])
            if self.covariance_estimator is not None:
                raise ValueError("A covariance_estimator needs all the rows at once. Use fit, or shrinkage.")
            if fitted and self._seen is None:
                raise ValueError("This model's file kept too little to add rows. Call fit on all the rows.")
            seen, codes = self._seen if fitted else None, class_indices(classes, labels)
            add = partial(self._add, seen, codes=codes, classes=classes, names=names)
            if fitted:
                apply_imputing(add, matrix, self.imputer_, self._mean)
            else:
                _, self.imputer_ = fit_imputing(add, matrix, names)
                self._learn_columns(X)
        return self

    def transform(self, X: MatrixLike) -> FloatArray:
        """The scores of rows on the discriminant axes.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_components)
        """
        matrix = self._matching(X)
        project = partial(self._projector(), names=column_labels(X))
        return apply_imputing(project, matrix, self.imputer_, self._mean)

    def _add(
        self,
        seen: TrainingSummary | None,
        matrix: Matrix,
        codes: IntArray,
        classes: np.ndarray,
        names: list[object] | None,
    ) -> None:
        """Solve for these rows and those seen before, and only then set the fitted attributes."""
        if seen is not None and seen.rows is None:
            seen = seen.with_batch(matrix, codes, names)
        else:
            if seen is not None:
                require_finite(matrix, names)
                matrix, codes = seen.kept_rows_and(matrix, codes)
            seen = TrainingSummary.of(
                matrix,
                codes,
                len(classes),
                needs_scatter=self.store_covariance or self.covariance_estimator is not None,
                unit_by_column=not has_isotropic_target(self.shrinkage),
                names=names,
            )
        with pool.blas_for(min(seen.summary.n_rows, matrix.shape[1]) // 2):
            self._solve(seen, matrix, codes, classes)
        # A scatter matrix of few rows would give away their span.
        is_ample = seen.summary.n_rows - len(classes) > matrix.shape[1] and seen.rows is None
        self._seen: TrainingSummary | None = seen
        self._shareable = seen if is_ample and matrix.shape[1] <= _MOST_SAVED_COLUMNS else None
        self._has_lone_row = bool((seen.summary.counts == 1).any())

    def _solve(self, seen: TrainingSummary, matrix: Matrix, codes: IntArray, classes: np.ndarray) -> None:
        summary, unit, rows = seen.summary, seen.unit, in_units(matrix, seen.unit)
        priors = self._priors(summary.counts)
        shrinkage = Shrinkage.of(self.shrinkage, self.tol, summary, matrix.dtype)
        covariance: FloatArray = summary.within / summary.n_rows
        if self.covariance_estimator is not None:
            shrinkage = replace(shrinkage, asked=None)
            covariance = pooled_covariance(self.covariance_estimator, rows, codes, priors)
        if covariance.ndim == 2:
            whiten = partial(whiten_tall, covariance, shrinkage)
        else:
            whiten = partial(whiten_wide, rows, codes, summary, shrinkage)
        found = discriminate(summary, priors, shrinkage, whiten, unit)

        dtype = blocks.float_dtype(matrix.dtype)
        self._keep_rule(found.rule, classes, dtype)
        self._mean = found.mean
        ratios = found.between_variances[: self.n_components] / (found.between_variances.sum() or 1)
        self.scalings_, self.explained_variance_ratio_ = found.axes.astype(dtype), ratios.astype(dtype)
        self.means_ = ((summary.origin + summary.offsets) * unit).astype(dtype)
        self.xbar_ = found.mean.astype(dtype)
        self.priors_, self.shrinkage_ = priors.astype(dtype), found.shrinkage
        self.__dict__.pop("covariance_", None)
        if covariance.ndim == 2 and (self.store_covariance or self.solver != "svd"):
            with np.errstate(over="ignore"):
                shrunk = shrinkage.applied(covariance, found.shrinkage)
                self.covariance_ = (shrunk * unit * unit[:, None]).astype(dtype)

    def _check_parameters(self, n_classes: int, n_columns: int) -> None:
        check_choice("solver", self.solver, ("svd", "lsqr", "eigen"))
        if isinstance(self.shrinkage, Real):
            check_number("shrinkage", self.shrinkage, most=1)
        else:
            check_choice("shrinkage", self.shrinkage, ("adaptive", "auto", None))
        if self.shrinkage not in ("adaptive", None, 0) and self.covariance_estimator is not None:
            raise ValueError("Give shrinkage or a covariance_estimator, not both.")
        check_number("tol", self.tol, most=1)
        most = min(n_classes - 1, n_columns)
        if self.n_components is not None and check_count("n_components", self.n_components) > most:
            problem = f"$count cannot be larger than min(n_features, n_classes - 1), which is {most} here."
            raise ValueError(Message(problem, count=Parameter("n_components")))

    def _priors(self, counts: IntArray) -> FloatArray:
        """Classes with no rows so far get none."""
        if self.priors is None:
            return counts / counts.sum()
        priors = to_host(self.priors).astype(np.float64)
        if priors.shape != counts.shape or not ((np.isfinite(priors) & (priors >= 0)).all() and priors.any()):
            raise ValueError(
                f"priors must be non-negative, not all zero, and one for each of the {len(counts)} classes."
            )
        if abs(priors.sum() - 1) > 1e-5:
            warnings.warn("The priors do not sum to 1, so they were rescaled.", UserWarning, stacklevel=6)
        possible = priors * (counts > 0) if priors @ counts else counts
        return possible / possible.sum()

    def _all_classes(self, labels: np.ndarray, given: np.ndarray | None) -> np.ndarray:
        if self.__sklearn_is_fitted__():
            classes = self.classes_
            if given is not None and not np.array_equal(np.unique(given), classes):
                raise ValueError(f"classes is not the same as in the first call, {classes.tolist()}.")
        elif len(classes := np.unique(labels if given is None else given)) < 2:
            raise ValueError("There is only one class. Pass all that will occur as classes=.")
        if len(unknown := labels[~np.isin(labels, classes)]):
            raise ValueError(
                f"y holds {unknown.tolist()[0]!r}, which is not among the classes. "
                "Pass every class as classes= in the first call of partial_fit."
            )
        return classes

    def _projector(self) -> Projector:
        return Projector(self.scalings_[:, : self._n_features_out], self._mean)

    @property
    def _training_mean(self) -> FloatArray:
        return self._mean

    @property
    def _n_features_out(self) -> int:
        return len(self.explained_variance_ratio_)

    def _after_load(self) -> None:
        self._seen = self._shareable

    def _training_data_kept(self) -> str | None:
        return (
            "the only training row of a class, as its mean" if getattr(self, "_has_lone_row", False) else None
        )
