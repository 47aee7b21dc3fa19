"""One linear hidden layer, which learns PCA's subspace by gradient (Baldi and Hornik, 1989)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from fewdims.base import Projector, Reducer, as_seed, check_choice, check_count, check_number, column_labels
from fewdims.base.checks import require_two_rows
from fewdims.base.state import Floats, State
from fewdims.linalg import decompose, warn_unconverged
from fewdims.linalg.planner import checked_rank
from fewdims.linalg.problem import unit_deviation
from fewdims.linalg.ranges import in_units, summarise_in_range
from fewdims.matrix import (
    InMemory,
    Matrix,
    Moments,
    Standardized,
    as_matrix,
    blocks,
    host_rows,
    moments,
    n_stored,
    pool,
    progress,
)
from fewdims.typing import FloatArray, MatrixLike, RandomState

# With a side up to this long, the data is read once, and each step multiplies by a small matrix.
_SHORT_SIDE = 2000
# L-BFGS starts afresh now and then, with the layers' curvatures of that moment. Those change fast at first.
_FIRST_ROUND, _LONGEST_ROUND = 8, 100


class LinearAutoencoder(Reducer):
    """A linear autoencoder: pass rows through a narrow linear layer with the least squared error.

    The best such network reconstructs rows as PCA does, but its hidden units are any mix of the components:
    neither orthogonal nor ordered. It is trained on all the rows at each step, by L-BFGS.

    Parameters
    ----------
    n_components : int, default=2
        The hidden units.
    scale : bool, default=False
        Give each column unit variance first.
    max_iter : int, default=10000
        The most steps. Reaching it warns.
    tol : float, default=1e-14
        Stop when a step lowers the loss by less than this fraction of the variance.
    random_state : int, generator or None, default=0
        Seeds the initial weights.

    Attributes
    ----------
    encoder_ : ndarray of shape (n_features, n_components)
        Codes are ``(X − mean_) @ encoder_``.
    decoder_ : ndarray of shape (n_components, n_features)
        Rows are ``codes @ decoder_ + mean_``.
    mean_ : ndarray of shape (n_features,)
    loss_curve_ : ndarray of shape (n_iter_ + 1,)
        The mean squared error of a cell (scaled, with ``scale``) at the start and after each step.
    loss_ : float
    n_iter_ : int

    References
    ----------
    Baldi and Hornik (1989). Neural networks and principal component analysis: learning from examples without
    local minima. Neural Networks 2(1).

    Examples
    --------
    >>> import fewdims as fd
    >>> fd.LinearAutoencoder(2).fit_transform(fd.read("sample:iris")).shape
    (150, 2)
    """

    _state = State(
        encoder_=Floats("d k"),
        decoder_=Floats("k d"),
        mean_=Floats("d"),
        n_iter_=int,
        loss_curve_=Floats("*"),
        loss_=float,
    )

    def __init__(
        self,
        n_components: int = 2,
        *,
        scale: bool = False,
        max_iter: int = 10_000,
        tol: float = 1e-14,
        random_state: RandomState = 0,
    ) -> None:
        self.n_components = n_components
        self.scale = scale
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Train on the rows of X.

        Parameters
        ----------
        X : array, frame, sparse matrix or scanned file of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        self
        """
        matrix, names = as_matrix(X), column_labels(X)
        n_rows, n_columns = matrix.shape
        k = checked_rank(self.n_components, matrix.shape, "n_components")
        check_choice("scale", self.scale, (False, True))
        max_iter, tol = check_count("max_iter", self.max_iter), check_number("tol", self.tol)
        require_two_rows(n_rows)
        full = n_columns <= min(n_rows, _SHORT_SIDE)
        summary, unit = summarise_in_range(
            matrix, partial(moments, full=full), lambda found: found, by_column=self.scale, names=names
        )
        scale, factor = unit_deviation(summary, matrix.dtype)
        if not self.scale:
            scale, factor = np.ones(n_columns), (factor > 0).astype(np.float64)
        total = float(summary.squares @ factor**2)
        scatter = _scatter_of(in_units(matrix, unit), summary, factor / np.sqrt(total or 1))
        with pool.serial_blas():
            encoder, decoder, losses = _train(scatter, k, as_seed(self.random_state), max_iter, tol)

        size = unit * scale if self.scale else scale
        self.encoder_, self.decoder_ = encoder / size[:, None], decoder.T * size
        self.mean_, self.n_iter_ = summary.mean * unit, len(losses) - 1
        with np.errstate(over="ignore", invalid="ignore"):
            self.loss_curve_ = losses * (total / n_rows / n_columns) * (1 if self.scale else unit[0] ** 2)
        self.loss_ = float(self.loss_curve_[-1])
        self._learn_columns(X)
        return self

    def transform(self, X: MatrixLike) -> FloatArray:
        """Encode rows.

        Parameters
        ----------
        X : array, frame, sparse matrix or scanned file of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            The values of the hidden units.
        """
        matrix = self._matching(X)
        return self._projector()(matrix, column_labels(X))

    def inverse_transform(self, X: MatrixLike) -> FloatArray:
        """Decode rows.

        Parameters
        ----------
        X : array of shape (n_samples, n_components)

        Returns
        -------
        ndarray of shape (n_samples, n_features)
        """
        codes = self._matching_scores(X)
        return Projector(self.decoder_, intercept=self.mean_)(codes)

    @property
    def _n_features_out(self) -> int:
        return len(self.decoder_)

    def _projector(self) -> Projector:
        return Projector(self.encoder_, self.mean_)


@dataclass(frozen=True)
class _Scatter:
    """AᵀA of trace 1, for the weighted, centred rows A. Wide rows are in the coordinates of a ``basis``."""

    times: Callable[[np.ndarray], np.ndarray]
    diagonal: np.ndarray
    basis: np.ndarray | None = None


def _scatter_of(matrix: Matrix, summary: Moments, weights: np.ndarray) -> _Scatter:
    variances, (n_rows, n_columns) = summary.squares * weights**2, matrix.shape
    if summary.scatter.ndim == 2:
        return _Scatter(partial(np.matmul, summary.scatter * weights * weights[:, None]), variances)
    rows = host_rows(matrix)
    if rows is None or n_rows > _SHORT_SIDE or n_stored(matrix) < n_rows * n_columns or not weights.any():
        standardized = Standardized(matrix, summary, weights)
        return _Scatter(partial(standardized.normal, dtype=standardized.wide_dtype), variances)
    found = decompose(InMemory((blocks.to_dense(rows) - summary.mean) * weights), n_rows - 1)
    variances = np.where(found.values > 1e-7, found.values**2, 0)
    return _Scatter(
        partial(np.multiply, variances[:, None]), variances, found.axes.T * (weights > 0)[:, None]
    )


def _train(
    scatter: _Scatter, k: int, seed: int, max_iter: int, tol: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """E and D that minimise ‖A − AEDᵀ‖², and the losses on the way."""
    size, varying = len(scatter.diagonal), scatter.diagonal[:, None] > 0
    # The encoder is trained in units of each column's spread: a narrow column would otherwise barely learn.
    units = np.where(varying, scatter.diagonal[:, None], 1) ** -0.5
    # Both layers start from one draw: of opposite signs, a lone column's would meet at zero and stay.
    draw = 0.1 / size * np.random.default_rng(seed).normal(size=(size, k)) * varying
    layers = np.array([draw * units, draw * size**0.5])
    losses = [_loss(scatter, layers)[0]]
    while len(losses) <= max_iter:
        before = len(losses)
        n_steps = min(max(before, _FIRST_ROUND), _LONGEST_ROUND, max_iter + 1 - before)
        layers = _round(scatter, layers, units, n_steps, tol, losses)
        if len(losses) == before or losses[-2] - losses[-1] <= tol:
            # Training leaves the encoder random where the rows do not vary, and new rows may.
            layers[0] = layers[1] @ np.linalg.pinv(layers[1].T @ layers[1], 1e-12, hermitian=True)
            break
    else:
        warn_unconverged(
            f"After {max_iter:,} steps the loss still fell by {losses[-2] - losses[-1]:.1e} of the variance "
            "a step. Raise max_iter, or use scale=True if the columns have different units."
        )
    encoder, decoder = layers if scatter.basis is None else scatter.basis @ layers
    return encoder, decoder, np.maximum(losses, 0)


def _round(
    scatter: _Scatter, layers: np.ndarray, units: np.ndarray, n_steps: int, tol: float, losses: list[float]
) -> np.ndarray:
    """Some steps of L-BFGS, preconditioned: each layer's curvature goes with the size of the other layer."""
    encoder, decoder = layers
    values, vectors = np.linalg.eigh([decoder.T @ decoder, encoder.T @ scatter.times(encoder)])
    values = np.maximum(values, 1e-9 * values[:, -1:] + 1e-30)
    whitening, row_units = vectors / np.sqrt(values)[:, None], np.array([units, np.ones_like(units)])

    def moved(step: np.ndarray) -> np.ndarray:
        return layers + step.reshape(layers.shape) @ whitening.mT * row_units

    def objective(step: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = _loss(scatter, moved(step))
        return loss, (gradient * row_units @ whitening).ravel()

    def record(intermediate_result: OptimizeResult) -> None:
        losses.append(float(intermediate_result.fun))
        progress.report("training", len(losses))

    options = {"ftol": tol, "gtol": 0, "maxiter": n_steps, "maxcor": 5}
    result = minimize(
        objective, np.zeros(layers.size), jac=True, method="L-BFGS-B", callback=record, options=options
    )
    return moved(result.x)


def _loss(scatter: _Scatter, layers: np.ndarray) -> tuple[float, np.ndarray]:
    """The loss, and its gradient in the encoder and the decoder."""
    encoder, decoder = layers
    by_encoder, by_decoder = np.hsplit(scatter.times(np.hstack([encoder, decoder])), 2)
    codes, overlaps = encoder.T @ by_encoder, decoder.T @ decoder
    loss = 1 - 2 * np.vdot(by_encoder, decoder) + np.vdot(codes, overlaps)
    return float(loss), 2 * np.array([by_encoder @ overlaps - by_decoder, decoder @ codes - by_encoder])
