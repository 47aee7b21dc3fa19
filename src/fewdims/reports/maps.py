"""A map of the rows, and how far to trust it, beside what PCA makes of the same rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import pandas as pd

from fewdims import plot
from fewdims.base import Estimator
from fewdims.decomposition import PCA, KernelPCA, TruncatedSVD
from fewdims.io import Dataset
from fewdims.manifold import TSNE, UMAP, ClassicalMDS, LocallyLinearEmbedding
from fewdims.manifold.quality import MapQuality
from fewdims.preprocessing.imputation import Imputer

from .dataset import by_row, labels_of, scatter_of, shape_facts, what_was_read
from .findings import Figure, Findings, Part, Section, Table
from .words import counted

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


@dataclass(frozen=True)
class Picture:
    """The coordinates of the rows, under the names of their axes, and how far to trust them."""

    coordinates: pd.DataFrame
    quality: MapQuality


def describe(
    method: Method,
    data: Dataset,
    steps: Sequence[str],
    ours: Picture,
    linear: Picture | None,
    clusters: pd.Series | None = None,
) -> Findings:
    """``steps`` say what was done to the rows first. ``linear`` is their PCA, if they have columns."""
    pictures = {method.name: ours} | ({} if linear is None else {"PCA": linear})
    colours = labels_of(data) if clusters is None or data.labels is not None else clusters
    if colours is None and linear is not None and data.n_rows > _FEWEST_TO_SHADE:
        # The same colours on both charts still show what went where.
        colours = ours.coordinates.iloc[:, 0]
    names = data.row_names
    figures = [
        Figure.of_plane(
            "embedding",
            method.chart_title,
            lambda plane: plot.embedding(
                ours.coordinates, colours, names=names, axes=plane.axes, ellipses=plane.ellipses
            ),
            method.chart_note,
        )
    ]
    kept = f"The map keeps {ours.quality.neighbors_kept:.1%} of each row's nearest neighbours"
    kept += "." if linear is None else f", where PCA keeps {linear.quality.neighbors_kept:.1%}."
    found = [kept, *steps, *method.found]
    if linear is not None:
        note = "A straight projection, in the same colours."
        figures.append(
            Figure.of_plane(
                "pca",
                "Flattened by PCA",
                partial(scatter_of, linear.coordinates, data, labels=colours),
                note,
            )
        )
        if linear.quality.trustworthiness > ours.quality.trustworthiness + 1e-3:
            found.append("PCA mixes up fewer rows here. Try other settings, or use PCA.")
    if clusters is not None:
        found.append(
            f"k-means found {counted(clusters.nunique(), 'cluster')} among the rows, not on the map."
        )
    scores = {_key(name): _quality_facts(picture.quality) for name, picture in pictures.items()}
    return Findings(
        method.title,
        read=what_was_read(data),
        found=[*found, _quality_table(pictures)],
        details=[Section("The rows", figures)],
        appendix=[Table("Coordinates", lambda: with_clusters(data, ours.coordinates, clusters))],
        accuracy=method.accuracy,
        facts={**shape_facts(data), "n_components": ours.coordinates.shape[1], **method.facts, **scores},
    )


def step_words(steps: Sequence[Estimator]) -> list[str]:
    """What scaling, reduction and imputation did to the rows first."""
    lines = []
    for step in steps:
        if isinstance(step, Imputer):
            lines.append(step.describe())
        elif getattr(step, "scale_", None) is not None:
            lines.append("Each column was standardised.")
        if isinstance(step, PCA | TruncatedSVD):
            kind = "principal component" if isinstance(step, PCA) else "uncentred component"
            kept, ratio = counted(len(step.components_), kind), step.explained_variance_ratio_.sum()
            lines.append(f"The rows were reduced to {kept}, with {ratio:.1%} of the variance.")
    return lines


def with_clusters(data: Dataset, coordinates: pd.DataFrame, clusters: pd.Series | None) -> pd.DataFrame:
    """The table for ``-o``."""
    return by_row(data, coordinates if clusters is None else coordinates.assign(cluster=clusters))


def of_umap(model: UMAP) -> Method:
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


def of_tsne(model: TSNE) -> Method:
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


def of_lle(model: LocallyLinearEmbedding) -> Method:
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


def of_mds(model: ClassicalMDS, axes: Sequence[str]) -> Method:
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


def of_kernel_pca(model: KernelPCA, axes: Sequence[str]) -> Method:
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


def _quality_table(pictures: Mapping[str, Picture]) -> Table:
    qualities = [picture.quality for picture in pictures.values()]
    scores = [list(_quality_facts(quality).values()) for quality in qualities]
    frame = pd.DataFrame(scores, pd.Index(list(pictures), name="method"), list(_QUALITY_COLUMNS))
    note = (
        f"Of a row's {counted(qualities[0].n_neighbors, 'nearest neighbour')}, those kept stay so. "
        "Trustworthiness is 1 if rows that land together were together, and about 0.5 if they land at "
        "random. The lower the correlation of distances, the less the gaps between groups mean."
    )
    return Table("How far to trust the map", frame, note, _QUALITY_COLUMNS)
