"""What the commands that draw a map add to the runner: their preparation, and the comparison with PCA."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Literal, TypeAlias

import fewdims as fd

from .outputs import Outputs, Writer
from .preparation import Preparation
from .reading import Source
from .runner import Result, run
from .single_cell import h5ad_output, wants_h5ad

if TYPE_CHECKING:
    import pandas as pd

    from fewdims.preprocessing.prepared import Prepared
    from fewdims.reports.findings import Findings
    from fewdims.reports.maps import Method, Picture

MapModel: TypeAlias = "fd.UMAP | fd.TSNE | fd.LocallyLinearEmbedding | fd.ClassicalMDS | fd.KernelPCA"


@dataclass(frozen=True)
class MapRequest:
    """What one command asks for.

    Attributes
    ----------
    model : estimator
    axis_prefix : str
    method : function
        Describes the model once it is fitted, given the names of its axes.
    usual_components : int, optional
        How many components wider data is reduced to, unless ``--reduce`` is given.
    clusters : int or "auto", optional
    """

    model: MapModel
    axis_prefix: str
    method: Callable[[list[str]], Method]
    usual_components: int | None = None
    clusters: int | Literal["auto"] | None = None


def run_map(source: Source, preparation: Preparation, outputs: Outputs, request: MapRequest) -> None:
    from fewdims.matrix import pool
    from fewdims.reports.maps import with_clusters

    fitting = _Fitting(request, preparation, clusters_by_default=wants_h5ad(outputs))
    takes_distances = "metric" in request.model.get_params()
    # A map magnifies rounding, so the steps before it take the same code on every run.
    with pool.same_rounding():
        run(
            source,
            preparation,
            outputs,
            read=partial(Source.read, square=("distance",) if takes_distances else ()),
            reduce=fitting.reduce,
            fit=fitting.fit,
            names=lambda _: list(fitting.coordinates),
            rows=lambda _, data: with_clusters(data, fitting.coordinates, fitting.clusters),
            describe=fitting.describe,
            also=partial(fitting.single_cell_output, source, outputs),
        )


class _Fitting:
    """The steps of one run, with what each leaves for the next."""

    coordinates: pd.DataFrame
    clusters: pd.Series | None = None

    def __init__(self, request: MapRequest, preparation: Preparation, *, clusters_by_default: bool) -> None:
        self.request, self.preparation = request, preparation
        self.n_clusters: int | Literal["auto"] | None = request.clusters or (
            "auto" if clusters_by_default else None
        )
        self.metric = request.model.get_params().get("metric", "euclidean")

    def reduce(self, table: Prepared) -> Prepared:
        """Scale and reduce the rows, and impute any values that are still missing."""
        import numpy as np

        from fewdims.matrix import as_matrix, blocks
        from fewdims.preprocessing.datasets import all_rows

        asked, usual = self.preparation.reduce, self.request.usual_components
        if table.data.square:
            return self._of_distances(table)
        is_wide = asked is None and usual is not None and min(table.used.values.shape) > usual
        n_components = usual if is_wide else asked
        has_missing = np.isnan(blocks.stored_values(table.used.values)).any()
        if self.metric == "cosine" and isinstance(n_components, int) and not (table.scale or has_missing):
            # Centring would change the angles.
            return replace(
                table, reduction=[("reduction", fd.TruncatedSVD(n_components).fit(all_rows(table.used)))]
            )
        table = table.reduced(n_components, center=self.metric == "euclidean")
        if has_missing and np.isnan(blocks.stored_values(as_matrix(table.sample).collect())).any():
            imputer = fd.preprocessing.Imputer().fit(table.sample)
            return replace(table, reduction=[*table.reduction, ("imputer", imputer)])
        return table

    def _of_distances(self, table: Prepared) -> Prepared:
        asked = self.preparation
        if asked.scale or asked.reduce or table.steps or self.metric != "euclidean":
            raise ValueError(
                "The file is a table of distances, which cannot be scaled, reduced, preprocessed or given "
                "another metric. Leave those options out."
            )
        if self.request.clusters:
            raise ValueError("k-means needs columns, and the file holds distances. Use 'fewdims tree'.")
        self.metric, self.n_clusters = "precomputed", None
        self.request.model.set_params(metric=self.metric)
        return table

    def fit(self, table: Prepared) -> MapModel:
        import numpy as np
        import pandas as pd

        from fewdims.reports.words import numbered

        coordinates = np.asarray(self.request.model.fit_transform(table.X))
        self.coordinates = pd.DataFrame(
            coordinates, columns=numbered(self.request.axis_prefix, coordinates.shape[1])
        )
        if self.n_clusters is not None:
            labels = fd.KMeans(self.n_clusters, metric=self.metric).fit(table.X).labels_
            self.clusters = pd.Series(labels + 1, name="cluster")
        return self.request.model

    def describe(self, result: Result[MapModel]) -> Findings:
        from fewdims.manifold import map_quality
        from fewdims.reports.maps import Picture, describe, step_words
        from fewdims.reports.reduction import principal_plane

        rows = result.table.sample

        def picture(coordinates: pd.DataFrame) -> Picture:
            return Picture(coordinates, map_quality(rows, coordinates.to_numpy(), metric=self.metric))

        has_columns = self.metric != "precomputed"
        linear = picture(principal_plane(rows, self.coordinates.shape[1])) if has_columns else None
        steps = step_words([step for _, step in result.table.reduction])
        method = self.request.method(list(self.coordinates))
        return describe(method, result.table.data, steps, picture(self.coordinates), linear, self.clusters)

    def single_cell_output(
        self, source: Source, outputs: Outputs, result: Result[MapModel]
    ) -> dict[str | None, Writer]:
        model = self.request.model
        if not (wants_h5ad(outputs) and isinstance(model, fd.UMAP | fd.TSNE)):
            return {}
        distances = model.distances_
        return h5ad_output(
            source,
            outputs,
            result,
            embedding=model.embedding_,
            method="umap" if isinstance(model, fd.UMAP) else "tsne",
            clusters=self.clusters,
            distances=distances,
            connectivities=model.graph_,
            n_neighbors=distances.nnz // distances.shape[0] + 1,
        )
