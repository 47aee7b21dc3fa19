"""Confidence ellipses of groups of points."""

import numpy as np
import pandas as pd

_N_VERTICES, _FEWEST_ROWS = 73, 3


def ellipse_outlines(values: np.ndarray, groups: np.ndarray, level: float) -> pd.DataFrame:
    """For each group, the ellipse that holds ``level`` of a normal distribution with its mean and covariance.

    The frame has the vertices ``x`` and ``y``, their ``order`` and their ``group``.
    """
    if not 0 < level < 1:
        raise ValueError(f"ellipses must be a confidence level between 0 and 1, such as 0.95; got {level!r}.")
    radius = np.sqrt(-2 * np.log1p(-level))  # from the chi-squared distribution with 2 degrees of freedom
    angles = np.linspace(0, 2 * np.pi, _N_VERTICES)
    circle = radius * np.column_stack([np.cos(angles), np.sin(angles)])
    finite, outlines = np.isfinite(values).all(axis=1), []
    for group in np.unique(groups):
        points = values[finite & (groups == group)]
        if len(points) >= _FEWEST_ROWS:
            variances, directions = np.linalg.eigh(np.cov(points.T))
            x, y = (points.mean(axis=0) + circle * np.sqrt(variances.clip(0)) @ directions.T).T
            outlines.append(pd.DataFrame({"x": x, "y": y, "order": range(_N_VERTICES), "group": group}))
    if not outlines:
        raise ValueError(f"An ellipse needs a group of at least {_FEWEST_ROWS} rows.")
    return pd.concat(outlines, ignore_index=True)
