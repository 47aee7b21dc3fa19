import pytest

from fewdims.io import ReadOptions, read_dataset


@pytest.fixture
def save(tmp_path):
    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def load(save):
    """Save text or bytes, and read the file with these options."""
    return lambda content, name="table.csv", **options: read_dataset(
        save(content, name), ReadOptions(**options)
    )
