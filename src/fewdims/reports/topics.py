"""The topics of a corpus. They are numbered from 1, the largest first."""

import numpy as np
import pandas as pd

from fewdims import plot
from fewdims.decomposition.topics.selection import TopicCountChoice
from fewdims.io import Corpus
from fewdims.text.ranking import unit_rows
from fewdims.text.topic_fit import TopicFit
from fewdims.text.topic_summary import N_WORDS, TopicSummary
from fewdims.text.vectorizer import TextVectorizer

from .corpus import corpus_facts, in_brief, paragraphs, what_was_read
from .dataset import by_row, labels_of
from .findings import Card, Cards, Excerpt, Figure, Findings, Part, Section, Table
from .words import counted, listed, numbered

_METHODS = {
    "dirichlet": "latent Dirichlet allocation",
    "plsa": "probabilistic latent semantic analysis",
    "nmf": "non-negative matrix factorisation of TF-IDF",
}
_MOST_LABELS, _IN_HEADLINE = 60, 3
_DUPLICATE_COSINE = 0.98
_WORDS_IN_WORKBOOK = 50


def describe(fit: TopicFit, corpus: Corpus) -> Findings:
    topics, terms = fit.summary, fit.vectorizer.terms_
    table = _topic_table(topics, terms).assign(NPMI=topics.coherence())[["share", "NPMI", "words"]]
    typical = _typical_documents(corpus, topics)
    note = (
        "The share is of all the words in the corpus. Words are ranked by relevance: common in this topic, "
        "and rare in the others. NPMI says how often they meet in one document: −1 is never, 0 is chance and "
        "1 is always."
    )
    return Findings(
        "Topics",
        cautions=_duplicate_topics(fit),
        read=what_was_read(corpus, fit.vectorizer),
        found=[
            _headline(table),
            *_choices(fit),
            Table("Topics", table, note, {"share": ".1%", "NPMI": ".3f"}),
        ],
        details=[
            Section("Typical documents", [_cards(table, typical, corpus)]),
            Section(
                "The topics",
                [_words_figure(topics, terms), _shares_figure(table), *_label_figures(corpus, topics)],
            ),
            Section("The number of topics", _count_evidence(fit.choice)),
        ],
        appendix=[
            Table("Typical documents", typical),
            Table("Words", lambda: _long_word_lists(topics, terms)),
            Table("Documents", lambda: by_document(corpus, topics)),
        ],
        accuracy=f"Fitted by {_METHODS[fit.method]}, in {counted(fit.model.n_iter_, 'iteration')}.",
        facts=corpus_facts(corpus, fit.vectorizer)
        | {
            "method": fit.method,
            "topics": _topic_facts(topics, terms, table, typical),
            "mean_npmi": table["NPMI"].mean(),
            "choice": fit.choice,
        },
    )


def describe_new(topics: TopicSummary, corpus: Corpus, vectorizer: TextVectorizer) -> Findings:
    table, rows = _topic_table(topics, vectorizer.terms_), by_document(corpus, topics)

    def main_topics() -> pd.DataFrame:
        numbers = pd.RangeIndex(1, len(rows) + 1, name="document")
        main = {"topic": _main_topics(topics).array, "share": topics.mixtures.max(axis=1)}
        return pd.DataFrame(main).join(in_brief(corpus, range(len(rows)))).set_axis(numbers)

    largest = f"{table['share'].max():.1%} of the words are of {_named(table, table['share'].idxmax())}."
    return Findings(
        "Topics of new documents",
        read=what_was_read(corpus, vectorizer),
        found=[
            largest if topics.mixtures.any() else "No document has a topic.",
            Table(
                "Topics",
                table,
                "They keep the model's numbers. The share is of these documents' words.",
                ".1%",
            ),
            Table(
                "Main topics",
                main_topics,
                "-o writes the share of every topic.",
                {"share": ".0%", "topic": "d"},
            ),
        ],
        details=[Section("The topics", [_shares_figure(table, "rows"), *_label_figures(corpus, topics)])],
        appendix=[Table("Documents", rows)],
        facts=corpus_facts(corpus, vectorizer)
        | {"row_names": corpus.rows.row_names, "main_topic": _main_topics(topics), "scores": topics.mixtures},
    )


def by_document(corpus: Corpus, topics: TopicSummary) -> pd.DataFrame:
    """Each document's share of every topic. Its main topic goes with its name and label, in the index."""
    rows = by_row(corpus.rows, topics.mixtures, numbered("topic", topics.mixtures.shape[1]))
    return rows.set_index(_main_topics(topics), append=any(rows.index.names))


def _headline(table: pd.DataFrame) -> str:
    """It names the most coherent topics, since the largest is often one of everyday words."""
    found = f"Found {counted(len(table), 'topic')}"
    if table["NPMI"].isna().all():
        return f"{found}."
    clearest = [_named(table, number) for number in table["NPMI"].dropna().nlargest(_IN_HEADLINE).index]
    return f"{found}, such as {listed(clearest)}. Their mean coherence (NPMI) is {table['NPMI'].mean():.3f}."


def _named(table: pd.DataFrame, number: int) -> str:
    return f"topic {number} ({_first_words(table.at[number, 'words'])})"


def _first_words(words: str) -> str:
    return ", ".join(words.split(", ")[:3])


def _choices(fit: TopicFit) -> list[str]:
    """What was chosen for the user, and how to overrule it."""
    said = []
    if fit.choice is not None and len(fit.choice.candidates):
        tried = fit.choice.candidates
        said.append(
            f"Cross-validation on {counted(fit.choice.n_documents, 'document')} chose that number, from "
            f"{tried[0]} to {tried[-1]}: the fewest topics within 1%, or one standard error, of the "
            "lowest held-out perplexity. -k sets another."
        )
    elif fit.choice is not None:
        said.append("The corpus is too small to choose the number of topics. -k sets it.")
    if fit.median_length is not None and fit.method == "nmf":
        length = f"{fit.median_length:g}"
        said.append(
            f"Used NMF, as the texts are short (median: {length} known words). --method sets another."
        )
    return said


def _duplicate_topics(fit: TopicFit) -> list[str]:
    """A caution if two topics have nearly the same words."""
    directions = unit_rows(fit.summary.words)
    pairs = np.argwhere(np.triu(directions @ directions.T > _DUPLICATE_COSINE, 1)) + 1
    return [f"Topics {a} and {b} are nearly the same. Ask for fewer with -k." for a, b in pairs[:1]]


def _count_evidence(choice: TopicCountChoice | None) -> list[Part]:
    if choice is None or not len(choice.candidates):
        return []
    evidence = pd.DataFrame(
        {"perplexity": choice.perplexities, "standard error": choice.standard_errors},
        pd.Index(choice.candidates, name="Topics"),
    )
    note = "How well each count predicts words that were hidden from their documents. Lower is better."
    return [
        Figure(
            "count",
            "Held-out perplexity",
            lambda: plot.lines(evidence["perplexity"], y_title="Perplexity", chosen=choice.n_topics),
            note,
        ),
        Table(
            "Cross-validation", evidence, "The standard error is of the difference from the lowest.", ",.1f"
        ),
    ]


def _main_topics(topics: TopicSummary) -> pd.Index:
    """Blank for a document that has none."""
    numbers = pd.arrays.IntegerArray(topics.mixtures.argmax(axis=1) + 1, ~topics.mixtures.any(axis=1))
    return pd.Index(numbers, name="main_topic")


def _word_lists(topics: TopicSummary, terms: np.ndarray, count: int = N_WORDS) -> list[pd.Series]:
    """The probabilities of each topic's most relevant words."""
    lists = zip(topics.words, topics.top_words(count), strict=True)
    return [pd.Series(row[top], terms[top]) for row, top in lists]


def _topic_table(topics: TopicSummary, terms: np.ndarray) -> pd.DataFrame:
    words = [", ".join(probabilities.index) for probabilities in _word_lists(topics, terms)]
    return pd.DataFrame(
        {"share": topics.shares, "words": words}, pd.RangeIndex(1, len(words) + 1, name="topic")
    )


def _long_word_lists(topics: TopicSummary, terms: np.ndarray) -> pd.DataFrame:
    lists = dict(enumerate(_word_lists(topics, terms, _WORDS_IN_WORKBOOK), 1))
    return pd.concat(lists, names=["topic", "word"]).to_frame("probability")


def _typical_documents(corpus: Corpus, topics: TopicSummary) -> pd.DataFrame:
    chosen = topics.typical_documents()
    documents, topic = np.concatenate(chosen), np.repeat(np.arange(len(chosen)), list(map(len, chosen)))
    frame = pd.DataFrame(
        {"topic": topic + 1, "document": documents + 1, "share": topics.mixtures[documents, topic]}
    )
    return frame.join(in_brief(corpus, documents)).set_index("topic")


def _cards(table: pd.DataFrame, typical: pd.DataFrame, corpus: Corpus) -> Cards:
    def excerpt(row: pd.Series) -> Excerpt:
        known = [str(row[name]) for name in ("name", "label") if name in row and pd.notna(row[name])]
        source = " · ".join([f"Document {row['document']}", *known, f"{row['share']:.0%} this topic"])
        return Excerpt(row["text"], source, paragraphs(corpus.texts[row["document"] - 1]))

    cards = [
        Card(
            f"Topic {number} ({topic['share']:.1%})",
            topic["words"],
            [excerpt(row) for _, row in typical[typical.index == number].iterrows()],
        )
        for number, topic in table.iterrows()
    ]
    return Cards(
        cards, "Documents that are mostly about each topic, and differ from each other. Click one to read it."
    )


def _words_figure(topics: TopicSummary, terms: np.ndarray) -> Figure:
    lists = enumerate(zip(topics.shares, _word_lists(topics, terms), strict=True), 1)
    panels = {f"Topic {number} ({share:.1%})": words for number, (share, words) in lists}
    note = "A bar is the word's probability within its topic."
    return Figure("words", "The most relevant words", lambda: plot.word_lists(panels), note)


def _shares_figure(table: pd.DataFrame, name: str = "shares") -> Figure:
    names = [f"{number}: {_first_words(words)}" for number, words in table["words"].items()]
    shares = pd.Series(100 * table["share"].to_numpy(), names, name="Share of the words (%)")
    return Figure(name, "The size of each topic", lambda: plot.bars(shares, top=60))


def _label_figures(corpus: Corpus, topics: TopicSummary) -> list[Figure]:
    labels = labels_of(corpus.rows)
    if labels is None or labels.nunique() > _MOST_LABELS:
        return []
    numbers = pd.RangeIndex(1, topics.mixtures.shape[1] + 1, name="Topic")
    sums = pd.DataFrame(topics.mixtures, columns=numbers).groupby(labels).sum()
    shares, note = sums.div(sums.sum(axis=1), axis=0), "The mean share of each topic in a label's documents."
    return [Figure("labels", "Topics by label", lambda: plot.heatmap(shares, format=".0%"), note)]


def _topic_facts(
    topics: TopicSummary, terms: np.ndarray, table: pd.DataFrame, typical: pd.DataFrame
) -> list[dict[str, object]]:
    return [
        {
            "topic": number,
            "share": table.at[number, "share"],
            "npmi": table.at[number, "NPMI"],
            "words": words.index,
            "probabilities": words,
            "typical_documents": typical[typical.index == number],
        }
        for number, words in enumerate(_word_lists(topics, terms), 1)
    ]
