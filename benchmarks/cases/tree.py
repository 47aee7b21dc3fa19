"""Hierarchical clustering. Accuracy is the sum of the heights, which equal trees share."""

from collections.abc import Callable
from functools import partial

import numpy as np

import fewdims as fd
from benchmarks.datasets import falling, mnist
from benchmarks.harness import Case, Race


def tree(load: Callable[[], np.ndarray], method: str, peer: str) -> Race:
    import fastcluster

    X = load().astype(np.float64)
    peers = {f"fastcluster.{peer}": partial(getattr(fastcluster, peer), X, method)}
    return Race(partial(fd.linkage, X, method), peers, lambda found: float(found[:, 2].sum()))


def case(name: str, *race: object, goal: tuple[float, float]) -> Case:
    return Case(name, partial(tree, *race), "sum of heights", *goal)


WIDE = {"MNIST": lambda: mnist()[-6_000:], "fractions": partial(falling, 6_000, 784)}

CASES = [
    *(
        case(f"{method.capitalize()} linkage, {name} 6,000 × 784", load, method, "linkage", goal=(4, 12))
        for name, load in WIDE.items()
        for method in ("ward", "average")
    ),
    case("Ward linkage, 20,000 × 10", partial(falling, 20_000, 10), "ward", "linkage_vector", goal=(2, 5)),
]
