"""Reduce embeddings that stay on disk, then cluster them and keep the model."""

import numpy as np

import fewdims as fd

random = np.random.default_rng(0)
centres = 3 * random.standard_normal((5, 32))
for shard in range(4):
    rows = centres[random.integers(5, size=1_000)] + random.standard_normal((1_000, 32))
    np.save(f"embeddings-{shard}.npy", rows.astype(np.float32))

pca = fd.PCA(4)
scores = pca.fit_transform(fd.scan("embeddings-*.npy"))
print(pca.diagnostics_)
print(np.bincount(fd.KMeans(5).fit_predict(scores)))
pca.save("embeddings.fdm")
