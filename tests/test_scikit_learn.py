"""A class with scikit-learn's name takes the same arguments, and has the same attributes and methods."""

from inspect import Parameter, signature

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.neighbors import kneighbors_graph
from sklearn.utils import all_estimators

import fewdims as fd

THEIRS = {name: kind for name, kind in all_estimators() if name in fd.__all__}
# What a quick fit to 40 rows needs.
SETTINGS = {
    "LatentDirichletAllocation": {"n_components": 2},
    "LocallyLinearEmbedding": {"n_neighbors": 10},
    "NMF": {"n_components": 2},
    "PLSRegression": {"n_components": 2},
    "TSNE": {"perplexity": 5, "max_iter": 250, "method": "exact"},
}
# Those that docs/scikit-learn.md lists. Every other default is the same, but for the seed.
OTHER_DEFAULTS = {
    "FactorAnalysis": {"tol"},
    "LatentDirichletAllocation": {"max_iter", "perp_tol"},
    "LinearDiscriminantAnalysis": {"shrinkage"},
    "NMF": {"max_iter"},
    "PCA": {"tol"},
    "PLSRegression": {"n_components"},
    "TSNE": {"max_iter", "perplexity"},
    "TruncatedSVD": {"algorithm", "tol"},
}
RANDOM = np.random.default_rng(0)
X, Y = RANDOM.random((40, 2)) @ RANDOM.random((2, 5)) + RANDOM.random((40, 5)), np.arange(40) % 3


def other_defaults(ours, theirs):
    """The parameters whose defaults differ, once it is checked that every call of theirs suits ours."""
    ours, theirs = signature(ours).parameters, signature(theirs).parameters
    named = [
        name for name in theirs if theirs[name].kind not in (Parameter.VAR_KEYWORD, Parameter.VAR_POSITIONAL)
    ]
    assert set(named) <= set(ours)
    positional = [name for name in named if theirs[name].kind is Parameter.POSITIONAL_OR_KEYWORD]
    assert list(ours)[: len(positional)] == positional
    assert all(ours[name].kind is Parameter.POSITIONAL_OR_KEYWORD for name in positional)
    return {name for name in named if ours[name].default != theirs[name].default} - {"random_state"}


def test_the_graph_takes_the_same_arguments():
    assert not other_defaults(fd.kneighbors_graph, kneighbors_graph)


@pytest.mark.parametrize("name", THEIRS)
def test_a_class_takes_the_same_arguments(name):
    assert other_defaults(getattr(fd, name), THEIRS[name]) == OTHER_DEFAULTS.get(name, set())


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", THEIRS)
def test_a_fitted_model_has_the_same_attributes_and_methods(name):
    ours, theirs = (kind(**SETTINGS.get(name, {})).fit(X, Y) for kind in (getattr(fd, name), THEIRS[name]))
    for member in dir(theirs):
        value = getattr(theirs, member, None)
        if member.startswith("_") or value is None:
            continue
        if member.endswith("_"):
            shape = np.shape(getattr(ours, member))
            assert shape == np.shape(value) or member == "loglike_", member  # It has an entry for each step.
        elif callable(value) and not member.endswith("_request"):
            other_defaults(getattr(ours, member), value)


def test_minkas_count_is_a_numpy_integer_and_can_be_saved(tmp_path):
    ours, theirs = fd.PCA("mle").fit(X), THEIRS["PCA"]("mle").fit(X)
    assert type(ours.n_components_) is type(theirs.n_components_)
    ours.save(tmp_path / "pca.fdm")
    assert fd.load(tmp_path / "pca.fdm").n_components_ == theirs.n_components_


def test_a_given_perplexity_is_kept_while_there_are_neighbours_for_it():
    assert fd.TSNE(max_iter=1).fit(X).perplexity_ == 13
    assert fd.TSNE(perplexity=30, max_iter=1).fit(X).perplexity_ == 30
    with pytest.warns(UserWarning, match="perplexity=39, so it was lowered to 13"):
        assert fd.TSNE(perplexity=39, max_iter=1).fit(X).perplexity_ == 13


def test_a_metric_with_negative_distances_is_refused():
    with pytest.raises(ValueError, match="negative distances"):
        fd.TSNE(metric=lambda one, other: -2).fit(X)


def test_components_can_be_cut_after_the_fit():
    ours, theirs = fd.PCA(3).fit(X), THEIRS["PCA"](3).fit(X)
    for model in ours, theirs:
        model.components_ = model.components_[:2]
    assert ours.get_feature_names_out().tolist() == ["pca0", "pca1"]
    assert_allclose(ours.inverse_transform(ours.transform(X)), theirs.inverse_transform(theirs.transform(X)))
