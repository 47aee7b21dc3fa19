"""What the commands that draw a map add to the runner: their preparation, and clusters."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Literal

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
    from fewdims.reports.maps import MapModel


def run_map(
    source: Source,
    preparation: Preparation,
    outputs: Outputs,
    model: MapModel,
    usual_components: int | None = None,
    clusters: int | Literal["auto"] | None = None,
) -> None:
    """Data that is wider than ``usual_components`` is reduced to so many, unless ``--reduce`` is given."""
    from fewdims.matrix import pool
    from fewdims.reports.maps import with_clusters

    fitting = _Fitting(model, preparation, outputs, usual_components, clusters)
    takes_distances = "metric" in model.get_params()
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
            also=partial(fitting.single_cell_output, source),
        )


@dataclass
class _Fitting:
    """The steps of one run, with what each leaves for the next."""

    model: MapModel
    preparation: Preparation
    outputs: Outputs
    usual_components: int | None
    n_clusters: int | Literal["auto"] | None
    coordinates: pd.DataFrame = field(init=False)
    clusters: pd.Series | None = None

    @property
    def metric(self) -> str:
        return self.model.get_params().get("metric", "euclidean")

    def reduce(self, table: Prepared) -> Prepared:
        """Scale and reduce the rows, and impute any values that are still missing."""
        import numpy as np

        from fewdims.matrix import as_matrix, blocks
        from fewdims.preprocessing.datasets import all_rows

        asked, usual = self.preparation.reduce, self.usual_components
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
        if self.n_clusters:
            raise ValueError("k-means needs columns, and the file holds distances. Use 'fewdims tree'.")
        self.model.set_params(metric="precomputed")
        return table

    def fit(self, table: Prepared) -> MapModel:
        import numpy as np
        import pandas as pd

        from fewdims.reports.maps import with_axis_names

        self.coordinates = with_axis_names(self.model, np.asarray(self.model.fit_transform(table.X)))
        if self.n_clusters or (wants_h5ad(self.outputs) and not table.data.square):
            kmeans = fd.KMeans(self.n_clusters or "auto").set_params(metric=self.metric).fit(table.X)
            self.clusters = pd.Series(kmeans.labels_ + 1, name="cluster")
        return self.model

    def describe(self, result: Result[MapModel]) -> Findings:
        from fewdims.reports.maps import describe

        table, steps = result.table, [step for _, step in result.table.reduction]
        return describe(self.model, table.data, table.sample, self.coordinates, steps, self.clusters)

    def single_cell_output(self, source: Source, result: Result[MapModel]) -> dict[str | None, Writer]:
        model, outputs = self.model, self.outputs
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
