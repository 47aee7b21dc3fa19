"""Reading, scanning and writing files, and drawing a chart. A figure is the numbers' root mean square."""

import gzip
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.csv
import pyarrow.parquet
import scipy.io
import scipy.sparse

import fewdims as fd
from benchmarks.survey.inputs import frame, sparse, table
from benchmarks.survey.measure import Call, Corner, Growth
from benchmarks.survey.methods import size
from fewdims import io

FOLDER = TemporaryDirectory()
Readers = dict[str, Callable[[Path], Any]]

CSV: Readers = {"pandas": pd.read_csv, "pandas with pyarrow": partial(pd.read_csv, engine="pyarrow")}
PARQUET: Readers = {"pandas": pd.read_parquet}


def decimals(n_rows: int, n_columns: int) -> pd.DataFrame:
    return frame(table(n_rows, n_columns).round(4))


def with_text(n_rows: int) -> pd.DataFrame:
    """Names, a few kinds, many places and a remark, beside five numbers."""
    rng = np.random.default_rng(0)
    counts = {"kind": 4, "town": 5_000, "a remark of a few words": n_rows}
    texts = {
        name: [f"{name} {at}" for at in rng.integers(most, size=n_rows)] for name, most in counts.items()
    }
    return decimals(n_rows, 5).assign(name=[f"row{at}" for at in range(n_rows)], **texts)


def written(data: Any, suffix: str) -> Path:
    path = Path(FOLDER.name, f"input{suffix}")
    match suffix:
        case ".csv.gz":
            with written(data, ".csv").open("rb") as plain, gzip.open(path, "wb", 1) as packed:
                shutil.copyfileobj(plain, packed)
        case ".txt":
            np.savetxt(path, data, "%10.4f")
        case ".ssv":
            data.to_csv(path, sep=";", decimal=",", index=False)
        case ".jsonl":
            data.to_json(path, orient="records", lines=True)
        case ".mtx":
            scipy.io.mmwrite(path, data)
        case ".npz":
            scipy.sparse.save_npz(path, data)
        case ".mat":
            scipy.io.savemat(path, {"X": data})
        case _:
            io.write_table(data, path)
    return path


def of_numbers(result: Any) -> float:
    if scipy.sparse.issparse(result):
        return size(result.data)
    return size(result.select_dtypes("number") if isinstance(result, pd.DataFrame) else result)


def reading(make: Callable[[], Any], suffix: str, peers: Readers, **options: Any) -> Iterator[Call]:
    path = written(make(), suffix)
    bound = {name: partial(peer, path) for name, peer in peers.items()}
    yield Call("read", partial(fd.read, path), bound, of_numbers, **options)


def scanning(make: Callable[[], Any], suffix: str, peers: Readers) -> Iterator[Call]:
    """Opening a file and making one pass, for the mean of the squares. A peer gives the blocks."""
    path = written(make(), suffix)

    def squares(block: Any) -> Any:
        values = np.asarray(block)
        return np.array([np.einsum("ij,ij", values, values), values.size])

    def ours() -> Any:
        return fd.scan(path).sweep(lambda block, state: (state, squares(block)))[1]

    bound = {name: lambda peer=peer: sum(map(squares, peer(path))) for name, peer in peers.items()}
    yield Call("scan", ours, bound, lambda total: (total[0] / total[1]) ** 0.5)


def writing(make: Callable[[], pd.DataFrame], suffix: str, **peers: Callable[..., Any]) -> Iterator[Call]:
    data, path = make(), Path(FOLDER.name, f"output{suffix}")
    bound = {name: partial(peer, data, path) for name, peer in peers.items()}
    yield Call("write", partial(io.write_table, data, path), bound, lambda _: of_numbers(fd.read(path)))


def drawing() -> Iterator[Call]:
    """The figure is the picture's width."""
    from matplotlib.figure import Figure
    from PIL import Image

    points, labels, path = table(2_000, 2), np.arange(2_000) % 3, Path(FOLDER.name, "chart.png")

    def peer() -> None:
        axes = Figure(figsize=(7.5, 4.8), dpi=200).subplots()
        axes.legend(*axes.scatter(*points.T, c=labels).legend_elements())
        axes.figure.savefig(path)

    def ours() -> None:
        fd.plot.save(fd.plot.scatter(points, labels), path)

    yield Call("scatter as PNG", ours, {"Matplotlib": peer}, lambda _: Image.open(path).width)


def corner(name: str, calls: Callable[..., Iterator[Call]], *args: Any, **options: Any) -> Corner:
    return Corner(name, partial(calls, *args, **options))


TINY, SMALL, MIDDLING = partial(decimals, 30, 5), partial(decimals, 2_000, 20), partial(decimals, 50_000, 40)
WIDE, TALL = partial(decimals, 50, 20_000), partial(decimals, 3_000_000, 3)
SPARSE = partial(sparse, 50_000, 20_000, 0.001)
TO_CSV = {"pandas": partial(pd.DataFrame.to_csv, index=False)}

CORNERS = [
    corner("CSV 30 × 5", reading, TINY, ".csv", CSV),
    corner("CSV 2,000 × 20", reading, SMALL, ".csv", CSV),
    corner("CSV 50,000 × 40", reading, MIDDLING, ".csv", CSV),
    corner("CSV 50 × 20,000", reading, WIDE, ".csv", CSV),
    corner("CSV 3M × 3", reading, TALL, ".csv", CSV),
    corner("CSV of 200,000 rows, half text", reading, partial(with_text, 200_000), ".csv", CSV),
    corner("gzipped CSV", reading, MIDDLING, ".csv.gz", CSV),
    corner("decimal commas", reading, SMALL, ".ssv", {"pandas": partial(pd.read_csv, sep=";", decimal=",")}),
    corner("aligned text", reading, MIDDLING, ".txt", {"NumPy": np.loadtxt}),
    corner("workbook", reading, SMALL, ".xlsx", {"pandas": partial(pd.read_excel, engine="calamine")}),
    corner("JSON Lines", reading, SMALL, ".jsonl", {"pandas": partial(pd.read_json, lines=True)}),
    corner("Parquet 500,000 × 40", reading, partial(decimals, 500_000, 40), ".parquet", PARQUET),
    corner("Parquet 200 × 2,000", reading, partial(decimals, 200, 2_000), ".parquet", PARQUET),
    corner(".npy", reading, TALL, ".npy", {"NumPy": np.load}, passes_through=True),
    corner(".mtx", reading, SPARSE, ".mtx", {"SciPy": lambda path: scipy.io.mmread(path).tocsr()}),
    corner("sparse .npz", reading, SPARSE, ".npz", {"SciPy": scipy.sparse.load_npz}, passes_through=True),
    corner(
        ".mat",
        reading,
        partial(table, 50_000, 40),
        ".mat",
        {"SciPy": lambda path: scipy.io.loadmat(path)["X"]},
        passes_through=True,
    ),
    corner(
        "CSV 200,000 × 40",
        scanning,
        partial(decimals, 200_000, 40),
        ".csv",
        {
            "pandas": partial(pd.read_csv, chunksize=20_000),
            "pyarrow": lambda path: (batch.to_tensor() for batch in pyarrow.csv.open_csv(path)),
        },
    ),
    corner(
        "Parquet 500,000 × 40",
        scanning,
        partial(decimals, 500_000, 40),
        ".parquet",
        {"pyarrow": lambda path: (b.to_tensor() for b in pyarrow.parquet.ParquetFile(path).iter_batches())},
    ),
    corner(
        ".npy 500,000 × 40",
        scanning,
        partial(decimals, 500_000, 40),
        ".npy",
        {"NumPy's memory map": lambda path: np.array_split(np.load(path, mmap_mode="r"), 10)},
    ),
    corner("CSV 30 × 5", writing, TINY, ".csv", **TO_CSV),
    corner("CSV 50 × 20,000", writing, WIDE, ".csv", **TO_CSV),
    corner("CSV of 200,000 rows, half text", writing, partial(with_text, 200_000), ".csv", **TO_CSV),
    corner("Parquet 50,000 × 40", writing, MIDDLING, ".parquet", pandas=pd.DataFrame.to_parquet),
    corner(".npy", writing, TALL, ".npy", NumPy=lambda data, path: np.save(path, data.to_numpy())),
    corner("workbook", writing, SMALL, ".xlsx", pandas=partial(pd.DataFrame.to_excel, index=False)),
    corner("2,000 points", drawing),
]

GROWTHS = [
    Growth("rows of a CSV file", lambda n: partial(fd.read, written(decimals(n, 20), ".csv")), 50_000),
    Growth("columns of a CSV file", lambda p: partial(fd.read, written(decimals(50, p), ".csv")), 2_000),
]
