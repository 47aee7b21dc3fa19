import binascii

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import fewdims as fd
from fewdims.base import TrainingDataWarning
from fewdims.text import STOP_WORDS, counting
from fewdims.text.words import Analyzer
from tests.text.corpora import LESSONS, themed

pytestmark = pytest.mark.filterwarnings("ignore:.*no word that the model knows")


def words(text, **options):
    return fd.TextVectorizer(**options).build_analyzer()(text)


def test_chinese_is_cut_into_words():
    terms = set(fd.TextVectorizer().fit(["主成分分析是最常用的一种降维方法"]).terms_)
    assert {"成分", "分析", "常用", "方法"} <= terms
    assert not {"是", "的", "一种"} & terms


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("用Python学习ＰＣＡ，共3天。", ["用", "python", "学习", "pca", "共", "天"]),
        ("The cat’s toys, don't they? 1999 MP3s x_ray", ["cat", "toys", "mp3s", "ray"]),
        ("Cafe\u0301 CAFÉ ﬁsh hy\xadphen", ["café", "café", "fish", "hyphen"]),
        ("हिन्दी भाषा", ["हिन्दी", "भाषा"]),
        (
            "\u0301\u0301alone —\u0301dash 学\u0301next nul\0byte",
            ["alone", "dash", "学", "next", "nul", "byte"],
        ),
    ],
)
def test_words_of_mixed_and_untidy_text(text, expected):
    assert words(text) == expected


@pytest.mark.parametrize("repeats", [1, 1000], ids=["short", "long"])
def test_encoded_attachments_hold_no_words(repeats):
    noise = bytes(range(90, 135))
    attached = binascii.b2a_uu(noise, backtick=True) + binascii.b2a_base64(noise)
    terms = fd.TextVectorizer().fit([f"Photo\r\n{attached.decode()}MANY THANKS"] * repeats).terms_
    assert terms.tolist() == ["photo", "thanks"]


def test_a_dictionary_keeps_terms_whole_and_only_for_its_owner():
    text = "主成分分析 in C++ and R for New\nYork, not New Yorkers or Rust"
    found = words(text, dictionary=["主成分", "主成分分析", "c++", "R", "New York"])
    assert found == ["主成分分析", "c++", "r", "new york", "new", "yorkers", "rust"]
    assert "主成分分析" not in words(text)


def test_entries_may_start_with_any_sign():
    entries = ["^up", "[x]", "-o", "\\n", ".net", "&&"]
    assert words("see ^up, [x] -o \\n in .NET && so", dictionary=entries) == ["see", *entries]


def test_unknown_terms_are_listed_once():
    assert fd.TextVectorizer().fit(LESSONS).unknown_terms("The zebra bakes Zebra pie") == ["zebra", "pie"]


def test_own_stop_words_replace_the_lists():
    assert words("The Cats et al. sleep", stop_words=["CATS", "et al."]) == ["the", "sleep"]
    assert words("The cats sleep", stop_words=STOP_WORDS | {"cats"}) == ["sleep"]
    assert words("the 的", stop_words=None) == ["the", "的"]
    assert words("the 的", stop_words="english") == ["的"]


@pytest.mark.parametrize("repeats", [1, 800], ids=["short", "long"])
@pytest.mark.parametrize(
    "options", [{}, {"min_df": 0.2, "max_df": 0.4}, {"ngram_range": (1, 2)}, {"sublinear_tf": False}]
)
def test_it_agrees_with_scikit_learn(options, repeats):
    texts = [f"{text} {text.split()[-1]}" for text in LESSONS] * repeats
    same = {"min_df": 1, "stop_words": ["the", "at"]} | options
    ours, theirs = fd.TextVectorizer(**same), TfidfVectorizer(**{"sublinear_tf": True} | same)
    np.testing.assert_allclose(ours.fit_transform(texts).toarray(), theirs.fit_transform(texts).toarray())
    assert ours.vocabulary_ == theirs.vocabulary_
    new = ["unheard bread, bread and algebra: learn"]
    np.testing.assert_allclose(ours.transform(new).toarray(), theirs.transform(new).toarray())


def test_counts_agree_with_scikit_learn():
    texts, ours = themed()[0], fd.TextVectorizer("counts", max_features=5)
    theirs = CountVectorizer(analyzer=ours.build_analyzer(), max_features=5)
    counts = ours.fit_transform(texts)
    np.testing.assert_array_equal(counts.toarray(), theirs.fit_transform(texts).toarray())
    assert sorted(ours.inverse_transform(counts)[20]) == sorted(theirs.inverse_transform(counts)[20])


PARTS = st.sampled_from(
    ["the", "Cat", "cat", "a", "12", "3d", "学习", "成分", "É", "ß", "Ａ", "\ud800", "\0", *" _-'’，\n"]
)


@given(
    st.lists(st.lists(PARTS, max_size=12).map("".join), min_size=1, max_size=8),
    st.booleans(),
    st.sampled_from([(1, 1), (1, 2), (2, 3)]),
)
def test_counts_in_batches_are_those_of_each_text_alone(texts, with_dictionary, ngram_range):
    analyze = Analyzer(STOP_WORDS, ["学习成分", "a", "12", "a cat"] * with_dictionary, ngram_range)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(counting, "_BATCH_CHARACTERS", 16)
        found = counting.tokenize(texts, analyze).terms_by(analyze)
    terms, rows = found.terms, found.counts().toarray()
    assert len(set(terms)) == len(terms)
    assert [sorted(terms.repeat(row)) for row in rows] == [sorted(analyze(text)) for text in texts]


def test_texts_keep_their_rows_across_tasks():
    texts = [f"股票 w{number}x 市场上涨，{'基金 ' * (number % 3)}" for number in range(5000)]
    vectorizer = fd.TextVectorizer("counts", min_df=1)
    found, analyze = (
        vectorizer.inverse_transform(vectorizer.fit_transform(texts)),
        vectorizer.build_analyzer(),
    )
    assert [terms.tolist() for terms in found] == [sorted(set(analyze(text))) for text in texts]


def test_stored_zeros_are_no_terms():
    rows = csr_array(([1, 0, 2], [2, 1, 0], [0, 3, 3]), (2, 3))
    vectorizer = fd.TextVectorizer().fit(["ant bee cat"])
    for X in (rows, rows.toarray()):
        assert [terms.tolist() for terms in vectorizer.inverse_transform(X)] == [["ant", "cat"], []]


def test_an_empty_document_gets_a_full_row_and_is_counted():
    plain = fd.TextVectorizer().fit_transform(LESSONS)
    with pytest.warns(UserWarning, match="3 of 10 documents have no word"):
        rows = fd.TextVectorizer().fit_transform(pd.Series([*LESSONS, "", None, "of the"]))
    np.testing.assert_allclose(rows.toarray(), np.vstack([plain.toarray(), np.zeros((3, plain.shape[1]))]))


def test_words_used_once_go_only_from_a_large_corpus():
    assert "rare" in fd.TextVectorizer().fit(["common rare", *["common"] * 10]).vocabulary_
    assert "rare" not in fd.TextVectorizer().fit(["common rare", *["common"] * 1000]).vocabulary_


@pytest.mark.parametrize("hold", [tuple, iter, np.array, pd.Series, pd.DataFrame, pa.array])
def test_any_container_of_texts(hold):
    assert (
        fd.TextVectorizer().fit_transform(hold(LESSONS)) != fd.TextVectorizer().fit_transform(LESSONS)
    ).nnz == 0


@pytest.mark.parametrize(
    ("options", "texts", "message"),
    [
        ({}, "one text", "list of texts"),
        ({}, [], "no texts"),
        ({}, ["of the", "12"], "no words"),
        ({}, ["fine", 3], "row 1 is int"),
        ({}, pd.DataFrame({"a": ["x"], "b": ["y"]}), "one column"),
        ({"min_df": 9}, LESSONS, "Lower min_df"),
        ({"max_df": 1.5}, LESSONS, "max_df must be"),
        ({"weighting": "bm25"}, LESSONS, "weighting must be"),
        ({"stop_words": "french"}, LESSONS, "stop_words"),
        ({"dictionary": "words.txt"}, LESSONS, "list or a set"),
        ({"ngram_range": (2, 1)}, LESSONS, "ngram_range"),
    ],
)
def test_bad_input_is_explained_and_leaves_it_unfitted(options, texts, message):
    vectorizer = fd.TextVectorizer(**options)
    with pytest.raises((ValueError, TypeError), match=message):
        vectorizer.fit(texts)
    with pytest.raises(NotFittedError):
        vectorizer.transform(LESSONS)


def test_damping_divides_tf_idf_by_the_root_of_each_smoothed_column_total():
    plain = fd.TextVectorizer().fit_transform(LESSONS).toarray()
    vectorizer, totals = fd.TextVectorizer("damped").fit(LESSONS), plain.sum(axis=0)
    np.testing.assert_allclose(
        vectorizer.transform(LESSONS).toarray(), plain / np.sqrt(totals + totals.mean())
    )


def test_saving_says_so_if_a_word_of_one_text_is_kept(tmp_path, recwarn):
    texts = [*LESSONS, "my oven hunter2"]
    fd.TextVectorizer(min_df=2).fit(texts).save(tmp_path / "shared.fdm")
    assert not recwarn
    assert "hunter2" not in fd.load(tmp_path / "shared.fdm").vocabulary_
    with pytest.warns(TrainingDataWarning, match="occur in only one text"):
        fd.TextVectorizer().fit(texts).save(tmp_path / "all.fdm")


def test_a_second_fit_forgets_the_first():
    vectorizer = fd.TextVectorizer("counts").fit(["cats dogs"])
    vectorizer.transform(["cats"])
    assert vectorizer.fit(["zebras"]).transform(["zebras cats zebras"]).toarray().tolist() == [[2]]


@pytest.mark.parametrize("first", [fd.TextVectorizer(), fd.LSI(3, vectorizer=fd.TextVectorizer(min_df=2))])
def test_in_a_pipeline(first):
    texts, themes = themed()
    pipeline = clone(make_pipeline(first, LogisticRegression())).fit(texts, themes)
    assert pipeline.predict(["the lunar orbit of a rocket", "银行的利率和股票"]).tolist() == [0, 1]


def test_inverse_transform_refuses_other_columns():
    with pytest.raises(ValueError, match="2 columns, but there are 3 terms"):
        fd.TextVectorizer().fit(["red green blue"]).inverse_transform([[1, 1]])
