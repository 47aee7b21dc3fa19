"""`fewdims topics`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from fewdims import io

from .command import command
from .corpus import Words, corpus_options, corpus_recipe, read_new_corpus
from .options import choice_option, count_option, seed_option
from .outputs import Outputs, output_options
from .reading import Source
from .recipe import NewRows

if TYPE_CHECKING:
    from fewdims.persistence.pipeline import CommandModel
    from fewdims.text.topic_fit import Method

# A word that only one document holds tells nothing of topics, and a model file must not give it away.
_MIN_DF = 2


@command()
@count_option("Topics to find; auto chooses by cross-validation.", "auto", default="auto")
@choice_option(
    "--method",
    ["auto", "dirichlet", "plsa", "nmf"],
    "Latent Dirichlet allocation, PLSA or NMF; auto takes NMF for short texts, and otherwise the first.",
)
@seed_option
@output_options("each document's topics", charts=["words", "shares", "labels", "count"])
@corpus_options(usual_min_df=str(_MIN_DF))
def topics(
    source: Source,
    words: Words,
    outputs: Outputs,
    k: int | Literal["auto"],
    method: Method | Literal["auto"],
    seed: int,
) -> None:
    """Topics of texts in English or Chinese.

    FILE is a folder of text files, a file with a document on each line, or a table with a column of text.
    """
    from fewdims.persistence.pipeline import with_steps
    from fewdims.reports.topics import by_document, describe
    from fewdims.text.topic_fit import fit_to_texts

    vectorizer = words.vectorizer(_MIN_DF)
    corpus = io.read_corpus(source.file, source, text=words.text)
    fit = fit_to_texts(
        corpus.texts, vectorizer, None if method == "auto" else method, None if k == "auto" else k, seed
    )
    outputs.deliver(
        describe(fit, corpus),
        rows=lambda: by_document(corpus, fit.summary),
        model=with_steps([("vectorizer", vectorizer)], fit.model),
        recipe=corpus_recipe(source, corpus),
    )


def apply_model(model: CommandModel, new: NewRows, outputs: Outputs) -> None:
    from fewdims.reports.topics import by_document, describe_new
    from fewdims.text.topic_fit import apply_to_texts

    corpus = read_new_corpus(new)
    vectorizer, estimator = model[0], model[-1]
    summary = apply_to_texts(corpus.texts, vectorizer, estimator)
    outputs.deliver(describe_new(summary, corpus, vectorizer), rows=lambda: by_document(corpus, summary))
