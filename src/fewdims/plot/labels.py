"""Names beside points, placed so that none covers another."""

from dataclasses import dataclass
from typing import TypedDict

import altair as alt
import numpy as np
import pandas as pd
from rich.cells import cell_len

from .text import abbreviated

_FONT_SIZE, _LINE_HEIGHT, _GAP = 11, 12.0, 6.0
_LONGEST = 26
_SMALLER = (0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3)  # scales of a resized plot
# Where a name may sit, as steps to the right and down.
_SIDES = np.array([(1, 0), (-1, 0), (0, -1), (0, 1), (1, -1), (1, 1), (-1, -1), (-1, 1)])


class Position(TypedDict):
    x: alt.X
    y: alt.Y


@dataclass(frozen=True)
class Canvas:
    """The ranges of a chart's two axes, and its size in pixels."""

    x: tuple[float, float]
    y: tuple[float, float]
    width: int
    height: int

    def pixels(self, marks: pd.DataFrame) -> np.ndarray:
        across = np.interp(marks["x"], self.x, (0, self.width))
        return np.column_stack([across, np.interp(marks["y"], self.y, (self.height, 0))])

    def position(self, titles: list[str]) -> Position:
        """Encodings that put the fields ``x`` and ``y`` on this canvas."""
        ticks = max(4, self.height // 70)
        return {
            "x": alt.X("x:Q").scale(domain=self.x, nice=False).axis(title=titles[0], tickCount=ticks),
            "y": alt.Y("y:Q").scale(domain=self.y, nice=False).axis(title=titles[1], tickCount=ticks),
        }


def name_layer(marks: pd.DataFrame, canvas: Canvas, n_arrows: int = 0) -> alt.Chart:
    """Write each mark's ``name`` beside it in its ``colour``, first come first served.

    The first ``n_arrows`` marks are the tips of arrows from the middle of the canvas. A name with no room is
    left out, also when the plot is made smaller, unless its mark has ``always`` set.
    """
    text = alt.Chart(placed(marks, canvas, n_arrows)).mark_text(
        dx=alt.ExprRef("datum.dx"),
        dy=alt.ExprRef("datum.dy"),
        align=alt.ExprRef("datum.align"),
        fontSize=_FONT_SIZE,
        color=alt.ExprRef("datum.colour"),
        clip=True,
    )
    text = text.transform_filter(alt.FieldLTEPredicate(field="least_scale", lte=1))
    return text.encode(x="x:Q", y="y:Q", text="name:N")


def placed(marks: pd.DataFrame, canvas: Canvas, n_arrows: int = 0) -> pd.DataFrame:
    """The marks whose names fit, with each name's ``dx``, ``dy``, ``align`` and ``least_scale``."""
    centres = canvas.pixels(marks)
    taken = np.hstack([centres - 2.5, centres + 2.5])
    middle = np.array([canvas.width, canvas.height]) / 2
    shafts = np.tile(np.linspace(middle, centres[:n_arrows], 40).reshape(-1, 2), 2)
    marks = marks.assign(name=abbreviated(marks["name"], _LONGEST))
    always = marks["always"].eq(True).to_numpy() if "always" in marks else np.zeros(len(marks), bool)
    kept, rows = [], []
    for number, (name, centre) in enumerate(zip(marks["name"], centres, strict=True)):
        sides = _facing(centre - middle) if number < n_arrows else _SIDES
        offsets, boxes = _candidates(centre, sides, _width(name))
        free = np.flatnonzero(_inside(boxes, canvas) & ~_overlaps(boxes, taken).any(axis=1))
        if free.size or always[number]:
            # A name far from its tip is taken for another arrow's, which is worse than crossing a shaft.
            lines_away = np.abs(sides[free, 1]).clip(1)
            crossings = _overlaps(boxes[free], shafts).sum(axis=1)
            best = free[np.lexsort((crossings, lines_away))[0]] if free.size else 0
            taken = np.vstack([taken, boxes[best]])
            dx, dy = offsets[best]
            kept.append(number)
            rows.append((dx, dy, "left" if dx > 0 else "right" if dx < 0 else "center"))
    names = marks.iloc[kept].reset_index(drop=True).join(pd.DataFrame(rows, columns=["dx", "dy", "align"]))
    return names.assign(least_scale=_least_scales(centres[kept], taken[len(centres) :], always[kept]))


def _least_scales(centres: np.ndarray, boxes: np.ndarray, always: np.ndarray) -> np.ndarray:
    """For each name, how far the plot can shrink before it runs into an earlier one."""
    least = np.where(always, 0.0, 1.0)
    shown = np.ones(len(boxes), bool)
    for scale in _SMALLER:
        moved = boxes + (scale - 1) * np.tile(centres, 2)
        for at in np.flatnonzero(~always):
            shown[at] &= not _overlaps(moved[[at]], moved[:at][shown[:at]]).any()
        least[shown] = np.minimum(least[shown], scale - 0.05)
    return least


def _facing(direction: np.ndarray) -> np.ndarray:
    """The sides from the most outward on, and then lines further off, since an arrow needs its name."""
    sides = _SIDES[np.argsort(-(_SIDES @ direction) / np.hypot(*_SIDES.T), kind="stable")]
    return np.vstack([sides * (1, lines) for lines in (1, 2.2, 3.4, 4.6)])


def _width(name: str) -> float:
    """About how many pixels a name takes, with a little air."""
    return 5.9 * cell_len(name) + 1.9 * sum(map(str.isupper, name)) + 3


def _candidates(centre: np.ndarray, sides: np.ndarray, width: float) -> tuple[np.ndarray, np.ndarray]:
    """Offsets of a name's anchor, and the box (left, top, right, bottom) that it would fill at each."""
    offsets = sides * (_GAP, _LINE_HEIGHT / 2 + _GAP - 2)
    corners = centre + offsets + np.outer(sides[:, 0] - 1, (width / 2, 0)) - (0, _LINE_HEIGHT / 2)
    return offsets, np.hstack([corners, corners + np.array([width, _LINE_HEIGHT])])


def _inside(boxes: np.ndarray, canvas: Canvas) -> np.ndarray:
    return np.all(boxes[:, :2] >= 0, axis=1) & np.all(boxes[:, 2:] <= (canvas.width, canvas.height), axis=1)


def _overlaps(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Boxes × others."""
    apart = (boxes[:, None, :2] >= others[:, 2:]) | (boxes[:, None, 2:] <= others[:, :2])
    return np.asarray(~apart.any(axis=2))
