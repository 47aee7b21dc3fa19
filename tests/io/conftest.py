import pytest

from fewdims.cli.peek import peek
from fewdims.cli.wording import in_command_terms, message_of
from fewdims.io import ReadOptions, read_dataset
from fewdims.io.scanning import parts
from fewdims.io.tabular import table


@pytest.fixture
def save(tmp_path):
    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def load(save):
    """Save text or bytes, and read the file with these options. An error is worded as a command words it."""

    def read(content, name="table.csv", **options):
        try:
            return read_dataset(save(content, name), ReadOptions(**options))
        except ValueError as error:
            raise ValueError(in_command_terms(message_of(error), peek)) from error

    return read


@pytest.fixture
def small_blocks(monkeypatch):
    """Call this to cut every table into blocks of about so many bytes."""

    def shrink(n_bytes):
        monkeypatch.setattr(table, "BLOCK_BYTES", 4 * n_bytes)
        monkeypatch.setattr(parts, "PART_BYTES", 2 * n_bytes)

    return shrink
