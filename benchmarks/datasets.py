"""Inputs that several cases share. Real ones come from the folder in ``FEWDIMS_DATA``."""

import gzip
import json
import os
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np


class MissingData(Exception):
    pass


def path(name: str) -> Path:
    found = Path(os.environ.get("FEWDIMS_DATA", Path(__file__).parents[2] / "shared" / "data")) / name
    if not found.exists():
        raise MissingData(f"no {name} under FEWDIMS_DATA")
    return found


@cache
def mnist() -> np.ndarray:
    """70,000 × 784 bytes."""
    files = (path(f"mnist/{part}-images-idx3-ubyte.gz") for part in ("train", "t10k"))
    return np.vstack(
        [np.frombuffer(gzip.decompress(f.read_bytes()), np.uint8, offset=16).reshape(-1, 784) for f in files]
    )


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
def tfidf(pruned: bool = True) -> Any:
    """11,314 posts, without stop words and words of one post, or with them."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    return (TfidfVectorizer(min_df=2, stop_words="english") if pruned else TfidfVectorizer()).fit_transform(
        posts()
    )


def falling(n_rows: int, n_columns: int, power: float = 0.5, seed: int = 1) -> np.ndarray:
    """Noise whose singular values fall about as ``rank ** -power``, along random axes."""
    from scipy.fft import dct

    noise = np.random.default_rng(seed).standard_normal((n_rows, n_columns))
    return dct(noise * np.arange(1, n_columns + 1) ** -power, norm="ortho", overwrite_x=True)
