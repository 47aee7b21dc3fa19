"""The topics of a corpus. They are numbered from 1, the largest first."""

from typing import Any

import numpy as np
import pandas as pd

from fewdims import plot
from fewdims.io import Corpus
from fewdims.text.topics import TopicSummary

from .corpus import corpus_facts, in_brief, what_was_read
from .dataset import by_row, labels_of
from .findings import Figure, Findings, Section, Table
from .words import counted, numbered

_METHODS = {
    "LatentDirichletAllocation": "latent Dirichlet allocation",
    "PLSA": "probabilistic latent semantic analysis",
    "NMF": "non-negative factorisation of TF-IDF",
}
_MOST_LABELS = 60
_ALIKE = 0.98  # a cosine
_WORDS_IN_WORKBOOK = 50


def describe(model: Any, corpus: Corpus, topics: TopicSummary) -> Findings:
    summary = _summary(model, topics).assign(NPMI=topics.coherence())[["share", "NPMI", "words"]]
    typical = _typical(corpus, topics)
    found = f"Found {counted(len(summary), 'topic')} by {_METHODS[type(model).__name__]}, numbered by size."
    if summary["NPMI"].notna().any():
        found += f" Their mean coherence (NPMI) is {summary['NPMI'].mean():.3f}."
    note = (
        "The share is of all the words in the corpus. NPMI says how often a topic's ten words meet in one "
        "document: −1 is never, 0 is chance and 1 is always."
    )
    return Findings(
        "Topics",
        cautions=_twin_cautions(model),
        read=what_was_read(corpus, model.vectorizer_),
        found=[found, Table("Topics", summary, note, {"share": ".1%", "NPMI": ".3f"})],
        details=[
            Section("The topics", [_words_figure(model, topics), _shares_figure(summary)]),
            Section("The documents", [_typical_table(typical), *_label_figures(corpus, topics)]),
        ],
        appendix=[
            Table("Words", lambda: _long_lists(model, topics)),
            Table("Documents", lambda: by_document(corpus, topics)),
        ],
        accuracy=f"Ran {counted(model.n_iter_, 'round')}. Other topics may fit as well as these.",
        facts=corpus_facts(corpus, model.vectorizer_)
        | {"topics": _topic_facts(model, topics, summary, typical), "mean_npmi": summary["NPMI"].mean()},
    )


def _twin_cautions(model: Any) -> list[str]:
    """A caution if two topics have nearly the same words."""
    products = model.components_ @ model.components_.T
    squares = np.diag(products)
    pairs = np.argwhere(np.triu(products > _ALIKE * np.sqrt(np.outer(squares, squares)), 1)) + 1
    other = "" if type(model).__name__ == "NMF" else ", or for short texts try --method nmf"
    return [f"Topics {a} and {b} are nearly the same. Ask for fewer{other}." for a, b in pairs[:1]]


def describe_new(model: Any, corpus: Corpus, topics: TopicSummary) -> Findings:
    summary, rows = _summary(model, topics), by_document(corpus, topics)

    def main_topics() -> pd.DataFrame:
        numbers = pd.RangeIndex(1, len(rows) + 1, name="document")
        main = {"topic": _main_topics(topics).array, "share": topics.mixtures.max(axis=1)}
        return pd.DataFrame(main).join(in_brief(corpus, range(len(rows)))).set_axis(numbers)

    return Findings(
        "Topics of new documents",
        read=what_was_read(corpus, model.vectorizer_),
        found=[
            "The topics keep the model's numbers; -o writes every document's share of each.",
            Table("Topics", summary, "The share is of the words in these documents.", ".1%"),
            Table("Main topics", main_topics, formats={"share": ".0%", "topic": "d"}),
        ],
        details=[Section("The topics", [_shares_figure(summary, "rows"), *_label_figures(corpus, topics)])],
        appendix=[Table("Documents", rows)],
        facts=corpus_facts(corpus, model.vectorizer_)
        | {"row_names": corpus.rows.row_names, "main_topic": _main_topics(topics), "scores": topics.mixtures},
    )


def by_document(corpus: Corpus, topics: TopicSummary) -> pd.DataFrame:
    """Each document's share of every topic. Its main topic goes with its name and label, in the index."""
    rows = by_row(corpus.rows, topics.mixtures, numbered("topic", topics.mixtures.shape[1]))
    return rows.set_index(_main_topics(topics), append=any(rows.index.names))


def _main_topics(topics: TopicSummary) -> pd.Index:
    """Blank for a document that has none."""
    numbers = pd.arrays.IntegerArray(topics.mixtures.argmax(axis=1) + 1, ~topics.mixtures.any(axis=1))
    return pd.Index(numbers, name="main_topic")


def _word_lists(model: Any, topics: TopicSummary, count: int = 10) -> list[pd.Series]:
    lists = zip(topics.words, topics.top_words(count), strict=True)
    return [pd.Series(row[top], model.vectorizer_.terms_[top]) for row, top in lists]


def _summary(model: Any, topics: TopicSummary) -> pd.DataFrame:
    words = [", ".join(weights.index) for weights in _word_lists(model, topics)]
    return pd.DataFrame(
        {"share": topics.shares, "words": words}, pd.RangeIndex(1, len(words) + 1, name="topic")
    )


def _long_lists(model: Any, topics: TopicSummary) -> pd.DataFrame:
    lists = dict(enumerate(_word_lists(model, topics, _WORDS_IN_WORKBOOK), 1))
    return pd.concat(lists, names=["topic", "word"]).to_frame("probability")


def _typical(corpus: Corpus, topics: TopicSummary) -> pd.DataFrame:
    chosen = topics.typical_documents()
    documents, topic = np.concatenate(chosen), np.repeat(np.arange(len(chosen)), list(map(len, chosen)))
    frame = pd.DataFrame(
        {"topic": topic + 1, "document": documents + 1, "share": topics.mixtures[documents, topic]}
    )
    return frame.join(in_brief(corpus, documents)).set_index("topic")


def _typical_table(typical: pd.DataFrame) -> Table:
    note = "Those that are most given to each topic, with longer ones preferred. Documents count from 1."
    return Table("Typical documents", typical, note, {"share": ".0%", "document": "d"})


def _words_figure(model: Any, topics: TopicSummary) -> Figure:
    def draw() -> Any:
        lists = enumerate(zip(topics.shares, _word_lists(model, topics), strict=True), 1)
        return plot.word_lists({f"Topic {number} ({share:.1%})": words for number, (share, words) in lists})

    return Figure("words", "The likeliest words", draw, "A bar is the word's probability within its topic.")


def _shares_figure(summary: pd.DataFrame, name: str = "shares") -> Figure:
    names = [f"{number}: {', '.join(words.split(', ')[:3])}" for number, words in summary["words"].items()]
    shares = pd.Series(100 * summary["share"].to_numpy(), names, name="Share of the words (%)")
    return Figure(name, "The size of each topic", lambda: plot.bars(shares, top=50))


def _label_figures(corpus: Corpus, topics: TopicSummary) -> list[Figure]:
    labels = labels_of(corpus.rows)
    if labels is None or labels.nunique() > _MOST_LABELS:
        return []

    def draw() -> Any:
        numbers = pd.RangeIndex(1, topics.mixtures.shape[1] + 1, name="Topic")
        sums = pd.DataFrame(topics.mixtures, columns=numbers).groupby(labels).sum()
        return plot.heatmap(sums.div(sums.sum(axis=1), axis=0), format=".0%")

    return [Figure("labels", "Topics by label", draw, "The mean share of each topic in a label's documents.")]


def _topic_facts(model: Any, topics: TopicSummary, summary: pd.DataFrame, typical: pd.DataFrame) -> list[Any]:
    return [
        {
            "topic": number,
            "share": summary.at[number, "share"],
            "npmi": summary.at[number, "NPMI"],
            "words": words.index,
            "probabilities": words,
            "typical_documents": typical[typical.index == number],
        }
        for number, words in enumerate(_word_lists(model, topics), 1)
    ]
