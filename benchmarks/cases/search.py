"""LSI from raw text, and search. Each library cuts words by its own rules, as its users would have it."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize

import fewdims as fd
from benchmarks.datasets import path, posts
from benchmarks.harness import Case, Race

K = 100


def ours(texts: list[str]) -> Any:
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # A few posts are blank.
        return fd.LSI(K).fit(texts)


def by_scikit_learn(texts: list[str], **words: Any) -> np.ndarray:
    from sklearn.decomposition import TruncatedSVD
    from sklearn.feature_extraction.text import TfidfVectorizer

    rows = TfidfVectorizer(min_df=2, sublinear_tf=True, dtype=np.float32, **words).fit_transform(texts)
    return TruncatedSVD(K, random_state=0).fit_transform(rows)


def by_gensim(texts: list[str]) -> np.ndarray:
    from gensim import corpora, models, similarities, utils
    from gensim.parsing.preprocessing import STOPWORDS

    words = [[word for word in utils.simple_preprocess(text) if word not in STOPWORDS] for text in texts]
    dictionary = corpora.Dictionary(words)
    dictionary.filter_extremes(no_below=2, no_above=1.0)
    counts = [dictionary.doc2bow(document) for document in words]
    rows = list(models.TfidfModel(counts, smartirs="lfc")[counts])
    model = models.LsiModel(rows, K, dictionary, dtype=np.float32, random_seed=0)
    return similarities.MatrixSimilarity(model[rows], num_features=K, corpus_len=len(rows)).index


def agreement(vectors: np.ndarray, groups: pd.Series) -> float:
    """The share of a document's ten nearest that are of its group, over every fifth document."""
    vectors, codes, asked = normalize(vectors), pd.factorize(groups)[0], np.arange(0, len(vectors), 5)
    cosines = vectors[asked] @ vectors.T
    cosines[np.arange(len(asked)), asked] = -2
    return float(np.mean(codes[np.argpartition(-cosines, 10)[:, :10]] == codes[asked, None]))


def english() -> Race:
    texts, groups = posts(), pd.read_json(path("text/newsgroups.jsonl.gz"), lines=True)["group"]
    peers = {
        "scikit-learn": lambda: by_scikit_learn(texts, stop_words="english"),
        "gensim": lambda: by_gensim(texts),
    }
    return Race(lambda: ours(texts).vectors_, peers, lambda vectors: agreement(vectors, groups))


def chinese() -> Race:
    import rjieba

    table = pd.read_csv(path("text/headlines-zh.tsv.gz"), sep="\t", quoting=3)
    texts = table["text"].tolist()
    peers = {"scikit-learn": lambda: by_scikit_learn([" ".join(rjieba.cut(text)) for text in texts])}
    return Race(lambda: ours(texts).vectors_, peers, lambda vectors: agreement(vectors, table["section"]))


def one_search(n_documents: int = 1_000_000) -> Race:
    """Each document blends two posts. Ours starts from the query's text, and gensim from its vector."""
    from gensim.similarities import MatrixSimilarity

    model, query = ours(posts()), "launching a probe into orbit around the moon"
    pairs = np.random.default_rng(0).integers(len(model.vectors_), size=(2, n_documents))
    model.vectors_ = normalize(model.vectors_[pairs[0]] + model.vectors_[pairs[1]] / 2, copy=False)
    vector = normalize(model.transform([query]))[0]
    peer = MatrixSimilarity(None, num_features=K, corpus_len=n_documents)
    peer.index = model.vectors_

    def by_peer() -> np.ndarray:
        # This is faster than its own num_best.
        return np.argpartition(peer[vector], -10)[-10:]

    return Race(
        lambda: model.search(query)["document"].to_numpy(),
        {"gensim": by_peer},
        lambda found: float(np.mean(model.vectors_[found] @ vector)),
    )


CASES = [
    Case("LSI from raw text, 11,314 posts, k = 100", english, "neighbours in the group", 1.5, 3),
    Case("LSI from raw text, 10,000 Chinese headlines, k = 100", chinese, "neighbours in the section"),
    Case("One search in 1M documents", one_search, "mean cosine of the ten", 1, 2),
]
