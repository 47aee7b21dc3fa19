"""From a chart to its Vega-Lite specification, and to a picture file."""

import re
import textwrap
from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path

import altair as alt
import vl_convert

from fewdims.io import writing
from fewdims.typing import FilePath

from .style import CAPTION_STYLE, CONFIG, EQUAL_SCALES, NAMED_LINES, Chart
from .text import visible

DPI = 192
_PIXELS_PER_INCH = 96
_PIXELS_IN = {"px": 1, "in": _PIXELS_PER_INCH, "cm": _PIXELS_PER_INCH / 2.54, "mm": _PIXELS_PER_INCH / 25.4}
_SIZE = re.compile(r"(\d+\.?\d*)(?:[x×](\d+\.?\d*))?(px|in|cm|mm)?")
_SVG_SIZE = re.compile(r'width="([\d.]+)" height="([\d.]+)"')
_SMALLEST_SIDE, _LARGEST_SIDE, _MOST_PIXELS = 100, 10_000, 200_000_000
# A plot shrinks no further than this. Past it, the text shrinks too.
_LEAST_SCALE = 0.3
_TITLE_CHARACTER = 8  # pixels


def specification(chart: Chart) -> dict:
    """The chart as Vega-Lite, with its data inside it and in the look of our reports.

    Parameters
    ----------
    chart : Altair chart
        Any chart, of fewdims or your own.

    Returns
    -------
    dict

    See Also
    --------
    save : Write a chart as a figure.

    Examples
    --------
    >>> import fewdims as fd
    >>> "datasets" in fd.plot.specification(fd.plot.spectrum([0.7, 0.2, 0.1], 2))
    True
    """
    with alt.data_transformers.enable("default", max_rows=None):
        spec = chart.to_dict(validate=False)
    return spec | {"config": alt.utils.update_nested(CONFIG, spec.get("config", {}), copy=True)}


def save(
    chart: Chart, path: FilePath, *, size: str | None = None, dpi: float = DPI, title: str | None = None
) -> str:
    """Write a chart as PNG, SVG or PDF, by the file's ending. It needs no browser and no network.

    Parameters
    ----------
    chart : Altair chart
        Any chart, of fewdims or your own.
    path : str or path
        It ends in .png, .svg or .pdf.
    size : str, optional
        The width, or the width and height, of the whole figure: ``"85mm"``, ``"7x4in"``, ``"12x9cm"`` or
        ``"800x600"`` (pixels, at 96 to the inch). The plot is resized, and the text keeps its size.
    dpi : float
        The resolution of a PNG.
    title : str, optional
        Written above the chart.

    Returns
    -------
    str
        The notes for a caption, such as that the rows were sampled. They are not drawn in the file.

    See Also
    --------
    specification : The chart as Vega-Lite, for a web page.

    Examples
    --------
    >>> import fewdims as fd
    >>> fd.plot.save(fd.plot.spectrum([0.7, 0.2, 0.1], 2), "scree.pdf", size="85x60mm")
    '2 kept (blue), with 90.0% of the variance.'
    """
    suffix = Path(path).suffix.lower()
    if suffix not in (".png", ".svg", ".pdf"):
        raise ValueError(f"Cannot write a picture to {path}: its name must end in .png, .svg or .pdf.")
    width, height = (None, None) if size is None else size_in_pixels(size)
    spec = specification(chart)
    caption = take_caption(spec)
    if title:
        spec["title"] = {"text": textwrap.wrap(visible(title), int(width or 640) // _TITLE_CHARACTER - 3)}
        spec["title"]["frame"] = "bounds"
    svg = _svg(spec) if width is None else _fitted(spec, width, height)
    if suffix == ".png":
        across, down = _measured(svg)
        if not 1 <= across * down * (dpi / _PIXELS_PER_INCH) ** 2 <= _MOST_PIXELS or dpi <= 0:
            raise ValueError(f"A resolution of {dpi:g} dpi gives no picture, or one of over 200 megapixels.")
        # vl-convert counts 72 pixels to the inch.
        picture = vl_convert.svg_to_png(svg, scale=72 / _PIXELS_PER_INCH, ppi=dpi)
    elif suffix == ".pdf":
        points = (side * 72 / _PIXELS_PER_INCH for side in _measured(svg))
        picture = vl_convert.svg_to_pdf(_shown_at(svg, *points))
    else:
        picture = svg.encode()
    with writing(path) as draft:
        draft.write_bytes(picture)
    return caption


def size_in_pixels(size: str) -> tuple[float, float | None]:
    """The width and any height of a size such as "85x60mm"."""
    found = _SIZE.fullmatch(str(size).replace(" ", "").lower())
    if found is None:
        raise ValueError(f"The size {size!r} is not a width, or a width and height, such as 85mm or 7x4in.")
    sides = [float(side) * _PIXELS_IN[found[3] or "px"] for side in found.groups()[:2] if side]
    if min(sides) < _SMALLEST_SIDE or max(sides) > _LARGEST_SIDE:
        raise ValueError(
            f"Each side of the size {size!r} must be from {_SMALLEST_SIDE} to {_LARGEST_SIDE:,} pixels "
            "(27 mm to 2.6 m). Its unit is px, unless it ends in mm, cm or in."
        )
    return sides[0], sides[1] if len(sides) > 1 else None


def take_caption(spec: dict) -> str:
    """Remove the notes of `style.heading` from a specification, and return them as sentences."""
    notes: list[str] = []
    for view in _views(spec):
        title = view.get("title")
        if isinstance(title, dict) and title.get("style") == CAPTION_STYLE:
            notes += title.pop("subtitle") if "subtitle" in title else view.pop("title")["text"]
    return " ".join(f"{note}." for note in dict.fromkeys(notes))


def _views(spec: dict) -> Iterator[dict]:
    yield spec
    for key in "layer", "hconcat", "vconcat", "concat":
        for view in spec.get(key, ()):
            yield from _views(view)
    if "spec" in spec:
        yield from _views(spec["spec"])


def _svg(spec: dict) -> str:
    return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])


def _measured(svg: str) -> tuple[float, float]:
    found = _SVG_SIZE.search(svg)
    assert found is not None
    return float(found[1]), float(found[2])


def _shown_at(svg: str, width: float, height: float) -> str:
    """The picture's viewBox scales it evenly, and centres it on white."""
    svg = svg.replace(">", '><rect x="-500%" y="-500%" width="1100%" height="1100%" fill="white"/>', 1)
    return _SVG_SIZE.sub(f'width="{width + 0.005:.2f}" height="{height + 0.005:.2f}"', svg, count=1)


def _fitted(spec: dict, width: float, height: float | None) -> str:
    """Axes and legends keep their room, so a figure's size is linear in the scale of its plots."""
    views = list(_views(spec))
    is_gallery = any(isinstance(view.get("mark"), dict) and view["mark"]["type"] == "image" for view in views)
    svg = _svg(spec)
    if not is_gallery:
        whole, halved = _measured(svg), _measured(_svg(_resized(spec, 0.5, 0.5)))
        scales = [
            max(1 + 0.5 * (wanted - full) / (full - half), _LEAST_SCALE) if full > half else 1
            for wanted, full, half in zip((width, height), whole, halved, strict=True)
            if wanted is not None
        ]
        if any(view.get("description") == EQUAL_SCALES for view in views):
            scales = [min(scales)]
        svg = _svg(_resized(spec, scales[0], scales[-1]))
    across, down = _measured(svg)
    return _shown_at(svg, width, height or down * width / across)


def _resized(spec: dict, across: float, down: float) -> dict:
    """A copy with its plots scaled, and without the names that would then overlap. page.js does the same."""
    resized = {key: value if key == "datasets" else deepcopy(value) for key, value in spec.items()}
    for view in _views(resized):
        keeps_height = view.get("description") == NAMED_LINES
        for side, scale in ("width", across), ("height", 1 if keeps_height else down):
            if isinstance(view.get(side), int | float):
                view[side] *= scale
        for step in view.get("transform", ()):
            if isinstance(step.get("filter"), dict) and step["filter"].get("field") == "least_scale":
                step["filter"]["lte"] = min(across, down)
    return resized
