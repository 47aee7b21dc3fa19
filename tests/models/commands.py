"""The commands whose model files are stored in ``format_2/commands``, and the inputs that they read."""

from pathlib import Path

import numpy as np
import pandas as pd

from tests.models import rows

TABLE, GAPS = "table.csv", "gaps.csv"
# For each file: the command that saved it, and the file that `fewdims apply` is given.
COMMANDS = {
    "pca": (f"pca {TABLE} -k 2", "new.csv"),
    "pca_rotated": (f"pca {TABLE} -k 3 --scale --whiten --rotation promax --drop f", "new.csv"),
    "pca_missing": (f"pca {GAPS} -k 2 --scale --missing -200", GAPS),
    "pca_matrix": ("pca matrix.npy -k 2", "matrix.npy"),
    "svd": (f"svd {TABLE} -k 2 --scale", "new.csv"),
    "factor": (f"factor {TABLE} -k 2 --rotation oblimin", "new.csv"),
    "fisher": (f"fisher {TABLE} --label kind", "new.csv"),
    "pcr": (f"pcr {TABLE} --target f -k 2 --scale", "new.csv"),
    "pcr_classes": (f"pcr {TABLE} --target kind -k 2", "new.csv"),
    "kmeans": (f"kmeans {TABLE} -k 3", "new.csv"),
    "kmeans_scaled": (f"kmeans {TABLE} --scale", "new.csv"),
    "kmeans_reduced": (f"kmeans {TABLE} -k 3 --scale --reduce 2 --metric cosine", "new.csv"),
    "tree": (f"tree {TABLE} -k 3", "new.csv"),
    "tree_scaled": (f"tree {TABLE} -k 3 --scale --metric manhattan", "new.csv"),
    "tree_reduced": (f"tree {TABLE} -k 3 --reduce 2", "new.csv"),
    "lle_scaled": (f"lle {TABLE} --neighbors 8 --scale", "new.csv"),
    "lle_reduced": (f"lle {TABLE} --neighbors 8 --reduce 3 --method standard", "new.csv"),
    "nmf": (f"nmf {TABLE} -k 2", "new.csv"),
    "nmf_counts": (f"nmf {TABLE} -k 2 --loss counts", "new.csv"),
    "anomaly": (f"anomaly {TABLE} -k 2", "new.csv"),
    "topics": ("topics texts.csv -k 2 --text body", "texts.csv"),
    "topics_plsa": ("topics texts.csv -k 2 --text body --method plsa", "texts.csv"),
    "topics_nmf": ("topics texts.csv -k 2 --text body --method nmf", "texts.csv"),
    "lsi": ("lsi texts.csv -k 3 --text body --id name", "texts.csv"),
    "ratings": ("ratings ratings.csv -k 2", "ratings.csv"),
    "faces": ("faces faces -k 3 --threshold auto", "faces"),
}
# The other commands that open a model.
QUERIES = {
    "search": "search {folder}/lsi.fdm flour bread -n 3",
    "recommend": "recommend {folder}/ratings.fdm --user u1 -n 2 --rank-by rating",
}

_WORDS = [
    ["bread", "flour", "oven", "yeast", "bake", "butter"],
    ["planet", "orbit", "moon", "rocket", "star", "comet"],
]


def write_inputs(folder: Path) -> None:
    """From formulas, so that every release makes the same files."""
    from PIL import Image

    _table(30, 0).to_csv(folder / TABLE, index=False)
    _table(5, 40).iloc[:, ::-1].to_csv(folder / "new.csv", index=False)
    gaps = _table(30, 0)
    gaps.loc[::7, "b"], gaps.loc[3::9, "d"] = np.nan, -200
    gaps.to_csv(folder / GAPS, index=False)
    np.save(folder / "matrix.npy", rows())
    bodies = [" ".join(_WORDS[n % 2][(n // 2 + at * at) % 6] for at in range(5 + n % 3)) for n in range(12)]
    texts = pd.DataFrame({"name": [f"doc{n}" for n in range(12)], "body": bodies})
    texts.to_csv(folder / "texts.csv", index=False)
    stars = np.clip(np.rint(rows(10, 7) * 1.4), 1, 5)
    log = [(f"u{u}", f"i{i}", stars[u, i]) for u, i in np.ndindex(stars.shape) if (u + 2 * i) % 3]
    pd.DataFrame(log, columns=["user", "item", "rating"]).to_csv(folder / "ratings.csv", index=False)
    for number, pixels in enumerate(rows(12, 30) * 20 + rows(3, 30, start=50).repeat(4, axis=0) * 40):
        (person := folder / "faces" / f"person{number // 4}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.reshape(6, 5).astype(np.uint8)).save(person / f"{number % 4}.png")


def _table(n_rows: int, start: int) -> pd.DataFrame:
    kinds = np.arange(start, start + n_rows) % 3
    values = rows(n_rows, 6, start) + np.outer(kinds, [1, 0, 2, 0, 1, 0.5])
    frame = pd.DataFrame(values.round(3), columns=list("abcdef"))
    frame.insert(0, "name", [f"r{start + number}" for number in range(n_rows)])
    frame.insert(1, "kind", np.take(["gull", "tern", "auk"], kinds))
    return frame
