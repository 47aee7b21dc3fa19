"""What compression did to an image."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from fewdims import plot
from fewdims.images.compression import Compressed
from fewdims.io.images import Picture, size_in_words

from .findings import Figure, Findings, Section, Table

if TYPE_CHECKING:
    import pandas as pd

    from fewdims.plot.style import Chart

_RANKS = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)
_LEAST_EXPLORED = 50


def as_bytes(pixels: np.ndarray, like: np.ndarray) -> np.ndarray:
    """Pixels to show, on the scale of other ones, so that a picture and its original can be compared."""
    low, high = (0.0, 255.0) if like.dtype == np.uint8 else (float(like.min()), float(like.max()))
    if pixels.dtype == like.dtype == np.uint8:
        return pixels
    levels = (pixels.astype(np.float32) - low) * (255 / (high - low or 1))
    return np.rint(np.clip(levels, 0, 255)).astype(np.uint8)


def explored_rank(result: Compressed) -> int:
    """A little past the chosen rank, to show what more would buy."""
    return min(max(2 * result.k, _LEAST_EXPLORED), *result.original.shape[:2])


def describe(result: Compressed, picture: Picture, explored: Callable[[], Compressed]) -> Findings:
    """``explored`` gives the image at `explored_rank`."""
    pixels, k = picture.pixels, result.k
    kind, in_each = ("colour", " in each channel") if pixels.ndim == 3 else ("grey", "")
    curves = cache(lambda: _curves(explored()))
    quality = (
        "is exact"
        if np.isinf(result.psnr)
        else f"has a PSNR of {result.psnr:.1f} dB, and an error of {result.error:.1%}"
    )
    cautions = ["At this rank the factors hold more numbers than the image."] if result.storage > 1 else []
    return Findings(
        "Image compression",
        read=[
            f"A {kind} image, {size_in_words(pixels.shape)}, of {8 * pixels.itemsize} bits.",
            *picture.notes,
        ],
        found=[
            f"At rank {k:,}{in_each} the image {quality}. "
            f"Its factors hold {result.storage:.1%} as many numbers as it does."
        ],
        details=[
            Section(
                "The pictures",
                [
                    Figure("comparison", "Beside the original", lambda: _gallery(pixels, [result], 380)),
                    Figure(
                        "ranks", "At other ranks", lambda: _gallery(pixels, _ladder(explored(), k)[-7:], 185)
                    ),
                ],
            ),
            Section(
                "Error and storage",
                [
                    Figure(
                        "error",
                        "Error and storage against rank",
                        lambda: plot.lines(100 * curves()[["error", "storage"]], y_title="%", chosen=k),
                        "The error is the norm of the difference, over the norm of the image.",
                    ),
                    Table("Ranks", lambda: _table(_ladder(explored(), k)), formats=_FORMATS),
                ],
            ),
        ],
        cautions=cautions,
        facts={"shape": pixels.shape} | {name: getattr(result, name) for name in ("k", *_FORMATS)},
    )


_FORMATS = {"psnr": ".1f", "error": ".1%", "storage": ".1%"}


def _curves(explored: Compressed) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(explored.by_rank(), pd.RangeIndex(1, explored.k + 1, name="rank"))


def _ladder(explored: Compressed, k: int) -> list[Compressed]:
    return [explored.truncated(rank) for rank in sorted({*_RANKS, k}) if rank <= explored.k]


def _table(results: Sequence[Compressed]) -> pd.DataFrame:
    import pandas as pd

    figures = {name: [getattr(result, name) for result in results] for name in _FORMATS}
    return pd.DataFrame(figures, pd.Index([result.k for result in results], name="rank"))


def _gallery(original: np.ndarray, results: Sequence[Compressed], side: int) -> Chart:
    captions = [f"rank {each.k}: {each.psnr:.1f} dB, {each.storage:.1%} stored" for each in results]
    pictures = [original, *(result.image for result in results)]
    return plot.images([as_bytes(each, original) for each in pictures], ["original", *captions], side=side)
