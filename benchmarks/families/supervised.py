"""Discriminant analysis, regression, anomaly detection and images. Models are scored on new rows."""

import json
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy.sparse.linalg import svds
from sklearn.cross_decomposition import PLSRegression
from sklearn.datasets import load_sample_image
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline, make_pipeline

import fewdims as fd
from benchmarks.case import Case, Measure, Race
from benchmarks.datasets import blobs, csv_file, falling, mnist, mnist_labels, scratch
from benchmarks.programs import run_command, run_script


def discriminant() -> Race:
    """With noise added, since whole numbers would take our faster integer products."""
    X = mnist()[:40_000] + np.random.default_rng(0).standard_normal((40_000, 784))
    y = mnist_labels()[:40_000]
    train = X[:30_000], y[:30_000]
    return Race(
        partial(fd.LinearDiscriminantAnalysis().fit, *train),
        {"scikit-learn lsqr": partial(LinearDiscriminantAnalysis("lsqr").fit, *train)},
        lambda model: model.score(X[30_000:], y[30_000:]),
    )


def regression() -> Race:
    rows = falling(22_000, 500)
    targets = rows @ rows[:30].sum(axis=0) + 3 * np.random.default_rng(2).standard_normal(len(rows))
    X, y = rows[:20_000], targets[:20_000]

    def one_pca_per_fold() -> Pipeline:
        errors = np.zeros(50)
        for train, test in KFold(5, shuffle=True, random_state=0).split(X):
            pca = PCA(50, svd_solver="covariance_eigh")
            scores, mean = pca.fit_transform(X[train]), y[train].mean()
            slopes = (y[train] - mean) @ scores / pca.singular_values_**2
            predictions = mean + np.cumsum(pca.transform(X[test]) * slopes, axis=1)
            errors += np.sum((predictions - y[test, None]) ** 2, axis=0)
        pca = PCA(
            1 + np.argmax(errors <= errors.min() * (1 + len(X) ** -0.5) ** 2), svd_solver="covariance_eigh"
        )
        return make_pipeline(pca, LinearRegression()).fit(X, y)

    return Race(
        partial(fd.PCRegressor(max_components=50).fit, X, y),
        {"scikit-learn, one PCA per fold": one_pca_per_fold},
        lambda model: root_mean_squared_error(targets[20_000:], model.predict(rows[20_000:])),
    )


def classifier() -> Race:
    rows = falling(55_000, 200)
    classes = np.argmax(rows @ rows[:10].T + 5 * np.random.default_rng(2).standard_normal((len(rows), 10)), 1)
    train = rows[:50_000], classes[:50_000]
    peer = make_pipeline(PCA(50, whiten=True), LogisticRegression(tol=1e-6, max_iter=1000))
    return Race(
        partial(fd.PCClassifier(50).fit, *train),
        {"scikit-learn": partial(peer.fit, *train)},
        lambda model: log_loss(classes[50_000:], model.predict_proba(rows[50_000:])),
    )


def _calibration() -> tuple[np.ndarray, np.ndarray, Callable[[Callable[[np.ndarray], np.ndarray]], float]]:
    """Training rows, their target, and the test error of a function that predicts."""
    rows = falling(32_000, 784)
    targets = rows @ rows[:30].sum(axis=0) + np.random.default_rng(2).standard_normal(len(rows))
    return (
        rows[:30_000],
        targets[:30_000],
        lambda predict: root_mean_squared_error(targets[30_000:], predict(rows[30_000:]).ravel()),
    )


def pls() -> Race:
    X, y, test_error = _calibration()
    return Race(
        lambda: fd.PLSRegression(30, scale=False).fit(X, y).predict,
        {"scikit-learn": lambda: PLSRegression(30, scale=False).fit(X, y).predict},
        test_error,
    )


def pls_search() -> Race:
    """The peer takes its count by our rule, from its own fast cross-validation."""
    from ikpls.fast_cross_validation.numpy import PLS as FastSearch
    from ikpls.numpy import PLS

    X, y, test_error = _calibration()
    options = {"algorithm": 2, "scale_X": False, "scale_Y": False}

    def squared_errors(measured: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return np.mean((predicted - measured) ** 2, axis=(1, 2))

    def by_ikpls() -> Callable[[np.ndarray], np.ndarray]:
        folds = np.arange(len(X)) % 10
        by_fold = FastSearch(**options).cross_validate(X, y, 30, folds, squared_errors, n_jobs=1, verbose=0)
        errors = np.sqrt(np.mean(list(by_fold.values()), axis=0))
        model = PLS(**options)
        model.fit(X, y, k := 1 + int(np.argmax(errors <= errors.min() * (1 + len(X) ** -0.5))))
        return partial(model.predict, n_components=k)

    return Race(
        lambda: fd.PLSRegression(scale=False, cv=10).fit(X, y).predict, {"ikpls": by_ikpls}, test_error
    )


def wide_pls_search() -> Race:
    """The peer refits each fold, since its fast cross-validation needs the columns' scatter matrix."""
    from ikpls.numpy import PLS

    rows = falling(300, 20_000)
    targets = rows @ rows[:30].sum(axis=0)
    X, y, folds = rows[:200], targets[:200], KFold(5, shuffle=True, random_state=0)

    def fitted(chosen: np.ndarray | slice, k: int) -> PLS:
        model = PLS(algorithm=1)
        model.fit(X[chosen], y[chosen], k)
        return model

    def by_ikpls() -> Callable[[np.ndarray], np.ndarray]:
        gaps = [fitted(train, 30).predict(X[test])[..., 0] - y[test] for train, test in folds.split(X)]
        errors = np.sqrt(np.mean(np.hstack(gaps) ** 2, axis=1))
        k = 1 + int(np.argmax(errors <= errors.min() * (1 + len(X) ** -0.5)))
        return partial(fitted(slice(None), k).predict, n_components=k)

    return Race(
        lambda: fd.PLSRegression().fit(X, y).predict,
        {"ikpls": by_ikpls},
        lambda predict: root_mean_squared_error(targets[200:], predict(rows[200:]).ravel()),
    )


def fisher_command() -> Race:
    rows, classes = blobs(20_000, 40, 5)
    table = pd.DataFrame(rows).add_prefix("x").assign(kind=np.array(list("abcde"))[classes])
    file = csv_file("classes", table)
    script = """
import sys, pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import cross_val_score
X = pd.read_csv(sys.argv[1], engine="pyarrow")
y, model = X.pop("kind"), LinearDiscriminantAnalysis("lsqr")
model.fit(X, y)
print(cross_val_score(model, X, y).mean())
"""
    return Race(
        lambda: json.loads(run_command("fisher", file, "--json"))["held_out_accuracy"],
        {"pandas and scikit-learn": lambda: float(run_script(script, file))},
        float,
    )


def anomaly_command() -> Race:
    """The figure is the share of the rows that raise an alarm, of which 1% are asked for."""
    normal = np.random.default_rng(0).standard_normal
    file = csv_file("sensors", normal((200_000, 8)) @ normal((8, 40)) + normal((200_000, 40)))
    script = """
import sys, pandas as pd
from pyod.models.pca import PCA
model = PCA(contamination=0.01).fit(pd.read_csv(sys.argv[1], engine="pyarrow"))
pd.DataFrame({"alarm": model.labels_, "score": model.decision_scores_}).to_parquet("alarms.parquet")
"""
    return Race(
        partial(run_command, "anomaly", file, "-o", "alarms.parquet"),
        {"pandas and PyOD": partial(run_script, script, file)},
        lambda _: pd.read_parquet(scratch() / "alarms.parquet")["alarm"].mean(),
    )


def anomaly() -> Race:
    """Fit normal rows, then score as many new ones, of which one in a hundred is faulty."""
    from pyod.models.pca import PCA

    normal = np.random.default_rng(0).standard_normal
    train, new = np.split(normal((200_000, 8)) @ normal((8, 50)) + normal((200_000, 50)), 2)
    faulty = np.arange(len(new)) % 100 == 0
    new[faulty] += normal((faulty.sum(), 50))
    return Race(
        lambda: -fd.AnomalyDetector().fit(train).score_samples(new),
        {"PyOD": lambda: PCA().fit(train).decision_function(new)},
        partial(roc_auc_score, faulty),
    )


def compression() -> Race:
    from PIL import Image

    image = np.asarray(Image.fromarray(load_sample_image("china.jpg")).resize((1_920, 1_280)))

    def by_propack() -> np.ndarray:
        channels = np.moveaxis(image, 2, 0).astype(np.float32, order="C")
        factors = [svds(channel, 50, tol=1e-4, solver="propack", rng=0) for channel in channels]
        return np.dstack([U * s @ Vt for U, s, Vt in factors]).round().clip(0, 255).astype(np.uint8)

    return Race(
        lambda: fd.compress(image, 50).image,
        {"PROPACK": by_propack},
        lambda found: 10 * np.log10(255**2 / np.mean((found - image.astype(float)) ** 2)),
    )


CASES = [
    Case(
        "Linear discriminant, noisy MNIST 30,000 × 784",
        "estimator",
        discriminant,
        Measure("accuracy", "higher", 3e-3),
        2,
    ),
    Case(
        "PCR, 50 ranks by 5 folds, 20,000 × 500", "estimator", regression, Measure("RMSE", "lower", 0.01), 2
    ),
    Case("PC classifier, 50,000 × 200, k = 50", "estimator", classifier, Measure("log-loss", "lower"), 2),
    Case("PLS, 30,000 × 784, k = 30", "estimator", pls, Measure("RMSE", "lower"), 5),
    Case(
        "PLS, count by 10 folds, 30,000 × 784", "estimator", pls_search, Measure("RMSE", "lower", 0.01), 1.5
    ),
    Case("PLS, count by 5 folds, 200 × 20,000", "estimator", wide_pls_search, Measure("RMSE", "lower", 0.01)),
    Case("fewdims fisher, 20,000 × 40 CSV", "command", fisher_command, Measure("accuracy", "higher", 0.01)),
    Case("Anomaly fit and score, 100,000 × 50", "estimator", anomaly, Measure("ROC-AUC", "higher"), 2),
    Case(
        "fewdims anomaly, 200,000 × 40 CSV", "command", anomaly_command, Measure("false alarms", "lower", 0.1)
    ),
    Case("Image compression, 1,920 × 1,280, k = 50", "function", compression, Measure("PSNR", "higher")),
]
