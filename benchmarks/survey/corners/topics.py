"""PLSA and latent Dirichlet allocation, on corpora drawn from the model.

PLSA's figure is its loss. That of Dirichlet topics is their perplexity on new documents, by one evaluator.
Each peer stops as soon as it has matched our figure.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sklearn import decomposition

import fewdims as fd
from benchmarks.cases.parts import DIVERGENCE, GIBBS_SWEEPS, completion, dealt, gibbs, tokens, topics_of
from benchmarks.survey.corners.nmf import factors, loss_on, matched_peer
from benchmarks.survey.inputs import frame
from benchmarks.survey.measure import Call, Corner, Growth
from benchmarks.survey.methods import file_calls, size
from fewdims.matrix import pool

_STRIDE, _AS_GOOD = 10, 1.01


def corpus(n_documents: int, n_words: int, k: int, length: int, seed: int = 7) -> csr_array:
    """Topics share a Zipf law, and each favours its own words. They are the same for every seed."""
    topics = np.random.default_rng(1).gamma(0.2, size=(k, n_words)) / np.arange(10, n_words + 10)
    rng = np.random.default_rng(seed)
    sizes = rng.multinomial(rng.poisson(length, n_documents) + 1, rng.dirichlet([2 / k] * k, n_documents))
    rows = np.concatenate([np.repeat(np.arange(n_documents), column) for column in sizes.T])
    words = [rng.choice(n_words, n, p=p / p.sum()) for n, p in zip(sizes.sum(axis=0), topics, strict=True)]
    places = rows.astype(np.int32), np.concatenate(words).astype(np.int32)
    return csr_array((np.ones(len(rows), int), places), (n_documents, n_words))


def split(n_documents: int, n_words: int, k: int, length: int) -> tuple[csr_array, csr_array]:
    """Documents to train on and new ones, over the words of the first."""
    X, new = corpus(n_documents, n_words, k, length), corpus(max(10_000 // length, 20), n_words, k, length, 8)
    return X[:, X.sum(axis=0) > 0], new[:, X.sum(axis=0) > 0]


def plsa(shape: tuple[int, ...], store: Callable[[Any], Any], *methods: str) -> Iterator[Call]:
    X, k = split(*shape)[0], shape[2]
    given, ours, loss = store(X), fd.PLSA(k), loss_on(X, DIVERGENCE)

    def scored(rows: csr_array, found: tuple[Any, Any]) -> float:
        lengths = rows.sum(axis=1) / np.maximum(found[0] @ found[1].sum(axis=1), 1e-300)
        return (loss if rows is X else loss_on(rows, DIVERGENCE))((found[0] * lengths[:, None], found[1]))

    peer, found = decomposition.NMF(k, random_state=0, **DIVERGENCE), factors(ours, given)
    if shape != SHORT:  # There it never matches ours, and takes long to show that.
        peer = matched_peer(given, k, scored(X, found), DIVERGENCE)
    peers = {"scikit-learn": partial(factors, peer, given)}
    yield Call("fit_transform", partial(factors, ours, given), peers, partial(scored, X))
    peer.set_params(max_iter=1).fit(given).set_params(max_iter=200).components_ = ours.components_
    for method in methods:
        if method == "save":
            yield from file_calls(ours, peer, lambda model: size(model.components_))
            continue
        rows, counts = (given, X) if method == "transform" else (given[:1], X[:1])
        peers = {"scikit-learn": partial(peer.transform, rows)}
        figure = partial(lambda counts, W: scored(counts, (W, ours.components_)), counts)
        yield Call(method, partial(ours.transform, rows), peers, figure)


def dirichlet(shape: tuple[int, ...], store: Callable[[Any], Any], *methods: str) -> Iterator[Call]:
    (X, new), k = split(*shape), shape[2]
    given, documents, halves = store(X), tokens(X), dealt(new)
    ours = fd.LatentDirichletAllocation(k).fit(given)

    def perplexity(model: Any) -> float:
        return completion(halves, topics_of(model))

    sweeps = GIBBS_SWEEPS
    if shape not in (LONG, MANY):  # As for PLSA's short documents.
        sampler, enough = gibbs(documents, k, _STRIDE), _AS_GOOD * perplexity(ours)
        while (sweeps := sampler.global_step) < GIBBS_SWEEPS and perplexity(sampler) > enough:
            sampler.train(_STRIDE, workers=pool.cpus())
    peers = {f"tomotopy, {sweeps} sweeps": partial(gibbs, documents, k, sweeps)}
    yield Call("fit", partial(ours.fit, given), peers, perplexity)
    yield from on_new_documents(ours, store, new, methods)


def on_new_documents(ours: Any, store: Callable[[Any], Any], new: csr_array, methods: Any) -> Iterator[Call]:
    """scikit-learn gets our topics. Its perplexity and score are of a bound, so those figures differ."""
    peer = decomposition.LatentDirichletAllocation(ours.n_components, max_iter=0).fit(store(new[:2]))
    peer.components_, peer.exp_dirichlet_component_ = ours.components_, ours.exp_dirichlet_component_
    for method in methods:
        name, _, one_row = method.partition(" ")
        if name == "save":
            yield from file_calls(ours, peer, lambda model: size(model.components_))
            continue
        rows = new[:1] if one_row else new
        halves = dealt(rows)
        given = store(halves[0] if name == "transform" else rows)
        figure = partial(completion, halves, ours.components_) if name == "transform" else float
        mine, theirs = (partial(getattr(model, name), given) for model in (ours, peer))
        yield Call(method, mine, {"scikit-learn": theirs}, figure)


def batches(n_batches: int, shape: tuple[int, ...]) -> Iterator[Call]:
    (X, new), k = split(*shape), shape[2]
    parts = [X[start::n_batches] for start in range(n_batches)]

    def fitted(kind: Any) -> np.ndarray:
        model = kind(k, total_samples=X.shape[0], random_state=0)
        for part in parts:
            model.partial_fit(part)
        return model.components_

    peers = {"scikit-learn": partial(fitted, decomposition.LatentDirichletAllocation)}
    figure = partial(completion, dealt(new))
    yield Call("partial_fit", partial(fitted, fd.LatentDirichletAllocation), peers, figure)


def corner(name: str, calls: Callable[..., Iterator[Call]], *args: Any) -> Corner:
    return Corner(name, partial(calls, *args))


def as_frame(X: csr_array) -> Any:
    return frame(X.toarray())


ALL, ONE, CSR, CSC, DENSE = "transform", "transform one row", csr_array, csr_array.tocsc, csr_array.toarray
# Documents, words in the vocabulary, topics, and words in a document.
TINY, SMALL, SHORT = (30, 50, 3, 20), (500, 1_000, 10, 60), (30_000, 3_000, 10, 8)
LONG, FULL, MANY = (60, 20_000, 5, 5_000), (1_500, 100, 8, 200), (1_000, 3_000, 150, 100)

CORNERS = [
    corner("PLSA 30 documents", plsa, TINY, CSR, ALL),
    corner("PLSA 500 documents", plsa, SMALL, CSR, ALL, ONE, "save"),
    corner("PLSA short documents, CSC", plsa, SHORT, CSC),
    corner("PLSA long documents", plsa, LONG, CSR, ALL, ONE),
    corner("PLSA dense array", plsa, FULL, DENSE, ALL),
    corner("Dirichlet 30 documents", dirichlet, TINY, CSR, ONE),
    corner("Dirichlet 500 documents", dirichlet, SMALL, CSR, ALL, ONE, "perplexity", "score", "save"),
    corner("Dirichlet short documents, CSC", dirichlet, SHORT, CSC, ALL),
    corner("Dirichlet long documents", dirichlet, LONG, CSR, ALL, ONE),
    corner("Dirichlet dense frame", dirichlet, FULL, as_frame, ALL),
    corner("Dirichlet K = 150", dirichlet, MANY, CSR, ALL, ONE, "perplexity"),
    corner("Dirichlet 30 batches of 10", batches, 30, (300, 5_000, 10, 60)),
    corner("Dirichlet 4 batches of 1,000", batches, 4, (4_000, 5_000, 20, 60)),
]


def fitting(kind: Any) -> Callable[[int], Callable[[], Any]]:
    return lambda n: partial(kind(10).fit, corpus(n, 5_000, 10, 60))


GROWTHS = [
    Growth("PLSA documents", fitting(fd.PLSA), 3_000),
    Growth("Dirichlet documents", fitting(fd.LatentDirichletAllocation), 3_000),
]
