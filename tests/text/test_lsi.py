from copy import copy

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

import fewdims as fd
from fewdims.io import read_corpus
from fewdims.text import counting
from tests.text.corpora import LESSONS, THEMES, themed

pytestmark = pytest.mark.filterwarnings("ignore::fewdims.base.TrainingDataWarning")


@pytest.fixture
def model():
    return fd.LSI(2).fit(LESSONS)


def test_it_is_the_svd_of_tf_idf():
    texts = themed()[0]
    U, s, _ = np.linalg.svd(fd.TextVectorizer().fit_transform(texts).toarray())
    model = fd.LSI(3)
    scores = model.fit_transform(texts)
    np.testing.assert_allclose(model.singular_values_, s[:3], rtol=1e-5)
    np.testing.assert_allclose(np.abs(scores), np.abs(U[:, :3] * s[:3]), atol=1e-5)
    np.testing.assert_array_equal(scores, model.transform(texts))
    np.testing.assert_allclose(model.vectors_, normalize(scores), atol=1e-6)


def test_learn_finds_a_document_that_only_says_study(model):
    assert set(model.search("learn", top=4)["document"]) == {0, 1, 2, 3}
    found = model.search("learn", mode="semantic")
    assert list(found) == ["document", "score"]
    assert found["score"].is_monotonic_decreasing
    assert set(found["document"][:4]) == {0, 1, 2, 3}
    assert found.set_index("document")["score"][3] > 0.9


def test_a_corpus_too_small_to_cut_still_relates_words_and_loses_no_document():
    texts = ["learn python", "study python", "cats purr", "cats purr"]
    model = fd.LSI().fit(texts)
    assert model.n_components_ == 3
    assert model.search("learn", top=2)["document"].tolist() == [0, 1]
    found = model.search("learn", mode="semantic")
    assert found["document"][:2].tolist() == [0, 1]
    assert found["score"][1] > 0.1
    np.testing.assert_allclose(found["score"][2:], 0, atol=1e-6)
    assert model.search("purr", top=2)["document"].tolist() == [2, 3]


def test_similar_documents_and_terms_leave_out_the_one_asked_for(model):
    assert set(model.similar_documents(4, top=2)["document"]) == {5, 6}
    assert len(model.similar_documents(4, top=99)) == 6
    model = fd.LSI(3).fit(themed()[0])
    assert set(model.similar_terms("Orbit", top=5)["term"]) == set(THEMES[0]) - {"orbit"}
    assert set(model.similar_terms("基金", top=5)["term"]) == set(THEMES[1]) - {"基金"}


def test_added_documents_are_found_at_the_next_positions(model, tmp_path):
    before = model.search("flour", top=99)
    model.add(["flour"]).save(tmp_path / "model.fdm")
    after = fd.load(tmp_path / "model.fdm").search("flour", top=99)
    pd.testing.assert_frame_equal(after, model.search("flour", top=99))
    assert after.set_index("document")["score"][7] == pytest.approx(1)
    assert after["document"][after["document"] != 7].tolist() == before["document"].tolist()


def test_many_additions_equal_one_and_leave_a_copy_of_the_model_alone():
    texts = themed()[0]
    model = fd.LSI(3).fit(texts).add(texts[:1])
    other = copy(model).add(texts[-1:])
    for text in texts[1:]:
        model.add([text])
    np.testing.assert_allclose(model.vectors_[len(texts) :], model.vectors_[: len(texts)], atol=1e-6)
    np.testing.assert_allclose(other.vectors_[len(texts) :], model.vectors_[[0, -1]], atol=1e-6)
    assert [len(each.similar_documents(0, top=999)) for each in (model, other)] == [119, 61]


def test_an_empty_document_gets_a_full_row_is_counted_and_matches_nothing():
    with pytest.warns(UserWarning, match="1 of 8 documents has no word"):
        model = fd.LSI(2).fit(["", *LESSONS])
    with pytest.warns(UserWarning, match="2 of 3 documents"):
        scores = model.transform(["xylophone", "oven", ""])
    assert scores.shape == (3, 2)
    assert scores.any(axis=1).tolist() == [False, True, False]
    assert set(model.search("oven", top=99)["document"]) == set(range(1, 8))
    with pytest.warns(UserWarning, match="query has no word"):
        assert model.search("xylophone").empty
    with pytest.warns(UserWarning, match="document has no word"):
        assert model.similar_documents(0).empty


def test_a_document_outside_the_space_gets_no_direction_from_rounding():
    with pytest.warns(UserWarning, match="1 of 61 documents"):
        model = fd.LSI(3).fit([*themed()[0], "xylophone zither"])
    assert not model.vectors_[-1].any()


def test_mistakes_are_explained_and_change_nothing(model):
    before = model.search("oven")
    for call, message in [
        (lambda: model.search(["oven"]), "one string"),
        (lambda: model.search("oven", top=0), "top must be"),
        (lambda: model.search("oven", mode="fuzzy"), "mode must be"),
        (
            lambda: fd.LSI(2, term_index=False).fit(LESSONS).search("oven", mode="lexical"),
            "needs a term index",
        ),
        (lambda: model.similar_documents(7), "from 0 to 6"),
        (lambda: model.similar_terms("xylophone"), "does not know"),
        (lambda: model.add("one text"), "list of texts"),
        (lambda: model.fit(["of the"]), "no words"),
        (lambda: fd.LSI(0).fit(LESSONS), "n_components"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            call()
    pd.testing.assert_frame_equal(model.add([]).search("oven"), before)
    with pytest.raises(NotFittedError):
        fd.LSI().search("oven")


def test_frames_out():
    assert list(fd.LSI(2).set_output(transform="pandas").fit_transform(LESSONS)) == ["lsi0", "lsi1"]


def test_its_vectors_feed_cosine_k_means():
    texts, themes = themed()
    labels = fd.KMeans(3, metric="cosine").fit_predict(fd.LSI(3).fit_transform(texts))
    assert adjusted_rand_score(themes, labels) == 1


@pytest.mark.filterwarnings("ignore:.*no word that the model knows")
@pytest.mark.parametrize(("name", "least"), [("newsgroups.jsonl.gz", 0.65), ("headlines-zh.tsv.gz", 0.45)])
def test_the_ten_nearest_share_their_group(data, name, least):
    corpus = read_corpus(data / "text" / name)
    vectors, groups = fd.LSI().fit(corpus.texts).vectors_, pd.factorize(corpus.rows.labels)[0]
    agree = []
    for rows in np.array_split(np.arange(len(vectors)), 20):
        cosines = vectors[rows] @ vectors.T
        cosines[np.arange(len(rows)), rows] = -2
        agree.append(groups[np.argpartition(cosines, -10)[:, -10:]] == groups[rows, None])
    assert np.concatenate(agree).mean() >= least


def test_the_number_of_threads_changes_nothing(monkeypatch):
    monkeypatch.setattr(counting, "_BATCH_CHARACTERS", 4000)
    texts = themed((100, 300, 200))[0]
    with threadpool_limits(1):
        alone = fd.LSI(3).fit_transform(texts)
    with threadpool_limits(8):
        np.testing.assert_allclose(fd.LSI(3).fit_transform(texts), alone, atol=1e-5)
