"""A gallery of small images, as a chart."""

import base64
import io
from collections.abc import Iterable, Sequence

import altair as alt
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from PIL import Image, ImageColor

from .style import BLUE, INK, RED, Chart, heading
from .text import visible

_ROW_WIDTH, _GAP, _CAPTION = 780, 10, 22


def images(
    pictures: Iterable[ArrayLike],
    captions: Sequence[object] | None = None,
    *,
    signed: bool = False,
    side: int = 120,
    title: str | None = None,
) -> Chart:
    """Images of one shape in rows, each with a caption.

    Parameters
    ----------
    pictures : iterable of arrays of shape (height, width) or (height, width, 3)
        8-bit images are shown as they are. Others are stretched from their lowest to their highest value.
    captions : sequence, optional
        One for each image.
    signed : bool
        Show zero as white, positive values in blue and negative ones in red. (Colour images: zero as grey.)
    side : int
        The length in pixels at which the longer side is shown.
    title : str, optional
        Written above the chart.

    Returns
    -------
    Chart

    See Also
    --------
    component_images : A model's components as pictures.

    Examples
    --------
    >>> import numpy as np
    >>> import fewdims as fd
    >>> chart = fd.plot.images([np.eye(8), np.tri(8)], ["diagonal", "triangle"])
    """
    arrays = [np.asarray(picture) for picture in pictures]
    shape = arrays[0].shape[:2]
    height, width = (max(1, round(side * length / max(shape))) for length in shape)
    across = min(len(arrays), max(1, _ROW_WIDTH // (width + _GAP)))
    row, column = np.divmod(np.arange(len(arrays)), across)
    pitch = height + _GAP + (0 if captions is None else _CAPTION)
    frame = pd.DataFrame({"x": column * (width + _GAP) + width / 2, "y": row * pitch + height})
    frame["url"] = [_address(_image(array, signed), (width, height)) for array in arrays]
    frame["caption"] = "" if captions is None else [visible(caption) for caption in captions]
    base = alt.Chart(frame).encode(
        x=alt.X("x:Q", scale=None, axis=None), y=alt.Y("y:Q", scale=None, axis=None)
    )
    two_signs = signed and arrays[0].ndim == 2 and any((array < 0).any() for array in arrays)
    return alt.layer(
        base.mark_image(width=width, height=height, baseline="bottom", aria=False).encode(url="url:N"),
        base.mark_text(dy=13, fontSize=11, color=INK, limit=width + _GAP - 2).encode(text="caption:N"),
        title=heading(title, "Blue is positive and red negative" if two_signs else ""),
        width=across * (width + _GAP) - _GAP,
        height=int(row[-1] + 1) * pitch - _GAP,
    )


def _image(values: np.ndarray, signed: bool) -> Image.Image:
    values = values[..., 0] if values.shape[2:] == (1,) else values
    if values.dtype == np.uint8 and not signed:
        return Image.fromarray(values)
    values = np.nan_to_num(values.astype(np.float64))
    low, high = (-np.abs(values).max(), np.abs(values).max()) if signed else (values.min(), values.max())
    level = (values - low) / (high - low) if high > low else np.full_like(values, 0.5)
    if signed and values.ndim == 2:
        stops = np.array([ImageColor.getrgb(colour) for colour in (RED, "#f7f8fa", BLUE)]) / 255
        level = np.dstack([np.interp(level, (0, 0.5, 1), channel) for channel in stops.T])
    return Image.fromarray(np.rint(255 * level).astype(np.uint8))


def _address(image: Image.Image, shown: tuple[int, int]) -> str:
    """The image as a data URL, at twice the size shown. Small ones keep their pixels sharp."""
    method = Image.Resampling.NEAREST if image.width <= shown[0] else Image.Resampling.LANCZOS
    if not shown[0] < image.width <= 2 * shown[0]:
        image = image.resize((2 * shown[0], 2 * shown[1]), method)
    file = io.BytesIO()
    image.save(file, "PNG")
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
