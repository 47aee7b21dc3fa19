"""Non-negative matrix factorisation, as an estimator."""

from numbers import Real
from typing import Literal, Self, get_args

import numpy as np
from sklearn.utils import Tags

from fewdims.base import Projector, Reducer, as_seed, check_choice, check_count, check_number, column_labels
from fewdims.base.state import Floats, Length, OrNone, State
from fewdims.matrix import Matrix, as_matrix, blocks
from fewdims.matrix.devices import to_host
from fewdims.messages import Message, Parameter
from fewdims.typing import FloatArray, MatrixLike, RandomState

from . import other_losses
from .factorize import FROBENIUS, KULLBACK_LEIBLER, Objective, factorize, solve_weights
from .factors import FLOAT64, Penalty, Regularization
from .initialization import Factors, Init
from .validation import check_non_negative, reveals_rows

_BETAS = {"frobenius": 2.0, "kullback-leibler": 1.0, "itakura-saito": 0.0}
_LOSSES = {2.0: FROBENIUS, 1.0: KULLBACK_LEIBLER}


class NonNegativeTransformer(Reducer):
    """An estimator that takes non-negative data, dense or sparse, and gives a weight for each component."""

    components_: FloatArray
    # Whether the components give away a training row; None in files from before that was recorded.
    _reveals_rows: bool | None

    _state = State(components_=Floats("k d"), n_iter_=int, reveals_rows=OrNone(bool))

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _training_data_kept(self) -> str | None:
        return "components that are mostly single training rows" if self._reveals_rows else None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags


class NMF(NonNegativeTransformer):
    """Non-negative matrix factorisation: X ≈ W·H, with no negative entry in either factor.

    Parameters
    ----------
    n_components : int, "auto" or None, default="auto"
        The number of components. "auto" and None mean one for each column, or as many as a given H has.
    init : {"rotated", "nndsvd", "nndsvda", "nndsvdar", "random", "counts", "custom"} or None, default=None
        The initialisation. None means "counts" under Kullback-Leibler loss: an SVD of the data's damped
        roots. Under Frobenius loss it means "rotated", the singular vectors rotated towards the positive
        orthant, or "random" (half-normal values) for more components than rows or columns. "nndsvd" takes
        the larger non-negative half of each singular pair; "nndsvda" fills its zeros with a small constant,
        and "nndsvdar" with smaller random values. "custom" takes the W and H that `fit` is given.
    solver : {"cd", "mu"}, default="cd"
        Has no effect: the loss decides the algorithm.
    beta_loss : {"frobenius", "kullback-leibler", "itakura-saito"} or float, default="frobenius"
        Frobenius loss (2) suits measurements and TF-IDF, and Kullback-Leibler loss (1) suits counts.
        Other beta divergences are fitted by scikit-learn, in memory.
    tol : float, default=1e-4
        Stop once an iteration lowers the loss by less than this share. It has no units.
    max_iter : int, default=1000
        The most iterations. Reaching it warns.
    random_state : int, Generator or None, default=0
        Seeds the initialisation.
    alpha_W : float, default=0
        The regularisation of W, which is multiplied by the number of columns.
    alpha_H : float or "same", default="same"
        The regularisation of H, which is multiplied by the number of rows.
    l1_ratio : float, default=0
        The share of each penalty that is L1. The rest is L2.
    verbose : int, default=0
        Print the iterations and the error at the end.
    shuffle : bool, default=False
        Has no effect.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        H, a component in each row.
    n_components_ : int
    reconstruction_err_ : float
        √(2 · loss) without the penalties: ‖X − WH‖ under Frobenius loss.
    relative_error_ : float
        The same without units, divided by √(Σ x^beta): that is ‖X‖ under Frobenius loss.
    n_iter_ : int

    References
    ----------
    Lee and Seung (1999). Learning the parts of objects by non-negative matrix factorization. Nature 401.

    Ang and Gillis (2019). Accelerating nonnegative matrix factorization algorithms using extrapolation.
    Neural Computation 31.

    Examples
    --------
    >>> import fewdims as fd
    >>> model = fd.NMF(2).fit([[1, 0, 2], [0, 3, 0], [2, 3, 4], [1, 6, 2]])
    >>> model.inverse_transform(model.transform([[3, 3, 6]])).round(1)
    array([[3., 3., 6.]])
    """

    _state = NonNegativeTransformer._state.plus(
        n_components_=Length("k"), reconstruction_err_=float, relative_error_=float
    )

    def __init__(
        self,
        n_components: int | Literal["auto"] | None = "auto",
        *,
        init: Init | Literal["custom"] | None = None,
        solver: Literal["cd", "mu"] = "cd",
        beta_loss: Literal["frobenius", "kullback-leibler", "itakura-saito"] | float = "frobenius",
        tol: float = 1e-4,
        max_iter: int = 1000,
        random_state: RandomState = 0,
        alpha_W: float = 0.0,
        alpha_H: float | Literal["same"] = "same",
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

    def fit(
        self, X: MatrixLike, y: object = None, W: MatrixLike | None = None, H: MatrixLike | None = None
    ) -> Self:
        """Find the components of X.

        Parameters
        ----------
        X : array, frame, sparse matrix or scanned file of shape (n_samples, n_features)
        y : ignored
        W : array of shape (n_samples, n_components), optional
        H : array of shape (n_components, n_features), optional
            The initial factors for ``init="custom"``. They are not changed.

        Returns
        -------
        self
        """
        self._fit(X, W, H)
        return self

    def fit_transform(
        self, X: MatrixLike, y: object = None, W: MatrixLike | None = None, H: MatrixLike | None = None
    ) -> FloatArray:
        """Fit, and return the weights W of the same rows. This equals ``fit(X).transform(X)``.

        Parameters
        ----------
        X : array, frame, sparse matrix or scanned file of shape (n_samples, n_features)
        y : ignored
        W : array of shape (n_samples, n_components), optional
        H : array of shape (n_components, n_features), optional
            The initial factors for ``init="custom"``. They are not changed.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
        """
        return self._fit(X, W, H)

    def transform(self, X: MatrixLike) -> FloatArray:
        """Find the weights of the components that reconstruct each row best.

        Parameters
        ----------
        X : array, frame, sparse matrix or scanned file of shape (n_samples, n_features)

        Returns
        -------
        W : ndarray of shape (n_samples, n_components)
        """
        matrix = self._matching(X)
        data, objective = check_non_negative(matrix, "NMF", column_labels(X)), self._objective(matrix.shape)
        if objective is None:
            return other_losses.solve_weights(matrix, self.components_, self._peer_options())
        return solve_weights(data, self.components_, objective, blocks.float_dtype(matrix.dtype))[0]

    def inverse_transform(self, X: MatrixLike) -> FloatArray:
        """Reconstruct rows from their weights.

        Parameters
        ----------
        X : array of shape (n_samples, n_components)

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            W·H.
        """
        weights = self._matching_scores(X)
        return Projector(self.components_)(weights)

    def _fit(self, X: MatrixLike, W: MatrixLike | None, H: MatrixLike | None) -> FloatArray:
        matrix = as_matrix(X)
        objective, dtype = self._objective(matrix.shape), blocks.float_dtype(matrix.dtype)
        k, start = self._count_and_start(matrix.shape, W, H)
        tol, max_iter = check_number("tol", self.tol), check_count("max_iter", self.max_iter)
        data, seed = check_non_negative(matrix, "NMF", column_labels(X)), as_seed(self.random_state)
        if objective is None:
            found, error = other_losses.factorize(matrix, k, self.init, start, seed, self._peer_options())
            components = found.components
            weights = other_losses.solve_weights(matrix, components, self._peer_options())
        else:
            init = start or self._named_init(matrix.shape, k)
            found = factorize(data, k, objective, init, seed=seed, tol=tol, max_iter=max_iter)
            components = np.ascontiguousarray(found.components, dtype)
            weights, error = solve_weights(data, components, objective, dtype, scored=True)
        self.components_, self.n_components_, self.n_iter_ = components, k, found.n_iter
        self.reconstruction_err_, self.relative_error_ = error, error / (found.data_norm or 1)
        self._reveals_rows = reveals_rows(as_matrix(weights), max(self._beta(), 1))
        self._learn_columns(X)
        if self.verbose:
            print(f"NMF: {self.n_iter_} iterations, reconstruction error {error:.6g}")
        return weights

    def _beta(self) -> float:
        if isinstance(self.beta_loss, Real):
            return float(self.beta_loss)
        check_choice("beta_loss", self.beta_loss, _BETAS)
        return _BETAS[str(self.beta_loss)]

    def _objective(self, shape: tuple[int, int]) -> Objective | None:
        """None for a loss that scikit-learn fits."""
        check_choice("solver", self.solver, ("cd", "mu"))
        alpha_W, l1_ratio = check_number("alpha_W", self.alpha_W), check_number("l1_ratio", self.l1_ratio, 1)
        alpha_H = alpha_W if self.alpha_H == "same" else check_number("alpha_H", self.alpha_H)
        strengths = alpha_W * shape[1], alpha_H * shape[0]
        penalties = [Penalty(strength * l1_ratio, strength * (1 - l1_ratio)) for strength in strengths]
        loss = _LOSSES.get(self._beta())
        return None if loss is None else Objective(loss, Regularization(*penalties))

    def _peer_options(self) -> other_losses.Options:
        return other_losses.Options(
            self._beta(), self.tol, self.max_iter, self.alpha_W, self.alpha_H, self.l1_ratio
        )

    def _count_and_start(
        self, shape: tuple[int, int], W: MatrixLike | None, H: MatrixLike | None
    ) -> tuple[int, Factors | None]:
        """The number of components, and the caller's W and H if there are any."""
        check_choice("init", self.init, (None, *get_args(Init), "custom"))
        if len({self.init == "custom", W is not None, H is not None}) > 1:
            raise ValueError('Initial factors of your own need all three: init="custom", W and H.')
        if self.n_components in ("auto", None):
            k = shape[1] if H is None else as_matrix(H).shape[0]
        else:
            k = check_count("n_components", self.n_components)
        if W is None or H is None:
            return k, None
        weights = _checked_factor("W", as_matrix(W), (shape[0], k))
        return k, (weights, to_host(_checked_factor("H", as_matrix(H), (k, shape[1]))))

    def _named_init(self, shape: tuple[int, int], k: int) -> Init:
        if self.init is None or self.init == "custom":
            if self._beta() == KULLBACK_LEIBLER.beta:
                return "counts"
            return "rotated" if k <= min(shape) else "random"
        if k > min(shape) and self.init not in ("random", "counts"):
            raise ValueError(
                Message(
                    f"$given gives at most {min(shape)} components for data of shape {shape}, and $count is "
                    f"{k}. Ask for fewer, or use $other.",
                    given=Parameter("init", self.init),
                    count=Parameter("n_components"),
                    other=Parameter("init", "random"),
                )
            )
        return self.init


def _checked_factor(name: str, factor: Matrix, shape: tuple[int, int]) -> np.ndarray:
    if factor.shape != shape:
        raise ValueError(f"{name} has shape {factor.shape}, and should have {shape}.")
    if not check_non_negative(factor, f"NMF as {name}").peak:
        raise ValueError(f"{name} is all zeros, from which no update can move.")
    return factor.map(blocks.to_dense).map(blocks.affine, None, None, FLOAT64).collect()
