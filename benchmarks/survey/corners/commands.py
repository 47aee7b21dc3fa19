"""Each command as a whole process, beside the shortest script that writes the same result.

A figure is the root mean square of that result.
"""

import shlex
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.programs import run_command, run_script
from benchmarks.survey.inputs import blobs, frame, table
from benchmarks.survey.measure import Call, Corner
from benchmarks.survey.methods import size
from fewdims import io


class Job(NamedTuple):
    """``script`` leaves its result in ``out``. ``columns`` matches the names of ours.

    ``needs`` names the job that saves the model which this one uses.
    """

    line: str
    script: str
    columns: str = ""
    needs: str = ""


TABLE = "X = pd.read_csv('table.csv', engine='pyarrow')\n"
LABELLED = "X = pd.read_csv('groups.csv', engine='pyarrow'); y = X.pop('group')\n"
TEXTS = "from sklearn.feature_extraction.text import *; texts = open('texts.txt').readlines()\n"
DECOMPOSITION = "from sklearn.decomposition import *; from sklearn.pipeline import make_pipeline\n"
PIXELS = "from PIL import Image; X = np.asarray(Image.open('photo.png'), float)\n"

JOBS = {
    "pca": Job(
        "pca table.csv -k 5 --model pca.fdm",
        TABLE + DECOMPOSITION + "m = PCA(5); out = m.fit_transform(X); keep(m, 'pca')",
        "PC",
    ),
    "apply": Job("apply pca.fdm table.csv", TABLE + "out = kept('pca').transform(X)", "PC", "pca"),
    "svd": Job(
        "svd table.csv -k 5",
        TABLE + DECOMPOSITION + "out = TruncatedSVD(5, algorithm='arpack').fit_transform(X)",
        "SV",
    ),
    "factor": Job(
        "factor table.csv -k 3",
        TABLE + DECOMPOSITION + "out = FactorAnalysis(3, rotation='varimax').fit_transform(X)",
        r"^F",
    ),
    "nmf": Job("nmf table.csv -k 5", TABLE + DECOMPOSITION + "out = NMF(5).fit_transform(X)", "[Pp]art|NMF"),
    "anomaly": Job(
        "anomaly table.csv -k 5",
        TABLE + "from pyod.models.pca import PCA; out = PCA(5, contamination=0.01).fit(X).labels_",
        "^alarm$",
    ),
    "denoise": Job(
        "denoise table.csv",
        TABLE + "m = X.mean().to_numpy(); U, s, Vt = np.linalg.svd(X - m, full_matrices=False)\n"
        "out = (U * np.where(s > 1.5 * np.median(s), s, 0)) @ Vt + m",
        "^x",
    ),
    "kmeans": Job(
        "kmeans groups.csv -k 8",
        LABELLED + "from sklearn.cluster import KMeans; out = KMeans(8).fit_transform(X).min(axis=1)",
        "distance",
    ),
    "tree": Job(
        "tree groups.csv -k 8",
        LABELLED + "import fastcluster; from scipy.cluster.hierarchy import fcluster\n"
        "out = fcluster(fastcluster.linkage_vector(X, 'ward'), 8, 'maxclust')",
        "cluster",
    ),
    "lle": Job(
        "lle table.csv",
        TABLE + "from sklearn.manifold import LocallyLinearEmbedding as LLE\n"
        "out = LLE(n_neighbors=12, method='modified').fit_transform(X)",
        "LLE",
    ),
    "fisher": Job(
        "fisher groups.csv --label group",
        LABELLED + "from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as LDA\n"
        "m = LDA(solver='eigen').fit(X, y); out = pd.DataFrame(m.predict_proba(X))\n"
        "out = out.join(pd.DataFrame(m.transform(X)).add_prefix('LD')).assign(predicted=m.predict(X))",
        r"^p\(",
    ),
    "pcr": Job(
        "pcr table.csv --target x0 -k 5",
        TABLE + DECOMPOSITION + "from sklearn.linear_model import LinearRegression; y = X.pop('x0')\n"
        "out = make_pipeline(PCA(5), LinearRegression()).fit(X, y).predict(X)",
        "predicted",
    ),
    "topics": Job(
        "topics texts.txt -k 8",
        TEXTS + DECOMPOSITION + "m = make_pipeline(CountVectorizer(), LatentDirichletAllocation(8))\n"
        "out = m.fit_transform(texts)",
        r"^topic\d",
    ),
    "lsi": Job(
        "lsi texts.txt -k 50 --model lsi.fdm",
        TEXTS + DECOMPOSITION + "m = make_pipeline(TfidfVectorizer(), TruncatedSVD(50, algorithm='arpack'))\n"
        "out = m.fit_transform(texts); keep((m, out), 'lsi')",
        "LSI",
    ),
    "search": Job(
        "search lsi.fdm word1 word2",
        "from sklearn.metrics.pairwise import cosine_similarity; m, scores = kept('lsi')\n"
        "out = np.sort(cosine_similarity(scores, m.transform(['word1 word2']))[:, 0])[-10:]",
        "score",
        "lsi",
    ),
    "ratings": Job(
        "ratings ratings.csv --model ratings.fdm",
        "from cmfrec import CMF; X = pd.read_csv('ratings.csv', engine='pyarrow')\n"
        "m = CMF().fit(X.set_axis(['UserId', 'ItemId', 'Rating'], axis=1)); keep(m, 'ratings')",
    ),
    "recommend": Job(
        "recommend ratings.fdm --user 1",
        "out = kept('ratings').topN(1, output_score=True)[1]",
        "score",
        "ratings",
    ),
    "faces": Job(
        "faces people -k 10",
        DECOMPOSITION + "import glob; from PIL import Image; files = sorted(glob.glob('people/*/*'))\n"
        "from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as LDA\n"
        "out = PCA(10).fit_transform([np.ravel(Image.open(file)) for file in files])\n"
        "LDA().fit(out, [file[:-6] for file in files])",
        r"\d$",
    ),
    "image": Job(
        "image photo.png -k 20 -o out.png",
        PIXELS + "U, s, Vt = np.linalg.svd(X, full_matrices=False); X = U[:, :20] * s[:20] @ Vt[:20]\n"
        "Image.fromarray(X.round().clip(0, 255).astype('uint8')).save('out.png')",
    ),
    "peek": Job("peek table.csv", TABLE + "print(X.dtypes, X.head())"),
}

KEEPING = """
def keep(model, name):
    import joblib; joblib.dump(model, name)
def kept(name):
    import joblib; return joblib.load(name)
"""


def write_inputs(folder: Path, n_rows: int, n_columns: int) -> None:
    rng = np.random.default_rng(0)
    values = table(n_rows, n_columns)
    io.write_table(frame((values - values.min()).round(5)), folder / "table.csv")
    points, groups = blobs(n_rows, n_columns, 8)
    io.write_table(frame(points.round(5)).assign(group=[f"g{g}" for g in groups]), folder / "groups.csv")

    n_texts = max(200, n_rows // 10)
    words = (rng.zipf(1.3, (n_texts, 80)) + 100 * rng.integers(8, size=(n_texts, 1))) % (2 * n_texts)
    (folder / "texts.txt").write_text("\n".join(" ".join(f"word{w}" for w in row) for row in words))

    n_users, n_items = n_rows // 10, n_columns * 5
    users, items = np.divmod(rng.choice(n_users * n_items, n_users * n_items // 10, replace=False), n_items)
    tastes = rng.normal(size=(n_users, 3))[users] * rng.normal(size=(n_items, 3))[items]
    log = pd.DataFrame({"user": users, "item": items, "rating": (3 + tastes.sum(1) / 2).round().clip(1, 5)})
    io.write_table(log, folder / "ratings.csv")

    def picture(values: np.ndarray, name: str) -> None:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.interp(values, (values.min(), values.max()), (0, 255)).astype(np.uint8)).save(
            folder / name
        )

    picture(table(400, 600, power=1.0), "photo.png")
    for number, row in enumerate(blobs(40, 40 * 30, 8)[0]):
        picture(row.reshape(40, 30), f"people/p{number // 5}/{number % 5}.png")


def calls(n_rows: int, n_columns: int, names: str) -> Iterator[Call]:
    with TemporaryDirectory() as name:
        write_inputs(folder := Path(name), n_rows, n_columns)
        for name in names.split():
            ours, peer = (partial(run, folder, JOBS[name]) for run in (run_ours, run_peer))
            yield Call(name, ours, {"a script": peer}, partial(figure, JOBS[name].columns))


def run_ours(folder: Path, job: Job) -> Path:
    if job.needs and not (folder / f"{job.needs}.fdm").exists():
        run_ours(folder, JOBS[job.needs])
    run_command(*shlex.split(job.line), *["-o", "out.csv"] * bool(job.columns), folder=folder)
    return folder


def run_peer(folder: Path, job: Job) -> Path:
    if job.needs and not (folder / job.needs).exists():
        run_peer(folder, JOBS[job.needs])
    script = job.script + "\npd.DataFrame(out).to_csv('out.csv', index=False)" * bool(job.columns)
    imports = "import numpy as np" + ", pandas as pd" * ("pd." in script)
    run_script(imports + KEEPING + script, folder=folder)
    return folder


def figure(columns: str, folder: Path) -> float:
    """NaN for a job that writes no table."""
    return size(pd.read_csv(folder / "out.csv").filter(regex=rf"^\d+$|{columns}")) if columns else np.nan


CORNERS = [
    Corner("300 × 12", partial(calls, 300, 12, " ".join(JOBS))),
    Corner("100,000 × 60", partial(calls, 100_000, 60, "pca apply svd kmeans fisher nmf lsi ratings")),
]
