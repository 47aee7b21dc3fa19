"""The kinds of distance, and the matrices that hold them."""

import math

import numpy as np
from scipy.sparse import csr_array

from fewdims.cluster.directions import nonzero_rows, unit_rows
from fewdims.matrix import blocks, require_memory, select_backend
from fewdims.matrix.checks import fits_in_memory
from fewdims.messages import Message, Parameter, Row
from fewdims.neighbors import Metric, MetricName, Targets, distinct, minkowski, search, symmetric_matrix
from fewdims.neighbors.distinct import extremes, safe_unit
from fewdims.neighbors.metrics import refuse_negative
from fewdims.typing import Block

_ALIASES = {"l2": "euclidean", **minkowski.ALIASES}
# Rows of distances are handled in stripes, and mirrored in square tiles, of this height.
STRIPE = 256
# With many columns, one product of all pairs beats repeated searches. Up to here it takes 512 MB at most.
_WIDE, _MOST_HELD = 100, 8_000


def usual_name(metric: MetricName) -> MetricName:
    if not (isinstance(metric, str) or callable(metric)):
        given = Parameter("metric", metric)
        raise ValueError(Message("$given must be a name, such as 'cosine', or a function.", given=given))
    return _ALIASES.get(metric, metric) if isinstance(metric, str) else metric


def built_in_metrics(rows: Block) -> tuple[str, ...]:
    """The metrics that fewdims measures itself for such rows. scikit-learn measures the others."""
    return "euclidean", "cosine", *select_backend(rows, dense=(*minkowski.METRICS, "correlation"), csr=())


def directions(rows: Block) -> Block:
    """`unit_rows` in float64, rounded alike however the rows are stored."""
    if not (has_direction := nonzero_rows(rows)).all():
        raise ValueError(
            Message(
                "All values of $row are zero, so it has no cosine distance to any other. "
                "Drop such rows, or use another metric.",
                row=Row(int(has_direction.argmin())),
            )
        )
    in_order = select_backend(rows, dense=_row_major, csr=_sorted_by_column)
    return unit_rows(in_order(rows.astype(np.float64, copy=False)))


def centred_rows(rows: Block) -> Block:
    """Dense rows less their own means, whose cosines are their correlations."""
    values = np.multiply(rows, safe_unit(rows), dtype=np.float64, order="C")
    if (is_constant := np.ptp(values, axis=1) == 0).any():
        text = (
            "All values of $row are equal, so it has no correlation. Drop such rows, or use another metric."
        )
        raise ValueError(Message(text, row=Row(int(is_constant.argmax()))))
    return values - values.mean(axis=1, keepdims=True)


def _row_major(rows: Block) -> Block:
    return np.ascontiguousarray(rows)


def _sorted_by_column(rows: Block) -> Block:
    return csr_array(rows).sorted_indices()


def worth_holding(rows: Block) -> bool:
    """Whether a method that can do without the matrix of all distances is quicker with it, and has room."""
    n_rows, n_columns = rows.shape
    return n_columns >= _WIDE and n_rows <= _MOST_HELD and fits_in_memory(8 * n_rows**2)


def require_room(n_rows: int, copies: int = 1) -> None:
    require_memory(
        8 * copies * n_rows**2,
        f"Holding the distances between {n_rows:,} rows",
        "Ward and single linkage of dense rows hold none; or take a sample of the rows.",
    )


def minkowski_matrix(rows: np.ndarray, metric: str) -> np.ndarray:
    points = minkowski.points_of(rows, metric)

    def fill(out: np.ndarray, stripe: slice) -> None:
        out[stripe, : stripe.stop] = points.distances(rows[stripe], stripe.stop)

    require_room(len(rows))
    return symmetric_matrix(len(rows), fill)


def other_distances(rows: Block, metric: MetricName) -> np.ndarray:
    """The square matrix of a metric that is not built in."""
    from sklearn.metrics import pairwise_distances

    _check_metric_suits(rows, metric)
    require_room(rows.shape[0], 2)
    distances = pairwise_distances(rows.copy(), metric=metric)
    least, largest = extremes(distances)
    if not math.isfinite(largest):
        first, second = np.argwhere(~np.isfinite(distances))[0].tolist()
        raise ValueError(
            Message(
                "$metric gives no finite distance between $first and $second.",
                metric=Parameter("metric", metric),
                first=Row(first),
                second=Row(second),
            )
        )
    refuse_negative(least, largest)
    return distances


def _check_metric_suits(rows: Block, metric: MetricName) -> None:
    if isinstance(metric, str) and metric != "manhattan" and select_backend(rows, dense=False, csr=True):
        raise ValueError(
            f"Sparse rows take the metrics 'euclidean', 'cosine' and 'manhattan', not {metric!r}. "
            "Use one of those, or pass dense rows: X.toarray()."
        )


def nearest_rows(new: Block, rows: Block, metric: MetricName) -> np.ndarray:
    """For each new row, the index of the nearest of ``rows``."""
    metric = usual_name(metric)
    if metric not in ("euclidean", "cosine"):
        _check_metric_suits(new, metric)
        _check_metric_suits(rows, metric)
        if metric != "correlation":
            from sklearn.metrics import pairwise_distances_argmin

            params = Metric(metric).fitted_to(rows).params
            return pairwise_distances_argmin(new, rows, metric=metric, metric_kwargs=params)
        new, rows, metric = centred_rows(new), centred_rows(rows), "cosine"
    if metric == "cosine":
        new, rows = directions(new), directions(rows)
    points = distinct(rows)
    if points.unit != 1:
        new = blocks.with_values(new, blocks.stored_values(new) * np.float64(points.unit))
    return points.firsts()[search(new, Targets(points.rows))[0][:, 0]]
