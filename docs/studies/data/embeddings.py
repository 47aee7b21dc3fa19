"""Writes vectors.npy: made-up embeddings of 3,000 passages, with 256 dimensions.

Like those of a language model, they share a direction, gather by subject, and have a spectrum that decays.
"""

import numpy as np

rng = np.random.default_rng(0)
subjects = rng.normal(size=(60, 256))
vectors = (subjects[rng.integers(60, size=3000)] + rng.normal(size=(3000, 256))) / np.arange(2, 258) ** 0.8
vectors = vectors * rng.lognormal(0, 0.3, (3000, 1)) + rng.normal(0, 0.06, 256)
vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
np.save("vectors.npy", vectors.astype(np.float32))
