"""TextVectorizer and LSI, beside scikit-learn with the same words and an SVD as exact as ours.

A ranking is a frame, so the peers of a search make one too.
"""

import gzip
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize

import fewdims as fd
from benchmarks.datasets import path, posts
from benchmarks.survey.measure import Call, Corner, Growth
from benchmarks.survey.methods import file_calls, size
from fewdims.text import STOP_WORDS

_WORD = r"\b[^\W\d_][^\W_]+\b"


@cache
def all_lines() -> list[str]:
    return [line for post in posts() for line in post.splitlines() if 40 < len(line) < 80 and " the " in line]


def lines(count: int) -> list[str]:
    return all_lines()[:count]


def some_posts(count: int) -> list[str]:
    return posts()[::5][:count]


def books() -> list[str]:
    return ["\n".join(posts()[start:2_500:10]) for start in range(10)]


def accented() -> list[str]:
    return [post.replace("e ", "é ").replace("'", "’") for post in some_posts(1_000)]


def headlines(count: int) -> list[str]:
    with gzip.open(path("text/headlines-zh.tsv.gz")) as file:
        return pd.read_csv(file, sep="\t", quoting=3)["text"].tolist()[:: 10_000 // count]


def chinese_words(text: str) -> list[str]:
    import rjieba

    return [word for word in rjieba.cut(text.lower()) if word.isalpha() and word not in STOP_WORDS]


def peer_vectorizer(texts: Any, weighting: str = "tfidf", dictionary: Any = None, **options: Any) -> Any:
    """Entries of a dictionary become alternatives in the pattern of a word."""
    if max(texts[0]) > "\u3400":
        options |= {"analyzer": chinese_words}
    else:
        options |= {"token_pattern": "|".join([*(dictionary or ()), _WORD]), "stop_words": [*STOP_WORDS]}
    kind = CountVectorizer if weighting == "counts" else partial(TfidfVectorizer, sublinear_tf=True)
    n_filled = sum(map(bool, map(fd.TextVectorizer().build_analyzer(), texts[:2_000])))
    return kind(min_df=1 if n_filled < 1_000 else 2, **options)


def each_call(name: str, ours: Any, peer: Any, given: Any, figure: Callable[[Any], float]) -> Call:
    mine, theirs = (partial(getattr(model, name.partition(" ")[0]), given) for model in (ours, peer))
    return Call(name, mine, {"scikit-learn": theirs}, figure)


def vectorizer(make: Callable[[], Any], *methods: str, **options: Any) -> Iterator[Call]:
    """A figure counts the terms of each text."""
    texts = make()
    ours, peer = fd.TextVectorizer(**options), peer_vectorizer(texts, **options)
    yield each_call("fit_transform", ours, peer, texts, lambda rows: rows.nnz)
    rows, _ = (model.fit_transform(texts) if methods else None for model in (ours, peer))
    for method in methods:
        if method == "fit":
            yield each_call(method, ours, peer, texts, lambda model: len(model.vocabulary_))
        elif method == "save":
            yield from file_calls(ours, peer, lambda model: len(model.vocabulary_))
        elif method == "inverse_transform":
            peers = {"scikit-learn": partial(peer.inverse_transform, peer.transform(texts))}
            yield Call(method, partial(ours.inverse_transform, rows), peers, lambda t: sum(map(len, t)))
        else:
            given = texts if method == "transform" else texts[:1]
            yield each_call(method, ours, peer, given, lambda rows: rows.nnz)


def lsi(make: Callable[[], Any], k: int, *methods: str) -> Iterator[Call]:
    texts, ours = make(), fd.LSI(k)
    peer = make_pipeline(peer_vectorizer(texts, dtype=np.float32), TruncatedSVD(k, algorithm="arpack"))
    yield each_call("fit_transform", ours, peer, texts, size)
    vectors = normalize(peer.fit_transform(texts)) if methods and ours.fit(texts) else None
    for method in methods:
        if method == "save":
            yield from file_calls(ours, (peer, vectors), lambda _: len(vectors))
        elif method == "search":
            yield from searches(ours, peer, vectors, texts)
        else:
            yield each_call(method, ours, peer, texts if method == "transform" else texts[:1], size)


def searches(ours: Any, peer: Any, vectors: np.ndarray, texts: list[str]) -> Iterator[Call]:
    """A figure is the mean cosine of the ten nearest."""
    import faiss

    faiss.omp_set_num_threads(1)  # Waking its threads can take longer than a search.

    def searcher(rows: np.ndarray, names: np.ndarray) -> Callable[[np.ndarray, int], pd.DataFrame]:
        index = faiss.IndexFlatIP(rows.shape[1])
        index.add(rows)

        def nearest(query: np.ndarray, skipped: int) -> pd.DataFrame:
            scores, found = (row[0, skipped:] for row in index.search(query, 10 + skipped))
            return pd.DataFrame({"found": names[found], "score": scores})

        return nearest

    def call(name: str, given: Any, theirs: Callable[[], Any]) -> Call:
        return Call(name, partial(getattr(ours, name), given), {"faiss": theirs}, lambda f: f["score"].mean())

    terms, query = normalize(peer[1].components_.T * peer[1].singular_values_), "a probe in orbit"
    documents, column = searcher(vectors, np.arange(len(vectors))), peer[0].vocabulary_["space"]
    words = searcher(terms, peer[0].get_feature_names_out())
    yield call("search", query, lambda: documents(normalize(peer.transform([query])), 0))
    yield call("similar_documents", 7, lambda: documents(vectors[7:8], 1))
    yield call("similar_terms", "space", lambda: words(terms[column : column + 1], 1))

    def add_each() -> int:
        ours.vectors_ = ours.vectors_[: len(texts)]
        return len([ours.add([text]) for text in texts[:50]][-1].vectors_)

    def add_to_faiss() -> int:
        index = faiss.IndexFlatIP(vectors.shape[1])
        index.add(vectors)
        for text in texts[:50]:
            index.add(normalize(peer.transform([text])))
        return index.ntotal

    yield Call("add 50, one at a time", add_each, {"faiss": add_to_faiss}, float)


def corner(name: str, calls: Callable[..., Iterator[Call]], *args: Any, **options: Any) -> Corner:
    return Corner(name, partial(calls, *args, **options))


ALL, ONE = "transform", "transform one text"
PHRASES = ["new york", "hard disk", "space shuttle", "united states"]

CORNERS = [
    corner("10 lines", vectorizer, partial(lines, 10), "fit", ALL, ONE, "inverse_transform"),
    corner("400 lines", vectorizer, partial(lines, 400), ALL),
    corner(
        "2,000 posts", vectorizer, partial(some_posts, 2_000), "fit", ALL, ONE, "inverse_transform", "save"
    ),
    corner("40,000 lines in a series", vectorizer, lambda: pd.Series(lines(40_000)), weighting="counts"),
    corner("10 books", vectorizer, books, ONE),
    corner("1,000 accented posts", vectorizer, accented),
    corner("1,000 posts, pairs of words", vectorizer, partial(some_posts, 1_000), ALL, ngram_range=(1, 2)),
    corner("1,000 posts, phrases", vectorizer, partial(some_posts, 1_000), dictionary=PHRASES),
    corner("5,000 headlines", vectorizer, partial(headlines, 5_000), ALL, ONE),
    corner("LSI 30 lines", lsi, partial(lines, 30), 5, ONE),
    corner("LSI 1,000 posts", lsi, partial(some_posts, 1_000), 50, ALL, ONE, "search", "save"),
    corner("LSI 200 posts, k = 180", lsi, partial(some_posts, 200), 180),
    corner("LSI 40,000 lines", lsi, partial(lines, 40_000), 100, ALL, "search"),
    corner("LSI 2,000 headlines", lsi, partial(headlines, 2_000), 50, ALL),
]

GROWTHS = [
    Growth("texts to count", lambda n: partial(fd.TextVectorizer().fit_transform, posts()[:n]), 1_100),
    Growth("texts to index", lambda n: partial(fd.LSI(50).fit, lines(n)), 4_000),
]
