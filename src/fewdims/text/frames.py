"""Search results as data frames."""

from functools import cache

import numpy as np
import pandas as pd

from .ranking import Hits


def as_frame(name: str, found: Hits, **more: list[str]) -> pd.DataFrame:
    """The positions under ``name``, then ``score``, and then the other columns."""
    columns = [found.positions, found.scores.astype(np.float64), *more.values()]
    frame = pd.DataFrame(dict(enumerate(columns)), copy=False)
    frame.columns = _labels(name, "score", *more).view()
    return frame


@cache
def _labels(*names: str) -> pd.Index:
    """Making labels from strings each time would add a third to the time of a search."""
    return pd.Index(names)
