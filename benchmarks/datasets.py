"""Inputs that several cases share. Real ones come from the folder in ``FEWDIMS_DATA``."""

import gzip
import json
import os
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from .case import Unavailable

_SCRATCH = TemporaryDirectory()


def scratch() -> Path:
    """A folder for input files, which is removed at exit."""
    return Path(_SCRATCH.name)


def csv_file(name: str, table: np.ndarray | pd.DataFrame) -> Path:
    """Write a table to the scratch folder. The columns of an array are named x0, x1..."""
    import pyarrow.csv

    frame = table if isinstance(table, pd.DataFrame) else pd.DataFrame(table).add_prefix("x")
    pyarrow.csv.write_csv(pyarrow.Table.from_pandas(frame, preserve_index=False), scratch() / name)
    return scratch() / name


def path(name: str) -> Path:
    found = Path(os.environ.get("FEWDIMS_DATA", Path(__file__).parents[2] / "shared" / "data")) / name
    if not found.exists():
        raise Unavailable(f"no {name} under FEWDIMS_DATA")
    return found.resolve()


@cache
def mnist() -> np.ndarray:
    """70,000 × 784 bytes."""
    files = (path(f"mnist/{part}-images-idx3-ubyte.gz") for part in ("train", "t10k"))
    return np.vstack(
        [np.frombuffer(gzip.decompress(f.read_bytes()), np.uint8, offset=16).reshape(-1, 784) for f in files]
    )


def mnist_labels() -> np.ndarray:
    files = (path(f"mnist/{part}-labels-idx1-ubyte.gz") for part in ("train", "t10k"))
    return np.concatenate([np.frombuffer(gzip.decompress(f.read_bytes()), np.uint8, offset=8) for f in files])


@cache
def faces() -> np.ndarray:
    """400 × 10,304 bytes."""
    from PIL import Image

    return np.array([np.asarray(Image.open(file)).ravel() for file in sorted(path("faces").glob("*/*.pgm"))])


@cache
def posts() -> list[str]:
    with gzip.open(path("text/newsgroups.jsonl.gz"), "rt", encoding="utf-8") as lines:
        return [json.loads(line)["text"] for line in lines]


@cache
def tfidf() -> csr_array:
    """11,314 posts, without stop words and the words of one post."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    return csr_array(TfidfVectorizer(min_df=2, stop_words="english").fit_transform(posts()))


@cache
def cells() -> csr_array:
    """The logarithms of a 10x run's counts: 2,898 cells × 19,465 genes."""
    from scipy.io import mmread

    return csr_array(mmread(path("genes/10x/matrix.mtx.gz")).T).log1p()


def falling(n_rows: int, n_columns: int, power: float = 0.5, seed: int = 1) -> np.ndarray:
    """Noise whose singular values fall about as ``rank ** -power``, along random axes."""
    from scipy.fft import dct

    noise = np.random.default_rng(seed).standard_normal((n_rows, n_columns))
    return dct(noise * np.arange(1, n_columns + 1) ** -power, norm="ortho", overwrite_x=True)


def blobs(n_rows: int, n_columns: int, n_groups: int) -> tuple[np.ndarray, np.ndarray]:
    """Gaussian groups that overlap a little, and the group of each row."""
    rng = np.random.default_rng(7)
    groups = rng.permutation(n_rows) % n_groups
    centres = rng.standard_normal((n_groups, n_columns)) * 4 / n_columns**0.5
    return centres[groups] + rng.standard_normal((n_rows, n_columns)), groups
