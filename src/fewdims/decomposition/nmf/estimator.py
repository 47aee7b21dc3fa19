"""Non-negative matrix factorisation, as an estimator."""

from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from fewdims.base import Estimator, Projector, as_seed, check_choice, check_count, column_labels
from fewdims.matrix import as_matrix, blocks
from fewdims.matrix.devices import to_host

from .factorize import Objective, factorize, solve_weights
from .layout import Penalty, dense_cells
from .start import STARTS
from .survey import survey

_LOSSES = {
    "frobenius": "frobenius",
    2: "frobenius",
    "kullback-leibler": "kullback-leibler",
    1: "kullback-leibler",
}


class NonNegative(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """An estimator that takes non-negative data, dense or sparse, and gives a weight for each component."""

    components_: np.ndarray

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class NMF(NonNegative):
    """Write non-negative data as sums of non-negative parts: X ≈ W·H.

    Parameters
    ----------
    n_components : int, "auto" or None, default="auto"
        How many parts. "auto" and None mean one for each column, or as many as a given H has.
    init : {"rotated", "nndsvd", "nndsvda", "nndsvdar", "random", "counts", "custom"} or None, default=None
        The start. None means "counts" under Kullback-Leibler loss: an SVD of the data's damped roots.
        Otherwise it means "rotated", the SVD's axes turned to lie near the positive orthant, or "random"
        for more parts than rows or columns.
    solver : {"cd", "mu"}, default="cd"
        Accepted for scikit-learn's sake. The loss decides the method.
    beta_loss : {"frobenius", "kullback-leibler", 2, 1}, default="frobenius"
        Squared error suits measurements and TF-IDF; Kullback-Leibler suits counts.
    tol : float, default=1e-4
        Stop once a round lowers the loss by less than this share. It has no units.
    max_iter : int, default=1000
        The most rounds. Reaching it warns.
    random_state : int, default=0
    alpha_W : float, default=0
        The penalty on W, which is multiplied by the number of columns.
    alpha_H : float or "same", default="same"
        The penalty on H, which is multiplied by the number of rows.
    l1_ratio : float, default=0
        The share of each penalty that is on the sum of the cells. The rest is on half their squares.
    verbose : int, default=0
        Print the rounds and the error at the end.
    shuffle : bool, default=False
        Accepted for scikit-learn's sake.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        H, a part in each row.
    n_components_ : int
    reconstruction_err_ : float
        √(2 · loss) without the penalties: ‖X − WH‖ under Frobenius loss.
    relative_error_ : float
        The same without units: divided by ‖X‖, or by √(Σ X) under Kullback-Leibler loss.
    n_iter_ : int
    """

    def __init__(
        self,
        n_components: int | str | None = "auto",
        *,
        init: str | None = None,
        solver: str = "cd",
        beta_loss: str | float = "frobenius",
        tol: float = 1e-4,
        max_iter: int = 1000,
        random_state: Any = 0,
        alpha_W: float = 0.0,
        alpha_H: float | str = "same",
        l1_ratio: float = 0.0,
        verbose: int = 0,
        shuffle: bool = False,
    ) -> None:
        self.n_components = n_components
        self.init = init
        self.solver = solver
        self.beta_loss = beta_loss
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.alpha_W = alpha_W
        self.alpha_H = alpha_H
        self.l1_ratio = l1_ratio
        self.verbose = verbose
        self.shuffle = shuffle

    def fit(self, X: Any, y: Any = None, W: Any = None, H: Any = None) -> Self:
        """Find the parts of X. ``W`` and ``H`` are the start for ``init="custom"``, and are not changed."""
        self._fit(X, W, H)
        return self

    def fit_transform(self, X: Any, y: Any = None, W: Any = None, H: Any = None) -> Any:
        """``fit(X).transform(X)``."""
        return self._fit(X, W, H)

    def transform(self, X: Any) -> Any:
        """W: the weights of the parts that rebuild each row best."""
        matrix = self._matching(X)
        data, dtype = survey(matrix, "NMF", column_labels(X)), blocks.float_dtype(matrix.dtype)
        return solve_weights(data, self.components_, self._objective(matrix.shape), dtype)[0]

    def inverse_transform(self, X: Any) -> Any:
        """W·H: the rows that these weights stand for."""
        self._require_fitted()
        weights = as_matrix(X)
        if weights.shape[1] != self.n_components_:
            raise ValueError(f"Expected {self.n_components_} weights a row, but X has {weights.shape[1]}.")
        return Projector(self.components_)(weights)

    def _fit(self, X: Any, W: Any, H: Any) -> Any:
        matrix = as_matrix(X)
        objective, dtype = self._objective(matrix.shape), blocks.float_dtype(matrix.dtype)
        k, init = self._start(matrix.shape, W, H)
        tol, max_rounds = check_number("tol", self.tol), check_count("max_iter", self.max_iter)
        data = survey(matrix, "NMF", column_labels(X))
        seed = as_seed(self.random_state)
        found = factorize(data, k, objective, init, seed=seed, tol=tol, max_rounds=max_rounds)
        parts = np.ascontiguousarray(found.parts, dtype)
        weights, self.reconstruction_err_ = solve_weights(data, parts, objective, dtype, scored=True)
        self.components_, self.n_components_, self.n_iter_ = parts, k, found.n_rounds
        self.relative_error_ = self.reconstruction_err_ / (found.norm or 1)
        self._learn_columns(X)
        if self.verbose:
            print(f"NMF: {self.n_iter_} rounds, reconstruction error {self.reconstruction_err_:.6g}")
        return weights

    def _objective(self, shape: tuple[int, int]) -> Objective:
        check_choice("solver", self.solver, ("cd", "mu"))
        check_choice("beta_loss", self.beta_loss, _LOSSES)
        on_weights, share = check_number("alpha_W", self.alpha_W), check_number("l1_ratio", self.l1_ratio, 1)
        on_parts = on_weights if self.alpha_H == "same" else check_number("alpha_H", self.alpha_H)
        sizes = on_weights * shape[1], on_parts * shape[0]
        return Objective(
            _LOSSES[self.beta_loss], *(Penalty(size * share, size * (1 - share)) for size in sizes)
        )

    def _start(self, shape: tuple[int, int], W: Any, H: Any) -> tuple[int, Any]:
        """The number of parts, and the name of a start or the given one."""
        check_choice("init", self.init, (None, *STARTS, "custom"))
        if (self.init == "custom") != (W is not None) or (W is None) != (H is None):
            raise ValueError('A start of your own needs all three: init="custom", W and H.')
        if self.n_components in ("auto", None):
            k = shape[1] if H is None else len(H)
        else:
            k = check_count("n_components", self.n_components)
        if self.init == "custom":
            return k, (_checked_start("W", W, (shape[0], k)), to_host(_checked_start("H", H, (k, shape[1]))))
        if self.init is None and _LOSSES[self.beta_loss] == "kullback-leibler":
            return k, "counts"
        if k > min(shape) and self.init not in (None, "random", "counts"):
            raise ValueError(
                f"init={self.init!r} gives at most {min(shape)} components for data of shape {shape}, and "
                f'n_components is {k}. Ask for fewer, or use init="random".'
            )
        return k, self.init or ("rotated" if k <= min(shape) else "random")


def check_number(name: str, value: Any, most: float = np.inf) -> float:
    if not (isinstance(value, Real) and 0 <= float(value) <= most and float(value) < np.inf):
        span = "from 0 up" if most == np.inf else f"from 0 to {most:g}"
        raise ValueError(f"{name} must be a number {span}; got {value!r}.")
    return float(value)


def _checked_start(name: str, factor: Any, shape: tuple[int, int]) -> Any:
    matrix = as_matrix(factor)
    if matrix.shape != shape:
        raise ValueError(f"{name} has shape {matrix.shape}, and should have {shape}.")
    if not survey(matrix, f"NMF as {name}").peak:
        raise ValueError(f"{name} is all zeros, from which no start can move.")
    return matrix.map(dense_cells, np.dtype(np.float64)).collect()
