"""Every job that has kernels. The tests hold each one's kernels to its portable backend."""

from collections.abc import Callable
from pkgutil import resolve_name

from .switch import Job, is_jit_disabled

# Jobs are named and not imported, since they live in the layers above.
JOBS: dict[str, str] = {
    "dense_products": "fewdims.matrix.backends:DENSE_PRODUCTS",
    "csr_products": "fewdims.matrix.backends:CSR_PRODUCTS",
    "krylov_projection": "fewdims.linalg.projection:PROJECTION",
    "map_forces": "fewdims.manifold.layout.forces:FORCES",
    "nearest": "fewdims.neighbors.nearest:SEARCH",
    "symmetric_product": "fewdims.decomposition.kernel.symmetric:STRIPE_PRODUCT",
    "sparse_distances": "fewdims.neighbors.distances:SPARSE_PRODUCT",
    "missing_values": "fewdims.decomposition.missing.backend:JOB",
    "hals": "fewdims.decomposition.nmf.frobenius:HALS",
    "multiplicative": "fewdims.decomposition.nmf.kullback_leibler:MULTIPLICATIVE",
    "cvb0": "fewdims.decomposition.topics.steps:CVB0",
    "kmeans": "fewdims.cluster.kmeans.assignment:KMEANS",
    "kmeans_csr": "fewdims.cluster.kmeans.assignment.csr:CSR_STEPS",
    "linkage_chain": "fewdims.cluster.hierarchy.chain:CHAIN",
    "wide_ward": "fewdims.cluster.hierarchy.ward:WIDE_WARD",
    "centroid_linkage": "fewdims.cluster.hierarchy.centroids:CENTROIDS",
    "minkowski": "fewdims.neighbors.minkowski:MINKOWSKI",
    "prim": "fewdims.neighbors.prim:PRIM",
    "nested_search": "fewdims.embeddings.search:NESTED_SEARCH",
    "monitoring": "fewdims.decomposition.monitoring.distances:JOB",
    "recommender_descent": "fewdims.recommend.backends:DESCENT",
    "ease_product": "fewdims.recommend.head_product:HEAD_PRODUCT",
}


def job_named(name: str) -> Job[object]:
    return resolve_name(JOBS[name])


def warm_up(report: Callable[[str, int, int], object] | None = None) -> None:
    """Compile every kernel now, and keep it in the cache for later runs.

    No program needs this: until a kernel is compiled, portable code gives the same answer, and a helper
    process fills the cache. Call it when you build a container image, and before a benchmark. It takes a few
    minutes with an empty cache, and a few seconds with a full one.

    Parameters
    ----------
    report : function, optional
        Called before each job with its name, the number of jobs done, and their total.

    See Also
    --------
    fewdims.linalg.plan : Ask which solver a decomposition would take.

    Examples
    --------
    >>> import fewdims as fd
    >>> fd.warm_up()  # doctest: +SKIP
    """
    for done, name in enumerate(JOBS):
        job = job_named(name)
        if report is not None:
            report(name, done, len(JOBS))
        for variant in () if is_jit_disabled() else job.variants:
            job.compile(variant)
            job.load(variant)
