"""From a chart to its Vega-Lite specification, and to a picture file."""

import os
from pathlib import Path

import altair as alt
import vl_convert

from fewdims.io import writing

from .style import CONFIG, Chart


def specification(chart: Chart) -> dict[str, object]:
    """The chart as Vega-Lite, with its data inside it and in the look of our reports."""
    with alt.data_transformers.enable("default", max_rows=None):
        spec = chart.to_dict(validate=False)
    return spec | {"config": alt.utils.update_nested(CONFIG, spec.get("config", {}), copy=True)}


def save(chart: Chart, path: str | os.PathLike[str]) -> None:
    """Write a chart as PNG, SVG or PDF, by the file's ending. It needs no browser and no network."""
    match Path(path).suffix.lower():
        case ".png":
            picture = vl_convert.vegalite_to_png(specification(chart), scale=2, allowed_base_urls=[])
        case ".svg":
            picture = vl_convert.vegalite_to_svg(specification(chart), allowed_base_urls=[]).encode()
        case ".pdf":
            picture = vl_convert.vegalite_to_pdf(specification(chart), allowed_base_urls=[])
        case _:
            raise ValueError(f"Cannot write a picture to {path}: its name must end in .png, .svg or .pdf.")
    with writing(path) as draft:
        draft.write_bytes(picture)
