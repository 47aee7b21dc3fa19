"""An image as a few singular vectors of each channel."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from numbers import Real

import numpy as np
from numpy.typing import DTypeLike

from fewdims.io.images import as_pixels
from fewdims.linalg import svd
from fewdims.linalg.planner import checked_rank
from fewdims.matrix import blocks, pool
from fewdims.messages import Message, Parameter
from fewdims.neighbors import spans

from .pixels import ImageLike, as_image, white

_FIRST_GUESS = 32
# The factors of bytes are float32, and keep the accuracy promise of that dtype.
_SINGLE_TOL = 1e-5
# Past this share of the full rank, LAPACK finds all the values anyway, so half of them cost little more.
_MANY = 1 / 6
# Ranks tried by estimate, before the search falls back on halving.
_ESTIMATES = 4
# The temporaries of this many pixels stay in cache.
_BAND_PIXELS = 2**17


@dataclass(frozen=True, eq=False)
class Compressed:
    """An image of low rank. ``np.asarray`` of it gives ``image``.

    Attributes
    ----------
    original : ndarray
    U, s, Vt : ndarray of shape (channels, height, k), (channels, k) and (channels, k, width)
    peak : float
        The value of white, to which ``psnr`` refers.
    """

    original: np.ndarray
    U: np.ndarray
    s: np.ndarray
    Vt: np.ndarray
    peak: float

    @property
    def k(self) -> int:
        """The rank of each channel."""
        return self.s.shape[1]

    @cached_property
    def image(self) -> np.ndarray:
        """The approximation, in the original's shape and dtype: rounded and clipped if that is integer."""
        image = np.empty(np.atleast_3d(self.original).shape, self.original.dtype)

        def fill(lines: slice) -> None:
            for channel, (U, s, Vt) in enumerate(zip(self.U, self.s, self.Vt, strict=True)):
                image[lines, :, channel] = as_pixels(U[lines] * s @ Vt, image.dtype)

        pool.each(fill, self._bands())
        return image.reshape(self.original.shape)

    @property
    def psnr(self) -> float:
        """The peak signal-to-noise ratio, in decibels."""
        return float(self._decibels(self._squared_error))

    @property
    def error(self) -> float:
        """The relative error, in the Frobenius norm."""
        return float(np.sqrt(self._squared_error / (self._squared_norm or 1)))

    @property
    def storage(self) -> float:
        """The numbers in the factors, over the numbers in the original."""
        return (self.U.size + self.s.size + self.Vt.size) / self.original.size

    def truncated(self, k: int) -> "Compressed":
        """The same image at a lower rank, with no new decomposition.

        Parameters
        ----------
        k : int
            The new rank.

        Returns
        -------
        Compressed
        """
        if not 1 <= k <= self.k:
            raise ValueError(f"k must be from 1 to {self.k}, the rank that was computed; got {k!r}.")
        return Compressed(self.original, self.U[..., :k], self.s[:, :k], self.Vt[:, :k], self.peak)

    def by_rank(self) -> dict[str, np.ndarray]:
        """The quality and the size at ranks 1 to ``k``, before rounding and clipping.

        Returns
        -------
        dict of ndarray
            ``psnr``, ``error`` and ``storage``.
        """
        left = np.maximum(self._squared_norm - np.cumsum(np.sum((self.s / self.peak) ** 2, 0, np.float64)), 0)
        return {
            "psnr": self._decibels(left),
            "error": np.sqrt(left / (self._squared_norm or 1)),
            "storage": self.storage * np.arange(1, self.k + 1) / self.k,
        }

    @cached_property
    def _squared_error(self) -> float:
        return self._squares(self.image)

    @cached_property
    def _squared_norm(self) -> float:
        return self._squares(None)

    def _squares(self, other: np.ndarray | None) -> float:
        """Of the original less another image, in units of the peak."""

        def of_band(lines: slice) -> float:
            differences = np.subtract(
                self.original[lines], 0 if other is None else other[lines], dtype=np.float64
            )
            differences *= 1 / self.peak
            return float(np.vdot(differences, differences))

        return sum(pool.each(of_band, self._bands()))

    def _bands(self) -> Iterator[slice]:
        """A few lines at a time, so that no copy of a large image is made."""
        return spans(len(self.original), self.original.shape[1], _BAND_PIXELS)

    def _decibels(self, squares: float | np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return -10 * np.log10(squares / self.original.size)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.image, dtype, copy=copy)

    def __repr__(self) -> str:
        return f"Compressed(k={self.k}, psnr={self.psnr:.1f} dB, storage={self.storage:.1%})"


def compress(image: ImageLike, k: int | None = None, *, psnr: float | None = None) -> Compressed:
    """The best approximation of an image that has rank ``k`` in each channel.

    Parameters
    ----------
    image : array of shape (height, width) or (height, width, channels), Pillow image, or path
    k : int, optional
        The rank of each channel.
    psnr : float, optional
        Instead of ``k``: take the lowest rank that reaches this many decibels. White is 255 for uint8 and
        65,535 for uint16. For other dtypes it is the first of 1, 255 and 65,535 that no value far exceeds.

    Returns
    -------
    Compressed
        With ``image``, ``k``, ``psnr``, ``error``, ``storage`` and the factors.

    References
    ----------
    Eckart and Young (1936). The approximation of one matrix by another of lower rank. Psychometrika 1(3).

    Examples
    --------
    >>> import numpy as np
    >>> import fewdims as fd
    >>> stripes = np.outer(np.arange(16), np.arange(16)).astype(np.uint8)
    >>> fd.compress(stripes, psnr=40).k
    1
    """
    if (k is None) == (psnr is None):
        raise ValueError("Give either k, the rank, or psnr, the quality in decibels.")
    pixels = as_image(image).copy()
    if psnr is None:
        if isinstance(k, int | np.integer) and k > (side := min(pixels.shape[:2])):
            problem = f"$rank is too high: this image's shorter side is {side:,}, and so is its rank."
            raise ValueError(Message(problem, rank=Parameter("k", int(k))))
        return _factored(pixels, checked_rank(k, pixels.shape[:2]))
    if not (isinstance(psnr, Real) and psnr > 0):
        raise ValueError(f"psnr must be a positive number of decibels, such as 30; got {psnr!r}.")
    side = min(pixels.shape[:2])
    found = _factored(pixels, min(_FIRST_GUESS, side))
    while found.k < side and found.psnr < psnr:
        # Later values are no larger than the last one, so at least this many more are needed.
        excess = found._squared_error - pixels.size * 10 ** (-psnr / 10)
        more = excess / max(float(np.sum((found.s[:, -1] / found.peak) ** 2)), 1e-300)
        wanted = max(4 * found.k, found.k + 2 * min(more, side))
        if wanted >= _MANY * side:
            wanted = side // 2 if 2 * wanted < side else side
        found = _factored(pixels, int(wanted))
    return _lowest_rank(found, psnr)


def _lowest_rank(found: Compressed, psnr: float) -> Compressed:
    """The values say where to look, but rounding and clipping move the quality, so the image decides."""
    estimates, too_low, best, gain = found.by_rank()["psnr"], 0, found, 0.0
    for tried in count():
        if best.k == too_low + 1:
            break
        guess = 1 + int(np.searchsorted(estimates, psnr - gain))
        k = min(max(guess, too_low + 1), best.k - 1) if tried < _ESTIMATES else (too_low + best.k) // 2
        trial = found.truncated(k)
        too_low, best = (too_low, trial) if trial.psnr >= psnr else (k, best)
        gain = trial.psnr - float(estimates[k - 1])
    return best


def _factored(pixels: np.ndarray, k: int) -> Compressed:
    is_bytes = pixels.dtype.itemsize == 1
    dtype, tol = (np.dtype(np.float32), _SINGLE_TOL) if is_bytes else (blocks.float_dtype(pixels.dtype), None)
    channels = np.atleast_3d(pixels).transpose(2, 0, 1)
    factors = [svd(np.ascontiguousarray(channel), k, tol=tol) for channel in channels]
    U, s, Vt = (np.array(part, dtype) for part in zip(*factors, strict=True))
    return Compressed(pixels, U, s, Vt, white(pixels))
