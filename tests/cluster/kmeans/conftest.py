import pytest

from fewdims.cluster.kmeans import points


@pytest.fixture(autouse=True)
def sparse_stays_sparse(monkeypatch):
    """A fit makes tiny sparse tables dense, and these tests are of the sparse steps."""
    monkeypatch.setattr(points, "SMALL_TABLE", 0)
