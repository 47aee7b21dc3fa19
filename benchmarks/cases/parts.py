"""NMF, PLSA and latent Dirichlet allocation. One evaluator scores every library's answer."""

import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn import decomposition
from sklearn.feature_extraction.text import CountVectorizer

import fewdims as fd
from benchmarks.datasets import mnist, posts, tfidf
from benchmarks.harness import Case, Race
from fewdims.matrix import pool

DIVERGENCE = {"beta_loss": "kullback-leibler", "solver": "mu"}
GIBBS_SWEEPS = 200
FOLD_IN_STEPS = 50

Halves = tuple[csr_array, csr_array]  # the words of each document that are seen, and those that are hidden


@cache
def counts() -> csr_array:
    return csr_array(CountVectorizer(min_df=2, stop_words="english").fit_transform(posts()))


def digits() -> np.ndarray:
    return mnist()[:10_000] / 255


def at_entries(X: csr_array, W: np.ndarray, H: np.ndarray) -> np.ndarray:
    """W·H where X has entries."""
    rows = X.tocoo().row
    return sum(weights[rows] * part[X.indices] for weights, part in zip(W.T.copy(), H, strict=True))


def squared_error(X: Any, factors: tuple[np.ndarray, np.ndarray]) -> float:
    W, H = factors
    size = np.sum(np.square(X.data if issparse(X) else X))
    return float(size - 2 * np.vdot(X @ H.T, W) + np.vdot(W.T @ W, H @ H.T)) / 2


def divergence(X: csr_array, factors: tuple[np.ndarray, np.ndarray]) -> float:
    W, H = factors
    fitted = np.maximum(at_entries(X, W, H), np.finfo(np.float32).eps)  # as scikit-learn floors it
    return float(X.data @ np.log(X.data / fitted) - X.data.sum() + W.sum(axis=0) @ H.sum(axis=1))


def factors_of(model: Any, X: Any, fitted: bool = False) -> tuple[np.ndarray, np.ndarray]:
    with warnings.catch_warnings(action="ignore"):
        W = model.transform(X) if fitted else model.fit_transform(X)
    return W * X.sum(axis=1)[:, None] if isinstance(model, fd.PLSA) else W, model.components_


def nmf_fit(load: Callable[[], Any], k: int, ours: Any = None, **options: Any) -> Race:
    X, peer = load(), decomposition.NMF(k, random_state=0, **options)
    return Race(
        partial(factors_of, ours or fd.NMF(k, **options), X),
        {"scikit-learn": partial(factors_of, peer, X)},
        partial(divergence if options else squared_error, X),
    )


def nmf_transform(load: Callable[[], Any], k: int, **options: Any) -> Race:
    """Both libraries solve for W with the same H."""
    X, peer = load(), decomposition.NMF(k, random_state=0, **options)
    ours = fd.NMF(k, **options).fit(X)
    vars(peer).update(components_=ours.components_, n_components_=k, n_features_in_=X.shape[1])
    return Race(
        partial(factors_of, ours, X, True),
        {"scikit-learn": partial(factors_of, peer, X, True)},
        partial(divergence if options else squared_error, X),
    )


@cache
def held_out() -> tuple[csr_array, Halves]:
    """Nine posts in ten to train on, and each of the rest dealt into halves, over the training words."""
    tested = np.arange(counts().shape[0]) % 10 == 0
    X = counts()[:, counts()[~tested].sum(axis=0) > 0]
    return X[~tested], dealt(X[tested])


def dealt(X: csr_array) -> Halves:
    seen = X.sorted_indices()  # SciPy sorts when it converts, and the entries must keep their order.
    seen.data = np.random.default_rng(0).binomial(seen.data, 0.5)
    return seen, X - seen


def completion(halves: Halves, topics: np.ndarray, mixtures: np.ndarray | None = None) -> float:
    """The perplexity of the hidden halves. Without ``mixtures``, plain EM finds them from the seen halves."""
    seen, hidden = halves
    topics, k = topics / topics.sum(axis=1, keepdims=True), len(topics)
    if mixtures is None:
        mixtures, ratios = np.ones((seen.shape[0], k)), seen.astype(float)
        for _ in range(FOLD_IN_STEPS):
            ratios.data = seen.data / at_entries(seen, mixtures, topics)
            mixtures = mixtures * (ratios @ topics.T) + 1 / k
    chances = at_entries(hidden, mixtures / mixtures.sum(axis=1, keepdims=True), topics)
    return float(np.exp(-(hidden.data @ np.log(chances)) / hidden.sum()))


def tokens(X: csr_array) -> list[list[str]]:
    words = np.repeat(X.indices, X.data).astype(str)
    return [document.tolist() for document in np.split(words, X.sum(axis=1).cumsum()[:-1])]


def gibbs(documents: list[list[str]], k: int, sweeps: int = GIBBS_SWEEPS) -> Any:
    """tomotopy on every core, with our default priors held fixed."""
    import tomotopy

    model = tomotopy.LDAModel(k=k, alpha=1 / k, eta=1 / k, seed=0)
    model.optim_interval = 0
    for document in documents:
        model.add_doc(document)
    with warnings.catch_warnings(action="ignore"):
        model.train(sweeps, workers=pool.cpus())
    return model


def topics_of(model: Any) -> np.ndarray:
    if hasattr(model, "components_"):
        return model.components_
    topics = np.array([model.get_topic_word_dist(topic) for topic in range(model.k)], np.float64)
    return topics[:, np.argsort([int(word) for word in model.used_vocabs])]


def dirichlet_fit(k: int) -> Race:
    import tomotopy  # noqa: F401  # Skips the case at once where it is missing.

    X, halves = held_out()
    return Race(
        lambda: fd.LatentDirichletAllocation(k).fit(X),
        {"tomotopy": partial(gibbs, tokens(X), k)},
        lambda model: completion(halves, topics_of(model)),
    )


def dirichlet_transform(k: int) -> Race:
    """Each library folds the seen halves into its own topics."""
    X, halves = held_out()
    seen = halves[0]
    ours, peer, documents = fd.LatentDirichletAllocation(k).fit(X), gibbs(tokens(X), k), tokens(seen)
    filled = [number for number, document in enumerate(documents) if document]

    def infer() -> tuple[Any, np.ndarray]:
        mixtures = np.ones((len(documents), k))
        mixtures[filled] = peer.infer([peer.make_doc(documents[i]) for i in filled], workers=pool.cpus())[0]
        return peer, mixtures

    def transform() -> tuple[Any, np.ndarray]:
        with warnings.catch_warnings(action="ignore"):
            return ours, ours.transform(seen)

    return Race(
        transform, {"tomotopy": infer}, lambda found: completion(halves, topics_of(found[0]), found[1])
    )


CASES = [
    Case("NMF, newsgroups TF-IDF, k = 20", partial(nmf_fit, tfidf, 20), "loss", 8, 20),
    Case("NMF, MNIST 10,000 × 784, k = 32", partial(nmf_fit, digits, 32), "loss", 3, 8),
    Case("KL loss, newsgroup counts, k = 20", partial(nmf_fit, counts, 20, **DIVERGENCE), "loss", 20, 60),
    Case(
        "PLSA, newsgroup counts, k = 20",
        partial(nmf_fit, counts, 20, fd.PLSA(20), **DIVERGENCE),
        "loss",
        20,
        60,
    ),
    *(Case(f"Dirichlet topics, K = {k}", partial(dirichlet_fit, k), "perplexity", 4, 10) for k in (20, 64)),
    Case("NMF transform, newsgroups TF-IDF, k = 20", partial(nmf_transform, tfidf, 20), "loss"),
    Case("NMF transform, MNIST 10,000 × 784, k = 32", partial(nmf_transform, digits, 32), "loss"),
    Case("KL transform, newsgroup counts, k = 20", partial(nmf_transform, counts, 20, **DIVERGENCE), "loss"),
    Case("Dirichlet transform, K = 20", partial(dirichlet_transform, 20), "perplexity"),
]
