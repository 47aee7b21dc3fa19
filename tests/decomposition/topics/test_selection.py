import numpy as np
import pytest
from scipy.sparse import csr_array

from fewdims.decomposition.topics.selection import choose_n_topics


def planted(n_topics, n_documents, length, seed):
    """Topics that share their common words, as real ones do."""
    random = np.random.default_rng(seed)
    topics = random.gamma(0.2, size=(n_topics, 1000)) / np.arange(10, 1010)
    topics /= topics.sum(axis=1, keepdims=True)
    return csr_array(random.multinomial(length, random.dirichlet([0.1] * n_topics, n_documents) @ topics))


@pytest.mark.parametrize(
    ("n_topics", "n_documents", "length"), [(2, 60, 60), (4, 1000, 8), (6, 400, 60), (12, 600, 60)]
)
def test_the_planted_number_is_found(n_topics, n_documents, length):
    choice = choose_n_topics(planted(n_topics, n_documents, length, seed=n_topics))
    assert choice.n_topics == n_topics
    assert choice.candidates[-1] > n_topics
    assert choice.perplexities.min() == pytest.approx(
        choice.perplexities[choice.candidates == n_topics], rel=0.01
    )


@pytest.mark.parametrize(("counts", "expected"), [([[1]], 1), (np.eye(9), 2), (np.ones((9, 1)), 1)])
def test_a_corpus_with_nothing_to_predict_gets_the_least(counts, expected):
    choice = choose_n_topics(csr_array(counts))
    assert (choice.n_topics, len(choice.candidates)) == (expected, 0)
