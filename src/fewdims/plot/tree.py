"""The dendrogram."""

from typing import TYPE_CHECKING

import altair as alt
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fewdims.cluster.hierarchy import cut

from .cloud import is_measurement, one_a_row
from .style import (
    BLUE,
    INK,
    MUTED,
    NAMED_LINES,
    PALETTE,
    RED,
    WIDTH,
    Chart,
    filtered_opacity,
    heading,
    legend_filter,
    text_at,
)
from .text import abbreviated, shortened

if TYPE_CHECKING:
    from fewdims.cluster import AgglomerativeClustering

_MOST_ROWS, _BRANCHES, _MOST_LEAVES = 60, 40, 1_000
_LEAF_HEIGHT = 14


def dendrogram(
    tree: "AgglomerativeClustering | ArrayLike",
    n_clusters: int | None = None,
    *,
    names: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    leaves: int | None = None,
    title: str | None = None,
) -> Chart:
    """A dendrogram, drawn horizontally so that names can be read.

    Parameters
    ----------
    tree : fitted AgglomerativeClustering, or a linkage matrix
        The merges to draw.
    n_clusters : int, optional
        Where to draw the cut, and so what to colour. By default a model's own.
    names : array-like of shape (n_rows,), optional
        For leaves that are single rows. By default their numbers, from 1.
    labels : array-like of shape (n_rows,), optional
        Known groups, of which each leaf names its commonest; or a measurement, of which it gives the mean.
    leaves : int, optional
        The most leaves to draw; the rest of the tree is folded into them. By default 60 rows or 40 branches.
    title : str, optional
        Written above the chart.

    Returns
    -------
    Chart

    See Also
    --------
    fewdims.AgglomerativeClustering, fewdims.linkage : They build the tree.

    Examples
    --------
    >>> import fewdims as fd
    >>> tree = fd.linkage([[0.0], [1], [8], [10]], "ward")
    >>> chart = fd.plot.dendrogram(tree, 2, names=["a", "b", "c", "d"])
    """
    n_clusters = getattr(tree, "n_clusters_", 1) if n_clusters is None else n_clusters
    tree = _checked(np.asarray(getattr(tree, "linkage_", tree)), n_clusters, leaves)
    n_rows = len(tree) + 1
    count = min(leaves or (_MOST_ROWS if n_rows <= _MOST_ROWS else _BRANCHES), n_rows)
    lines, order = _layout(tree, count)
    member = _some_member(tree)
    leaf = cut(tree, count)
    place = np.argsort(leaf[member[order]])[leaf]
    cluster = cut(tree, n_clusters)[member[lines.pop("node")]] + 1
    lines["group"] = np.where(lines.pop("step") < n_rows - n_clusters, cluster, 0)

    texts = text_at(_leaf_names(place, names, labels), "datum.value")
    axis = alt.Axis(
        labelExpr=texts, labelColor=INK, values=list(range(count)), grid=False, labelOverlap=False, title=None
    )
    branches = alt.Chart(lines).mark_rule(strokeWidth=1.8, strokeCap="square")
    branches = branches.encode(
        x=alt.X("x:Q").axis(title="Height", orient="top", tickCount=8, format=",.4~g"),
        y=alt.Y("y:Q", axis=axis).scale(domain=[count - 0.4, -0.6], nice=False),
        x2="x2",
        y2="y2",
        color=_colour(n_clusters),
        tooltip=[alt.Tooltip("rows:Q", format=","), alt.Tooltip("height:Q", format=".4~g")],
    )
    if 1 < n_clusters <= len(PALETTE):
        branches = branches.encode(opacity=filtered_opacity(1, 0.1)).add_params(legend_filter())
    layers = [branches]
    notes = [f"The top {count} branches of a tree of {n_rows:,} rows"] if count < n_rows else []
    if 1 < n_clusters < n_rows:
        level = pd.DataFrame({"x": [tree[n_rows - n_clusters - 1 :, 2][:2].mean()]})
        layers.append(alt.Chart(level).mark_rule(color=RED, strokeDash=[5, 4]).encode(x="x:Q"))
        notes.append(f"The dashed line cuts it into {n_clusters:,} clusters")
    return alt.layer(
        *layers,
        title=heading(title, *notes),
        width=WIDTH - 100,
        height=max(_LEAF_HEIGHT * count, 90),
        description=NAMED_LINES,
    )


def _checked(tree: np.ndarray, n_clusters: int, leaves: int | None) -> np.ndarray:
    from scipy.cluster.hierarchy import is_valid_linkage

    if np.ndim(tree) != 2 or not is_valid_linkage(tree := np.asarray(tree, np.float64)):
        raise ValueError("A dendrogram needs a fitted AgglomerativeClustering, or the result of fd.linkage.")
    if not 1 <= n_clusters <= len(tree) + 1:
        raise ValueError(f"n_clusters must be from 1 to {len(tree) + 1:,}; got {n_clusters!r}.")
    if leaves is not None and not 2 <= leaves <= _MOST_LEAVES:
        raise ValueError(f"leaves must be from 2 to {_MOST_LEAVES:,}; got {leaves!r}.")
    return tree


def _layout(tree: np.ndarray, count: int) -> tuple[pd.DataFrame, list[int]]:
    """The lines of the last ``count − 1`` joins, each with its step and a node under it; and the leaves."""
    n_rows, first = len(tree) + 1, len(tree) + 1 - count
    order, waiting = [], [2 * n_rows - 2]
    while waiting:
        if (node := waiting.pop()) < n_rows + first:
            order.append(node)
        else:
            waiting += [int(child) for child in tree[node - n_rows, 1::-1]]
    at = {node: (0.0, float(place)) for place, node in enumerate(order)}
    lines = []
    for step in range(first, n_rows - 1):
        height, size, children = tree[step, 2], tree[step, 3], [int(child) for child in tree[step, :2]]
        for child in children:
            own_height, own_size = (0, 1) if child < n_rows else tree[child - n_rows, 2:]
            x, y = at[child]
            lines.append((x, y, height, y, own_height, own_size, child, child - n_rows))
        upper, lower = (at[child][1] for child in children)
        lines.append((height, upper, height, lower, height, size, children[0], step))
        at[n_rows + step] = height, (upper + lower) / 2
    return pd.DataFrame(lines, columns=["x", "y", "x2", "y2", "height", "rows", "node", "step"]), order


def _some_member(tree: np.ndarray) -> np.ndarray:
    """For each node, one of the rows under it."""
    member = np.concatenate([np.arange(len(tree) + 1), tree[:, 0].astype(np.intp)])
    while member.max() > len(tree):
        member = member[member]
    return member


def _leaf_names(place: np.ndarray, names: ArrayLike | None, labels: ArrayLike | None) -> list[str]:
    given = {"name": np.arange(1, len(place) + 1) if names is None else names, "label": labels}
    rows = pd.DataFrame(
        {
            what: one_a_row(np.asarray(values), len(place), f"{what}s")
            for what, values in given.items()
            if values is not None
        }
    )
    named = rows["name"].dtype.kind not in "iu"
    if named:
        rows["name"] = abbreviated(rows["name"], 24)
    measured = "label" in rows and is_measurement(rows["label"])
    return [_leaf_name(leaf, named) + _leaf_label(leaf, measured) for _, leaf in rows.groupby(place)]


def _leaf_name(rows: pd.DataFrame, named: bool) -> str:
    name = rows["name"].iloc[0] if named else f"row {rows['name'].iloc[0]}"
    if len(rows) == 1:
        return name
    return f"{name} and {len(rows) - 1:,} more" if named and "label" not in rows else f"{len(rows):,} rows"


def _leaf_label(rows: pd.DataFrame, measured: bool) -> str:
    if "label" not in rows or (shares := rows["label"].replace("", None).value_counts() / len(rows)).empty:
        return ""
    if measured:
        return f" · {'mean ' if len(rows) > 1 else ''}{rows['label'].mean():.4g}"
    purity = f" ({shares.iloc[0]:.0%})" if len(rows) > 1 else ""
    return f" · {shortened(shares.index[0], 16)}{purity}"


def _colour(n_clusters: int) -> alt.Color | alt.ColorValue:
    """Joins above the cut are grey, and the colours are those of a scatter chart of the clusters."""
    if n_clusters == 1:
        return alt.ColorValue(BLUE)
    numbers = list(range(1, n_clusters + 1))
    colours = alt.Scale(
        domain=[0, *numbers], range=[MUTED, *(PALETTE[(n - 1) % len(PALETTE)] for n in numbers)]
    )
    legend = alt.Legend(title="cluster", values=numbers) if n_clusters <= len(PALETTE) else None
    return alt.Color("group:N", scale=colours, legend=legend)
