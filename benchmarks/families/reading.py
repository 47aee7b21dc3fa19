"""Reading and writing CSV, and the whole command on a CSV file."""

import json
from functools import partial

import numpy as np
import pandas as pd

import fewdims as fd
from benchmarks.case import Case, Measure, Race
from benchmarks.datasets import csv_file, falling, mnist, scratch
from benchmarks.programs import run_command, run_script

ERROR = Measure("largest error", "lower", enough=1e-15)
PCA_SCRIPT = """
import sys, pandas, sklearn.decomposition
model = sklearn.decomposition.PCA(50)
model.fit_transform(pandas.read_csv(sys.argv[1], engine="pyarrow"))
print(model.explained_variance_ratio_.sum())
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


def write() -> Race:
    import polars

    from fewdims.io import write_table

    frame, path = pd.DataFrame(falling(70_000, 50)).add_prefix("PC"), scratch() / "scores.csv"
    return Race(
        partial(write_table, frame, path),
        {"polars": lambda: polars.from_pandas(frame).write_csv(path)},
        lambda _: np.abs(pd.read_csv(path, engine="pyarrow") - frame).max(axis=None),
    )


def command() -> Race:
    path = csv_file("mnist.csv", mnist()[:30_000])

    def ours() -> float:
        return sum(json.loads(run_command("pca", path, "-k", "50", "--json"))["explained_variance_ratio"])

    return Race(ours, {"pyarrow, scikit-learn": partial(run_script, PCA_SCRIPT, path)}, float)


CASES = [
    Case("Read a CSV file of 30,000 × 300 decimals", "function", read, ERROR),
    Case("Write a CSV file of 70,000 × 50", "function", write, ERROR),
    Case("pca, MNIST 30,000 × 784 as CSV, k = 50", "command", command, Measure("variance kept", "higher")),
]
