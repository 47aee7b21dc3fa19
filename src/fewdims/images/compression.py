"""An image as a few singular vectors of each channel."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from fewdims.io.images import as_pixels
from fewdims.linalg import svd
from fewdims.linalg.planner import checked_rank
from fewdims.matrix import blocks

from .pixels import as_image, white

_FIRST_GUESS = 32


@dataclass(frozen=True, eq=False)
class Compressed:
    """An image of low rank. ``np.asarray`` of it gives ``image``.

    Attributes
    ----------
    image : ndarray
        In the original's shape and dtype: rounded and clipped if that holds whole numbers.
    k : int
        The rank of each channel.
    psnr : float
        The peak signal-to-noise ratio of ``image``, in decibels.
    error : float
        The norm of its difference from the original, over the original's.
    storage : float
        The numbers in the factors, over the numbers in the original.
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
        return self.s.shape[1]

    @cached_property
    def image(self) -> np.ndarray:
        image = np.empty(np.atleast_3d(self.original).shape, self.original.dtype)
        for channel, (U, s, Vt) in enumerate(zip(self.U, self.s, self.Vt, strict=True)):
            image[..., channel] = as_pixels(U * s @ Vt, image.dtype)
        return image.reshape(self.original.shape)

    @property
    def psnr(self) -> float:
        return float(self._decibels(self._squared_error))

    @property
    def error(self) -> float:
        return float(np.sqrt(self._squared_error / (self._squared_norm or 1)))

    @property
    def storage(self) -> float:
        return (self.U.size + self.s.size + self.Vt.size) / self.original.size

    def truncated(self, k: int) -> "Compressed":
        """The same image at a lower rank, with no new decomposition."""
        if not 1 <= k <= self.k:
            raise ValueError(f"k must be from 1 to {self.k}, the rank that was computed; got {k!r}.")
        return Compressed(self.original, self.U[..., :k], self.s[:, :k], self.Vt[:, :k], self.peak)

    def by_rank(self) -> dict[str, np.ndarray]:
        """``psnr``, ``error`` and ``storage`` at ranks 1 to ``k``, before rounding and clipping."""
        left = np.maximum(self._squared_norm - np.cumsum(np.sum((self.s / self.peak) ** 2, 0, np.float64)), 0)
        return {
            "psnr": self._decibels(left),
            "error": np.sqrt(left / (self._squared_norm or 1)),
            "storage": self.storage * np.arange(1, self.k + 1) / self.k,
        }

    @cached_property
    def _squared_error(self) -> float:
        return self._squares(self.image, self.original)

    @cached_property
    def _squared_norm(self) -> float:
        return self._squares(self.original, np.zeros(len(self.original)))

    def _squares(self, first: np.ndarray, second: np.ndarray) -> float:
        """In units of the peak, and a few rows at a time, so that no copy of a large image is made."""
        parts = (
            np.subtract(first[top : top + 64].T, second[top : top + 64].T, dtype=np.float64) / self.peak
            for top in range(0, len(first), 64)
        )
        return sum(float(np.vdot(flat := part.ravel("K"), flat)) for part in parts)

    def _decibels(self, squares: Any) -> Any:
        with np.errstate(divide="ignore"):
            return -10 * np.log10(squares / self.original.size)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.image, dtype, copy=copy)

    def __repr__(self) -> str:
        return f"Compressed(k={self.k}, psnr={self.psnr:.1f} dB, storage={self.storage:.1%})"


def compress(image: Any, k: int | None = None, *, psnr: float | None = None) -> Compressed:
    """The best approximation of an image that has rank ``k`` in each channel.

    Parameters
    ----------
    image : array of shape (height, width) or (height, width, channels), Pillow image, or path
    k : int, optional
    psnr : float, optional
        Instead of ``k``: take the lowest rank that reaches this many decibels. White is 255 for uint8 and
        65,535 for uint16. For other dtypes it is the first of 1, 255 and 65,535 that no value far exceeds.

    Returns
    -------
    Compressed
        With ``image``, ``k``, ``psnr``, ``error``, ``storage`` and the factors.
    """
    if (k is None) == (psnr is None):
        raise ValueError("Give either k, the rank, or psnr, the quality in decibels.")
    pixels = as_image(image).copy()
    if psnr is None:
        if isinstance(k, int | np.integer) and k > (side := min(pixels.shape[:2])):
            raise ValueError(f"k={k} is too high: this image's shorter side is {side:,}, and so is its rank.")
        return _factored(pixels, checked_rank(k, pixels.shape[:2]))
    if not (isinstance(psnr, Real) and psnr > 0):
        raise ValueError(f"psnr must be a positive number of decibels, such as 30; got {psnr!r}.")
    side = min(pixels.shape[:2])
    found = _factored(pixels, min(_FIRST_GUESS, side))
    while found.psnr < psnr and found.k < side:
        found = _factored(pixels, min(4 * found.k, side))
    return found.truncated(1 + bisect_left(range(1, found.k), psnr, key=lambda k: found.truncated(k).psnr))


def _factored(pixels: np.ndarray, k: int) -> Compressed:
    dtype = np.float32 if pixels.dtype.itemsize == 1 else blocks.float_dtype(pixels.dtype)
    channels = [np.ascontiguousarray(channel) for channel in np.moveaxis(np.atleast_3d(pixels), 2, 0)]
    U, s, Vt = (
        np.array(part, dtype) for part in zip(*(svd(channel, k) for channel in channels), strict=True)
    )
    return Compressed(pixels, U, s, Vt, white(pixels))
