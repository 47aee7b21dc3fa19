import numpy as np
import pytest
from scipy import sparse

from fewdims.text.topic_summary import TopicSummary


def test_npmi_by_hand():
    # Words 0 and 1 are never apart, 0 and 2 never meet, 0 and 3 meet by chance, and 0 and 4 more often.
    counts = sparse.csr_array(
        [[3, 1, 0, 1, 1], [1, 2, 0, 0, 1], [0, 0, 1, 1, 1], [0, 0, 1, 0, 0], [0, 0, 0, 0, 0]]
    )
    words = np.column_stack([np.full(4, 0.5), np.eye(4) / 2])
    expected = [1, -1, 0, np.log(0.5 / (0.5 * 0.75)) / -np.log(0.5)]
    assert TopicSummary(words, np.zeros((5, 4)), counts).coherence() == pytest.approx(expected)


def test_shares_count_words_and_a_one_word_document_is_not_typical():
    counts = sparse.csr_array([[1, 0], [36, 4], [0, 9]])
    topics = TopicSummary(np.eye(2), np.array([[1, 0], [0.9, 0.1], [0, 1]]), counts)
    assert topics.shares == pytest.approx([37 / 50, 13 / 50])
    assert [chosen.tolist() for chosen in topics.typical_documents(1)] == [[1], [2]]


def test_a_word_that_all_topics_use_ranks_below_one_that_marks_the_topic():
    words = np.column_stack([np.full(4, 0.6), 0.4 * np.eye(4)])
    topics = TopicSummary(words, np.zeros((1, 4)), sparse.csr_array((1, 5)))
    assert [top.tolist() for top in topics.top_words()] == [[1, 0], [2, 0], [3, 0], [4, 0]]


def test_typical_documents_differ_from_each_other():
    counts = sparse.csr_array([[9, 9, 0, 0], [9, 9, 0, 0], [9, 8, 1, 0], [0, 2, 0, 9], [0, 0, 9, 2]])
    topics = TopicSummary(np.full((1, 4), 0.25), np.ones((5, 1)), counts)
    assert topics.typical_documents(3)[0].tolist() == [0, 4, 3]
    assert topics.typical_documents(5)[0].tolist() == [0, 4, 3, 2]
