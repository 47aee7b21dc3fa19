"""The colours, sizes and habits that all charts share."""

import json
from collections.abc import Iterable

import altair as alt
import numpy as np
from altair.typing import Optional
from numpy.typing import ArrayLike

from .text import abbreviated, visible

Chart = alt.Chart | alt.LayerChart | alt.HConcatChart | alt.VConcatChart | alt.ConcatChart | alt.FacetChart

WIDTH, HEIGHT = 640, 420
MOST_MARKS = 5_000  # what a browser redraws smoothly, and what Altair accepts in one table

INK, MUTED, FAINT = "#1f2933", "#66717e", "#c5ccd4"
BLUE, ORANGE, RED = "#2b6cb8", "#ec8a1e", "#c9403a"
PALETTE = [
    *(BLUE, ORANGE, "#2a9d75", RED, "#8761c0", "#8a5a3c", "#e377b8", "#4a5560", "#b5b025", "#25b4d1"),
    *("#9dc1ec", "#f7c68b", "#98d8b4", "#f0a19c", "#c6b1e6", "#c9a88f", "#8c1d58", "#123a6b", "#5c6b12"),
]

SHAPES = ["circle", "triangle-up", "square", "cross", "diamond", "triangle-down", "triangle-right"]

# Marks on a specification: a title with notes for a caption, a plot that must be resized evenly, and one
# that must keep its height.
CAPTION_STYLE = ["group-title", "caption"]
EQUAL_SCALES = "A plot with one scale on both axes"
NAMED_LINES = "A plot with a line for each name"
_LONGEST_NAME = 36

CONFIG = {
    "font": "Inter, 'Helvetica Neue', Arial, 'Liberation Sans', "
    "'PingFang SC', 'Microsoft YaHei', 'Noto Sans CJK SC', sans-serif",
    "background": "white",
    "padding": 12,
    "view": {"stroke": None},
    "title": {"anchor": "start", "frame": "group", "offset": 12, "fontSize": 15, "color": INK}
    | {"subtitleColor": MUTED, "subtitleFontSize": 12, "subtitlePadding": 5},
    "axis": {"labelColor": MUTED, "labelFontSize": 11, "labelPadding": 5, "labelLimit": 420}
    | {"titleColor": INK, "titleFontSize": 12, "titleFontWeight": 500, "titlePadding": 10, "titleLimit": 400}
    | {"gridColor": "#eef1f4", "domain": False, "ticks": False},
    "legend": {"labelColor": INK, "labelFontSize": 12, "labelLimit": 420, "rowPadding": 4}
    | {"titleColor": MUTED, "titleFontSize": 12, "titleFontWeight": 500, "titleLimit": 170},
}


def heading(title: str | None, *notes: str) -> "Optional[alt.Title]":
    """A chart's title, with notes under it. A page or a picture file moves the notes to its caption."""
    lines = [visible(note) for note in notes if note]
    if not lines:
        return alt.Title(visible(title), anchor="start") if title else alt.Undefined
    if title:
        return alt.Title(visible(title), subtitle=lines, anchor="start", style=CAPTION_STYLE)
    return alt.Title(
        lines, anchor="start", fontSize=12, fontWeight="normal", color=MUTED, style=CAPTION_STYLE
    )


def zoom() -> alt.Parameter:
    """Drag to move, and pinch or Ctrl and the wheel to zoom; the wheel alone still scrolls the page."""
    return alt.selection_interval(name="zoom", bind="scales", zoom="wheel![event.ctrlKey || event.metaKey]")


def legend_filter() -> alt.Parameter:
    """A click on the legend picks out one value of the field ``group``."""
    return alt.selection_point(name="picked", fields=["group"], bind="legend")


def filtered_opacity(usual: float, faded: float = 0.04) -> alt.OpacityValue:
    """Marks fade unless the legend picks their ``group``, or they have none."""
    shown = {"or": [{"param": "picked"}, "!isValid(datum.group)"]}
    return alt.OpacityValue(faded, condition={"test": shown, "value": usual})


def group_colour(names: list[str], colours: list[str], title: str | None = None) -> alt.Color:
    """Colour by ``group``, a place among the names, so that equal names keep colours of their own."""
    legend = alt.Legend(title=title, labelExpr=name_lookup(names), symbolSize=90)
    return alt.Color("group:N", legend=legend).scale(domain=list(range(len(names))), range=colours)


def name_lookup(names: list[str]) -> str:
    """The expression by which an axis or a legend of places 0, 1, ... shows their names."""
    return text_at(abbreviated(names, _LONGEST_NAME), "datum.value")


def text_at(texts: Iterable[str], place: str) -> str:
    """The expression for the text at a place."""
    # Vega reads the strings "if" and "constructor" as names, hence the prefix.
    return f"slice([{', '.join(_literal(f'_{text}') for text in texts)}][{place}], 1)"


def tooltip(*lines: tuple[str, str]) -> alt.ExprRef:
    """A mark's tooltip from (name, expression) pairs. Unlike a field's title, a name may be any text."""
    # Spaces, which HTML does not show, keep equal names apart, and "image" or "title" from acting.
    entries = (f"{_literal(name + ' ' * at)}: {value}" for at, (name, value) in enumerate(lines, 1))
    return alt.ExprRef(f"{{{', '.join(entries)}}}")


def number(field: str) -> str:
    """The expression for a field to six significant digits."""
    return f"isValid(datum.{field}) ? format(datum.{field}, ',.6~g') : 'missing'"


def _literal(text: str) -> str:
    # Vega-Lite rewrites "datum.label" even inside a string.
    return json.dumps(text, ensure_ascii=False).replace("datum.", r"datum\u002e")


def rounded(values: ArrayLike) -> np.ndarray:
    """Values to about five digits of their range, which halves the size of a page."""
    numbers = np.asarray(values, dtype=np.float64)
    finite = numbers[np.isfinite(numbers)]
    spread = np.ptp(finite) if finite.size else 0.0
    return numbers.round(4 - int(np.floor(np.log10(spread)))) if 1e-15 < spread < 1e15 else numbers


def extent(values: ArrayLike, margin: float = 0.05) -> tuple[float, float]:
    """The range of an axis that holds these values with some air round them."""
    numbers = np.asarray(values, dtype=np.float64)
    low, high = (numbers.min(), numbers.max()) if numbers.size else (0.0, 0.0)
    air = margin * (high - low) or max(abs(high), 1.0)
    return float(low - air), float(high + air)
