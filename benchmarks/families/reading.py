"""Reading and writing CSV, and the whole command on a CSV file."""

import json
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.io import mmread, mmwrite

import fewdims as fd
from benchmarks.case import Case, Measure, Race, SelfTimed
from benchmarks.datasets import csv_file, falling, mnist, scratch
from benchmarks.programs import run_command, run_script
from fewdims.io import read_corpus, read_ratings, write_table

ERROR = Measure("largest error", "lower", enough=1e-15)
PCA_SCRIPT = """
import sys, pandas, sklearn.decomposition
model = sklearn.decomposition.PCA(50)
model.fit_transform(pandas.read_csv(sys.argv[1], engine="pyarrow"))
print(model.explained_variance_ratio_.sum())
"""
FIRST_READ = """
import sys, time, numpy, pandas, fewdims, pyarrow.csv
start = time.perf_counter()
values = numpy.asarray({call})
print(time.perf_counter() - start, values[-1, -1])
"""


def read() -> Race:
    import polars

    X = falling(30_000, 300).round(5)
    path = csv_file("decimals.csv", X)
    peers = {
        "pandas with pyarrow": lambda: pd.read_csv(path, engine="pyarrow").to_numpy(),
        "polars": lambda: polars.read_csv(path).to_numpy(),
    }
    return Race(lambda: np.asarray(fd.read(path)), peers, lambda values: np.abs(values - X).max())


def beside_arrow(n_rows: int, with_names: bool = False) -> Race:
    """Each row takes 470 bytes of text."""
    from pyarrow import csv

    X = np.random.default_rng(0).normal(size=(n_rows, 50)).round(6)
    frame = pd.DataFrame(X).add_prefix("x")
    if with_names:
        frame = frame.assign(name=[f"row {at}" for at in range(n_rows)], kind=np.resize(list("abc"), n_rows))
    path = csv_file(f"{n_rows} rows.csv", frame)
    peers = {"pyarrow": lambda: csv.read_csv(path).to_pandas().iloc[:, :50].to_numpy()}
    return Race(lambda: np.asarray(fd.read(path)), peers, lambda values: np.abs(values - X).max())


def first_read(n_rows: int) -> Race:
    """In a new process, where neither side has memory left over from an earlier read."""
    X = np.random.default_rng(0).normal(size=(n_rows, 50)).round(6)
    path = csv_file(f"{n_rows} rows.csv", X)

    def timed(call: str) -> SelfTimed[float]:
        seconds, last_cell = map(float, run_script(FIRST_READ.format(call=call), path).split())
        return SelfTimed(last_cell, seconds)

    peers = {"pyarrow": partial(timed, "pyarrow.csv.read_csv(sys.argv[1]).to_pandas()")}
    return Race(partial(timed, "fewdims.read(sys.argv[1])"), peers, lambda cell: abs(cell - X[-1, -1]))


def parquet() -> Race:
    X, path = falling(100_000, 100), scratch() / "decimals.parquet"
    pd.DataFrame(X).add_prefix("x").to_parquet(path)
    peers = {"pandas": lambda: pd.read_parquet(path).to_numpy()}
    return Race(lambda: np.asarray(fd.read(path)), peers, lambda values: np.abs(values - X).max())


def log() -> Race:
    import polars

    rng, n_rows = np.random.default_rng(0), 2_000_000
    frame = pd.DataFrame(rng.integers(1, 50_000, (n_rows, 2)), columns=["userId", "movieId"])
    frame["rating"] = rng.integers(1, 11, n_rows) / 2
    frame["timestamp"] = rng.integers(10**9, 2 * 10**9, n_rows)
    path = csv_file("log.csv", frame)
    peers = {
        "pandas with pyarrow": lambda: pd.read_csv(path, engine="pyarrow")["rating"].to_numpy(),
        "polars": lambda: polars.read_csv(path)["rating"].to_numpy(),
    }
    return Race(lambda: read_ratings(path).values, peers, lambda found: np.abs(found - frame["rating"]).max())


def corpus() -> Race:
    import polars

    rng, words = np.random.default_rng(0), np.array(["a", "few", "plain", "words,", '"said"', "twice\nover"])
    texts = [" ".join(row) for row in words[rng.integers(len(words), size=(50_000, 150))].tolist()]
    path = csv_file("corpus.csv", pd.DataFrame({"kind": np.resize(list("abc"), len(texts)), "text": texts}))
    peers = {
        "pandas": lambda: pd.read_csv(path)["text"].tolist(),
        "polars": lambda: polars.read_csv(path)["text"].to_list(),
    }
    return Race(lambda: read_corpus(path).texts, peers, lambda found: found != texts)


def write(n_rows: int, width: int, with_names: bool = False) -> Race:
    import polars

    frame, path = pd.DataFrame(falling(n_rows, width)).add_prefix("PC"), scratch() / "scores.csv"
    table = frame.assign(name=[f"row {at}" for at in range(n_rows)]) if with_names else frame
    return Race(
        partial(write_table, table, path),
        {"polars": lambda: polars.from_pandas(table).write_csv(path)},
        lambda _: np.abs(pd.read_csv(path, engine="pyarrow")[frame.columns] - frame).max(axis=None),
    )


def matrix_market() -> Race:
    X, path = sparse.random_array((20_000, 10_000), density=0.01, rng=0), scratch() / "entries.mtx"
    mmwrite(path, X)
    peers = {"SciPy": lambda: mmread(path).tocsr()}
    return Race(partial(fd.read, path), peers, lambda values: abs(values - X).max())


def command() -> Race:
    path = csv_file("mnist.csv", mnist()[:30_000])

    def ours() -> float:
        return sum(json.loads(run_command("pca", path, "-k", "50", "--json"))["explained_variance_ratio"])

    return Race(ours, {"pyarrow, scikit-learn": partial(run_script, PCA_SCRIPT, path)}, float)


CASES = [
    Case("Read a CSV file of 30,000 × 300 decimals", "function", read, ERROR),
    Case("Read a CSV file of 400 MB", "function", partial(beside_arrow, 860_000), ERROR, 1 / 1.2, large=True),
    Case(
        "Read it once, in a new process",
        "script",
        partial(first_read, 860_000),
        Measure("error of the last cell", "lower", enough=1e-15),
        1 / 1.2,
        large=True,
    ),
    Case(
        "Read a CSV file of 50 MB with names and labels",
        "function",
        partial(beside_arrow, 100_000, True),
        ERROR,
    ),
    Case("Read a Parquet file of 100,000 × 100", "function", parquet, ERROR),
    Case("Read a log of 2 million ratings from CSV", "function", log, ERROR),
    Case("Read 50,000 documents from CSV", "function", corpus, ERROR),
    Case("Write a CSV file of 70,000 × 50", "function", partial(write, 70_000, 50), ERROR),
    Case("Write a CSV file of 500,000 × 5 with names", "function", partial(write, 500_000, 5, True), ERROR),
    Case("Read a Matrix Market file of 2 million entries", "function", matrix_market, ERROR),
    Case("pca, MNIST 30,000 × 784 as CSV, k = 50", "command", command, Measure("variance kept", "higher")),
]
