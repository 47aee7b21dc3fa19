"""One linear hidden layer, which learns PCA's subspace by gradient (Baldi and Hornik, 1989)."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from fewdims.base import Estimator, Projector, as_seed, check_choice, check_count, column_labels
from fewdims.base.state import Floats, Length, State
from fewdims.linalg import decompose, warn_unconverged
from fewdims.linalg.planner import checked_rank
from fewdims.linalg.problem import unit_deviation
from fewdims.linalg.ranges import in_units, summarise_in_range
from fewdims.matrix import InMemory, Matrix, Moments, Standardized, as_matrix, blocks, moments, pool, progress

from .quasi_newton import Slope, descend

# With a side up to this long, the data is read once, and each step multiplies by a small matrix.
_SHORT_SIDE = 2000


class LinearAutoencoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Learn to pass rows through a narrow linear layer with the least squared error.

    The best such network reconstructs rows as PCA does, but its hidden units are any mix of the components:
    neither orthogonal nor ordered. It is trained on all the rows at each step, by L-BFGS.

    Parameters
    ----------
    n_components : int, default=2
        The hidden units.
    scale : bool, default=False
        Give each column unit variance first.
    max_iter : int, default=10000
    tol : float, default=1e-14
        Stop when a step lowers the loss by less than this share of the variance.
    random_state : int, default=0
        Seeds the first weights.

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
    """

    _state = State(
        encoder_=Floats("d k"),
        decoder_=Floats("k d"),
        mean_=Floats("d"),
        n_iter_=int,
        loss_curve_=Floats("*"),
        loss_=float,
        n_features_out=Length("k"),
    )

    def __init__(
        self,
        n_components: int = 2,
        *,
        scale: bool = False,
        max_iter: int = 10_000,
        tol: float = 1e-14,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.scale = scale
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train on the rows of X: an array, a frame or a sparse matrix."""
        matrix, names = as_matrix(X), column_labels(X)
        n_rows, n_columns = matrix.shape
        k = checked_rank(self.n_components, matrix.shape, "n_components")
        check_choice("scale", self.scale, (False, True))
        steps = check_count("max_iter", self.max_iter)
        if n_rows < 2:
            raise ValueError("The data has only 1 sample, and training needs at least two rows.")
        full = n_columns <= min(n_rows, _SHORT_SIDE)
        summary, unit = summarise_in_range(
            matrix, partial(moments, full=full), lambda found: found, by_column=self.scale, names=names
        )
        scale, factor = unit_deviation(summary, matrix.dtype)
        live = factor > 0
        if not self.scale:
            scale, factor = np.ones(n_columns), live.astype(np.float64)
        total = float(summary.squares @ factor**2)
        weight = factor / np.sqrt(total or 1)
        random = np.random.default_rng(as_seed(self.random_state))
        times, variances, basis = _scatter_of(in_units(matrix, unit), summary, weight)
        start = random.normal(size=(len(variances), k)) * (variances > 0)[:, None]
        (encoder, decoder), shares = _train(times, start, variances, steps, self.tol)
        if len(shares) <= steps:
            # Training leaves the encoder random where the rows do not vary, and new rows may.
            encoder = decoder @ np.linalg.pinv(decoder.T @ decoder, 1e-12, hermitian=True)
        if basis is not None:
            encoder, decoder = basis @ encoder, basis @ decoder

        size = unit * scale if self.scale else scale
        self.encoder_, self.decoder_ = encoder / size[:, None], decoder.T * size
        self.mean_, self.n_iter_, self._n_features_out = summary.mean * unit, len(shares) - 1, k
        with np.errstate(over="ignore", invalid="ignore"):
            self.loss_curve_ = shares * (total / n_rows / n_columns) * (1 if self.scale else unit[0] ** 2)
        self.loss_ = float(self.loss_curve_[-1])
        self._learn_columns(X)
        return self

    def transform(self, X: Any) -> Any:
        """The codes of rows: the values of the hidden units."""
        matrix = self._matching(X)
        return Projector(self.encoder_, self.mean_)(matrix, column_labels(X))

    def inverse_transform(self, X: Any) -> Any:
        """The rows that these codes stand for."""
        self._require_fitted()
        codes = as_matrix(X)
        if codes.shape[1] != len(self.decoder_):
            raise ValueError(f"Expected {len(self.decoder_)} codes a row, but X has {codes.shape[1]}.")
        return Projector(self.decoder_, intercept=self.mean_)(codes)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _scatter_of(
    matrix: Matrix, summary: Moments, weight: np.ndarray
) -> tuple[Callable[[np.ndarray], np.ndarray], np.ndarray, np.ndarray | None]:
    """The product with AᵀA for the weighted, centred rows A, its diagonal, and any basis that they are in."""
    variances, traits = summary.squares * weight**2, matrix.traits
    if summary.scatter.ndim == 2:
        return (summary.scatter * weight * weight[:, None]).__matmul__, variances, None
    if matrix.shape[0] > _SHORT_SIDE or traits.sparse or not traits.resident or not weight.any():
        rows = Standardized(matrix, summary, weight)
        return partial(rows.normal, dtype=rows.wide_dtype), variances, None
    weighted = matrix.map(blocks.affine, weight, -summary.mean * weight, np.dtype(np.float64))
    found = decompose(InMemory(weighted.collect()), matrix.shape[0] - 1)
    variances = np.where(found.values > 1e-7, found.values**2, 0)
    return variances[:, None].__mul__, variances, found.axes.T * (weight > 0)[:, None]


def _train(
    times: Callable[[np.ndarray], np.ndarray],
    start: np.ndarray,
    variances: np.ndarray,
    max_iter: int,
    tol: float,
) -> tuple[np.ndarray, np.ndarray]:
    """E and D that minimise ‖A − AEDᵀ‖², and the losses on the way. ``times`` applies AᵀA, of trace 1."""
    # The encoder is trained in units of each column's spread: a narrow column would otherwise barely learn.
    (size, k), reach = start.shape, 1 / np.where(variances > 0, variances, 1)[:, None]
    # Both layers start from one draw: of opposite signs, a lone column's would meet at zero and stay.
    start = 0.1 / size * np.array([start * reach**0.5, start * size**0.5])
    ridge = 1e-9 * np.eye(k)

    def assess(weights: np.ndarray) -> Slope:
        encoder, decoder = weights
        products = times(np.concatenate(weights, axis=1))
        by_encoder, by_decoder = products[:, :k], products[:, k:]
        codes, overlaps = encoder.T @ by_encoder, decoder.T @ decoder
        loss = 1 - 2 * np.vdot(by_encoder, decoder) + np.vdot(codes, overlaps)
        gradient = np.array([by_encoder @ overlaps - by_decoder, decoder @ codes - by_encoder])
        # Each layer's curvature goes with the size of the other layer.
        sizes = np.array([overlaps, codes])
        inverses = np.linalg.inv(sizes + (sizes.trace(axis1=1, axis2=2) + 1e-20)[:, None, None] * ridge)

        def divide(slopes: np.ndarray) -> np.ndarray:
            steps = slopes @ inverses
            steps[0] *= reach
            return steps

        return Slope(loss, 2 * gradient, divide)

    losses: list[float] = []
    with pool.serial_blas():
        for weights, loss, _ in descend(assess, start):  # noqa: B007
            losses.append(loss)
            progress.report("training", len(losses))
            if len(losses) > 1 and (gain := losses[-2] - loss) <= tol:
                break
            if len(losses) > max_iter:
                warn_unconverged(
                    f"After {max_iter:,} steps the loss still fell by {gain:.1e} of the "
                    "variance a step. Raise max_iter, or use scale=True if the columns have different units."
                )
                break
    return weights, np.maximum(losses, 0)
