import numpy as np
import pytest

from fewdims.io.images import read_images


@pytest.fixture(scope="package")
def faces(data):
    """40 people × 10 images, and their names."""
    found = read_images(data / "faces")
    return found.values.reshape(-1, 112, 92), found.labels.astype(str), np.tile(np.arange(10), 40)
