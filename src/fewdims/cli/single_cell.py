"""``-o FILE.h5ad``: a command's results beside the data, where scanpy looks for them."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypedDict, Unpack

import fewdims as fd
from fewdims import io

from .outputs import Outputs, Writer
from .reading import Source
from .runner import E, Result

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from scipy.sparse import csr_array


class Annotations(TypedDict, total=False):
    """The arguments of `fewdims.io.write_h5ad` that a command gives."""

    embedding: ArrayLike
    method: Literal["umap", "tsne"]
    clusters: ArrayLike | None
    distances: csr_array
    connectivities: csr_array
    n_neighbors: int


def wants_h5ad(outputs: Outputs) -> bool:
    return Path(outputs.output or "").suffix.lower() == ".h5ad"


def h5ad_output(
    source: Source, outputs: Outputs, result: Result[E], **annotations: Unpack[Annotations]
) -> dict[str | None, Writer]:
    """For the ``also`` of a run. The file also gets the table as it was read, and any PCA of it."""
    return {outputs.output: partial(_write, source, result, annotations)} if wants_h5ad(outputs) else {}


def clusters_output(source: Source, outputs: Outputs, result: Result[E]) -> dict[str | None, Writer]:
    """`h5ad_output` for a command whose rows have the column "cluster"."""
    if not wants_h5ad(outputs):
        return {}
    import numpy as np

    clusters = np.concatenate([block["cluster"] for block in result.rows.blocks()])
    return h5ad_output(source, outputs, result, clusters=clusters)


def _write(source: Source, result: Result[E], annotations: Annotations, path: Path) -> None:
    import numpy as np

    from fewdims.preprocessing import TopColumns
    from fewdims.preprocessing.datasets import all_rows

    table = result.table
    fitted = [result.model, *(step for _, step in table.reduction[:1])]
    pca = next((step for step in fitted if isinstance(step, fd.PCA | fd.TruncatedSVD)), None)
    write = partial(io.write_h5ad, path, result.raw, source=source.file, **annotations)
    if pca is None:
        return write()
    # The columns that --top-columns left out get loadings of 0.
    kept = next((step.columns_ for _, step in table.steps if isinstance(step, TopColumns)), slice(None))
    loadings = np.zeros((result.raw.values.shape[1], len(pca.components_)), pca.components_.dtype)
    loadings[kept] = pca.components_.T
    return write(
        scores=pca.transform(all_rows(table.data)),
        loadings=loadings,
        variance=pca.explained_variance_,
        variance_ratio=pca.explained_variance_ratio_,
    )
