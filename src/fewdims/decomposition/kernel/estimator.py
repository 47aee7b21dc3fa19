"""Kernel principal component analysis."""

from collections.abc import Mapping
from functools import partial
from typing import Literal, Self

import numpy as np
from scipy.sparse import csr_array
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from fewdims.base import Projector, Reducer, check_choice, check_count, check_number, column_labels
from fewdims.base.records import projector_record
from fewdims.base.state import Data, Floats, IfSet, OneOf, OrNone, Record, State
from fewdims.matrix import as_matrix, blocks, moments
from fewdims.messages import Message, Parameter
from fewdims.neighbors import Targets, in_memory
from fewdims.typing import Block, FloatArray, MatrixLike, RandomState

from .axes import (
    Kernel,
    KernelName,
    checked_symmetric,
    kernel_axes,
    project_in_batches,
    require_square_memory,
)

_JOB = "Kernel PCA"
_KERNELS = ("linear", "poly", "rbf", "sigmoid", "cosine", "precomputed")
_TOO_LARGE = "Fit a sample of the rows and transform the rest, or use UMAP, whose memory is linear."


class KernelPCA(Reducer):
    """Kernel PCA: the principal components of the rows in a kernel's feature space.

    Parameters
    ----------
    n_components : int, optional
        By default all that have a positive eigenvalue.
    kernel : {"linear", "poly", "rbf", "sigmoid", "cosine", "precomputed"} or callable, default="linear"
        A callable takes two rows. With "precomputed", X is the kernel matrix.
    gamma : float or "scale", optional
        The coefficient of the "rbf", "poly" and "sigmoid" kernels. By default it is 1/n_features, which suits
        standardised columns. "scale" is 1 over the total variance, which suits any units.
    degree : float, default=3
        The degree of "poly".
    coef0 : float, default=1
        The constant of "poly" and "sigmoid".
    kernel_params : dict, optional
        Keyword arguments of a callable kernel.
    alpha : float, default=1.0
        The ridge penalty of the inverse transform.
    fit_inverse_transform : bool, default=False
        Whether to learn `inverse_transform`, by kernel ridge regression of the rows on their scores.
    tol : float, default=0
        The relative residual of each eigenvector. 0 means 1e-9.
    remove_zero_eig : bool, default=False
        Whether to drop the components whose eigenvalue is 0. Otherwise their scores are 0.
    eigen_solver, max_iter, iterated_power, random_state, copy_X, n_jobs : ignored
        Have no effect: the solver is always exact, and the rows are always copied.

    Attributes
    ----------
    eigenvalues_ : ndarray of shape (n_components,)
        Of the centred kernel matrix, descending. A negative one counts as 0.
    eigenvectors_ : ndarray of shape (n_samples, n_components)
        The largest entry of each is positive.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        The eigenvalues over the trace.
    gamma_ : float
    X_fit_ : ndarray or csr_array of shape (n_samples, n_features), or None for a precomputed kernel
    dual_coef_ : ndarray of shape (n_samples, n_features)
    X_transformed_fit_ : ndarray of shape (n_samples, n_components)
        The coefficients and inputs of the inverse transform, if that was fitted.

    References
    ----------
    Schölkopf, Smola and Müller (1998). Nonlinear component analysis as a kernel eigenvalue problem. Neural
    Computation 10.

    Examples
    --------
    >>> import fewdims as fd
    >>> from sklearn.datasets import make_circles
    >>> X, ring = make_circles(200, factor=0.3, random_state=0)
    >>> first = fd.KernelPCA(2, kernel="rbf", gamma=3).fit_transform(X)[:, 0]
    >>> len(set(zip(ring, first > 0)))  # The sign of the first component tells the rings apart.
    2
    """

    _state = State(
        kernel=Record(Kernel, name=str, gamma=float, degree=float, coef0=float, params=OrNone(Data(dict))),
        projector=projector_record("n", "k?"),
        eigenvalues_=Floats("k?"),
        eigenvectors_=Floats("n k?"),
        explained_variance_ratio_=Floats("k?"),
        gamma_=float,
        X_fit_=OrNone(OneOf(Floats("n d"), Data(csr_array, "n d"))),
        dual_coef_=IfSet(Floats("n d")),
        X_transformed_fit_=IfSet(Floats("n k?")),
    )

    def __init__(
        self,
        n_components: int | None = None,
        *,
        kernel: KernelName = "linear",
        gamma: float | Literal["scale"] | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: Mapping[str, object] | None = None,
        alpha: float = 1.0,
        fit_inverse_transform: bool = False,
        eigen_solver: Literal["auto", "dense", "arpack", "randomized"] = "auto",
        tol: float = 0,
        max_iter: int | None = None,
        iterated_power: int | Literal["auto"] = "auto",
        remove_zero_eig: bool = False,
        random_state: RandomState = 0,
        copy_X: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.alpha = alpha
        self.fit_inverse_transform = fit_inverse_transform
        self.eigen_solver = eigen_solver
        self.tol = tol
        self.max_iter = max_iter
        self.iterated_power = iterated_power
        self.remove_zero_eig = remove_zero_eig
        self.random_state = random_state
        self.copy_X = copy_X
        self.n_jobs = n_jobs

    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Find the principal components of the kernel matrix of X.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            With ``kernel="precomputed"``, the kernel matrix.
        y : ignored

        Returns
        -------
        self
        """
        rows = in_memory(as_matrix(X), _JOB, column_labels(X))
        kernel, n_rows = self._kernel_for(rows), rows.shape[0]
        wanted = n_rows if self.n_components is None else check_count("n_components", self.n_components)
        k = min(wanted, n_rows)
        require_square_memory(
            n_rows, 2 if self.fit_inverse_transform else 0.5, "The kernel matrix", _TOO_LARGE
        )
        if kernel.name == "precomputed":
            kept, matrix = None, checked_symmetric(rows, "A precomputed kernel", np.asarray)
        else:
            kept = rows.astype(blocks.float_dtype(rows.dtype))
            matrix = kernel.matrix(kept)
        axes = kernel_axes(matrix, k, check_number("tol", self.tol))
        del matrix
        if self.remove_zero_eig or self.n_components is None:
            k = int(np.count_nonzero(axes.values))
        for name in ("dual_coef_", "X_transformed_fit_"):
            self.__dict__.pop(name, None)
        self.eigenvalues_ = axes.values[:k]
        self.eigenvectors_ = axes.vectors[:, :k].astype(blocks.float_dtype(rows.dtype))
        self.explained_variance_ratio_ = self.eigenvalues_ / (max(axes.trace, axes.values.sum()) or 1)
        self._kernel, self.gamma_, self.X_fit_ = kernel, kernel.gamma, kept
        self._projector = Projector(axes.projector.weights[:, :k], axes.projector.mean)
        self._after_load()
        if self.fit_inverse_transform:
            self._fit_inverse(blocks.to_dense(rows))
        self._learn_columns(X)
        return self

    def fit_transform(self, X: MatrixLike, y: object = None) -> FloatArray:
        """Fit, and give the scores of X without computing its kernel matrix again.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        ndarray of shape (n_samples, n_components)
        """
        return self.fit(X)._training_scores()

    def transform(self, X: MatrixLike) -> FloatArray:
        """The scores of new rows.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_rows, n_features)
            With ``kernel="precomputed"``, the kernel between the new rows and the training rows.

        Returns
        -------
        ndarray of shape (n_rows, n_components)
        """
        rows = in_memory(self._matching(X), _JOB, column_labels(X))
        dtype = blocks.float_dtype(rows.dtype)
        if not len(self.eigenvalues_):
            return np.empty((rows.shape[0], 0), dtype)
        features = (
            blocks.to_dense if self._targets is None else partial(self._kernel.between, targets=self._targets)
        )
        return project_in_batches(rows, features, self._projector, dtype)

    def inverse_transform(self, X: MatrixLike) -> FloatArray:
        """The rows that these scores stand for, as learnt with ``fit_inverse_transform=True``.

        Parameters
        ----------
        X : array of shape (n_rows, n_components)

        Returns
        -------
        ndarray of shape (n_rows, n_features)
        """
        if not hasattr(self, "dual_coef_"):
            wanted = Parameter("fit_inverse_transform", True)
            raise NotFittedError(Message("The inverse transform needs a fit with $wanted.", wanted=wanted))
        scores = in_memory(self._matching_scores(X), _JOB)
        projector = Projector(self.dual_coef_)
        return project_in_batches(scores, self._kernel_of_scores, projector, blocks.float_dtype(scores.dtype))

    def _kernel_for(self, rows: Block) -> Kernel:
        if not callable(self.kernel):
            check_choice("kernel", self.kernel, _KERNELS)
        check_choice("eigen_solver", self.eigen_solver, ("auto", "dense", "arpack", "randomized"))
        if self.fit_inverse_transform and self.kernel == "precomputed":
            raise ValueError("A precomputed kernel has no rows for an inverse transform to return.")
        if self.gamma == "scale":
            summary = moments(as_matrix(rows), full=False)
            gamma = 1 / (float(summary.squares.sum() / summary.count) or 1)
        else:
            gamma = 1 / rows.shape[1] if self.gamma is None else check_number("gamma", self.gamma)
        return Kernel(
            self.kernel, gamma, check_number("degree", self.degree), float(self.coef0), self.kernel_params
        )

    def _training_scores(self) -> FloatArray:
        return self.eigenvectors_ * np.sqrt(self.eigenvalues_).astype(self.eigenvectors_.dtype)

    def _fit_inverse(self, rows: FloatArray) -> None:
        self.X_transformed_fit_ = self._training_scores()
        ridge = self._kernel_of_scores(self.X_transformed_fit_)
        ridge[np.diag_indices_from(ridge)] += check_number("alpha", self.alpha)
        # A kernel need not be positive definite, and LU is several times as fast as the symmetric solver.
        self.dual_coef_ = np.linalg.solve(ridge, rows.astype(np.float64))

    def _kernel_of_scores(self, scores: Block) -> FloatArray:
        known = self.X_transformed_fit_.astype(np.float64)
        # This kernel is not centred afterwards, so the linear one must be the product itself.
        return (
            scores @ known.T
            if self._kernel.name == "linear"
            else self._kernel.between(scores, Targets(known))
        )

    def _after_load(self) -> None:
        self._targets = None if self.X_fit_ is None else Targets(self.X_fit_.astype(np.float64, copy=False))

    def _training_data_kept(self) -> str | None:
        return "the scores of the training rows" if self.X_fit_ is None else "the training rows"

    @property
    def _n_features_out(self) -> int:
        return len(self.eigenvalues_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags
