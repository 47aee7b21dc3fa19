"""`fewdims topics`."""

from typing import Any

import fewdims as fd
from fewdims import io

from .command import command
from .corpus import Words, corpus_options, corpus_recipe, read_corpus_like
from .options import choice_option, count_option, seed_option
from .outputs import Outputs, output_options
from .reading import Source
from .recipe import NewRows

# Each method's estimator, and the weighting that it needs.
_METHODS = {
    "dirichlet": ("LatentDirichletAllocation", "counts"),
    "plsa": ("PLSA", "counts"),
    "nmf": ("NMF", "tfidf"),
}
_USUAL_TOPICS = 10


@command()
@count_option(f"Topics to find.  [default: {_USUAL_TOPICS}, or a third as many as there are documents]")
@choice_option(
    "--method", _METHODS, "Latent Dirichlet allocation, PLSA, or NMF of TF-IDF, which suits short texts."
)
@seed_option
@output_options("each document's topics", charts=["words", "shares", "labels"])
@corpus_options
def topics(source: Source, words: Words, outputs: Outputs, k: int | None, method: str, seed: int) -> None:
    """Topics of texts in English or Chinese.

    FILE is a folder of text files, a file with a document on each line, or a table with a column of text.
    """
    from fewdims.persistence.pipeline import with_steps
    from fewdims.report.topics import by_document, describe
    from fewdims.text.topics import fit_to_texts

    name, weighting = _METHODS[method]
    vectorizer = words.vectorizer(weighting)
    corpus = io.read_corpus(source.file, source, text=words.text)
    n_documents = sum(bool(text.strip()) for text in corpus.texts)
    model = getattr(fd, name)(k or min(_USUAL_TOPICS, -(-n_documents // 3)), random_state=seed)
    found = fit_to_texts(model, vectorizer, corpus.texts)
    outputs.deliver(
        describe(model, corpus, found),
        rows=lambda: by_document(corpus, found),
        model=with_steps([("vectorizer", vectorizer)], model),
        recipe=corpus_recipe(source, corpus),
    )


def apply_model(model: Any, new: NewRows, outputs: Outputs) -> None:
    from fewdims.report.topics import by_document, describe_new
    from fewdims.text.topics import apply_to_texts

    corpus = read_corpus_like(model, new.source)
    found = apply_to_texts(model, corpus.texts)
    outputs.deliver(describe_new(model, corpus, found), rows=lambda: by_document(corpus, found))
