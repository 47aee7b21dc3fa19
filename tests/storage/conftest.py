import dask
import pytest
from distributed import Client, LocalCluster


@pytest.fixture(scope="session")
def cluster():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with dask.config.set({"distributed.worker.profile.enabled": False}), LocalCluster(**options) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def client(cluster):
    """The default scheduler, for one module only."""
    with Client(cluster) as client:
        yield client
