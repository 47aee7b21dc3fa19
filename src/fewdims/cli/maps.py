"""`fewdims umap`, `tsne`, `lle`, `mds` and `kernel-pca`."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Literal

import click

import fewdims as fd

from .command import Decorator, command
from .map_runner import run_map
from .options import Count, Number, choice_option, count_option, metric_option, seed_option
from .outputs import Outputs, output_options
from .preparation import Preparation, preparation_options
from .reading import Source, reading_options

if TYPE_CHECKING:
    from fewdims.manifold.locally_linear.embed import Method

_CHARTS = ["embedding", "pca"]
_USUAL_COMPONENTS = 50

_dimensions_option = count_option("Dimensions to place the rows in.", default=2)
_no_reduce_option = click.option(
    "--no-reduce", is_flag=True, help=f"Do not reduce wide data to {_USUAL_COMPONENTS} components first."
)
_clusters_option = click.option(
    "--clusters",
    type=Count("auto"),
    help="Also cluster the rows by k-means, and colour the map so.  [default: auto for -o FILE.h5ad]",
)


def _neighbors_option(default: int, least: int, help: str) -> Decorator:
    kind = click.IntRange(min=least)
    return click.option(
        "--neighbors", "--neighbours", type=kind, metavar="N", default=default, show_default=True, help=help
    )


@command()
@_dimensions_option
@_neighbors_option(15, 2, "The size of a neighbourhood. More keep more of the overall shape.")
@click.option(
    "--min-dist",
    type=Number(min=0, max=1),
    metavar="D",
    default=0.1,
    show_default=True,
    help="How closely points may pack.",
)
@metric_option
@_clusters_option
@seed_option
@_no_reduce_option
@preparation_options(reduce=True)
@output_options("each row's coordinates", charts=_CHARTS, h5ad=True)
@reading_options()
def umap(
    source: Source,
    preparation: Preparation,
    outputs: Outputs,
    k: int,
    neighbors: int,
    min_dist: float,
    metric: str,
    clusters: int | Literal["auto"] | None,
    seed: int,
    no_reduce: bool,
) -> None:
    """A map that keeps neighbours together, by UMAP.

    FILE has a sample in each row, or is a square table of distances. A saved model holds the rows, since
    'fewdims apply' places a new row among its neighbours.
    """
    model = fd.UMAP(neighbors, k, metric=metric, min_dist=min_dist, random_state=seed)
    run_map(source, preparation, outputs, model, _usual_components(preparation, no_reduce), clusters)


@command()
@_dimensions_option
@click.option(
    "--perplexity",
    type=Number(min=1),
    metavar="N",
    help="The effective number of neighbours. By default 30, or a third of the rows if that is less.",
)
@metric_option
@_clusters_option
@seed_option
@_no_reduce_option
@preparation_options(reduce=True)
@output_options("each row's coordinates", charts=_CHARTS, h5ad=True)
@reading_options()
def tsne(
    source: Source,
    preparation: Preparation,
    outputs: Outputs,
    k: int,
    perplexity: float | None,
    metric: str,
    clusters: int | Literal["auto"] | None,
    seed: int,
    no_reduce: bool,
) -> None:
    """A map that keeps neighbours together, by t-SNE.

    FILE has a sample in each row, or is a square table of distances. A saved model holds the rows, since
    'fewdims apply' places a new row among its neighbours.
    """
    model = fd.TSNE(k, perplexity=perplexity or "auto", metric=metric, random_state=seed)
    run_map(source, preparation, outputs, model, _usual_components(preparation, no_reduce), clusters)


@command()
@_dimensions_option
@_neighbors_option(12, 1, "Neighbours that reconstruct each row.")
@choice_option(
    "--method",
    ["modified", "standard", "hessian", "ltsa"],
    "The modified method distorts less than the standard one, which is quicker.",
)
@preparation_options(reduce=True)
@output_options("each row's coordinates", charts=_CHARTS)
@reading_options()
def lle(
    source: Source, preparation: Preparation, outputs: Outputs, k: int, neighbors: int, method: Method
) -> None:
    """Unroll a curved manifold, by locally linear embedding.

    A saved model holds the rows, since 'fewdims apply' places a new row among its neighbours.
    """
    model = fd.LocallyLinearEmbedding(n_neighbors=neighbors, n_components=k, method=method)
    run_map(source, preparation, outputs, model)


@command()
@_dimensions_option
@choice_option(
    "--metric",
    ["euclidean", "manhattan", "cosine", "correlation", "braycurtis", "canberra", "chebyshev", "hamming"],
    "The dissimilarity between two rows.",
)
@preparation_options(reduce=True)
@output_options("each row's coordinates", charts=_CHARTS)
@reading_options()
def mds(source: Source, preparation: Preparation, outputs: Outputs, k: int, metric: str) -> None:
    """Coordinates that keep the distances, by classical MDS (PCoA).

    FILE has a sample in each row, or is a square table of distances.
    """
    if metric not in ("euclidean", "manhattan", "chebyshev"):
        # The others are meant for counts and profiles, where one large column is no sign of mixed units.
        preparation = replace(preparation, scale=bool(preparation.scale))
    model = fd.ClassicalMDS(k, metric=metric)
    run_map(source, preparation, outputs, model)


@command("kernel-pca")
@count_option("Components to keep.", default=2)
@choice_option("--kernel", ["rbf", "poly", "sigmoid", "cosine", "linear"], "The kernel.")
@click.option(
    "--gamma",
    type=Number("scale", min=0, min_open=True),
    metavar="G|scale",
    default="scale",
    show_default=True,
    help="The kernel's coefficient; scale is 1 over the total variance.",
)
@click.option(
    "--degree", type=click.IntRange(1), metavar="N", default=3, show_default=True, help="Of the poly kernel."
)
@preparation_options(reduce=True)
@output_options("the scores", charts=_CHARTS)
@reading_options()
def kernel_pca(
    source: Source,
    preparation: Preparation,
    outputs: Outputs,
    k: int,
    kernel: str,
    gamma: float | Literal["scale"],
    degree: int,
) -> None:
    """Non-linear principal components, by kernel PCA.

    A saved model holds the rows, since 'fewdims apply' compares a new row with each of them.
    """
    model = fd.KernelPCA(k, kernel=kernel, gamma=gamma, degree=degree)
    run_map(source, preparation, outputs, model)


def _usual_components(preparation: Preparation, no_reduce: bool) -> int | None:
    if no_reduce and preparation.reduce is not None:
        raise click.UsageError("Give --reduce or --no-reduce, not both.")
    return None if no_reduce else _USUAL_COMPONENTS
