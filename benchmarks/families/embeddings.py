"""The recall of a vector index against its size."""

from functools import partial

import numpy as np
from sklearn.decomposition import PCA

import fewdims as fd
from benchmarks.case import Case, Measure, Race

SIZES = [32, 64, 128, 192, 256, 384, 512, 640]


def embeddings(n_rows: int, n_columns: int = 768) -> np.ndarray:
    """Topics with a falling spectrum and a shared direction, as a text model gives."""
    rng = np.random.default_rng(0)
    topics = rng.standard_normal((2000, n_columns), np.float32)
    scale = np.arange(5, n_columns + 5, dtype=np.float32) ** -0.7
    mixing = scale[:, None] * np.linalg.qr(topics[:n_columns])[0]
    rows = np.empty((n_rows, n_columns), np.float32)
    for part in np.array_split(rows, 1 + n_rows // 20_000):
        noise = rng.standard_normal(part.shape, np.float32)
        part[:] = (noise + topics[rng.integers(len(topics), size=len(part))]) @ mixing + 0.04
    return rows


def recall_by_size(n_rows: int) -> Race:
    """The peer fits each basis once on a sample, projects once, and searches each size without an index."""
    import faiss

    everything = embeddings(n_rows + 1000)
    queries, rows = everything[:1000], everything[1000:]

    def unit(vectors: np.ndarray) -> np.ndarray:
        vectors = np.array(vectors, order="C")
        faiss.normalize_L2(vectors)
        return vectors

    def search(queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return faiss.knn(queries, rows, 10, faiss.METRIC_INNER_PRODUCT)[1]

    def loop() -> np.ndarray:
        X, Q = unit(rows), unit(queries)
        true, sample = search(Q, X), X[:87_000]
        pca = PCA(SIZES[-1], svd_solver="covariance_eigh").fit(sample)
        axes = np.linalg.eigh(sample.T @ sample)[1][:, ::-1][:, : SIZES[-1]].copy()
        recalls = []
        for reduce in (lambda vectors: vectors @ axes), pca.transform:
            small_rows, small_queries = reduce(X), reduce(Q)
            for size in SIZES:
                found = search(unit(small_queries[:, :size]), unit(small_rows[:, :size]))
                recalls.append((found[:, :, None] == true[:, None]).any(axis=2).mean())
        return np.array(recalls)

    def ours() -> np.ndarray:
        return fd.EmbeddingReducer(sizes=SIZES).fit(rows, queries=queries).recall_curve_.to_numpy()

    return Race(ours, {"scikit-learn PCA and faiss": loop}, lambda recalls: float(recalls.mean()))


RECALL = Measure("mean recall@10", "higher", rtol=3e-3)
CASES = [
    Case(
        "Embedding recall at 8 sizes, 100,000 × 768",
        "estimator",
        partial(recall_by_size, 100_000),
        RECALL,
        floor=2,
    ),
    Case(
        "Embedding recall at 8 sizes, 1,000,000 × 768",
        "estimator",
        partial(recall_by_size, 1_000_000),
        RECALL,
        floor=2,
        large=True,
    ),
]
