"""Lists of weighted words, side by side."""

from collections.abc import Mapping

import altair as alt
import pandas as pd

from .style import INK, Chart, heading
from .text import shortened, visible

_MOST_LISTS = 50
_WIDTH, _ROW = 160, 18


def word_lists(lists: Mapping[str, pd.Series], *, title: str | None = None) -> Chart:
    """A panel for each list, with every word on a bar as long as its weight.

    Parameters
    ----------
    lists : mapping
        A heading, and the weights that go under it, indexed by word. Each panel has its own scale.
    title : str, optional
        Written above the chart.

    Returns
    -------
    Chart

    See Also
    --------
    bars : A single list.

    Examples
    --------
    >>> import pandas as pd
    >>> import fewdims as fd
    >>> chart = fd.plot.word_lists({"Topic 1": pd.Series({"bread": 0.4, "flour": 0.2})})
    """
    shown = {visible(name): words for name, words in list(lists.items())[:_MOST_LISTS]}
    marks = pd.DataFrame(
        {
            "list": name,
            "place": place,
            "word": shortened(word, 24),
            "weight": weight,
            "length": abs(weight) / top,
        }
        for name, words in shown.items()
        for top in [words.abs().max()]
        for place, (word, weight) in enumerate(words.items())
    )
    base = alt.Chart().encode(
        y=alt.Y("place:O", axis=None), tooltip=["word:N", alt.Tooltip("weight:Q", format=".3~g")]
    )
    bars = base.mark_bar(height=_ROW - 2, cornerRadiusEnd=2).encode(
        x=alt.X("length:Q", axis=None).scale(domain=[0, 1]),
        color=alt.when("datum.weight < 0").then(alt.value("#f5c4c0")).otherwise(alt.value("#c3daf5")),
    )
    words = base.mark_text(x=4, align="left", fontSize=12, color=INK).encode(text="word:N")
    header = alt.Header(
        title=None, labelAnchor="start", labelFontSize=12, labelFontWeight=600, labelPadding=4
    )
    note = f"The first {len(shown)} of {len(lists):,}" if len(shown) < len(lists) else ""
    panels = alt.layer(bars, words, data=marks, width=_WIDTH, height=alt.Step(_ROW))
    return panels.facet(
        alt.Facet("list:N", sort=list(shown), header=header), columns=5, title=heading(title, note)
    )
