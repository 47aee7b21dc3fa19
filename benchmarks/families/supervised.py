"""Discriminant analysis, regression, anomaly detection and images. Models are scored on new rows."""

from functools import partial

import numpy as np
from scipy.sparse.linalg import svds
from sklearn.datasets import load_sample_image
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression
from sklearn.metrics import roc_auc_score, root_mean_squared_error
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline, make_pipeline

import fewdims as fd
from benchmarks.case import Case, Measure, Race
from benchmarks.datasets import falling, mnist, mnist_labels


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
        pca = PCA(errors.argmin() + 1, svd_solver="covariance_eigh")
        return make_pipeline(pca, LinearRegression()).fit(X, y)

    return Race(
        partial(fd.PCRegressor(max_components=50).fit, X, y),
        {"scikit-learn, one PCA per fold": one_pca_per_fold},
        lambda model: root_mean_squared_error(targets[20_000:], model.predict(rows[20_000:])),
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
    Case("Anomaly fit and score, 100,000 × 50", "estimator", anomaly, Measure("ROC-AUC", "higher"), 2),
    Case("Image compression, 1,920 × 1,280, k = 50", "function", compression, Measure("PSNR", "higher")),
]
