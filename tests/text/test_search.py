"""Hybrid search, against scores that are worked out in full."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fewdims as fd
from fewdims.base import TrainingDataWarning
from fewdims.io import read_corpus
from fewdims.text import ranking
from tests.models import FOLDER, unpacked
from tests.text.corpora import LESSONS, themed

pytestmark = pytest.mark.filterwarnings("ignore:.*no word that the model knows")


def bm25(texts, query, mean_length=None):
    """Lucene's formula, as a share of the best document's."""
    documents = [text.split() for text in texts]
    lengths, scores = np.array([len(words) for words in documents]), np.zeros(len(texts))
    for term in query.split():
        tf = np.array([words.count(term) for words in documents])
        idf = np.log(1 + (len(texts) - np.count_nonzero(tf) + 0.5) / (np.count_nonzero(tf) + 0.5))
        scores += idf * tf / (tf + 1.2 * (0.25 + 0.75 * lengths / (mean_length or lengths.mean())))
    return scores / scores.max()


def random_texts(n_texts):
    random, words = np.random.default_rng(0), [f"w{number}" for number in range(60)]
    frequencies = 1 / np.arange(1, 61)
    return [
        " ".join(random.choice(words, size, p=frequencies / frequencies.sum()))
        for size in random.integers(2, 30, n_texts)
    ]


@pytest.mark.parametrize("query", ["w3", "w0 w41", "w59 w58 w7"])
def test_scores_are_bm25_the_cosine_and_their_blend(query):
    texts = random_texts(300)
    model = fd.LSI(8).fit(texts)
    vector = model.transform([query])[0]
    lexical, cosines = bm25(texts, query), model.vectors_ @ vector / np.linalg.norm(vector)
    for mode, scores in {
        "lexical": lexical,
        "semantic": cosines,
        "hybrid": 0.8 * lexical + 0.2 * cosines,
    }.items():
        found = model.search(query, mode=mode)
        np.testing.assert_allclose(found["score"], np.sort(scores)[::-1][:10], atol=1e-5)
        np.testing.assert_allclose(found["score"], scores[found["document"]], atol=1e-5)


@pytest.mark.parametrize(
    "options",
    [{"weighting": "counts"}, {"weighting": "damped"}, {"sublinear_tf": False}, {"ngram_range": (1, 2)}],
)
def test_a_query_is_placed_as_transform_places_it(options):
    model = fd.LSI(3, vectorizer=fd.TextVectorizer(**options)).fit(LESSONS)
    query = "The hot oven, a hot zebra and school"
    place = model.transform([query])[0]
    found = model.search(query, mode="semantic")
    cosines = model.vectors_[found["document"]] @ place / np.linalg.norm(place)
    np.testing.assert_allclose(found["score"], cosines, atol=1e-6)


def test_documents_that_are_added_in_any_steps_are_scored_alike():
    texts = random_texts(100)
    model = fd.LSI(8).fit(texts[:10])
    mean_length = np.mean([len(text.split()) for text in texts[:10]])
    for part in np.split(np.array(texts[10:]), [1, 2, 3, 40, 41, 87, 89]):
        model.add(part)
    found = model.search("w1 w50 w33", top=100, mode="lexical")
    expected = bm25(texts, "w1 w50 w33", mean_length)
    assert len(found) == np.count_nonzero(expected)
    np.testing.assert_allclose(found["score"], expected[found["document"]], atol=1e-5)


@given(st.integers(1, 3000), st.integers(1, 12), st.sampled_from([0, 0.002, 0.5]))
def test_ruling_rows_out_never_loses_one_of_the_best(n_rows, top, share_matching):
    random = np.random.default_rng(n_rows)
    vectors = ranking.unit_rows((1 + random.standard_normal((n_rows, 5))).astype(np.float32))
    vectors[1::7] = 0
    lexical = (random.random(n_rows) * (random.random(n_rows) < share_matching)).astype(np.float32)
    exact = 0.8 * lexical / (lexical.max() or 1) + 0.2 * (vectors @ vectors[0])
    expected = np.sort(exact[vectors.any(axis=1) | (lexical > 0)])[::-1][:top]
    positions = random.permutation(np.flatnonzero(lexical))
    found = ranking.by_blend(vectors, vectors[0], ranking.Hits(positions, lexical[positions]), top)
    np.testing.assert_allclose(found.scores, expected, atol=1e-5)


@pytest.mark.parametrize("query", ["486", "7", "ZX-81", "xylophone", "熊猫"])
def test_numbers_codes_and_words_outside_the_vocabulary_are_found(query):
    texts = [*themed()[0], "a rocket 486 in chapter 7 on the ZX-81 with xylophone and 熊猫"]
    model = fd.LSI(3, vectorizer=fd.TextVectorizer(min_df=2, ngram_range=(1, 2))).fit(texts)
    assert model.search(query)["document"].tolist() == [60]
    assert model.unknown_terms(f"the {query} zither 99") == ["zither", "99"]
    assert model.add(["zither"]).search("zither")["document"].tolist() == [61]


def test_the_passage_holds_the_rarest_words_or_else_the_nearest_in_meaning():
    bread, school = "Bake the bread in a hot oven. " * 12, "Pupils study algebra. " * 4
    texts = [
        *LESSONS,
        f"{bread}\nThe oven needs yeast. {bread}",
        f"{bread}{school}{bread}",
        "股票" * 200 + "熊猫",
    ]
    model = fd.LSI(2, keep_texts=True).fit(texts)
    passage = model.search("oven yeast")["passage"][0]
    assert "oven needs yeast" in passage
    assert passage[0] == passage[-1] == "…"
    assert "algebra" in model.search("learn", top=99).set_index("document")["passage"][8]
    assert model.search("熊猫")["passage"][0].endswith("熊猫")
    assert model.add(["flour"]).search("flour")["passage"][0] == "flour"
    assert list(model.search("zither")) == ["document", "score", "passage"]


def test_a_model_from_before_the_term_index_searches_by_cosine():
    model = fd.load(FOLDER / "LSI.fdm")
    pd.testing.assert_frame_equal(model.search("learn"), model.search("learn", mode="semantic"))


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({}, "every document's words"),
        ({"keep_texts": True}, "full text"),
        ({"term_index": False}, "coordinates"),
    ],
)
def test_saving_says_what_is_kept_and_keeps_no_more(options, kept, tmp_path):
    model = fd.LSI(2, vectorizer=fd.TextVectorizer(min_df=2), **options).fit([*LESSONS, "oven pin 4711"])
    with pytest.warns(TrainingDataWarning, match=kept):
        model.save(tmp_path / "model.fdm")
    content = unpacked(tmp_path / "model.fdm")
    assert (b"oven pin" in content, b'"pin"' in content) == (model.keep_texts, model.term_index)
    pd.testing.assert_frame_equal(fd.load(tmp_path / "model.fdm").search("oven"), model.search("oven"))


@pytest.mark.parametrize("name", ["newsgroups.jsonl.gz", "headlines-zh.tsv.gz"])
def test_five_words_find_their_document_and_a_document_finds_its_group(data, name):
    corpus, random = read_corpus(data / "text" / name), np.random.default_rng(1)
    texts, groups = corpus.texts[:5000], pd.factorize(corpus.rows.labels)[0]
    model, analyze = fd.LSI().fit(texts), fd.TextVectorizer().build_analyzer()
    found, agreements = [], {"hybrid": [], "semantic": []}
    for document in random.choice(len(texts), 200, replace=False):
        if len(words := sorted(set(analyze(texts[document])))) < 5:
            continue
        found.append(
            document in model.search(" ".join(random.choice(words, 5, replace=False)))["document"].array
        )
        for mode, agreement in agreements.items():
            nearest = model.search(texts[document], 11, mode=mode)["document"].to_numpy()
            agreement.extend(groups[nearest[nearest != document][:10]] == groups[document])
    assert np.mean(found) >= 0.9
    assert np.mean(agreements["hybrid"]) >= np.mean(agreements["semantic"])
