"""NMF, topic models, LSI and search. Iterative peers stop once they reach our objective."""

import os
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from sklearn.decomposition import NMF, TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.metrics import normalized_mutual_info_score
from sklearn.preprocessing import normalize

import fewdims as fd
from benchmarks.case import Case, Measure, Race
from benchmarks.datasets import mnist, path, posts, scratch, tfidf
from benchmarks.harness import fewest_iterations
from benchmarks.programs import run_command, run_script

LOSS = Measure("loss", "lower", rtol=2e-3)
PERPLEXITY = Measure("perplexity", "lower", rtol=0.01)
FOUND = Measure("found in the top ten", "higher", rtol=0.05)
NMI = Measure("NMI with the groups", "higher", rtol=0.02)
TOPICS_SCRIPT = """
import sys, numpy, pandas
from sklearn.decomposition import LatentDirichletAllocation
from sklearn.feature_extraction.text import CountVectorizer
texts = pandas.read_json(sys.argv[1], lines=True)["text"]
counts = CountVectorizer(min_df=2, stop_words="english").fit_transform(texts)
numpy.save("topics.npy", LatentDirichletAllocation(20, n_jobs=-1, random_state=0).fit_transform(counts))
"""
Factors = tuple[np.ndarray, np.ndarray]


def counts() -> csr_array:
    return csr_array(CountVectorizer(min_df=2, stop_words="english").fit_transform(posts()))


def at_entries(X: csr_array, W: np.ndarray, H: np.ndarray) -> np.ndarray:
    """W·H where X has entries."""
    rows = X.tocoo().row
    return sum(weights[rows] * part[X.indices] for weights, part in zip(W.T.copy(), H, strict=True))


def squared_error(X: np.ndarray | csr_array, factors: Factors) -> float:
    W, H = factors
    return float((X * X).sum() - 2 * np.vdot(X @ H.T, W) + np.vdot(W.T @ W, H @ H.T)) / 2


def divergence(X: csr_array, factors: Factors) -> float:
    W, H = factors
    fitted = np.maximum(at_entries(X, W, H), np.finfo(np.float32).eps)  # as scikit-learn floors it
    return float(X.data @ np.log(X.data / fitted) - X.data.sum() + W.sum(axis=0) @ H.sum(axis=1))


def nmf(load: Callable[[], np.ndarray | csr_array], k: int, **options: str) -> Race:
    X = load()
    loss = partial(divergence if options else squared_error, X)

    def factors(model: NMF) -> Factors:
        return model.fit_transform(X), model.components_

    def peer(max_iter: int) -> Factors:
        return factors(NMF(k, max_iter=max_iter, random_state=0, **options))

    ours = partial(factors, fd.NMF(k, **options))
    goal = loss(ours())
    # The peer's multiplicative updates are too slow to search for a count.
    n_iter = 50 if options else fewest_iterations(lambda n: LOSS.passes(loss(peer(n)), goal), 200)
    return Race(ours, {f"scikit-learn, {n_iter} iterations": partial(peer, n_iter)}, loss)


def perplexity(X: csr_array, topics: np.ndarray) -> float:
    """Of half of each document's words, from topic mixtures that EM fits to the other half."""
    seen = X.sorted_indices()
    seen.data = np.random.default_rng(0).binomial(seen.data, 0.5)
    hidden = X - seen
    topics, k = normalize(topics, "l1"), len(topics)
    mixtures, ratios = np.ones((X.shape[0], k)), seen.astype(float)
    for _ in range(50):
        ratios.data = seen.data / at_entries(seen, mixtures, topics)
        mixtures = mixtures * (ratios @ topics.T) + 1 / k
    probabilities = at_entries(hidden, normalize(mixtures, "l1"), topics)
    return float(np.exp(-(hidden.data @ np.log(probabilities)) / hidden.sum()))


def dirichlet(k: int) -> Race:
    import tomotopy

    X = counts()
    tested = np.arange(X.shape[0]) % 10 == 0
    X = X[:, X[~tested].sum(axis=0) > 0]
    train, score = X[~tested], partial(perplexity, X[tested])
    words = np.repeat(train.indices, train.data).astype(str)
    documents = [document.tolist() for document in np.split(words, train.sum(axis=1).cumsum()[:-1])]

    def ours() -> np.ndarray:
        return fd.LatentDirichletAllocation(k).fit(train).components_

    def gibbs(sweeps: int) -> np.ndarray:
        model = tomotopy.LDAModel(k=k, alpha=1 / k, eta=1 / k, seed=0)
        model.optim_interval = 0
        for document in documents:
            model.add_doc(document)
        model.train(sweeps, workers=os.cpu_count())
        topics = np.array([model.get_topic_word_dist(topic) for topic in range(k)], np.float64)
        return topics[:, np.argsort([int(word) for word in model.used_vocabs])]

    goal = score(ours())
    sweeps = next((n for n in (50, 100) if PERPLEXITY.passes(score(gibbs(n)), goal)), 200)
    return Race(ours, {f"tomotopy, {sweeps} sweeps": partial(gibbs, sweeps)}, score)


def lsi() -> Race:
    """The figure is the share of a post's ten nearest that are of its group, over every fifth post."""
    texts = posts()
    groups = pd.factorize(pd.read_json(path("text/newsgroups.jsonl.gz"), lines=True)["group"])[0]

    def peer() -> np.ndarray:
        vectorizer = TfidfVectorizer(min_df=2, sublinear_tf=True, stop_words="english", dtype=np.float32)
        return TruncatedSVD(100, random_state=0).fit_transform(vectorizer.fit_transform(texts))

    def agreement(vectors: np.ndarray) -> float:
        vectors, asked = normalize(vectors), np.arange(0, len(vectors), 5)
        cosines = vectors[asked] @ vectors.T
        cosines[np.arange(len(asked)), asked] = -2
        return np.mean(groups[np.argpartition(-cosines, 10)[:, :10]] == groups[asked, None])

    return Race(lambda: fd.LSI(100).fit(texts).vectors_, {"scikit-learn": peer}, agreement)


def search(n_documents: int = 1_000_000) -> Race:
    """A hundred queries of 1 to 5 words. The figure is the share that find their document in the top ten.

    Each made-up document joins two runs of ten words from the posts.
    """
    import bm25s

    random, analyze = np.random.default_rng(0), fd.TextVectorizer().build_analyzer()
    words = [word for post in posts() for word in analyze(post)]
    starts = random.integers(len(words) - 10, size=(n_documents, 2)).tolist()
    documents = [words[first : first + 10] + words[second : second + 10] for first, second in starts]
    sources = random.choice(n_documents, 100)
    queries = [
        " ".join(random.choice(documents[at], 1 + n % 5, replace=False)) for n, at in enumerate(sources)
    ]
    model = fd.LSI(100).fit(map(" ".join, documents[:50_000])).add(map(" ".join, documents[50_000:]))
    peer = bm25s.BM25(backend="numba")
    peer.index(documents, show_progress=False)
    peer.retrieve([documents[0]], k=10, show_progress=False)  # It compiles its kernels.

    def by_peer() -> list[np.ndarray]:
        return [peer.retrieve([query.split()], k=10, show_progress=False).documents[0] for query in queries]

    return Race(
        lambda: [model.search(query)["document"].to_numpy() for query in queries],
        {"bm25s": by_peer},
        lambda found: np.mean([source in hits for source, hits in zip(sources, found, strict=True)]),
    )


def topics_command() -> Race:
    """From the file to each post's main topic, with the count chosen. The peer is told that it is 20."""
    file = path("text/newsgroups.jsonl.gz")
    groups = pd.read_json(file, lines=True)["group"]

    def ours() -> np.ndarray:
        run_command("topics", file, "-o", "topics.npy")
        return np.load(scratch() / "topics.npy")

    def peer() -> np.ndarray:
        run_script(TOPICS_SCRIPT, file)
        return np.load(scratch() / "topics.npy")

    return Race(
        ours, {"scikit-learn": peer}, lambda W: normalized_mutual_info_score(groups, W.argmax(axis=1))
    )


CASES = [
    Case("NMF, TF-IDF, k = 20", "estimator", partial(nmf, tfidf, 20), LOSS, 2),
    Case(
        "NMF, MNIST 5,000 × 784, k = 32",
        "estimator",
        partial(nmf, lambda: mnist()[:5_000] / 255, 32),
        LOSS,
        2,
    ),
    Case(
        "NMF, Kullback-Leibler, word counts, k = 20",
        "estimator",
        partial(nmf, counts, 20, beta_loss="kullback-leibler", solver="mu"),
        LOSS,
        2,
    ),
    Case(
        "Latent Dirichlet allocation, 10,000 posts, k = 20",
        "estimator",
        partial(dirichlet, 20),
        PERPLEXITY,
        2,
    ),
    Case(
        "LSI from raw text, 11,314 posts, k = 100",
        "estimator",
        lsi,
        Measure("neighbours in the group", "higher", 0.01),
        1.5,
    ),
    Case("Search, 100 queries over 1M documents", "estimator", search, FOUND, 1, large=True),
    Case("Topics of 11,314 posts", "command", topics_command, NMI, max_seconds=30, large=True),
]
