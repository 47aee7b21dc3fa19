"""What must hold among a loaded model's attributes, because compiled loops take it on trust.

A file's schema cannot vouch for this, since it can be edited with the arrays. Products that go through
``matrix.blocks`` check their own operands, so only estimators with kernels of their own are listed.
"""

from collections.abc import Callable
from numbers import Integral
from operator import attrgetter
from typing import Any

import numpy as np
from scipy.sparse import issparse

_TOPICS = {"components_": "kd", "_known_words": "d"}
# A letter for each axis. The same letter is the same length, and d is the count of the input's columns.
_AXES = {
    "Eigenfaces": {"_space.eigenfaces": "kd", "_space.mean": "d", "_space.gallery": "nf", "_codes": "n"},
    "KMeans": {"cluster_centers_": "kd"},
    "LSI": {"vectorizer_.terms_": "t", "components_": "kt", "singular_values_": "k", "vectors_": "nk"},
    "LatentDirichletAllocation": _TOPICS,
    "LocallyLinearEmbedding": {"_points.rows": "nd", "_places": "nk"},
    "NMF": {"components_": "kd"},
    "PLSA": _TOPICS,
    "TextVectorizer": {"terms_": "t"},
}


def _gallery_fits(model: Any) -> bool:
    space = model._space
    k, width = len(space.eigenfaces), space.gallery.shape[1]
    return bool(k == width if space.fisher is None else space.fisher.shape == (k, width))


def _is_a_tree(model: Any) -> bool:
    children = model.linkage_[:, :2]
    earlier = children < len(children) + 1 + np.arange(len(children))[:, None]
    return bool(np.all(earlier & (children >= 0)))


def _has_enough_neighbours(model: Any) -> bool:
    return isinstance(count := model._blend[0], Integral) and 0 < int(count) <= len(model._places)


_RULES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "AgglomerativeClustering": (_is_a_tree, "merges clusters before they exist"),
    "Eigenfaces": (_gallery_fits, "has a gallery that does not fit its axes"),
    "LocallyLinearEmbedding": (_has_enough_neighbours, "has a count of neighbours that its rows cannot give"),
    "TextVectorizer": (lambda model: len(set(model.terms_)) == len(model.terms_), "repeats a term"),
}


def check_consistent(model: Any) -> None:
    """Refuse a fitted estimator whose arrays disagree with one another."""
    name, lengths = type(model).__name__, {"d": getattr(model, "n_features_in_", None)}
    for path, axes in _AXES.get(name, {}).items():
        array = attrgetter(path)(model)
        shape = array.shape if isinstance(array, np.ndarray) or issparse(array) else ()
        expected = tuple(map(lengths.setdefault, axes, shape))
        if len(shape) != len(axes) or shape != expected or 0 in shape:
            raise ValueError(f"its {name}.{path} has the shape {shape}, which does not fit the rest")
    if name in _RULES and not _RULES[name][0](model):
        raise ValueError(f"its {name} {_RULES[name][1]}")
