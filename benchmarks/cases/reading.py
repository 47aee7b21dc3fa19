"""Reading and writing CSV, and the whole command on a CSV file."""

import json
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.datasets import falling, mnist
from benchmarks.harness import Case, Race
from benchmarks.programs import run_command, run_script
from fewdims import io

FOLDER = tempfile.TemporaryDirectory()
USUAL_SCRIPT = """
import sys, pandas, sklearn.decomposition
model = sklearn.decomposition.PCA(50)
model.fit_transform(pandas.read_csv(sys.argv[1]))
print(model.explained_variance_ratio_.sum())
"""


def decimals() -> np.ndarray:
    return falling(70_000, 784).round(5)


def doubles() -> np.ndarray:
    return falling(20_000, 784)


@cache
def csv_file(load: Callable[[], np.ndarray], named_rows: bool = False) -> Path:
    frame, path = pd.DataFrame(load()).add_prefix("x"), Path(FOLDER.name, f"{load.__name__}{named_rows}.csv")
    io.write_table(frame.add_prefix("row", axis=0) if named_rows else frame, path)
    return path


def reading(load: Callable[[], np.ndarray], named_rows: bool = False) -> Race:
    path, truth = csv_file(load, named_rows), load()

    def largest_error(result: Any) -> float:
        values = (
            result.values if isinstance(result, io.Dataset) else result.select_dtypes("number").to_numpy()
        )
        return float(np.abs(values[::7].astype(float) - truth[::7]).max())

    peers = {"pandas with pyarrow": lambda: pd.read_csv(path, engine="pyarrow")}
    return Race(lambda: io.read_dataset(path), peers, largest_error)


def writing() -> Race:
    frame, path = pd.DataFrame(falling(70_000, 50)).add_prefix("PC"), Path(FOLDER.name, "scores.csv")
    return Race(
        lambda: io.write_table(frame, path),
        {"pandas": lambda: frame.to_csv(path, index=False)},
        lambda _: float(np.abs(pd.read_csv(path, engine="pyarrow") - frame).max(axis=None)),
    )


def command(load: Callable[[], np.ndarray]) -> Race:
    path = str(csv_file(load))

    def ours() -> float:
        output = run_command("pca", path, "-k", "50", "--json")
        return sum(json.loads(output)["explained_variance_ratio"])

    def usual() -> float:
        return float(run_script(USUAL_SCRIPT, path))

    return Race(ours, {"read_csv, scikit-learn": usual}, float)


CASES = [
    Case("read MNIST as CSV", partial(reading, mnist), "largest error", 0.83, 1),
    Case("read 70,000 × 784, 5 decimals", partial(reading, decimals), "largest error", 0.83, 1),
    Case("read the same with row names", partial(reading, decimals, True), "largest error", 0.83, 1),
    Case("read 20,000 × 784, 17 digits", partial(reading, doubles), "largest error", 0.83, 1),
    Case("write 70,000 × 50 as CSV", writing, "largest error"),
    Case("command on MNIST as CSV, k = 50", partial(command, mnist), "variance kept", 1.5, 3),
    Case("command on 70,000 × 784, 5 decimals", partial(command, decimals), "variance kept", 1.5, 3),
]
