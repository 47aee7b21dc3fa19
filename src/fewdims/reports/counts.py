"""Cautions for a table of counts that was analysed as it came."""

import re
from collections.abc import Callable

import numpy as np

from fewdims.io import Dataset
from fewdims.matrix import as_matrix, blocks, host_rows

_GENE = re.compile(r"(ens)?genes?([_ .]?(id|name|symbol))?", re.IGNORECASE)
# Counts are many columns of whole numbers, of which the largest has this many times the typical total.
_FEWEST_COLUMNS, _SKEW = 100, 20
_FOLLOWS = 0.9


def count_cautions(data: Dataset, scores: Callable[[], np.ndarray]) -> list[str]:
    """Whether the rows are genes, or the first component is only the size of each sample."""
    n_rows, n_columns = data.values.shape
    if _GENE.fullmatch(str(data.id_name)) and n_rows > n_columns:
        return ["Each row is a gene, so this compares the genes. To compare the samples, pass --transpose."]
    rows = host_rows(as_matrix(data.values))
    if rows is None or n_columns < _FEWEST_COLUMNS or data.image_shape:
        return []
    first = blocks.stored_values(blocks.slice_rows(rows, 0, 10))
    if not ((first >= 0) & (first == np.rint(first))).all():
        return []
    totals, by_column = (rows.sum(axis=axis, dtype=np.float64) for axis in (1, 0))
    with np.errstate(all="ignore"):
        is_skewed = by_column.max() > _SKEW * np.median(by_column)
        if not (is_skewed and abs(np.corrcoef(totals, scores()[:, 0])[0, 1]) > _FOLLOWS):
            return []
    return [
        "The first component mostly follows each row's total. If the values are counts, such as reads, "
        "pass --preprocess counts to even the totals out."
    ]
