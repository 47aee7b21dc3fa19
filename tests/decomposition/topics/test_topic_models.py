import tracemalloc
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.optimize import linear_sum_assignment
from scipy.sparse import block_diag, csr_array, hstack, vstack
from scipy.spatial.distance import cdist
from scipy.special import kl_div
from sklearn import decomposition
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

import fewdims as fd
from fewdims.decomposition.nmf import initialization
from fewdims.decomposition.topics import inference, steps
from tests.reference import assert_follows_scikit_learn

Dirichlet = fd.LatentDirichletAllocation
both = pytest.mark.parametrize("kind", [fd.PLSA, Dirichlet])
K, N_WORDS = 6, 400
TOPICS = np.random.default_rng(0).dirichlet(np.full(N_WORDS, 0.05), K)


@cache
def corpus(n_documents=800, length=60, seed=1):
    """Counts drawn from the model itself, and each document's true mixture."""
    random = np.random.default_rng(seed)
    mixtures = random.dirichlet(np.full(K, 1 / K), n_documents)
    return csr_array(random.multinomial(length, mixtures @ TOPICS)), mixtures


def distributions(model):
    return model.components_ / model.components_.sum(axis=1, keepdims=True)


def matched(model):
    """Which found topic is each true one, and the largest total variation between a pair."""
    gaps = cdist(TOPICS, distributions(model), "cityblock") / 2
    pairs = linear_sum_assignment(gaps)
    return pairs[1], gaps[pairs].max()


@both
def test_scikit_learns_contract(kind):
    assert_follows_scikit_learn(kind(3))


@both
def test_planted_topics_and_new_mixtures_are_recovered(kind):
    model = kind(K).fit(corpus()[0])
    order, gap = matched(model)
    assert gap < 0.06
    new, mixtures = corpus(200, seed=2)
    found = model.transform(new)
    np.testing.assert_allclose(found.sum(axis=1), 1)
    assert np.abs(found[:, order] - mixtures).mean() < 0.03


@both
def test_the_largest_topic_comes_first(kind):
    sizes = kind(K).fit_transform(corpus()[0]).sum(axis=0)
    assert (np.diff(sizes) < 0.002 * sizes.sum()).all()


@pytest.mark.parametrize("seed", [7, 20, 22, 31, 33])
def test_plsa_does_not_stop_with_two_topics_merged(seed):
    """These topics share their common words. EM from the true ones gives the loss to reach."""
    random = np.random.default_rng(seed)
    topics = random.gamma(0.2, size=(10, 1000)) / np.arange(10, 1010)
    topics, mixtures = topics / topics.sum(axis=1, keepdims=True), random.dirichlet([0.2] * 10, 500)
    X = csr_array(random.multinomial(60, mixtures @ topics))
    best = (
        fd.NMF(10, beta_loss=1, init="custom").fit(X, W=60 * mixtures, H=topics).reconstruction_err_ ** 2 / 2
    )
    model = fd.PLSA(10)
    assert kl_div(X.toarray(), 60 * model.fit_transform(X) @ model.components_).sum() < 1.004 * best


def test_a_few_odd_documents_call_off_the_rotation(monkeypatch):
    X = corpus()[0].astype(float)
    odd = block_diag([X, np.full((3, 40), 10.0)], "csr")

    def shares(rows, k):
        return initialization.column_shares(fd.matrix.as_matrix(rows), np.ravel(rows.sum(axis=0)), k, 0)

    turned = shares(X, K), shares(odd, K + 1)
    monkeypatch.setattr(initialization, "_ROTATION_STEPS", 0)
    assert np.abs(shares(X, K) - turned[0]).max() > 0.1
    np.testing.assert_allclose(shares(odd, K + 1), turned[1])


def test_dirichlet_blocks_give_the_answer_of_one(monkeypatch):
    X = vstack([csr_array((3, N_WORDS)), corpus()[0], csr_array((3, N_WORDS))], "csr")
    found = []
    for shares in (1, 2**60):
        monkeypatch.setattr(steps, "_CELLS_PER_TASK", shares)
        with pytest.warns(UserWarning, match="6 of 806 documents"):
            found.append(Dirichlet(K).fit_transform(X))
    np.testing.assert_allclose(*found, atol=1e-3)


def test_plsa_is_a_fixed_point_of_textbook_em():
    X = corpus()[0].toarray()
    model = fd.PLSA(K, tol=1e-6).fit(X)
    words, mixtures = model.components_, model.transform(X)
    np.testing.assert_allclose(words.sum(axis=1), 1)
    joint = mixtures[:, :, None] * words
    expected = joint * (X / np.maximum(joint.sum(axis=1), 1e-300))[:, None, :]
    np.testing.assert_allclose(expected.sum(axis=0) / expected.sum(axis=(0, 2))[:, None], words, atol=1e-4)
    np.testing.assert_allclose(expected.sum(axis=2) / X.sum(axis=1)[:, None], mixtures, atol=1e-3)
    np.testing.assert_allclose(expected.sum(axis=(0, 2)) / X.sum(), model.topic_shares_, atol=1e-4)


def test_dirichlet_counts_are_those_of_cvb0_with_stored_shares():
    """The textbook iteration, started from our answer, stays there."""
    X = corpus()[0]
    model = Dirichlet(K, perp_tol=1e-4).fit(X)
    entries, prior = X.tocoo(), 1 / K
    at = np.arange(X.nnz)
    by_word, by_document = (
        csr_array((X.data, (side, at)), (size, X.nnz))
        for side, size in [(entries.col, N_WORDS), (entries.row, X.shape[0])]
    )
    shares = model.transform(X)[entries.row] * distributions(model).T[entries.col]
    for _ in range(30):
        shares /= shares.sum(axis=1, keepdims=True)
        words, documents = by_word @ shares, by_document @ shares
        shares = (words[entries.col] - shares + prior) * (documents[entries.row] - shares + prior)
        shares /= words.sum(axis=0) + N_WORDS * prior
    np.testing.assert_allclose((model.components_ - prior).sum(axis=0), X.sum(axis=0), rtol=1e-4, atol=1e-4)
    assert np.abs(words.T + prior - model.components_).sum() < 0.01 * X.sum()


@both
def test_perplexity_is_per_word_and_held_out(kind):
    (X, _), (new, mixtures) = corpus(), corpus(400, seed=2)
    truth = np.exp(-(new * np.log(mixtures @ TOPICS)).sum() / new.sum())
    model = kind(K).fit(X)
    assert 0.97 * truth < model.perplexity(new) < (1.1 if kind is Dirichlet else 1.5) * truth
    assert model.score(new) == pytest.approx(-new.sum() * np.log(model.perplexity(new)), rel=0.01)
    assert model.perplexity(new, sub_sampling=True) == model.perplexity(new)
    # Words drawn evenly cannot be predicted, however well a mixture fits the half that it sees.
    noise = np.random.default_rng(0).multinomial(20, np.full(50, 1 / 50), 600)
    assert kind(8).fit(noise[:300]).perplexity(noise[300:]) > 50


def test_exp_dirichlet_component_is_scikit_learns_for_the_same_counts():
    X = corpus(100)[0]
    peer, model = (
        decomposition.LatentDirichletAllocation(K, max_iter=2, random_state=0).fit(X),
        Dirichlet(K).fit(X),
    )
    model.components_ = peer.components_
    np.testing.assert_allclose(model.exp_dirichlet_component_, peer.exp_dirichlet_component_, rtol=1e-6)


def test_short_documents_are_predicted_better_than_by_scikit_learns_topics():
    X, new = corpus(500, 8)[0], corpus(1000, 8, seed=2)[0]
    model = Dirichlet(K).fit(X)
    ours = model.perplexity(new)
    model.components_ = decomposition.LatentDirichletAllocation(K, random_state=0).fit(X).components_
    assert ours < model.perplexity(new)


def test_minibatches_reach_the_topics_of_the_full_batch(monkeypatch):
    X = corpus()[0]
    assert matched(Dirichlet(K, learning_method="online").fit(X))[1] < 0.08
    monkeypatch.setattr(inference, "_DOCUMENT_BYTES", 1)
    model = Dirichlet(K).fit(X)
    assert model.n_batch_iter_ > model.n_iter_
    assert matched(model)[1] < 0.08


def test_partial_fit_learns_from_a_stream_and_survives_a_file(tmp_path):
    model, n_words = Dirichlet(K), 0
    for seed in range(12):
        batch = corpus(400, seed=10 + seed)[0]
        model.partial_fit(batch).save(tmp_path / "model.fdm")
        model, n_words = fd.load(tmp_path / "model.fdm"), n_words + batch.sum()
    assert matched(model)[1] < 0.1
    assert (model.components_ - 1 / K).sum() == pytest.approx(n_words, rel=0.01)


def test_partial_fit_goes_on_from_fit():
    model = Dirichlet(K).fit(corpus()[0])
    order = matched(model)[0]
    model.partial_fit(corpus(400, seed=3)[0])
    np.testing.assert_array_equal(matched(model)[0], order)
    assert matched(model)[1] < 0.08


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_no_share_is_stored_for_each_word():
    X, model = corpus(3000, 300)[0], Dirichlet(40, max_iter=3)
    model.fit(X)
    tracemalloc.start()
    with threadpool_limits(1):  # Each further thread has working space of its own.
        model.fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * 40 * X.nnz / 2
    np.testing.assert_allclose((model.components_ - 1 / 40).sum(axis=0), X.sum(axis=0), rtol=1e-4, atol=1e-4)


@both
def test_documents_with_no_known_word_get_a_row_and_a_warning(kind):
    X = hstack([corpus()[0], csr_array((800, 1))], "csr")
    model = kind(K).fit(X)
    new = X[:4].toarray()
    new[1:3], new[2:, -1] = 0, 5
    with pytest.warns(UserWarning, match="2 of 4 documents have no known word"):
        found = model.transform(new)
    np.testing.assert_allclose(found[1:3], [getattr(model, "topic_shares_", np.full(K, 1 / K))] * 2)
    np.testing.assert_allclose(found[3:], model.transform(X[3:4]), atol=1e-6)


@both
def test_bad_counts_are_refused(kind):
    with pytest.raises(ValueError, match="Every document is empty"):
        kind(2).fit(np.zeros((3, 4)))
    with pytest.raises(ValueError, match=r"Negative values .* row 1, column 0"):
        kind(2).fit([[1, 2], [-1, 0]])
    with pytest.raises(ValueError, match="too large"):
        kind(2).fit([[1e160, 2], [1, 0]])
    with pytest.raises(TypeError, match="TextVectorizer"):
        kind(2).fit(["a text", "another"])


@both
def test_stopping_short_warns(kind):
    with pytest.warns(ConvergenceWarning, match="max_iter=3"):
        kind(K, max_iter=3).fit(corpus()[0])


@both
@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=25)
@given(
    arrays(
        float, st.tuples(st.integers(1, 6), st.integers(1, 6)), elements=st.sampled_from([0, 0.01, 1, 3, 1e7])
    ).filter(np.any),
    st.integers(1, 8),
)
def test_any_counts_give_distributions(kind, X, k):
    model = kind(k)
    for rows in (model.fit_transform(X), distributions(model)):
        assert rows.min() >= 0
        np.testing.assert_allclose(rows.sum(axis=1), 1)


@pytest.mark.parametrize("seed", range(3))
def test_topics_part_in_a_corpus_of_rare_words(seed):
    # Three themes of three documents. Each document has two of its theme's words, and two of its own.
    theme = np.hstack([1 - np.eye(3), np.repeat(np.eye(3), 2, axis=1)])
    counts = np.kron(np.eye(3), theme)
    mixtures = fd.LatentDirichletAllocation(3, random_state=seed).fit_transform(counts)
    main = mixtures.argmax(axis=1).reshape(3, 3)
    assert sorted(main[:, 0]) == [0, 1, 2]
    assert (main == main[:, :1]).all()
    assert mixtures.max(axis=1).min() > 0.6
