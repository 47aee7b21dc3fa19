"""A map of the rows, and how far to trust it, beside what PCA makes of the same rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeAlias

import numpy as np
import pandas as pd

from fewdims import plot
from fewdims.base import Estimator
from fewdims.decomposition import KernelPCA
from fewdims.io import Dataset
from fewdims.manifold import TSNE, UMAP, ClassicalMDS, LocallyLinearEmbedding, map_quality
from fewdims.manifold.quality import MapQuality
from fewdims.typing import MatrixLike

from .dataset import by_row, labels_of, scatter_of, shape_facts, what_was_read
from .findings import Figure, Findings, Part, Section, Table
from .reduction import principal_plane, reduction_words
from .words import counted, numbered

MapModel: TypeAlias = UMAP | TSNE | LocallyLinearEmbedding | ClassicalMDS | KernelPCA

_AXIS_PREFIXES = {
    UMAP: "UMAP",
    TSNE: "tSNE",
    LocallyLinearEmbedding: "LLE",
    ClassicalMDS: "MDS",
    KernelPCA: "KPC",
}
_FEWEST_TO_SHADE = 20
_QUALITY_COLUMNS = {"neighbours kept": ".1%", "trustworthiness": ".3f", "correlation of distances": ".2f"}


@dataclass(frozen=True)
class Method:
    """What a report says of one method. ``name`` is short, as in "UMAP"."""

    name: str
    title: str
    found: Sequence[Part]
    accuracy: str
    chart_title: str
    chart_note: str
    facts: Mapping[str, object] = field(default_factory=dict)


def with_axis_names(model: MapModel, coordinates: np.ndarray) -> pd.DataFrame:
    prefix = next(prefix for kind, prefix in _AXIS_PREFIXES.items() if isinstance(model, kind))
    return pd.DataFrame(coordinates, columns=numbered(prefix, coordinates.shape[1]))


def describe(
    model: MapModel,
    data: Dataset,
    rows: MatrixLike,
    coordinates: pd.DataFrame,
    steps: Sequence[Estimator] = (),
    clusters: pd.Series | None = None,
) -> Findings:
    """``rows`` are what the model was fitted to: those of ``data``, after the ``steps``."""
    method, metric = _method(model, list(coordinates)), model.get_params().get("metric", "euclidean")
    quality = map_quality(rows, coordinates.to_numpy(), metric=metric)
    qualities = {method.name: quality}
    linear = None if metric == "precomputed" else principal_plane(rows, coordinates.shape[1])
    if linear is not None:
        qualities["PCA"] = map_quality(rows, linear.to_numpy(), metric=metric)
    colours = labels_of(data) if clusters is None or data.labels is not None else clusters
    if colours is None and linear is not None and data.n_rows > _FEWEST_TO_SHADE:
        # The same colours on both charts still show what went where.
        colours = coordinates.iloc[:, 0]
    figures = [
        Figure.of_plane(
            "embedding",
            method.chart_title,
            lambda plane: plot.embedding(
                coordinates, colours, names=data.row_names, axes=plane.axes, ellipses=plane.ellipses
            ),
            method.chart_note,
        )
    ]
    kept = f"The map keeps {quality.neighbors_kept:.1%} of each row's nearest neighbours"
    kept += "." if linear is None else f", where PCA keeps {qualities['PCA'].neighbors_kept:.1%}."
    found = [kept, *reduction_words(steps), *method.found]
    if linear is not None:
        note = "A straight projection, in the same colours."
        figures.append(
            Figure.of_plane(
                "pca",
                "Flattened by PCA",
                partial(scatter_of, linear, data, labels=colours),
                note,
            )
        )
        if qualities["PCA"].trustworthiness > quality.trustworthiness + 1e-3:
            found.append("PCA mixes up fewer rows here. Try other settings, or use PCA.")
    if clusters is not None:
        found.append(
            f"k-means found {counted(clusters.nunique(), 'cluster')} among the rows, not on the map."
        )
    scores = {_key(name): _quality_facts(each) for name, each in qualities.items()}
    return Findings(
        method.title,
        read=what_was_read(data),
        found=[*found, _quality_table(qualities)],
        details=[Section("The rows", figures)],
        appendix=[Table("Coordinates", lambda: with_clusters(data, coordinates, clusters))],
        accuracy=method.accuracy,
        facts={**shape_facts(data), "n_components": coordinates.shape[1], **method.facts, **scores},
    )


def with_clusters(data: Dataset, coordinates: pd.DataFrame, clusters: pd.Series | None) -> pd.DataFrame:
    """The table for ``-o``."""
    return by_row(data, coordinates if clusters is None else coordinates.assign(cluster=clusters))


def _method(model: MapModel, axes: Sequence[str]) -> Method:
    match model:
        case UMAP():
            return _of_umap(model)
        case TSNE():
            return _of_tsne(model)
        case LocallyLinearEmbedding():
            return _of_lle(model)
        case ClassicalMDS():
            return _of_mds(model, axes)
    return _of_kernel_pca(model, axes)


def _of_umap(model: UMAP) -> Method:
    settings = {"n_neighbors": model.n_neighbors, "min_dist": model.min_dist, "metric": model.metric}
    return Method(
        "UMAP",
        "UMAP",
        [
            f"UMAP mapped the rows from neighbourhoods of {model.n_neighbors}, "
            f"with a minimum distance of {model.min_dist:g}."
        ],
        _search_words(model.recall_),
        "The map",
        _NEIGHBOURS_ONLY,
        settings | {"recall": model.recall_},
    )


def _of_tsne(model: TSNE) -> Method:
    facts = {"perplexity": model.perplexity_, "metric": model.metric, "kl_divergence": model.kl_divergence_}
    return Method(
        "t-SNE",
        "t-SNE",
        [f"t-SNE mapped the rows with a perplexity of {model.perplexity_:.3g}."],
        f"{_search_words(model.recall_)} The Kullback-Leibler divergence is {model.kl_divergence_:.3g}.",
        "The map",
        _NEIGHBOURS_ONLY,
        facts | {"recall": model.recall_},
    )


def _of_lle(model: LocallyLinearEmbedding) -> Method:
    name = "LTSA" if model.method == "ltsa" else f"{model.method.capitalize()} LLE"
    n_rows, n_axes = model.embedding_.shape
    found = [
        f"{name} placed the rows in {counted(n_axes, 'dimension')}, "
        f"from {counted(model.n_neighbors, 'neighbour')} each."
    ]
    if n_rows > model.n_distinct_:
        duplicates = counted(n_rows - model.n_distinct_, "row duplicates", "rows duplicate")
        found.append(f"{duplicates} another, and got its coordinates.")
    facts = {"method": model.method, "n_neighbors": model.n_neighbors, "n_distinct": model.n_distinct_}
    return Method(
        "LLE",
        "Locally linear embedding",
        found,
        f"Exact neighbours; reconstruction error {model.reconstruction_error_:.3g}.",
        "Unrolled by LLE",
        "Neighbours stay together; the axes have no units.",
        facts | {"n_islands": model.n_islands_, "reconstruction_error": model.reconstruction_error_},
    )


def _of_mds(model: ClassicalMDS, axes: Sequence[str]) -> Method:
    source = "given" if model.metric == "precomputed" else model.metric
    method = Method(
        "MDS",
        "Classical multidimensional scaling",
        [f"The axes reproduce the {source} dissimilarities as well as any {len(axes)} can."],
        _EXACT_EIGENVECTORS,
        "The principal coordinates",
        "Distances on the chart approximate the dissimilarities, in their units.",
        {"metric": model.metric},
    )
    return _with_eigenvalues(method, model, axes)


def _of_kernel_pca(model: KernelPCA, axes: Sequence[str]) -> Method:
    gamma = "" if model.kernel in ("linear", "cosine") else f", with gamma {model.gamma_:.3g}"
    method = Method(
        "Kernel PCA",
        "Kernel principal components",
        [f"The components are those of the {model.kernel} kernel{gamma}."],
        _EXACT_EIGENVECTORS,
        "The scores",
        "Rows that are alike under the kernel lie together.",
        {"kernel": model.kernel, "gamma": model.gamma_},
    )
    return _with_eigenvalues(method, model, axes)


_NEIGHBOURS_ONLY = "Neighbours stay together. The sizes of clusters and the gaps between them mean little."
_EXACT_EIGENVECTORS = "The eigenvectors are exact, to a relative residual of 1e-9."


def _with_eigenvalues(method: Method, model: ClassicalMDS | KernelPCA, axes: Sequence[str]) -> Method:
    facts = {"eigenvalues": model.eigenvalues_, "explained_variance_ratio": model.explained_variance_ratio_}
    columns = {"eigenvalue": model.eigenvalues_, "explained variance ratio": model.explained_variance_ratio_}
    frame = pd.DataFrame(columns, pd.Index(axes, name="axis"))
    table = Table("Eigenvalues", frame, formats={"explained variance ratio": ".1%"})
    return replace(method, found=[*method.found, table], facts={**method.facts, **facts})


def _search_words(recall: float) -> str:
    if recall == 1:
        return "The search found every neighbour."
    return f"The approximate search found {recall:.1%} of the neighbours, as measured on a sample."


def _key(name: str) -> str:
    return name.lower().replace("-", "").replace(" ", "_")


def _quality_facts(quality: MapQuality) -> dict[str, float]:
    return {
        "kept": quality.neighbors_kept,
        "trust": quality.trustworthiness,
        "distance_correlation": quality.distance_correlation,
    }


def _quality_table(qualities: Mapping[str, MapQuality]) -> Table:
    scores = [list(_quality_facts(quality).values()) for quality in qualities.values()]
    frame = pd.DataFrame(scores, pd.Index(list(qualities), name="method"), list(_QUALITY_COLUMNS))
    n_neighbors = next(iter(qualities.values())).n_neighbors
    note = (
        f"Of a row's {counted(n_neighbors, 'nearest neighbour')}, those kept stay so. "
        "Trustworthiness is 1 if rows that land together were together, and about 0.5 if they land at "
        "random. The lower the correlation of distances, the less the gaps between groups mean."
    )
    return Table("How far to trust the map", frame, note, _QUALITY_COLUMNS)
