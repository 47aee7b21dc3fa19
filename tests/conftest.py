import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

from fewdims.matrix import pool

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# What a test runs must not depend on what happens to be in the cache.
os.environ.setdefault("FEWDIMS_KERNELS", "portable")
os.environ["FEWDIMS_BACKGROUND_COMPILE"] = "0"

# With so many libraries loaded, collecting garbage as usual would take a tenth of the run.
gc.set_threshold(50_000)


def pytest_collection_modifyitems(items):
    """The browser starts once, and last: Playwright keeps an event loop running, which Dask's would meet."""
    items.sort(key=lambda item: "browser" in getattr(item, "fixturenames", ()))
    gc.freeze()


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets. Tests that ask for it skip where it is absent."""
    folder = Path(os.environ.get("FEWDIMS_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no real data at {folder}; set FEWDIMS_DATA")
    return folder.resolve()


@pytest.fixture
def serial_blas():
    """For heavy LAPACK references, whose threads would spin against the other test process."""
    with pool.serial_blas():
        yield
