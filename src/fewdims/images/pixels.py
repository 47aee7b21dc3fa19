"""Images as users hold them (arrays, Pillow images or paths), to arrays of pixels."""

import os
from collections.abc import Iterable, Sequence
from typing import TypeAlias, TypeGuard

import numpy as np
from PIL import Image

from fewdims.io.images import as_picture, as_pixels, read_image, stack_images
from fewdims.typing import FilePath, MatrixLike

ImageLike: TypeAlias = np.ndarray | Image.Image | FilePath
# Several images or one, or else rows of pixels.
Images: TypeAlias = Sequence[ImageLike] | ImageLike | MatrixLike

_FILE_OR_PILLOW = (str, os.PathLike, Image.Image)
_MOST_CHANNELS = 4
_LUMA = np.array([0.299, 0.587, 0.114])


def as_image(image: object, *, grey: bool = False) -> np.ndarray:
    """One image, of shape (height, width) or, unless it is to be ``grey``, (height, width, channels)."""
    if isinstance(image, str | os.PathLike):
        return read_image(image, grey=grey).pixels
    if isinstance(image, Image.Image):
        return as_picture(image, grey=grey).pixels
    pixels = np.asarray(image)
    if pixels.ndim not in (2, 3) or not pixels.size or np.atleast_3d(pixels).shape[2] > _MOST_CHANNELS:
        raise ValueError(
            "Expected an image of shape (height, width) or (height, width, channels), with at most "
            f"{_MOST_CHANNELS} channels; got {pixels.shape}."
        )
    if pixels.dtype.kind not in "biuf":
        raise TypeError(f"An image holds real numbers, and this one holds {pixels.dtype}.")
    if grey and pixels.ndim == 3:
        return as_pixels(pixels[..., :3] @ _LUMA, pixels.dtype) if pixels.shape[2] > 2 else pixels[..., 0]
    return pixels.astype(np.float32) if pixels.dtype.kind == "b" else pixels


def is_table(images: Images) -> TypeGuard[MatrixLike]:
    """Whether these are rows of numbers already, rather than images."""
    if isinstance(images, Iterable) and (isinstance(images, list | tuple) or getattr(images, "ndim", 0) == 1):
        first = next(iter(images), 0)
        return not (isinstance(first, _FILE_OR_PILLOW) or np.asarray(first).ndim > 1)
    return not (isinstance(images, _FILE_OR_PILLOW) or getattr(images, "ndim", 0) > 2)


def grey_stack(images: Images, size: tuple[int, ...] | None = None) -> np.ndarray:
    """Images as one array of shape (count, height, width). They must be of this size, if one is given."""
    given: list[object] = [images]
    if isinstance(images, np.ndarray) and images.ndim == 3 and images.dtype.kind in "iuf":
        is_of_size = size in (None, images.shape[1:])
        if images.size and is_of_size:
            return images
    if isinstance(images, Iterable) and not isinstance(images, _FILE_OR_PILLOW):
        given = list(images)
    names = [_name(image, number) for number, image in enumerate(given)]
    return stack_images([as_image(image, grey=True) for image in given], names, size)


def white(pixels: np.ndarray) -> float:
    """The value that stands for white: the dtype's largest, or else the usual one that suits the values."""
    if pixels.dtype in (np.uint8, np.uint16):
        return float(np.iinfo(pixels.dtype).max)
    largest = max(float(pixels.max()), -float(pixels.min()))
    return next((level for level in (1.0, 255.0, 65535.0) if largest <= 2 * level), largest)


def _name(image: object, number: int) -> str:
    if isinstance(image, str | os.PathLike):
        return os.fspath(image)
    return getattr(image, "filename", "") or f"Image {number}"
